//! One config on this device: where its files lie, and reading them.

mod device;
mod fallback;
mod files;
pub mod flags;
mod load;
mod registry;
pub mod run_dir;
mod zones;

use std::io;
use std::os::unix::fs::lchown;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

pub use load::Loaded;
pub use registry::{Added, add, remove};
pub use zones::{DEVICE_ZONE_FILES, ZoneSources, device_zone, named_zone};

use crate::config::{Config, Draft, Settings};
use crate::error::{Error, Result};
use crate::store::{self, Folder};
use crate::sys::files::real_path;
use crate::sys::users::{effective_uid, group_named};

pub const CONFIG_NAME: &str = "rota.yml";
const SYSTEM_CONFIG: &str = "/etc/rota/rota.yml";
/// Beside the config.
pub const ENV_NAME: &str = ".env";
/// In the state folder.
pub const REGISTRY_NAME: &str = "registry.yml";

const SYSTEM_STATE: &str = "/var/lib/rota";
/// Where `/var` is RAM, as on OpenWrt.
const SYSTEM_STATE_ON_FLASH: &str = "/etc/rota/state";

#[derive(Clone, Debug)]
pub struct Site {
    config_path: PathBuf,
    /// The path as it was given, whose links a deploy may point elsewhere.
    spelling: PathBuf,
    /// Jobs of a program that embeds the runner.
    embedded: Vec<Draft>,
}

/// Absolute paths.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Places {
    pub state_dir: PathBuf,
    /// Only if the config names one.
    pub run_dir: Option<PathBuf>,
}

impl Places {
    /// However they are spelled.
    pub fn are_the_same_as(&self, other: &Self) -> bool {
        let real = |it: &Self| (resolved(&it.state_dir), it.run_dir.as_deref().map(resolved));
        self == other || real(self) == real(other)
    }
}

impl Site {
    /// `flag`, else `$ROTA_CONFIG`, else `./rota.yml`, else the system's. The file need not exist.
    pub fn locate(flag: Option<&Path>) -> Result<Self> {
        let is_here = Path::new(CONFIG_NAME).symlink_metadata().is_ok();
        Self::locate_or(flag, if is_here { CONFIG_NAME } else { SYSTEM_CONFIG })
    }

    /// `flag`, else `$ROTA_CONFIG`, else `otherwise`.
    pub fn locate_or(flag: Option<&Path>, otherwise: &str) -> Result<Self> {
        let variable = std::env::var_os("ROTA_CONFIG").filter(|path| !path.is_empty());
        let path = flag.or(variable.as_deref().map(Path::new)).unwrap_or(Path::new(otherwise));
        let absolute = std::path::absolute(path)
            .map_err(|cause| Error::invalid(format!("cannot find the config: {cause}")))?;
        let mut site = Self::at(resolved(&absolute));
        // Only the shell knows the links that lead to the working folder, and it may be out of date.
        let from_shell = Path::new(&std::env::var_os("PWD").unwrap_or_default()).join(path);
        for spelling in [absolute, std::path::absolute(from_shell).unwrap_or_default()] {
            let climbs = spelling.components().any(|step| step == Component::ParentDir);
            if !climbs && resolved(&spelling) == site.config_path {
                site.spelling = spelling;
            }
        }
        Ok(site)
    }

    /// For a path that is absolute already, and whose links are not to be followed.
    pub fn at(config_path: PathBuf) -> Self {
        Self { spelling: config_path.clone(), config_path, embedded: Vec::new() }
    }

    /// Absolute, with its links as they were given.
    pub fn spelling(&self) -> &Path {
        &self.spelling
    }

    /// Where the spelling leads by now.
    pub fn destination(&self) -> PathBuf {
        resolved(&self.spelling)
    }

    pub fn move_to(&mut self, config_path: PathBuf) {
        self.config_path = config_path;
    }

    /// Adds a job that every load puts after the config's own, under the same defaults and limits.
    pub fn embed(&mut self, job: Draft) {
        self.embedded.push(job);
    }

    /// Absolute and free of symbolic links, so it is the same however it was spelled.
    pub fn config_path(&self) -> &Path {
        &self.config_path
    }

    pub fn folder(&self) -> &Path {
        self.config_path.parent().unwrap_or(&self.config_path)
    }

    /// Where state and the socket lie, as far as can be told even from a broken config.
    pub fn places(&self) -> Places {
        let bytes = files::read(&self.config_path, files::Trust::Any);
        self.places_of(&Config::salvage(&bytes.ok().flatten().unwrap_or_default()))
    }

    fn places_of(&self, config: &Config) -> Places {
        let is_in_ram = |path| store::is_in_ram(Path::new(path));
        let state_dir = match config.state_dir.as_deref() {
            Some(configured) => configured,
            None if self.config_path != resolved(Path::new(SYSTEM_CONFIG)) => ".rota",
            None if is_in_ram(SYSTEM_STATE) && !is_in_ram(SYSTEM_STATE_ON_FLASH) => {
                SYSTEM_STATE_ON_FLASH
            }
            None => SYSTEM_STATE,
        };
        Places {
            state_dir: self.folder().join(state_dir),
            run_dir: config.run_dir.as_ref().map(|path| self.folder().join(path)),
        }
    }

    /// Opens the state folder, creating it if need be, and shares it with the control group.
    pub fn open_state(&self, places: &Places, settings: &Settings) -> Result<Folder> {
        let (path, group) = (&places.state_dir, settings.control_group.as_deref());
        let open = || {
            if effective_uid() == 0 && !path.exists() {
                self.create_for_owner(path)?;
            }
            store::prepare_state_dir(path, group.and_then(group_named))?;
            Folder::open(path)
        };
        open().map_err(|cause| Error::cannot("write to", path, cause))
    }

    /// What root creates for somebody's config is for that user's runner. It is handed over only
    /// where the user could have created it, or the config could claim a folder anywhere.
    fn create_for_owner(&self, path: &Path) -> io::Result<()> {
        let user = files::owner(&self.config_path);
        if user != Some(0) && path.ancestors().find_map(files::owner) == user {
            store::prepare_state_dir(path, None)?;
            // Best effort: FAT has no owners.
            let _ = lchown(path, user, None);
        }
        Ok(())
    }
}

/// Follows symbolic links as far as the path exists.
fn resolved(path: &Path) -> PathBuf {
    real_path(path).unwrap_or_else(|| match path.parent().zip(path.file_name()) {
        Some((parent, name)) => resolved(parent).join(name),
        None => path.into(),
    })
}
