//! What all commands have in common.

use std::fs::File;

use rota::cli::COMMANDS;

use crate::support::{Output, Site};

#[test]
fn every_command_has_help_that_fits_a_terminal() {
    let site = Site::empty();
    let overview = site.ok(&["--help"]).stdout;
    for command in COMMANDS {
        let help = site.ok(&[command.name, "--help"]).stdout;
        assert!(overview.contains(command.name) && help.contains(&command.usage()), "{help}");
        assert_eq!(site.ok(&["help", command.name]).stdout, help);
        for line in overview.lines().chain(help.lines()) {
            assert!(line.len() <= 80, "too wide: {line}");
        }
    }
    assert_eq!(site.ok(&["--version"]).stdout, format!("rota {}\n", env!("CARGO_PKG_VERSION")));
}

#[test]
fn bad_usage_exits_2_with_a_remedy_and_changes_nothing() {
    let site = Site::new("jobs: {}");
    for (arguments, remedy) in [
        ("", "--help"),
        ("chekc", "did you mean `check`"),
        ("check --jsno", "did you mean `--json`"),
        ("check -x", "--help"),
        ("check --json=yes", "--json takes no value"),
        ("check --help=yes", "--help takes no value"),
        ("check extra", "too many"),
        ("check -c", "needs a value"),
        ("remove", "JOB is missing"),
        ("add a", "COMMAND is missing"),
        ("add a ls -l", "put `--` before"),
        ("add a ls", "before `--`"),
        ("add my job -- ls", "one name"),
        ("add a --every -- ls", "--every needs a value"),
        ("add a --catchup 1d -- ls", "did you mean `--catch-up`"),
        ("add a --every 1s --cron @daily -- ls", "keep one"),
        ("add a --workers 2 -- ls", "only for"),
        ("add a --env A -- ls", "NAME=value"),
        ("add ../a -- ls", "no `/`"),
    ] {
        let output = site.rota(&arguments.split_whitespace().collect::<Vec<_>>());
        assert!(output.code == 2 && output.stderr.contains(remedy), "{arguments}: {output:?}");
    }
    assert!(!site.path(".rota").exists());
}

#[test]
fn a_closed_pipe_is_silent_and_a_full_disk_is_not() {
    let site = Site::new("jobs: {a: {run: ls}}");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(Output::of(site.command(&["check"]).stdout(writer)).stderr, "");

    let full = File::options().write(true).open("/dev/full").unwrap();
    let output = Output::of(site.command(&["check"]).stdout(full));
    assert!(output.code == 1 && output.stderr.contains("No space"), "{output:?}");
}

#[test]
fn triggering_a_queue_points_to_push() {
    let site = Site::new("jobs: {mail: {queue: local, run: cat}}");
    let _runner = site.start();
    let output = site.rota(&["trigger", "mail"]);
    assert!(output.code == 2 && output.stderr.contains("`rota push`"), "{output:?}");
}
