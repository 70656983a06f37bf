//! Noticing when the config is to be read again, and taking it in.

use super::clients::{Awaits, Client};
use super::errand::Errand;
use super::home::Home;
use super::requests::refuse;
use super::sink::sink;
use super::survey::Survey;
use super::watches::{Meaning, OfJobs};
use super::{Runner, job_with_key};
use crate::config::Timing;
use crate::control::Reply;
use crate::engine::Setup;
use crate::error::{Error, Result};
use crate::ledger::Ledger;
use crate::ledger::job_log::JobLogs;
use crate::limits::{CHANGES_BEFORE_LOAD, RELOAD_AFTER_RENAME, RELOAD_AFTER_SAVE, WATCH_PATIENCE};
use crate::site::Loaded;
use crate::time::{Span, Uptime};

impl Runner {
    pub(super) fn reload_now(&mut self) {
        self.loading.due = Some(Uptime::ZERO);
    }

    /// While a child sets up watches, what they report cannot be told apart yet, and is left unread.
    pub(super) fn changes_wait_until(&self) -> Option<Uptime> {
        let until = self.watching.errand.as_ref()?.started + WATCH_PATIENCE;
        (until > self.engine.now().uptime).then_some(until)
    }

    /// Takes in one bufferful of changes to files. False if there were none.
    pub(super) fn read_changes(&mut self) -> bool {
        if self.changes_wait_until().is_some() {
            return false;
        }
        let (now, mut flags_changed) = (self.engine.now().uptime, false);
        let Self { watches, loading, watching, engine, .. } = self;
        // The last event decides, unless someone has asked for a reload outright.
        let mut reload_in = |wait: Span| {
            loading.due = loading.due.filter(|&due| due == Uptime::ZERO).or(Some(now + wait))
        };
        let any = watches.read(&mut |meaning| {
            match meaning {
                Meaning::Saved => reload_in(RELOAD_AFTER_SAVE),
                Meaning::Renamed => reload_in(RELOAD_AFTER_RENAME),
                Meaning::Flags => flags_changed = true,
                Meaning::Changed(key) | Meaning::Replaced(key) => {
                    job_with_key(engine, key).into_iter().for_each(|job| engine.changed(job));
                }
                Meaning::Nearer => {}
                Meaning::Overflow => (0..engine.jobs().len()).for_each(|job| engine.changed(job)),
            }
            if matches!(meaning, Meaning::Replaced(_) | Meaning::Nearer | Meaning::Overflow) {
                watching.due = Some(now);
            }
        });
        if flags_changed {
            self.read_flags();
        }
        any
    }

    /// Collects the errands that are done, and starts those that are due.
    pub(super) fn tend_chores(&mut self) {
        let now = self.engine.now().uptime;
        if let Some(bytes) = self.loading.collect() {
            self.reloaded(Survey::decode(&bytes));
        }
        if let Some(bytes) = self.watching.collect() {
            self.take_watches(&bytes);
        }
        if self.loading.is_due(now) {
            // Changes up to here are covered by this load, and any later one sets off another.
            self.watches.watch_own(&self.site, &self.places.state_dir, &self.home.path);
            (0..CHANGES_BEFORE_LOAD).all(|_| self.read_changes());
            self.loading.begin(Survey::start(&self.site, self.is_on_fallback), now);
            if self.loading.errand.is_some() {
                self.clients.begin_load();
            }
        }
        if self.watching.is_due(now) {
            self.start_watching();
        }
        let is_answerable = |client: &Client| client.awaits == Awaits::ThisLoad;
        if self.loading.errand.is_none()
            && self.watching.errand.is_none()
            && self.clients.all().iter().any(is_answerable)
        {
            let problem = self.problems.config.get().map(Error::invalid);
            self.clients.answer(&|awaits| awaits == Awaits::ThisLoad, &|client| match &problem {
                Some(problem) => refuse(client, problem),
                None => client
                    .send(Reply::Done, self.problems.registry.get().unwrap_or_default().as_bytes()),
            });
        }
    }

    pub(super) fn start_watching(&mut self) {
        let find =
            || postcard::to_allocvec(&self.watches.find_for_jobs(&self.engine, self.site.folder()));
        let errand = Errand::start(Some(self.watches.descriptor()), &find);
        self.watching.begin(errand, self.engine.now().uptime);
    }

