//! The runner's log, which never blocks and never fails.
//!
//! Lines gather in a buffer. While the destination does not take them the loop stops reading the
//! jobs' pipes, which slows those jobs; once it has been stuck for a while, lines are counted and dropped.

use std::fmt::{self, Write as _};
use std::fs::File;
use std::io::{self, ErrorKind, Write as _};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::os::unix::net::UnixDatagram;
use std::sync::{Mutex, MutexGuard, PoisonError};

use log::{Level, LevelFilter};

use crate::config::LogTarget;
use crate::limits::{LOG_BATCH_BYTES, LOG_BUFFER_BYTES, LOG_PATIENCE};
use crate::schedule::rfc3339_at_offset;
use crate::sys::poll::{self, Interest};
use crate::sys::{clock, fd, pages};
use crate::text::Printable;
use crate::time::{Span, Uptime, Wall};

const SYSLOG_SOCKET: &str = "/dev/log";
const DAEMON_FACILITY: u8 = 3 << 3;
/// A pipe that polls writable takes this much without blocking.
const PIPE_BUF: usize = 4096;

/// All zeros at first, so it takes no room in the binary and no page until it is used.
#[repr(C)]
pub struct Sink {
    destination: Destination,
    wants_syslog: bool,
    /// The journal and syslog note the time themselves.
    adds_time: bool,
    clock: (Wall, Span),
    stuck_since: Option<Uptime>,
    /// Lines dropped in all, and of those, how many the log has been told of.
    lost: u64,
    reported: u64,
    /// How much of `buffer` has been written.
    sent: usize,
    buffer: heapless::Vec<u8, LOG_BUFFER_BYTES>,
}

#[repr(u8)]
enum Destination {
    /// Shared with other processes, whose mode must not change: polled before each write.
    Stderr,
    StderrSocket,
    /// The same pipe or terminal, opened anew so that it need not block.
    Reopened(File),
    Syslog(UnixDatagram),
}

static SINK: Mutex<Sink> = Mutex::new(Sink {
    destination: Destination::Stderr,
    wants_syslog: false,
    adds_time: false,
    clock: (Wall::ZERO, Span::ZERO),
    stuck_since: None,
    lost: 0,
    reported: 0,
    sent: 0,
    buffer: heapless::Vec::new(),
});

/// Not to be held across a fork, or a call that logs.
pub fn sink() -> MutexGuard<'static, Sink> {
    SINK.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Facade;

impl log::Log for Facade {
    fn enabled(&self, _: &log::Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &log::Record<'_>) {
        let mut text = heapless::String::<512>::new();
        let _ = text.write_fmt(*record.args());
        sink().line(record.level(), "rota", text.as_bytes());
    }

    fn flush(&self) {}
}

/// A program that embeds the runner and has a logger of its own keeps it.
pub fn install() {
    if log::set_logger(&Facade).is_ok() {
        log::set_max_level(LevelFilter::Info);
    }
}

impl Sink {
    pub fn direct(&mut self, target: LogTarget) {
        self.flush();
        self.wants_syslog = target == LogTarget::Syslog;
        self.connect();
    }

    /// With no syslog daemon to be found, stderr is better than nothing.
    fn connect(&mut self) {
        let syslog = || {
            let socket = UnixDatagram::unbound().ok()?;
            socket.connect(SYSLOG_SOCKET).ok().map(|()| Destination::Syslog(socket))
        };
        self.destination = self.wants_syslog.then(syslog).flatten().unwrap_or_else(stderr);
        self.adds_time =
            !matches!(self.destination, Destination::Syslog(_) | Destination::StderrSocket);
    }

    /// The time of the lines that follow, and the offset of the zone that it is shown in.
    pub fn set_time(&mut self, wall: Wall, offset: Span) {
        self.clock = (wall, offset);
    }

    pub fn stamp(&self) -> heapless::String<32> {
        heapless::format!("{}", rfc3339_at_offset(self.clock.0, self.clock.1)).unwrap_or_default()
    }

    fn line(&mut self, level: Level, source: &str, text: &[u8]) {
        let warning = if level <= Level::Warn { "warning: " } else { "" };
        let stamp = self.stamp();
        self.add(level, &stamp, source, format_args!("{warning}{}", Printable(text)));
    }

