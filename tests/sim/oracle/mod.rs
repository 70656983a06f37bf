//! The rules of docs/guarantees.md, held against what a device is seen to do.
//!
//! The oracle never looks into the engine or the record, and takes no constant from `limits`. It
//! sees what happens to the device, each process and signal, and when the runner means to wake.
//! Where the rules leave room it keeps two answers: what may happen, and what must.

mod clock;
mod cron;
mod debts;
mod every;
mod processes;
mod writes;

use rota::config::{JobSpec, Timing};
use rota::engine::{Cause, Role, RunId};
use rota::schedule::Zone;
use rota::store::LastRun;
use rota::time::{Span, Uptime};

use crate::world::{Loaded, Process, World};
use clock::Belief;
use debts::Debt;

#[derive(Default)]
pub struct Oracle {
    /// The device has a past that the oracle has not seen, so it cannot say what is due.
    pub is_blind: bool,
    jobs: Vec<Job>,
    zone: Option<Zone>,
    clock: Belief,
    has_runner: bool,
    /// The runner has actions left, so a claim may have been made that no process shows.
    is_amid_actions: bool,
    has_loaded_in_this_boot: bool,
    /// When work in hand gets TERM, and when the runner must be gone.
    stop: Option<(Uptime, Uptime)>,
    /// Runs whose probe or `if` has just said yes.
    continuing: Vec<(RunId, Role)>,
    retries: Vec<processes::Retry>,
    record_may_be_damaged: bool,
    /// Alarms in a row after which the runner found nothing to do.
    idle_wakeups: usize,
    writes: writes::Writes,
    /// How often a run was owed and came, and how often a slot that had run came round again.
    pub promises_kept: u64,
    pub repeats_refused: u64,
}

struct Job {
    spec: JobSpec,
    debt: Option<Debt>,
    /// It was scheduled, with nothing in the way, when the oracle last looked.
    was_watched: bool,
    is_paused: bool,
    cron: cron::Slots,
    every: every::Ticks,
    boot_runs: u32,
    /// A run for this boot has yet to be asked for: of `start: boot`, or of `reapply`.
    awaits_boot_run: bool,
    /// Runs that may have been cut short, and so may be repeated by `rerun`.
    reruns_allowed: u32,
}

impl Job {
    fn is_active(&self) -> bool {
        self.spec.enabled() && !self.is_paused
    }
}

impl Oracle {
    fn job(&mut self, name: &str) -> Option<&mut Job> {
        self.jobs.iter_mut().find(|job| job.spec.name() == name)
    }

    fn spec(&self, name: &str) -> Option<&JobSpec> {
        self.jobs.iter().map(|job| &job.spec).find(|spec| spec.name() == name)
    }

    fn news(&mut self) {
        self.idle_wakeups = 0;
        if self.writes.has_had_rare_jobs || self.record_may_be_damaged {
            self.writes.for_news = 2;
        }
    }

    pub fn booted(&mut self, world: &World) {
        self.clock.booted();
        self.has_loaded_in_this_boot = false;
        self.writes.for_hardware =
            u32::from(world.has_hardware_clock && self.writes.has_had_rare_jobs);
        for job in &mut self.jobs {
            job.cron.booted(world);
            job.every.booted();
            job.boot_runs = 0;
        }
    }

    pub fn stepped(&mut self, world: &World, by: Span) {
        let corrects_a_guess = self.clock.may_be_assumed(world);
        self.clock.stepped(world, by, self.has_runner);
        self.news();
        for job in &mut self.jobs {
            job.cron.stepped(world, &job.spec, by, corrects_a_guess);
            if let Timing::Cron(_) = job.spec.timing() {
                job.was_watched = false;
                job.debt.take_if(|_| by < Span::ZERO);
            }
        }
    }

    pub fn slept(&mut self, world: &World) {
        for job in &mut self.jobs {
            job.was_watched = false;
            // A probe that slept has timed out, and the patience of its run may have too.
            job.debt.take_if(|_| job.spec.needs().next().is_some());
            job.debt
                .iter_mut()
                .filter(|debt| debt.due <= world.now.uptime)
                .for_each(|debt| debt.due = Uptime::MAX);
        }
    }

