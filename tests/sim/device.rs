//! A device, and what can happen to it.

use fastrand::Rng;
use rota::config::{self, JobSpec};
use rota::engine::{Clock, Engine, Memory};
use rota::schedule::{Zone, ZoneSource};
use rota::store::LAST_RUN_NAME;
use rota::time::{Now, Span, Uptime, Wall};

use crate::flash::Health;
use crate::oracle::Oracle;
use crate::runner::Runner;
use crate::world::{Loaded, Process, World};

/// How the clock comes up.
#[derive(Clone, Copy, Debug)]
pub struct Boot {
    pub downtime: Span,
    pub reads: Reads,
    /// The uptime at which a time daemon sets it right.
    pub sync_after: Option<Span>,
}

#[derive(Clone, Copy, Debug)]
pub enum Reads {
    /// From a hardware clock that is ahead by so much.
    Hardware(Span),
    /// What it read so long before the power went.
    Stale(Span),
    Exactly(Wall),
}

impl Boot {
    pub const WITH_HARDWARE_CLOCK: Self =
        Self { downtime: Span::MINUTE, reads: Reads::Hardware(Span::ZERO), sync_after: None };
}

/// How a runner ends against its will.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blow {
    Kill,
    PowerCut,
}

/// The ledger in the run folder.
pub type Ram = (Clock, Vec<(String, Memory)>);

pub struct Device {
    pub world: World,
    pub oracle: Oracle,
    pub loaded: Loaded,
    pub next_boot: Boot,
    pub runner: Option<Runner>,
    pub ram: Option<Ram>,
    pub rng: Rng,
    pub sync_at: Option<Uptime>,
    /// When the init system starts a runner, after a blow.
    pub respawn_at: Option<Uptime>,
    /// What strikes when the flash's fuse, or the fuse below, has burnt down.
    pub blow: Blow,
    /// The actions that the runner may still carry out.
    pub fuse: Option<u32>,
    /// How long a write to flash may take.
    pub slowest_write: Span,
    /// Every `run` that was started, with the true time, if a test wants them kept.
    pub history: Option<Vec<(Wall, Process)>>,
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// Time with a runner.
    pub served: Span,
    pub wakeups: u64,
    pub processes: u64,
    pub boots: u64,
    pub blows_within_a_write: u64,
}

impl Device {
    /// Switched off, at that true time.
    pub fn new(config: &str, time: Wall, seed: u64) -> Self {
        Self {
            world: World { now: Now { wall: time, uptime: Uptime::ZERO }, ..World::default() },
            oracle: Oracle::default(),
            loaded: parse(config, Zone::utc()),
            next_boot: Boot::WITH_HARDWARE_CLOCK,
            runner: None,
            ram: None,
            rng: Rng::with_seed(seed),
            sync_at: None,
            respawn_at: None,
            blow: Blow::PowerCut,
            fuse: None,
            slowest_write: Span::ZERO,
            history: None,
            counts: Counts::default(),
        }
    }

    pub fn note(&self, event: std::fmt::Arguments<'_>) {
        let Now { wall, uptime } = self.world.now;
        log::debug!("{} up {}: {event}", self.loaded.zone.rfc3339(wall), uptime - Uptime::ZERO);
    }

    pub fn engine(&mut self) -> &mut Engine {
        &mut self.runner.as_mut().expect("no runner").engine
    }

    /// Cuts the power, if it is on, and comes up as `next_boot` says, with no runner yet.
    pub fn power_cycle(&mut self) {
        self.note(format_args!("power cut, then {:?}", self.next_boot));
        self.kill_runner();
        let (Boot { downtime, reads, sync_after }, world) = (self.next_boot, &mut self.world);
        world.flash.lose_power(&mut self.rng);
        world.processes.clear();
        (self.ram, self.respawn_at) = (None, None);
        let truth = world.true_time() + downtime;
        let wall = match reads {
            Reads::Hardware(error) => truth + error,
            Reads::Stale(by) => (world.now.wall - by).max(Wall::ZERO),
            Reads::Exactly(wall) => wall,
        };
        (world.now, world.error) = (Now { wall, uptime: Uptime::ZERO }, wall - truth);
        world.has_hardware_clock = matches!(reads, Reads::Hardware(_));
        world.is_synchronised = false;
        self.sync_at = sync_after.map(|after| Uptime::ZERO + after);
        self.counts.boots += 1;
        self.oracle.booted(&self.world);
    }

    pub fn reboot(&mut self) {
        self.power_cycle();
        self.start_runner();
    }

    pub fn run_for(&mut self, span: Span) {
        self.run_until(self.world.true_time() + span);
    }

    /// Until that true time.
    pub fn run_until(&mut self, end: Wall) {
        while self.world.true_time() < end {
            self.run_to_next_event(end - self.world.true_time());
        }
    }

