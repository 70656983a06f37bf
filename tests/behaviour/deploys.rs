//! An application's code and config being replaced under its runner.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::*;

const BY_LINK: [&str; 2] = ["-c", "current/rota.yml"];

fn by_link<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    [&BY_LINK, arguments].concat()
}

/// Two releases whose worker notes where it runs, with `current` pointing at the first.
fn releases(settings: &str) -> Site {
    let site = Site::empty();
    for release in ["1", "2"] {
        let worker = "{start: always, run: 'basename $(pwd -P) >> ../../ran; exec sleep 1000'}";
        site.write(
            &format!("releases/{release}/rota.yml"),
            format!("{settings}\njobs:\n  worker: {worker}\n  new{release}: {{start: boot, run: 'true'}}"),
        );
    }
    point_at(&site, "1");
    site
}

fn point_at(site: &Site, release: &str) {
    symlink(format!("releases/{release}"), site.path("next")).unwrap();
    fs::rename(site.path("next"), site.path("current")).unwrap();
}

#[test]
fn the_runner_follows_a_swapped_link_and_keeps_its_registry_and_memory() {
    let site = releases("state_dir: ../../state");
    let mut runner = Runner::start(&mut site.command(&by_link(&["run"])));
    site.ok(&by_link(&["add", "once", "--start", "boot", "--", "echo x >> ../../booted"]));
    site.lines("ran", 1);
    site.ok(&by_link(&["pause", "--wait"]));
    point_at(&site, "2");
    assert_eq!(site.ok(&by_link(&["resume"])).stderr, "");
    assert_eq!(site.lines("ran", 2), ["1", "2"]);
    fs::remove_dir_all(site.path("releases/1")).unwrap();
    let status = site.ok(&["-c", "releases/2/rota.yml", "status", "--json"]).json();
    assert_eq!(
        (&status["jobs"][1]["name"], &status["jobs"][2]["name"]),
        (&"new2".into(), &"once".into())
    );

    runner.kill();
    let _runner = Runner::start(&mut site.command(&by_link(&["run"])));
    ends(pids(&status["jobs"][0])[0]);
    site.lines("ran", 3);
    assert_eq!(site.read("booted"), "x\n");
}

#[test]
fn a_link_in_the_working_folder_is_followed_too_and_with_no_command() {
    let site = releases("state_dir: ../../state");
    let mut run = site.command(&["run"]);
    run.current_dir(site.path("current")).env("PWD", site.path("current"));
    let mut runner = Runner::start(&mut run);
    point_at(&site, "2");
    runner.expect("new2: succeeded");
}

#[test]
fn a_release_with_a_state_folder_of_its_own_is_refused_and_the_old_one_resumes() {
    let site = releases("");
    let _runner = Runner::start(&mut site.command(&by_link(&["run"])));
    site.lines("ran", 1);
    site.ok(&by_link(&["pause", "--wait"]));
    point_at(&site, "2");
    assert!(site.ok(&by_link(&["resume"])).stderr.contains("set a state_dir outside them"));
    assert_eq!(site.lines("ran", 2), ["1", "1"]);
    assert_eq!(site.rota(&by_link(&["run"])).code, 1);
    site.ok(&by_link(&["stop"]));
}

#[test]
fn resume_starts_workers_on_the_config_as_it_is_by_then() {
    let config = |seconds| format!("jobs: {{worker: {{start: always, run: sleep {seconds}}}}}");
    let site = Site::new(&config(1000));
    let _runner = site.start();
    site.ok(&["pause", "--wait"]);
    // A new name alone is not loaded for seconds, since it may be half copied.
    site.write("new.yml", config(2000));
    fs::remove_file(site.path("rota.yml")).unwrap();
    fs::hard_link(site.path("new.yml"), site.path("rota.yml")).unwrap();
    site.ok(&["resume"]);
    site.ok(&["reload"]);
    assert_eq!(site.job_when("worker", |job| job["state"] == "running")["runs"], 2);
}

#[test]
fn pause_wait_fails_when_something_resumes_first() {
    let site = Site::new(&format!("jobs: {{slow: {{start: boot, run: '{UNTIL_GO}'}}}}"));
    let _runner = site.start();
    let mut pause = site.command(&["pause", "--wait"]);
    let mut pause = pause.stderr(std::process::Stdio::null()).spawn().unwrap();
    eventually("the pause", || site.path(".rota/paused").exists().then_some(()));
    site.ok(&["resume"]);
    assert_eq!(eventually("its end", || pause.try_wait().unwrap()).code(), Some(1));
}

#[test]
fn resume_says_what_stays_paused_and_when_there_is_no_runner() {
    let site = Site::new("jobs: {a: {start: manual, run: 'true'}}");
    assert!(site.ok(&["pause", "a"]).stderr.contains("no runner is running"));
    assert!(site.ok(&["resume"]).stderr.contains("`a` stays paused"));
    site.ok(&["pause"]);
    assert!(site.ok(&["resume", "a"]).stderr.contains("all jobs are still paused"));
}

#[test]
fn pause_wait_fails_while_work_outlives_a_killed_runner() {
    let site =
        Site::new(&format!("jobs: {{slow: {{start: boot, run: 'echo > began; {UNTIL_GO}'}}}}"));
    let mut runner = site.start();
    site.lines("began", 1);
    runner.kill();
    assert!(site.rota(&["pause", "--wait"]).stderr.contains("slow has outlived its runner"));
    site.write("go", "");
    eventually("quiet", || (site.rota(&["pause", "--wait"]).code == 0).then_some(()));
}
