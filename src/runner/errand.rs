//! Work done in a short-lived child, which pipes its result back.
//!
//! Parsing YAML leaves a heap full of holes and a deep stack, and any path may lie on a dead mount.
//! In a child neither touches the runner.

use std::io::{self, ErrorKind, PipeReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, RawFd};

use crate::limits::{ERRAND_TIMEOUT, PIPE_BYTES, RELOAD_AFTER_RENAME};
use crate::sys::poll::{self, Interest};
use crate::sys::process::{self, Pid};
use crate::sys::signals::{self, Signal};
use crate::sys::{clock, fd};
use crate::time::Uptime;

pub struct Errand {
    pub pid: Pid,
    pub started: Uptime,
    pipe: PipeReader,
    result: Vec<u8>,
}

impl Errand {
    /// The child keeps only the descriptor `keep`, so that it holds no lock and no job's pipe.
    pub fn start(
        keep: Option<RawFd>,
        work: &dyn Fn() -> postcard::Result<Vec<u8>>,
    ) -> io::Result<Self> {
        let (pipe, mut writer) = fd::pipe()?;
        let pid = process::fork(&mut || {
            fd::close_all_but(&[writer.as_raw_fd(), keep.unwrap_or_default()]);
            signals::on_parent_death(Signal::Kill);
            i32::from(writer.write_all(&work().unwrap_or_default()).is_err())
        })?;
        Ok(Self { pid, started: clock::uptime(), pipe, result: Vec::with_capacity(PIPE_BYTES) })
    }

    pub fn deadline(&self) -> Uptime {
        self.started + ERRAND_TIMEOUT
    }

    pub fn interest(&self) -> Interest {
        Interest::readable(self.pipe.as_fd())
    }

    /// Takes what has come, and returns all of it once the child is done or out of time.
    pub fn collect(&mut self) -> Option<Vec<u8>> {
        if self.pipe.read_to_end(&mut self.result).is_err_and(|e| e.kind() == ErrorKind::WouldBlock)
        {
            if clock::uptime() < self.deadline() {
                return None;
            }
            signals::send(self.pid, Signal::Kill);
        }
        Some(std::mem::take(&mut self.result))
    }

    /// Waits for the result, but not past `until`.
    pub fn wait(&mut self, until: Uptime) -> Option<Vec<u8>> {
        loop {
            poll::wait(&mut [self.interest()], Some(until - clock::uptime()));
            match self.collect() {
                None if clock::uptime() < until => {}
                result => return result,
            }
        }
    }
}

/// An errand, and when the next is due.
#[derive(Default)]
pub struct Chore {
    pub errand: Option<Errand>,
    pub due: Option<Uptime>,
}

impl Chore {
    pub fn deadline(&self) -> Option<Uptime> {
        self.errand.as_ref().map(|errand| errand.deadline()).or(self.due)
    }

    pub fn is_due(&self, now: Uptime) -> bool {
        self.errand.is_none() && self.due.is_some_and(|due| due <= now)
    }

    pub fn collect(&mut self) -> Option<Vec<u8>> {
        let result = self.errand.as_mut()?.collect()?;
        self.errand = None;
        Some(result)
    }

    /// One that cannot be started is tried again later.
    pub fn begin(&mut self, errand: io::Result<Errand>, now: Uptime) {
        self.due = errand.is_err().then_some(now + RELOAD_AFTER_RENAME);
        self.errand = errand.ok();
    }
}
