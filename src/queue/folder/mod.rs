//! Queues on this device's disk.

mod inbox;
mod listing;
mod local;
mod segment;
mod spool;

use std::fs::File;
use std::io;
use std::os::fd::AsFd;

pub use inbox::Inbox;
pub use local::Local;

use super::Link;
use super::source::{Outcome, Trouble};
use super::stop::Stop;
use crate::limits::MAX_DISK_RESERVE;
use crate::store::Folder;
use crate::sys::files::file_system;
use crate::sys::inotify::Inotify;
use crate::sys::poll::Interest;
use crate::time::Uptime;

/// Holds a file's lock until it is dropped.
struct Locked<'a>(&'a File);

impl<'a> Locked<'a> {
    fn new(file: &'a File) -> io::Result<Self> {
        file.lock().map(|()| Self(file))
    }
}

impl Drop for Locked<'_> {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

enum Found {
    Message,
    /// With the time to look again, should nothing change before.
    Nothing(Uptime),
}

/// Sleeps until `look` finds a message. Changes are forgotten before each look, so that none falls
/// between the look and the sleep.
fn await_message(
    changes: &Inotify,
    stop: &Stop,
    also: Interest,
    look: &mut dyn FnMut() -> io::Result<Found>,
) -> io::Result<bool> {
    loop {
        while changes.read(&mut |_| {}) {}
        let Found::Nothing(deadline) = look()? else { return Ok(true) };
        let has_changed = stop.wait(Interest::readable(changes.as_fd()), also, deadline);
        if !has_changed || stop.finishing().is_some() {
            return Ok(false);
        }
    }
}

/// Refuses messages that would take a queue of `used` bytes past `max_size`, or fill the disk.
/// On disk each takes `overhead` bytes more.
fn check_room(
    folder: &Folder,
    messages: &[&[u8]],
    overhead: u64,
    used: u64,
    max_size: u64,
) -> Outcome<()> {
    let needed = messages.iter().fold(0, |sum, message| sum + message.len() as u64 + overhead);
    // The last one's overhead is forgiven, so that a message of exactly `max_size` fits.
    if used.saturating_add(needed).saturating_sub(overhead) > max_size {
        let problem = format!(
            "the queue is full: with its dead letters it has {used} bytes, and max_size is {max_size}"
        );
        return Err(Trouble::new(Link::Disk(0), problem));
    }
    let disk = file_system(folder.file())?;
    let reserve = (disk.blocks.saturating_mul(disk.block_bytes) / 20).min(MAX_DISK_RESERVE);
    // A file system with no size, such as ramfs, reports no blocks.
    if disk.blocks > 0 && disk.free_blocks.saturating_mul(disk.block_bytes) < needed + reserve {
        let problem = "the disk is nearly full, and a queue never takes the last of it";
        return Err(Trouble::new(Link::Disk(0), problem));
    }
    Ok(())
}
