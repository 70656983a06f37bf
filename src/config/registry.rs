//! The format of the registry: the jobs that `rota add` was given, as they were typed.

use std::fmt::{self, Display};

use super::draft::Draft;
use super::file::Config;
use super::hints::quoted;
use super::job::Reader;
use super::names::Names;
use super::yaml;
use crate::error::Result;

const VERSION: u32 = 1;

#[derive(Default)]
pub struct Registry {
    pub jobs: Vec<Draft>,
}

impl Registry {
    /// Checks the file as a whole; [`Self::admit_to`] checks its jobs.
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self> {
        let mut reader = Reader::new(file, &|_| Ok(()));
        let root = yaml::read(bytes, &mut reader.problems);
        reader.problems.verdict()?;
        let pairs = root.as_ref().and_then(|root| root.pairs()).unwrap_or_default();
        let version = pairs.iter().find(|(key, _)| key.text() == "version");
        let mut registry = Self::default();
        match version.and_then(|(key, node)| Some((key.line, node.text().parse::<u32>().ok()?))) {
            Some((_, VERSION)) => registry.read_jobs(pairs, &mut reader),
            Some((line, version)) if version > VERSION => {
                let message = format!("a newer rota wrote this (version {version}); upgrade rota");
                reader.problems.add(line, &message);
            }
            _ => reader.problems.add(0, "it has no `version: 1` line, so it may be cut short"),
        }
        reader.problems.verdict().map(|()| registry)
    }

    fn read_jobs(&mut self, pairs: &[(yaml::Node, yaml::Node)], reader: &mut Reader<'_>) {
        let mut seen = Names::default();
        for (key, node) in pairs {
            if !matches!(key.text(), "jobs" | "version") {
                reader.unknown_key("", key, &[], "a registry holds only `jobs` and `version`");
            } else if !seen.insert(key.text()) {
                reader.repeated("", key);
            } else if key.text() == "jobs" {
                for (name, body) in reader.pairs(key, node, "NAME:") {
                    self.jobs.push(Draft { name: name.clone(), body: body.clone() });
                }
            }
        }
    }

    /// Appends the sound jobs to `config.jobs`. A job of the config hides one of the same name.
    pub fn admit_to(&self, config: &mut Config, reader: &mut Reader<'_>) {
        let configured = config.names.clone();
        for job in &self.jobs {
            if configured.contains(job.name()) {
                let message = format!(
                    "job {} is also in the config, which wins; `rota remove` drops this one",
                    quoted(job.name())
                );
                reader.warn(job.name.line, &message);
            } else {
                job.admit_to(config, reader);
            }
        }
    }
}

/// The version comes last, so that a file cut short anywhere is known to be damaged.
impl Display for Registry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("# Written by `rota add` and `rota remove`.\njobs:\n")?;
        self.jobs.iter().try_for_each(|job| job.fmt(out))?;
        writeln!(out, "version: {VERSION}")
    }
}
