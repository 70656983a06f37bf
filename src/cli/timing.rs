//! When a job is due, for the commands that look ahead without a runner.

use super::{Arguments, Flag};
use crate::config::hints::quoted;
use crate::config::{JobSpec, Timing};
use crate::error::{Error, Result};
use crate::schedule::{Cron, Zone, parse_rfc3339};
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

/// When something is due, under a runner that starts at a given time.
#[derive(Clone, Copy)]
pub(super) struct Starts<'a> {
    pub timing: Timing<'a>,
    pub zone: &'a Zone,
    pub jitter: Span,
    /// Whether an `every` job waits a period before its first run.
    waits_first: bool,
}

impl<'a> Starts<'a> {
    pub fn of(job: &'a JobSpec, zone: &'a Zone, device: u32) -> Self {
        let timing = if job.enabled() { job.timing() } else { Timing::Manual };
        Self { timing, zone, jitter: job.jitter_offset(device), waits_first: job.is_rare() }
    }

    pub fn of_expression(cron: Cron, zone: &'a Zone) -> Self {
        Self { timing: Timing::Cron(cron), zone, jitter: Span::ZERO, waits_first: false }
    }

    /// `None` if the time does not decide it.
    pub fn first(&self, start: Wall) -> Option<Wall> {
        match self.timing {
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
