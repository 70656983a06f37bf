//! How far the wall clock can be believed, and noticing when it steps.

use serde::{Deserialize, Serialize};

use super::Engine;
use super::job::Plan;
use crate::limits::{
    CLOCK_PATIENCE, CLOCK_READING_NOISE, EARLIEST_PLAUSIBLE, LOOK_AGAIN, LOOK_AGAIN_LATER, ON_TIME,
    SMALLEST_CLOCK_STEP,
};
use crate::time::{Now, Span, Uptime};

/// The best reason seen in this boot to believe the clock, weakest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Trust {
    Doubtful,
    /// Nothing better came in time, and a job on a wrong clock beats no job.
    Assumed,
    Set,
    Hardware,
    Synchronised,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Clock {
    /// Wall time minus uptime, which changes only when the clock steps.
    offset: Span,
    /// What it reads came from a hardware clock.
    has_hardware: bool,
    evidence: Trust,
    plausible: bool,
    /// No config has been loaded in this boot.
    pub(super) is_new: bool,
}

impl Clock {
    pub fn new(now: Now, has_hardware: bool) -> Self {
        Self {
            offset: offset(now),
            has_hardware,
            evidence: Trust::Doubtful,
            plausible: false,
            is_new: true,
        }
    }

    pub fn trust(&self) -> Trust {
        if self.plausible { self.evidence } else { Trust::Doubtful }
    }

    pub(super) fn is_trusted(&self) -> bool {
        self.trust() > Trust::Doubtful
    }

    /// Good enough to call a stored time wrong when the two disagree.
    pub(super) fn is_reliable(&self) -> bool {
        self.trust() >= Trust::Hardware
    }
}

fn offset(now: Now) -> Span {
    Span::from_micros(now.wall_at(Uptime::ZERO).micros())
}

impl Engine {
    pub fn clock(&self) -> &Clock {
        &self.clock
    }

    /// `synchronised` need be true only once in a boot.
    pub fn set_time(&mut self, now: Now, synchronised: bool) {
        self.now = now;
        let before = self.clock;
        let step = offset(now) - before.offset;
        let stepped = step.abs() >= SMALLEST_CLOCK_STEP;
        if step.abs() > CLOCK_READING_NOISE {
            self.clock.offset = offset(now);
        }
        self.clock.has_hardware &= !stepped;
        self.clock.plausible = now.wall >= EARLIEST_PLAUSIBLE;
        if self.clock.plausible {
            self.clock.evidence = before.evidence.max(self.fresh_evidence(synchronised, stepped));
        }
        if self.clock == before {
            return;
        }
        if stepped {
            let direction = if step > Span::ZERO { "forward" } else { "back" };
            log::info!(
                "the clock stepped {direction} by {}",
                Span::from_secs(step.abs().secs().max(1))
            );
        }
        self.clock_changed = true;
        let guess_was_wrong = before.trust() == Trust::Assumed && step.abs() > ON_TIME;
        for job in self.jobs.iter_mut() {
            job.reconsider();
            if guess_was_wrong && job.spec.reapply() {
                // So may be the state that it set, and the right slot may be on record as done.
                (job.update().owes_reapply, job.plan) = (true, Plan::Unwatched);
            }
        }
        if stepped && step < Span::ZERO {
            self.rewind_slots();
        }
    }

    /// When to look again at something that sends no event. Most of it turns up just after boot.
    pub(super) fn next_look(&self) -> Uptime {
        let (now, settled) = (self.now.uptime, Uptime::ZERO + CLOCK_PATIENCE);
        if now < settled { (now + LOOK_AGAIN).min(settled) } else { now + LOOK_AGAIN_LATER }
    }

    /// When the clock may have come to be trusted without a step, which would be an event.
    pub(super) fn next_look_at_clock(&self) -> Uptime {
        match self.clock.trust() {
            Trust::Doubtful if self.clock.plausible => self.next_look(),
            Trust::Doubtful => self.now.uptime_at(EARLIEST_PLAUSIBLE),
            _ => Uptime::MAX,
        }
    }

    fn fresh_evidence(&self, synchronised: bool, stepped: bool) -> Trust {
        let behind_a_record =
            || self.jobs.iter().any(|job| job.memory.record.newest() > Some(self.now.wall));
        if synchronised {
            Trust::Synchronised
        } else if self.clock.has_hardware
            && self.clock.evidence < Trust::Hardware
            && !behind_a_record()
        {
            Trust::Hardware
        } else if stepped {
            Trust::Set
        } else if self.now.uptime >= Uptime::ZERO + CLOCK_PATIENCE {
            Trust::Assumed
        } else {
            Trust::Doubtful
        }
    }
}
