//! The top-level keys of a config.

use serde::{Deserialize, Serialize};

use super::keys::Kind::{Choice, Duration, Line, Number, Path};
use super::keys::class::ANY;
use super::keys::{Declaration, FIRST_CHOICE, Kind, PERIOD, declare, time};
use crate::limits::{DEFAULT_DRAIN, DEFAULT_INTERVAL, MAX_PROCESSES};
use crate::time::Span;

declare! {
    /// A top-level key other than `jobs` and `defaults`.
    Setting {
        Interval "interval": PERIOD, ANY, time(DEFAULT_INTERVAL),
            "Period of a job that gives no timing";
        Timezone "timezone": Line, ANY, None,
            "A zone's name or a POSIX TZ string, if not the device's zone";
        MaxParallel "max_parallel": Number(1, MAX_PROCESSES as i32), ANY, Some(MAX_PROCESSES as i64),
            "Timed jobs that may run at once";
        Drain "drain": Duration(0), ANY, time(DEFAULT_DRAIN),
            "How long work in hand may go on after a stop";
        StateDir "state_dir": Path, ANY, None,
            "Folder on flash for the registry, the last-run record and local queues";
        RunDir "run_dir": Path, ANY, None,
            "Folder in RAM for the socket and the logs";
        ControlGroup "control_group": Line, ANY, None,
            "A group whose members may control the runner";
        Log "log": Choice(&["stderr", "syslog"]), ANY, FIRST_CHOICE,
            "Where the log goes";
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum LogTarget {
    Stderr,
    Syslog,
}

/// The top-level keys, with their defaults filled in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Settings {
    pub interval: Span,
    pub timezone: Option<String>,
    pub max_parallel: usize,
    pub drain: Span,
    pub control_group: Option<String>,
    pub log: LogTarget,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            interval: DEFAULT_INTERVAL,
            timezone: None,
            max_parallel: MAX_PROCESSES,
            drain: DEFAULT_DRAIN,
            control_group: None,
            log: LogTarget::Stderr,
        }
    }
}
