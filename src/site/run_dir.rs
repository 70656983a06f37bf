//! The folder in RAM that holds a runner's socket, logs and memory.
//!
//! Its default depends on the config's path alone, so that every caller finds the same one. Where
//! the path has links, both it and what it leads to name that folder, so that a runner is still found
//! when a deploy has pointed `current` at another release.

use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt, chown, symlink};
use std::path::{Path, PathBuf};

use super::files::owner;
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
        let trusted =
            [Some(0), Some(effective_uid()), owner(&self.config_path), owner(&places.state_dir)];
        let mut found = Vec::from_iter(places.run_dir.clone());
        for path in [&self.spelling, &self.config_path] {
            found.extend(existing(path, &trusted));
        }
        found
    }

    /// The default folder for a runner of this user: the one it had before, or a new one.
    pub fn make_default_run_dir(&self) -> io::Result<PathBuf> {
        let ours = |config_path| existing(config_path, &[Some(effective_uid())]);
        let create = |path: &PathBuf| {
            DirBuilder::new().mode(0o700).create(path).is_ok()
                || ours(&self.config_path).contains(path)
        };
        let folder = (ours(&self.spelling).into_iter().next())
            .or_else(|| ours(&self.config_path).into_iter().next())
            .or_else(|| candidates(&self.config_path).filter(|path| is_in_ram(path)).find(create))
            .or_else(|| candidates(&self.config_path).find(create))
            .ok_or(io::ErrorKind::PermissionDenied)?;
        for path in [&self.spelling, &self.config_path] {
            if !ours(path).contains(&folder) {
                candidates(path).any(|alias| {
                    let _ = fs::remove_file(&alias);
                    symlink(&folder, &alias).is_ok()
                });
            }
        }
        Ok(folder)
    }
}

fn candidates(config_path: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let name = name(config_path);
    PARENTS.into_iter().map(move |parent| Path::new(parent).join(&name))
}

/// The folders that go by a config's name and belong to one of `owners`, as a link to one must too.
fn existing(config_path: &Path, owners: &[Option<u32>]) -> Vec<PathBuf> {
    let owned =
        |path: &Path| path.symlink_metadata().ok().filter(|it| owners.contains(&Some(it.uid())));
    let mut found = Vec::new();
    for path in candidates(config_path).filter(|path| owned(path).is_some()) {
        // In a sticky folder the kernel would not follow another user's link.
        let folder = path.read_link().unwrap_or(path);
        if owned(&folder).is_some_and(|it| it.is_dir()) {
            found.push(folder);
        }
    }
    found
}

/// Makes a folder that only this user, and `group` if there is one, can enter.
pub fn make_private(path: &Path, group: Option<u32>) -> io::Result<()> {
    fs::create_dir_all(path)?;
    restrict(path, group, 0o2750)
}

/// Gives a file `mode`, less the group's part if there is no `group`.
pub fn restrict(path: &Path, group: Option<u32>, mode: u32) -> io::Result<()> {
    chown(path, None, group).map_err(|cause| match cause.kind() {
        io::ErrorKind::PermissionDenied if group.is_some() => {
            io::Error::other("the runner's user is not in control_group; add it with `usermod -aG`")
        }
        _ => cause,
    })?;
    fs::set_permissions(
        path,
        Permissions::from_mode(if group.is_some() { mode } else { mode & 0o700 }),
    )
}
