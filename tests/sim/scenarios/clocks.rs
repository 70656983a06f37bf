//! Clocks that are stale, stepped or absent.

use super::*;

#[test]
fn a_nightly_reboot_that_comes_back_before_its_slot_does_not_loop() {
    let trusted_at_once =
        Boot { reads: Reads::Hardware(seconds(-90)), ..Boot::WITH_HARDWARE_CLOCK };
    let stale = Boot { reads: Reads::Exactly(at("1 04:29:30")), ..trusted_at_once };
    for boot in [trusted_at_once, stale, Boot { sync_after: Some(seconds(20)), ..stale }] {
        let mut device = device("nightly: {cron: 30 4 * * *, run: reboot}", "1 04:00");
        device.next_boot = boot;
        device.until("1 12:00");
        assert_eq!(device.runs("nightly"), ["1 04:30:00"]);
        assert_eq!(device.next("nightly"), "2 04:30:00");
    }
}

#[test]
fn jumps_of_months_and_hours_cause_no_burst_and_no_silence() {
    let jobs = "cron: {cron: '*/5 * * * *', run: true}\nevery: {every: 60s, run: true}";
    let mut device = device(jobs, "1 12:00:30");
    for (lines, step) in [(1, Span::DAY.times(640) + seconds(100)), (2, Span::HOUR.times(-10))] {
        device.run_for(Span::HOUR);
        let before = device.starts("cron").len();
        device.step_clock(step);
        device.run_for(seconds(300));
        assert_eq!(device.starts("cron").len(), before + 1);
        assert_eq!(journal::count("INFO the clock stepped"), lines);
    }
    // On through the hours that come a second time.
    device.run_for(Span::HOUR.times(12));
    assert!(device.gaps("cron").iter().all(|&gap| gap <= seconds(300)));
    assert!(device.gaps("every").iter().all(|&gap| gap == seconds(60)));
    assert_eq!(journal::count("INFO") + journal::count("WARN"), 2);
}

const BACKUP: &str = "backup: {cron: 0 3 * * *, catch_up: 1d, run: true}";

#[test]
fn a_1970_boot_neither_runs_a_daily_job_nor_overwrites_its_record() {
    let mut device = device(BACKUP, "2 02:00");
    device.until("2 04:00");
    let record = device.record();
    device.power_cut("2 05:00", Wall::ZERO, Some(Span::HOUR.times(4)));
    let wakeups = device.counts.wakeups;
    device.until("2 08:59");
    assert_eq!(device.status("backup"), "waiting: the clock is not trusted yet");
    assert_eq!(device.counts.wakeups, wakeups);
    device.until("2 23:00");
    assert_eq!(device.runs("backup"), ["2 03:00:00"]);
    assert_eq!(device.record(), record);
}

#[test]
fn a_slot_does_not_run_again_after_a_detour_through_yesterday() {
    let mut device = device(BACKUP, "2 02:00");
    device.until("2 04:00");
    device.power_cut("2 08:00", at("1 02:40"), Some(Span::HOUR));
    device.until("3 04:00");
    // The one between is yesterday's slot, on a clock that nothing could show to be wrong.
    assert_eq!(device.runs("backup"), ["2 03:00:00", "2 08:20:00", "3 03:00:00"]);
}

#[test]
fn a_record_from_2098_gets_a_warning_and_silences_nothing() {
    let mut device = device("even: {cron: 0 */2 * * *, run: true}", "1 00:30");
    device.step_clock(Span::DAY.times(71 * 365));
    device.until("1 02:30");
    device.power_cut("1 03:00", at("1 03:00"), Some(Span::ZERO));
    device.until("1 06:30");
    assert_eq!(journal::count("WARN even: its record is from the future (2098-"), 1);
    assert_eq!(device.runs("even"), ["1 02:00:00", "1 04:00:00", "1 06:00:00"]);
}

#[test]
fn jitter_does_not_move_when_the_runner_restarts() {
    let mut device = device("daily: {cron: 0 0 * * *, jitter: 12h, run: true}", "1 12:00");
    let time_of_day = device.next("daily")[2..].to_owned();
    assert_ne!(time_of_day, "00:00:00");
    for _ in 0..72 {
        device.run_for(Span::HOUR);
        device.restart_runner();
        assert_eq!(device.next("daily")[2..], time_of_day);
    }
    assert_eq!(device.runs("daily"), [2, 3, 4].map(|day| format!("{day} {time_of_day}")));
}

#[test]
fn a_weekly_interval_outlasts_nightly_reboots() {
    let jobs = "weekly: {every: 7d, run: true}";
    // With no step and no other job, nothing but the job itself wakes the runner.
    let offline = Boot { downtime: seconds(30), reads: Reads::Stale(Span::ZERO), sync_after: None };
    let from_1970 =
        Boot { reads: Reads::Exactly(Wall::ZERO), sync_after: Some(seconds(40)), ..offline };
    for boot in [Boot::WITH_HARDWARE_CLOCK, offline, from_1970] {
        let mut device = switched_off(jobs, at("1 12:00"));
        device.next_boot = boot;
        for day in 2..32 {
            device.reboot();
            device.until(&format!("{day} 04:30"));
        }
        assert_eq!(device.starts("weekly").len(), 4);
        let is_a_week = |&gap: &Span| (gap - Span::DAY.times(7)).abs() < seconds(300);
        assert!(device.gaps("weekly").iter().all(is_a_week), "{:?}", device.runs("weekly"));
    }
}

#[test]
fn a_boot_job_that_needs_the_clock_waits_for_it_and_runs_once() {
    let mut device =
        switched_off("upload: {start: boot, needs: [clock], run: true}", at("1 00:00"));
    device.power_cut("1 12:00", at("1 00:00"), Some(seconds(40)));
    device.until("1 12:00:39");
    assert_eq!(device.status("upload"), "waiting: it needs clock");
    device.until("1 13:00");
    device.restart_runner();
    device.until("1 14:00");
    assert_eq!(device.runs("upload"), ["1 12:00:40"]);
}

#[test]
fn a_stale_clock_is_believed_after_ten_minutes_and_the_wait_costs_no_slot() {
    let jobs = "waits: {cron: 1 3 * * *, run: true}\nany: {cron: 1 3 * * *, clock: any, run: true}";
    let mut device = device(jobs, "1 02:00");
    device.power_cut("1 03:00", at("1 03:00"), None);
    device.until("1 04:00");
    assert_eq!(device.runs("any"), ["1 03:01:00"]);
    assert_eq!(device.runs("waits"), ["1 03:10:00"]);
}

#[test]
fn a_step_back_repeats_nothing_within_three_hours_and_more_is_a_correction() {
    let mut device = device("hourly: {cron: 0 * * * *, run: true}", "1 11:30");
    device.until("1 12:30");
    device.step_clock(Span::HOUR.times(-2));
    device.until("1 15:30");
    assert_eq!(device.runs("hourly"), ["1 12:00:00", "1 15:00:00"]);
    device.step_clock(Span::HOUR.times(-10));
    device.until("1 16:30");
    assert_eq!(device.runs("hourly")[2..], ["1 16:00:00"]);
}

#[test]
fn a_change_of_zone_moves_the_next_slot() {
    let mut device = device(BACKUP, "1 12:00");
    device.set_zone("JST-9");
    device.until("2 12:00");
    assert_eq!(device.runs("backup"), ["1 18:00:00"]);
}
