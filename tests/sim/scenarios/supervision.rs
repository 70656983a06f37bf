//! Waits on the boot clock, which are too long to test in real time.

use super::*;

#[test]
fn a_worker_that_fails_for_ten_minutes_is_never_given_up_on() {
    let mut device =
        switched_off("bridge: {start: always, run: sleep 3600 check-sensor}", at("1 00:00"));
    device.world.is_unplugged = true;
    device.reboot();
    device.run_for(seconds(600));
    let waits = device.gaps("bridge");
    assert!(waits.len() >= 14);
    for (wait, full) in waits.iter().zip([1, 2, 4, 8, 16, 32].into_iter().chain([60; 20])) {
        assert!((full * 800..=full * 1000 + 20).contains(&wait.millis()), "{waits:?}");
    }

    device.world.is_unplugged = false;
    device.run_for(seconds(61));
    assert_eq!(device.status("bridge"), "running");
    let steady = device.starts("bridge").len() - 1;
    device.world.is_unplugged = true;
    device.run_for(seconds(3610));
    let waits = device.gaps("bridge");
    assert_eq!(waits[steady], Span::HOUR);
    assert!(waits[steady + 1] <= seconds(3), "{waits:?}");
}

#[test]
fn timeouts_and_backoff_take_no_notice_of_steps() {
    let jobs = "stuck: {start: boot, timeout: 10m, retries: 1, run: forever}";
    for step in [Span::DAY, Span::DAY.times(-1)] {
        let mut device = device(jobs, "2 00:00");
        for wait in [seconds(300), Span::from_millis(300_500), seconds(1)] {
            device.run_for(wait);
            device.step_clock(step);
        }
        assert!((600_800..=601_005).contains(&device.gaps("stuck")[0].millis()));
    }
}

#[test]
fn an_idle_runner_does_not_wake() {
    let jobs = "sunday: {cron: 0 0 * * 0, run: true}
                worker: {start: always, workers: 4, run: forever}
                manual: {start: manual, run: true}";
    let mut device = device(jobs, "1 01:00");
    let wakeups = device.counts.wakeups;
    device.until("6 23:59");
    assert_eq!(device.counts.wakeups, wakeups);
}

#[test]
fn a_boot_jobs_jitter_outlasts_a_restart_and_yields_to_a_trigger() {
    let jobs = "daily: {start: boot, jitter: 12h, run: true}";
    let mut device = device(jobs, "1 00:00");
    let planned = device.next("daily");
    device.run_for(seconds(5));
    device.restart_runner();
    assert_eq!(device.next("daily"), planned);
    device.trigger(&device.loaded.jobs[0].clone());
    assert_eq!(device.runs("daily"), ["1 00:00:05"]);
}
