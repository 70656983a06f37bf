//! How processes start, time out and are cleaned up after.

use std::fs;

use crate::support::*;

fn pids_in(site: &Site, file: &str, count: usize) -> Vec<u32> {
    site.lines(file, count).iter().map(|line| line.parse().unwrap()).collect()
}

fn children_of(pid: u32) -> String {
    fs::read_to_string(format!("/proc/{pid}/task/{pid}/children")).unwrap()
}

#[test]
fn a_child_has_its_own_session_default_signals_and_no_stray_descriptors() {
    let site = Site::new("jobs: {worker: {start: always, run: [sleep, '1000']}}");
    let unclean = ["sh", "-c", "trap '' HUP INT USR1; exec \"$@\" 7</dev/null", "sh"];
    let _runner = Runner::start(&mut site.wrapped(&unclean, &["run"]));
    let pid = pids(&site.job("worker"))[0];
    let status = eventually("the exec", || {
        fs::read_to_string(format!("/proc/{pid}/status")).ok().filter(|it| it.contains("sleep"))
    });
    for line in
        ["SigBlk:\t0000000000000000", "SigIgn:\t0000000000000000", &format!("NSsid:\t{pid}")]
    {
        assert!(status.contains(line), "{line} in {status}");
    }
    eventually("three descriptors", || {
        (fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count() == 3).then_some(())
    });
}

#[test]
fn a_job_that_ignores_term_is_killed_after_its_grace_and_runs_again() {
    let site = Site::new(
        "jobs:\n  stubborn: {every: 200ms, timeout: 500ms, grace: 100ms, run: \"trap 'echo term >> terms' TERM; while :; do sleep 0.02; done\"}\n  \
         other: {every: 10ms, run: 'true'}\n",
    );
    let _runner = site.start();
    let job = site.job_when("stubborn", |job| job["failures"].as_u64() >= Some(2));
    assert_eq!(
        (&job["last"]["outcome"], &job["last"]["exit_code"]),
        (&"timeout".into(), &137.into())
    );
    assert!(
        job["last"]["duration_ms"].as_u64() >= Some(600) && job["skips"].as_u64() >= Some(2),
        "{job}"
    );
    site.lines("terms", 1);
    assert_eq!(site.job("other")["failures"], 0);
}

#[test]
fn a_timeout_ends_the_whole_tree_daemons_and_stopped_processes_included() {
    let site = Site::new(
        "jobs: {tree: {start: manual, timeout: 2s, grace: 100ms, run: sh tree}, bystander: {start: always, run: sleep 1000}}",
    );
    site.write(
        "tree",
        "leaf='echo $$ >> pids; exec sleep 1000'\n\
         sh -c \"$leaf\" &\n\
         setsid sh -c \"$leaf\" &\n\
         (env -i setsid /bin/sh -c \"trap '' TERM; $leaf\" >/dev/null 2>&1 &)\n\
         sh -c 'echo $$ >> pids; kill -STOP $$' &\n\
         wait\n",
    );
    let _runner = site.start();
    assert_eq!(site.rota(&["trigger", "tree", "--wait"]).code, 124);
    assert!(!pids_in(&site, "pids", 4).into_iter().any(is_alive));
    assert_eq!(site.job("bystander")["runs"], 1);
}

#[test]
fn a_run_ends_with_its_process_and_what_it_left_is_drained_and_never_signalled() {
    let site = Site::new(&format!(
        "jobs: {{vpn: {{start: manual, timeout: 1h, run: '({UNTIL_GO}; echo late; until [ -e again ] || [ ! -e go ]; do sleep 0.02; done; echo later; echo x > survived) & echo ok'}}}}"
    ));
    let mut runner = site.start();
    assert_eq!(site.ok(&["trigger", "vpn", "--wait"]).stdout, "ok\n");
    site.write("go", "");
    runner.expect("vpn: late");
    runner.stop();
    site.write("again", "");
    site.lines("survived", 1);
}

#[test]
fn orphans_are_reaped() {
    let site = Site::new("jobs: {parent: {start: manual, run: 'sleep 0.05 & echo $! > orphan'}}");
    let runner = site.start();
    site.ok(&["trigger", "parent", "--wait"]);
    ends(pids_in(&site, "orphan", 1)[0]);
    eventually("no zombie", || children_of(runner.pid()).is_empty().then_some(()));
}