    pub(super) fn take_watches(&mut self, bytes: &[u8]) {
        let (engine, problem) = (&mut self.engine, &mut self.problems.watching);
        let unseen = "changes under `watch` may go unseen";
        let Ok(mut found) = postcard::from_bytes::<OfJobs>(bytes) else {
            return problem.set(unseen, Some("a path hangs; reload when it answers"));
        };
        let trouble = std::mem::take(&mut found.trouble);
        problem.set(unseen, Some(trouble.trim_ascii_end()).filter(|lines| !lines.is_empty()));
        self.watches.set_for_jobs(found, &mut |key| {
            job_with_key(engine, key).into_iter().for_each(|job| engine.changed(job));
        });
    }

    fn reloaded(&mut self, survey: Result<Survey<'_>>) {
        let applied = survey.and_then(|survey| {
            if survey.loaded.places.are_the_same_as(&self.places) && survey.group == self.group {
                return self.apply(survey);
            }
            let hint = match survey.config_path() == self.site.config_path() {
                true => "",
                false => "; to follow a link from release to release, set a state_dir outside them",
            };
            Err(Error::invalid(format!(
                "{}: a new state_dir, run_dir or control_group needs a restart of the runner{hint}",
                survey.config_path().display()
            )))
        });
        match applied {
            Ok(true) => log::info!("reloaded: {}", self.job_count()),
            Ok(false) => {}
            Err(problem) => self.problems.config.set(
                "the config is not loaded; the jobs run as before",
                Some(&problem.to_string()),
            ),
        }
        if !self.home.is_there() {
            self.move_back_in();
        }
        self.notify_ready();
    }

    /// Returns whether anything that a person would notice has changed.
    pub(super) fn apply(&mut self, survey: Survey<'_>) -> Result<bool> {
        if survey.config_path() != self.site.config_path() {
            self.follow_link(&survey);
        }
        let Survey { loaded, jobs: mut encoded, digest, state_is_in_ram, .. } = survey;
        let Loaded { settings, env, device, warnings, config_problem, registry_problem, .. } =
            loaded;
        let zones = loaded.zones.build()?;
        let mut jobs = std::iter::from_fn(|| {
            let job;
            (job, encoded) = postcard::take_from_bytes(encoded).ok()?;
            Some(job)
        });
        let changed = std::mem::replace(&mut self.digest, digest) != digest
            || (self.problems.config.get().is_some() && config_problem.is_none());

        sink().direct(self.log_override.unwrap_or(settings.log));
        if changed {
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
        }
        self.problems.config.set(
            "the config is broken; running the last one that loaded",
            config_problem.as_deref(),
        );
        self.problems.registry.set(
            "the registry is broken, and not all of its jobs are loaded",
            registry_problem.as_deref(),
        );
        self.is_on_fallback = config_problem.is_some();
        self.state_is_in_ram = state_is_in_ram;
        self.launcher.env = env;
        self.tell_time();
        let is_complete = registry_problem.is_none() && config_problem.is_none();
        self.engine.load(Setup {
            jobs: &mut jobs,
            settings: &settings,
            zones,
            device,
            first_registered: loaded.first_registered,
            is_complete,
        });

        let (engine, run_dir) = (&self.engine, &self.home.path);
        let _ = self.ledger.rewrite(run_dir, engine);
        self.outputs.logs.tidy(run_dir, engine.jobs().len(), &|name| {
            engine.jobs().iter().any(|job| job.spec.name() == name)
        });
        let has_watches =
            engine.jobs().iter().any(|job| matches!(job.spec.timing(), Timing::Watch(_)));
        if self.watches.prepare_for_jobs(has_watches) {
            self.watching.due = Some(Uptime::ZERO);
        }
        self.read_flags();
        Ok(changed)
    }

    /// A deploy has pointed a link in the config's path elsewhere.
    fn follow_link(&mut self, survey: &Survey<'_>) {
        log::info!("the config is now {}", survey.config_path().display());
        self.site.move_to(survey.config_path().into());
        self.launcher.config_path = survey.config_path().into();
        self.places = survey.loaded.places.clone();
        // So that the runner is found by its new path, and the files there are watched.
        let _ = self.site.make_default_run_dir();
        self.reload_now();
    }

    /// A cleaner of temporary files has taken the run folder, and with it all means of control.
    fn move_back_in(&mut self) {
        self.home.unlock();
        let moved = Home::claim(&self.site, &self.places, self.group).and_then(|home| {
            self.outputs.logs = JobLogs::open(&home.path)?;
            self.ledger = Ledger::open(&home.path, &self.engine)?;
            self.home = home;
            self.enter_children();
            Ok(())
        });
        match moved {
            Ok(()) => self.reload_now(),
            Err(problem) => log::warn!("{problem}"),
        }
    }
}
