//! How a process ended, and what that makes of a run.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::time::{Span, Wall};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pid(pub i32);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(u8),
    Signal(u8),
    NeverStarted(Fault),
    /// It was a killed runner's child, so nobody could collect its status.
    Unknown,
    /// A queue's message failed, and no exit status tells why.
    Rejected(Rejection),
}

impl Exit {
    pub const SUCCESS: Self = Self::Code(0);

    /// Whether this is an answer from `if`, and not its breakdown. 126 and 127 are how a shell says
    /// that it could not run the command at all.
    pub fn says_no(self) -> bool {
        matches!(self, Self::Code(1..126 | 128..))
    }

    /// As a shell would report it.
    pub fn code(self) -> Option<u8> {
        match self {
            Self::Code(code) => Some(code),
            Self::Signal(number) => Some(number.saturating_add(128)),
            Self::NeverStarted(fault) => Some(fault.code()),
            Self::Unknown | Self::Rejected(_) => None,
        }
    }
}

impl Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(out, "exit {code}"),
            Self::Signal(number) => write!(out, "signal {number}"),
            Self::NeverStarted(fault) => fault.fmt(out),
            Self::Unknown => out.write_str("exit status lost"),
            Self::Rejected(rejection) => out.write_str(rejection.words()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rejection {
    AnsweredFail,
    NoAnswer,
    HasNewline,
    Unreadable,
    Abandoned,
}

impl Rejection {
    fn words(self) -> &'static str {
        match self {
            Self::AnsweredFail => "answered fail",
            Self::NoAnswer => "exit 0 without an answer",
            Self::HasNewline => "a newline inside the message",
            Self::Unreadable => "message over 16 MiB, or unreadable",
            Self::Abandoned => "its worker was killed or cut off",
        }
    }
}

/// Why a command could not be started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fault {
    Fork,
    Descriptors,
    Input,
    NoSuchUser,
    User,
    Nice,
    Folder,
    NotFound,
    NotExecutable,
}

impl Fault {
    /// The shell's codes for a command that is missing, or that cannot be run.
    pub fn code(self) -> u8 {
        if self == Self::NotFound { 127 } else { 126 }
    }
}

impl Display for Fault {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Fork => "cannot fork: out of memory or processes",
            Self::Descriptors => "no free file descriptors",
            Self::Input => "cannot prepare its input",
            Self::NoSuchUser => "no such user",
            Self::User => "cannot switch user",
            Self::Nice => "cannot set nice",
            Self::Folder => "cannot enter its folder",
            Self::NotFound => "program not found",
            Self::NotExecutable => "program cannot be executed",
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Outcome {
    Success,
    Failure,
    Timeout,
    /// Cut short by a stop, a crash or a power cut.
    Interrupted,
    /// No success for as long as `expect` allows.
    Overdue,
    Skipped,
}

impl Outcome {
    pub const ALL: [Self; 6] = [
        Self::Success,
        Self::Failure,
        Self::Timeout,
        Self::Interrupted,
        Self::Overdue,
        Self::Skipped,
    ];

    /// As `status`, hooks and the last-run record spell it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Success => "success",
            Self::Failure => "failure",
            Self::Timeout => "timeout",
            Self::Interrupted => "interrupted",
            Self::Overdue => "overdue",
            Self::Skipped => "skipped",
        }
    }

    pub fn is_failure(self) -> bool {
        !matches!(self, Self::Success | Self::Skipped)
    }
}

/// How one try ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub outcome: Outcome,
    pub exit: Exit,
    pub started: Wall,
    pub duration: Span,
    /// What its lines in the job's log are filed under.
    pub pid: Pid,
    /// It got no further than its `if`.
    pub is_of_condition: bool,
}

impl Verdict {
    /// Of something that had no process, or none that we saw end.
    pub fn bare(outcome: Outcome, started: Wall) -> Self {
        let (exit, duration, pid) = (Exit::Unknown, Span::ZERO, Pid::default());
        Self { outcome, exit, started, duration, pid, is_of_condition: false }
    }
}

impl Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { exit, duration, .. } = self;
        match (self.outcome, exit) {
            (Outcome::Success, _) => write!(out, "succeeded in {duration}"),
            (Outcome::Failure, Exit::NeverStarted(fault)) => write!(out, "failed: {fault}"),
            (Outcome::Failure, _) => write!(out, "failed after {duration}: {exit}"),
            (Outcome::Timeout, _) => write!(out, "timed out after {duration}"),
            (Outcome::Interrupted, _) => out.write_str("interrupted by a stop, crash or power cut"),
            (Outcome::Overdue, _) => write!(out, "overdue: no success for {duration}"),
            (Outcome::Skipped, _) => out.write_str("skipped"),
        }?;
        out.write_str(if self.is_of_condition { ", in its `if`" } else { "" })
    }
}
