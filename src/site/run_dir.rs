//! The folder in RAM that holds a runner's socket, logs and memory.
//!
//! Its default depends on the config's path alone, so that every caller finds the same one.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown};
use std::path::{Path, PathBuf};

use super::{Places, SYSTEM_CONFIG, Site, resolved};
use crate::store::is_in_ram;
use crate::sys::users::effective_uid;
use crate::text::fingerprint;

/// Not `/tmp`, which a service may have its own of, nor `/run/user`, which goes at logout. So does
/// a user's part of `/dev/shm` under systemd, which is why that comes late.
const PARENTS: [&str; 4] = ["/run", "/run/lock", "/dev/shm", "/var/run"];

/// The name of the default folder.
pub fn name(config_path: &Path) -> String {
    if config_path == resolved(Path::new(SYSTEM_CONFIG)) {
        return "rota".into();
    }
    format!("rota-{:08x}", fingerprint(&[config_path.as_os_str().as_bytes()]))
}

impl Site {
    /// Where a runner of this config may be, likeliest first. Anyone can make a folder in
    /// `/dev/shm`, so one counts only if its owner has a say over the config's jobs anyway.
    pub fn run_dirs(&self, places: &Places) -> Vec<PathBuf> {
        let owner = |path: &Path| path.metadata().ok().map(|file| file.uid());
        let trusted =
            [Some(0), Some(effective_uid()), owner(&self.config_path), owner(&places.state_dir)];
        let mut found = Vec::from_iter(places.run_dir.clone());
        found.extend(self.default_run_dirs().filter(|path| {
            path.symlink_metadata().is_ok_and(|it| it.is_dir() && trusted.contains(&Some(it.uid())))
        }));
        found
    }

    /// The default folder for a runner of this user: the one it had before, or a new one.
    pub fn make_default_run_dir(&self) -> io::Result<PathBuf> {
        let is_ours = |path: &PathBuf| {
            path.symlink_metadata().is_ok_and(|it| it.is_dir() && it.uid() == effective_uid())
        };
        let create =
            |path: &PathBuf| DirBuilder::new().mode(0o700).create(path).is_ok() || is_ours(path);
        (self.default_run_dirs().find(is_ours))
            .or_else(|| self.default_run_dirs().filter(|path| is_in_ram(path)).find(create))
            .or_else(|| self.default_run_dirs().find(create))
            .ok_or(io::ErrorKind::PermissionDenied.into())
    }

    fn default_run_dirs(&self) -> impl Iterator<Item = PathBuf> {
        let name = name(&self.config_path);
        PARENTS.into_iter().map(move |parent| Path::new(parent).join(&name))
    }
}

/// Makes a folder that only this user, and `group` if there is one, can enter.
pub fn make_private(path: &Path, group: Option<u32>) -> io::Result<()> {
    fs::create_dir_all(path)?;
    restrict(path, group, 0o2750)
}

/// Gives a file `mode`, less the group's part if there is no `group`.
pub fn restrict(path: &Path, group: Option<u32>, mode: u32) -> io::Result<()> {
    chown(path, None, group)?;
    fs::set_permissions(
        path,
        Permissions::from_mode(if group.is_some() { mode } else { mode & 0o700 }),
    )
}
