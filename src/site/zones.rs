//! Finding time zones on the device.

use std::cell::RefCell;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::files::read_system;
use crate::error::{Error, Result};
use crate::schedule::{Zone, ZoneSource, Zones};

const ZONE_FILE: &str = "/etc/localtime";
/// OpenWrt's, which holds a POSIX string.
const ZONE_STRING_FILE: &str = "/etc/TZ";
/// A change to one of these, or to what it links to, is a change of the device's zone.
pub const DEVICE_ZONE_FILES: &[&str] = &[ZONE_FILE, ZONE_STRING_FILE];

const ZONE_FOLDERS: [&str; 3] = ["/usr/share/zoneinfo", "/usr/lib/zoneinfo", "/etc/zoneinfo"];

/// All that [`Zones`] are built from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ZoneSources {
    default: ZoneSource,
    named: Vec<(String, ZoneSource)>,
}

impl ZoneSources {
    pub fn build(&self) -> Result<Zones> {
        let mut named = Vec::with_capacity(self.named.len());
        for (name, source) in &self.named {
            named.push((name.clone(), Zone::new(source).map_err(Error::invalid)?));
        }
        Ok(Zones::new(Zone::new(&self.default).map_err(Error::invalid)?, named))
    }
}

/// Finds each zone that a config names once, however many jobs name it.
#[derive(Default)]
pub(super) struct Finder(RefCell<Vec<(String, ZoneSource)>>);

impl Finder {
    pub fn check(&self, name: &str) -> std::result::Result<(), String> {
        let mut found = self.0.borrow_mut();
        if !found.iter().any(|(known, _)| known == name) {
            found.push((name.into(), named_zone(name)?));
        }
        Ok(())
    }

    /// `configured` is the config's own `timezone`, and `is_used` says which ones its jobs name.
    pub fn into_sources(
        self,
        configured: Option<&str>,
        is_used: &dyn Fn(&str) -> bool,
    ) -> Result<ZoneSources> {
        let mut named = self.0.into_inner();
        let default = match named.iter().find(|(name, _)| Some(name.as_str()) == configured) {
            Some((_, source)) => source.clone(),
            None => device_zone()?,
        };
        named.retain(|(name, _)| is_used(name));
        Ok(ZoneSources { default, named })
    }
}

/// A zone's name, the path of a zone file, or a POSIX string. The source is known to be sound.
pub fn named_zone(name: &str) -> std::result::Result<ZoneSource, String> {
    let name = name.trim_ascii().trim_start_matches(':');
    let own_folder = std::env::var("TZDIR").ok();
    let mut folders = own_folder.as_deref().into_iter().chain(ZONE_FOLDERS);
    let file = folders.find_map(|folder| read_system(&Path::new(folder).join(name)));
    let source = file.map_or_else(|| ZoneSource::Posix(name.into()), ZoneSource::File);
    Zone::new(&source).map(|_| source)
}

/// From `TZ`, `/etc/localtime` or `/etc/TZ`. A device with none of them is on UTC.
pub fn device_zone() -> Result<ZoneSource> {
    let variable = std::env::var_os("TZ").map(|value| value.to_string_lossy().into_owned());
    let (origin, name) = match variable.filter(|name| name.trim_start_matches(':') != ZONE_FILE) {
        Some(name) => ("TZ", name),
        None if Path::new(ZONE_FILE).metadata().is_ok_and(|file| file.len() > 0) => {
            (ZONE_FILE, ZONE_FILE.into())
        }
        None => {
            let bytes = read_system(Path::new(ZONE_STRING_FILE)).unwrap_or_default();
            (ZONE_STRING_FILE, String::from_utf8_lossy(&bytes).into_owned())
        }
    };
    if name.trim_ascii().is_empty() {
        return Ok(ZoneSource::Posix("UTC".into()));
    }
    named_zone(&name).map_err(|cause| Error::invalid(format!("{origin}: {cause}")))
}
