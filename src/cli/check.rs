//! `rota check`.

use std::io::{self, Write};

use super::timing::{Starts, timing_in_words};
use super::{Arguments, Command, Flag, Role, print, warn};
use crate::config::hints::quoted;
use crate::config::{self, Environment, JobSpec, Key, Scalar, Shown};
use crate::error::{Error, Result};
use crate::launch::Launcher;
use crate::schedule::Zones;
use crate::site::{Loaded, Site};
use crate::sys::clock;
use crate::text::plural;
use crate::time::Wall;

pub const CHECK: Command = Command {
    name: "check",
    operands: "",
    help: "Validate the config and explain each job",
    flags: &[Flag::switch("json", "Print JSON, with every effective key")],
    role: Role::OneShot,
    run: check,
};

fn check(arguments: &Arguments) -> Result<u8> {
    let site = arguments.site()?;
    let mut loaded = site.load()?;
    warn_of_missing_programs(&site, loaded.env.clone(), &loaded.jobs, &mut loaded.warnings);
    loaded.warnings.extend(site.exposed_files());
    loaded.warnings.iter().for_each(|warning| warn(warning));
    let report = Report {
        site: &site,
        zones: loaded.zones.build()?,
        loaded: &loaded,
        now: clock::now().wall,
    };
    print(&mut |out| if arguments.has("json") { report.json(out) } else { report.text(out) })?;
    loaded.registry_problem.map_or(Ok(0), |problem| Err(Error::invalid(problem)))
}

pub(super) fn warn_of_missing_programs(
    site: &Site,
    env: Environment,
    jobs: &[JobSpec],
    warnings: &mut Vec<String>,
) {
    let launcher = Launcher::new(site.config_path(), env);
    // A search of PATH takes a system call per folder, so equal ones are made once.
    let mut searches = Vec::new();
    for job in jobs.iter().filter(|job| job.enabled()) {
        let first_word = match job.run() {
            config::Command::Shell(line) => (true, line.split_ascii_whitespace().next()),
            config::Command::Exec(mut words) => (false, words.next()),
            config::Command::Function(_) => continue,
        };
        let search = (first_word, job.dir(), job.shell(), job.user(), job.env());
        let earlier = searches.iter().find(|(made, _)| *made == search).map(|(_, result)| *result);
        let missing = earlier.unwrap_or_else(|| launcher.missing_program(job));
        searches.extend(earlier.is_none().then_some((search, missing)));
        if let Some(program) = missing {
            let cause = if program.contains('/') { "an executable file" } else { "on its PATH" };
            warnings.push(format!(
                "job {}: {} is not {cause}",
                quoted(job.name()),
                quoted(program)
            ));
        }
    }
}

struct Report<'a> {
    site: &'a Site,
    loaded: &'a Loaded,
    zones: Zones,
    now: Wall,
}

impl Report<'_> {
    /// When the job would first be due under a runner that starts now, if the time decides that.
    fn next(&self, job: &JobSpec) -> Option<String> {
        let zone = self.zones.get(job.timezone());
        Some(
            zone.rfc3339(Starts::of(job, zone, self.loaded.device, &[]).first(self.now)?)
                .to_string(),
        )
    }

    /// The keys that a job or `defaults` set come a line each, and the rest share one.
    fn text(&self, out: &mut dyn Write) -> io::Result<()> {
        for (index, job) in self.loaded.jobs.iter().enumerate() {
            let origin = if index < self.loaded.first_registered { "" } else { " (added)" };
            let state = if job.enabled() { "" } else { "disabled; otherwise " };
            writeln!(out, "{}{origin}: {state}{}", job.name(), timing_in_words(job))?;
            if let (Some(next), true) = (self.next(job), job.has(Key::Cron)) {
                writeln!(out, "  next: {next}")?;
            }
            let mut unset = Vec::new();
            for (key, value) in job.effective() {
                match job.has(key) {
                    true => writeln!(out, "  {}: {}", key.name(), in_yaml(key, value))?,
                    false if matches!(value, Shown::Flag(_)) => {}
                    false => unset.push(format!("{} {}", key.name(), in_yaml(key, value))),
                }
            }
            let unset: Vec<&str> = unset.iter().map(String::as_str).collect();
            writeln!(out, "  by default: {}\n", unset.join(", "))?;
        }
        let count = self.loaded.jobs.len();
        let verdict =
            if self.loaded.registry_problem.is_none() { "ok" } else { "the registry has problems" };
        let plural = plural(count);
        writeln!(out, "{}: {count} job{plural}; {verdict}", self.site.config_path().display())
    }

    fn json(&self, out: &mut dyn Write) -> io::Result<()> {
        let Loaded { settings, places, jobs, first_registered, warnings, .. } = self.loaded;
        write!(
            out,
            "{{\"config\":{},\"state_dir\":{},\"interval\":\"{}\",\"max_parallel\":{},\
             \"drain\":\"{}\",\"warnings\":[{}],\"jobs\":[",
            json_text(&self.site.config_path().to_string_lossy()),
            json_text(&places.state_dir.to_string_lossy()),
            settings.interval,
            settings.max_parallel,
            settings.drain,
            joined(&mut warnings.iter().map(String::as_str), ",", &json_text),
        )?;
        for (index, job) in jobs.iter().enumerate() {
            write!(
                out,
                "{}\n{{\"name\":{},\"source\":\"{}\",\"when\":{},\"next\":{}",
                if index == 0 { "" } else { "," },
                json_text(job.name()),
                if index < *first_registered { "config" } else { "registry" },
                json_text(&timing_in_words(job)),
                self.next(job).map_or("null".into(), |next| json_text(&next)),
            )?;
            for (key, value) in job.effective() {
                write!(out, ",\"{}\":{}", key.name(), spelled(value, &json_text))?;
            }
            out.write_all(b"}")?;
        }
        out.write_all(b"\n]}\n")
    }
}

fn json_text(text: &str) -> String {
    serde_json::to_string(text).unwrap_or_default()
}

fn in_yaml(key: Key, value: Shown<'_>) -> String {
    match value {
        Shown::Text(text) if key.kind().is_number() => text,
        Shown::Text(text) => Scalar(&text).to_string(),
        value => spelled(value, &|text| Scalar(text).in_list()),
    }
}

/// JSON and YAML's brackets differ only in how they spell a string.
fn spelled(value: Shown<'_>, string: &dyn Fn(&str) -> String) -> String {
    let pair = |entry: &str| {
        let (name, value) = entry.split_once('=').unwrap_or_default();
        format!("{}: {}", string(name), string(value))
    };
    match value {
        Shown::Text(text) => string(&text),
        Shown::Number(number) => number.to_string(),
        Shown::Flag(flag) => flag.to_string(),
        Shown::List(mut items) => format!("[{}]", joined(&mut items, ", ", string)),
        Shown::Variables(mut entries) => format!("{{{}}}", joined(&mut entries, ", ", &pair)),
    }
}

fn joined(
    items: &mut dyn Iterator<Item = &str>,
    between: &str,
    show: &dyn Fn(&str) -> String,
) -> String {
    let mut text = String::new();
    for item in items {
        text.push_str(if text.is_empty() { "" } else { between });
        text.push_str(&show(item));
    }
    text
}
