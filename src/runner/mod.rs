//! The loop: tells the engine what has happened, carries out its actions, and waits for more.

mod children;
mod clients;
mod errand;
mod events;
mod home;
mod lifetime;
mod needs;
mod notify;
mod output;
mod problems;
mod reload;
mod requests;
mod sink;
mod spawn;
mod survey;
mod watches;

use std::fs::File;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::RawFd;
use std::path::PathBuf;

pub use lifetime::{Options, run};
use sink::sink;

use crate::config::LogTarget;
use crate::engine::{Action, Engine, HeadStart, Pid, Trust};
use crate::launch::Launcher;
use crate::ledger::Ledger;
use crate::limits::{LOOK_AGAIN, MAX_PROCESSES};
use crate::site::{Places, Site};
use crate::store::{Folder, LastRun, prepare_state_dir};
use crate::sys::clock::{self, Alarm};
use crate::sys::signals::Signals;
use crate::time::{Now, Span, Uptime};

struct Runner {
    pid: Pid,
    site: Site,
    places: Places,
    group: Option<u32>,
    log_override: Option<LogTarget>,
    is_on_fallback: bool,
    /// Of what was last loaded.
    digest: u32,
    problems: problems::Problems,

    engine: Engine,
    launcher: Launcher,
    /// A place keeps its index, which is that of its cell in the ledger.
    children: Box<heapless::Vec<Option<children::Child>, MAX_PROCESSES>>,
    outputs: output::Outputs,
    clients: clients::Clients,

    home: home::Home,
    ledger: Ledger,
    last_run: LastRun,
    state_is_in_ram: bool,
    _state_lock: Option<File>,

    signals: Signals,
    alarm: Alarm,
    /// What the alarm is set to, if it is known to be set.
    alarm_at: Option<Option<Uptime>>,
    head_start: HeadStart,
    watches: watches::Watches,
    /// Shared by all children.
    reports: (PipeReader, PipeWriter),
    notifier: Option<notify::Notifier>,
    /// Those of a program that embeds the runner, which its functions keep.
    hosts_descriptors: Vec<RawFd>,

    loading: errand::Chore,
    watching: errand::Chore,
    /// When next to look for processes whose end sends no signal.
    linger_check: Uptime,
    /// When next to ask whether the clock is synchronised.
    sync_check: Uptime,
    /// No client is let in before then, since there was no descriptor for the last.
    listen_from: Uptime,
    /// It has had one SIGINT.
    was_interrupted: bool,
    /// A stop file from before the start that could not be removed.
    stale_stop: Option<PathBuf>,
}

impl Runner {
    fn run_loop(&mut self) {
        loop {
            self.tell_time();
            self.tend_chores();
            self.settle_children();
            while let Some(action) = self.engine.next_action() {
                self.perform(action);
            }
            self.announce_quiet();
            if self.engine.has_stopped() {
                return;
            }
            self.await_events();
        }
    }

    /// During a head start the engine's time is ahead, and stands still until the clocks catch up.
    fn engines_time(&self) -> Now {
        let (real, HeadStart { from, until }) = (clock::now(), self.head_start);
        let ahead = if from <= real.uptime { until } else { Uptime::ZERO };
        let uptime = real.uptime.max(ahead).max(self.engine.now().uptime);
        Now { wall: real.wall_at(uptime), uptime }
    }

    fn tell_time(&mut self) {
        let now = self.engines_time();
        let asks =
            self.engine.clock().trust() != Trust::Synchronised && self.sync_check <= now.uptime;
        if asks {
            self.sync_check = now.uptime + Span::from_micros(LOOK_AGAIN.micros() / 2);
        }
        sink().set_time(now.wall, self.engine.zones().get(None).offset_at(now.wall));
        let before = *self.engine.clock();
        self.engine.set_time(now, asks && clock::is_synchronised());
        if *self.engine.clock() != before {
            self.alarm_at = None;
        }
    }

    fn perform(&mut self, action: Action) {
        match action {
            Action::Remember(job) => self.ledger.remember(job, &self.engine.jobs()[job]),
            Action::RememberClock => self.ledger.remember_clock(self.engine.clock()),
            Action::Save => self.save(),
            Action::Start(run, role) => self.start(run, role),
            Action::Signal(run, force) => self.signal(run, force),
            Action::Measure(run) => self.measure(run),
            Action::Over { run, job, verdict } => self.announce_end(run, job, verdict),
        }
    }

    /// The one thing that may stall the loop.
    fn save(&mut self) {
        let state_dir = &self.places.state_dir;
        let disk = Folder::open(state_dir).or_else(|_| {
            prepare_state_dir(state_dir, self.group).and_then(|()| Folder::open(state_dir))
        });
        let saved = self.last_run.save(disk, self.state_is_in_ram, &mut self.engine);
        self.problems.set_saving(state_dir, saved);
        self.tell_time();
    }
}

/// The loaded job whose name has this fingerprint.
fn job_with_key(engine: &Engine, key: u32) -> Option<usize> {
    engine.jobs().iter().position(|job| job.is_loaded() && watches::key_of(job.spec.name()) == key)
}
