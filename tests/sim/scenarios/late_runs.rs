//! Slots that were missed, and jobs that set a state.

use super::*;

const WIFI: &str = "off: {cron: 0 22 * * *, reapply: true, run: sleep 2}
                    on: {cron: 0 7 * * *, reapply: true, run: sleep 2}";

#[test]
fn wifi_ends_up_on_after_a_night_without_power() {
    let mut device = device(WIFI, "1 12:00");
    device.until("1 21:59");
    device.power_cut("2 09:00", at("1 21:59"), Some(seconds(40)));
    device.until("2 09:00:39");
    assert_eq!(device.order_since("1 13:00"), [""; 0]);
    device.until("2 12:00");
    assert_eq!(device.order_since("1 13:00"), ["off", "on"]);
    assert_eq!(device.runs("on")[1..], ["2 09:00:42"]);
}

#[test]
fn a_state_set_on_an_assumed_clock_is_set_again_when_the_clock_is_corrected() {
    let mut device = device(WIFI, "2 06:00");
    device.until("2 08:00");
    device.power_cut("2 09:00", at("1 23:00"), Some(seconds(1200)));
    device.until("2 09:15");
    assert_eq!(device.order_since("2 09:00"), ["on", "off"]);
    device.until("2 12:00");
    assert_eq!(device.order_since("2 09:15"), ["off", "on"]);
}

#[test]
fn the_newest_state_wins_however_long_its_jobs_are_held_up() {
    let slow = "slow: {start: boot, lock: radio, run: sleep 100}";
    for (keys, settings) in
        [("", "max_parallel: 1\n"), ("lock: radio, ", ""), ("needs: network, ", "")]
    {
        let jobs = config(&format!("{slow}\n{}", WIFI.replace("run:", &format!("{keys}run:"))));
        let mut device = switched_off(slow, at("1 23:00"));
        device.edit_config(&format!("{settings}{jobs}"));
        device.world.is_unplugged = true;
        device.reboot();
        device.run_for(seconds(100));
        device.world.is_unplugged = false;
        device.run_for(seconds(100));
        assert_eq!(device.order_since("1 00:00"), ["slow", "on", "off"]);
    }
}

#[test]
fn late_runs_go_in_slot_order_and_a_long_one_has_ten_seconds() {
    let jobs = "third: {cron: 0 5 * * *, catch_up: 1d, run: true}
                second: {cron: 0 4 * * *, catch_up: 1d, run: sleep 3}
                first: {cron: 0 3 * * *, catch_up: 1d, run: sleep 600}
                missed: {cron: 0 3 * * *, catch_up: 2h, run: true}";
    let mut device = device(jobs, "1 02:00");
    device.suspend(Span::HOUR.times(4));
    device.until("1 07:00");
    let runs = ["first", "second", "third"].map(|job| device.runs(job).concat());
    assert_eq!(runs, ["1 06:00:00", "1 06:00:10", "1 06:00:13"]);
    assert!(device.status("missed").ends_with("missed by more than catch_up (2h)"));
}

#[test]
fn a_slot_that_was_caught_up_does_not_run_again_after_a_kill() {
    let mut device = device("backup: {cron: 0 3 * * *, catch_up: 1d, run: sleep 60}", "1 02:00");
    device.stop_runner();
    device.until("3 09:00");
    device.start_runner();
    device.run_for(seconds(1));
    device.kill_runner();
    device.run_for(seconds(300));
    device.start_runner();
    device.until("3 23:00");
    assert_eq!(device.runs("backup"), ["3 09:00:00"]);
}

#[test]
fn a_job_has_missed_nothing_from_before_it_was_loaded() {
    let mut device = device("backup: {cron: 0 3 * * *, catch_up: 1d, run: true}", "1 03:01");
    device.reboot();
    device.until("1 23:00");
    assert_eq!(device.starts("backup"), []);
}

#[test]
fn a_power_cut_interrupts_a_run_and_rerun_repeats_it_once() {
    let jobs = "plain: {cron: 0 3 * * *, on_failure: decide, run: sleep 600}
                again: {cron: 0 3 * * *, rerun: true, run: sleep 600}";
    let mut device = device(jobs, "1 02:00");
    device.until("1 03:01");
    device.reboot();
    device.until("1 04:00");
    device.reboot();
    device.until("1 05:00");
    assert_eq!(device.runs("plain"), ["1 03:00:00"]);
    assert_eq!(device.status("plain"), "idle: interrupted by a stop, crash or power cut");
    assert_eq!(device.history.iter().flatten().filter(|(_, it)| !it.is_work()).count(), 1);
    assert_eq!(device.runs("again"), ["1 03:00:00", "1 03:02:00"]);
}

#[test]
fn a_run_that_waits_for_a_slot_is_dropped_when_the_clock_goes_back_before_it() {
    let jobs = "slow: {start: boot, lock: disk, run: sleep 7200}
                backup: {cron: 0 3 * * *, lock: disk, run: true}";
    let mut device = device(jobs, "1 02:00");
    device.until("1 03:30");
    device.step_clock(Span::HOUR.times(-12));
    device.until("1 23:00");
    assert_eq!(device.runs("backup"), ["1 15:00:00"]);
}
