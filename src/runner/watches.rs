//! Which files the runner watches, and what a change to each means.
//!
//! Files are watched themselves wherever they can be, so that a busy folder wakes nobody.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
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
    /// What a job watches may have come within reach.
    Nearer,
    /// Any job's files may have changed.
    Overflow,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Watch {
    id: WatchId,
    kinds: u32,
    /// A fingerprint of the one name in a folder that matters.
    name: Option<u32>,
    meaning: Meaning,
}

/// What the jobs' `watch` keys came to.
#[derive(Default, Serialize, Deserialize)]
pub struct OfJobs {
    watches: Vec<Watch>,
    targets: Vec<Target>,
    /// A line for each path that cannot be watched.
    pub trouble: String,
}

/// One path of a job's `watch`.
#[derive(Serialize, Deserialize)]
struct Target {
    job: u32,
    path: u32,
    /// The file system that it is on, if it is there and watched.
    device: Option<u64>,
}

pub struct Watches {
    inotify: Inotify,
    own: Vec<Watch>,
    of_jobs: OfJobs,
    /// While a job watches anything, since inotify says nothing of a new mount.
    mounts: Option<File>,
}

pub fn key_of(name: &str) -> u32 {
    fingerprint(&[name.as_bytes()])
}

impl Watches {
    pub fn new() -> io::Result<Self> {
        let inotify = Inotify::new()?;
        Ok(Self { inotify, own: Vec::new(), of_jobs: OfJobs::default(), mounts: None })
    }

    pub fn interest(&self) -> Interest {
        Interest::readable(self.inotify.as_fd())
    }

    /// Ready once after anything is mounted or unmounted.
    pub fn mounts_interest(&self) -> Interest {
        self.mounts.as_ref().map_or(Interest::NONE, |mounts| Interest::changed(mounts.as_fd()))
    }

    /// Says whether any job has a `watch`. Returns whether the jobs' watches are to be set anew.
    pub fn prepare_for_jobs(&mut self, any: bool) -> bool {
        let open = || File::open("/proc/self/mounts").ok();
        self.mounts = any.then(|| self.mounts.take().or_else(open)).flatten();
        any || !self.of_jobs.targets.is_empty()
    }

    pub fn descriptor(&self) -> RawFd {
        self.inotify.as_fd().as_raw_fd()
    }

    /// Watches the runner's own files, as they are now.
    pub fn watch_own(&mut self, site: &Site, state_dir: &Path, run_dir: &Path) {
        let mut own = Adder::new(&self.inotify);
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
    pub fn find_for_jobs(&self, engine: &Engine, folder: &Path) -> OfJobs {
        let (mut adder, mut found) = (Adder::new(&self.inotify), OfJobs::default());
        for job in engine.jobs().iter().filter(|job| job.is_loaded() && job.spec.enabled()) {
            let Timing::Watch(paths) = job.spec.timing() else { continue };
            let (name, key) = (job.spec.name(), key_of(job.spec.name()));
            for path in paths.map(|path| folder.join(path)) {
                let watched = adder.target(&path, key);
                if let Err(cause) = &watched {
                    let remedy = match cause.kind() {
                        ErrorKind::StorageFull => "; raise fs.inotify.max_user_watches",
                        _ => "",
                    };
                    found.trouble += &format!("{name}: {}: {cause}{remedy}\n", path.display());
                }
                found.targets.push(Target {
                    job: key,
                    path: fingerprint(&[path.as_os_str().as_bytes()]),
                    device: watched.unwrap_or_default(),
                });
            }
        }
        OfJobs { watches: adder.watches, ..found }
    }

    /// Takes over what [`Self::find_for_jobs`] found. `appeared` gets each job whose path came
    /// into being, or was mounted over, with no event of its own.
    pub fn set_for_jobs(&mut self, found: OfJobs, appeared: &mut dyn FnMut(u32)) {
        let stale = std::mem::replace(&mut self.of_jobs, found);
        for now in self.of_jobs.targets.iter().filter(|now| now.device.is_some()) {
            let is_it = |before: &&Target| (before.job, before.path) == (now.job, now.path);
            if stale.targets.iter().find(is_it).is_some_and(|before| before.device != now.device) {
                appeared(now.job);
            }
        }
        self.drop_unused(&stale.watches);
    }

    fn drop_unused(&self, stale: &[Watch]) {
        for watch in stale.iter().filter(|stale| !self.all().any(|kept| kept.id == stale.id)) {
            self.inotify.unwatch(watch.id);
        }
    }

    fn all(&self) -> impl Iterator<Item = &Watch> {
        self.own.iter().chain(&self.of_jobs.watches)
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
    /// Why the last path that is there could not be watched.
    refusal: Option<io::Error>,
}

impl<'a> Adder<'a> {
    fn new(inotify: &'a Inotify) -> Self {
        Self { inotify, watches: Vec::new(), refusal: None }
    }

    /// Watches one path for the job with this key. Returns its device, if it is there.
    fn target(&mut self, path: &Path, key: u32) -> io::Result<Option<u64>> {
        // From the top down: whatever comes or goes meanwhile is seen from the folder above.
        for folder in Vec::from_iter(path.ancestors().skip(1)).into_iter().rev() {
            // Folders further up need not be readable.
            self.refusal = None;
            if !self.itself(folder, GONE | LINK_ITSELF, Meaning::Replaced(key)) {
                self.entry(folder, ARRIVED, Meaning::Nearer);
                self.itself(folder, GONE | LINK_ITSELF, Meaning::Replaced(key));
            }
            if folder.is_symlink() {
                self.itself(folder, GONE, Meaning::Replaced(key));
            }
        }
        self.entry(path, ARRIVED | LEFT, Meaning::Replaced(key));
        // Before the watch, so that a mount in between counts as a change.
        let device = path.metadata().ok().map(|file| file.dev());
        if self.itself(path, WRITTEN | SAVED | TOUCHED | ARRIVED | LEFT, Meaning::Changed(key)) {
            self.itself(path, GONE, Meaning::Replaced(key));
            return Ok(device.or_else(|| Some(path.metadata().ok()?.dev())));
        }
        let Some(refusal) = self.refusal.take() else { return Ok(None) };
        // A change of its mode or owner may mend that.
        self.entry(path, TOUCHED, Meaning::Nearer);
        Err(refusal)
    }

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
        match self.inotify.watch(path, kinds) {
            Ok(id) => {
                self.watches.push(Watch { id, kinds, name, meaning });
                return true;
            }
            Err(cause)
                if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            Err(cause) => self.refusal = Some(cause),
        }
        false
    }
}
