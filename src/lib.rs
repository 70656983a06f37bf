//! Scheduled jobs, workers and queue consumers for small Linux devices.
//!
//! [`Rota`] does what the commands do: it adds, removes and triggers jobs, pushes messages and
//! reads the status. [`Runner`] makes a program the runner, with its own functions among the jobs.

#![warn(missing_docs)]

// Each module uses only those after it. The hidden ones are public for the binary and the tests.

#[doc(hidden)]
pub mod cli;

mod api;

mod install;

mod runner;

mod control;

mod ledger;

mod queue;

mod launch;

#[doc(hidden)]
pub mod site;

#[doc(hidden)]
pub mod store;

#[doc(hidden)]
#[allow(unsafe_code)]
pub mod sys;

// Pure from here on: no clock, no I/O.

#[doc(hidden)]
pub mod engine;

#[doc(hidden)]
pub mod import;

#[doc(hidden)]
pub mod config;

#[doc(hidden)]
pub mod schedule;

mod error;

#[doc(hidden)]
pub mod text;

#[doc(hidden)]
pub mod limits;

#[doc(hidden)]
pub mod time;

pub use api::{Job, Process, Rota, Runner};
pub use control::status::{JobStatus, LastStatus, QueueStatus, Status, Timestamp};
pub use error::{Error, ErrorKind};

#[cfg(doctest)]
#[doc = include_str!("../docs/library.md")]
struct LibraryPage;
