//! Live processes: timeouts, recycling, and the steps from TERM to KILL.

use super::run::{Ending, Order, Process, Stage};
use super::{Cause, Engine, Force, Mode, Pid, Role, Run, RunId};
use crate::limits::{HOOK_TIMEOUT, MEMORY_CHECK, PROBE_TIMEOUT, RECYCLE_GAP, UNKILLABLE};
use crate::time::{Span, Uptime};

impl Engine {
    /// The answer to [`super::Action::Start`]. A process that could not start has no pid, and exits at once.
    pub fn started(&mut self, id: RunId, pid: Pid) {
        let Some(index) = self.index_of(id) else { return };
        let (now, run) = (self.now, &mut self.runs[index]);
        let Stage::Starting(role) = run.stage else { return };
        run.stage = Stage::Live(Process::new(role, pid, now.uptime + MEMORY_CHECK));
        run.since = now.uptime;
        if role != Role::Main || run.cause == Cause::Hook {
            return;
        }
        let job = &mut self.jobs[run.job];
        if run.cause == Cause::Worker {
            job.update().runs = job.memory.runs.saturating_add(1);
        }
        if job.memory.skipped.is_some() {
            job.update().skipped = None;
        }
        match run.cause {
            _ if job.runs_quietly() => {}
            Cause::Late | Cause::Reapply => {
                let slot = self.zones.get(job.spec.timezone()).rfc3339(run.scheduled);
                log::info!("{}: started late, for {slot}", job.spec.name());
            }
            _ => log::info!("{}: started", job.spec.name()),
        }
    }

    /// Its process has exited, but the run goes on: its output is not all logged or, with
    /// `left_behind`, others that must go with it are still there.
    pub fn lingers(&mut self, id: RunId, left_behind: bool) {
        let now = self.now.uptime;
        if let Some(process) = self.index_of(id).and_then(|index| self.runs[index].process_mut()) {
            process.lingers = true;
            if left_behind {
                process.force(Force::Terminate, now);
            }
        }
    }

    /// The answer to [`super::Action::Measure`].
    pub fn measured(&mut self, id: RunId, resident_bytes: u64) {
        let Some(index) = self.index_of(id) else { return };
        let limit = self.jobs[self.runs[index].job].spec.max_memory();
        if limit.is_some_and(|limit| resident_bytes > limit) {
            self.recycle(index, "max_memory", RECYCLE_GAP);
        }
    }

    pub(super) fn supervise_runs(&mut self) {
        for index in 0..self.runs.len() {
            if self.runs[index].process().is_some() {
                self.consider_ending(index);
                self.escalate(index);
            }
        }
    }

    fn consider_ending(&mut self, index: usize) {
        let run = &self.runs[index];
        let Some(&Process { role, ending, lingers, .. }) = run.process() else { return };
        let (job, since, cause, is_worker) = (run.job, run.since, run.cause, run.is_worker());
        let spec = &self.jobs[job].spec;
        let timeout = match (role, cause) {
            (Role::Probe, _) => Some(PROBE_TIMEOUT),
            (_, Cause::Hook) | (Role::Condition, Cause::Worker) => {
                spec.timeout().or(Some(HOOK_TIMEOUT))
            }
            (_, Cause::Worker | Cause::Feeder) => None,
            _ => spec.timeout(),
        };
        if is_worker && !self.may_start(job) {
            self.retire(index);
        }
        let mode = self.mode;
        match mode {
            Mode::Killing => self.end(index, Ending::Stop, Force::Kill),
            Mode::Stopping { drain_until } if role == Role::Probe || self.reached(drain_until) => {
                self.end(index, Ending::Stop, Force::Terminate);
            }
            _ if ending.is_some() || lingers => {}
            _ if timeout.is_some_and(|timeout| self.reached(since + timeout)) => {
                self.end(index, Ending::Timeout, Force::Terminate);
            }
            Mode::Working if is_worker && role == Role::Main => self.watch_worker(index),
            _ => {}
        }
    }

    fn watch_worker(&mut self, index: usize) {
        let run = &self.runs[index];
        let spec = &self.jobs[run.job].spec;
        // A feeder measures its handler itself, between messages.
        let is_measured = spec.max_memory().is_some() && run.cause == Cause::Worker;
        let (since, workers) = (run.since, i64::from(spec.workers().max(1)));
        if let Some(age) = spec.max_age()
            && self.reached(since + age)
        {
            self.recycle(
                index,
                "max_age",
                RECYCLE_GAP.min(Span::from_micros(age.micros() / workers)),
            );
        }
        let now = self.now.uptime;
        let Some(process) = self.runs[index].process_mut().filter(|_| is_measured) else { return };
        if process.measure_at <= now {
            process.measure_at = now + MEMORY_CHECK;
            process.order.get_or_insert(Order::Measure);
        }
        let next = process.measure_at;
        self.reached(next);
    }

    /// One at a time: not while a sibling is on its way out, or has had less than `gap` to start up.
    fn recycle(&mut self, index: usize, limit: &str, gap: Span) {
        let Run { id, job, .. } = self.runs[index];
        let settled = |sibling: &Run| match sibling.process() {
            Some(process) if process.ending.is_some() => Uptime::MAX,
            None if sibling.stage != Stage::Waiting && sibling.is_pending() => Uptime::ZERO,
            None if sibling.obstacle.is_some() => Uptime::ZERO,
            _ => sibling.since + gap,
        };
        let from = self.runs_of(job).filter(|sibling| sibling.id != id).map(settled).max();
        if from.is_none_or(|from| self.reached(from)) {
            log::info!("{}: recycling a worker at its {limit}", self.jobs[job].spec.name());
            self.retire(index);
        }
    }

    /// Asks a worker, or a run that has not begun, to go. If it is still wanted, another takes its place.
    pub(super) fn retire(&mut self, index: usize) {
        let run = &mut self.runs[index];
        let feeds =
            run.cause == Cause::Feeder && run.process().is_some_and(|p| p.role == Role::Main);
        if run.is_pending() {
            run.stage = Stage::Over;
        }
        self.end(index, Ending::Retired, if feeds { Force::Finish } else { Force::Terminate });
    }

    fn end(&mut self, index: usize, ending: Ending, force: Force) {
        if let Some(process) = self.runs[index].process_mut() {
            // How a process that has already exited ended is its own doing.
            if !process.lingers {
                process.ending.get_or_insert(ending);
            }
            process.force(force, self.now.uptime);
        }
    }

    fn escalate(&mut self, index: usize) {
        let run = &self.runs[index];
        let Some(&Process { forced: Some((force, at)), lingers, .. }) = run.process() else {
            return;
        };
        let (wait, next) = match force {
            Force::Terminate => (self.jobs[run.job].spec.grace(), Force::Kill),
            // Otherwise a process stuck in the kernel keeps its place, so that no more pile up.
            Force::Kill if lingers || self.mode != Mode::Working => (UNKILLABLE, Force::Abandon),
            _ => return,
        };
        if self.reached(at + wait)
            && let Some(process) = self.runs[index].process_mut()
        {
            process.force(next, self.now.uptime);
        }
    }
}