    /// `text` must be printable.
    pub fn add(&mut self, level: Level, stamp: &str, source: &str, text: fmt::Arguments<'_>) {
        if self.buffer.is_empty()
            && self.wants_syslog
            && !matches!(self.destination, Destination::Syslog(_))
        {
            self.connect();
        }
        let before = self.buffer.len();
        let severity = if level <= Level::Warn { 4 } else { 6 };
        let written = match self.destination {
            _ if self.is_stuck() => Err(fmt::Error),
            Destination::Syslog(_) => {
                writeln!(self.buffer, "<{}>rota: {source}: {text}", DAEMON_FACILITY | severity)
            }
            _ if self.adds_time => writeln!(self.buffer, "{stamp} {source}: {text}"),
            _ => writeln!(self.buffer, "{source}: {text}"),
        };
        if written.is_err() {
            self.buffer.truncate(before);
            self.lost += 1;
        }
        if self.buffer.len() >= LOG_BATCH_BYTES && self.stuck_since.is_none() {
            self.flush();
        }
    }

    /// Writes what the destination takes right now.
    pub fn flush(&mut self) {
        let mut may_reconnect = true;
        while let Some(unsent @ [_, ..]) = self.buffer.get(self.sent..) {
            let line = unsent.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default();
            match self.write(unsent, line) {
                Ok(written @ 1..) => (self.sent, self.stuck_since) = (self.sent + written, None),
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    self.stuck_since.get_or_insert_with(clock::uptime);
                    return;
                }
                // A syslog daemon that has restarted has a new socket.
                _ if self.wants_syslog && std::mem::take(&mut may_reconnect) => self.connect(),
                _ => {
                    self.lost += unsent.iter().filter(|&&byte| byte == b'\n').count() as u64;
                    (self.sent, self.stuck_since) = (0, None);
                    return self.buffer.clear();
                }
            }
        }
        let has_recovered = std::mem::take(&mut self.sent) > 0 && self.lost > self.reported;
        self.buffer.clear();
        if has_recovered {
            let (count, stamp) =
                (self.lost - std::mem::replace(&mut self.reported, self.lost), self.stamp());
            self.add(
                Level::Warn,
                &stamp,
                "rota",
                format_args!("warning: the log was stuck, and lost {count} lines"),
            );
            self.flush();
        }
    }

    fn write(&self, unsent: &[u8], first_line: &[u8]) -> io::Result<usize> {
        let batch = unsent.get(..PIPE_BUF).unwrap_or(unsent);
        match &self.destination {
            Destination::Syslog(socket) => {
                fd::send_now(socket.as_fd(), first_line.trim_ascii_end()).map(|_| first_line.len())
            }
            Destination::StderrSocket => fd::send_now(io::stderr().as_fd(), batch),
            Destination::Reopened(file) => (&*file).write(batch),
            Destination::Stderr if self.interest().is_ready_now() => io::stderr().write(batch),
            Destination::Stderr => Err(ErrorKind::WouldBlock.into()),
        }
    }

    /// What to wait for while lines are unsent.
    pub fn interest(&self) -> Interest {
        match &self.destination {
            _ if self.buffer.is_empty() => Interest::NONE,
            Destination::Syslog(socket) => Interest::writable(socket.as_fd()),
            _ => Interest::writable(io::stderr().as_fd()),
        }
    }

    /// While the log is behind, when it will count as stuck. Until then no pipe should be read.
    pub fn holds_back_until(&self) -> Option<Uptime> {
        self.stuck_since.map(|since| since + LOG_PATIENCE).filter(|&until| until > clock::uptime())
    }

    fn is_stuck(&self) -> bool {
        self.stuck_since.is_some() && self.holds_back_until().is_none()
    }

    pub fn release_pages(&mut self) {
        pages::release(self.buffer.spare_capacity_mut());
    }

    pub fn lost_lines(&self) -> u64 {
        self.lost
    }

    /// Before the runner exits: waits for a slow log, but not for a stuck one.
    pub fn finish(&mut self) {
        self.flush();
        while let Some(until) = self.holds_back_until() {
            poll::wait(&mut [self.interest()], Some(until - clock::uptime()));
            self.flush();
        }
    }
}

fn stderr() -> Destination {
    const PATH: &str = "/proc/self/fd/2";
    let reopen =
        || File::options().write(true).custom_flags(libc::O_NONBLOCK | libc::O_NOCTTY).open(PATH);
    match std::fs::metadata(PATH).map(|file| file.file_type()) {
        Ok(kind) if kind.is_socket() => Destination::StderrSocket,
        Ok(kind) if kind.is_fifo() || kind.is_char_device() => {
            reopen().map_or(Destination::Stderr, Destination::Reopened)
        }
        _ => Destination::Stderr,
    }
}
