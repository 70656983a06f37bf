//! What makes a job run, and what it is started with.

use crate::support::*;

fn numbers(lines: &[String]) -> Vec<i64> {
    lines.iter().map(|line| line.parse().unwrap()).collect()
}

#[test]
fn the_readme_example_runs_takes_a_live_job_and_stops_on_the_stop_file() {
    let site = Site::new(include_str!("../../docs/examples/rota.yml"));
    let mut runner = site.start();
    site.ok(&["add", "hello", "--every", "3s", "--", "echo", "hello"]);
    runner.expect(" hello: hello");
    runner.expect(" clock: ");
    runner.expect(" load: ");
    assert_eq!(site.job("disk-alarm")["failures"], 0);
    site.write("stop", "");
    assert!(runner.wait().success());
    assert!(!site.path("stop").exists());
}

#[test]
fn no_slot_runs_twice_across_stops_and_kills() {
    let site = Site::new(
        "jobs: {tick: {cron: '* * * * * *', catch_up: 1m, run: 'echo $ROTA_SCHEDULED >> slots'}}",
    );
    for round in 1..=6 {
        let mut runner = site.start();
        site.lines("slots", round);
        if round % 2 == 0 { runner.kill() } else { runner.stop() }
    }
    let slots = numbers(&site.lines("slots", 6));
    assert!(slots.is_sorted_by(|a, b| a < b), "{slots:?}");
}

#[test]
fn no_job_or_condition_starts_before_its_slot() {
    // Many jobs, so that their head start is longer than a shell takes to reach `date`.
    let note = "'date \"+$ROTA_SCHEDULED %s\" >> starts'";
    let jobs = (0..40).map(|number| {
        let condition = if number % 2 == 0 { note } else { "none" };
        format!("  job-{number}: {{cron: '* * * * * *', if: {condition}, run: {note}}}\n")
    });
    let site = Site::new(&format!("jobs:\n{}", String::from_iter(jobs)));
    let _runner = site.start();
    for line in site.lines("starts", 120) {
        let (slot, started) = line.split_once(' ').unwrap();
        assert!(slot <= started, "{line}");
    }
}

#[test]
fn a_state_that_is_still_owed_is_not_set_before_its_slot() {
    let others = (0..80)
        .map(|n| format!("  other-{n}: {{cron: '* * * * * *', needs: [clock], run: 'true'}}\n"));
    let site = Site::new(&format!(
        "jobs:\n  state: {{cron: '* * * * * *', reapply: true, needs: ['path:ready'], \
         run: 'date \"+$ROTA_SCHEDULED %s\" >> starts'}}\n{}",
        String::from_iter(others)
    ));
    let mut runner = site.start();
    runner.expect("state: skipped");
    site.write("ready", "");
    let line = site.lines("starts", 1).remove(0);
    let (slot, started) = line.split_once(' ').unwrap();
    assert!(slot <= started, "{line}");
}

#[test]
fn a_restart_keeps_the_phase_of_a_period_and_does_not_repeat_a_boot_job() {
    let site = Site::new(
        "jobs:\n  slow: {every: 30m, run: echo x >> slow}\n  once: {start: boot, run: echo x >> once}\n  daily: {every: 1d, run: echo x >> daily}\n",
    );
    let mut runner = site.start();
    let next = site.job_when("slow", |job| job["runs"] == 1)["next"].clone();
    site.job_when("once", |job| job["runs"] == 1);
    runner.stop();
    let mut runner = site.start();
    assert_eq!(site.job("slow")["next"], next);
    runner.stop();
    assert_eq!([site.read("slow"), site.read("once"), site.read("daily")], ["x\n", "x\n", ""]);
}

#[test]
fn a_job_with_no_timing_runs_every_interval_and_others_never_by_themselves() {
    let site = Site::new(
        "jobs:\n  plain: {run: echo x >> plain}\n  off: {enabled: false, run: touch off}\n  asked: {start: manual, run: touch asked}\n",
    );
    site.write(".env", "ROTA_INTERVAL=20ms\n");
    let _runner = site.start();
    site.lines("plain", 5);
    assert!(!site.path("off").exists() && !site.path("asked").exists());
    assert_eq!(site.job("off")["state"], "disabled");
    assert_eq!(site.rota(&["trigger", "off"]).code, 1);
}

