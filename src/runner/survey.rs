//! Loading the config in a child, and what that child sends back.

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::errand::Errand;
use crate::error::{Error, Result};
use crate::site::{Loaded, Site};
use crate::store::is_in_ram;
use crate::sys::users::group_named;
use crate::text::fingerprint;

/// What the child that loads finds out.
#[derive(Serialize, Deserialize)]
pub struct Survey<'a> {
    /// Where the links in the config's path lead by now.
    config_path: &'a [u8],
    /// Without its jobs.
    pub loaded: Loaded,
    /// Still encoded: most are unchanged, and a second copy of all at once would grow the heap.
    pub jobs: &'a [u8],
    /// Of all that was loaded, to tell whether a reload changed anything.
    pub digest: u32,
    pub group: Option<u32>,
    pub state_is_in_ram: bool,
}

impl<'a> Survey<'a> {
    pub fn start(site: &Site, fallback: bool) -> io::Result<Errand> {
        Errand::start(None, &|| {
            let (mut site, mut jobs) = (site.clone(), Vec::new());
            site.move_to(site.destination());
            let config_path = site.config_path().as_os_str().as_bytes();
            let survey = site.load_for_runner(fallback).map(|mut loaded| {
                // If it cannot be made, the first save says why.
                let _ = site.open_state(&loaded.places, &loaded.settings);
                let digest = fingerprint(&[&postcard::to_allocvec(&loaded).unwrap_or_default()]);
                for job in std::mem::take(&mut loaded.jobs) {
                    jobs.extend(postcard::to_allocvec(&job).unwrap_or_default());
                }
                let group = loaded.settings.control_group.as_deref().and_then(group_named);
                let state_is_in_ram = is_in_ram(&loaded.places.state_dir);
                Survey { config_path, loaded, jobs: &jobs, digest, group, state_is_in_ram }
            });
            postcard::to_allocvec(&survey.map_err(|error| error.to_string()))
        })
    }

    pub fn config_path(&self) -> &'a Path {
        Path::new(OsStr::from_bytes(self.config_path))
    }

    pub fn decode(bytes: &'a [u8]) -> Result<Self> {
        match postcard::from_bytes::<std::result::Result<Self, String>>(bytes) {
            Ok(survey) => survey.map_err(Error::invalid),
            Err(_) => Err(Error::failed(
                "the config could not be read: its disk hangs, or memory is short",
            )),
        }
    }
}
