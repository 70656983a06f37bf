//! What a job is doing and why, in the words of `status`.

use std::fmt::{self, Display};

use super::job::Plan;
use super::run::Stage;
use super::{Engine, Obstacle, Outcome, Role, Run, Verdict};
use crate::config::{JobSpec, Timing};
use crate::limits::MAX_PROCESSES;
use crate::time::Wall;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    Running,
    /// Being told to end.
    Stopping,
    /// Due, or waiting for the clock.
    Waiting,
    /// Between a failure and the next try.
    Backoff,
    Paused,
    Disabled,
    Idle,
}

impl JobState {
    pub fn name(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Stopping => "stopping",
            Self::Waiting => "waiting",
            Self::Backoff => "backoff",
            Self::Paused => "paused",
            Self::Disabled => "disabled",
            Self::Idle => "idle",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reason {
    Waiting(Obstacle),
    Skipped(Obstacle),
    Clock,
    Failed(Verdict),
    Overdue,
}

impl Reason {
    pub fn explain(self, spec: &JobSpec) -> impl Display {
        fmt::from_fn(move |out| match self {
            Self::Waiting(obstacle) => obstacle.explain(spec).fmt(out),
            Self::Skipped(obstacle) => write!(out, "skipped: {}", obstacle.explain(spec)),
            Self::Clock => out.write_str("the clock is not trusted yet"),
            Self::Failed(verdict) => verdict.fmt(out),
            Self::Overdue => write!(
                out,
                "overdue: expected a success every {}",
                spec.expect().unwrap_or_default()
            ),
        })
    }
}

impl Obstacle {
    pub fn explain(self, spec: &JobSpec) -> impl Display {
        fmt::from_fn(move |out| match self {
            Self::Paused => out.write_str("it is paused"),
            Self::Overlap => out.write_str("the run before is still running (overlap)"),
            Self::Order => out.write_str("an earlier missed run goes first"),
            Self::Need(position) => match spec.needs().nth(position.into()) {
                Some(need) => write!(out, "it needs {need}"),
                None => out.write_str("a need was not met"),
            },
            Self::Probe => {
                out.write_str("its needs could not be checked: a dead mount, or no fork")
            }
            Self::Lock => write!(out, "lock {} is held", spec.lock().unwrap_or_default()),
            Self::Parallel => out.write_str("max_parallel is reached"),
            Self::Table => write!(out, "the table of {MAX_PROCESSES} processes is full"),
            Self::Condition => out.write_str("its `if` condition said no"),
            Self::Unsaved => out.write_str("state cannot be saved, so the run might be a repeat"),
            Self::Missed => {
                write!(out, "its slot was missed by more than catch_up ({})", spec.catch_up())
            }
            Self::Dropped => out.write_str("it was removed, disabled or changed"),
        })
    }
}

impl Engine {
    pub fn state_of(&self, job: usize) -> (JobState, Option<Reason>) {
        let entry = &self.jobs[job];
        let memory = &entry.memory;
        let past = match (memory.recent.last(), memory.record.last) {
            (Some(Outcome::Overdue), _) => Some(Reason::Overdue),
            _ if memory.skipped.is_some() => memory.skipped.map(Reason::Skipped),
            (_, last) => last.filter(|last| last.outcome.is_failure()).map(Reason::Failed),
        };
        // A failure is old news once the job runs again, unless a sibling still waits it out.
        let backs_off = self.runs_of(job).any(|run| run.is_pending() && run.attempt > 1);
        let of_run = |run: &Run| match (run.stage, run.obstacle) {
            (Stage::Live(process), _) if process.role != Role::Probe => {
                let state =
                    if process.forced.is_some() { JobState::Stopping } else { JobState::Running };
                (state, past.filter(|past| backs_off || !matches!(past, Reason::Failed(_))))
            }
            (Stage::Delayed(_), None) if run.attempt > 1 => (JobState::Backoff, past),
            (_, obstacle) => (JobState::Waiting, obstacle.map(Reason::Waiting)),
        };
        match self.runs_of(job).map(of_run).min_by_key(|&(state, _)| state as u8) {
            Some(live @ (JobState::Running | JobState::Stopping, _)) => live,
            _ if !entry.is_wanted() => (JobState::Disabled, None),
            _ if self.is_held(job) => (JobState::Paused, None),
            Some(pending) => pending,
            None if matches!(entry.plan, Plan::HeldSince(_)) => {
                (JobState::Waiting, Some(Reason::Clock))
            }
            None => (JobState::Idle, past),
        }
    }

    /// When the job next starts, if the clock decides that.
    pub fn next_of(&self, job: usize) -> Option<Wall> {
        let entry = &self.jobs[job];
        if !entry.is_wanted() || self.is_held(job) {
            return None;
        }
        let jitter = entry.spec.jitter_offset(self.device);
        let planned = match (entry.plan, entry.spec.timing()) {
            (Plan::Tick(tick), _) => Some(self.now.wall_at(tick)),
            (_, Timing::Cron(cron)) => {
                self.next_slot(job, &cron, self.now.wall - jitter).map(|slot| slot + jitter)
            }
            _ => None,
        };
        let retry = self.runs_of(job).filter_map(|run| match (run.stage, run.obstacle) {
            (Stage::Delayed(until), None) => Some(self.now.wall_at(until)),
            _ => None,
        });
        retry.chain(planned).min()
    }
}
