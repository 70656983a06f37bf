//! Every capacity and default, with its unit and reason.

use crate::time::Span;

// Tables

/// Jobs in the config and the registry together.
pub const MAX_JOBS: usize = 256;
/// Live processes started by the runner.
pub const MAX_PROCESSES: usize = 128;
/// Bytes in a job's name.
pub const MAX_NAME_BYTES: usize = 64;

// Configuration

/// Bytes in a config, `.env`, registry or crontab.
pub const MAX_FILE_BYTES: usize = 1 << 20;
/// From this period up an `every` job is rare: it is recorded on flash and first runs after a wait.
pub const LONG_PERIOD: Span = Span::HOUR;
/// A cron job with at most this many slots a day is rare.
pub const RARE_SLOTS_PER_DAY: u32 = 24;

// Engine

/// The wait after a first failure; it doubles from there.
pub const FIRST_BACKOFF: Span = Span::SECOND;

// Runner

/// Bytes in a command's arguments and variables together: four times the most Linux takes in one.
pub const MAX_COMMAND_BYTES: usize = 512 << 10;
/// Arguments and variables of one command.
pub const MAX_COMMAND_STRINGS: usize = 8192;
/// Processes outside a run's group that are found before any is signalled; more are signalled as found.
pub const MAX_TREE_PROCESSES: usize = 128;

// Queues
