//! Queues: where messages wait, and feeding them to a job's handlers.
//!
//! Each worker of a queue job is a feeder, a child of the runner that may block on DNS, the network
//! and the disk so that the runner's loop never does.

mod feeder;
mod folder;
mod handlers;
mod intake;
mod pace;
mod redis;
mod report;
mod resident;
mod source;
mod stop;

use std::path::Path;

pub use report::{Failure, Link, Report};
pub use source::DeadAction;

use crate::config::queue_address::{self, Address};
use crate::config::{Environment, JobSpec, Timing};
use crate::error::{Error, Result};
use crate::launch::Launcher;
use crate::limits::{MAX_MESSAGE_BYTES, REDIS_COUNT_PATIENCE, REDIS_PATIENCE};
use crate::site::Site;
use crate::store::is_in_ram;
use crate::time::Span;
use source::{Counts, Source, say};
use stop::Stop;

/// What a feeder is started with.
pub struct Worker<'a> {
    pub job: &'a JobSpec,
    /// From 1.
    pub number: u32,
    /// The job's failures in a row: as a rule, its dead letters since the last success.
    pub streak: u32,
    /// Its `env` also serves the variables in the queue's address.
    pub launcher: &'a mut Launcher,
    /// The config's folder.
    pub folder: &'a Path,
    pub state_dir: &'a Path,
    pub run_dir: &'a Path,
    pub report: &'a mut dyn FnMut(Report),
}

/// Feeds messages to the job's handlers until SIGUSR1 or SIGTERM. Returns an exit code.
///
/// For a forked child whose stdout and stderr are the job's log. Trouble with the queue is reported
/// and waited out; only an address that cannot be used ends it early.
pub fn serve(worker: Worker<'_>) -> i32 {
    let Worker { job, folder, state_dir, run_dir, .. } = worker;
    let stop = match Stop::listening() {
        Ok(stop) => stop,
        Err(cause) => {
            say(format_args!("cannot receive signals: {cause}"));
            return 1;
        }
    };
    let queue = Queue { job, env: &worker.launcher.env, folder, state_dir };
    match queue.open(&stop, Role::Feeder { run_dir }) {
        Ok(source) => {
            feeder::run(worker, source, &stop);
            0
        }
        Err(problem) => {
            say(format_args!("{problem}"));
            (worker.report)(Report::Connection(Link::BadAddress));
            problem.kind() as i32
        }
    }
}

/// A job's queue, with or without a runner.
#[derive(Clone, Copy)]
pub struct Queue<'a> {
    pub job: &'a JobSpec,
    pub env: &'a Environment,
    /// The config's folder.
    pub folder: &'a Path,
    pub state_dir: &'a Path,
}

/// Loads the config and hands over a job's queue: for `push`, `dead` and the library alike.
pub fn with_queue(
    site: &Site,
    name: &str,
    visit: &mut dyn FnMut(Queue<'_>) -> Result<()>,
) -> Result<()> {
    let loaded = site.load_for_producer()?;
    let job = loaded.job(name)?;
    let (folder, state_dir) = (site.folder(), &loaded.places.state_dir);
    let queue = Queue { job, env: &loaded.env, folder, state_dir };
    let on_disk = match queue.address()? {
        Address::Local => {
            site.open_state(&loaded.places, &loaded.settings).map(|_| Some(state_dir.clone()))?
        }
        Address::Dir(path) => Some(folder.join(path)),
        Address::Redis(_) => None,
    };
    if let Some(path) = on_disk.filter(|path| is_in_ram(path)) {
        log::warn!(target: "rota", "{} is in RAM: the queue will not outlast a reboot", path.display());
    }
    visit(queue)
}

/// Who opens a queue.
#[derive(Clone, Copy)]
enum Role<'a> {
    Feeder {
        run_dir: &'a Path,
    },
    /// `status`, which must be quick.
    Observer,
    /// Any program, perhaps one with threads.
    Client,
}

impl Role<'_> {
    /// How long a server may be silent.
    fn patience(self) -> Span {
        if matches!(self, Self::Observer) { REDIS_COUNT_PATIENCE } else { REDIS_PATIENCE }
    }
}

impl Queue<'_> {
    /// Creates nothing, and soon gives up on a server. Forks to look a host name up.
    pub fn counts(&self) -> Result<Counts> {
        Ok(self.open(&Stop::default(), Role::Observer)?.counts()?)
    }

    /// Adds messages in order. They are durable when it returns; past a limit none is added.
    pub fn push(&self, messages: &[&[u8]]) -> Result<()> {
        if messages.iter().any(|message| message.len() > MAX_MESSAGE_BYTES) {
            return Err(Error::failed(
                "a message may be 16 MiB at most: push a file's name instead",
            ));
        }
        Ok(self.open(&Stop::default(), Role::Client)?.push(messages)?)
    }

    /// Returns how many dead letters the action applied to.
    pub fn dead(&self, action: DeadAction<'_>) -> Result<u64> {
        Ok(self.open(&Stop::default(), Role::Client)?.dead(action)?)
    }

    fn address(&self) -> Result<Address> {
        let name = self.job.name();
        let Timing::Queue(written) = self.job.timing() else {
            return Err(Error::invalid(format!("{name} has no queue: give it `queue: local`")));
        };
        let lookup = |name: &str| self.env.get(name).map(String::from).or(std::env::var(name).ok());
        queue_address::parse(written, &lookup).map_err(Error::invalid)
    }

    fn open<'s>(&self, stop: &'s Stop, role: Role<'s>) -> Result<Box<dyn Source + 's>> {
        Ok(match self.address()? {
            Address::Local => Box::new(folder::Local::new(self, stop)),
            Address::Dir(path) => Box::new(folder::Inbox::new(self, &path, stop)?),
            Address::Redis(server) => Box::new(redis::List::new(self.job, server, stop, role)),
        })
    }
}
