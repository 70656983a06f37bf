//! When a job is due, for the commands that look ahead.

use super::{Arguments, Flag};
use crate::config::hints::quoted;
use crate::config::{JobSpec, Key, Timing};
use crate::control::Control;
use crate::control::status::JobStatus;
use crate::engine::JobState;
use crate::error::{Error, Result};
use crate::schedule::{Cron, Zone, parse_rfc3339};
use crate::site::Site;
use crate::sys::clock;
use crate::time::{Span, Wall};

pub(super) const FROM: Flag = Flag::with_value("from", "RFC3339", "Start at this time, not now");

pub(super) fn from(arguments: &Arguments) -> Result<Wall> {
    let Some(typed) = arguments.value("from") else { return Ok(clock::now().wall) };
    parse_rfc3339(typed).ok_or_else(|| {
        Error::invalid(format!(
            "--from {} is not a time such as 2027-03-28T02:30:00+01:00 or 2027-03-28T01:30:00Z",
            quoted(typed)
        ))
    })
}

pub(super) fn timing_in_words(job: &JobSpec) -> String {
    match job.timing() {
        Timing::Cron(cron) => cron.in_words(),
        Timing::Every(period) if job.is_rare() => format!("every {period}, first after {period}"),
        Timing::Every(period) => format!("every {period}"),
        Timing::Boot => "once per boot".into(),
        Timing::Always => "kept running".into(),
        Timing::Manual => "only when triggered".into(),
        Timing::Watch(_) => "when a watched path changes".into(),
        Timing::Queue(_) => "for each message".into(),
    }
}

/// What a live runner says of `jobs`, if it has the phase of any: only it knows when a period ends.
pub(super) fn ask_runner(arguments: &Arguments, site: &Site, jobs: &[JobSpec]) -> Vec<JobStatus> {
    if arguments.has("from") || !jobs.iter().any(|job| job.has(Key::Every)) {
        return Vec::new();
    }
    let only = if let [job] = jobs { Some(job.name()) } else { None };
    Control::new(site).live_status(only).map_or(Vec::new(), |status| status.jobs)
}

/// When something is due.
#[derive(Clone, Copy)]
pub(super) struct Starts<'a> {
    pub timing: Timing<'a>,
    pub zone: &'a Zone,
    pub jitter: Span,
    /// Whether an `every` job waits a period before its first run.
    waits_first: bool,
    /// An `every` job's next start under the live runner.
    promised: Option<Wall>,
}

impl<'a> Starts<'a> {
    /// `live` is from [`ask_runner`].
    pub fn of(job: &'a JobSpec, zone: &'a Zone, device: u32, live: &[JobStatus]) -> Self {
        let timing = if job.enabled() { job.timing() } else { Timing::Manual };
        // In backoff, the next start is a retry.
        let live =
            live.iter().find(|it| it.name == job.name() && it.state != JobState::Backoff.name());
        let promised = live.and_then(|it| it.next).map(|next| Wall::from_secs(next.unix));
        Self {
            timing,
            zone,
            jitter: job.jitter_offset(device),
            waits_first: job.is_rare(),
            promised,
        }
    }

    pub fn of_expression(cron: Cron, zone: &'a Zone) -> Self {
        Self {
            timing: Timing::Cron(cron),
            zone,
            jitter: Span::ZERO,
            waits_first: false,
            promised: None,
        }
    }

    /// Whether its times are those under a runner that starts with the time looked at.
    pub fn is_supposed(&self) -> bool {
        matches!(self.timing, Timing::Every(_)) && self.promised.is_none()
    }

    /// `None` if the time does not decide it.
    pub fn first(&self, start: Wall) -> Option<Wall> {
        match self.timing {
            Timing::Every(_) if self.promised.is_some() => self.promised,
            Timing::Every(period) if self.waits_first => Some(start + period + self.jitter),
            Timing::Every(_) => Some(start + self.jitter),
            _ => self.following(start),
        }
    }

    pub fn following(&self, slot: Wall) -> Option<Wall> {
        match self.timing {
            Timing::Cron(cron) => {
                Some(cron.next_after(slot - self.jitter, self.zone)? + self.jitter)
            }
            Timing::Every(period) => Some(slot + period).filter(|&next| next < Wall::MAX),
            _ => None,
        }
    }
}
