//! The last config that loaded, kept so that a typo cannot take a device's jobs away at boot.

use super::Site;
use super::files::{self, Trust};
use super::load::{Loaded, Sources};
use crate::store::{self, Disk};

const CONFIG_COPY: &str = "last-good.yml";
const ENV_COPY: &str = "last-good.env";
/// Held while the copies are written, which a second runner may try before it is refused.
const COPY_LOCK: &str = "last-good.lock";

impl Site {
    /// Writes only what differs. Failing is no error: the runner works on a read-only disk.
    pub(super) fn keep_copy(&self, sources: &Sources, loaded: &Loaded) {
        let Ok(mut folder) = self.open_state(&loaded.places, &loaded.settings) else { return };
        for (name, bytes) in [(ENV_COPY, &sources.env), (CONFIG_COPY, &sources.config)] {
            if folder.read(name).unwrap_or_default() != *bytes
                && let Ok(_turn) = folder.lock(COPY_LOCK)
            {
                let text = String::from_utf8_lossy(bytes);
                let _ = store::replace(&mut folder, name, &mut |out| out.write_str(&text));
            }
        }
    }

    /// The broken config's own `state_dir` line says where to look, and else the default does.
    pub(super) fn load_copy(&self) -> Option<Loaded> {
        [self.places(), self.places_of(&Default::default())].iter().find_map(|places| {
            let read = |name| files::read(&places.state_dir.join(name), Trust::Guarded).ok();
            let sources =
                Sources { config: read(CONFIG_COPY)??, env: read(ENV_COPY)?.unwrap_or_default() };
            let loaded = self.assemble(&sources, Trust::Guarded).ok()?;
            (loaded.places.state_dir == places.state_dir).then_some(loaded)
        })
    }
}
