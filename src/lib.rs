//! Scheduled jobs, workers and queue consumers for small Linux devices.

// The modules are public for the binary and the simulator, and are no part of the API.
// Each may use only those listed after it.

#[doc(hidden)]
pub mod cli;

mod api;

mod runner;

mod control;

mod ledger;

mod queue;

#[doc(hidden)]
pub mod install;

#[doc(hidden)]
pub mod launch;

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

#[doc(hidden)]
pub mod error;

#[doc(hidden)]
pub mod text;

#[doc(hidden)]
pub mod limits;

#[doc(hidden)]
pub mod time;

pub use api::{Job, Process, Rota, Runner};
pub use control::status::{JobStatus, LastStatus, QueueStatus, Status, Timestamp};
pub use error::{Error, ErrorKind};
