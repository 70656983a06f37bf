//! The last-run file: what format 1 looks like, and what else may be found in its place.

use fastrand::Rng;
use rota::engine::{Clock, Engine, Exit, Outcome};
use rota::store::{LAST_RUN_NAME, LastRun};
use rota::text::fingerprint;
use rota::time::{Now, Span, Wall};

use crate::configs::pick;
use crate::device::Device;
use crate::flash::Flash;

const SAMPLE: &str = include_str!("../data/last-run-v1");

fn open(bytes: &[u8]) -> (LastRun, Engine, Flash) {
    let mut engine = Engine::new(Now::default(), Clock::new(Now::default(), false), 0);
    let mut flash = Flash::default();
    flash.put(LAST_RUN_NAME, bytes);
    (LastRun::restore(&mut &mut flash, &mut engine), engine, flash)
}

/// The jobs that the sample is about.
const JOBS: &str = "jobs:
  backup: {cron: 0 3 * * *, catch_up: 1d, expect: 2d, run: true}
  wifi off: {cron: 0 22 * * *, catch_up: 1d, rerun: true, run: true}
  Grüße: {every: 7d, run: true}
  new: {cron: 0 12 * * *, catch_up: 1d, run: true}";

#[test]
fn the_first_format_of_the_last_run_record_opens() {
    let (found, engine, mut flash) = open(SAMPLE.as_bytes());
    assert_eq!(found, LastRun::Sound);
    assert!(LastRun::holds(&mut &mut flash, &engine));
    let (names, records): (Vec<_>, Vec<_>) = engine.records().unzip();
    assert_eq!(names, ["backup", "wifi off", "Grüße", "new"]);
    assert_eq!(records[0].slots, [1_803_870_000, 4_039_383_600].map(Wall::from_secs));
    let last = records[0].last.unwrap();
    assert_eq!((last.outcome, last.exit, records[0].streak), (Outcome::Failure, Exit::Code(3), 2));
    assert_eq!(records[2].last.unwrap().exit, Exit::Signal(15));
}

/// The fingerprints of timings are part of the format: with others, `since` would be dropped.
#[test]
fn jobs_carry_on_from_the_first_format() {
    let mut device = Device::new(JOBS, Wall::from_secs(1_803_913_200), 0);
    device.world.flash.put(LAST_RUN_NAME, SAMPLE);
    device.power_cycle();
    device.oracle.is_blind = true;
    device.world.is_synchronised = true;
    device.history = Some(Vec::new());
    device.start_runner();
    device.run_for(Span::HOUR);
    let runs =
        device.history.iter().flatten().map(|(_, run)| format!("{} {:?}", run.job, run.cause));
    assert_eq!(Vec::from_iter(runs), ["wifi off Rerun", "new Late", "Grüße Late"]);
}

#[test]
fn the_record_in_the_manual_opens() {
    let (_, example) = include_str!("../../docs/clocks.md").split_once("```text\n").unwrap();
    assert_eq!(open(example.split_once("```").unwrap().0.as_bytes()).0, LastRun::Sound);
}

#[test]
fn a_newer_record_is_left_alone() {
    let newer = SAMPLE.replace("last-run 1", "last-run 2");
    let (mut found, mut engine, mut flash) = open(newer.as_bytes());
    assert_eq!((found, engine.records().count()), (LastRun::Newer, 0));
    found.save(Ok(&mut flash), false, &mut engine).unwrap();
    assert_eq!((flash.writes, flash.bytes(LAST_RUN_NAME).unwrap()), (0, newer.into_bytes()));
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let words =
        ["\t", "\n", "=", ",", "-", "0", "9223372036854775807", "4294967295", "\tslot=1", "é"];
    for _ in 0..rng.u8(1..4) {
        let from = rng.usize(..=bytes.len());
        let to = (from + pick(rng, &[0, 0, 1, 10, 200])).min(bytes.len());
        let number = bytes[from..].iter().take_while(|byte| byte.is_ascii_digit()).count();
        let (range, new) = match rng.u8(..5) {
            0 => (from..to, Vec::new()),
            1 => (from..from, bytes[from..to].to_vec()),
            2 => (from..to, vec![rng.u8(..)]),
            _ => (from..from + number, pick(rng, &words).into()),
        };
        bytes.splice(range, new);
    }
}

#[test]
fn no_mutation_of_a_record_passes_for_sound() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..3000 {
        let mut bytes = SAMPLE.as_bytes().to_vec();
        mutate(&mut bytes, &mut rng);
        let (found, engine, _) = open(&bytes);
        // The checksum itself may be spelt with a zero in front.
        let is_unchanged =
            bytes.starts_with(SAMPLE.split_inclusive("checksum ").next().unwrap().as_bytes());
        assert!(is_unchanged || (found != LastRun::Sound && engine.records().count() == 0));
    }
}

#[test]
fn no_record_with_a_right_checksum_causes_a_panic_or_a_burst() {
    let (mut rng, mut opened) = (Rng::with_seed(2), 0);
    for _ in 0..3000 {
        let mut bytes = SAMPLE.split("checksum").next().unwrap().as_bytes().to_vec();
        mutate(&mut bytes, &mut rng);
        bytes.extend(format!("checksum {}\n", fingerprint(&[&bytes])).bytes());
        if open(&bytes).0 != LastRun::Sound {
            continue;
        }
        opened += 1;
        let mut device = Device::new(JOBS, Wall::from_secs(1_803_913_200), 0);
        device.world.flash.put(LAST_RUN_NAME, bytes.clone());
        device.oracle.is_blind = true;
        device.reboot();
        device.run_for(Span::HOUR);
        assert!(device.counts.processes <= 8, "{}", String::from_utf8_lossy(&bytes));
    }
    assert!(opened > 100);
}
