//! The examples and tables of the pages on cron.

use std::path::Path;
use std::process::Command;

use crate::support::{Output, ROTA, Site, code_blocks};

const CRON: &str = include_str!("../../docs/cron.md");
const MOVING: &str = include_str!("../../docs/moving-from-cron.md");

/// The cells of each row in the tables with this first line, without their outer backticks.
fn rows<'a>(page: &'a str, heading: &str) -> Vec<Vec<&'a str>> {
    let tables = page.split("\n\n").filter(|table| table.starts_with(heading));
    let cells = |row: &'a str| row.split('|').skip(1).map(|c| c.trim_matches([' ', '`'])).collect();
    let rows: Vec<_> = tables.flat_map(|table| table.lines().skip(2)).map(cells).collect();
    assert!(!rows.is_empty(), "no table starts with {heading}");
    rows
}

#[test]
fn each_command_prints_what_is_shown() {
    let mut commands = 0;
    for page in [CRON, MOVING] {
        let site = Site::empty();
        for block in code_blocks(page) {
            match block {
                ("yaml", config) => site.write("rota.yml", config),
                ("crontab", crontab) => site.write("crontab", crontab),
                ("console", session) => {
                    for exchange in session.strip_prefix("$ ").unwrap().split("\n$ ") {
                        let (typed, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
                        let mut shell = Command::new("sh");
                        shell.args(["-c", &format!("PATH=$0:$PATH; exec 2>&1; {typed}")]);
                        shell.arg(Path::new(ROTA).parent().unwrap()).env_remove("ROTA_CONFIG");
                        let output = Output::of(shell.current_dir(site.dir()));
                        assert_eq!((output.code, output.stdout.trim_end()), (0, shown.trim_end()));
                        commands += 1;
                    }
                }
                (kind, _) => panic!("a block of {kind} goes unchecked"),
            }
        }
    }
    assert!(commands >= 5);
}

#[test]
fn expressions_run_as_the_tables_say() {
    let site = Site::empty();
    for row in rows(CRON, "| Expression |") {
        assert_eq!(site.ok(&["next", row[0], "-n", "0"]).stdout.trim_end(), row[1]);
    }
    for row in rows(CRON, "| Written |") {
        let output = site.rota(&["next", row[0]]);
        assert_eq!(output.code, if row[1].starts_with("An error") { 2 } else { 0 }, "{row:?}");
        assert_ne!(output.stderr, "", "{row:?}");
    }
}

#[test]
fn slips_are_imported_as_the_table_says() {
    let site = Site::empty();
    for row in rows(MOVING, "| Dialect |") {
        site.write("tab", format!("{} true\n", row[1]));
        let output = site.ok(&["import", "tab", "--user", "pi", "--dialect", row[0]]);
        assert!(output.stdout.contains(&format!("cron: \"{}\"\n", row[2])), "{output:?}");
        assert!(output.stderr.starts_with("tab:1: "), "{output:?}");
    }
}
