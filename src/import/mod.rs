//! Crontabs to a config whose jobs do what they did under cron. Nothing here reads a file.

mod busybox;
mod crontab;
mod line;
mod names;
mod render;
mod vixie;

use crate::config;
use crate::error::{Error, Result};
use crate::limits::MAX_FILE_BYTES;
use crate::text::Printable;
use crontab::Reader;

/// Which cron a file was written for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Busybox,
    /// A user's crontab under Debian's cron or cronie.
    Vixie,
    /// `/etc/crontab` and `/etc/cron.d`, which name a user on each line.
    System,
}

pub struct Crontab {
    /// What notes call the file.
    pub name: String,
    pub text: String,
    /// Whose crontab it is, if that is known.
    pub owner: Option<String>,
}

pub struct Imported {
    pub yaml: String,
    /// Lines of the form `FILE:LINE: ...`.
    pub notes: String,
}

/// `is_zone` says whether this device knows a time zone. The error is a limit that was passed.
pub fn import(
    crontabs: &[Crontab],
    dialect: Dialect,
    is_zone: &dyn Fn(&str) -> bool,
) -> Result<Imported> {
    let mut reader = Reader::new(dialect, is_zone);
    for crontab in crontabs {
        reader.read(crontab).map_err(Error::invalid)?;
    }
    let mut imported = render::render(&reader.entries).ok_or_else(|| {
        Error::invalid(format!(
            "the config would be over {} KiB; import less",
            MAX_FILE_BYTES >> 10
        ))
    })?;
    // The limits on a job are the config's to know.
    let config = config::parse(&imported.yaml).map_err(|problems| {
        Error::invalid(format!("the imported config would not load:\n{problems}"))
    })?;
    if config.jobs.is_empty() {
        for Crontab { name, .. } in crontabs {
            imported.notes += &format!("{}:1: no job was found\n", Printable(name.as_bytes()));
        }
    }
    Ok(imported)
}
