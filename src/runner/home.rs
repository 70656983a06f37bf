//! The run folder as its runner holds it: locked, private, and with a socket listening.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::{MetadataExt, symlink};
use std::os::unix::net::UnixListener;
use std::path::{Path, PathBuf};

use crate::control::{SOCKET_NAME, with_socket_path};
use crate::error::{Error, Result};
use crate::ledger::job_log;
use crate::limits::LOCK_PATIENCE;
use crate::site::run_dir::{make_private, restrict};
use crate::site::{Places, Site};
use crate::sys::fd::each_name_in;
use crate::sys::users::effective_uid;
use crate::sys::{clock, poll};
use crate::time::Span;

pub struct Home {
    pub path: PathBuf,
    pub listener: UnixListener,
    /// With a `run_dir` in the config: the default folder, which then holds just a link to the
    /// socket, so that the runner is found even when the config has been broken or changed.
    signpost: Option<PathBuf>,
    locks: [Option<File>; 2],
}

impl Home {
    pub fn claim(site: &Site, places: &Places, group: Option<u32>) -> Result<Self> {
        let default = site.make_default_run_dir();
        let (path, signpost) = match &places.run_dir {
            Some(configured) => {
                (configured.clone(), default.ok().filter(|default| default != configured))
            }
            None => (
                default.map_err(|_| {
                    Error::failed("cannot make a folder in /run or /dev/shm; set run_dir")
                })?,
                None,
            ),
        };
        let cannot = |cause| Error::cannot("use", &path, cause);
        prepare(&path, group, places.run_dir.is_some()).map_err(cannot)?;
        let locks = [
            lock(site, &path)?,
            signpost.as_deref().map(|path| lock(site, path)).transpose()?.flatten(),
        ];

        let socket = path.join(SOCKET_NAME);
        let listen = || {
            make_private(&path.join(job_log::FOLDER_NAME), group)?;
            let _ = fs::remove_file(&socket);
            let listener = with_socket_path(&path, |path| UnixListener::bind(path))?;
            restrict(&socket, group, 0o660)?;
            listener.set_nonblocking(true).map(|()| listener)
        };
        let listener = listen().map_err(cannot)?;
        if let Some(signpost) = &signpost {
            let link = signpost.join(SOCKET_NAME);
            let _ = fs::remove_file(&link);
            let _ = make_private(signpost, group).and_then(|()| symlink(&socket, link));
        }
        Ok(Self { path, listener, signpost, locks })
    }

    /// False once something has cleaned the folder away.
    pub fn is_there(&self) -> bool {
        self.path.join(SOCKET_NAME).exists()
    }

    /// So that the folder can be claimed anew.
    pub fn unlock(&mut self) {
        self.locks = [None, None];
    }

    /// Leaves the logs and the ledger for the next runner.
    pub fn leave(self) {
        let _ = fs::remove_file(self.path.join(SOCKET_NAME));
        if let Some(signpost) = &self.signpost {
            let _ =
                fs::remove_file(signpost.join(SOCKET_NAME)).and_then(|()| fs::remove_dir(signpost));
        }
    }
}

/// A configured folder that has other uses keeps its mode, provided nobody else can write there.
fn prepare(path: &Path, group: Option<u32>, is_configured: bool) -> io::Result<()> {
    let is_in_use = || {
        let mut names = 0;
        each_name_in(path, &mut |name| names += usize::from(!matches!(name, "." | ".."))).is_ok()
            && names > 0
    };
    let is_ours = || {
        path.join(job_log::FOLDER_NAME).exists()
            && path.metadata().is_ok_and(|it| it.mode() & 0o007 == 0)
    };
    match path.metadata() {
        Ok(found) if found.uid() != effective_uid() => {
            Err(io::Error::other("another user owns it; name a new folder in run_dir"))
        }
        // A sticky folder, such as `/dev/shm`, is everybody's even while it is empty.
        Ok(found)
            if is_configured && (found.mode() & 0o1000 != 0 || (is_in_use() && !is_ours())) =>
        {
            match found.mode() & 0o002 {
                0 => Ok(()),
                _ => {
                    Err(io::Error::other("everyone can write there; name a new folder in run_dir"))
                }
            }
        }
        _ => make_private(path, group),
    }
}

/// Locks a folder for as long as the result is kept; `None` where that cannot be done.
pub fn lock(site: &Site, path: &Path) -> Result<Option<File>> {
    let Ok(folder) = File::open(path) else { return Ok(None) };
    let until = clock::uptime() + LOCK_PATIENCE;
    while let Err(TryLockError::WouldBlock) = folder.try_lock() {
        if clock::uptime() >= until {
            return Err(Error::failed(format!(
                "a runner is already running for {}, or for another config that uses {}",
                site.config_path().display(),
                path.display()
            )));
        }
        poll::wait(&mut [], Some(Span::from_millis(5)));
    }
    Ok(Some(folder))
}
