//! The loop: tells the engine what has happened, carries out its actions, and sleeps in one `poll`.

mod children;
mod clients;
mod errand;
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
mod watches;

use std::fs::File;
use std::io::{PipeReader, PipeWriter};
use std::os::fd::{AsFd, RawFd};
use std::path::PathBuf;

pub use lifetime::{Options, run};
use sink::sink;

use crate::config::LogTarget;
use crate::engine::{Action, Engine, Pid, Run, Trust};
use crate::launch::Launcher;
use crate::ledger::Ledger;
use crate::limits::LONG_SLEEP;
use crate::limits::{
    LINGER_CHECK, LOOK_AGAIN, MAX_CLIENTS, MAX_PROCESSES, MAX_STREAMS, READS_PER_TURN,
};
use crate::site::{Places, Site};
use crate::store::{Folder, LastRun};
use crate::sys::clock::{self, Alarm};
use crate::sys::pages;
use crate::sys::poll::{self, Interest};
use crate::sys::signals::{Signal, Signals};
use crate::time::{Span, Uptime};

struct Runner {
    pid: Pid,
    site: Site,
    places: Places,
    group: Option<u32>,
    log_override: Option<LogTarget>,
    is_on_fallback: bool,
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
    watches: watches::Watches,
    /// Shared by all children.
    reports: (PipeReader, PipeWriter),
    notifier: Option<notify::Notifier>,
    /// Those of a program that embeds the runner, which its functions keep.
    hosts_descriptors: Vec<RawFd>,

    loading: reload::Chore,
    watching: reload::Chore,
    linger_check: Uptime,
    sync_check: Uptime,
    /// No client is let in before then, since there was no descriptor for the last.
    listen_from: Uptime,
    was_interrupted: bool,
    /// A stop file from before the start that could not be removed.
    stale_stop: Option<PathBuf>,
}

/// The fixed head of the list that is polled; the jobs' pipes and the clients follow.
#[derive(Clone, Copy)]
enum Source {
    Alarm,
    Signals,
    Files,
    Reports,
    Listener,
}

/// The sources above, the log, and two errands.
const FIXED_SOURCES: usize = 8;

