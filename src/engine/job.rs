//! A job: what is wanted, what is remembered, and what is planned.

use heapless::Vec;
use serde::{Deserialize, Serialize};

use super::period::Moment;
use super::{Obstacle, Outcome, Record};
use crate::config::{JobSpec, Timing};
use crate::limits::RECENT_OUTCOMES;
use crate::time::{Uptime, Wall};

pub struct Job {
    pub spec: JobSpec,
    pub memory: Memory,
    pub(super) presence: Presence,
    /// It is the registry's, and not the config's.
    pub(super) is_registered: bool,
    pub(super) paused: bool,
    pub(super) plan: Plan,
    /// Until then nothing can make the job due, unless an event resets this.
    pub(super) quiet_until: Uptime,
    /// A stop ended one of its runs, whose claim must stay on record.
    pub(super) cut_short: bool,
    /// `memory` differs from its copy in RAM.
    pub(super) changed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Presence {
    Loaded,
    /// Kept until its runs have ended.
    Removed,
    /// Known only from what was stored, perhaps because the registry is broken.
    Recorded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Plan {
    /// Nobody was watching: slots may have been missed.
    Unwatched,
    /// As `Unwatched`, and waiting for a trusted clock since then.
    HeldSince(Uptime),
    /// The next slot is to be found afresh; none was missed.
    Stale,
    /// Without its jitter.
    Slot(Wall),
    Tick(Uptime),
    Never,
}

/// What outlasts the runner, but not the boot.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Memory {
    pub record: Record,
    /// When the present period of `every` began, or when the jitter of `start: boot` ends.
    pub(super) period: Option<Moment>,
    /// From when `expect` counts.
    pub(super) heard: Option<Moment>,
    /// `start: boot` has had its run.
    pub(super) booted: bool,
    /// `reapply` has yet to have its run.
    pub(super) owes_reapply: bool,
    pub runs: u32,
    pub failures: u32,
    pub skips: u32,
    /// Why it last did not run, unless it has run since.
    pub skipped: Option<Obstacle>,
    /// Oldest first.
    pub recent: Vec<Outcome, RECENT_OUTCOMES, u8>,
}

impl Job {
    pub(super) fn new(spec: JobSpec, presence: Presence, memory: Memory) -> Self {
        let plan = Plan::Unwatched;
        Self {
            spec,
            memory,
            presence,
            is_registered: false,
            paused: false,
            plan,
            quiet_until: Uptime::ZERO,
            cut_short: false,
            changed: true,
        }
    }

    pub fn is_loaded(&self) -> bool {
        self.presence == Presence::Loaded
    }

    pub(super) fn is_wanted(&self) -> bool {
        self.is_loaded() && self.spec.enabled()
    }

    /// It runs so often that only its failures are worth a line in the log.
    pub(super) fn runs_quietly(&self) -> bool {
        matches!(self.spec.timing(), Timing::Cron(_) | Timing::Every(_) | Timing::Queue(_))
            && !self.spec.is_rare()
    }

    pub(super) fn reconsider(&mut self) {
        self.quiet_until = Uptime::ZERO;
    }

    /// After a step back or a change of zone, the planned slot may not be the next. One that has
    /// just come is still to be judged.
    pub(super) fn forget_slot(&mut self, now: Wall, device: u32) {
        let is_ahead = |slot| slot + self.spec.jitter_offset(device) > now;
        if matches!(self.plan, Plan::Slot(slot) if is_ahead(slot)) || self.plan == Plan::Never {
            self.plan = Plan::Stale;
            self.reconsider();
        }
    }

    /// The memory, for a change that must reach RAM.
    pub(super) fn update(&mut self) -> &mut Memory {
        self.changed = true;
        &mut self.memory
    }
}

impl From<Record> for Memory {
    fn from(record: Record) -> Self {
        Self { record, ..Self::default() }
    }
}

impl Memory {
    pub(super) fn note(&mut self, outcome: Outcome) {
        if self.recent.is_full() {
            self.recent.remove(0);
        }
        let _ = self.recent.push(outcome);
    }
}
