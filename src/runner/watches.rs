//! Which files the runner watches, and what a change to each means.
//!
//! Files are watched themselves wherever they can be, so that a busy folder wakes nobody.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Timing;
use crate::control::SOCKET_NAME;
use crate::engine::Engine;
use crate::site::flags::{PAUSE_NAME, PAUSED_NAME, STOP_NAME};
use crate::site::{DEVICE_ZONE_FILES, ENV_NAME, REGISTRY_NAME, Site};
use crate::sys::inotify::{
    ARRIVED, CREATED, GONE, Inotify, LEFT, LINK_ITSELF, MOVED_IN, OVERFLOW, SAVED, TOUCHED,
    WRITTEN, WatchId,
};
use crate::sys::poll::Interest;
use crate::text::fingerprint;

/// More links in a row than any system has to its zone file.
const MAX_LINKS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Meaning {
    /// A file that a load reads is whole again.
    Saved,
    /// Such a file has come or gone.
    Renamed,
    /// A stop or a pause may have changed.
    Flags,
    /// A change to what the job with this name's fingerprint watches.
    Changed(u32),
    /// What it watches has come, gone or been replaced, and must be watched anew.
    Replaced(u32),
    /// A folder on the way to what it watches has come.
    Nearer(u32),
    /// Any job's files may have changed.
    Overflow,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Watch {
    id: WatchId,
    kinds: u32,
    /// A fingerprint of the one name in a folder that matters.
    name: Option<u32>,
    meaning: Meaning,
}

pub struct Watches {
    inotify: Inotify,
    own: Vec<Watch>,
    of_jobs: Vec<Watch>,
}

pub fn key_of(name: &str) -> u32 {
    fingerprint(&[name.as_bytes()])
}

impl Watches {
    pub fn new() -> io::Result<Self> {
        Ok(Self { inotify: Inotify::new()?, own: Vec::new(), of_jobs: Vec::new() })
    }

    pub fn interest(&self) -> Interest {
        Interest::readable(self.inotify.as_fd())
    }

    pub fn descriptor(&self) -> RawFd {
        self.inotify.as_fd().as_raw_fd()
    }

    /// Watches the runner's own files, as they are now.
    pub fn watch_own(&mut self, site: &Site, state_dir: &Path, run_dir: &Path) {
        let mut own = Adder { inotify: &self.inotify, watches: Vec::new() };
        for file in
            [site.config_path(), &site.folder().join(ENV_NAME), &state_dir.join(REGISTRY_NAME)]
        {
            own.itself(file, SAVED | TOUCHED, Meaning::Saved);
            own.entry(file, SAVED | MOVED_IN, Meaning::Saved);
            own.entry(file, CREATED | LEFT, Meaning::Renamed);
        }
        // A deploy may swap a link on the way to the config, or its whole folder.
        for link in site.spelling().ancestors().filter(|step| step.is_symlink()) {
            own.entry(link, ARRIVED, Meaning::Saved);
        }
        own.itself(site.folder(), GONE, Meaning::Renamed);
        for folder in [site.folder(), run_dir] {
            for flag in [STOP_NAME, PAUSE_NAME] {
                own.entry(&folder.join(flag), SAVED | MOVED_IN | LEFT, Meaning::Flags);
            }
        }
        own.itself(state_dir, MOVED_IN | LEFT, Meaning::Flags);
        own.entry(&run_dir.join(SOCKET_NAME), LEFT, Meaning::Renamed);
        let has_zone = DEVICE_ZONE_FILES.iter().any(|file| Path::new(file).exists());
        for file in DEVICE_ZONE_FILES {
            let follow = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
            for step in std::iter::successors(Some(file.into()), follow).take(MAX_LINKS) {
                if !own.itself(&step, SAVED | TOUCHED | GONE | LINK_ITSELF, Meaning::Saved)
                    && !has_zone
                {
                    own.entry(&step, ARRIVED, Meaning::Saved);
                }
            }
        }
        let stale = std::mem::replace(&mut self.own, own.watches);
        self.drop_unused(&stale);
    }

    /// Watches what the jobs' `watch` keys name. For a child to call, since a path may hang.
    pub fn find_for_jobs(&self, engine: &Engine, folder: &Path) -> Vec<Watch> {
        let mut found = Adder { inotify: &self.inotify, watches: Vec::new() };
        for job in engine.jobs().iter().filter(|job| job.is_loaded()) {
            let Timing::Watch(paths) = job.spec.timing() else { continue };
            let key = key_of(job.spec.name());
            for path in paths.map(|path| folder.join(path)) {
                // From the top down: whatever comes or goes meanwhile is seen from the folder above.
                for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
                    if !found.itself(folder, GONE, Meaning::Replaced(key)) {
                        found.entry(folder, ARRIVED, Meaning::Nearer(key));
                        found.itself(folder, GONE, Meaning::Replaced(key));
                    }
                }
                found.entry(&path, ARRIVED | LEFT, Meaning::Replaced(key));
                found.itself(
                    &path,
                    WRITTEN | SAVED | TOUCHED | ARRIVED | LEFT,
                    Meaning::Changed(key),
                );
                found.itself(&path, GONE, Meaning::Replaced(key));
            }
        }
        found.watches
    }

    /// Takes over what [`Self::find_for_jobs`] found. `appeared` gets each job whose file came into
    /// being, folders and all, while it could not be watched.
    pub fn set_for_jobs(&mut self, found: Vec<Watch>, appeared: &mut dyn FnMut(u32)) {
        let stale = std::mem::replace(&mut self.of_jobs, found);
        let count = |watches: &[Watch], key| {
            watches.iter().filter(|watch| watch.meaning == Meaning::Changed(key)).count()
        };
        for watch in &stale {
            if let Meaning::Nearer(key) = watch.meaning
                && count(&self.of_jobs, key) > count(&stale, key)
            {
                appeared(key);
            }
        }
        self.drop_unused(&stale);
    }

    pub fn has_any_for_jobs(&self) -> bool {
        !self.of_jobs.is_empty()
    }

    fn drop_unused(&self, stale: &[Watch]) {
        for watch in stale.iter().filter(|stale| !self.all().any(|kept| kept.id == stale.id)) {
            self.inotify.unwatch(watch.id);
        }
    }

    fn all(&self) -> impl Iterator<Item = &Watch> {
        self.own.iter().chain(&self.of_jobs)
    }

    /// Visits the meanings of one bufferful of changes. False if there were none.
    pub fn read(&self, visit: &mut dyn FnMut(Meaning)) -> bool {
        self.inotify.read(&mut |change| {
            if change.kinds & OVERFLOW != 0 {
                [Meaning::Saved, Meaning::Flags, Meaning::Overflow]
                    .into_iter()
                    .for_each(&mut *visit);
            }
            let name = fingerprint(&[change.name]);
            for watch in self
                .all()
                .filter(|watch| watch.id == change.watch && watch.kinds & change.kinds != 0)
            {
                let matters = match (watch.name, watch.meaning) {
                    (Some(wanted), _) => wanted == name,
                    (None, Meaning::Flags) => change.name.starts_with(PAUSED_NAME.as_bytes()),
                    (None, _) => true,
                };
                if matters {
                    visit(watch.meaning);
                }
            }
        })
    }
}

struct Adder<'a> {
    inotify: &'a Inotify,
    watches: Vec<Watch>,
}

impl Adder<'_> {
    /// Watches a file, or everything in a folder. False if it is not there.
    fn itself(&mut self, path: &Path, kinds: u32, meaning: Meaning) -> bool {
        self.add(path, kinds, None, meaning)
    }

    /// Watches one name in a folder. False if the folder is not there.
    fn entry(&mut self, path: &Path, kinds: u32, meaning: Meaning) -> bool {
        let Some((folder, name)) = path.parent().zip(path.file_name()) else { return false };
        self.add(folder, kinds, Some(fingerprint(&[name.as_bytes()])), meaning)
    }

    fn add(&mut self, path: &Path, kinds: u32, name: Option<u32>, meaning: Meaning) -> bool {
        let id = self.inotify.watch(path, kinds);
        id.map(|id| self.watches.push(Watch { id, kinds, name, meaning })).is_ok()
    }
}
