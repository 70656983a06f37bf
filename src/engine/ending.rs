//! What follows when a process exits: the next step, a retry, a restart, or the end of the run.

use super::run::{Ending, Process, Stage};
use super::{
    Cause, Engine, Exit, InHand, Mode, Obstacle, Outcome, Role, Run, RunId, Verdict, backoff,
};
use crate::limits::{FIRST_BACKOFF, STEADY_RUN};
use crate::time::{Span, Uptime, Wall};

/// What a hook is told of the try that it is called for.
#[derive(Clone, Copy)]
pub(super) struct Try {
    scheduled: Wall,
    attempt: u32,
    worker: u8,
}

impl Try {
    pub fn first(scheduled: Wall) -> Self {
        Self { scheduled, attempt: 1, worker: 1 }
    }

    fn of(&Run { scheduled, attempt, worker, .. }: &Run) -> Self {
        Self { scheduled, attempt, worker }
    }
}

impl Engine {
    pub fn exited(&mut self, id: RunId, exit: Exit) {
        let Some(index) = self.index_of(id) else { return };
        let run = &self.runs[index];
        let Some(&Process { role, pid, ending, .. }) = run.process() else { return };
        let outcome = match (ending, exit) {
            (Some(Ending::Timeout), _) => Outcome::Timeout,
            (Some(Ending::Stop), _) | (_, Exit::Unknown) => Outcome::Interrupted,
            (_, Exit::SUCCESS) => Outcome::Success,
            _ => Outcome::Failure,
        };
        let (started, duration) = (self.now.wall_at(run.since), self.now.uptime - run.since);
        let is_of_condition = role == Role::Condition;
        let verdict = Verdict { outcome, exit, started, duration, pid, is_of_condition };
        let declined = outcome == Outcome::Failure && exit.says_no();
        match (role, exit) {
            _ if run.cause == Cause::Hook => self.hook_ended(index, verdict),
            _ if ending == Some(Ending::Retired)
                || (run.is_worker() && ending == Some(Ending::Stop)) =>
            {
                self.runs[index].stage = Stage::Over;
            }
            (Role::Probe, _) if !self.may_start(run.job) => {
                self.runs[index].stage = Stage::Waiting;
            }
            // One that timed out has given up its turn, whatever it found.
            (Role::Probe, _) if outcome == Outcome::Success => self.claim(index),
            (Role::Probe, Exit::Code(need @ 1..)) => {
                self.await_need(index, Obstacle::Need(need - 1))
            }
            (Role::Probe, _) => self.await_need(index, Obstacle::Probe),
            // A reload has made its command a worker's.
            (Role::Condition, _) if !run.is_worker() && self.jobs[run.job].spec.has_workers() => {
                self.skip(index, Obstacle::Dropped);
            }
            (Role::Condition, _) if outcome == Outcome::Success => {
                self.runs[index].stage = Stage::Starting(Role::Main);
            }
            (Role::Condition, _) if declined => self.skip(index, Obstacle::Condition),
            _ if run.is_worker() => self.worker_ended(index, verdict),
            _ => self.try_ended(index, verdict),
        }
    }

    /// A feeder's handler has done `count` messages, or failed one. `given_up` is a dead letter.
    pub fn handled(&mut self, id: RunId, verdict: Verdict, count: u32, given_up: bool) {
        let Some((&Run { job, worker, .. }, _)) = self.run(id) else { return };
        self.jobs[job].memory.skipped = None;
        self.count_try(job, verdict, count);
        if given_up || verdict.outcome == Outcome::Success {
            self.conclude(job, verdict, Try { worker, ..Try::first(verdict.started) });
        }
    }

    /// A feeder has a message waiting, and its `if` said no.
    pub fn declined(&mut self, id: RunId) {
        if let Some(index) = self.index_of(id) {
            self.count_skip(self.runs[index].job, Obstacle::Condition);
        }
    }

    fn try_ended(&mut self, index: usize, verdict: Verdict) {
        let Run { job, attempt, scheduled, .. } = self.runs[index];
        self.runs[index].verdict = verdict;
        let spec = &self.jobs[job].spec;
        let interrupted = verdict.outcome == Outcome::Interrupted;
        if interrupted && self.mode != Mode::Working {
            log::warn!("{}: {verdict}", spec.name());
            self.jobs[job].update().record.last = Some(verdict);
            return self.drop_run(index);
        }
        let retries = verdict.outcome.is_failure() && !interrupted && attempt <= spec.retries();
        self.count_try(job, verdict, 1);
        if retries {
            self.runs[index].attempt += 1;
            return self.delay(index, attempt);
        }
        self.close(index);
        self.conclude(job, verdict, Try::of(&self.runs[index]));
        if interrupted {
            self.rerun(job, InHand { scheduled, started: verdict.started });
        }
    }

    fn worker_ended(&mut self, index: usize, verdict: Verdict) {
        let run = &mut self.runs[index];
        let (job, cause, ended) = (run.job, run.cause, Try::of(run));
        if cause == Cause::Feeder && verdict.outcome == Outcome::Success {
            // Someone other than the runner has asked it to finish.
            return run.stage = Stage::Over;
        }
        if verdict.duration >= STEADY_RUN {
            run.attempt = 1;
            self.jobs[job].memory.record.streak = 0;
        }
        let attempt = run.attempt;
        (run.attempt, run.scheduled) = (attempt.saturating_add(1), self.now.wall);
        if attempt == 1 && verdict.duration >= FIRST_BACKOFF {
            run.stage = Stage::Waiting;
        } else {
            self.delay(index, attempt);
        }
        self.count_try(job, verdict, 0);
        self.conclude(job, verdict, ended);
    }

