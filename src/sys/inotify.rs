//! Being told of changes to files.

use std::ffi::CString;
use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::fd::{check, own};

/// A new name, which may have no content yet.
pub const CREATED: u32 = libc::IN_CREATE;
pub const MOVED_IN: u32 = libc::IN_MOVED_TO;
pub const ARRIVED: u32 = CREATED | MOVED_IN;
pub const LEFT: u32 = libc::IN_DELETE | libc::IN_MOVED_FROM;
/// A writer closed the file.
pub const SAVED: u32 = libc::IN_CLOSE_WRITE;
/// Any write, though the file stays open.
pub const WRITTEN: u32 = libc::IN_MODIFY;
/// Its mode, owner, times or count of links changed.
pub const TOUCHED: u32 = libc::IN_ATTRIB;
/// What was watched has itself been removed, renamed or unmounted.
pub const GONE: u32 = libc::IN_DELETE_SELF | libc::IN_MOVE_SELF | libc::IN_UNMOUNT;
/// Watch a symbolic link, and not what it points at.
pub const LINK_ITSELF: u32 = libc::IN_DONT_FOLLOW;
/// The kernel dropped events, so anything may have changed.
pub const OVERFLOW: u32 = libc::IN_Q_OVERFLOW;

/// Paths that lead to one file share an id.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchId(i32);

pub struct Change<'a> {
    pub watch: WatchId,
    pub kinds: u32,
    /// Empty when the change is to what is watched, and not to an entry in it.
    pub name: &'a [u8],
}

pub struct Inotify(File);

impl Inotify {
    pub fn new() -> io::Result<Self> {
        // SAFETY: no pointers are passed.
        own(unsafe { libc::inotify_init1(libc::IN_CLOEXEC | libc::IN_NONBLOCK) }).map(Self)
    }

    /// Adds `kinds` to what is reported of `path`.
    pub fn watch(&self, path: &Path, kinds: u32) -> io::Result<WatchId> {
        let path = CString::new(path.as_os_str().as_bytes())?;
        let mask = kinds | libc::IN_MASK_ADD;
        // SAFETY: the path is a C string.
        check(unsafe { libc::inotify_add_watch(self.0.as_raw_fd(), path.as_ptr(), mask) })
            .map(WatchId)
    }

    pub fn unwatch(&self, watch: WatchId) {
        // SAFETY: no pointers are passed, and a watch that has already gone is only an error.
        unsafe { libc::inotify_rm_watch(self.0.as_raw_fd(), watch.0 as _) };
    }

    /// Visits one bufferful of pending changes, without waiting. False if there were none.
    pub fn read(&self, visit: &mut dyn FnMut(Change<'_>)) -> bool {
        let mut buffer = [0_u8; 1024];
        let filled = (&self.0).read(&mut buffer).unwrap_or(0);
        let mut rest = buffer.get(..filled).unwrap_or_default();
        while let Some((header, after)) = rest.split_first_chunk::<16>() {
            let ([watch, kinds, _cookie, length], _) = header.as_chunks::<4>() else { break };
            let Some((name, after)) = after.split_at_checked(u32::from_ne_bytes(*length) as usize)
            else {
                break;
            };
            visit(Change {
                watch: WatchId(i32::from_ne_bytes(*watch)),
                kinds: u32::from_ne_bytes(*kinds),
                name: name.split(|&byte| byte == 0).next().unwrap_or_default(),
            });
            rest = after;
        }
        filled > 0
    }
}

impl AsFd for Inotify {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
