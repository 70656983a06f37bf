//! The library: the commands as calls, and the runner with functions for jobs.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::config::{Draft, Key};
use crate::control::status::Status;
use crate::control::{Control, Request};
use crate::engine::Fault;
use crate::error::{Error, Result};
use crate::queue::with_queue;
use crate::runner::{self, Options};
use crate::site::Site;
use crate::sys::fd::each_number_in;
use crate::text::ShellWord;

/// One config on this device, and its runner if it has one.
///
/// Each method does what the command of the same name does. Warnings go to the [`log`] facade.
///
/// ```
/// # let folder = tempfile::tempdir_in("target")?;
/// # let config = folder.path().join("rota.yml");
/// # std::fs::write(&config, "jobs: {}")?;
/// use rota::{ErrorKind, Job, Rota};
///
/// let rota = Rota::at(&config)?;
/// rota.add(&Job::new("report").set("cron", "0 7 * * mon").exec(&["./report", "--weekly"]))?;
/// rota.add(&Job::new("mail").set("queue", "local").set("run", "./send-mail"))?;
/// rota.push("mail", b"to: someone@example.com")?;
///
/// let status = rota.status()?;
/// assert_eq!(status.jobs[0].name, "report");
/// assert_eq!(status.jobs[1].queue.as_ref().unwrap().waiting, Some(1));
///
/// // Adding and pushing need no runner. Running a job does.
/// assert_eq!(rota.trigger("report").unwrap_err().kind(), ErrorKind::NoRunner);
/// rota.remove("report")?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct Rota {
    site: Site,
}

impl Rota {
    /// The config that the commands would use: `$ROTA_CONFIG`, `./rota.yml` or `/etc/rota/rota.yml`.
    pub fn find() -> Result<Self> {
        Site::locate(None).map(|site| Self { site })
    }

    /// The config at a path.
    pub fn at(config: impl AsRef<Path>) -> Result<Self> {
        Site::locate(Some(config.as_ref())).map(|site| Self { site })
    }

    /// Registers a job, durably. A name that is taken is an error.
    pub fn add(&self, job: &Job) -> Result<()> {
        self.register(job, false)
    }

    /// Registers a job, in place of a registered one of the same name if there is one.
    pub fn replace(&self, job: &Job) -> Result<()> {
        self.register(job, true)
    }

    /// Removes a registered job. A run of it that is under way finishes.
    pub fn remove(&self, job: &str) -> Result<()> {
        self.control().remove(job).map(|warning| warning.into_iter().for_each(warn))
    }

    /// Has the runner run a job now, as its schedule would.
    pub fn trigger(&self, job: &str) -> Result<()> {
        self.control().ask(Request::Trigger, Some(job)).map(drop)
    }

    /// Adds a message to a job's queue, durably.
    pub fn push(&self, job: &str, message: &[u8]) -> Result<()> {
        with_queue(&self.site, job, &mut |queue| queue.push(&[message]))
    }

    /// The runner's status or, if there is none, what is stored; [`Status::pid`] tells which.
    pub fn status(&self) -> Result<Status> {
        self.control().status(None)
    }

    /// Stops the runner, and returns when it has stopped.
    pub fn stop(&self) -> Result<()> {
        self.control().stop()
    }

    fn register(&self, job: &Job, replace: bool) -> Result<()> {
        self.control()
            .add(job.draft()?, replace)
            .map(|added| added.warnings.into_iter().for_each(warn))
    }

    fn control(&self) -> Control<'_> {
        Control::new(&self.site)
    }
}

fn warn(warning: String) {
    log::warn!("{warning}");
}

/// A job's name and keys. They are checked when it is added.
#[derive(Clone, Debug)]
pub struct Job {
    name: String,
    keys: Vec<(String, String)>,
    program: Vec<String>,
}

impl Job {
    /// With no timing, a job runs every `interval`.
    pub fn new(name: &str) -> Self {
        Self { name: name.into(), keys: Vec::new(), program: Vec::new() }
    }

    /// Sets any key of a config's job, such as `every`, `timeout` or `run` (a line for the shell).
    /// For `needs`, `watch` and `env` (`NAME=value`), each call adds an item.
    #[must_use]
    pub fn set(mut self, key: &str, value: &str) -> Self {
        self.keys.push((key.into(), value.into()));
        self
    }

    /// Sets `run` to a program and its arguments, which no shell will see.
    #[must_use]
    pub fn exec(self, words: &[&str]) -> Self {
        Self { program: words.iter().map(|&word| word.into()).collect(), ..self }
    }

