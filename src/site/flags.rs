//! The files whose presence stops or pauses the runner.

use std::fs;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::files::read_system;
use crate::limits::MAX_FLAG_BYTES;
use crate::store::{Disk, if_present, replace};
use crate::sys::fd::each_name_in;

/// Beside the config, or in the run folder.
pub const STOP_NAME: &str = "stop";
pub const PAUSE_NAME: &str = "pause";
/// What `rota pause` leaves in the state folder; for one job, followed by `-NAME.job`.
pub const PAUSED_NAME: &str = "paused";

/// Whether a flag lies at `path`, and not somebody's script, folder or data of the same name.
pub fn is_raised(path: &Path) -> bool {
    let looks_like_one = |file: fs::Metadata| {
        file.is_file() && file.len() <= MAX_FLAG_BYTES && file.permissions().mode() & 0o111 == 0
    };
    // A script is saved first and made executable afterwards.
    path.symlink_metadata().is_ok_and(looks_like_one)
        && !read_system(path).is_some_and(|bytes| bytes.starts_with(b"#!"))
}

/// Removes the flag at `path`, and says whether there was one.
pub fn lower(path: &Path) -> io::Result<bool> {
    if is_raised(path) { fs::remove_file(path).map(|()| true) } else { Ok(false) }
}

/// What is paused.
#[derive(Default)]
pub struct Pauses {
    pub everything: bool,
    pub jobs: Vec<String>,
}

impl Pauses {
    pub fn read(state_dir: &Path, flag_folders: &[&Path]) -> Self {
        let everything = flag_folders.iter().any(|folder| is_raised(&folder.join(PAUSE_NAME)));
        let mut pauses = Self { everything, jobs: Vec::new() };
        let _ = each_name_in(state_dir, &mut |name| {
            let Some(rest) = name.strip_prefix(PAUSED_NAME) else { return };
            pauses.everything |= rest.is_empty();
            let job = rest.strip_prefix('-').and_then(|job| job.strip_suffix(".job"));
            pauses.jobs.extend(job.map(String::from));
        });
        pauses
    }

    pub fn has(&self, job: &str) -> bool {
        self.jobs.iter().any(|paused| paused == job)
    }

    /// Pauses or resumes one job, or everything, durably.
    pub fn set(state: &mut dyn Disk, job: Option<&str>, paused: bool) -> io::Result<()> {
        let name = job.map_or(PAUSED_NAME.into(), |job| format!("{PAUSED_NAME}-{job}.job"));
        if paused {
            return replace(state, &name, &mut |_| Ok(()));
        }
        // A read-only folder refuses to remove even what is not there.
        if let Ok(None) = if_present(state.read(&name)) {
            return Ok(());
        }
        if_present(state.remove(&name))?.map_or(Ok(()), |()| state.sync_folder())
    }
}
