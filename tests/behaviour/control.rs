//! Stopping, pausing, reloading, and clients that misbehave.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::{UnixDatagram, UnixStream};

use crate::support::*;

fn busy() -> String {
    format!(
        "jobs:\n  work: {{start: boot, run: 'echo x > began; {UNTIL_GO}; echo x > ended'}}\n  worker: {{start: always, run: sleep 1000}}\n"
    )
}

#[test]
fn a_stop_ends_workers_at_once_and_lets_a_run_finish() {
    let site = Site::new(&busy());
    let mut runner = site.start();
    let worker = pids(&site.job("worker"))[0];
    let mut stop = site.command(&["stop"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    ends(worker);
    assert_eq!(site.status()["state"], "stopping");
    assert!(stop.try_wait().unwrap().is_none());
    site.write("go", "");
    assert!(stop.wait().unwrap().success());
    assert_eq!(site.rota(&["status"]).code, 3);
    assert!(runner.wait().success());
    assert_eq!(site.read("ended"), "x\n");
    assert_eq!(site.job("work")["last"]["outcome"], "success");
}

#[test]
fn a_run_that_outlasts_the_drain_is_interrupted_and_its_alarm_comes_at_the_next_start() {
    let site = Site::new(
        "drain: 50ms\njobs:\n  long: {start: manual, grace: 50ms, run: \"trap '' TERM; echo x > began; sleep 1000\", on_failure: echo $ROTA_OUTCOME >> alarms}\n",
    );
    let mut runner = site.start();
    site.ok(&["trigger", "long"]);
    site.lines("began", 1);
    runner.stop();
    assert_eq!(site.job("long")["last"]["outcome"], "interrupted");
    for _ in 0..2 {
        let mut runner = site.start();
        site.lines("alarms", 1);
        runner.stop();
    }
    assert_eq!(
        (site.read("alarms"), &site.job("long")["failures"]),
        ("interrupted\n".into(), &1.into())
    );
}

#[test]
fn a_second_sigint_kills_at_once() {
    let site = Site::new(&format!("drain: 1h\n{}", busy()));
    let mut runner = site.start();
    let work = pids(&site.job("work"))[0];
    signal(runner.pid(), "INT");
    runner.expect("stopping");
    signal(runner.pid(), "INT");
    assert!(runner.wait().success());
    assert!(!is_alive(work));
}

#[test]
fn a_stale_stop_file_is_removed_and_one_in_the_run_folder_is_obeyed() {
    let site = Site::new("run_dir: ram\njobs: {}");
    site.write("stop", "");
    let mut runner = site.start();
    assert_eq!(runner.count("stale stop file"), 1);
    assert_eq!(site.status()["state"], "running");
    site.write("ram/stop", "");
    assert!(runner.wait().success());
    assert!(!site.path("stop").exists() && !site.path("ram/stop").exists());
}

#[test]
fn somebodys_stop_script_is_neither_obeyed_nor_deleted() {
    let site = Site::new("jobs: {}");
    site.write("stop", "killall kiosk\n");
    chmod(&site.path("stop"), 0o755);
    let mut runner = site.start();
    site.write("pause", "#!/bin/sh\nmpc pause\n");
    site.ok(&["resume"]);
    assert_eq!(site.status()["state"], "running");
    runner.stop();
    assert!(site.path("stop").exists() && site.path("pause").exists());
}

#[test]
fn a_second_runner_is_refused_even_for_another_config_with_the_same_state() {
    let site = Site::new("jobs: {}");
    site.write("other.yml", "jobs: {}");
    let _runner = site.start();
    for arguments in [&["run"][..], &["run", "-c", "other.yml"]] {
        let second = site.rota(arguments);
        assert!(second.code == 1 && second.stderr.contains("already running"), "{second:?}");
    }
    site.ok(&["status"]);
}

#[test]
fn commands_that_need_a_runner_exit_3_without_one() {
    let site = Site::new("jobs: {job: {run: 'true'}}");
    for arguments in
        [&["status"][..], &["stop"], &["reload"], &["trigger", "job"], &["restart", "job"]]
    {
        assert_eq!(site.rota(arguments).code, 3, "{arguments:?}");
    }
    assert_eq!(site.job("job")["state"], "stopped");
}

#[test]
fn an_unknown_job_is_a_usage_error_that_names_the_nearest() {
    let site = Site::new("jobs: {backup: {start: manual, run: 'true'}}");
    let _runner = site.start();
    for command in ["status", "trigger", "pause", "resume", "restart", "logs"] {
        let output = site.rota(&[command, "bakup"]);
        assert!(output.code == 2 && output.stderr.contains("backup"), "{command}: {output:?}");
    }
}

#[test]
fn the_pause_file_holds_everything_for_as_long_as_it_lies_there() {
    let site = Site::new(
        "jobs:\n  tick: {every: 10ms, run: 'true'}\n  worker: {start: always, run: sleep 1000}\n",
    );
    let mut runner = site.start();
    let worker = pids(&site.job("worker"))[0];
    site.write("pause", "");
    ends(worker);
    let runs = site.job_when("tick", |job| job["state"] == "paused")["runs"].clone();
    assert_eq!(site.rota(&["trigger", "tick"]).code, 1);
    assert_eq!(site.job("tick")["runs"], runs);
    fs::remove_file(site.path("pause")).unwrap();
    runner.expect("resumed");
    site.job_when("tick", |job| job["runs"] != runs);
    assert_eq!(site.job_when("worker", |job| job["state"] == "running")["failures"], 0);
}

#[test]
fn pause_wait_returns_when_no_work_is_in_hand_and_the_pause_outlasts_a_boot() {
    let site = Site::new(&format!("run_dir: ram\n{}", busy()));
    let mut runner = site.start();
    let mut pause =
        site.command(&["pause", "--wait"]).stdout(std::process::Stdio::null()).spawn().unwrap();
    site.job_when("worker", |job| job["state"] == "paused");
    assert!(pause.try_wait().unwrap().is_none());
    site.write("go", "");
    assert!(pause.wait().unwrap().success());
    assert_eq!(site.read("ended"), "x\n");
    runner.stop();
    fs::remove_dir_all(site.path("ram")).unwrap();
    let _runner = site.start();
    assert_eq!(site.job("worker")["state"], "paused");
    site.ok(&["resume"]);
    assert_eq!(site.job("worker")["state"], "running");
}

#[test]
fn one_job_can_be_paused_with_or_without_a_runner() {
    let site = Site::new("defaults: {start: always, run: sleep 1000}\njobs: {a: {}, b: {}}");
    site.ok(&["pause", "a"]);
    let _runner = site.start();
    assert_eq!(
        (&site.job("a")["state"], &site.job("b")["state"]),
        (&"paused".into(), &"running".into())
    );
    site.ok(&["resume", "a"]);
    site.ok(&["pause", "b", "--wait"]);
    assert_eq!(
        (&site.job("a")["state"], &site.job("b")["state"]),
        (&"running".into(), &"paused".into())
    );
}

#[test]
fn saving_the_config_reloads_it_and_a_broken_edit_changes_nothing() {
    let a = "run_dir: ram\njobs:\n  a: {start: always, run: sleep 1000}\n";
    let site = Site::new(a);
    let mut runner = site.start();
    let before = pids(&site.job("a"));
    site.write("rota.yml", format!("{a}  b: {{every: 10ms, run: echo x >> b}}\n"));
    site.lines("b", 1);
    site.write("rota.yml", "jobs:\n  a:\n    strat: always\n");
    runner.expect("rota.yml:3:");
    assert!(site.ok(&["status"]).stdout.contains("rota.yml:3:"));
    assert_eq!(site.rota(&["reload"]).code, 2);
    site.lines("b", site.read("b").lines().count() + 2);
    site.write("new.yml", a);
    fs::rename(site.path("new.yml"), site.path("rota.yml")).unwrap();
    runner.expect("reloaded: 1 job");
    assert_eq!(
        (pids(&site.job("a")), &site.status()["problems"]),
        (before, &serde_json::json!([]))
    );
}

#[test]
fn a_reload_replaces_a_changed_worker_and_lets_a_removed_jobs_run_finish() {
    let site = Site::new(&busy());
    let mut runner = site.start();
    let worker = pids(&site.job("worker"))[0];
    site.write("rota.yml", "jobs: {worker: {start: always, run: 'echo $NEW > new; sleep 1000'}}");
    site.write(".env", "NEW=x\n");
    signal(runner.pid(), "HUP");
    runner.expect("reloaded: 1 job");
    site.lines("new", 1);
    assert!(!is_alive(worker));
    site.write("go", "");
    site.lines("ended", 1);
}

#[test]
fn a_job_that_becomes_a_worker_while_its_condition_runs_is_started_as_a_worker_only() {
    let site = Site::new(&format!("jobs: {{job: {{start: boot, if: '{UNTIL_GO}', run: 'true'}}}}"));
    let _runner = site.start();
    site.write("rota.yml", "jobs: {job: {start: always, run: 'echo x >> starts; sleep 1000'}}");
    site.ok(&["reload"]);
    site.write("go", "");
    site.lines("starts", 1);
    site.ok(&["pause", "--wait"]);
    assert_eq!(site.read("starts"), "x\n");
}

#[test]
fn while_the_registry_is_broken_its_jobs_run_on_and_the_configs_can_be_removed() {
    let site = Site::new("jobs: {listed: {start: always, run: sleep 1000}}");
    site.ok(&["add", "added", "--start", "always", "--", "sleep 1000"]);
    let _runner = site.start();
    let (listed, added) = (pids(&site.job("listed")), pids(&site.job("added")));
    site.write(".rota/registry.yml", "jobs: [");
    site.write("rota.yml", "jobs: {}");
    assert_eq!(site.rota(&["reload"]).code, 2);
    ends(listed[0]);
    assert_eq!(pids(&site.job("added")), added);
}

#[test]
fn a_changed_env_file_reaches_the_next_run() {
    let site = Site::new("jobs: {show: {every: 10ms, run: 'echo $WORD'}}");
    let mut runner = site.start();
    site.write(".env", "WORD=fresh\n");
    runner.expect("show: fresh");
}

#[test]
fn silent_and_garbled_clients_hold_up_nothing() {
    let site = Site::new("run_dir: ram\njobs: {tick: {every: 10ms, run: echo x >> ticks}}");
    let mut runner = site.start();
    let mut rng = fastrand::Rng::with_seed(1);
    let mut clients = Vec::new();
    for number in 0..300 {
        let mut client = UnixStream::connect(site.path("ram/rota.sock")).unwrap();
        let noise: Vec<u8> = (0..rng.usize(..5000)).map(|_| rng.u8(..)).collect();
        let _ = client.write_all([&[][..], b"stat", b"status\n", b"trigger\n", &noise][number % 5]);
        clients.push(client);
    }
    site.lines("ticks", site.read("ticks").lines().count() + 3);
    site.ok(&["status"]);
    runner.stop();
}

#[test]
fn a_run_folder_with_a_long_path_works_and_one_that_is_cleaned_away_comes_back() {
    let deep = "a-long-name/".repeat(12);
    let site = Site::new(&format!(
        "run_dir: {deep}\njobs: {{worker: {{start: always, run: sleep 1000}}}}"
    ));
    let mut runner = site.start();
    let worker = pids(&site.job("worker"))[0];
    site.ok(&["reload"]);
    fs::remove_dir_all(site.path(&deep)).unwrap();
    eventually("the socket", || (site.rota(&["status"]).code == 0).then_some(()));
    runner.kill();
    let _runner = site.start();
    ends(worker);
}

#[test]
fn a_service_manager_hears_of_the_start_the_watchdog_a_reload_and_the_stop() {
    let site = Site::new("jobs: {}");
    let manager = UnixDatagram::bind(site.path("notify")).unwrap();
    manager.set_read_timeout(Some(PATIENCE)).unwrap();
    let hears = |text: &str| {
        let mut message = [0; 256];
        while !message.starts_with(text.as_bytes()) {
            manager.recv(&mut message).unwrap();
        }
    };
    let mut runner = Runner::start(
        site.command(&["run"])
            .env("NOTIFY_SOCKET", site.path("notify"))
            .env("WATCHDOG_USEC", "400000"),
    );
    hears("READY=1\nSTATUS=0 jobs");
    hears("WATCHDOG=1");
    hears("WATCHDOG=1");
    signal(runner.pid(), "HUP");
    hears("RELOADING=1\nMONOTONIC_USEC=");
    hears("READY=1");
    runner.stop();
    hears("STOPPING=1");
}

#[test]
fn a_job_can_pause_and_stop_its_own_runner_without_waiting_for_itself() {
    let site = Site::new(&format!(
        "drain: 1h\njobs:\n  worker: {{start: always, run: sleep 1000}}\n  \
         deploy: {{start: boot, run: '{ROTA} pause --wait && {ROTA} resume && {ROTA} stop'}}\n"
    ));
    assert!(site.start().wait().success());
    assert_eq!(site.job("deploy")["last"]["outcome"], "success");
}

#[test]
fn a_run_folder_that_has_other_uses_is_left_as_it_is() {
    let site = Site::new("run_dir: app\njobs: {}");
    site.write("app/logs/access.log", "kept");
    let mode = || fs::metadata(site.path("app")).unwrap().permissions().mode() & 0o7777;
    let before = mode();
    (0..2).for_each(|_| site.start().stop());
    assert_eq!((site.read("app/logs/access.log"), mode()), ("kept".into(), before));

    fs::remove_dir_all(site.path("app")).unwrap();
    fs::create_dir(site.path("app")).unwrap();
    chmod(&site.path("app"), 0o1777);
    assert!(site.rota(&["run"]).stderr.contains("everyone can write there"));
    assert_eq!(mode(), 0o1777);
}

#[test]
fn a_client_that_is_slow_to_speak_keeps_its_place_in_a_crowd() {
    let site = Site::new("run_dir: ram\njobs: {}");
    let runner = site.start();
    let connect = || UnixStream::connect(site.path("ram/rota.sock")).unwrap();
    // Stopped, so that it finds the whole crowd at the door.
    signal(runner.pid(), "STOP");
    let slow = connect();
    let crowd: Vec<_> = (0..100).map(|_| connect()).collect();
    crowd.iter().for_each(|mut client| client.write_all(b"reload\n").unwrap());
    signal(runner.pid(), "CONT");
    let is_done = |mut client: &UnixStream| {
        let mut tag = [0];
        std::io::Read::read_exact(&mut client, &mut tag).is_ok() && tag == *b"0"
    };
    assert!(crowd.iter().all(is_done));
    (&slow).write_all(b"reload\n").unwrap();
    assert!(is_done(&slow));
}

#[test]
fn a_removed_job_takes_its_pause_along() {
    let site = Site::new("jobs: {}");
    let add = ["add", "a", "--start", "manual", "--", "true"];
    for arguments in [&add[..], &["pause", "a"], &["remove", "a"], &add] {
        site.ok(arguments);
    }
    assert_eq!(site.job("a")["state"], "stopped");
}

#[test]
fn one_folder_may_serve_as_state_dir_and_run_dir() {
    let site = Site::new("state_dir: own\nrun_dir: ./own/\njobs: {}");
    let _runner = site.start();
    assert!(site.rota(&["run"]).stderr.contains("already running"));
    site.ok(&["reload"]);
}
