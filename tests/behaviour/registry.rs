//! `rota add` and `rota remove`, with no runner.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{Output, ROTA, Site};

const REGISTRY: &str = ".rota/registry.yml";
const FIRST_FORMAT: &str = include_str!("../data/registry-v1.yml");

fn jobs(site: &Site) -> Value {
    site.rota(&["check", "--json"]).json()["jobs"].take()
}

fn names(site: &Site) -> Vec<String> {
    jobs(site).as_array().unwrap().iter().map(|job| job["name"].as_str().unwrap().into()).collect()
}

#[test]
fn what_was_typed_is_stored_and_defaults_apply_at_load() {
    let site = Site::new("jobs: {}");
    let flags = "--env MODE=007 --needs network --needs mount:/mnt/usb --reapply -- php report.php";
    let mut arguments = vec!["add", "nightly report", "--cron", "30 2 * * *"];
    arguments.extend(flags.split(' ').chain(["two words", "1"]));
    site.ok(&arguments);
    site.ok(&["add", "--timeout=5", "poll", "--", "echo \"a\" # b"]);
    assert_eq!(site.read(REGISTRY), FIRST_FORMAT);

    site.write("rota.yml", "interval: 1m\ndefaults: {nice: 3}");
    let poll = &jobs(&site)[1];
    assert_eq!([&poll["every"], &poll["nice"]], [&json!("1m"), &json!(3)]);
}

#[test]
fn the_first_format_opens() {
    let site = Site::new("jobs: {own: {run: ls}}");
    site.write(REGISTRY, FIRST_FORMAT);
    assert_eq!(names(&site), ["own", "nightly report", "poll"]);
    assert_eq!(jobs(&site)[1]["run"], json!(["php", "report.php", "two words", "1"]));
    assert_eq!(jobs(&site)[2]["run"], "echo \"a\" # b");
}

#[test]
fn everything_after_the_dashes_belongs_to_the_job() {
    let site = Site::new("jobs: {}");
    site.ok(&[
        "add",
        "a",
        "--nice",
        "-5",
        "--enabled",
        "no",
        "--",
        "sh",
        "-c",
        "x",
        "--help",
        "--",
    ]);
    let job = &jobs(&site)[0];
    assert_eq!(job["run"], json!(["sh", "-c", "x", "--help", "--"]));
    assert_eq!([&job["nice"], &job["enabled"]], [&json!(-5), &json!(false)]);
}

#[test]
fn replacing_keeps_the_order_and_an_equal_job_writes_nothing() {
    let site = Site::new("jobs: {}");
    for name in ["first", "second"] {
        site.ok(&["add", name, "--", "old"]);
    }
    assert!(site.rota(&["add", "first", "--", "new"]).stderr.contains("--replace"));
    site.ok(&["add", "first", "--replace", "--", "new"]);
    assert_eq!(jobs(&site)[0]["run"], "new");

    let inode = || fs::metadata(site.path(REGISTRY)).unwrap().ino();
    let before = inode();
    site.ok(&["add", "first", "--replace", "--", "new"]);
    assert_eq!(inode(), before);

    let typo = site.rota(&["remove", "frist"]);
    assert!(typo.code == 2 && typo.stderr.contains("did you mean `first`"), "{typo:?}");
    site.ok(&["remove", "first"]);
    site.ok(&["remove", "second"]);
    assert_eq!(site.ok(&["check", "--json"]).json()["jobs"], json!([]));
}

#[test]
fn the_config_wins_a_clash_of_names() {
    let site = Site::new("jobs: {}");
    site.ok(&["add", "a", "--", "added"]);
    site.write("rota.yml", "jobs: {a: {run: ls}}");
    assert!(site.ok(&["check"]).stderr.contains("also in the config"));
    assert_eq!((names(&site).len(), &jobs(&site)[0]["run"]), (1, &json!("ls")));
    site.ok(&["remove", "a"]);
    for arguments in [&["remove", "a"][..], &["add", "a", "--replace", "--", "ls"]] {
        let output = site.rota(arguments);
        assert!(output.code == 2 && output.stderr.contains("edit it there"), "{output:?}");
    }
}

#[test]
fn the_limits_count_config_and_registry_together() {
    let config =
        |count| (0..count).fold("jobs:".to_owned(), |all, n| format!("{all}\n  j{n}: {{run: ls}}"));
    let site = Site::new(&config(254));
    site.ok(&["add", "pool", "--start", "always", "--workers", "128", "--", "ls"]);
    assert!(
        site.rota(&["add", "b", "--start", "always", "--", "ls"]).stderr.contains("128 workers")
    );
    site.ok(&["add", "last", "--", "ls"]);
    let output = site.rota(&["add", "extra", "--", "ls"]);
    assert!(output.code == 2 && output.stderr.contains("`extra`"), "{output:?}");
    site.ok(&["add", "last", "--replace", "--", "pwd"]);

    site.write("rota.yml", config(256));
    assert!(site.rota(&["check"]).stderr.contains("`pool`"));
    site.ok(&["remove", "pool"]);
    site.ok(&["remove", "last"]);
    site.ok(&["check"]);
}

#[test]
fn fifty_adds_at_once_all_land() {
    let site = Site::new("jobs: {}");
    let expected: Vec<String> = (10..60).map(|number| format!("j{number}")).collect();
    let start =
        |name: &String| site.command(&["add", name, "--", "ls"]).stdout(Stdio::null()).spawn();
    for child in expected.iter().map(start).collect::<Vec<_>>() {
        assert!(child.unwrap().wait().unwrap().success());
    }
    let mut found = names(&site);
    found.sort();
    assert_eq!(found, expected);
}