#[test]
fn a_condition_that_says_no_skips_and_one_that_cannot_start_fails() {
    let site = Site::new(
        "defaults: {start: manual, run: touch ran}\njobs:\n  no: {if: test -e go}\n  missing: {if: no-such-program}\n  hung: {if: sleep 100, timeout: 50ms}\n",
    );
    let _runner = site.start();
    assert!(site.ok(&["trigger", "no", "--wait"]).stderr.contains("`if`"));
    let job = site.job("no");
    assert_eq!((&job["skips"], &job["failures"], &job["runs"]), (&1.into(), &0.into(), &0.into()));
    assert_eq!(site.rota(&["trigger", "missing", "--wait"]).code, 127);
    assert_eq!(site.rota(&["trigger", "hung", "--wait"]).code, 124);
    for name in ["missing", "hung"] {
        assert!(site.job(name)["reason"].as_str().unwrap().ends_with(", in its `if`"));
    }
    assert!(!site.path("ran").exists());
    site.write("go", "");
    site.ok(&["trigger", "no", "--wait"]);
    assert!(site.path("ran").exists());
}

#[test]
fn overlap_skips_queues_one_or_allows() {
    let site = Site::new(&format!(
        "defaults: {{start: manual, run: 'echo x >> $ROTA_JOB; {UNTIL_GO}'}}\njobs:\n  skip: {{overlap: skip}}\n  queue: {{overlap: queue}}\n  allow: {{overlap: allow}}\n"
    ));
    let _runner = site.start();
    for (job, codes, live) in
        [("skip", [0, 1, 1], 1), ("queue", [0, 0, 0], 1), ("allow", [0, 0, 0], 3)]
    {
        assert_eq!(codes.map(|_| site.rota(&["trigger", job]).code), codes, "{job}");
        assert_eq!(pids(&site.job(job)).len(), live, "{job}");
    }
    site.write("go", "");
    for (job, runs) in [("skip", 1), ("queue", 2), ("allow", 3)] {
        assert_eq!(site.job_when(job, |job| job["state"] == "idle")["runs"], runs);
    }
}

#[test]
fn max_parallel_one_runs_jobs_in_the_order_registered() {
    let site = Site::new(
        "max_parallel: 1\ndefaults: {start: boot, run: 'echo \"<$ROTA_JOB\" >> order; sleep 0.05; echo \"$ROTA_JOB>\" >> order'}\njobs: {c: {}, a: {}, b: {}}\n",
    );
    let _runner = site.start();
    assert_eq!(site.lines("order", 6).concat(), "<cc><aa><bb>");
}

#[test]
fn jobs_that_share_a_lock_take_turns() {
    let site = Site::new(&format!(
        "defaults: {{start: boot, lock: usb}}\njobs:\n  first: {{run: '{UNTIL_GO}'}}\n  second: {{run: 'true'}}\n"
    ));
    let _runner = site.start();
    let second = site.job("second");
    assert_eq!(
        (&second["state"], &second["reason"]),
        (&"waiting".into(), &"lock usb is held".into())
    );
    site.write("go", "");
    site.job_when("second", |job| job["runs"] == 1);
}

