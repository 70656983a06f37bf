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
/// The shortest `every`; below it a small board does little but fork.
pub const MIN_PERIOD: Span = Span::from_millis(10);
/// The period of a job that gives no timing, as in Tina4's service runner.
pub const DEFAULT_INTERVAL: Span = Span::from_secs(5);
/// How long work in hand may go on after a stop; with `grace`, well inside systemd's 90 s.
pub const DEFAULT_DRAIN: Span = Span::from_secs(30);
/// Between TERM and KILL: enough to flush files on a slow card.
pub const DEFAULT_GRACE: Span = Span::from_secs(10);
/// The longest wait between tries, so that recovery is noticed within a minute.
pub const DEFAULT_BACKOFF: Span = Span::MINUTE;
/// How late a rare job may run: it covers a restart or a reboot.
pub const DEFAULT_CATCH_UP: Span = Span::from_secs(300);
/// Further tries of a message, to ride out a hiccup before it is given up as dead.
pub const DEFAULT_QUEUE_RETRIES: u32 = 3;
/// Bytes in a local queue with its dead letters, sized for a router's flash.
pub const DEFAULT_QUEUE_BYTES: u64 = 16 << 20;
/// The most `retries`, so that a count of tries fits 16 bits.
pub const MAX_RETRIES: u32 = 65_000;
/// The longest duration in a config: a century, far from any overflow.
pub const MAX_DURATION: Span = Span::DAY.times(36_525);
/// Bytes in one job with its defaults; the kernel takes no longer argument.
pub const MAX_JOB_BYTES: usize = 128 << 10;
/// Levels of nesting in YAML; a config needs four.
pub const MAX_YAML_DEPTH: usize = 8;
/// Problems listed for one file; more would scroll the first away.
pub const MAX_PROBLEMS: usize = 100;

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
