//! Limits, signals and backoff, all on the boot clock.

use std::rc::Rc;

use rota::config::{JobSpec, Overlap, Timing};
use rota::engine::{Cause, Exit, Force, HeadStart, Role, RunId};
use rota::time::{Span, Uptime};

use super::Oracle;
use crate::world::{Loaded, Process, World};

/// A try that failed, with more to come.
pub struct Retry {
    pub run: RunId,
    pub job: Rc<str>,
    earliest: Uptime,
    latest: Uptime,
}

fn timeout_of(process: &Process, spec: &JobSpec) -> Option<Span> {
    spec.timeout().filter(|_| process.is_timed() && process.role != Role::Probe)
}

impl Oracle {
    pub fn outdated(&mut self, world: &mut World, job: &str) {
        let of_job = world.processes.iter_mut().filter(|process| *process.job == *job);
        of_job.for_each(|process| process.is_outdated = true);
    }

    /// A run that `continues` had its turn when its probe or `if` started.
    pub(super) fn check_limits(
        &self,
        world: &World,
        loaded: &Loaded,
        new: &Process,
        continues: bool,
    ) {
        let name = &*new.job;
        assert!(world.processes.len() < 128, "more than 128 processes");
        if continues || !new.is_work() {
            return;
        }
        assert!(self.stop.is_none(), "{name} started after a stop");
        assert!(!world.is_paused(name), "{name} started while paused");
        let spec = self.spec(name).filter(|spec| spec.enabled());
        let spec = spec.unwrap_or_else(|| panic!("{name} started though removed or disabled"));
        // A probe that has taken 5 s is taken for stuck, and gives up its turn.
        let is_stuck = |it: &Process| {
            it.role == Role::Probe && world.now.uptime - it.born.uptime >= Span::from_secs(5)
        };
        let others = || world.processes.iter().filter(|other| other.is_work() && !is_stuck(other));
        let timed = others().filter(|other| other.is_timed()).count();
        assert!(!new.is_timed() || timed < loaded.max_parallel, "{name} exceeds max_parallel");
        for other in others() {
            if other.job == new.job && !new.is_timed() {
                assert!(other.worker != new.worker, "a worker of {name} is doubled");
                continue;
            }
            let may_overlap =
                spec.overlap() == Overlap::Allow || other.is_outdated || new.attempt > 1;
            assert!(other.job != new.job || may_overlap, "{name} overlaps itself");
            let shares = self.spec(&other.job).is_some_and(|other| other.lock() == spec.lock());
            assert!(!shares || spec.lock().is_none(), "{name} and {} share a lock", other.job);
        }
        assert!(new.is_timed() || u32::from(new.worker) <= spec.workers(), "too many of {name}");
    }

    pub(super) fn check_backoff(&mut self, world: &World, new: &Process) {
        for retry in self.retries.extract_if(.., |retry| Some(retry.run) == new.run) {
            assert!(world.now.uptime >= retry.earliest, "{} did not wait out its backoff", new.job);
        }
    }

    pub fn exited(&mut self, world: &World, process: &Process) {
        let (run, now) = (process.run.unwrap(), world.now.uptime);
        let succeeded =
            process.exit == Exit::SUCCESS && process.had_term.or(process.had_kill).is_none();
        if process.role != Role::Main && succeeded {
            return self.continuing.push((run, process.role));
        }
        let Some(job) = self.job(&process.job) else { return };
        job.reruns_allowed += u32::from(process.exit == Exit::Unknown);
        let spec = &job.spec;
        let is_worker = process.cause == Cause::Worker;
        let goes_on =
            is_worker || (process.is_timed() && !succeeded && process.attempt <= spec.retries());
        if process.role == Role::Main && goes_on {
            let lasted = now - process.born.uptime;
            let is_steady = is_worker && lasted >= Span::from_secs(10);
            let may_skip_wait = is_worker && lasted >= Span::SECOND && process.attempt == 1;
            let wait = Span::SECOND.times(1 << (process.attempt - 1).min(30)).min(spec.backoff());
            let wait = if is_steady { Span::ZERO } else { wait };
            let least = if may_skip_wait { 0 } else { wait.micros() / 5 * 4 };
            let (earliest, latest) = (now + Span::from_micros(least), now + wait);
            self.retries.push(Retry { run, job: process.job.clone(), earliest, latest });
        }
    }

