//! The types in which a job's spec answers.

use std::fmt::{self, Display};

use crate::schedule::Cron;
use crate::time::Span;

/// What makes a job due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timing<'a> {
    Cron(Cron),
    Every(Span),
    Boot,
    Always,
    Manual,
    Watch(Texts<'a>),
    /// As written, with `${VAR}` unexpanded.
    Queue(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command<'a> {
    Shell(&'a str),
    Exec(Texts<'a>),
    /// The index of a function in a program that embeds the runner.
    Function(u8),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need<'a> {
    Clock,
    Network,
    Mount(&'a str),
    Path(&'a str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overlap {
    Skip,
    Queue,
    Allow,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockRule {
    Trusted,
    Any,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Feed {
    Once,
    Lines,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Take {
    Left,
    Right,
}

/// Strings that each end in a NUL.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Texts<'a>(pub(super) &'a str);

impl<'a> Texts<'a> {
    /// Among entries of the form `NAME=value`.
    pub fn value_of(mut self, name: &str) -> Option<&'a str> {
        self.find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
    }
}

impl<'a> Iterator for Texts<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let (item, rest) = self.0.split_once('\0')?;
        self.0 = rest;
        Some(item)
    }
}

impl<'a> Need<'a> {
    pub(super) fn parse(text: &'a str) -> Option<Self> {
        match text.split_once(':').map(|(kind, path)| (kind, path.trim_ascii_start())) {
            None if text == "clock" => Some(Self::Clock),
            None if text == "network" => Some(Self::Network),
            Some(("mount", path)) if !path.is_empty() => Some(Self::Mount(path)),
            Some(("path", path)) if !path.is_empty() => Some(Self::Path(path)),
            _ => None,
        }
    }
}

impl Display for Need<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Clock => out.write_str("clock"),
            Self::Network => out.write_str("network"),
            Self::Mount(path) => write!(out, "mount:{path}"),
            Self::Path(path) => write!(out, "path:{path}"),
        }
    }
}