    pub fn flash_changed(&mut self) {
        self.writes.for_news = 2;
        self.jobs.iter_mut().for_each(|job| job.every.forget());
    }

    pub fn record_lost(&mut self) {
        self.record_may_be_damaged = true;
        for job in &mut self.jobs {
            job.cron.record_lost();
            job.every.forget();
        }
    }

    pub fn runner_started(&mut self, world: &mut World, found: LastRun) {
        let was_tampered_with = self.record_may_be_damaged;
        assert!(found == LastRun::Sound || was_tampered_with, "the last-run record is unreadable");
        self.has_runner = true;
        self.clock.runner_started = world.now.uptime;
        self.news();
        self.record_may_be_damaged = found != LastRun::Sound;
        world.processes.iter_mut().for_each(|process| process.is_outdated = true);
        let survivors = world.processes.iter().filter_map(|process| process.run);
        (self.writes.rare_runs, self.writes.seen) = (survivors.collect(), world.flash.writes);
    }

    pub fn runner_ended(&mut self) {
        (self.has_runner, self.stop) = (false, None);
        self.continuing.clear();
        self.retries.clear();
        self.writes.alarms.clear();
        for job in &mut self.jobs {
            job.debt = None;
            if self.is_amid_actions {
                job.every = every::Ticks::default();
            }
            job.reruns_allowed += 1;
            (job.was_watched, job.awaits_boot_run) = (false, false);
        }
    }

    pub fn loaded(&mut self, world: &mut World, loaded: &Loaded) {
        let is_first = !std::mem::replace(&mut self.has_loaded_in_this_boot, true);
        self.writes.alarms.clear();
        let is_new_zone = self.zone.replace(loaded.zone.clone()).as_ref() != Some(&loaded.zone);
        let mut before = std::mem::take(&mut self.jobs);
        for spec in &loaded.jobs {
            let known = before.iter().position(|job| job.spec.name() == spec.name());
            let mut job = known.map(|index| before.remove(index)).unwrap_or_else(|| Job {
                spec: JobSpec::named(spec.name()),
                debt: None,
                was_watched: false,
                is_paused: false,
                cron: cron::Slots::default(),
                every: every::Ticks::default(),
                boot_runs: 0,
                awaits_boot_run: false,
                reruns_allowed: 0,
            });
            if job.spec != *spec {
                job.cron.changed(&job.spec, spec);
                job.every = every::Ticks::default();
                job.was_watched &= job.cron.is_remembered && job.spec.jitter() == spec.jitter();
                (job.spec, job.debt, job.awaits_boot_run) = (spec.clone(), None, false);
                self.outdated(world, spec.name());
            }
            if is_new_zone {
                job.cron.zone_changed(world);
                job.was_watched = false;
            }
            job.cron.reloaded(&job.spec, &loaded.zone, is_first);
            job.awaits_boot_run |= is_first;
            self.writes.has_had_rare_jobs |= spec.is_rare();
            self.jobs.push(job);
        }
        before.iter().for_each(|removed| self.outdated(world, removed.spec.name()));
        self.news();
    }

    pub fn pauses_changed(&mut self, world: &mut World) {
        self.news();
        for job in &mut self.jobs {
            job.is_paused = world.is_paused(job.spec.name());
        }
    }

    pub fn stopping(&mut self, world: &World, loaded: &Loaded) {
        // A removed job may have had the default. After KILL, what is stuck gets 3 s.
        let grace = loaded.jobs.iter().map(JobSpec::grace).fold(Span::from_secs(10), Span::max);
        let drained = world.now.uptime + loaded.drain;
        self.stop = Some((drained, drained + grace + Span::from_secs(3) + debts::STALLS));
    }