#[test]
fn a_job_gets_its_variables_folder_shell_and_input() {
    let site = Site::new(
        "jobs:\n  show:\n    start: manual\n    dir: work\n    shell: /bin/bash\n    stdin: \"two\\nlines\"\n    nice: 7\n    env: {OWN: job, BOTH: job}\n    \
         run: echo $OWN $BOTH $FILE $OUTER $ROTA_JOB $ROTA_ATTEMPT $ROTA_WORKER ${PWD##*/} ${BASH##*/} $(nice) $PATH $ROTA_CONFIG; cat\n",
    );
    site.write(".env", "BOTH=file\nFILE=file\n");
    site.write("work/.keep", "");
    let _runner = Runner::start(
        site.command(&["run"])
            .env("OUTER", "outer")
            .env("FILE", "outer")
            .env("PATH", "/usr/bin:/bin"),
    );
    let config = site.path("rota.yml").canonicalize().unwrap();
    let expected = format!(
        "job job file outer show 1 1 work bash 7 /usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin {}\ntwo\nlines",
        config.display()
    );
    assert_eq!(site.ok(&["trigger", "show", "--wait"]).stdout, expected);
}

#[test]
fn a_list_is_never_seen_by_a_shell_and_a_plain_line_behaves_as_in_one() {
    let site = Site::new(
        "defaults: {start: manual}\njobs:\n  list: {run: [printf, '%s|', 'a b', '$HOME', ';', '']}\n  bare: {run: ./no-first-line x}\n  missing: {run: ./gone x}\n",
    );
    site.write("no-first-line", "echo $1 by the shell\n");
    chmod(&site.path("no-first-line"), 0o755);
    let _runner = site.start();
    assert_eq!(site.ok(&["trigger", "list", "--wait"]).stdout, "a b|$HOME|;||");
    assert_eq!(site.ok(&["trigger", "bare", "--wait"]).stdout, "x by the shell\n");
    assert_eq!(site.rota(&["trigger", "missing", "--wait"]).code, 127);
}

#[test]
fn a_job_can_add_and_remove_jobs_itself_included() {
    let site = Site::new("jobs: {}");
    let _runner = site.start();
    let script = format!(
        "{ROTA} add child --start boot -- 'echo x > child' && {ROTA} remove parent && echo x > parent"
    );
    site.ok(&["add", "parent", "--every", "10ms", "--", &script]);
    site.lines("child", 1);
    site.lines("parent", 1);
    assert_eq!(site.status()["jobs"].as_array().unwrap().len(), 1);
}

#[test]
fn fifty_concurrent_adds_all_reach_the_runner() {
    let site = Site::new("jobs: {}");
    let _runner = site.start();
    std::thread::scope(|scope| {
        for number in 0..50 {
            let site = &site;
            scope.spawn(move || {
                let name = format!("job {number}");
                assert_eq!(site.ok(&["add", &name, "--start", "manual", "--", "true"]).stderr, "");
                site.ok(&["trigger", &name, "--wait"]);
            });
        }
    });
    assert_eq!(site.status()["jobs"].as_array().unwrap().len(), 50);
}

#[test]
fn a_mount_that_is_only_a_folder_skips_a_cron_run_and_other_jobs_wait() {
    let site = Site::new(
        "jobs:\n  backup: {cron: '* * * * * *', needs: [mount:usb], run: touch ran}\n  \
         patient: {start: boot, needs: [mount:/proc, path:ready], run: echo x > patient}\n",
    );
    site.write("usb/.keep", "");
    let _runner = site.start();
    let backup = site.job_when("backup", |job| job["skips"] != 0 && job["state"] == "idle");
    assert_eq!(
        (&backup["reason"], &backup["runs"]),
        (&"skipped: it needs mount:usb".into(), &0.into())
    );
    site.job_when("patient", |job| {
        job["state"] == "waiting" && job["reason"] == "it needs path:ready"
    });
    site.write("ready", "");
    site.lines("patient", 1);
    assert!(!site.path("ran").exists());
}

#[test]
fn network_means_a_default_route() {
    let site = Site::new(
        "jobs:\n  upload: {start: boot, needs: [network], run: echo x > online}\n  \
         connect: {start: manual, run: 'busybox ip link set lo up && busybox ip route add default dev lo'}\n",
    );
    let _runner = Runner::start(&mut site.wrapped(&["unshare", "--net"], &["run"]));
    site.job_when("upload", |job| job["reason"] == "it needs network");
    site.ok(&["trigger", "connect", "--wait"]);
    site.lines("online", 1);
}
