//! The production engine and store on simulated devices, with an oracle that holds them to the rules.
//!
//! `SIM_YEARS` says how many device-years to run, and `SIM_FIRST_SEED` where to begin.
//! `SIM_SEED` replays one life and prints all that happens in it.

mod configs;
mod device;
mod flash;
mod journal;
mod life;
mod oracle;
mod record_format;
mod runner;
mod scenarios;
mod world;

use std::panic::catch_unwind;

use flash::Omission;
use rota::time::Span;

const YEAR: Span = Span::from_secs(31_557_600);

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().expect("not a number"))
}

#[test]
fn seeded_lives_keep_every_rule() {
    if let Some(seed) = setting("SIM_SEED") {
        journal::open(journal::Mode::Print);
        return drop(life::live(seed, None));
    }
    let (years, first) =
        (setting("SIM_YEARS").unwrap_or(3), setting("SIM_FIRST_SEED").unwrap_or(0));
    let (mut served, mut totals) = (Span::ZERO, [0; 7]);
    for seed in first.. {
        let device = catch_unwind(|| life::live(seed, None)).unwrap_or_else(|_| {
            panic!("to replay: SIM_SEED={seed} cargo test --test sim seeded_lives -- --nocapture")
        });
        let (counts, oracle) = (device.counts, device.oracle);
        let more = [
            1,
            counts.boots,
            counts.blows_within_a_write,
            counts.wakeups,
            counts.processes,
            oracle.promises_kept,
            oracle.repeats_refused,
        ];
        totals.iter_mut().zip(more).for_each(|(total, more)| *total += more);
        served = served + counts.served;
        if served >= YEAR.times(years as i64) {
            break;
        }
    }
    let [lives, boots, blows, wakeups, processes, promised, refused] = totals;
    println!(
        "{years} device-years in {lives} lives: {boots} boots, {blows} cuts and kills within a write, \
         {wakeups} wakeups, {processes} processes, {promised} promised runs, {refused} repeats refused"
    );
    assert!(!totals.contains(&0), "the lives were too tame to prove anything");
}

/// What the oracle says of the first life that goes wrong without that step.
fn first_fault_without(omission: Omission) -> String {
    let fault = (0..200).find_map(|seed| catch_unwind(|| life::live(seed, Some(omission))).err());
    let fault = fault.expect("the oracle noticed nothing");
    fault
        .downcast_ref::<String>()
        .cloned()
        .unwrap_or_else(|| (*fault.downcast::<&str>().unwrap()).into())
}

#[test]
fn the_oracle_misses_neither_fsync() {
    assert_eq!(first_fault_without(Omission::FileSync), "the last-run record is unreadable");
    let fault = first_fault_without(Omission::FolderSync);
    assert!(
        fault.starts_with("a slot ran twice") || fault.contains("before its period"),
        "{fault}"
    );
}