    fn run_to_next_event(&mut self, at_most: Span) {
        let now = self.world.now.uptime;
        let deadline = self.runner.as_ref().and_then(|runner| runner.engine.deadline());
        let exit = self.world.processes.iter().map(|process| process.ends).min();
        let events = [deadline, exit, self.sync_at, self.respawn_at].into_iter().flatten();
        let next = events.fold(now + at_most, Uptime::min).max(now);
        self.pass(next - now);
        if self.sync_at.take_if(|at| *at <= next).is_some() {
            self.synchronise();
        } else if self.respawn_at.is_some_and(|at| at <= next) {
            self.start_runner();
        } else if exit.is_some_and(|exit| exit <= next) {
            self.wake(|_| {});
        } else if deadline.is_some_and(|deadline| deadline <= next) {
            self.wake_by_alarm();
        }
    }

    /// Time goes by in which the runner does nothing.
    pub fn pass(&mut self, span: Span) {
        let now = &mut self.world.now;
        *now = Now { wall: now.wall + span, uptime: now.uptime + span };
        if self.runner.is_some() {
            self.counts.served = self.counts.served + span;
        }
        if span > Span::from_secs(30) {
            self.world.flash.write_back();
        }
    }

    pub fn step_clock(&mut self, by: Span) {
        let by = by.max(Wall::ZERO - self.world.now.wall);
        self.note(format_args!("the clock is stepped by {} s", by.secs()));
        self.world.now.wall = self.world.now.wall + by;
        self.world.error = self.world.error + by;
        self.oracle.stepped(&self.world, by);
        self.wake(|_| {});
    }

    /// With no step to make, nothing tells the runner.
    pub fn synchronise(&mut self) {
        self.note(format_args!("the clock is synchronised"));
        self.world.is_synchronised = true;
        if self.world.error != Span::ZERO {
            self.step_clock(Span::ZERO - self.world.error);
        }
    }

    pub fn suspend(&mut self, span: Span) {
        self.note(format_args!("asleep for {span}"));
        self.world.processes.iter_mut().for_each(|process| process.ends = process.ends + span);
        self.pass(span);
        self.oracle.slept(&self.world);
        self.wake(|_| {});
    }

    pub fn edit_config(&mut self, config: &str) {
        self.note(format_args!("the config becomes\n{config}"));
        self.reload(parse(config, self.loaded.zone.clone()));
    }

    pub fn set_zone(&mut self, posix: &str) {
        self.note(format_args!("the zone becomes {posix}"));
        let zone = Zone::new(&ZoneSource::Posix(posix.into())).unwrap();
        self.reload(Loaded { jobs: self.loaded.jobs.clone(), zone, ..self.loaded });
    }

    fn reload(&mut self, loaded: Loaded) {
        self.loaded = loaded;
        self.wake(Self::load);
    }

    /// Of one job, or of everything.
    pub fn set_paused(&mut self, job: Option<&str>, paused: bool) {
        self.note(format_args!("paused {job:?}: {paused}"));
        match job {
            None => self.world.everything_is_paused = paused,
            Some(job) if paused => self.world.paused.push(job.into()),
            Some(job) => self.world.paused.retain(|other| other != job),
        }
        self.wake(Self::read_pauses);
    }

    /// Runs it now or, if it has workers, replaces them.
    pub fn trigger(&mut self, spec: &JobSpec) {
        self.note(format_args!("{} is triggered", spec.name()));
        self.wake(|device| {
            let job = device.engine().find(spec.name()).unwrap();
            if device.engine().restart(job).is_ok() {
                device.oracle.outdated(&mut device.world, spec.name());
            } else {
                let _ = device.engine().trigger(job);
            }
        });
    }

    pub fn set_health(&mut self, health: Health) {
        self.note(format_args!("the flash is {health:?}"));
        self.world.flash.health = health;
        self.oracle.flash_changed();
    }

    /// For the next runner to find, so there must be none now.
    pub fn tamper_with_record(&mut self, tamper: impl FnOnce(&mut Vec<u8>, &mut Rng)) {
        self.respawn_at = None;
        self.note(format_args!("the record is tampered with"));
        let mut bytes = self.world.flash.bytes(LAST_RUN_NAME).unwrap_or_default();
        tamper(&mut bytes, &mut self.rng);
        self.world.has_newer_record = bytes.starts_with(b"rota last-run 2\n");
        self.world.flash.put(LAST_RUN_NAME, bytes);
        self.oracle.record_lost();
    }

    /// SIGTERM, and the wait for the runner to go.
    pub fn stop_runner(&mut self) {
        self.note(format_args!("stop"));
        self.wake(|device| {
            device.oracle.stopping(&device.world, &device.loaded);
            device.engine().stop();
        });
        while self.runner.as_ref().is_some_and(|runner| runner.engine.is_stopping()) {
            self.run_to_next_event(Span::DAY);
        }
    }

    pub fn restart_runner(&mut self) {
        self.stop_runner();
        self.start_runner();
    }
}

fn parse(text: &str, zone: Zone) -> Loaded {
    let config = config::parse(text).unwrap_or_else(|error| panic!("{error}\n{text}"));
    let (max_parallel, drain) = (config.settings.max_parallel, config.settings.drain);
    Loaded { jobs: config.jobs, zone, max_parallel, drain }
}
