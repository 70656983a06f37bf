//! Waits that count on the boot clock and yet outlast a boot: `every` and `expect`.

use serde::{Deserialize, Serialize};

use super::ending::Try;
use super::job::Plan;
use super::{Cause, Clock, Engine, Outcome, Verdict};
use crate::limits::{ON_TIME, STEADY_RUN, STORED_TIME_DRIFT};
use crate::time::{Now, Span, Uptime, Wall};

/// When a wait began. Its twin in the record says the same in wall time, for the next boot.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Moment {
    pub at: Uptime,
    /// It began in an earlier boot, so `at` is a guess, never later than this, until the clock is sure.
    latest_guess: Option<Uptime>,
}

impl Moment {
    pub fn exact(at: Uptime) -> Self {
        Self { at, latest_guess: None }
    }

    /// The first of this boot: taken from the record if that has one, and otherwise `fresh`.
    fn first(stored: Option<Wall>, now: Uptime, fresh: Uptime) -> Self {
        stored.map_or(Self::exact(fresh), |_| Self { at: now, latest_guess: Some(now) })
    }

    /// Corrects whichever is less sure of this and `stored`. Returns what to store instead, if anything.
    fn reconcile(
        &mut self,
        stored: Option<Wall>,
        length: Span,
        clock: &Clock,
        now: Now,
    ) -> Option<Wall> {
        if !clock.is_trusted() {
            return None;
        }
        if let (Some(latest), Some(stored)) = (self.latest_guess, stored) {
            self.at = now.uptime_at(stored).min(latest);
            // A time far ahead would restart the wait at every boot, so it is given up.
            if !clock.is_reliable() && stored <= now.wall + length {
                return None;
            }
        }
        self.latest_guess = None;
        let wall = now.wall_at(self.at);
        stored.is_none_or(|stored| (stored - wall).abs() > STORED_TIME_DRIFT).then_some(wall)
    }
}

impl Engine {
    pub(super) fn plan_every(&mut self, job: usize, period: Span) -> Uptime {
        let (now, entry) = (self.now, &self.jobs[job]);
        let (is_long, before) = (entry.spec.is_rare(), entry.memory.period);
        let stored = entry.memory.record.since.filter(|_| is_long);
        let mut began = before.unwrap_or_else(|| {
            let start = now.uptime + entry.spec.jitter_offset(self.device);
            Moment::first(stored, now.uptime, if is_long { start } else { start - period })
        });
        if is_long && let Some(wall) = began.reconcile(stored, period, &self.clock, now) {
            self.update_record(job).since = Some(wall);
        }
        if before != Some(began) {
            self.jobs[job].update().period = Some(began);
        }
        let mut tick = match self.jobs[job].plan {
            Plan::Tick(tick) if before.is_some_and(|before| before.at == began.at) => tick,
            _ => began.at + period,
        };
        if tick <= now.uptime {
            let behind = now.uptime - tick;
            let late = is_long && behind > ON_TIME;
            let into_period = Span::from_micros(behind.micros() % period.micros().max(1));
            tick = if late { now.uptime } else { now.uptime - into_period };
            let cause = if late { Cause::Late } else { Cause::OnTime };
            let _ = self.make_due(job, cause, now.wall_at(tick));
            tick = tick + period;
        }
        self.jobs[job].plan = Plan::Tick(tick);
        // A long wait is worked out, or goes on record, as soon as the clock is trusted.
        if is_long { tick.min(self.next_look_at_clock()) } else { tick }
    }

    /// A run of an `every` job is claimed: the period that is under way goes on record.
    pub(super) fn claim_period(&mut self, job: usize, period: Span) {
        let entry = &mut self.jobs[job];
        let began = if let Plan::Tick(next) = entry.plan { next - period } else { self.now.uptime };
        // With no time to store, the next boot waits a whole period: the last would look overdue.
        let is_stored = entry.spec.is_rare() && self.clock.is_trusted();
        let memory = entry.update();
        memory.period = Some(Moment::exact(began));
        memory.record.since = is_stored.then_some(self.now.wall_at(began));
    }

    pub(super) fn plan_expectation(&mut self, job: usize) -> Uptime {
        let (now, entry) = (self.now, &self.jobs[job]);
        let Some(limit) = entry.spec.expect() else { return Uptime::MAX };
        let (before, stored) = (entry.memory.heard, entry.memory.record.heard);
        let mut heard = before.unwrap_or(Moment::first(stored, now.uptime, now.uptime));
        if let Some(wall) = heard.reconcile(stored, limit, &self.clock, now) {
            self.update_record(job).heard = Some(wall);
        }
        if before != Some(heard) {
            self.jobs[job].update().heard = Some(heard);
        }
        if heard.at + limit > now.uptime {
            let is_stored = self.jobs[job].spec.is_rare();
            let look = if is_stored { self.next_look_at_clock() } else { Uptime::MAX };
            return look.min(heard.at + limit);
        }
        // For an `always` job, to stay up is to succeed.
        let stays_up = self.runs_of(job).any(|run| {
            run.cause == Cause::Worker
                && run.work_pid().is_some()
                && now.uptime - run.since >= STEADY_RUN.min(limit - Span::SECOND)
        });
        if !stays_up {
            let verdict = Verdict { duration: limit, ..Verdict::bare(Outcome::Overdue, now.wall) };
            self.count_failure(job, verdict);
            self.conclude(job, verdict, Try::first(now.wall));
        }
        self.hear_from(job);
        now.uptime + limit
    }

    /// Restarts the wait of `expect`.
    pub(super) fn hear_from(&mut self, job: usize) {
        let (now, trusted, entry) = (self.now, self.clock.is_trusted(), &mut self.jobs[job]);
        if entry.spec.expect().is_some() {
            let memory = entry.update();
            memory.heard = Some(Moment::exact(now.uptime));
            memory.record.heard = trusted.then_some(now.wall);
        }
    }
}
