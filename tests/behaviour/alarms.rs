//! `on_failure`, `on_success` and `expect`.

use crate::support::*;

const REPORT: &str = "'echo $ROTA_OUTCOME $ROTA_EXIT_CODE $ROTA_FAILURES $(cat) >> alarms'";

#[test]
fn a_failure_shows_in_status_and_reaches_its_hook_once() {
    let site = Site::new(&format!(
        "jobs: {{sensor: {{start: manual, run: 'test -e go || {{ echo sensor missing; exit 3; }}', on_failure: {REPORT}, on_success: {REPORT}}}}}"
    ));
    let mut runner = site.start();
    for round in 1..=2 {
        assert_eq!(site.rota(&["trigger", "sensor", "--wait"]).code, 3);
        site.lines("alarms", round);
    }
    let (status, job) = (site.ok(&["status"]).stdout, site.job("sensor"));
    for part in [job["last"]["started"].as_str().unwrap(), "exit 3", "sensor missing"] {
        assert!(status.contains(part), "{part} in {status}");
    }
    site.write("go", "");
    site.ok(&["trigger", "sensor", "--wait"]);
    runner.stop();
    assert_eq!(
        site.read("alarms"),
        "failure 3 1 sensor missing\nfailure 3 2 sensor missing\nsuccess 0 0\n"
    );
}

#[test]
fn a_hook_gets_the_tail_of_a_long_output_and_its_own_failure_is_only_logged() {
    let site = Site::new(
        "jobs: {count: {start: manual, run: 'seq 100000; printf last; false', on_failure: 'cat > tail; exit 9'}}",
    );
    let mut runner = site.start();
    site.rota(&["trigger", "count"]);
    runner.expect("count: on_failure failed");
    let tail = site.lines("tail", 20);
    assert_eq!((tail.len(), &*tail[18], &*tail[19]), (20, "100000", "last"));
    assert_eq!(site.job("count")["failures"], 1);
}

#[test]
fn a_hung_hook_does_not_hold_up_its_job() {
    let site = Site::new(
        "jobs: {tick: {every: 10ms, run: 'false', on_failure: 'echo x >> hooks; sleep 1000'}}",
    );
    let _runner = site.start();
    site.job_when("tick", |job| job["runs"].as_u64() > Some(10));
    assert_eq!(site.lines("hooks", 1).len(), 1);
}

#[test]
fn expect_notices_a_job_that_hangs_or_is_always_skipped() {
    let site = Site::new(
        "defaults: {every: 20ms, expect: 300ms, on_failure: 'echo $ROTA_OUTCOME > $ROTA_JOB'}\njobs:\n  \
         hangs: {run: sleep 1000}\n  skipped: {if: 'false', run: 'true'}\n  fine: {expect: 1h, run: 'true'}\n",
    );
    let _runner = site.start();
    assert_eq!([site.lines("hangs", 1), site.lines("skipped", 1)], [["overdue"]; 2]);
    assert_eq!(site.job("fine")["failures"], 0);
}
