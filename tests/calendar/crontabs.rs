//! Importing damaged crontabs, and ones full of YAML's own marks.

use fastrand::Rng;
use rota::config::{self, Command, JobSpec};
use rota::import::{Crontab, Dialect, Imported, import};

use crate::mutation::{mutate_text, rounds};

const MARKS: &[&str] = &[
    ": ", " #", "- ", "\"", "'", "{", "}", "[", "]", "&a", "*", "!", "|", ">", "\t", " ", "~",
    "null", "---", "é", "\u{a0}", "\u{feff}", "\u{ffff}", "$(x)", "-2", "@", "=", ",", "0",
];

#[track_caller]
fn imported(dialect: Dialect, text: &str) -> (Imported, Vec<JobSpec>) {
    let crontab = Crontab { name: "a\ntab".into(), text: text.into(), owner: Some("pi".into()) };
    let result = import(&[crontab], dialect, &|zone| zone == "UTC");
    let imported = result.unwrap_or_else(|error| panic!("{error}\n{text:?}"));
    let jobs = config::parse(&imported.yaml).unwrap().jobs;
    (imported, jobs)
}

#[test]
fn every_line_of_a_damaged_crontab_becomes_a_job_or_a_note() {
    let samples = [
        include_str!("../data/crontabs/01-openwrt-home-router.root"),
        include_str!("../data/crontabs/03-pi-user-weather.crontab"),
        include_str!("../data/crontabs/05-debian-etc-crontab.system"),
        include_str!("../data/crontabs/07-pi-edited-on-windows.crontab"),
        "CRON_TZ=UTC\nSHELL='/bin/sh'\nRANDOM_DELAY=5\n-1-9/2 */3 1,L jan 7 -n a%b\\%c\n",
    ];
    let tokens = [MARKS, &["\n", "\r", "\\", "%", "/", "4294967295", "\x1b", "\u{85}", "\u{2028}"]];
    let tokens = tokens.concat();
    for seed in 0..rounds(500) {
        let text = mutate_text(&mut Rng::with_seed(seed), &samples, &tokens);
        for dialect in [Dialect::Busybox, Dialect::Vixie, Dialect::System] {
            let (Imported { notes, .. }, jobs) = imported(dialect, &text);
            assert!(notes.lines().all(|note| note.starts_with("a\\x0atab:")), "{notes}");
            if dialect == Dialect::Busybox && (text.contains("\\\n") || text.contains("\\\r\n")) {
                continue;
            }
            let is_job_line = |&(number, line): &(usize, &str)| {
                let line = line.trim_ascii();
                let name = line
                    .split_once('=')
                    .map(|(name, _)| name.trim_ascii_end().trim_matches(['"', '\'']));
                let is_variable = name.is_some_and(|name| !name.contains([' ', '\t', '\u{a0}']));
                let is_left_out = notes.contains(&format!("tab:{number}: left out"));
                !(line.is_empty() || line.starts_with('#') || is_variable || is_left_out)
            };
            let lines = (1..).zip(text.trim_start_matches('\u{feff}').lines());
            assert_eq!(lines.filter(is_job_line).count(), jobs.len(), "{dialect:?} {text:?}");
        }
    }
}

#[test]
fn commands_input_and_variables_stay_text() {
    for seed in 0..rounds(500) {
        let mut rng = Rng::with_seed(seed);
        let [comment, value, command, input] = [(); 4]
            .map(|()| (0..rng.usize(..5)).map(|_| *rng.choice(MARKS).unwrap()).collect::<String>());
        let quote = if value.contains('"') { "" } else { "\"" };
        let (value, command, input) =
            (format!("v{value}v"), format!("c{command}"), format!("{input}i"));
        let line = format!("@daily {command}%{input}\n");
        let text = format!("#{comment}\nV={quote}{value}{quote}\n{line}{line}@daily c-2\n");
        let (_, jobs) = imported(Dialect::Vixie, &text);
        assert_eq!(jobs.len(), 3, "{text:?}");
        assert_eq!(jobs[1].run(), Command::Shell(&command), "{text:?}");
        assert_eq!(jobs[1].stdin(), Some(&*format!("{input}\n")), "{text:?}");
        assert!(jobs[1].env().any(|variable| variable == format!("V={value}")), "{text:?}");
    }
}
