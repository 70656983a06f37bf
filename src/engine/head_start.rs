//! Beginning the runs of a slot just before it, so that no job is late by what it takes to begin.
//!
//! The caller tells the engine that the slot has come, and each process waits out the rest.

use super::{Engine, Job};
use crate::limits::{CLOCK_READING_NOISE, HEAD_START, HEAD_START_PER_JOB, LONGEST_HEAD_START};
use crate::time::Uptime;

/// At any moment from `from` on, the engine may be told that it is `until`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct HeadStart {
    pub from: Uptime,
    pub until: Uptime,
}

impl Engine {
    /// The way to the [`Self::deadline`], if nothing else would happen early for it: no timeout
    /// would be cut short, and no run that might still end in time would be taken for an overlap.
    pub fn head_start(&self) -> Option<HeadStart> {
        // Jobs that share a slot may have been planned from different readings of the clocks.
        let last = self.deadline()? + CLOCK_READING_NOISE;
        let is_due = |job: &Job| job.quiet_until <= last;
        let overlaps = self.runs.iter().any(|run| run.is_work() && is_due(&self.jobs[run.job]));
        if overlaps || self.firm_deadline <= last {
            return None;
        }
        let due = || self.jobs.iter().filter(|job| is_due(job)).map(|job| job.quiet_until);
        let length = HEAD_START + HEAD_START_PER_JOB.times(due().count() as i64);
        let until = due().max()?;
        Some(HeadStart { from: until - length.min(LONGEST_HEAD_START), until })
    }
}
