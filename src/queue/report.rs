//! What a feeder tells the runner. Details go to the job's log instead.

use std::fmt::{self, Display};
use std::io;

use serde::{Deserialize, Serialize};

use crate::engine::{Exit, Rejection};
use crate::time::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Report {
    /// `count` messages were handled since the last report; the rest describes the last of them.
    Done { count: u32, duration: Span },
    /// `dead`: the message has gone to the dead letters.
    Failed { failure: Failure, duration: Span, dead: bool },
    /// A message waits, and `if` said no.
    Skipped,
    /// Sent first, and at each change. Folders report it too.
    Connection(Link),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    Ended(Exit),
    TimedOut,
}

impl From<Rejection> for Failure {
    fn from(rejection: Rejection) -> Self {
        Self::Ended(Exit::Rejected(rejection))
    }
}

impl Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ended(exit) => exit.fmt(out),
            Self::TimedOut => out.write_str("timed out"),
        }
    }
}

/// Whether the queue can be used, or why not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Link {
    Connected,
    BadAddress,
    UnknownHost,
    /// With the `errno`.
    Unreachable(u8),
    Closed,
    Silent,
    Nonsense,
    Denied,
    TooOld,
    Cluster,
    WrongType,
    Full,
    Refused,
    /// With the `errno`, or zero.
    Disk(u8),
}

impl Display for Link {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let cause = |errno: u8| io::Error::from_raw_os_error(errno.into());
        out.write_str(match *self {
            Self::Connected => "connected",
            Self::BadAddress => "the queue's address cannot be used",
            Self::UnknownHost => "cannot find Redis's host name",
            Self::Unreachable(errno) => return write!(out, "cannot reach Redis: {}", cause(errno)),
            Self::Closed => "Redis closed the connection",
            Self::Silent => "timed out: no reply from Redis",
            Self::Nonsense => "the server's reply is not Redis protocol",
            Self::Denied => "Redis refused the password, or the user lacks a permission",
            Self::TooOld => "the server is too old: Redis 6.2 or later is needed",
            Self::Cluster => "a Redis cluster is not supported: use a single server",
            Self::WrongType => "wrong key type: the Redis key is not a list",
            Self::Full => "Redis is out of memory",
            Self::Refused => "Redis refused a command",
            Self::Disk(0) => "cannot use the queue's folder",
            Self::Disk(errno) => {
                return write!(out, "cannot use the queue's folder: {}", cause(errno));
            }
        })
    }
}
