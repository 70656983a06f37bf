//! The file system that a service is installed into: the running one, or an image in a folder.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::store::{Disk, Folder, create_durably, if_present};
use crate::sys::exec::Strings;
use crate::sys::process::{self, Exit};
use crate::sys::users::effective_uid;

/// Beside the file that it is about to replace; the dot hides it from every init system.
const UNFINISHED: &str = ".rota-install";

/// Its methods take paths as the device sees them.
pub struct Root {
    image: Option<PathBuf>,
}

impl Root {
    pub fn new(image: Option<&Path>) -> Result<Self> {
        let Some(image) = image else {
            return match effective_uid() {
                0 => Ok(Self { image: None }),
                _ => Err(Error::failed("only root can change the services; try sudo")),
            };
        };
        let found = create_durably(&std::path::absolute(image)?, 0o755)
            .and_then(|()| image.canonicalize())
            .map_err(|cause| Error::cannot("create", image, cause))?;
        Ok(Self { image: Some(found) })
    }

    pub fn is_live(&self) -> bool {
        self.image.is_none()
    }

    /// A path in the image may also be given as this machine sees it.
    pub fn as_seen_on_device(&self, path: &Path) -> Result<PathBuf> {
        let path = std::path::absolute(path)?;
        let inside = self.image.as_ref().and_then(|image| path.strip_prefix(image).ok());
        Ok(Path::new("/").join(inside.unwrap_or(&path)))
    }

    fn here(&self, path: &str) -> PathBuf {
        self.image.as_deref().unwrap_or(Path::new("/")).join(path.trim_start_matches('/'))
    }

    pub(super) fn has(&self, path: &str) -> bool {
        self.here(path).symlink_metadata().is_ok()
    }

    /// Empty if it cannot be read.
    pub(super) fn text(&self, path: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.here(path)).unwrap_or_default()).into_owned()
    }

    pub(super) fn write(&self, path: &str, bytes: &[u8], mode: u32) -> Result<()> {
        self.replace(path, &|folder, unfinished| {
            folder.create(UNFINISHED)?;
            folder.write(bytes)?;
            fs::set_permissions(unfinished, Permissions::from_mode(mode))?;
            folder.sync_file()
        })
    }

    pub(super) fn link(&self, path: &str, target: &str) -> Result<()> {
        self.replace(path, &|_, unfinished| symlink(target, unfinished))
    }

    pub(super) fn remove(&self, path: &str) -> Result<()> {
        let path = self.confined(path)?;
        let removed = if_present(fs::remove_file(&path));
        removed.map(drop).map_err(|cause| Error::cannot("remove", &path, cause))
    }

    /// A power cut or a full disk leaves the old file or the new one.
    fn replace(
        &self,
        path: &str,
        make: &dyn Fn(&mut Folder, &Path) -> io::Result<()>,
    ) -> Result<()> {
        let path = self.confined(path)?;
        let (parent, unfinished) =
            (path.parent().unwrap_or(&path), path.with_file_name(UNFINISHED));
        let _ = fs::remove_file(&unfinished);
        let replace = || {
            create_durably(parent, 0o755)?;
            let mut folder = Folder::open(parent)?;
            make(&mut folder, &unfinished)?;
            fs::rename(&unfinished, &path)?;
            folder.sync_folder()
        };
        replace().map_err(|cause| {
            let _ = fs::remove_file(&unfinished);
            Error::cannot("write", &path, cause)
        })
    }

    /// An image's absolute links, and `..`, would lead to this machine's own files.
    fn confined(&self, path: &str) -> Result<PathBuf> {
        let here = self.here(path);
        let real = here.ancestors().skip(1).find_map(|folder| folder.canonicalize().ok());
        match self.image.as_ref().zip(real) {
            Some((image, real)) if !real.starts_with(image) || path.contains("/../") => {
                Err(Error::invalid(format!("{} leads out of --root", here.display())))
            }
            _ => Ok(here),
        }
    }

    /// Runs a shell command on the running system, and tells whether it succeeded. An image needs
    /// none. The caller's variables are dropped, or every job would inherit them.
    pub(super) fn run(&self, command: &str, arguments: &[&str]) -> bool {
        let mut become_shell = || {
            let mut strings = Strings::take();
            let words = strings.begin_list();
            for word in ["sh", "-c", command, "sh"].iter().chain(arguments) {
                strings.push(word.as_bytes());
            }
            let variables = strings.begin_list();
            strings.push(b"PATH=/usr/sbin:/usr/bin:/sbin:/bin");
            strings.execute(&["/bin/sh"], words, variables);
            1
        };
        !self.is_live()
            || process::fork(&mut become_shell).ok().and_then(process::wait) == Some(Exit::Code(0))
    }
}