    fn draft(&self) -> Result<Draft> {
        let keys: Vec<(&str, &str)> =
            self.keys.iter().map(|(key, value)| (&**key, &**value)).collect();
        let mut draft = Draft::with_keys(&self.name, &keys)?;
        match self.program.iter().map(String::as_str).collect::<Vec<_>>().as_slice() {
            [] => {}
            // A command of one word goes to the shell.
            [program] => draft.set(Key::Run, &format!("exec {}", ShellWord(program))),
            words => draft.set_command(Key::Run, words),
        }
        Ok(draft)
    }
}

/// Work that a program schedules in a [`Runner`] of its own.
///
/// Each call is made in a fresh fork of the program, with the job's user, folder and variables. A
/// panic or a leak ends with it, and so does any change to `self`. What it prints is the job's output.
pub trait Process {
    /// Asked before each run, as `if` is: `false` skips the run.
    fn can_run(&mut self) -> bool {
        true
    }

    /// An error or a panic is a failed run.
    fn run(&mut self) -> std::result::Result<(), Box<dyn std::error::Error>>;
}

/// The runner of `rota run`, inside a program, with that program's functions among its jobs.
///
/// ```standalone_crate
/// # let folder = tempfile::tempdir_in("target")?;
/// # let config = folder.path().join("rota.yml");
/// # std::fs::write(&config, "jobs: {}")?;
/// use rota::{Job, Process, Rota, Runner};
///
/// struct Sensor;
///
/// impl Process for Sensor {
///     fn can_run(&mut self) -> bool {
///         std::path::Path::new("/proc/loadavg").exists()
///     }
///
///     fn run(&mut self) -> Result<(), Box<dyn std::error::Error>> {
///         std::fs::write("reading", std::fs::read("/proc/loadavg")?)?;
///         // One reading is enough for an example.
///         Ok(std::fs::write("stop", "")?)
///     }
/// }
///
/// let rota = Rota::at(&config)?;
/// Runner::new(&rota).schedule(Job::new("sensor").set("every", "10s"), Sensor).run()?;
/// assert!(folder.path().join("reading").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Runner {
    site: Site,
    jobs: Vec<Job>,
    processes: Vec<Box<dyn Process>>,
}

impl Runner {
    /// It runs the config's and the registry's jobs too.
    pub fn new(rota: &Rota) -> Self {
        Self { site: rota.site.clone(), jobs: Vec::new(), processes: Vec::new() }
    }

    /// Adds a job whose `if` and `run` are `process`; up to 128 of them.
    #[must_use]
    pub fn schedule(mut self, job: Job, process: impl Process + 'static) -> Self {
        self.jobs.push(job);
        self.processes.push(Box::new(process));
        self
    }

    /// Runs the jobs until told to stop.
    ///
    /// It takes over the program's signals and reaps all of its children, for good. The program must
    /// have no other thread, since a fork would copy that thread's locks in whatever state they were.
    pub fn run(self) -> Result<()> {
        let Self { mut site, jobs, mut processes } = self;
        let mut threads = 0;
        if each_number_in("/proc/self/task", &mut |_| threads += 1).is_ok() && threads > 1 {
            return Err(Error::invalid(
                "the runner needs a program with one thread; start it before any other",
            ));
        }
        for (index, job) in jobs.iter().enumerate() {
            let first = u8::try_from(2 * index).map_err(|_| {
                Error::invalid(format!("{} is process 129 of at most 128", job.name))
            })?;
            let mut draft = job.draft()?;
            draft.set_function(Key::If, first);
            draft.set_function(Key::Run, first + 1);
            site.embed(draft);
        }
        // Or every fork would print what is waiting there.
        let _ = std::io::stdout().flush();
        let call = move |function: u8| {
            let code = processes
                .get_mut(usize::from(function / 2))
                .map_or(1, |process| call(&mut **process, function.is_multiple_of(2)));
            let _ = std::io::stdout().flush();
            code
        };
        runner::run(site, Options { functions: Some(Box::new(call)), ..Options::default() })
    }
}

/// Returns an exit code.
fn call(process: &mut dyn Process, asks: bool) -> i32 {
    if asks {
        // A condition that breaks down has not said no.
        let answer = catch_unwind(AssertUnwindSafe(|| process.can_run()));
        return answer.map_or(Fault::NotExecutable.code().into(), |can_run| (!can_run).into());
    }
    process.run().inspect_err(|error| _ = writeln!(std::io::stderr(), "{error}")).is_err().into()
}
