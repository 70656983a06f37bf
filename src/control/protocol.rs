//! A request is one line of text, sent in one write. Replies are frames: a tag, a length, bytes.
//!
//! Only the status depends on the release, so a new binary can still stop an old runner.

use std::fmt::{self, Display};
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;

/// In the run folder.
pub const SOCKET_NAME: &str = "rota.sock";

/// What fits in a `sockaddr_un`.
const MAX_SOCKET_PATH: usize = 107;

/// Calls `act` with a path to the socket in `run_dir` that is short enough to bind or connect to.
pub fn with_socket_path<T>(run_dir: &Path, act: fn(&Path) -> io::Result<T>) -> io::Result<T> {
    let path = run_dir.join(SOCKET_NAME);
    if path.as_os_str().len() <= MAX_SOCKET_PATH {
        return act(&path);
    }
    let folder = File::open(run_dir)?;
    act(Path::new(&format!("/proc/self/fd/{}/{SOCKET_NAME}", folder.as_raw_fd())))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    Status,
    Trigger,
    /// Triggers, then sends the run's output and how it ended.
    Follow,
    Restart,
    /// Answered once the files as they are now have been loaded.
    Reload,
    /// Answered, with its state folder, once the runner knows what is paused now.
    Pauses,
    /// Answered when, besides, no work is in hand.
    Settle,
    /// As `Settle`, for a job that asks and so cannot wait for itself.
    SettleOthers,
    /// Answered with the runner's pid; the connection closes when it has stopped.
    Stop,
}

const VERBS: [(Request, &str); 9] = [
    (Request::Status, "status"),
    (Request::Trigger, "trigger"),
    (Request::Follow, "follow"),
    (Request::Restart, "restart"),
    (Request::Reload, "reload"),
    (Request::Pauses, "pauses"),
    (Request::Settle, "settle"),
    (Request::SettleOthers, "settle-others"),
    (Request::Stop, "stop"),
];

impl Request {
    pub fn line(self, job: Option<&str>) -> impl Display {
        let verb = VERBS.iter().find(|(request, _)| *request == self).map_or("", |(_, verb)| verb);
        fmt::from_fn(move |out| match job {
            Some(job) => writeln!(out, "{verb} {job}"),
            None => writeln!(out, "{verb}"),
        })
    }

    /// The request, and the job that it names.
    pub fn parse(bytes: &[u8]) -> Option<(Self, Option<&str>)> {
        let line = str::from_utf8(bytes).ok()?.strip_suffix('\n')?;
        let (verb, job) =
            line.split_once(' ').map_or((line, None), |(verb, job)| (verb, Some(job)));
        VERBS.iter().find(|(_, known)| *known == verb).map(|&(request, _)| (request, job))
    }
}

/// The tag of a frame. All but `Output` end the conversation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Reply {
    Output = b'>',
    Done = b'0',
    /// With a message.
    Failed = b'1',
    /// With a message.
    Invalid = b'2',
    /// A followed run is over: an exit code, then what to say if it did not succeed.
    Ended = b'=',
}

impl Reply {
    pub const HEADER_BYTES: usize = 5;

    pub fn header(self, length: usize) -> [u8; Self::HEADER_BYTES] {
        let [a, b, c, d] = (length as u32).to_le_bytes();
        [self as u8, a, b, c, d]
    }

    pub fn from_header([tag, length @ ..]: [u8; Self::HEADER_BYTES]) -> Option<(Self, u32)> {
        let all = [Self::Output, Self::Done, Self::Failed, Self::Invalid, Self::Ended];
        Some((all.into_iter().find(|&reply| reply as u8 == tag)?, u32::from_le_bytes(length)))
    }
}
