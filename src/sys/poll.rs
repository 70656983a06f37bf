//! Waiting for descriptors.

use std::os::fd::{AsRawFd, BorrowedFd};

use crate::time::Span;

/// One descriptor to wait for and, after [`wait`], whether it is ready.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Interest(libc::pollfd);

impl Interest {
    /// Holds a place in a list, and is never ready.
    pub const NONE: Self = Self(libc::pollfd { fd: -1, events: 0, revents: 0 });

    pub fn readable(fd: BorrowedFd<'_>) -> Self {
        Self(libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLIN, revents: 0 })
    }

    pub fn writable(fd: BorrowedFd<'_>) -> Self {
        Self(libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLOUT, revents: 0 })
    }

    /// For a file in `/proc` that is always readable, and tells of a change in this way.
    pub fn changed(fd: BorrowedFd<'_>) -> Self {
        Self(libc::pollfd { fd: fd.as_raw_fd(), events: libc::POLLPRI, revents: 0 })
    }

    /// An error or a closed peer counts: the next read or write tells which.
    pub fn is_ready(&self) -> bool {
        self.0.revents != 0
    }

    /// Looks without waiting.
    pub fn is_ready_now(self) -> bool {
        wait(&mut [self], Some(Span::ZERO))
    }
}

/// Blocks until something is ready (true) or `timeout` has passed. It may also return early.
pub fn wait(interests: &mut [Interest], timeout: Option<Span>) -> bool {
    let millis = timeout.map_or(-1, |span| {
        let rounded_up = (span + Span::from_micros(999)).millis().max(0);
        i32::try_from(rounded_up).unwrap_or(i32::MAX)
    });
    // SAFETY: `Interest` is a transparent `pollfd`, and the pointer and length describe the slice.
    unsafe { libc::poll(interests.as_mut_ptr().cast(), interests.len() as _, millis) > 0 }
}
