//! The one error type of the commands and the library.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

/// Which kind of trouble an [`Error`] is. Its value is the command's exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request was sound but could not be carried out.
    Failed = 1,
    /// Bad usage or a bad config; nothing was changed.
    Invalid = 2,
    /// The request needs a runner and none is running.
    NoRunner = 3,
}

/// A message for a person, with the cause and the remedy.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

pub type Result<T> = std::result::Result<T, Error>;

impl Error {
    /// Which kind of trouble this is.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Failed, message)
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    /// "cannot VERB PATH: cause".
    pub(crate) fn cannot(verb: &str, path: &Path, cause: io::Error) -> Self {
        Self::failed(format!("cannot {verb} {}: {cause}", path.display()))
    }
}

impl From<io::Error> for Error {
    fn from(cause: io::Error) -> Self {
        Self::failed(cause.to_string())
    }
}

impl Display for Error {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
