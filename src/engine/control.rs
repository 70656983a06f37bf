//! What a person can ask of the engine.

use super::run::Stage;
use super::{Cause, Engine, Mode, Obstacle, RunId};
use crate::time::Span;

/// Why a request for a job was turned down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    Stopping,
    Disabled,
    HasWorkers,
    HasNoWorkers,
    Blocked(Obstacle),
}

impl Engine {
    /// Makes the job due now.
    pub fn trigger(&mut self, job: usize) -> Result<RunId, Refusal> {
        self.check_wanted(job)?;
        if self.jobs[job].spec.has_workers() {
            return Err(Refusal::HasWorkers);
        }
        let run = self.make_due(job, Cause::Asked, self.now.wall).map_err(Refusal::Blocked)?;
        // It may be one that was waiting out its jitter.
        if run.is_pending() {
            run.stage = Stage::Waiting;
        }
        Ok(run.id)
    }

    /// Replaces the job's workers, and cuts short any backoff.
    pub fn restart(&mut self, job: usize) -> Result<(), Refusal> {
        self.check_wanted(job)?;
        if !self.jobs[job].spec.has_workers() {
            return Err(Refusal::HasNoWorkers);
        }
        for index in 0..self.runs.len() {
            if self.runs[index].job == job && self.runs[index].is_worker() {
                self.retire(index);
            }
        }
        Ok(())
    }

    fn check_wanted(&self, job: usize) -> Result<(), Refusal> {
        if self.mode != Mode::Working {
            Err(Refusal::Stopping)
        } else if !self.jobs[job].is_wanted() {
            Err(Refusal::Disabled)
        } else if self.is_held(job) {
            Err(Refusal::Blocked(Obstacle::Paused))
        } else {
            Ok(())
        }
    }

    /// Says what is paused: everything, and the jobs that `is_paused` knows by name.
    pub fn set_paused(&mut self, everything: bool, is_paused: &dyn Fn(&str) -> bool) {
        let was_paused = std::mem::replace(&mut self.paused, everything);
        if was_paused != everything {
            log::info!("{}", if everything { "paused" } else { "resumed" });
        }
        for job in 0..self.jobs.len() {
            let entry = &mut self.jobs[job];
            let was_held = was_paused || entry.paused;
            if entry.paused != is_paused(entry.spec.name()) {
                entry.paused = !entry.paused;
                log::info!(
                    "{}: {}",
                    entry.spec.name(),
                    if entry.paused { "paused" } else { "resumed" }
                );
            }
            if was_held != self.is_held(job) {
                self.jobs[job].reconsider();
                // A job is not overdue for having been paused.
                self.hear_from(job);
            }
        }
    }

    pub fn is_paused(&self) -> bool {
        self.paused
    }

    /// The job's name, for each run that has a process.
    pub fn busy_jobs(&self) -> impl Iterator<Item = &str> {
        self.runs.iter().filter(|run| run.is_active()).map(|run| self.jobs[run.job].spec.name())
    }

    /// Starts nothing new, and gives work in hand its `drain`.
    pub fn stop(&mut self) {
        if self.mode == Mode::Working {
            self.mode = Mode::Stopping { drain_until: self.now.uptime + self.drain };
        }
    }

    /// How long a stop can take before everything has been sent KILL.
    pub fn longest_stop(&self) -> Span {
        self.drain + self.jobs.iter().map(|job| job.spec.grace()).max().unwrap_or_default()
    }

    /// Stops, and kills everything at once.
    pub fn kill(&mut self) {
        self.mode = Mode::Killing;
    }

    pub fn is_stopping(&self) -> bool {
        self.mode != Mode::Working
    }

    pub fn has_stopped(&self) -> bool {
        self.is_stopping() && self.runs.is_empty()
    }
}
