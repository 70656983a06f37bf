//! A run: one job being due once, from waiting to over. A worker is a run that starts again.

use serde::{Deserialize, Serialize};

use super::{Action, Outcome, Pid, Verdict};
use crate::time::{Now, Uptime, Wall};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct RunId(pub(super) u32);

/// Why there is a run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// A cron slot or an `every` tick, as it came.
    OnTime,
    /// One that was missed.
    Late,
    Reapply,
    /// The one before was interrupted.
    Rerun,
    Boot,
    /// `rota trigger`, or a change to a watched file.
    Asked,
    Worker,
    /// A worker that takes a queue's messages and feeds them to the job's command.
    Feeder,
    /// `on_success` or `on_failure`, about [`Run::verdict`].
    Hook,
}

impl Cause {
    /// The job's timing gave it, and gives it again if it is dropped in good time.
    pub fn is_scheduled(self) -> bool {
        matches!(self, Self::OnTime | Self::Late | Self::Reapply | Self::Boot)
    }

    pub fn is_worker(self) -> bool {
        matches!(self, Self::Worker | Self::Feeder)
    }
}

/// Which of a run's processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// Looks at `needs`, and exits with the position of the first unmet one, counted from 1.
    Probe,
    Condition,
    Main,
}

/// How hard a process is told to go, gentlest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Force {
    /// For a feeder alone: finish the message in hand.
    Finish,
    Terminate,
    Kill,
    /// It cannot be killed: report it as exited all the same.
    Abandon,
}

/// What keeps a run waiting, or had it skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Obstacle {
    Paused,
    Overlap,
    /// An earlier late run has not had its turn.
    Order,
    /// The position in `needs`.
    Need(u8),
    /// The look at `needs` could not start, or hung.
    Probe,
    Lock,
    Parallel,
    Table,
    Condition,
    Unsaved,
    Missed,
    Dropped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stage {
    /// Not before then: a backoff, a jitter, a burst of changes, or the next look at a need.
    Delayed(Uptime),
    Waiting,
    /// It has its turn, and starts once its slot is on record.
    Claiming,
    Starting(Role),
    Live(Process),
    Over,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Process {
    pub role: Role,
    pub pid: Pid,
    pub ending: Option<Ending>,
    /// The hardest force used so far, and when.
    pub forced: Option<(Force, Uptime)>,
    /// What the caller has yet to be told to do.
    pub order: Option<Order>,
    /// It has exited, and the caller is waiting for what it left.
    pub lingers: bool,
    pub measure_at: Uptime,
}

/// Why a process is being ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Ending {
    Timeout,
    Stop,
    /// Old, large, changed, paused or no longer wanted: not a failure.
    Retired,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Order {
    Signal(Force),
    Measure,
}

#[derive(Clone, Debug)]
pub struct Run {
    pub id: RunId,
    /// The job's position.
    pub job: usize,
    pub cause: Cause,
    /// With its jitter.
    pub scheduled: Wall,
    /// From 1.
    pub attempt: u32,
    /// From 1.
    pub worker: u8,
    /// How its last try ended.
    pub verdict: Verdict,
    /// For a hook, the job's failures in a row.
    pub streak: u32,
    pub(super) stage: Stage,
    pub(super) obstacle: Option<Obstacle>,
    /// When it became due or, once it has one, when its process started.
    pub(super) since: Uptime,
    /// When a cron run stops waiting for `needs`.
    pub(super) patience: Uptime,
    /// When a run that goes in slot order had no earlier one left to wait for, or was claimed.
    pub(super) turn: Option<Uptime>,
    /// Its slot is spent, so ending it now is an interruption.
    pub(super) claimed: bool,
}

impl Run {
    pub(super) fn new(id: RunId, job: usize, cause: Cause, scheduled: Wall, now: Now) -> Self {
        Self {
            id,
            job,
            cause,
            scheduled,
            attempt: 1,
            worker: 1,
            verdict: Verdict::bare(Outcome::Skipped, scheduled),
            streak: 0,
            stage: Stage::Waiting,
            obstacle: None,
            since: now.uptime,
            patience: Uptime::MAX,
            turn: None,
            claimed: false,
        }
    }

    /// The process of the job's `if` or `run`.
    pub fn work_pid(&self) -> Option<Pid> {
        self.process()
            .filter(|process| self.is_work() && process.role != Role::Probe)
            .map(|it| it.pid)
    }

    pub fn is_worker(&self) -> bool {
        self.cause.is_worker()
    }

    /// Whether its process counts as gone only when all that it started is gone.
    pub fn takes_its_tree_along(&self) -> bool {
        self.process().is_some_and(|process| {
            process.forced.is_some() || (self.is_worker() && process.role == Role::Main)
        })
    }

    pub fn is_being_killed(&self) -> bool {
        self.process().and_then(|process| process.forced).is_some_and(|(f, _)| f >= Force::Kill)
    }

    pub(super) fn process(&self) -> Option<&Process> {
        match &self.stage {
            Stage::Live(process) => Some(process),
            _ => None,
        }
    }

    pub(super) fn process_mut(&mut self) -> Option<&mut Process> {
        match &mut self.stage {
            Stage::Live(process) => Some(process),
            _ => None,
        }
    }

    pub(super) fn is_work(&self) -> bool {
        self.cause != Cause::Hook && self.stage != Stage::Over
    }

    /// It is due, is no worker, and has been neither claimed nor called off.
    pub(super) fn is_yet_to_begin(&self) -> bool {
        let is_called_off = self.process().is_some_and(|it| it.ending == Some(Ending::Retired));
        self.is_work() && !self.is_worker() && !self.claimed && !is_called_off
    }

    /// It has a process, or is about to.
    pub(super) fn is_active(&self) -> bool {
        matches!(self.stage, Stage::Claiming | Stage::Starting(_) | Stage::Live(_))
    }

    pub(super) fn is_pending(&self) -> bool {
        matches!(self.stage, Stage::Delayed(_) | Stage::Waiting)
    }

    /// It holds its lock and its share of `max_parallel`. A probe stuck on a dead mount does not.
    pub(super) fn holds_turn(&self) -> bool {
        let stuck = self.process().is_some_and(|p| p.role == Role::Probe && p.ending.is_some());
        self.is_work() && self.is_active() && !stuck
    }

    pub(super) fn take_order(&mut self, save_wanted: bool) -> Option<Action> {
        match &mut self.stage {
            Stage::Starting(_) if self.cause == Cause::Hook && save_wanted => None,
            Stage::Starting(role) => Some(Action::Start(self.id, *role)),
            Stage::Live(process) => process.order.take().map(|order| match order {
                Order::Signal(force) => Action::Signal(self.id, force),
                Order::Measure => Action::Measure(self.id),
            }),
            _ => None,
        }
    }
}

impl Process {
    pub fn new(role: Role, pid: Pid, measure_at: Uptime) -> Self {
        Self { role, pid, ending: None, forced: None, order: None, lingers: false, measure_at }
    }

    /// Does nothing if it has had as much before.
    pub fn force(&mut self, force: Force, now: Uptime) {
        if self.forced.is_none_or(|(used, _)| used < force) {
            self.forced = Some((force, now));
            self.order = Some(Order::Signal(force));
        }
    }
}
