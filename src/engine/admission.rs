//! From due to started: what a run waits for, and the claim that makes it run at most once.

use super::run::Stage;
use super::{Cause, Engine, InHand, Mode, Obstacle, Role, Run, Trust};
use crate::config::{Need, Overlap, Timing};
use crate::limits::{LATE_RUN_HEAD_START, MAX_PROCESSES, UNSAVED_PATIENCE};
use crate::time::Uptime;

/// How much is under way.
struct Load {
    processes: usize,
    timed: usize,
}

impl Load {
    fn add(&mut self, run: &Run) {
        self.processes += usize::from(run.is_active());
        self.timed += usize::from(run.holds_turn() && !run.is_worker());
    }
}

impl Engine {
    pub(super) fn admit_runs(&mut self) {
        let mut load = Load { processes: 0, timed: 0 };
        self.runs.iter().for_each(|run| load.add(run));
        for index in 0..self.runs.len() {
            let stage = self.runs[index].stage;
            match stage {
                Stage::Claiming if !self.storage.wanted => self.begin(index),
                Stage::Delayed(_) | Stage::Waiting if self.is_unwanted(index) => {
                    self.drop_run(index)
                }
                Stage::Delayed(until) if !self.reached(until) => {}
                Stage::Delayed(_) | Stage::Waiting => {
                    self.admit(index, &load);
                    load.add(&self.runs[index]);
                }
                _ => {}
            }
        }
    }

    fn is_unwanted(&self, index: usize) -> bool {
        let run = &self.runs[index];
        let job = &self.jobs[run.job];
        match (run.cause, self.mode) {
            (_, Mode::Killing) => true,
            (Cause::Hook, Mode::Stopping { drain_until }) => self.now.uptime >= drain_until,
            (Cause::Hook, Mode::Working) => false,
            (_, Mode::Stopping { .. }) => true,
            // A worker comes back, and a slot is judged again, when the pause ends.
            (cause, _)
                if (cause.is_worker() || cause.is_scheduled())
                    && !run.claimed
                    && self.is_held(run.job) =>
            {
                true
            }
            _ => !job.is_wanted(),
        }
    }

    fn admit(&mut self, index: usize, load: &Load) {
        let obstacle = self.obstacle(index, load);
        let run = &mut self.runs[index];
        run.stage = Stage::Waiting;
        let needs_a_look = self.jobs[run.job].spec.needs().any(|need| need != Need::Clock);
        match obstacle {
            Some(need @ Obstacle::Need(_)) => self.await_need(index, need),
            Some(_) => run.obstacle = obstacle,
            None if run.cause == Cause::Hook => run.stage = Stage::Starting(Role::Main),
            None if needs_a_look => run.stage = Stage::Starting(Role::Probe),
            None => self.claim(index),
        }
    }

    fn obstacle(&mut self, index: usize, load: &Load) -> Option<Obstacle> {
        let is_hook = self.runs[index].cause == Cause::Hook;
        if !is_hook && self.is_held(self.runs[index].job) {
            return Some(Obstacle::Paused);
        }
        if load.processes >= MAX_PROCESSES {
            return Some(Obstacle::Table);
        }
        // Before the order is looked at: turns must not go by while no run can take one.
        let timed = !is_hook && !self.runs[index].is_worker();
        if timed && load.timed >= self.max_parallel {
            return Some(Obstacle::Parallel);
        }
        if !self.has_its_turn(index) {
            return Some(Obstacle::Order);
        }
        let run = &self.runs[index];
        let spec = &self.jobs[run.job].spec;
        let others = || self.runs.iter().filter(|other| other.id != run.id);
        if is_hook {
            let busy = |other: &Run| {
                other.job == run.job && other.cause == Cause::Hook && other.is_active()
            };
            return others().any(busy).then_some(Obstacle::Overlap);
        }
        let overlaps = |other: &Run| other.job == run.job && other.is_work() && other.claimed;
        // The workers of one job share its lock.
        let has_the_lock = |other: &Run| {
            other.holds_turn()
                && (timed || other.job != run.job)
                && self.jobs[other.job].spec.lock() == spec.lock()
        };
        let unsynchronised = self.clock.trust() != Trust::Synchronised;
        if let Some(need) = spec.needs().position(|need| unsynchronised && need == Need::Clock) {
            Some(Obstacle::Need(need as u8))
        } else if timed
            && !run.claimed
            && spec.overlap() != Overlap::Allow
            && others().any(overlaps)
        {
            Some(Obstacle::Overlap)
        } else if spec.lock().is_some() && others().any(has_the_lock) {
            Some(Obstacle::Lock)
        } else {
            None
        }
    }

