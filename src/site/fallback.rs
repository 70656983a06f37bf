//! The last config that loaded, kept so that a typo cannot take a device's jobs away at boot.

use std::fs;

use super::files::{self, Trust};
use super::load::{Loaded, Sources};
use super::{Places, Site, resolved};
use crate::config::Config;
use crate::store::{self, Disk};

/// Held while the copies are written, which a second runner may try before it is refused.
const COPY_LOCK: &str = "last-good.lock";

impl Site {
    /// Of the config and of `.env`. They carry the config's name, since its neighbours share the
    /// default state folder.
    fn copy_names(&self) -> [String; 2] {
        let name = self.config_path.file_name().unwrap_or_default().to_string_lossy();
        [format!("last-good.{name}"), format!("last-good.{name}.env")]
    }

    /// Writes only what differs. Failing is no error: the runner works on a read-only disk.
    pub(super) fn keep_copy(&self, sources: &Sources, loaded: &Loaded) {
        let Ok(mut folder) = self.open_state(&loaded.places, &loaded.settings) else { return };
        let [config_name, env_name] = self.copy_names();
        for (name, bytes) in [(&env_name, &sources.env), (&config_name, &sources.config)] {
            if folder.read(name).unwrap_or_default() != *bytes
                && let Ok(_turn) = folder.lock(COPY_LOCK)
            {
                let text = String::from_utf8_lossy(bytes);
                let _ = store::replace(&mut folder, name, &mut |out| out.write_str(&text));
            }
        }
        // One from before `state_dir` was set would bring back jobs that are long gone.
        let usual = self.places_of(&Config::default()).state_dir;
        if resolved(&usual) != resolved(&loaded.places.state_dir) {
            let _ = fs::remove_file(usual.join(config_name));
        }
    }

    /// The broken config's own `state_dir` line says where to look, and else the default does.
    pub(super) fn load_copy(&self) -> Option<Loaded> {
        let load_from = |places: Places| {
            let [config, env] = self.copy_names();
            let read = |name| files::read(&places.state_dir.join(name), Trust::Guarded).ok();
            let sources = Sources { config: read(config)??, env: read(env)?.unwrap_or_default() };
            self.assemble(&sources, Trust::Guarded).ok()
        };
        load_from(self.places()).or_else(|| load_from(self.places_of(&Config::default())))
    }
}
