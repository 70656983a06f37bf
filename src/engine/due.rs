//! What makes each kind of job due, and what becomes of a run that is.

use super::job::Plan;
use super::period::Moment;
use super::run::Stage;
use super::{Cause, Engine, Mode, Obstacle, Outcome, Run, RunId};
use crate::config::{Overlap, Timing};
use crate::limits::{WATCH_LONGEST_BURST, WATCH_QUIET};
use crate::time::{Uptime, Wall};

impl Engine {
    pub(super) fn plan_jobs(&mut self) {
        if self.mode != Mode::Working {
            return;
        }
        for job in 0..self.jobs.len() {
            if self.jobs[job].quiet_until <= self.now.uptime {
                self.jobs[job].quiet_until = self.plan(job);
            }
            self.reached(self.jobs[job].quiet_until);
        }
    }

    /// Adds the runs that are due, and returns when to look again.
    fn plan(&mut self, job: usize) -> Uptime {
        if !self.may_start(job) {
            // What comes due meanwhile is judged afterwards, as if the runner had been stopped.
            self.jobs[job].plan = Plan::Unwatched;
            return Uptime::MAX;
        }
        let next = match self.jobs[job].spec.timing() {
            Timing::Cron(cron) => self.plan_cron(job, &cron),
            Timing::Every(period) => self.plan_every(job, period),
            Timing::Boot => self.plan_boot(job),
            Timing::Always => self.plan_workers(job, Cause::Worker),
            Timing::Queue(_) => self.plan_workers(job, Cause::Feeder),
            Timing::Manual | Timing::Watch(_) => Uptime::MAX,
        };
        next.min(self.plan_expectation(job))
    }

    fn plan_boot(&mut self, job: usize) -> Uptime {
        if self.jobs[job].memory.booted || self.runs_of(job).next().is_some() {
            return Uptime::MAX;
        }
        let first = self.now.uptime + self.jobs[job].spec.jitter_offset(self.device);
        let start = self.jobs[job].update().period.get_or_insert(Moment::exact(first)).at;
        if let Some(run) = self.add_run(job, Cause::Boot, self.now.wall_at(start)) {
            run.stage = Stage::Delayed(start);
        }
        Uptime::MAX
    }

    fn plan_workers(&mut self, job: usize, cause: Cause) -> Uptime {
        for worker in (1..=u8::MAX).take(self.jobs[job].spec.workers() as usize) {
            let vacant = !self.runs_of(job).any(|run| run.worker == worker);
            if vacant && let Some(run) = self.add_run(job, cause, self.now.wall) {
                run.worker = worker;
            }
        }
        Uptime::MAX
    }

    /// Something that the job watches has changed.
    pub fn changed(&mut self, job: usize) {
        let now = self.now;
        if self.mode == Mode::Working
            && self.jobs[job].is_wanted()
            && matches!(self.jobs[job].spec.timing(), Timing::Watch(_))
            && let Ok(run) = self.make_due(job, Cause::Asked, now.wall)
            && run.is_pending()
        {
            let settled = (now.uptime + WATCH_QUIET).min(run.since + WATCH_LONGEST_BURST);
            run.stage = Stage::Delayed(settled);
        }
    }

    /// Applies `overlap`. At most one run of a job waits to begin: a newer slot or tick takes its place.
    pub(super) fn make_due(
        &mut self,
        job: usize,
        cause: Cause,
        scheduled: Wall,
    ) -> Result<&mut Run, Obstacle> {
        let spec = &self.jobs[job].spec;
        let is_watch = matches!(spec.timing(), Timing::Watch(_));
        let is_cron = matches!(spec.timing(), Timing::Cron(_));
        let unclaimed = |run: &Run| run.job == job && run.is_yet_to_begin();
        if let Some(index) = self.runs.iter().position(unclaimed) {
            if cause.is_scheduled() {
                if let Some(obstacle) = self.runs[index].obstacle.filter(|_| is_cron) {
                    self.count_skip(job, obstacle);
                }
                let run = &mut self.runs[index];
                (run.cause, run.scheduled, run.turn) = (cause, scheduled, None);
            }
            return Ok(&mut self.runs[index]);
        }
        let refusal =
            if spec.overlap() == Overlap::Skip && !is_watch && self.runs_of(job).count() > 0 {
                Obstacle::Overlap
            } else if self.runs.is_full() {
                Obstacle::Table
            } else {
                return self.add_run(job, cause, scheduled).ok_or(Obstacle::Table);
            };
        self.count_skip(job, refusal);
        Err(refusal)
    }

    pub(super) fn add_run(
        &mut self,
        job: usize,
        cause: Cause,
        scheduled: Wall,
    ) -> Option<&mut Run> {
        self.last_id = RunId(self.last_id.0.wrapping_add(1));
        self.runs.push(Run::new(self.last_id, job, cause, scheduled, self.now)).ok()?;
        self.runs.last_mut()
    }

    pub(super) fn count_skip(&mut self, job: usize, obstacle: Obstacle) {
        let job = &mut self.jobs[job];
        // A frequent job would fill the log with one reason.
        if job.memory.skipped != Some(obstacle) || job.spec.is_rare() {
            log::info!("{}: skipped: {}", job.spec.name(), obstacle.explain(&job.spec));
        }
        let memory = job.update();
        memory.skips = memory.skips.saturating_add(1);
        memory.skipped = Some(obstacle);
        memory.note(Outcome::Skipped);
    }

    pub(super) fn may_start(&self, job: usize) -> bool {
        self.mode == Mode::Working && self.jobs[job].is_wanted() && !self.is_held(job)
    }

    pub(super) fn is_held(&self, job: usize) -> bool {
        self.paused || self.jobs[job].paused
    }
}