#[test]
fn a_damaged_or_newer_registry_is_left_alone() {
    let cut_short = (0..FIRST_FORMAT.len() - 1).step_by(13).map(|length| &FIRST_FORMAT[..length]);
    let newer = FIRST_FORMAT.replace("version: 1", "version: 2\nnovelty: true");
    let site = Site::new("jobs: {own: {run: ls}}");
    for registry in cut_short.chain([&newer, "\0\0\0\0", "jobs: [a]\nversion: 1"]) {
        site.write(REGISTRY, registry);
        assert_eq!(site.rota(&["check"]).code, 2, "{registry}");
        assert_eq!(names(&site), ["own"], "{registry}");
        for arguments in [&["add", "b", "--", "ls"][..], &["remove", "poll"]] {
            let output = site.rota(arguments);
            assert!(output.code == 1 && output.stderr.contains("registry.yml"), "{output:?}");
            assert_eq!(output.stderr.contains("upgrade"), registry == newer, "{output:?}");
        }
        assert_eq!(site.read(REGISTRY), registry);
    }
}

#[test]
fn one_bad_job_spares_the_others_and_can_be_removed() {
    let site = Site::new("jobs: {}");
    let registry = FIRST_FORMAT.replace("timeout: 5", "timezone: Gone/Away");
    site.write(REGISTRY, &registry);
    assert_eq!(names(&site), ["nightly report"]);
    assert_eq!(site.rota(&["add", "b", "--", "ls"]).code, 1);
    assert_eq!(site.rota(&["remove", "nightly report"]).code, 1);
    assert_eq!(site.read(REGISTRY), registry);
    site.ok(&["remove", "poll"]);
    site.ok(&["check"]);
}

#[test]
fn a_registry_in_ram_gets_a_warning() {
    let add = |site: Site| {
        site.write("rota.yml", "jobs: {}");
        site.ok(&["add", "a", "--", "ls"]).stderr
    };
    assert!(add(Site::under(Path::new("/dev/shm"))).contains("in RAM"));
    assert_eq!(add(Site::empty()), "");
}

/// Runs `rota add new` under strace, which leaves its trace in the file `trace`.
fn traced_add(site: &Site, options: &[&str]) -> Output {
    let mut command = Command::new("strace");
    command.args(["-o", "trace", "-y"]).args(options).current_dir(site.dir());
    Output::of(command.args([ROTA, "-c", "rota.yml", "add", "new", "--", "ls"]))
}

#[test]
fn an_add_is_durable_when_it_returns() {
    let site = Site::new("jobs: {}");
    assert_eq!(traced_add(&site, &["-e", "trace=fsync,/^rename,/^mkdir"]).code, 0);
    let trace = site.read("trace");
    let folder = site.dir().file_name().unwrap().to_str().unwrap();
    let steps = [
        ("mkdir", ".rota"),
        ("fsync", &format!("{folder}>")),
        ("fsync", "registry.yml.tmp>"),
        ("rename", "registry.yml"),
        ("fsync", ".rota>"),
        ("+++", "exited"),
    ];
    let is_step =
        |(line, (call, on)): (&str, (&str, &str))| line.starts_with(call) && line.contains(on);
    assert!(trace.lines().zip(steps).all(is_step), "{trace}");
}

#[test]
fn an_add_killed_at_any_system_call_leaves_the_old_registry_or_the_new() {
    let site = Site::new("jobs: {}");
    site.ok(&["add", "old", "--", "ls"]);
    let old = site.read(REGISTRY);
    assert_eq!(traced_add(&site, &[]).code, 0);
    let (new, trace) = (site.read(REGISTRY), site.read("trace"));
    let calls: Vec<&str> = trace.lines().filter_map(|line| Some(line.split_once('(')?.0)).collect();
    let first = trace.lines().position(|line| line.contains(".rota")).unwrap();
    let mut outcomes = Vec::new();
    for (index, call) in calls.iter().enumerate().skip(first) {
        site.write(REGISTRY, &old);
        let nth = calls[..=index].iter().filter(|earlier| *earlier == call).count();
        traced_add(&site, &["-e", &format!("inject={call}:signal=KILL:when={nth}")]);
        let left = site.read(REGISTRY);
        assert!(left == old || left == new, "killed at {call} {nth}: {left}");
        outcomes.push((site.read("trace").contains("killed by SIGKILL"), left == new));
        site.ok(&["add", "new", "--replace", "--", "ls"]);
        assert_eq!(site.read(REGISTRY), new);
    }
    assert!(outcomes.contains(&(true, false)) && outcomes.contains(&(true, true)), "{outcomes:?}");
}

#[test]
fn an_add_that_cannot_write_fails_and_changes_nothing() {
    let site = Site::new("jobs: {}");
    site.write(REGISTRY, FIRST_FORMAT);
    for fault in ["write:error=ENOSPC", "fsync:error=EIO", "/^rename:error=EROFS"] {
        let output = traced_add(&site, &["-e", &format!("inject={fault}:when=1")]);
        assert!(output.code == 1 && output.stderr.contains("cannot write"), "{output:?}");
        assert_eq!(site.read(REGISTRY), FIRST_FORMAT);
        assert!(!site.path(".rota/registry.yml.tmp").exists());
    }
}