    pub fn signals(&self, world: &World, process: &Process, force: Force) {
        let (now, name) = (world.now.uptime, &process.job);
        let Some(spec) = self.spec(name) else { return };
        let lasted = now - process.born.uptime;
        let has_cause = match force {
            Force::Finish | Force::Terminate if process.cause.is_worker() => {
                self.stop.is_some()
                    || process.is_outdated
                    || world.is_paused(name)
                    || process.role != Role::Main
                    || spec.max_age().is_some_and(|age| lasted >= age)
            }
            Force::Finish | Force::Terminate => {
                self.stop.is_some_and(|(drained, _)| now >= drained || process.role == Role::Probe)
                    || timeout_of(process, spec).is_some_and(|timeout| lasted >= timeout)
                    // Hooks and probes have a limit of their own, which only a sleep makes them reach.
                    || !process.is_work()
                    || process.role == Role::Probe
            }
            Force::Kill if spec.grace() == Span::ZERO && process.had_term.is_none() => {
                return self.signals(world, process, Force::Terminate);
            }
            Force::Kill => process.had_term.is_some_and(|at| now >= at + spec.grace()),
            Force::Abandon => process.had_kill.is_some() && self.stop.is_some(),
        };
        assert!(has_cause, "{name} gets {force:?} too early, or for no reason");
    }

    fn next_signal(&self, world: &World, process: &Process) -> Option<Uptime> {
        let spec = self.spec(&process.job)?;
        let is_unwanted = self.stop.is_some() || world.is_paused(&process.job) || !spec.enabled();
        let timeout = timeout_of(process, spec).map(|timeout| process.born.uptime + timeout);
        match (process.had_term, process.had_kill) {
            (None, None) if process.cause.is_worker() && is_unwanted => Some(world.now.uptime),
            (None, None) => timeout.into_iter().chain(self.stop.map(|(drained, _)| drained)).min(),
            (Some(at), None) => Some(at + spec.grace()),
            (_, Some(at)) => self.stop.map(|_| at + Span::from_secs(3)),
        }
    }

    /// The engine offers to be told, a little early, that it is `until`.
    pub fn offers_head_start(&self, world: &World, HeadStart { from, until }: HeadStart) {
        assert!(from < until && until - from <= Span::from_millis(25), "a long head start");
        for process in &world.processes {
            let is_spared = self.next_signal(world, process).is_none_or(|at| until < at);
            assert!(is_spared, "a head start would end {} early", process.job);
        }
    }

    pub(super) fn check_processes(&mut self, world: &World, loaded: &Loaded, deadline: Uptime) {
        for process in &world.processes {
            let is_in_time = self.next_signal(world, process).is_none_or(|at| deadline <= at);
            assert!(is_in_time, "{} is not ended in time", process.job);
        }
        for job in self.jobs.iter().filter(|job| job.is_active() && self.stop.is_none()) {
            let (spec, name) = (&job.spec, job.spec.name());
            let live = world.work_of(name).count();
            let retries = || self.retries.iter().filter(|retry| *retry.job == *name);
            let has_workers = matches!(spec.timing(), Timing::Always);
            if self.is_blocked(spec, world, loaded) || (live > 0 && !has_workers) {
                continue;
            }
            let now = world.now.uptime;
            let is_short = has_workers && live + retries().count() < spec.workers() as usize;
            // One whose `if` said no waits out a backoff too.
            let wait = if spec.condition().is_some() { spec.backoff() } else { Span::ZERO };
            let latest =
                retries().map(|retry| retry.latest).chain(is_short.then_some(now + wait)).min();
            let latest = latest.map(|latest| latest.max(now) + Self::leeway(spec));
            assert!(latest.is_none_or(|latest| deadline <= latest), "{name} is not tried again");
        }
    }
}