type Interests = heapless::Vec<Interest, { FIXED_SOURCES + MAX_STREAMS + MAX_CLIENTS }>;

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
            let mut interests = Interests::new();
            let streams = self.outputs.streams().len();
            self.sleep(&mut interests);
            self.tell_time();
            self.take_events(&interests, streams);
        }
    }

    fn tell_time(&mut self) {
        let now = clock::now();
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
            crate::store::prepare_state_dir(state_dir, self.group)
                .and_then(|()| Folder::open(state_dir))
        });
        let saved = self.last_run.save(disk, self.state_is_in_ram, &mut self.engine);
        self.problems.set_saving(state_dir, saved);
        self.tell_time();
    }

    fn sleep(&mut self, interests: &mut Interests) {
        let now = self.engine.now();
        let (log, log_until) = {
            let mut sink = sink();
            sink.flush();
            (sink.interest(), sink.holds_back_until())
        };
        let listens = self.listen_from <= now.uptime && self.clients.has_room();
        let errand = |chore: &reload::Chore| {
            chore.errand.as_ref().map_or(Interest::NONE, errand::Errand::interest)
        };
        let fixed: [Interest; FIXED_SOURCES] = [
            Interest::readable(self.alarm.as_fd()),
            Interest::readable(self.signals.as_fd()),
            self.watches.interest(),
            Interest::readable(self.reports.0.as_fd()),
            if listens { Interest::readable(self.home.listener.as_fd()) } else { Interest::NONE },
            log,
            errand(&self.loading),
            errand(&self.watching),
        ];
        interests.extend(fixed);

        let mut deadline = self.engine.deadline();
        let mut wake_at = |time: Option<Uptime>| deadline = time.into_iter().chain(deadline).min();
        for stream in self.outputs.streams() {
            let held_until = log_until.max(self.clients.holds_back_until(stream.run, now.uptime));
            let _ = interests.push(if held_until.is_some() {
                Interest::NONE
            } else {
                stream.interest()
            });
            wake_at(held_until);
        }
        interests.extend(self.clients.all().iter().map(clients::Client::interest));
        wake_at(self.loading.deadline());
        wake_at(self.watching.deadline());
        wake_at(self.next_linger_check());
        wake_at(Some(self.listen_from).filter(|&from| from > now.uptime));
        wake_at(self.notifier.as_mut().and_then(|notifier| notifier.feed_watchdog(now.uptime)));

        let is_set = self.alarm_at.replace(deadline) == Some(deadline)
            || self.alarm.set(deadline.map(|at| now.wall_at(at)));
        if !is_set {
            self.alarm_at = None;
        }
        let is_at_rest =
            self.clients.all().is_empty() && self.engine.runs().iter().all(Run::is_worker);
        if is_at_rest && deadline.is_none_or(|at| at - now.uptime >= LONG_SLEEP) {
            self.release_pages();
        }
        poll::wait(interests, (!is_set).then_some(Span::ZERO));
    }

    fn release_pages(&mut self) {
        let (jobs, runs) = self.engine.spare_room();
        pages::release(jobs);
        pages::release(runs);
        while self.children.last().is_some_and(Option::is_none) {
            self.children.pop();
        }
        pages::release(self.children.spare_capacity_mut());
        self.outputs.release_pages();
        sink().release_pages();
        pages::release_stack();
    }

    fn take_events(&mut self, interests: &[Interest], streams: usize) {
        let is_ready = |index: usize| interests.get(index).is_some_and(Interest::is_ready);
        let now = self.engine.now().uptime;
        if is_ready(Source::Alarm as usize) {
            self.alarm.acknowledge();
            self.alarm_at = None;
        }
        // From the end, since one that closes is replaced by the last.
        for index in (0..streams).rev().filter(|index| is_ready(FIXED_SOURCES + index)) {
            self.read_stream(index);
        }
        if sink().holds_back_until().is_some() {
            self.outputs.take_turns();
        }
        if is_ready(Source::Reports as usize) {
            self.read_reports();
        }
        if is_ready(Source::Signals as usize) {
            self.take_signals();
        }
        if is_ready(Source::Files as usize) {
            self.read_changes();
        }
        let first_client = FIXED_SOURCES + streams;
        for index in (first_client..interests.len()).rev().filter(|&index| is_ready(index)) {
            self.serve(index - first_client);
        }
        if is_ready(Source::Listener as usize) && !self.clients.accept(&self.home.listener) {
            self.listen_from = now + LINGER_CHECK;
        }
    }

    fn read_stream(&mut self, index: usize) {
        let (run, now) = (self.outputs.streams()[index].run, self.engine.now().uptime);
        for _ in 0..READS_PER_TURN {
            let is_held =
                sink().holds_back_until().or(self.clients.holds_back_until(run, now)).is_some();
            if is_held || !self.outputs.read(index, &mut |bytes| self.clients.forward(run, bytes)) {
                return;
            }
        }
    }

    fn take_signals(&mut self) {
        while let Some(signal) = self.signals.take() {
            match signal {
                Signal::Child => self.reap(),
                Signal::Hangup => {
                    self.notify(format_args!(
                        "RELOADING=1\nMONOTONIC_USEC={}",
                        clock::monotonic_micros()
                    ));
                    self.reload_now();
                }
                Signal::Terminate => self.stop("on SIGTERM"),
                Signal::Interrupt if std::mem::replace(&mut self.was_interrupted, true) => {
                    self.engine.kill()
                }
                Signal::Interrupt => self.stop("on SIGINT; a second one kills the jobs"),
                _ => {}
            }
        }
    }
}

/// The loaded job whose name has this fingerprint.
fn job_with_key(engine: &Engine, key: u32) -> Option<usize> {
    engine.jobs().iter().position(|job| job.is_loaded() && watches::key_of(job.spec.name()) == key)
}
