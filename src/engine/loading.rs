//! Taking in a config, and what an earlier runner left.

use super::job::{Plan, Presence};
use super::run::{Process, Stage};
use super::{Cause, Engine, Job, Memory, Pid, Role, RunId};
use crate::config::{JobSpec, Settings, Timing};
use crate::schedule::Zones;
use crate::text::fingerprint;
use crate::time::Uptime;

pub struct Setup<'a> {
    pub jobs: &'a mut dyn Iterator<Item = JobSpec>,
    pub settings: &'a Settings,
    pub zones: Zones,
    pub device: u32,
    /// Where in `jobs` the registry's begin.
    pub first_registered: usize,
    /// False if a file is broken, so that a job may be missing without having been removed.
    pub is_complete: bool,
}

impl Engine {
    /// Before the first load: what was stored of a job.
    pub fn restore(&mut self, name: &str, memory: Memory) {
        match self.jobs.iter_mut().find(|job| job.spec.name() == name) {
            Some(job) => job.memory = memory,
            None => _ = self.jobs.push(Job::new(JobSpec::named(name), Presence::Recorded, memory)),
        }
    }

    /// Before the first load: a process that outlived its runner. A worker is replaced, since its
    /// exit cannot be seen; other work is left to finish. Report its end as [`super::Exit::Unknown`].
    pub fn adopt(
        &mut self,
        name: &str,
        cause: Cause,
        worker: u8,
        pid: Pid,
        born: Uptime,
    ) -> Option<RunId> {
        let job = self.jobs.iter().position(|job| job.spec.name() == name)?;
        let in_hand = self.jobs[job].memory.record.in_hand;
        let scheduled = in_hand.map_or(self.now.wall_at(born), |run| run.scheduled);
        let run = self.add_run(job, cause, scheduled)?;
        run.stage = Stage::Live(Process::new(Role::Main, pid, Uptime::MAX));
        (run.worker, run.since, run.claimed) = (worker, born, !run.is_worker());
        run.turn = Some(born);
        let id = run.id;
        if run.is_worker() {
            self.retire(self.runs.len() - 1);
        }
        Some(id)
    }

    /// Jobs that are unchanged keep their runs and their phase. Positions change.
    pub fn load(&mut self, setup: Setup<'_>) {
        if self.zones != setup.zones || self.device != setup.device {
            self.jobs.iter_mut().for_each(|job| job.forget_slot(self.now.wall, self.device));
        }
        (self.zones, self.device) = (setup.zones, setup.device);
        (self.max_parallel, self.drain) = (setup.settings.max_parallel, setup.settings.drain);
        let mut count = 0;
        for spec in setup.jobs {
            self.place(count, spec);
            self.jobs[count].is_registered = count >= setup.first_registered;
            count += 1;
        }
        // A broken config is never loaded, but a registry that cannot be read loads as an empty one.
        let may_be_wanted = |job: &Job| match job.presence {
            Presence::Loaded => job.is_registered && count == setup.first_registered,
            Presence::Removed => false,
            Presence::Recorded => true,
        };
        for position in (count..self.jobs.len()).rev() {
            if !setup.is_complete && may_be_wanted(&self.jobs[position]) {
                continue;
            }
            self.jobs[position].presence = Presence::Removed;
            self.jobs[position].reconsider();
            if !self.runs.iter().any(|run| run.job == position) {
                self.swap_jobs(position, self.jobs.len() - 1);
                self.jobs.pop();
            }
        }
        let begins_boot = std::mem::take(&mut self.clock.is_new);
        self.clock_changed |= begins_boot;
        for job in self.jobs.iter_mut() {
            // A job in a broken registry owes it too, in case it turns out to have `reapply`.
            let owes = (begins_boot || job.memory.owes_reapply)
                && (job.spec.reapply() || !job.is_loaded());
            if owes != job.memory.owes_reapply {
                job.update().owes_reapply = owes;
            }
        }
    }

    fn place(&mut self, position: usize, spec: JobSpec) {
        let mut later = self.jobs.iter().skip(position);
        let found =
            later.position(|job| job.spec.name() == spec.name()).map(|offset| position + offset);
        let found = found.or_else(|| {
            let new = Job::new(JobSpec::named(spec.name()), Presence::Recorded, Memory::default());
            self.jobs.push(new).ok().map(|()| self.jobs.len() - 1)
        });
        let Some(found) = found else { return };
        self.swap_jobs(position, found);
        let job = &mut self.jobs[position];
        let before = std::mem::replace(&mut job.presence, Presence::Loaded);
        if before == Presence::Loaded && job.spec == spec {
            return;
        }
        let timing = timing_fingerprint(&spec);
        job.forget_slot(self.now.wall, self.device);
        // Less jitter may put the coming slot in the past.
        let has_new_jitter = before == Presence::Loaded && job.spec.jitter() != spec.jitter();
        if has_new_jitter || matches!(job.plan, Plan::Tick(_)) {
            job.plan = Plan::Unwatched;
        }
        job.memory.period.take_if(|began| has_new_jitter && began.at > self.now.uptime);
        job.spec = spec;
        job.reconsider();
        let memory = job.update();
        let is_retimed = memory.record.timing != timing || before == Presence::Removed;
        if is_retimed {
            // A schedule has no missed slots from before it was loaded.
            (memory.record.timing, memory.record.since, memory.period) = (timing, None, None);
            job.plan = Plan::Unwatched;
        }
        let (in_hand, has_workers) = (job.memory.record.in_hand, job.spec.has_workers());
        for index in 0..self.runs.len() {
            let run = &self.runs[index];
            if run.job != position || !run.is_work() {
                continue;
            }
            let is_mistimed = (is_retimed || has_new_jitter) && run.cause.is_scheduled();
            if run.is_worker() || (run.is_yet_to_begin() && (has_workers || is_mistimed)) {
                self.retire(index);
            } else if has_workers && run.is_pending() {
                self.drop_run(index);
            }
        }
        if let Some(run) = in_hand
            && before == Presence::Recorded
            && self.runs_of(position).next().is_none()
        {
            self.interrupted(position, run);
        }
    }

    fn swap_jobs(&mut self, one: usize, other: usize) {
        if one == other {
            return;
        }
        self.jobs.swap(one, other);
        for run in self.runs.iter_mut().filter(|run| run.job == one || run.job == other) {
            run.job = one + other - run.job;
        }
    }
}

/// All periods count as one timing, so that a change of length keeps the time already waited.
fn timing_fingerprint(spec: &JobSpec) -> u32 {
    match spec.timing() {
        Timing::Cron(cron) => {
            fingerprint(&[&cron.to_bytes(), spec.timezone().unwrap_or_default().as_bytes()])
        }
        Timing::Every(_) => 1,
        Timing::Boot => 2,
        _ => 0,
    }
}