    /// The runner has been told the time.
    pub fn look(&mut self, world: &World, loaded: &Loaded) {
        if self.clock.look(world) {
            self.news();
        }
        for index in 0..self.jobs.len() {
            let is_busy = self.is_busy(self.jobs[index].spec.name(), world);
            let job = &mut self.jobs[index];
            if self.stop.is_some() || !job.is_active() {
                (job.debt, job.was_watched) = (None, false);
                continue;
            }
            match job.spec.timing() {
                Timing::Cron(cron) => {
                    self.repeats_refused +=
                        u64::from(job.look_at_slots(&cron, world, &loaded.zone, &self.clock));
                }
                Timing::Every(period) => job.look_at_ticks(period, world, &self.clock, is_busy),
                Timing::Boot => job.look_at_boot(world),
                _ => {}
            }
            job.forgive_overlap(is_busy);
        }
    }

    pub fn starts(&mut self, world: &World, loaded: &Loaded, process: &Process) {
        let run = process.run.unwrap();
        let before = self.continuing.iter().position(|&(other, _)| other == run);
        let before = before.map(|index| self.continuing.swap_remove(index).1);
        self.check_limits(world, loaded, process, before.is_some());
        let is_first_of_its_try = process.role != Role::Probe && before != Some(Role::Condition);
        if !is_first_of_its_try || !process.is_work() {
            return;
        }
        self.check_backoff(world, process);
        let (clock, writes) = (&self.clock, &mut self.writes);
        let Some(job) = self.jobs.iter_mut().find(|job| job.spec.name() == &*process.job) else {
            return;
        };
        if self.is_blind || process.attempt > 1 || process.cause.is_worker() {
            return;
        }
        writes.for_runs += u32::from(job.spec.is_rare());
        writes.rare_runs.push(run);
        self.promises_kept += u64::from(job.debt.take().is_some());
        match (process.cause, job.spec.timing()) {
            (Cause::Asked, _) => {}
            (Cause::Rerun, _) => {
                let allowed = job.reruns_allowed.checked_sub(1);
                job.reruns_allowed = allowed.expect("a rerun of a run that was not cut short");
            }
            (_, Timing::Cron(cron)) => job.slot_starts(&cron, world, &loaded.zone, process),
            (_, Timing::Every(period)) => job.tick_starts(period, world, clock, process),
            (_, Timing::Boot) => {
                job.boot_runs += 1;
                assert!(job.boot_runs == 1, "{} ran twice in one boot", process.job);
            }
            _ => panic!("{} ran though nothing made it due", process.job),
        }
    }

    pub fn over(&mut self, run: RunId) {
        self.retries.retain(|retry| retry.run != run);
        self.continuing.retain(|&(other, _)| other != run);
        let writes = &mut self.writes;
        let ended = writes.rare_runs.extract_if(.., |other| *other == run).count();
        writes.for_runs += ended as u32 * u32::from(writes.has_had_rare_jobs);
    }

    pub fn acted(&mut self) {
        (self.idle_wakeups, self.is_amid_actions) = (0, true);
    }

    /// A job that waits for the clock or a need may look again and again; no other may.
    pub fn alarm_rang(&mut self, world: &World) {
        let waits = |job: &Job| job.spec.needs().any(|need| world.lacks(need));
        // A slot or tick that comes while its job is held up takes the place of the last, unseen.
        let is_crowded = world.processes.iter().any(Process::is_timed)
            || !self.retries.is_empty()
            || world.processes.len() >= 128;
        if !self.is_blind
            && !is_crowded
            && !self.clock.may_be_awaited(world)
            && !self.jobs.iter().any(waits)
        {
            self.idle_wakeups += 1;
        }
        // Each job may have a deadline that an event has since made needless.
        assert!(self.idle_wakeups <= self.jobs.len() + 2, "it keeps waking with nothing to do");
    }

    /// No action is left, and the runner sleeps until `deadline`.
    pub fn sleeps(&mut self, world: &World, loaded: &Loaded, deadline: Uptime) {
        self.is_amid_actions = false;
        self.jobs.iter_mut().for_each(|job| job.cron.is_planned = job.was_watched);
        assert!(deadline > world.now.uptime, "a deadline is not in the future");
        assert!(
            self.stop.is_none_or(|(_, gone)| world.now.uptime <= gone),
            "a stop does not finish"
        );
        self.check_processes(world, loaded, deadline);
        if !self.is_blind {
            self.check_debts(world, loaded, deadline);
            self.check_writes(world);
        }
    }
}
