//! What every kind of queue can do.

use std::fmt::{self, Display};
use std::fs::{File, TryLockError};
use std::io::{self, Write};

use serde::{Deserialize, Serialize};

use super::Link;
use crate::error::Error;
use crate::store::Folder;
use crate::sys::poll::Interest;

pub trait Source {
    /// True when a message may be waiting; false when a signal came or `also` is ready.
    /// Once it has returned false, it is the next method called.
    fn wait(&mut self, also: Interest) -> Outcome<bool>;

    /// Holds up to `most` messages, in order, until they are settled. Should this worker vanish,
    /// they go back. One held alone has then used a try. Of several, none can be blamed, so each is
    /// next taken alone; and so is any that has been tried.
    fn take(&mut self, most: usize) -> Outcome<Batch>;

    /// Decides the whole batch: the messages before `hand` are done, and those after it go back.
    /// After an error or [`Fate::Kept`] it is called again with the same `hand`.
    /// False if the batch had already been taken away from this worker.
    fn settle(&mut self, batch: &Batch, hand: usize, fate: Fate) -> Outcome<bool>;

    fn counts(&mut self) -> Outcome<Counts>;

    /// Durable when it returns.
    fn push(&mut self, messages: &[&[u8]]) -> Outcome<()>;

    /// Returns how many dead letters it applied to.
    fn dead(&mut self, action: DeadAction<'_>) -> Outcome<u64>;
}

/// `None` stands for a message that is too large, or cannot be read.
pub type Message = Option<Vec<u8>>;

#[derive(Default)]
pub struct Batch {
    pub messages: Vec<Message>,
    /// Tries that the message has used. In a batch of several, none has used any.
    pub tries: u32,
    /// It was last taken before a reboot, which may have undone its acknowledgement. This time
    /// both its try and its end reach the disk at once.
    pub follows_reboot: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    Done,
    Dead,
    /// To the front of the queue, having used so many tries.
    Back(u32),
    /// Held on. Should this worker vanish, it has used so many tries.
    Kept(u32),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Counts {
    pub waiting: u64,
    pub held: u64,
    pub dead: u64,
}

pub enum DeadAction<'a> {
    /// Visits them, oldest first, for as long as the visitor returns true.
    List(&'a mut dyn FnMut(Option<&[u8]>) -> bool),
    /// To the back of the queue, with all their tries.
    Retry,
    Clear,
}

pub type Outcome<T> = Result<T, Trouble>;

#[derive(Debug)]
pub struct Trouble {
    pub link: Link,
    /// Holds no password and no message.
    pub detail: String,
}

impl Trouble {
    pub fn new(link: Link, detail: impl Into<String>) -> Self {
        Self { link, detail: detail.into() }
    }
}

impl From<Link> for Trouble {
    fn from(link: Link) -> Self {
        Self::new(link, link.to_string())
    }
}

impl From<io::Error> for Trouble {
    fn from(cause: io::Error) -> Self {
        match errno(&cause) {
            0 => Self::new(Link::Disk(0), cause.to_string()),
            errno => Link::Disk(errno).into(),
        }
    }
}

impl From<Trouble> for Error {
    fn from(trouble: Trouble) -> Self {
        Self::failed(trouble.detail)
    }
}

impl Display for Trouble {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.detail)
    }
}

pub fn errno(cause: &io::Error) -> u8 {
    cause.raw_os_error().and_then(|errno| u8::try_from(errno).ok()).unwrap_or(0)
}

/// A line on stderr, in one write. In a feeder that is the job's log.
pub fn say(line: fmt::Arguments<'_>) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

/// False if a live process has the lock.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause),
    }
}

/// Locks the first of the files `PREFIX.0`, `PREFIX.1`... that no live worker has.
pub fn take_seat(folder: &Folder, prefix: &str) -> io::Result<(u32, File)> {
    let mut seat = 0;
    loop {
        let file = folder.open_or_create(&format!("{prefix}.{seat}"))?;
        if try_lock(&file)? {
            return Ok((seat, file));
        }
        seat += 1;
    }
}
