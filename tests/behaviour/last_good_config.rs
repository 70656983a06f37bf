//! What `rota run --fallback` finds when the config is broken.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::support::{Runner, Site};

const JOBS: &str = "jobs:\n  a:\n    run: echo $WORD\n";

fn start_with_fallback(site: &Site) -> Runner {
    Runner::start(&mut site.command(&["run", "--fallback"]))
}

#[test]
fn the_copy_stands_in_for_any_kind_of_damage() {
    let site = Site::new(JOBS);
    site.write(".env", "WORD=kept");
    site.start().stop();
    let damages: [&dyn Fn(); 5] = [
        &|| site.write(".env", "WORD='lost"),
        &|| site.write("rota.yml", "jobs: [\n"),
        &|| site.write("rota.yml", "state_dir: moved\njobs: [\n"),
        &|| site.write("rota.yml", [0; 64]),
        &|| fs::remove_file(site.path("rota.yml")).unwrap(),
    ];
    for damage in damages {
        damage();
        assert_eq!(site.rota(&["run", "-c", "rota.yml"]).code, 2);
        let mut runner = Runner::start(&mut site.command(&["run", "--fallback", "-c", "rota.yml"]));
        assert_eq!(site.rota(&["trigger", "a", "--wait", "-c", "rota.yml"]).stdout, "kept\n");
        runner.stop();
    }
}

#[test]
fn a_state_dir_line_is_salvaged_and_an_older_copy_is_never_used() {
    let site = Site::new("jobs: {old: {start: manual, run: ls}}");
    site.start().stop();
    site.write("rota.yml", format!("{JOBS}state_dir: 'my state' # moved\r\n"));
    site.start().stop();

    site.write("rota.yml", "jobs:\n\ta: {\nstate_dir: 'my state' # moved\r\n");
    let mut runner = start_with_fallback(&site);
    assert_eq!(site.status()["jobs"][0]["name"], "a");
    runner.stop();

    site.write("rota.yml", "");
    assert_eq!(site.rota(&["run", "--fallback"]).code, 2);
}

#[test]
fn a_neighbours_copy_is_never_used() {
    let site = Site::new(JOBS);
    site.start().stop();
    site.write("other.yml", "jobs: [");
    assert_eq!(site.rota(&["run", "--fallback", "-c", "other.yml"]).code, 2);
}

#[test]
fn an_unchanged_config_is_not_written_again() {
    let site = Site::new(JOBS);
    let inode = || fs::metadata(site.path(".rota/last-good.rota.yml")).unwrap().ino();
    site.start().stop();
    let first = inode();
    start_with_fallback(&site).stop();
    assert_eq!(inode(), first);
}

#[test]
fn with_no_runner_a_broken_config_hides_neither_status_nor_logs() {
    let site = Site::new("jobs: {a: {start: manual, run: echo kept}}");
    let mut runner = site.start();
    site.ok(&["trigger", "a", "--wait"]);
    runner.stop();
    site.write("rota.yml", "jobs:\n  a: {strat: manual, run: ls}\n");
    let output = site.rota(&["status", "--json"]);
    let status = output.json();
    assert_eq!((output.code, status["jobs"][0]["runs"].as_u64()), (3, Some(1)), "{status}");
    assert!(status["problems"][0].as_str().unwrap().contains("rota.yml:2: "), "{status}");
    assert!(site.ok(&["logs", "a"]).stdout.contains("kept"));

    assert_eq!(Site::new("jobs: [").rota(&["status"]).code, 2);
}
