//! Reading a file that says what to run, and deciding whether to believe it.

use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use crate::error::{Error, Result};
use crate::store::read_bounded;
use crate::sys::users::effective_uid;
use crate::text::ShellWord;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Trust {
    /// For a command that only looks. The file may be a pipe.
    Any,
    /// For the runner: a regular file that no stranger could have written.
    Guarded,
}

/// `None` if there is no such file.
pub(super) fn read(path: &Path, trust: Trust) -> Result<Option<Vec<u8>>> {
    let cannot =
        |cause: io::Error| Error::invalid(format!("cannot read {}: {cause}", path.display()));
    let flags = if trust == Trust::Guarded { libc::O_NONBLOCK } else { 0 };
    let file = match File::options().read(true).custom_flags(flags).open(path) {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(None);
        }
        opened => opened.map_err(cannot)?,
    };
    if trust == Trust::Guarded
        && let Some(objection) = objection(path, &file.metadata().map_err(cannot)?)
    {
        return Err(Error::invalid(objection));
    }
    read_bounded(&file).map(Some).map_err(cannot)
}

/// Why a runner started by this user would refuse the file, with the command that mends it.
pub(super) fn objection(path: &Path, file: &Metadata) -> Option<String> {
    let (cause, remedy) = if !file.is_file() {
        ("it is not a regular file", "ls -ld")
    } else if is_exposed(file) {
        ("everyone can write to it", "chmod o-w")
    } else if effective_uid() == 0 && file.uid() != 0 {
        ("another user owns it, and the runner is root", "chown root")
    } else {
        return None;
    };
    let path = path.to_string_lossy();
    Some(format!(
        "{path}: the runner refuses this file: {cause}; run: {remedy} {}",
        ShellWord(&path)
    ))
}

pub(super) fn owner(path: &Path) -> Option<u32> {
    path.metadata().ok().map(|file| file.uid())
}

pub(super) fn is_exposed(file: &Metadata) -> bool {
    file.is_file() && file.mode() & 0o002 != 0
}

/// A small regular file of the system's, or nothing.
pub(super) fn read_system(path: &Path) -> Option<Vec<u8>> {
    if path.is_file() { read(path, Trust::Any).ok()? } else { None }
}
