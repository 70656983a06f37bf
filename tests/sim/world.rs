//! All that can be seen of a device from outside its runner.

use std::rc::Rc;

use rota::config::{JobSpec, Need};
use rota::engine::{Cause, Exit, Pid, Role, RunId};
use rota::schedule::Zone;
use rota::time::{Now, Span, Uptime, Wall};

use crate::flash::{Flash, Health};

#[derive(Default)]
pub struct World {
    pub now: Now,
    /// How far the device's clock is ahead of the true time.
    pub error: Span,
    pub has_hardware_clock: bool,
    pub is_synchronised: bool,
    /// No `needs` but the clock is met, and `check-sensor` fails.
    pub is_unplugged: bool,
    pub flash: Flash,
    pub has_newer_record: bool,
    pub processes: Vec<Process>,
    pub everything_is_paused: bool,
    pub paused: Vec<String>,
}

/// What the runner was last given to load.
pub struct Loaded {
    pub jobs: Vec<JobSpec>,
    pub zone: Zone,
    pub max_parallel: usize,
    pub drain: Span,
}

/// What jitter is derived from.
pub const DEVICE_ID: u32 = 7;

#[derive(Clone, Debug)]
pub struct Process {
    pub job: Rc<str>,
    pub pid: Pid,
    /// `None` while it has no runner.
    pub run: Option<RunId>,
    pub role: Role,
    pub cause: Cause,
    pub scheduled: Wall,
    pub attempt: u32,
    pub worker: u8,
    pub born: Now,
    pub ends: Uptime,
    pub exit: Exit,
    pub ignores_term: bool,
    /// Stuck in the kernel.
    pub ignores_kill: bool,
    pub had_term: Option<Uptime>,
    pub had_kill: Option<Uptime>,
    /// A worker that something has given the runner cause to replace.
    pub is_outdated: bool,
}

impl Process {
    pub fn is_work(&self) -> bool {
        self.cause != Cause::Hook
    }

    pub fn is_timed(&self) -> bool {
        self.is_work() && !self.cause.is_worker()
    }
}

impl World {
    pub fn true_time(&self) -> Wall {
        self.now.wall - self.error
    }

    pub fn is_paused(&self, job: &str) -> bool {
        self.everything_is_paused || self.paused.iter().any(|paused| paused == job)
    }

    pub fn keeps_state(&self) -> bool {
        self.flash.health == Health::Sound && !self.flash.is_ram && !self.has_newer_record
    }

    pub fn has_sure_clock(&self) -> bool {
        self.is_synchronised && self.has_plausible_clock()
    }

    /// It reads 2026 or later.
    pub fn has_plausible_clock(&self) -> bool {
        self.now.wall >= Wall::from_secs(1_767_225_600)
    }

    pub fn lacks(&self, need: Need<'_>) -> bool {
        if need == Need::Clock { !self.has_sure_clock() } else { self.is_unplugged }
    }

    pub fn work_of(&self, job: &str) -> impl Iterator<Item = &Process> {
        self.processes.iter().filter(move |process| process.is_work() && *process.job == *job)
    }
}
