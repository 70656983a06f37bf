//! A runner's start, its stop, and the flags that pause it in between.

use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use super::Runner;
use super::clients::Awaits;
use super::home::{self, Home};
use super::notify::Notifier;
use super::output::Outputs;
use super::sink::{self, sink};
use super::survey::Survey;
use super::watches::{Watches, key_of};
use crate::config::{Environment, LogTarget};
use crate::control::Reply;
use crate::control::status::state_problem;
use crate::engine::Storage;
use crate::error::{Error, Result};
use crate::launch::{Functions, Launcher};
use crate::ledger::job_log::JobLogs;
use crate::ledger::{self, Ledger};
use crate::limits::{UNKILLABLE, WATCH_PATIENCE};
use crate::site::Site;
use crate::site::flags::{self, Pauses, STOP_NAME};
use crate::store::{Folder, LastRun};
use crate::sys::clock::{self, Alarm};
use crate::sys::signals::Signals;
use crate::sys::{fd, files, process};
use crate::text::plural;
use crate::time::Uptime;

#[derive(Default)]
pub struct Options {
    /// Start from the last config that loaded if the present one is broken.
    pub fallback: bool,
    /// In place of the config's `log`.
    pub log: Option<LogTarget>,
    pub functions: Option<Functions>,
}

/// Runs a config's jobs until told to stop. It takes over the process's signals and children.
pub fn run(site: Site, options: Options) -> Result<()> {
    sink::install();
    let outcome = Runner::new(site, options).map(|mut runner| {
        runner.run_loop();
        runner.finish();
    });
    sink().finish();
    outcome
}

impl Runner {
    fn new(site: Site, options: Options) -> Result<Self> {
        let mut hosts_descriptors = Vec::new();
        if options.functions.is_some() {
            fd::each_number_in("/proc/self/fd", &mut |fd| hosts_descriptors.push(fd))?;
            // One of them was the listing's own.
            hosts_descriptors
                .retain(|fd| Path::new(&format!("/proc/self/fd/{fd}")).symlink_metadata().is_ok());
        }
        let signals = Signals::receive()?;
        // Set before any clock is read, so that no step goes unseen.
        let alarm = Alarm::new()?;
        process::adopt_orphans();

        let mut errand = Survey::start(&site, options.fallback)?;
        let found = errand.wait(errand.deadline()).unwrap_or_default();
        let survey = Survey::decode(&found)?;
        let (places, group) = (survey.loaded.places.clone(), survey.group);
        // Runners of two users, or two configs, would have a run folder each.
        // One folder that serves as both is locked as the run folder, and would refuse a second lock.
        let is_both = places.run_dir.as_ref() == Some(&places.state_dir);
        let state_lock = if is_both { None } else { home::lock(&site, &places.state_dir)? };
        let home = Home::claim(&site, &places, group)?;
        let cannot = |cause| Error::cannot("use", &home.path, cause);
        let watches = Watches::new().map_err(|cause| {
            Error::failed(format!(
                "cannot watch files: {cause}; raise fs.inotify.max_user_instances"
            ))
        })?;
        sink().direct(options.log.unwrap_or(survey.loaded.settings.log));
        let wall = clock::now().wall;
        sink().set_time(wall, survey.loaded.zones.build()?.get(None).offset_at(wall));

        let recalled = ledger::recall(&places.state_dir, Some(&home.path));
        let mut launcher = Launcher::new(site.config_path(), Environment::default());
        launcher.functions = options.functions;
        let mut runner = Self {
            pid: process::own_pid(),
            group,
            log_override: options.log,
            is_on_fallback: false,
            digest: 0,
            problems: Default::default(),
            launcher,
            children: Box::default(),
            outputs: Outputs::new(JobLogs::open(&home.path).map_err(cannot)?),
            clients: Default::default(),
            ledger: Ledger::open(&home.path, &recalled.engine).map_err(cannot)?,
            engine: recalled.engine,
            last_run: recalled.last_run,
            state_is_in_ram: false,
            _state_lock: state_lock,
            signals,
            alarm,
            alarm_at: None,
            head_start: Default::default(),
            watches,
            reports: fd::pipe()?,
            notifier: Notifier::from_environment(),
            hosts_descriptors,
            loading: Default::default(),
            watching: Default::default(),
            linger_check: Uptime::ZERO,
            sync_check: Uptime::ZERO,
            listen_from: Uptime::ZERO,
            was_interrupted: false,
            stale_stop: None,
            site,
            places,
            home,
        };
        recalled.survivors.into_iter().for_each(|survivor| runner.adopt(survivor));
        runner.begin(survey)?;
        Ok(runner)
    }

