//! A whole config: its settings, its defaults and its jobs.

use super::hints::quoted;
use super::job::{Given, Reader};
use super::keys::Key;
use super::names::Names;
use super::settings::{LogTarget, Setting, Settings};
use super::spec::{JobSpec, number_of};
use super::yaml::{self, Node, Value};
use crate::error::Result;
use crate::limits::{MAX_JOBS, MAX_PROCESSES};
use crate::time::Span;

#[derive(Clone, Default)]
pub struct Config {
    pub settings: Settings,
    /// As written.
    pub state_dir: Option<String>,
    pub run_dir: Option<String>,
    pub jobs: Vec<JobSpec>,
    pub warnings: Vec<String>,
    defaults: Given,
    pub(super) names: Names,
    workers: usize,
}

/// Reads a config apart from any device, so that time zones go unchecked.
pub fn parse(text: &str) -> Result<Config> {
    Config::read(text.as_bytes(), None, Reader::new("rota.yml", &|_| Ok(())))
}

impl Config {
    /// `interval` counts unless the file sets its own.
    pub fn read(bytes: &[u8], interval: Option<Span>, mut reader: Reader<'_>) -> Result<Self> {
        let mut config = Self::default();
        config.settings.interval = interval.unwrap_or(config.settings.interval);
        match yaml::read(bytes, &mut reader.problems) {
            Some(Node { value: Value::Map(pairs), .. }) => config.read_top(&pairs, &mut reader),
            Some(root) if root.pairs().is_some() => {
                reader.problems.add(1, "the file is empty; write `jobs: {}` if there are no jobs");
            }
            Some(root) => reader.problems.add(
                root.line,
                "a config starts with `jobs:`; `rota init` writes one, `rota import` reads crontabs",
            ),
            None => {}
        }
        reader.problems.verdict()?;
        Ok(Self { warnings: reader.warnings, ..config })
    }

    /// The `state_dir` and `run_dir` of a file that may be broken anywhere else.
    pub fn salvage(bytes: &[u8]) -> Self {
        let mut config = Self::default();
        let mut reader = Reader::new("", &|_| Ok(()));
        let mut take = |piece: &[u8]| {
            let root = yaml::read(piece, &mut reader.problems)?;
            for (key, node) in root.pairs()? {
                if let Some(setting) = Setting::named(key.text()) {
                    config.set(setting, key.line, node, &mut reader);
                }
            }
            Some(())
        };
        // The two lines by themselves usually tell, and take no parsing of the jobs.
        let text = String::from_utf8_lossy(bytes);
        let mut is_certain = true;
        let names = [Setting::StateDir, Setting::RunDir].map(Setting::name);
        for name in names.into_iter().filter(|name| text.contains(name)) {
            let lines = text.trim_start_matches('\u{feff}').split('\n');
            let mut from_there = lines.skip_while(|line| !line.starts_with(name));
            let is_taken = from_there.next().map(str::as_bytes).and_then(&mut take).is_some();
            let next_line = from_there.find(|line| !line.trim_ascii().is_empty());
            is_certain &= is_taken && !next_line.is_some_and(|line| line.starts_with(' '));
        }
        if !is_certain {
            take(bytes);
        }
        config
    }

    fn read_top(&mut self, pairs: &[(Node, Node)], reader: &mut Reader<'_>) {
        let known = [Setting::NAMES, &["jobs", "defaults"]].concat();
        let mut seen = Names::default();
        let mut jobs = &[][..];
        for (key, node) in pairs {
            let name = key.text();
            if !known.contains(&name) {
                let has_run =
                    node.pairs().unwrap_or_default().iter().any(|(key, _)| key.text() == "run");
                let (known, otherwise) = match Key::named(name) {
                    Some(_) => (&[][..], "it belongs under a job, or under `defaults`"),
                    None if has_run => (&[][..], "indent a job under `jobs:`"),
                    None => (&known[..], "`man rota.yml` lists the keys"),
                };
                reader.unknown_key("", key, known, otherwise);
            } else if !seen.insert(name) {
                reader.repeated("", key);
            } else if let Some(setting) = Setting::named(name) {
                self.set(setting, key.line, node, reader);
            } else if name == "jobs" {
                jobs = reader.pairs(key, node, "NAME:");
            } else {
                self.defaults = reader.defaults(key, node);
            }
        }
        for (name, body) in jobs.iter().take(MAX_JOBS + 1) {
            self.admit(name, body, reader);
        }
    }

    fn set(&mut self, setting: Setting, line: usize, node: &Node, reader: &mut Reader<'_>) {
        let Some(encoded) = reader.value("", setting.declaration(), line, node) else { return };
        let (number, text) = (number_of(&encoded).unwrap_or_default(), Some(node.text().into()));
        let settings = &mut self.settings;
        match setting {
            Setting::Interval => settings.interval = Span::from_micros(number),
            Setting::Timezone => settings.timezone = text,
            Setting::MaxParallel => settings.max_parallel = number as usize,
            Setting::Drain => settings.drain = Span::from_micros(number),
            Setting::StateDir => self.state_dir = text,
            Setting::RunDir => self.run_dir = text,
            Setting::ControlGroup => settings.control_group = text,
            Setting::Log if number == 0 => settings.log = LogTarget::Stderr,
            Setting::Log => settings.log = LogTarget::Syslog,
        }
    }

    pub fn has_job(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Adds a job, under this config's defaults and limits, unless it has a problem.
    pub(super) fn admit(&mut self, name: &Node, body: &Node, reader: &mut Reader<'_>) {
        let mut refuse = |cause: String| {
            reader.problems.add(name.line, &format!("job {}: {cause}", quoted(name.text())));
        };
        if self.names.len() >= MAX_JOBS {
            return refuse(format!("it is one more than the limit of {MAX_JOBS} jobs"));
        }
        if !self.names.insert(name.text()) {
            return reader.repeated("job ", name);
        }
        let Some(job) = reader.job(name, body, &self.defaults, self.settings.interval) else {
            return;
        };
        let workers = if job.has_workers() && job.enabled() { job.workers() as usize } else { 0 };
        if self.workers + workers > MAX_PROCESSES {
            let message = format!(
                "job {}: it makes more than {MAX_PROCESSES} workers in all; lower `workers`",
                quoted(name.text())
            );
            return reader.problems.add(name.line, &message);
        }
        self.workers += workers;
        self.jobs.push(job);
    }
}
