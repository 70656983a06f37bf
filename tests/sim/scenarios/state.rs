//! The last-run record on flash that wears out, fills up and loses power.

use rota::engine::Storage;

use super::*;
use crate::device::Blow;
use crate::flash::Health;

const JOBS: &str = "backup: {cron: 0 3 * * *, catch_up: 1d, run: sleep 5}
                    hourly: {cron: 30 * * * *, catch_up: 1d, run: true}
                    weekly: {every: 7d, run: true}";

#[test]
fn a_damaged_record_is_set_aside_and_causes_no_burst() {
    let damages: [fn(&mut Vec<u8>); 3] =
        [Vec::clear, |bytes| bytes.fill(0), |bytes| bytes.truncate(bytes.len() / 2)];
    for damage in damages {
        let mut device = device(JOBS, "1 02:00");
        device.until("1 04:00");
        device.power_cycle();
        device.tamper_with_record(|bytes, _| damage(bytes));
        let damaged = device.world.flash.bytes("last-run");
        device.start_runner();
        device.until("1 05:00");
        assert_eq!(device.order_since("1 04:00"), ["hourly"]);
        assert_eq!(device.world.flash.bytes("last-run.damaged-1"), damaged);
        assert!(device.record().contains("\nbackup\t"));
    }
}

#[test]
fn a_leftover_temporary_file_changes_nothing() {
    let mut device = device(JOBS, "1 02:00");
    device.until("1 04:00");
    device.world.flash.put("last-run.tmp", "rota last-run 1\nbackup\tsince=0");
    device.reboot();
    device.until("1 05:00");
    assert_eq!(device.order_since("1 04:00"), ["hourly"]);
    assert_eq!(device.world.flash.bytes("last-run.tmp"), None);
}

#[test]
fn a_cut_or_a_kill_at_any_step_of_a_write_repeats_no_slot() {
    let mut outcomes = [0; 2];
    // Those of the claim, and then those of the end.
    for (steps, seed) in (0..=10).flat_map(|steps| (0..16).map(move |seed| (steps, seed))) {
        let mut device = device("backup: {cron: 0 3 * * *, catch_up: 1d, run: sleep 5}", "1 02:00");
        device.rng.seed(seed);
        device.blow = if seed < 2 { Blow::Kill } else { Blow::PowerCut };
        device.next_boot = Boot { reads: Reads::Hardware(seconds(-90)), ..device.next_boot };
        device.world.flash.fuse = Some(steps);
        device.until("1 04:00");
        assert_eq!(device.counts.blows_within_a_write, 1);
        let runs = device.starts("backup").len();
        assert!(runs == 1 || (runs == 0 && device.status("backup").contains("interrupted")));
        outcomes[runs] += 1;
    }
    assert!(!outcomes.contains(&0));
}

#[test]
fn a_day_of_a_fast_job_and_a_daily_one_costs_three_writes() {
    let jobs = "fast: {every: 5s, run: true}\ndaily: {cron: 0 3 * * *, run: true}";
    let mut device = device(jobs, "1 00:00");
    device.until("2 00:00");
    assert_eq!((device.starts("fast").len(), device.world.flash.writes), (17_281, 3));
    assert!(!device.record().contains("fast"));
}

#[test]
fn jobs_that_start_together_share_a_write() {
    let jobs = "one: {cron: 0 3 * * *, run: sleep 5}\ntwo: {cron: 0 3 * * *, run: sleep 9}";
    let mut device = device(jobs, "1 00:00");
    let before = device.world.flash.writes;
    device.until("1 03:00:01");
    assert_eq!((device.world.processes.len(), device.world.flash.writes), (2, before + 1));
}

#[test]
fn jobs_run_while_the_flash_is_read_only_or_full_and_saving_resumes() {
    let mut device = device(JOBS, "1 00:00");
    let record = device.record();
    for (health, until) in [(Health::ReadOnly, "1 02:00"), (Health::Full, "1 04:00")] {
        device.set_health(health);
        device.until(until);
        assert_eq!(device.engine().storage(), Storage::Failing);
        assert_eq!(
            (device.record(), device.world.flash.bytes("last-run.tmp")),
            (record.clone(), None)
        );
    }
    assert_eq!((device.starts("hourly").len(), device.starts("backup").len()), (4, 1));
    device.set_health(Health::Sound);
    device.until("1 05:00");
    assert_eq!(device.engine().storage(), Storage::Durable);
    device.reboot();
    device.until("1 23:00");
    assert_eq!(device.runs("backup"), ["1 03:00:00"]);
}

#[test]
fn a_reboot_job_does_not_loop_with_its_state_in_ram() {
    let mut device =
        switched_off("nightly: {cron: 30 4 * * *, catch_up: 1d, run: reboot}", at("1 04:00"));
    device.world.flash.is_ram = true;
    device.reboot();
    device.next_boot = Boot { reads: Reads::Exactly(at("1 04:15")), ..device.next_boot };
    device.until("1 23:00");
    assert_eq!(device.runs("nightly"), ["1 04:30:00"]);
    assert!(device.status("nightly").contains("state cannot be saved"));
}