    fn begin(&mut self, survey: Survey<'_>) -> Result<()> {
        for path in self.stop_files() {
            match flags::lower(&path) {
                Ok(false) => {}
                Ok(true) => log::info!("removed the stale stop file {}", path.display()),
                Err(cause) => {
                    log::warn!(
                        "ignoring the stale stop file {}, which cannot be removed: {cause}",
                        path.display()
                    );
                    self.stale_stop = Some(path);
                }
            }
        }
        self.apply(survey)?;
        self.check_state();
        if self.watching.due.is_some() {
            self.start_watching();
            let until = clock::uptime() + WATCH_PATIENCE;
            if let Some(bytes) = self.watching.errand.as_mut().and_then(|errand| errand.wait(until))
            {
                self.watching.errand = None;
                self.take_watches(&bytes);
            }
        }
        // A file saved since the first load, and before it was watched, would go unseen.
        self.reload_now();
        self.reap();
        log::info!("running {} from {}", self.job_count(), self.site.config_path().display());
        self.notify_ready();
        Ok(())
    }

    /// Says what is wrong with the state folder, and writes what the last runner could not.
    fn check_state(&mut self) {
        let state_dir = &self.places.state_dir;
        state_problem(state_dir, self.last_run).inspect(|problem| log::warn!("{problem}"));
        let is_saved = Folder::open(state_dir).is_ok_and(|mut folder| {
            files::is_writable(folder.file()) && LastRun::holds(&mut folder, &self.engine)
        });
        if !is_saved {
            self.engine.save_soon();
        }
    }

    fn stop_files(&self) -> [PathBuf; 2] {
        [self.site.folder(), &self.home.path].map(|folder| folder.join(STOP_NAME))
    }

    pub(super) fn read_flags(&mut self) {
        self.stale_stop.take_if(|path| !flags::is_raised(path));
        let is_fresh =
            |path: &PathBuf| flags::is_raised(path) && self.stale_stop.as_ref() != Some(path);
        if self.stop_files().iter().any(is_fresh) {
            self.stop("on the stop file");
        }
        let pauses = Pauses::read(&self.places.state_dir, &[self.site.folder(), &self.home.path]);
        let was_paused = self.engine.is_paused();
        self.engine.set_paused(pauses.everything, &|job| pauses.has(job));
        let waits_in_vain = |awaits| match awaits {
            _ if pauses.everything => false,
            Awaits::QuietJob(key) => !pauses.jobs.iter().any(|job| key_of(job) == key),
            other => matches!(other, Awaits::Quiet(_)),
        };
        self.clients.answer(&waits_in_vain, &|client| {
            client.send(Reply::Failed, b"the pause was ended before the work in hand was");
        });
        if was_paused != pauses.everything {
            self.notify_ready();
        }
    }

    pub(super) fn stop(&mut self, why: &str) {
        if !self.engine.is_stopping() {
            log::info!("stopping {why}");
            let longest = self.engine.longest_stop() + UNKILLABLE + UNKILLABLE;
            self.notify(format_args!(
                "STOPPING=1\nSTATUS=stopping\nEXTEND_TIMEOUT_USEC={}",
                longest.micros()
            ));
            self.engine.stop();
        }
    }

    fn finish(mut self) {
        if self.engine.storage() == Storage::Failing {
            self.save();
        }
        while self.outputs.hand_off_one() {}
        self.ledger.clear_processes();
        for path in self.stop_files() {
            let _ = flags::lower(&path);
        }
        log::info!("stopped");
        sink().finish();
        // In this order: whoever waits in `rota stop` may start the next runner at once.
        self.home.leave();
        drop(self._state_lock);
        drop(self.clients);
    }

    pub(super) fn job_count(&self) -> impl Display + use<> {
        let count = self.engine.jobs().iter().filter(|job| job.is_loaded()).count();
        fmt::from_fn(move |out| write!(out, "{count} job{}", plural(count)))
    }

    pub(super) fn notify(&self, message: fmt::Arguments<'_>) {
        self.notifier.as_ref().inspect(|notifier| notifier.send(message));
    }

    pub(super) fn notify_ready(&self) {
        let remark = match self.problems.config.get().or(self.problems.registry.get()) {
            _ if self.engine.is_stopping() => return,
            Some(_) => "; a file is broken: see `rota status`",
            None if self.engine.is_paused() => ", paused",
            None => "",
        };
        self.notify(format_args!("READY=1\nSTATUS={}{remark}", self.job_count()));
    }
}
