//! What `rota status` reports. The fields are those of its JSON.

mod gather;

use std::fmt::{self, Display};

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use gather::{Snapshot, find_job, state_problem, stored};

use crate::error::{Error, Result};
use crate::schedule::{Zone, parse_rfc3339, rfc3339_at_offset};
use crate::time::{Span, Wall};

/// Precedes a status on the socket, whose layout may change from one release to the next.
const RELEASE: &str = concat!(env!("CARGO_PKG_VERSION"), "\n");

/// A runner and its jobs at one moment.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Status {
    /// `running`, `paused`, `stopping` or, with no runner, `stopped`.
    pub state: String,
    /// The runner's process.
    pub pid: Option<i32>,
    /// When this was taken.
    pub time: Timestamp,
    /// `doubtful`, `assumed`, `set`, `hardware` or `synchronised`.
    pub clock: String,
    /// Where the socket and the logs are.
    pub run_dir: Option<String>,
    /// What needs a person: a broken config or registry, or state that cannot be saved.
    pub problems: Vec<String>,
    /// Lines that the log was too slow to take.
    pub lost_lines: u64,
    /// In registration order.
    pub jobs: Vec<JobStatus>,
}

/// One job. Its counts start again at each boot.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct JobStatus {
    /// As in the config.
    pub name: String,
    /// `idle`, `running`, `waiting`, `backoff`, `stopping`, `paused`, `disabled` or `stopped`.
    pub state: String,
    /// Why it is waiting, was last skipped, or last failed.
    pub reason: Option<String>,
    /// Its live processes.
    pub pids: Vec<i32>,
    /// Its next start, if a clock decides that.
    pub next: Option<Timestamp>,
    /// Tries that have ended; for workers, starts; for a queue, messages tried.
    pub runs: u32,
    /// Tries that failed, and alarms of `expect`.
    pub failures: u32,
    /// Failed runs since the last success.
    pub failures_in_a_row: u32,
    /// Times that it was due and did not run.
    pub skips: u32,
    /// Its last few outcomes, oldest first.
    pub recent: Vec<String>,
    /// The last try that ended.
    pub last: Option<LastStatus>,
    /// Only for a job with a queue.
    pub queue: Option<QueueStatus>,
}

/// How a try ended.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LastStatus {
    /// When its process started.
    pub started: Timestamp,
    /// How long it ran.
    pub duration_ms: i64,
    /// `success`, `failure`, `timeout` or `interrupted`.
    pub outcome: String,
    /// As a shell reports it: 128 more than the signal, if one ended it.
    pub exit_code: Option<u8>,
    /// The last lines that it printed.
    pub output: Vec<String>,
}

/// A job's queue. A count is missing when the queue cannot be reached.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct QueueStatus {
    /// Messages that no worker has taken.
    pub waiting: Option<u64>,
    /// Messages that a worker has.
    pub held: Option<u64>,
    /// Dead letters.
    pub dead: Option<u64>,
    /// `connected`, or what is wrong.
    pub connection: String,
}

/// A whole second. It displays, and appears in JSON, in RFC 3339 form.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timestamp {
    /// Seconds since 1970.
    pub unix: i64,
    /// Seconds by which the job's zone is ahead of UTC.
    pub offset: i64,
}

impl Timestamp {
    fn new(at: Wall, zone: &Zone) -> Self {
        Self { unix: at.secs(), offset: zone.offset_at(at).secs() }
    }
}

impl Display for Timestamp {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        rfc3339_at_offset(Wall::from_secs(self.unix), Span::from_secs(self.offset)).fmt(out)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, out: S) -> std::result::Result<S::Ok, S::Error> {
        if out.is_human_readable() {
            out.serialize_str(&self.to_string())
        } else {
            (self.unix, self.offset).serialize(out)
        }
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(input: D) -> std::result::Result<Self, D::Error> {
        if !input.is_human_readable() {
            return Deserialize::deserialize(input).map(|(unix, offset)| Self { unix, offset });
        }
        let text = String::deserialize(input)?;
        let as_if_utc = text
            .get(.."0000-00-00T00:00:00".len())
            .and_then(|local| parse_rfc3339(&format!("{local}Z")));
        let (at, local) = parse_rfc3339(&text)
            .zip(as_if_utc)
            .ok_or_else(|| de::Error::custom("not an RFC 3339 time"))?;
        Ok(Self { unix: at.secs(), offset: (local - at).secs() })
    }
}

impl Status {
    pub(crate) fn encode(&self) -> Vec<u8> {
        [RELEASE.as_bytes(), &postcard::to_allocvec(self).unwrap_or_default()].concat()
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self> {
        let status =
            bytes.strip_prefix(RELEASE.as_bytes()).and_then(|it| postcard::from_bytes(it).ok());
        status.ok_or_else(|| Error::failed("the runner is of another release of rota; restart it"))
    }
}
