//! When the records of rare jobs go to flash, and what is known of that flash.

use super::job::Presence;
use super::{Engine, Job, Mode, Record, backoff};
use crate::limits::SAVE_RETRY;
use crate::time::Uptime;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Storage {
    #[default]
    Durable,
    /// Writes succeed, and are gone at the next boot.
    Volatile,
    /// Read-only, full or broken.
    Failing,
}

#[derive(Default)]
pub(super) struct Saving {
    /// A record differs from what was last written.
    pub wanted: bool,
    state: Storage,
    failures: u32,
    retry_at: Option<Uptime>,
}

impl Saving {
    pub fn is_durable(&self) -> bool {
        self.state == Storage::Durable
    }
}

impl Engine {
    /// What belongs on flash, by job name.
    pub fn records(&self) -> impl Iterator<Item = (&str, &Record)> {
        let is_kept = |job: &&Job| match job.presence {
            Presence::Loaded => job.spec.is_rare(),
            Presence::Removed => false,
            Presence::Recorded => true,
        };
        self.jobs.iter().filter(is_kept).map(|job| (job.spec.name(), &job.memory.record))
    }

    /// The answer to [`super::Action::Save`].
    pub fn saved(&mut self, state: Storage) {
        let saving = &mut self.storage;
        let failed = state == Storage::Failing;
        saving.state = state;
        saving.failures = if failed { saving.failures.saturating_add(1) } else { 0 };
        saving.retry_at =
            failed.then(|| self.now.uptime + backoff(saving.failures, SAVE_RETRY, &mut self.rng));
    }

    /// Asks for a write, as when the last runner may have been unable to make its own.
    pub fn save_soon(&mut self) {
        self.storage.wanted = true;
    }

    pub fn storage(&self) -> Storage {
        self.storage.state
    }

    /// The record, for a change that must reach RAM and, if the job is rare, flash.
    pub(super) fn update_record(&mut self, job: usize) -> &mut Record {
        self.storage.wanted |= self.jobs[job].spec.is_rare();
        &mut self.jobs[job].update().record
    }

    pub(super) fn plan_saving(&mut self) {
        if let Some(retry_at) = self.storage.retry_at
            && (self.reached(retry_at) && self.mode == Mode::Working)
        {
            self.storage.wanted = true;
        }
    }
}