    /// Late runs, and all that set a state, go in slot order so that the newest state wins.
    fn has_its_turn(&mut self, index: usize) -> bool {
        let sets_state = |run: &Run| self.jobs[run.job].spec.reapply();
        let in_slot_order = |run: &Run| match run.cause {
            Cause::Late | Cause::Reapply => run.is_work(),
            Cause::OnTime => run.is_work() && sets_state(run),
            _ => false,
        };
        let run = &self.runs[index];
        if run.claimed || !in_slot_order(run) {
            return true;
        }
        let is_earlier = |other: &&Run| {
            (other.scheduled, other.job) < (run.scheduled, run.job) && in_slot_order(other)
        };
        let had_its_time =
            |other: &Run| other.turn.map_or(Uptime::MAX, |turn| turn + LATE_RUN_HEAD_START);
        // One that is held up is passed after its time, unless it would then undo a newer state.
        let would_be_undone = sets_state(run)
            && self.runs.iter().filter(is_earlier).any(|other| sets_state(other) && !other.claimed);
        let from = self.runs.iter().filter(is_earlier).map(had_its_time).max();
        let its_turn = from.is_none_or(|from| self.reached(from));
        if its_turn {
            let turn = *self.runs[index].turn.get_or_insert(self.now.uptime);
            // A later run may have been looked at before this one had its turn.
            self.reached(turn + LATE_RUN_HEAD_START);
        }
        its_turn && !would_be_undone
    }

    /// Has the run look again soon, or skips it if it has waited all it may.
    pub(super) fn await_need(&mut self, index: usize, need: Obstacle) {
        let patience = self.runs[index].patience;
        if self.now.uptime >= patience {
            return self.skip(index, need);
        }
        let again = self.next_look().min(patience);
        self.reached(again);
        let run = &mut self.runs[index];
        if run.obstacle.replace(need) != Some(need) {
            let spec = &self.jobs[run.job].spec;
            log::info!("{}: waiting: {}", spec.name(), need.explain(spec));
        }
        run.stage = Stage::Delayed(again);
    }

    /// Nothing stands in the run's way: its slot is spent.
    pub(super) fn claim(&mut self, index: usize) {
        let run = &mut self.runs[index];
        run.obstacle = None;
        if run.is_worker() || std::mem::replace(&mut run.claimed, true) {
            return self.start(index);
        }
        (run.stage, run.turn) = (Stage::Claiming, Some(self.now.uptime));
        let Run { job, cause, scheduled, .. } = *run;
        let spec = &self.jobs[job].spec;
        let (is_rare, slot) = (spec.is_rare(), scheduled - spec.jitter_offset(self.device));
        match (cause, spec.timing()) {
            (Cause::Asked | Cause::Rerun, _) => {}
            (_, Timing::Cron(_)) if !self.refuses(job, slot) => {
                self.jobs[job].memory.record.claim(slot, is_rare)
            }
            (_, Timing::Every(period)) => self.claim_period(job, period),
            _ => {}
        }
        let memory = &mut self.jobs[job].memory;
        memory.booted |= cause == Cause::Boot;
        memory.owes_reapply &= cause == Cause::Asked || cause == Cause::Rerun;
        self.update_record(job).in_hand = Some(InHand { scheduled, started: self.now.wall });
        if !is_rare {
            self.start(index);
        }
    }

    /// The record has been written, or could not be. Without it a job that reboots could loop.
    fn begin(&mut self, index: usize) {
        let run = &self.runs[index];
        let clock_is_sound =
            self.clock.is_reliable() || self.now.uptime >= Uptime::ZERO + UNSAVED_PATIENCE;
        let safe_unsaved = match run.cause {
            Cause::Late | Cause::Rerun => false,
            Cause::OnTime => {
                clock_is_sound || !matches!(self.jobs[run.job].spec.timing(), Timing::Cron(_))
            }
            _ => true,
        };
        if self.storage.is_durable() || safe_unsaved {
            self.start(index);
        } else {
            self.skip(index, Obstacle::Unsaved);
        }
    }

    fn start(&mut self, index: usize) {
        let run = &mut self.runs[index];
        // A feeder asks before each message.
        let asks = self.jobs[run.job].spec.condition().is_some() && run.cause != Cause::Feeder;
        run.stage = Stage::Starting(if asks { Role::Condition } else { Role::Main });
    }
}
