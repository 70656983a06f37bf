//! `start: always`.

use crate::support::*;

#[test]
fn workers_are_numbered_and_a_dead_one_is_replaced() {
    let site = Site::new(
        "jobs: {pool: {start: always, workers: 3, backoff: 10ms, run: 'echo $ROTA_WORKER >> numbers; exec sleep 1000'}}",
    );
    let _runner = site.start();
    let mut numbers = site.lines("numbers", 3);
    numbers.sort();
    assert_eq!(numbers, ["1", "2", "3"]);
    let before = pids(&site.job("pool"));
    signal(before[1], "KILL");
    assert_eq!(site.lines("numbers", 4)[3], "2");
    let job = site.job("pool");
    assert_eq!((pids(&job)[0], pids(&job)[2], &job["failures"]), (before[0], before[2], &1.into()));
}

#[test]
fn a_failing_worker_backs_off_and_restart_cuts_the_wait_short() {
    let site = Site::new(
        "jobs: {bridge: {start: always, backoff: 1h, run: 'echo no broker; test -e go && exec sleep 1000'}}",
    );
    let _runner = site.start();
    let job = site.job_when("bridge", |job| job["state"] == "backoff");
    assert!(job["reason"].as_str().unwrap().contains("exit 1") && job["next"].is_string(), "{job}");
    assert_eq!(job["last"]["output"][0], "no broker");
    site.write("go", "");
    site.ok(&["restart", "bridge"]);
    assert_eq!(site.job("bridge")["state"], "running");
}

#[test]
fn restart_replaces_workers_gently_and_is_no_failure() {
    let site = Site::new(
        "jobs:\n  web: {start: always, run: \"trap 'echo bye; exit' TERM; echo hello; sleep 1000 & wait\"}\n  timed: {run: 'true'}\n",
    );
    let mut runner = site.start();
    runner.expect("web: hello");
    site.ok(&["restart", "web"]);
    runner.expect("web: bye");
    runner.expect("web: hello");
    assert_eq!(site.job("web")["failures"], 0);
    assert_eq!(
        (site.rota(&["restart", "timed"]).code, site.rota(&["trigger", "web"]).code),
        (2, 2)
    );
}

#[test]
fn what_a_worker_leaves_behind_is_ended_before_the_next_starts() {
    let site =
        Site::new("jobs: {leaky: {start: always, backoff: 10ms, grace: 50ms, run: sh leaky}}");
    site.write(
        "leaky",
        "[ -s pid ] && [ -e /proc/$(cat pid) ] && touch doubled\nrm -f pid\n\
         setsid sh -c \"trap '' TERM; echo \\$\\$ > pid; exec sleep 1000\" &\n\
         until [ -s pid ]; do sleep 0.01; done; echo x >> rounds\n",
    );
    let mut runner = site.start();
    site.lines("rounds", 3);
    runner.stop();
    assert!(!site.path("doubled").exists());
}

#[test]
fn max_age_recycles_one_worker_at_a_time() {
    let site = Site::new(
        "jobs: {pool: {start: always, workers: 3, max_age: 1s, run: \"trap 'mkdir leaving || touch together; sleep 0.05; rmdir leaving; echo $ROTA_WORKER >> left; exit' TERM; sleep 1000 & wait\"}}",
    );
    let _runner = site.start();
    assert_eq!(site.lines("left", 3)[..3], ["1", "2", "3"]);
    assert!(!site.path("together").exists());
    assert_eq!(site.job("pool")["failures"], 0);
}

#[test]
fn max_memory_recycles_a_worker_whose_tree_is_too_large() {
    let site = Site::new(
        "defaults: {start: always, max_memory: 20M}\njobs:\n  small: {run: sleep 1000}\n  \
         large: {run: 'head -c 40000000 /dev/zero | tail -c 40000000 | sleep 1000'}\n",
    );
    let mut runner = site.start();
    runner.expect("large: recycling a worker at its max_memory");
    assert_eq!(site.job_when("large", |job| job["runs"] == 2)["failures"], 0);
    assert_eq!(site.job("small")["runs"], 1);
}

#[test]
fn status_says_why_a_worker_that_goes_into_the_background_backs_off() {
    let site = Site::new("jobs: {daemon: {start: always, run: 'sleep 1000 &'}}");
    let _runner = site.start();
    site.job_when("daemon", |job| {
        job["reason"].as_str().is_some_and(|it| it.contains("foreground"))
    });
}
