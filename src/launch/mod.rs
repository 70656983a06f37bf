//! Turning a forked child into a job, and ending all that a job started.

mod program;
pub mod tree;
mod variables;

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};

pub use variables::{identity, name_of};

use crate::config::{Command, Environment, JobSpec};
use crate::engine::Fault;
use crate::limits::{CLOCK_READING_NOISE, LONGEST_HEAD_START};
use crate::sys::exec::Strings;
use crate::sys::fd::{self, Stream};
use crate::sys::users::{self, User};
use crate::sys::{clock, process, signals};
use crate::time::Wall;

/// One command of a job, and what it is told about its run.
#[derive(Clone, Copy)]
pub struct Invocation<'a> {
    pub job: &'a JobSpec,
    pub command: Command<'a>,
    pub scheduled: Wall,
    /// It may have been begun just before `scheduled`, and must wait for that.
    pub has_head_start: bool,
    /// From 1.
    pub attempt: u32,
    /// From 1.
    pub worker: u32,
    /// More variables; each name is one of those that `variables` keeps from being inherited.
    pub extra: &'a [(&'a str, &'a dyn Display)],
}

/// Runs the functions of a program that embeds the runner; returns an exit code.
pub type Functions = Box<dyn FnMut(u8) -> i32>;

/// What all jobs of one config are started with.
pub struct Launcher {
    pub config_path: PathBuf,
    pub env: Environment,
    pub functions: Option<Functions>,
}

impl Launcher {
    pub fn new(config_path: &Path, env: Environment) -> Self {
        Self { config_path: config_path.into(), env, functions: None }
    }

    /// For a forked child whose standard streams are in place: takes on the job's priority, user,
    /// folder and variables, and becomes its command. If that fails it says why on stderr.
    /// `Ok` is the exit code of a function.
    pub fn become_job(&mut self, invocation: &Invocation<'_>) -> Result<i32, Fault> {
        let job = invocation.job;
        if let Some(nice) = job.nice() {
            process::set_nice(nice).map_err(|cause| fail(Fault::Nice, &nice, &cause))?;
        }
        let enter = |folder: &Path| {
            std::env::set_current_dir(folder)
                .map_err(|cause| fail(Fault::Folder, &folder.display(), &cause))
        };
        // As the runner, since the job's user may have no way to the config.
        enter(self.folder())?;
        let own_uid = users::effective_uid();
        let user = job.user().map(switch_user).transpose()?.or_else(|| owner_of_home(job));
        let layers = variables::Layers::new(job, &self.env, user.as_ref(), own_uid);
        job_folder(&layers).try_for_each(enter)?;
        let mut strings = Strings::take();
        let variables = layers.write(&mut strings, invocation, &self.config_path);
        signals::unblock_all();
        if invocation.has_head_start {
            clock::await_time(invocation.scheduled, LONGEST_HEAD_START + CLOCK_READING_NOISE);
        }
        if let (Command::Function(index), Some(call)) = (invocation.command, &mut self.functions) {
            strings.install(variables);
            return Ok(call(index));
        }
        Err(program::execute(&mut strings, invocation, variables, layers.search_path()))
    }

    /// The program of a job's `run` that is not on its `PATH` or cannot be executed, if one can tell.
    pub fn missing_program<'a>(&self, job: &'a JobSpec) -> Option<&'a str> {
        let user = job.user().map_or_else(|| owner_of_home(job), users::user_named);
        let layers = variables::Layers::new(job, &self.env, user.as_ref(), users::effective_uid());
        let mut folder = self.folder().to_owned();
        folder.extend(job_folder(&layers));
        program::missing(job, &folder, layers.search_path())
    }

    fn folder(&self) -> &Path {
        self.config_path.parent().unwrap_or(Path::new("/"))
    }
}

/// For a forked child: makes `bytes` its stdin. They lie in a file, so nobody has to feed a pipe.
pub fn set_input(bytes: &[u8], run_dir: &Path) -> Result<(), Fault> {
    let open = || -> io::Result<File> {
        if bytes.is_empty() {
            return File::open("/dev/null");
        }
        let mut file = fd::anonymous_file(run_dir)?;
        file.write_all(bytes)?;
        file.rewind()?;
        Ok(file)
    };
    let redirected = open().and_then(|file| fd::redirect(Stream::Stdin, &file));
    redirected.map_err(|cause| fail(Fault::Input, &"stdin", &cause))
}

/// Starts a `cat` that reads `pipe` to its end and prints nothing, and that outlives the caller.
pub fn discard(pipe: &io::PipeReader) {
    let _ = process::fork(&mut || {
        process::start_session();
        let _ = fd::set_blocking(pipe).and_then(|()| fd::redirect(Stream::Stdin, pipe));
        fd::close_all_but(&[]);
        let _ = std::env::set_current_dir("/");
        if let Ok(null) = File::options().write(true).open("/dev/null") {
            let _ = fd::redirect(Stream::Stdout, &null)
                .and_then(|()| fd::redirect(Stream::Stderr, &null));
        }
        signals::unblock_all();
        let mut strings = Strings::take();
        let (variables, arguments) = (strings.begin_list(), strings.begin_list());
        strings.push(b"cat");
        strings.execute(&["/bin/cat"], arguments, variables);
        1
    });
}

/// The steps from the config's folder to the job's. A leading `~` is the job's home.
fn job_folder<'a>(layers: &variables::Layers<'a>) -> impl Iterator<Item = &'a Path> + use<'a> {
    let dir = layers.job.dir().map(Path::new);
    let from_home = |dir: &'a Path| {
        let below = dir.strip_prefix("~").ok()?;
        Some([Some(Path::new(layers.get("HOME")?)), Some(below)])
    };
    let steps = dir.and_then(from_home).unwrap_or([dir, None]);
    steps.into_iter().flatten().filter(|step| !step.as_os_str().is_empty())
}

/// Whose home a `dir` of `~` means when the job names no user and the runner was given no home:
/// systemd sets no `HOME` for a root service, and procd sets `/`.
fn owner_of_home(job: &JobSpec) -> Option<User> {
    job.dir().filter(|dir| dir.starts_with('~'))?;
    let has_home = std::env::var_os("HOME").is_some_and(|home| home.len() > 1);
    if has_home { None } else { users::user_named(&users::effective_uid().to_string()) }
}

fn switch_user(name: &str) -> Result<User, Fault> {
    let user =
        users::user_named(name).ok_or_else(|| fail(Fault::NoSuchUser, &name, &"create it"))?;
    if user.uid == users::effective_uid() {
        return Ok(user);
    }
    // Or `> /dev/stderr`, which opens the runner's pipe anew, would be refused.
    let _ = fchown(io::stdout(), Some(user.uid), None);
    let _ = fchown(io::stderr(), Some(user.uid), None);
    users::become_user(&user).map_err(|cause| fail(Fault::User, &name, &cause))?;
    Ok(user)
}

fn fail(fault: Fault, subject: &dyn Display, cause: &dyn Display) -> Fault {
    // In one write, so that it is one line among whatever else the pipe carries.
    let _ = io::stderr().write_all(format!("{fault}: {subject}: {cause}\n").as_bytes());
    fault
}
