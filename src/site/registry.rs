//! Adding jobs to the registry and removing them, from any process, with or without a runner.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use super::files::Trust;
use super::load::warn_of_missing_users;
use super::zones::Finder;
use super::{REGISTRY_NAME, Site};
use crate::config::hints::{quoted, suggestion};
use crate::config::{Config, Draft, Environment, JobSpec, Reader, Registry};
use crate::error::{Error, Result};
use crate::limits::MAX_FILE_BYTES;
use crate::store::{self, Disk, Folder};

/// Writers take turns on this file. The folder's own lock is the runner's.
const LOCK_NAME: &str = "registry.lock";

/// A job that is now in the registry.
pub struct Added {
    pub job: JobSpec,
    /// Empty if the caller may not read `.env`.
    pub env: Environment,
    pub warnings: Vec<String>,
}

/// Durable when it returns. With `replace`, a job of the same name is replaced where it stands.
pub fn add(site: &Site, draft: Draft, replace: bool) -> Result<Added> {
    let zones = Finder::default();
    let (config, env) = read_config(site, &zones)?;
    let name = quoted(draft.name());
    if config.has_job(draft.name()) {
        return Err(in_the_config(site, &name));
    }
    // By itself first, so that a mistake leaves no trace on the disk.
    let check_zone = |name: &str| zones.check(name);
    draft.build(config.clone(), &check_zone)?;

    let mut edit = Edit::begin(site, &config)?;
    let old_place = edit.position(draft.name());
    if old_place.is_some() && !replace {
        return Err(Error::invalid(format!("job {name} is registered already; use --replace")));
    }
    old_place.map(|index| edit.registry.jobs.remove(index));
    let (with_others, _, verdict) = edit.judge(config, &zones);
    verdict.map_err(refusal)?;
    let (job, mut warnings) = draft.build(with_others, &check_zone)?;
    let jobs = &mut edit.registry.jobs;
    jobs.insert(old_place.unwrap_or(jobs.len()), draft);
    edit.commit()?;

    warn_of_missing_users(std::slice::from_ref(&job), &mut warnings);
    if store::is_in_ram(&edit.path) {
        let path = edit.path.display();
        warnings.push(format!("{path} is in RAM and will not outlast a reboot; set `state_dir`"));
    }
    Ok(Added { job, env, warnings })
}

/// Durable when it returns. Removing a job that has a problem is one way to mend a registry.
pub fn remove(site: &Site, name: &str) -> Result<()> {
    let zones = Finder::default();
    let (config, _) = read_config(site, &zones)?;
    let unknown = |registered: &[&str]| {
        if config.has_job(name) {
            return in_the_config(site, &quoted(name));
        }
        let hint = suggestion(name, registered, "`rota check` lists the jobs");
        Error::invalid(format!("no job {} is registered{hint}", quoted(name)))
    };
    if site.places_of(&config).state_dir.try_exists().is_ok_and(|exists| !exists) {
        return Err(unknown(&[]));
    }
    let mut edit = Edit::begin(site, &config)?;
    let Some(index) = edit.position(name) else {
        return Err(unknown(&edit.registry.jobs.iter().map(Draft::name).collect::<Vec<_>>()));
    };
    let (_, problems_before, _) = edit.judge(config.clone(), &zones);
    edit.registry.jobs.remove(index);
    if problems_before > 0
        && let (_, problems, Err(error)) = edit.judge(config, &zones)
        && problems >= problems_before
    {
        return Err(refusal(error));
    }
    edit.commit()
}

/// A member of the control group may not be able to read `.env`, and has no need to.
fn read_config(site: &Site, zones: &Finder) -> Result<(Config, Environment)> {
    let environment = site.env_bytes(Trust::Any).and_then(|bytes| site.environment(&bytes));
    let (env, interval) = environment.unwrap_or_default();
    Ok((site.config(&site.config_bytes(Trust::Any)?, interval, zones)?, env))
}

fn in_the_config(site: &Site, name: &str) -> Error {
    Error::invalid(format!("job {name} is in {}; edit it there", site.config_path().display()))
}

fn refusal(problem: Error) -> Error {
    Error::failed(format!("{problem}\nthe registry is left as it is; mend it, or move it away"))
}

/// The registry as it stands, which nobody else can change while this lives.
struct Edit {
    folder: Folder,
    path: PathBuf,
    registry: Registry,
    stored: Vec<u8>,
    _turn: File,
}

impl Edit {
    fn begin(site: &Site, config: &Config) -> Result<Self> {
        let places = site.places_of(config);
        let path = places.state_dir.join(REGISTRY_NAME);
        let mut folder = site.open_state(&places, &config.settings)?;
        let turn = folder.lock(LOCK_NAME).map_err(|cause| Error::cannot("write", &path, cause))?;
        let (registry, stored) = match folder.read(REGISTRY_NAME) {
            Ok(bytes) => (Registry::read(&path.to_string_lossy(), &bytes).map_err(refusal)?, bytes),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Default::default(),
            Err(cause) => return Err(Error::cannot("read", &path, cause)),
        };
        Ok(Self { folder, path, registry, stored, _turn: turn })
    }

    fn position(&self, name: &str) -> Option<usize> {
        self.registry.jobs.iter().position(|job| job.name() == name)
    }

    /// The config with the registry's jobs, and how many problems they have and which.
    fn judge(&self, mut config: Config, zones: &Finder) -> (Config, usize, Result<()>) {
        let (file, check_zone) = (self.path.to_string_lossy(), |name: &str| zones.check(name));
        let mut reader = Reader::new(&file, &check_zone);
        self.registry.admit_to(&mut config, &mut reader);
        (config, reader.problems.count(), reader.problems.verdict())
    }

    fn commit(&mut self) -> Result<()> {
        let text = self.registry.to_string();
        if text.len() > MAX_FILE_BYTES {
            return Err(Error::invalid(
                "the registry would be larger than 1 MiB; remove some jobs",
            ));
        }
        let written = if text.as_bytes() == self.stored {
            // Spares the flash. Whoever wrote it may have been killed before this last step.
            self.folder.sync_folder()
        } else {
            store::replace(&mut self.folder, REGISTRY_NAME, &mut |out| out.write_str(&text))
        };
        written.map_err(|cause| Error::cannot("write", &self.path, cause))
    }
}
