//! When a cron job is due: waiting for the clock, missed slots, and never the same slot twice.
//!
//! Jitter shifts a job's whole calendar, so slots here and on record are without it.

use super::job::Plan;
use super::{Cause, Engine, Obstacle};
use crate::config::{ClockRule, Timing};
use crate::limits::{FREQUENT_REPEAT_GUARD, LONGEST_SLOT_GAP, ON_TIME, RARE_REPEAT_GUARD};
use crate::schedule::Cron;
use crate::time::{Span, Uptime, Wall};

impl Engine {
    pub(super) fn plan_cron(&mut self, job: usize, cron: &Cron) -> Uptime {
        let Self { now, device, .. } = *self;
        let entry = &mut self.jobs[job];
        if cron.needs_calendar()
            && entry.spec.clock() == ClockRule::Trusted
            && !self.clock.is_trusted()
        {
            if !matches!(entry.plan, Plan::HeldSince(_)) {
                entry.plan = Plan::HeldSince(now.uptime);
            }
            return self.next_look_at_clock();
        }
        let jitter = entry.spec.jitter_offset(device);
        let present = now.wall - jitter;
        match entry.plan {
            Plan::Never => return Uptime::MAX,
            Plan::Slot(slot) if slot > present => return now.uptime_at(slot + jitter),
            Plan::Slot(slot) => self.judge(job, cron, slot - Span::SECOND, None),
            Plan::Unwatched => self.judge_missed(job, cron, Span::ZERO),
            Plan::HeldSince(since) => self.judge_missed(job, cron, now.uptime - since),
            Plan::Stale | Plan::Tick(_) => self.doubt_record(job, present),
        }
        let next = self.next_slot(job, cron, present);
        self.jobs[job].plan = next.map_or(Plan::Never, Plan::Slot);
        next.map_or(Uptime::MAX, |slot| now.uptime_at(slot + jitter))
    }

    /// After a step back. A run that waits for a slot which now lies ahead would spend it too early.
    pub(super) fn rewind_slots(&mut self) {
        let now = self.now.wall;
        self.jobs.iter_mut().for_each(|job| job.forget_slot(now, self.device));
        for index in 0..self.runs.len() {
            let run = &self.runs[index];
            let job = &mut self.jobs[run.job];
            let is_for_slot =
                run.cause.is_scheduled() && matches!(job.spec.timing(), Timing::Cron(_));
            if is_for_slot && run.is_yet_to_begin() && run.scheduled > now {
                job.plan = Plan::Unwatched;
                self.retire(index);
            }
        }
    }

    /// The first slot after `after` that the record allows.
    pub(super) fn next_slot(&self, job: usize, cron: &Cron, after: Wall) -> Option<Wall> {
        let zone = self.zones.get(self.jobs[job].spec.timezone());
        let mut slots = std::iter::successors(cron.next_after(after, zone), |&slot| {
            cron.next_after(slot, zone)
        });
        slots.find(|&slot| !self.refuses(job, slot))
    }

    pub(super) fn refuses(&self, job: usize, slot: Wall) -> bool {
        let job = &self.jobs[job];
        let guard = if job.spec.is_rare() { RARE_REPEAT_GUARD } else { FREQUENT_REPEAT_GUARD };
        job.memory.record.refuses(slot, guard)
    }

    /// `waited` is how long the job was held for the clock.
    fn judge_missed(&mut self, job: usize, cron: &Cron, waited: Span) {
        let present = self.now.wall - self.jobs[job].spec.jitter_offset(self.device);
        self.doubt_record(job, present);
        let since = self.jobs[job].memory.record.since.unwrap_or_else(|| {
            self.update_record(job).since = Some(present - waited);
            present - waited
        });
        let entry = &self.jobs[job];
        let after = if entry.memory.owes_reapply { present - LONGEST_SLOT_GAP } else { since };
        self.judge(job, cron, after, Some(waited));
    }

    /// Of the slots since `after`, runs the latest if it may run. `waited` is `None` when the
    /// runner was watching, so that a slot may simply be on time.
    fn judge(&mut self, job: usize, cron: &Cron, after: Wall, waited: Option<Span>) {
        let entry = &self.jobs[job];
        let jitter = entry.spec.jitter_offset(self.device);
        let (present, zone) = (self.now.wall - jitter, self.zones.get(entry.spec.timezone()));
        let Some(slot) = cron.latest_between(after, present, zone) else { return };
        let age = present - slot;
        let left = entry.spec.catch_up() + waited.unwrap_or_default() - age;
        let (cause, patience) = if entry.memory.owes_reapply {
            (Cause::Reapply, entry.spec.catch_up())
        } else if self.refuses(job, slot) {
            return;
        } else if waited.is_none() && age <= ON_TIME {
            (Cause::OnTime, left)
        } else if entry.spec.reapply() {
            // The state that it sets is still the right one, however old the slot.
            (Cause::Reapply, entry.spec.catch_up())
        } else if left >= Span::ZERO {
            (Cause::Late, left)
        } else {
            if entry.spec.is_rare() {
                self.jobs[job].update().record.since = Some(slot);
                self.count_skip(job, Obstacle::Missed);
            }
            return;
        };
        let now = self.now.uptime;
        if let Ok(run) = self.make_due(job, cause, slot + jitter) {
            run.patience = now + patience;
        }
    }

    /// A record from a wrong date must not hide the slots that are missed from now on.
    fn doubt_record(&mut self, job: usize, present: Wall) {
        let entry = &self.jobs[job];
        let Some(since) = entry.memory.record.since else { return };
        if self.clock.is_reliable() && since > present + RARE_REPEAT_GUARD {
            if entry.spec.is_rare() {
                let when = self.zones.get(None).rfc3339(since);
                log::warn!(
                    "{}: its record is from the future ({when}); it runs as scheduled",
                    entry.spec.name()
                );
            }
            self.update_record(job).since = Some(present);
        }
    }
}
