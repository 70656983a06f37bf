//! What runs when: time and events in, actions and the next deadline out.
//!
//! The caller tells the time with [`Engine::set_time`], reports what has happened, and then carries
//! out each [`Engine::next_action`]. When none is left, it sleeps until [`Engine::deadline`].

mod admission;
mod backoff;
mod clock;
mod control;
mod cron;
mod due;
mod ending;
mod head_start;
mod job;
mod loading;
mod outcome;
mod period;
mod record;
mod run;
mod storage;
mod supervision;
mod view;

use std::mem::MaybeUninit;

use fastrand::Rng;
use heapless::Vec;

pub use backoff::backoff;
pub use clock::{Clock, Trust};
pub use control::Refusal;
pub use head_start::HeadStart;
pub use job::{Job, Memory};
pub use loading::Setup;
pub use outcome::{Exit, Fault, Outcome, Pid, Rejection, Verdict};
pub use record::{InHand, Record};
pub use run::{Cause, Force, Obstacle, Role, Run, RunId};
pub use storage::Storage;
pub use view::{JobState, Reason};

use crate::limits::{MAX_JOB_ENTRIES, MAX_JOBS, MAX_RUNS};
use crate::schedule::Zones;
use crate::time::{Now, Span, Uptime};
use run::Stage;

/// What the caller must do next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Copy the [`Memory`] of the job at this position to RAM, for the next runner of this boot.
    Remember(usize),
    /// Copy the [`Clock`] there too.
    RememberClock,
    /// Make [`Engine::records`] durable, and answer with [`Engine::saved`].
    Save,
    /// Start a process; answer with [`Engine::started`], and in time with [`Engine::exited`].
    Start(RunId, Role),
    Signal(RunId, Force),
    /// Answer with [`Engine::measured`].
    Measure(RunId),
    /// The run is over, and its id means nothing from here on.
    Over {
        run: RunId,
        job: usize,
        verdict: Verdict,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Mode {
    Working,
    Stopping { drain_until: Uptime },
    Killing,
}

pub struct Engine {
    /// In registration order, and then those that are no longer loaded.
    jobs: Box<Vec<Job, MAX_JOB_ENTRIES>>,
    /// Oldest first, which is the order in which they get their turn.
    runs: Box<Vec<Run, MAX_RUNS>>,
    zones: Zones,
    device: u32,
    max_parallel: usize,
    drain: Span,
    mode: Mode,
    paused: bool,
    clock: Clock,
    clock_changed: bool,
    storage: storage::Saving,
    rng: Rng,
    last_id: RunId,
    now: Now,
    deadline: Uptime,
    /// The first that is not a job's coming due.
    firm_deadline: Uptime,
}

impl Engine {
    /// `clock` is the last runner's if there was one in this boot, and otherwise new.
    pub fn new(now: Now, clock: Clock, seed: u64) -> Self {
        Self {
            jobs: Box::default(),
            runs: Box::default(),
            zones: Zones::default(),
            device: 0,
            max_parallel: MAX_JOBS,
            drain: Span::ZERO,
            mode: Mode::Working,
            paused: false,
            clock,
            clock_changed: true,
            storage: storage::Saving::default(),
            rng: Rng::with_seed(seed),
            last_id: RunId::default(),
            now,
            deadline: Uptime::MAX,
            firm_deadline: Uptime::MAX,
        }
    }

    pub fn next_action(&mut self) -> Option<Action> {
        // A write waits until all that is due has been decided, so that one write serves it all.
        self.take_action(false).or_else(|| {
            self.advance();
            self.take_action(true)
        })
    }

    /// When to come back if nothing happens before. Valid once no action is left.
    pub fn deadline(&self) -> Option<Uptime> {
        Some(self.deadline).filter(|&deadline| deadline != Uptime::MAX)
    }

    pub fn now(&self) -> Now {
        self.now
    }

    pub fn zones(&self) -> &Zones {
        &self.zones
    }

    /// Every entry, at the position that [`Action::Remember`] names.
    pub fn jobs(&self) -> &[Job] {
        &self.jobs
    }

    pub fn runs(&self) -> &[Run] {
        &self.runs
    }

    pub fn run(&self, id: RunId) -> Option<(&Run, &Job)> {
        let run = self.runs.iter().find(|run| run.id == id)?;
        Some((run, self.jobs.get(run.job)?))
    }

    /// The unused ends of the tables, whose pages the caller may hand back.
    pub fn spare_room(&mut self) -> (&mut [MaybeUninit<Job>], &mut [MaybeUninit<Run>]) {
        (self.jobs.spare_capacity_mut(), self.runs.spare_capacity_mut())
    }

    /// The position of a loaded job.
    pub fn find(&self, name: &str) -> Option<usize> {
        self.jobs.iter().position(|job| job.is_loaded() && job.spec.name() == name)
    }

    /// Moves everything as far as it can go without the caller, and finds the next deadline.
    fn advance(&mut self) {
        self.deadline = Uptime::MAX;
        self.plan_jobs();
        let next_due = std::mem::replace(&mut self.deadline, Uptime::MAX);
        self.supervise_runs();
        self.admit_runs();
        self.plan_saving();
        (self.deadline, self.firm_deadline) = (self.deadline.min(next_due), self.deadline);
    }

    /// The order matters. A claim is remembered before its process starts. A start does not wait
    /// for another job's write to flash, but a hook, which may reboot, waits for its own job's.
    fn take_action(&mut self, may_save: bool) -> Option<Action> {
        if let Some(position) = self.jobs.iter().position(|job| job.changed) {
            self.jobs[position].changed = false;
            return Some(Action::Remember(position));
        }
        if std::mem::take(&mut self.clock_changed) {
            return Some(Action::RememberClock);
        }
        let save_wanted = self.storage.wanted;
        if let Some(order) = self.runs.iter_mut().find_map(|run| run.take_order(save_wanted)) {
            return Some(order);
        }
        if save_wanted {
            self.storage.wanted = !may_save;
            return may_save.then_some(Action::Save);
        }
        let (index, over) =
            self.runs.iter().enumerate().find_map(|(index, run)| match run.stage {
                Stage::Over => {
                    Some((index, Action::Over { run: run.id, job: run.job, verdict: run.verdict }))
                }
                _ => None,
            })?;
        let job = self.runs.remove(index).job;
        self.jobs[job].reconsider();
        Some(over)
    }

    /// Whether `time` has come; if not, it becomes a deadline. Every wait goes through here, so
    /// none is forgotten and no deadline lies in the past.
    fn reached(&mut self, time: Uptime) -> bool {
        if time > self.now.uptime {
            self.deadline = self.deadline.min(time);
        }
        time <= self.now.uptime
    }

    fn index_of(&self, id: RunId) -> Option<usize> {
        self.runs.iter().position(|run| run.id == id)
    }

    /// The runs of one job that are not over, hooks aside.
    fn runs_of(&self, job: usize) -> impl Iterator<Item = &Run> {
        self.runs.iter().filter(move |run| run.job == job && run.is_work())
    }
}