#[test]
fn as_pid_1_it_reaps_orphans_and_stops_on_sigterm() {
    let site = Site::new(
        "jobs: {parent: {start: boot, run: 'echo $PPID > parent; (setsid sh -c \"sleep 0.05; echo x > orphan\" &)'}}",
    );
    let mut runner = Runner::start(
        &mut site
            .wrapped(&["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"], &["run"]),
    );
    assert_eq!(site.lines("parent", 1), ["1"]);
    site.lines("orphan", 1);
    let init = children_of(runner.pid()).trim().parse().unwrap();
    eventually("no zombie", || children_of(init).is_empty().then_some(()));
    signal(init, "TERM");
    assert!(runner.wait().success());
}

#[test]
fn retries_count_attempts_and_raise_one_alarm() {
    let site = Site::new(
        "defaults: {start: manual, retries: 2, backoff: 20ms, on_failure: 'echo $ROTA_JOB $ROTA_ATTEMPT $ROTA_FAILURES >> alarms'}\njobs:\n  \
         flaky: {run: 'echo $ROTA_ATTEMPT; test $ROTA_ATTEMPT = 2'}\n  broken: {run: 'echo $ROTA_ATTEMPT; exit 4'}\n",
    );
    let mut runner = site.start();
    assert_eq!(site.ok(&["trigger", "flaky", "--wait"]).stdout, "1\n2\n");
    let broken = site.rota(&["trigger", "broken", "--wait"]);
    assert_eq!((broken.code, &*broken.stdout), (4, "1\n2\n3\n"));
    runner.stop();
    assert_eq!(site.read("alarms"), "broken 3 1\n");
}

#[test]
fn after_a_kill_the_next_runner_replaces_workers_and_doubles_no_run() {
    let site = Site::new(&format!(
        "jobs:\n  worker: {{start: always, run: 'flock -n held sleep 1000 || touch doubled'}}\n  \
         work: {{every: 10ms, run: 'echo $$ >> began; {UNTIL_GO}'}}\n"
    ));
    let mut runner = site.start();
    let (worker, work) = (pids(&site.job("worker"))[0], pids_in(&site, "began", 1));
    runner.kill();
    let _runner = site.start();
    site.job_when("worker", |job| pids(job).iter().any(|&pid| pid != worker));
    let job = site.job_when("work", |job| job["skips"].as_u64() > Some(20));
    assert_eq!((pids(&job), pids_in(&site, "began", 1)), (work.clone(), work));
    assert!(!is_alive(worker) && !site.path("doubled").exists());
    site.write("go", "");
    site.lines("began", 2);
}

#[test]
fn a_run_that_outlived_its_runner_can_print_and_finish() {
    let site = Site::new(&format!(
        "jobs: {{backup: {{start: boot, run: 'echo x > began; {UNTIL_GO}; echo copied; echo x > ended'}}}}"
    ));
    let mut runner = site.start();
    site.lines("began", 1);
    runner.kill();
    let mut runner = site.start();
    site.write("go", "");
    runner.expect("backup: copied");
    site.lines("ended", 1);
}

#[test]
fn a_run_that_outlived_its_runner_still_times_out() {
    let site =
        Site::new("jobs: {long: {start: boot, timeout: 2s, run: 'echo $$ > pid; sleep 1000'}}");
    let mut runner = site.start();
    let pid = pids_in(&site, "pid", 1)[0];
    runner.kill();
    let _runner = site.start();
    site.job_when("long", |job| job["last"]["outcome"] == "timeout");
    assert!(!is_alive(pid));
}

#[test]
fn a_stranger_with_a_recorded_pid_gets_no_signal() {
    let site =
        Site::new("jobs: {worker: {start: always, run: 'echo $$ >> pids; exec sleep 1000'}}");
    // In a pid namespace of its own, the next pid can be chosen.
    site.write(
        "scene",
        "await() { until [ \"$(cat pids 2>/dev/null | wc -l)\" -ge $1 ]; do sleep 0.02; done; }\n\
         \"$@\" & runner=$!\n\
         await 1; worker=$(cat pids); kill -9 $runner; wait $runner; kill -9 $worker\n\
         while [ -e /proc/$worker ]; do sleep 0.02; done; sleep 0.02\n\
         echo $((worker - 1)) > /proc/sys/kernel/ns_last_pid; setsid sleep 1000 & stranger=$!\n\
         \"$@\" & runner=$!\n\
         await 2; kill $runner; wait $runner\n\
         echo $((stranger - worker)) $(cut -d' ' -f3 /proc/$stranger/stat)\n",
    );
    let scene = ["unshare", "--pid", "--fork", "--mount-proc", "sh", "scene"];
    assert_eq!(Output::of(&mut site.wrapped(&scene, &["run"])).stdout, "0 S\n");
}
