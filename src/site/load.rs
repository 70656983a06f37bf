//! Reading the config, `.env`, the registry and the zones into one result.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::device::device_id;
use super::files::{self, Trust};
use super::zones::{Finder, ZoneSources};
use super::{ENV_NAME, Places, REGISTRY_NAME, Site};
use crate::config::hints::{quoted, unknown_job};
use crate::config::{Config, Environment, JobSpec, Reader, Registry, Settings};
use crate::error::{Error, Result};
use crate::sys::users::{effective_uid, group_named, user_named};
use crate::time::Span;

#[derive(Clone, Serialize, Deserialize)]
pub struct Loaded {
    pub settings: Settings,
    pub places: Places,
    pub env: Environment,
    /// The config's, then the registry's.
    pub jobs: Vec<JobSpec>,
    /// Where in `jobs` the registry's begin.
    pub first_registered: usize,
    pub zones: ZoneSources,
    /// For [`JobSpec::jitter_offset`]; zero if no job has `jitter`.
    pub device: u32,
    pub warnings: Vec<String>,
    /// What is wrong with the config, when this is the last one that loaded instead.
    pub config_problem: Option<String>,
    /// Why some or all of the registry's jobs are missing.
    pub registry_problem: Option<String>,
}

impl Loaded {
    /// The job that a person has named.
    pub fn job(&self, name: &str) -> Result<&JobSpec> {
        self.jobs.iter().find(|job| job.name() == name).ok_or_else(|| {
            unknown_job(name, &Vec::from_iter(self.jobs.iter().map(JobSpec::name)), "check")
        })
    }
}

/// The bytes of a config and of its `.env`.
pub(super) struct Sources {
    pub config: Vec<u8>,
    pub env: Vec<u8>,
}

impl Site {
    /// The error has a "FILE:LINE: ..." line for each problem.
    pub fn load(&self) -> Result<Loaded> {
        self.assemble(&self.sources(Trust::Any)?, Trust::Any)
    }

    /// Like [`Self::load`], but refuses files that a stranger could have written, and keeps a
    /// copy of what loaded. With `fallback` that copy stands in for a config that does not.
    pub fn load_for_runner(&self, fallback: bool) -> Result<Loaded> {
        let present = self.sources(Trust::Guarded).and_then(|sources| {
            let loaded = self.assemble(&sources, Trust::Guarded)?;
            let registry = loaded.places.state_dir.join(REGISTRY_NAME);
            match registry.metadata().ok().and_then(|file| files::objection(&registry, &file)) {
                Some(objection) if !fallback => return Err(Error::invalid(objection)),
                _ => self.keep_copy(&sources, &loaded),
            }
            Ok(loaded)
        });
        match present {
            Err(problem) if fallback => self.fall_back(problem),
            present => present,
        }
    }

    /// The last config that loaded, in place of one that has this problem.
    pub fn fall_back(&self, problem: Error) -> Result<Loaded> {
        match self.load_copy() {
            Some(loaded) => Ok(Loaded { config_problem: Some(problem.to_string()), ..loaded }),
            None => Err(problem),
        }
    }

    /// For whoever feeds a queue: a `.env` that they may not read counts as empty, and a broken
    /// edit changes nothing for them, as it changes nothing for the runner.
    pub fn load_for_producer(&self) -> Result<Loaded> {
        let env = self.env_bytes(Trust::Any).unwrap_or_default();
        (self.config_bytes(Trust::Any))
            .and_then(|config| self.assemble(&Sources { config, env }, Trust::Any))
            .or_else(|problem| self.fall_back(problem))
    }

    /// Which of the config and `.env` any runner would refuse, since everyone can write to them.
    pub fn exposed_files(&self) -> impl Iterator<Item = String> {
        [self.config_path.clone(), self.folder().join(ENV_NAME)].into_iter().filter_map(|path| {
            let file = path.metadata().ok().filter(files::is_exposed)?;
            files::objection(&path, &file)
        })
    }

    fn sources(&self, trust: Trust) -> Result<Sources> {
        Ok(Sources { config: self.config_bytes(trust)?, env: self.env_bytes(trust)? })
    }

    pub(super) fn config_bytes(&self, trust: Trust) -> Result<Vec<u8>> {
        files::read(&self.config_path, trust)?.ok_or_else(|| {
            Error::invalid(format!(
                "{}: there is no such config; name one with -c, or write one with `rota init`",
                self.config_path.display()
            ))
        })
    }

