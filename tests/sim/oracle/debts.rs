//! Runs that the rules promise: each has started, has a reason to wait, or is lost.

use rota::config::{JobSpec, Overlap, Timing};
use rota::time::{Span, Uptime};

use super::{Job, Oracle};
use crate::world::{DEVICE_ID, Loaded, Process, World};

/// The most that the writes to flash of one turn hold up the runner.
pub const STALLS: Span = Span::from_secs(5);
const HEAD_START: Span = Span::from_secs(10);
const NEXT_LOOK: Span = Span::from_secs(2);

#[derive(Clone, Copy)]
pub struct Debt {
    /// From when nothing has stood in its way.
    pub due: Uptime,
    pub is_late: bool,
    /// It may have to wait for the runs of earlier slots.
    pub is_in_order: bool,
}

impl Job {
    pub fn look_at_boot(&mut self, world: &World) {
        if std::mem::take(&mut self.awaits_boot_run) {
            let due = world.now.uptime + STALLS + self.spec.jitter_offset(DEVICE_ID);
            self.debt = Some(Debt { due, is_late: false, is_in_order: false });
        }
    }

    pub fn forgive_overlap(&mut self, is_busy: bool) {
        self.debt.take_if(|_| is_busy && self.spec.overlap() == Overlap::Skip);
    }

    /// Whether the rules let it be skipped.
    fn is_forgiven(&self, debt: Debt, world: &World) -> bool {
        let is_cron = matches!(self.spec.timing(), Timing::Cron(_));
        let is_sound = world.has_sure_clock() || world.now.uptime > Uptime::from_secs(3610);
        let is_unsafe = debt.is_late || !is_cron || !is_sound;
        (self.spec.is_rare() && !world.keeps_state() && is_unsafe)
            || (is_cron && self.spec.needs().any(|need| world.lacks(need)))
    }
}

impl Oracle {
    /// Whether a limit, or something that it needs, keeps a process of this job from starting.
    pub(super) fn is_blocked(&self, spec: &JobSpec, world: &World, loaded: &Loaded) -> bool {
        let timed = world.processes.iter().filter(|process| process.is_timed()).count();
        // A process of a job that has been changed or removed may hold any lock.
        let holds_lock = |process: &Process| {
            process.is_work() && self.spec(&process.job).is_none_or(|it| it.lock() == spec.lock())
        };
        world.processes.len() >= 128
            || (timed >= loaded.max_parallel && !matches!(spec.timing(), Timing::Always))
            || (spec.lock().is_some() && world.processes.iter().any(holds_lock))
            || spec.needs().any(|need| world.lacks(need))
    }

    pub(super) fn is_busy(&self, job: &str, world: &World) -> bool {
        world.work_of(job).next().is_some() || self.retries.iter().any(|retry| *retry.job == *job)
    }

    /// How long after it could have started a run may still be on its way.
    pub(super) fn leeway(spec: &JobSpec) -> Span {
        if spec.needs().next().is_some() { NEXT_LOOK + STALLS } else { Span::ZERO }
    }

    pub(super) fn check_debts(&mut self, world: &World, loaded: &Loaded, deadline: Uptime) {
        let now = world.now.uptime;
        for index in 0..self.jobs.len() {
            let job = &self.jobs[index];
            let (spec, name) = (&job.spec, job.spec.name());
            if self.stop.is_some() || !job.is_active() {
                continue;
            }
            let turns = (HEAD_START + STALLS).times(self.jobs.len() as i64);
            let is_held_up = self.is_busy(name, world) || self.is_blocked(spec, world, loaded);
            let next = match spec.timing() {
                Timing::Cron(cron) => job.next_slot(&cron, world, &self.clock),
                // A tick that is waiting does not show, so neither does the time of the next.
                Timing::Every(_) if !is_held_up && job.debt.is_none() => {
                    job.next_tick(world, &self.clock, turns)
                }
                _ => Uptime::MAX,
            };
            assert!(deadline <= next, "it means to sleep through the next run of {name}");
            let Some(mut debt) = job.debt else { continue };
            let earlier_may_wait = |other: &Job| {
                other.spec.reapply()
                    && (self.is_blocked(&other.spec, world, loaded)
                        || self.is_busy(other.spec.name(), world))
            };
            let waits = is_held_up || (spec.reapply() && self.jobs.iter().any(earlier_may_wait));
            if (waits && debt.due <= now + STALLS) || debt.due == Uptime::MAX {
                debt.due = if waits { Uptime::MAX } else { now };
            }
            let latest = debt.due + Self::leeway(spec) + turns.times(debt.is_in_order.into());
            let is_forgiven = job.is_forgiven(debt, world);
            assert!(is_forgiven || waits || deadline <= latest, "a run of {name} is lost");
            self.jobs[index].debt = (!is_forgiven).then_some(debt);
        }
    }
}