    fn hook_ended(&mut self, index: usize, verdict: Verdict) {
        let run = &mut self.runs[index];
        run.stage = Stage::Over;
        if verdict.outcome.is_failure() {
            let hook = if run.verdict.outcome.is_failure() { "on_failure" } else { "on_success" };
            log::warn!("{}: {hook} {verdict}", self.jobs[run.job].spec.name());
        }
    }

    /// Waits out the backoff after that many tries.
    fn delay(&mut self, index: usize, tries: u32) {
        let run = &mut self.runs[index];
        let spec = &self.jobs[run.job].spec;
        let until = self.now.uptime
            + backoff(tries, spec.backoff(), &mut self.rng).max(Span::from_millis(1));
        run.stage = Stage::Delayed(until);
        if run.patience != Uptime::MAX {
            run.patience = until + spec.catch_up();
        }
    }

    /// This run, or this try of it, does not take place.
    pub(super) fn skip(&mut self, index: usize, obstacle: Obstacle) {
        let Run { job, attempt, verdict, .. } = self.runs[index];
        let run = &mut self.runs[index];
        if run.is_worker() {
            (run.obstacle, run.attempt) = (Some(obstacle), attempt.saturating_add(1));
            self.delay(index, attempt);
        } else {
            self.close(index);
            if verdict.outcome.is_failure() {
                let failed =
                    Try { attempt: attempt.saturating_sub(1), ..Try::of(&self.runs[index]) };
                return self.conclude(job, verdict, failed);
            }
        }
        self.count_skip(job, obstacle);
    }

    /// A run without a process is no longer wanted.
    pub(super) fn drop_run(&mut self, index: usize) {
        let run = &mut self.runs[index];
        if (run.claimed || run.cause == Cause::Rerun) && self.mode == Mode::Working {
            return self.skip(index, Obstacle::Dropped);
        }
        // A claim stays on record, where the next runner finds it and raises the alarm.
        self.jobs[run.job].cut_short |= run.claimed;
        run.stage = Stage::Over;
    }

    /// Ends a run, and takes its claim off the record.
    fn close(&mut self, index: usize) {
        let Run { job, claimed, cause, .. } = self.runs[index];
        self.runs[index].stage = Stage::Over;
        let is_on_record = claimed || cause == Cause::Rerun;
        if is_on_record
            && !self.jobs[job].cut_short
            && !self.runs_of(job).any(|other| other.claimed)
        {
            self.update_record(job).in_hand = None;
        }
    }

    /// A run that was in hand will never be seen to end.
    pub(super) fn interrupted(&mut self, job: usize, run: InHand) {
        let record = self.update_record(job);
        record.in_hand = None;
        let seen = record.last.filter(|last| {
            last.outcome == Outcome::Interrupted && last.started >= run.started - Span::SECOND
        });
        let verdict = seen.unwrap_or(Verdict::bare(Outcome::Interrupted, run.started));
        self.count_try(job, verdict, 1);
        self.conclude(job, verdict, Try::first(run.scheduled));
        self.rerun(job, run);
    }

    fn rerun(&mut self, job: usize, run: InHand) {
        if self.jobs[job].spec.rerun() && self.make_due(job, Cause::Rerun, run.scheduled).is_ok() {
            // Still owed, should the power fail again before it starts.
            self.update_record(job).in_hand = Some(run);
        }
    }

    fn count_try(&mut self, job: usize, verdict: Verdict, runs: u32) {
        let entry = &mut self.jobs[job];
        let recovered = entry.memory.record.streak > 0;
        let memory = entry.update();
        memory.runs = memory.runs.saturating_add(runs);
        memory.record.last = Some(verdict);
        if verdict.outcome.is_failure() {
            return self.count_failure(job, verdict);
        }
        memory.note(verdict.outcome);
        if recovered || !entry.runs_quietly() {
            log::info!("{}: {verdict}", entry.spec.name());
        }
    }

    pub(super) fn count_failure(&mut self, job: usize, verdict: Verdict) {
        log::warn!("{}: {verdict}", self.jobs[job].spec.name());
        let memory = self.jobs[job].update();
        memory.failures = memory.failures.saturating_add(1);
        memory.note(verdict.outcome);
    }

    /// The last word on a run: it goes on record, and to its hook.
    pub(super) fn conclude(&mut self, job: usize, verdict: Verdict, ended: Try) {
        let failed = verdict.outcome.is_failure();
        let record = self.update_record(job);
        record.streak = if failed { record.streak.saturating_add(1) } else { 0 };
        let streak = record.streak;
        if !failed {
            self.hear_from(job);
        }
        if self.jobs[job].spec.hook(failed).is_none() {
            return;
        }
        // Behind a slow hook, only the newest call of each kind waits.
        let is_outdated = |run: &Run| {
            run.job == job
                && run.cause == Cause::Hook
                && run.is_pending()
                && run.verdict.outcome.is_failure() == failed
        };
        self.runs.iter_mut().filter(|run| is_outdated(run)).for_each(|run| run.stage = Stage::Over);
        if let Some(hook) = self.add_run(job, Cause::Hook, ended.scheduled) {
            (hook.attempt, hook.worker) = (ended.attempt, ended.worker);
            (hook.verdict, hook.streak) = (verdict, streak);
        }
    }
}