    pub(super) fn env_bytes(&self, trust: Trust) -> Result<Vec<u8>> {
        let path = self.folder().join(ENV_NAME);
        // A folder of that name is somebody's Python environment.
        if path.is_file() {
            Ok(files::read(&path, trust)?.unwrap_or_default())
        } else {
            Ok(Vec::new())
        }
    }

    /// The variables of `.env`, and the `interval` that they or the environment set.
    pub(super) fn environment(&self, bytes: &[u8]) -> Result<(Environment, Option<Span>)> {
        let env = Environment::parse(&self.folder().join(ENV_NAME).to_string_lossy(), bytes)?;
        let interval = env.interval(&|name| std::env::var(name).ok())?;
        Ok((env, interval))
    }

    /// The config with the embedded jobs, and none of the registry's.
    pub(super) fn config(
        &self,
        bytes: &[u8],
        interval: Option<Span>,
        zones: &Finder,
    ) -> Result<Config> {
        let (file, check_zone) =
            (self.config_path.to_string_lossy(), |name: &str| zones.check(name));
        let mut config = Config::read(bytes, interval, Reader::new(&file, &check_zone))?;
        let mut reader = Reader::new("", &check_zone);
        self.embedded.iter().for_each(|job| job.admit_to(&mut config, &mut reader));
        reader.problems.verdict().map(|()| config)
    }

    pub(super) fn assemble(&self, sources: &Sources, trust: Trust) -> Result<Loaded> {
        let zones = Finder::default();
        let environment = self.environment(&sources.env);
        let interval = environment.as_ref().ok().and_then(|(_, interval)| *interval);
        let (mut config, (env, _)) =
            match (self.config(&sources.config, interval, &zones), environment) {
                (Err(first), Err(second)) => {
                    return Err(Error::invalid(format!("{first}\n{second}")));
                }
                (config, environment) => (config?, environment?),
            };
        if let Some(problem) = self.control_group_problem(&config.settings, trust) {
            match trust {
                Trust::Guarded => return Err(Error::invalid(problem)),
                Trust::Any => config.warnings.push(problem),
            }
        }
        let (places, first_registered) = (self.places_of(&config), config.jobs.len());
        let registry_problem = admit_registry(&places, trust, &mut config, &zones).err();
        warn_of_missing_users(&config.jobs, &mut config.warnings);
        let Config { settings, jobs, warnings, .. } = config;
        let is_used = |zone: &str| jobs.iter().any(|job| job.timezone() == Some(zone));
        let has_jitter = jobs.iter().any(|job| job.jitter().is_some());
        Ok(Loaded {
            zones: zones.into_sources(settings.timezone.as_deref(), &is_used)?,
            device: if has_jitter { device_id(Path::new("/")) } else { 0 },
            config_problem: None,
            registry_problem: registry_problem.map(|problem| problem.to_string()),
            settings,
            places,
            env,
            jobs,
            first_registered,
            warnings,
        })
    }

    fn control_group_problem(&self, settings: &Settings, trust: Trust) -> Option<String> {
        let group = settings.control_group.as_deref()?;
        let cause = if trust == Trust::Guarded && effective_uid() == 0 {
            "would let its members run commands as root; run rota as another user"
        } else if group_named(group).is_none() {
            "does not exist; create the group"
        } else {
            return None;
        };
        Some(format!("{}: `control_group` {} {cause}", self.config_path.display(), quoted(group)))
    }
}

fn admit_registry(
    places: &Places,
    trust: Trust,
    config: &mut Config,
    zones: &Finder,
) -> Result<()> {
    let path = places.state_dir.join(REGISTRY_NAME);
    let Some(bytes) = files::read(&path, trust)? else { return Ok(()) };
    let (file, check_zone) = (path.to_string_lossy(), |name: &str| zones.check(name));
    let mut reader = Reader::new(&file, &check_zone);
    Registry::read(&file, &bytes)?.admit_to(config, &mut reader);
    config.warnings.append(&mut reader.warnings);
    reader.problems.verdict()
}

pub(super) fn warn_of_missing_users(jobs: &[JobSpec], warnings: &mut Vec<String>) {
    let mut found = Vec::new();
    for job in jobs.iter().filter(|job| job.enabled()) {
        match job.user().filter(|user| !found.contains(user)) {
            Some(user) if user_named(user).is_some() => found.push(user),
            Some(user) => warnings.push(format!(
                "job {}: there is no user {}, so it will fail",
                quoted(job.name()),
                quoted(user)
            )),
            None => {}
        }
    }
}
