//! Imported jobs against the same crontabs under busybox crond and Debian's cron.
//!
//! This takes up to a minute, since a cron starts nothing sooner, and needs root or `sudo`.

use std::collections::BTreeSet;
use std::process::Command;

use crate::support::{Output, ROTA};

const SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/real-crons/compare.sh");

#[test]
fn imported_jobs_get_the_same_arguments_input_folder_user_and_variables() {
    let is_root = rota::sys::users::effective_uid() == 0;
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args([
        "unshare",
        "--mount",
        "--pid",
        "--net",
        "--fork",
        "--kill-child",
        "--mount-proc",
    ]);
    let output = Output::of(command.args([SCRIPT, ROTA]));
    assert_eq!(output.code, 0, "{}", output.stderr);

    let facts = |side| -> BTreeSet<&str> {
        output.stdout.lines().filter_map(|line| line.strip_prefix(side)).collect()
    };
    let (under_rota, under_cron) = (facts("rota "), facts("cron "));
    assert_eq!(under_cron.iter().filter(|fact| fact.contains(" folder ")).count(), 13);
    let lost: Vec<_> = under_cron.difference(&under_rota).collect();
    // rota adds its own variables, and `USER`, which cronie and busybox set but Debian's cron does not.
    let is_expected =
        |fact: &str| fact.contains(" variable ROTA_") || fact.contains(" variable USER=");
    let added: Vec<_> =
        under_rota.difference(&under_cron).filter(|fact| !is_expected(fact)).collect();
    assert!(lost.is_empty() && added.is_empty(), "lost: {lost:#?}\nadded: {added:#?}");
}
