//! A job's environment.

use std::ffi::CStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::Invocation;
use crate::config::{Environment, Feed, JobSpec, Texts};
use crate::sys::exec::{List, Strings, inherited_variables, working_folder};
use crate::sys::users::User;

const STANDARD_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const SBIN_FOLDERS: [&str; 3] = ["/usr/local/sbin", "/usr/sbin", "/sbin"];

/// Set here for each run, or meant for the runner alone.
const NEVER_PASSED_ON: [&str; 13] = [
    "PATH",
    "PWD",
    "ROTA_JOB",
    "ROTA_CONFIG",
    "ROTA_SCHEDULED",
    "ROTA_ATTEMPT",
    "ROTA_WORKER",
    "ROTA_OUTCOME",
    "ROTA_EXIT_CODE",
    "ROTA_FAILURES",
    "NOTIFY_SOCKET",
    "WATCHDOG_PID",
    "WATCHDOG_USEC",
];

/// Where variables come from, strongest first. Beneath them lie the runner's own, unless the job
/// runs as another user.
pub struct Layers<'a> {
    pub job: &'a JobSpec,
    env: Texts<'a>,
    dotenv: &'a Environment,
    user: Option<&'a User>,
    inherits: bool,
}

/// The folders in which a job's programs are looked for.
#[derive(Clone, Copy)]
pub struct SearchPath<'a> {
    given: &'a str,
    /// A `PATH` in the job's own `env` is left as it was typed.
    with_sbin: bool,
}

impl<'a> SearchPath<'a> {
    pub fn folders(self) -> impl Iterator<Item = &'a str> {
        let lacks = move |sbin: &&str| self.with_sbin && !self.given.split(':').any(|f| f == *sbin);
        self.given.split(':').chain(SBIN_FOLDERS.into_iter().filter(lacks))
    }
}

impl<'a> Layers<'a> {
    pub fn new(
        job: &'a JobSpec,
        dotenv: &'a Environment,
        user: Option<&'a User>,
        runner: libc::uid_t,
    ) -> Self {
        Self {
            job,
            env: job.env(),
            dotenv,
            user,
            inherits: user.is_none_or(|user| user.uid == runner),
        }
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.own(name).or_else(|| self.dotenv.get(name)).or_else(|| self.of_user(name)).or_else(
            || {
                inherited_variables()
                    .map(CStr::to_bytes)
                    .find(|entry| self.inherits && name_of(entry) == name.as_bytes())
                    .and_then(|entry| str::from_utf8(entry.get(name.len() + 1..)?).ok())
            },
        )
    }

    pub fn search_path(&self) -> SearchPath<'a> {
        let given = self.get("PATH").filter(|path| !path.is_empty()).unwrap_or(STANDARD_PATH);
        SearchPath { given, with_sbin: self.own("PATH").is_none() }
    }

    pub fn write(&self, out: &mut Strings, run: &Invocation<'_>, config_path: &Path) -> List {
        let list = out.begin_list();
        let passes = |entry: &[u8], is_overridden: &dyn Fn(&str) -> bool| {
            let name = str::from_utf8(name_of(entry)).unwrap_or_default();
            !is_overridden(name) && !NEVER_PASSED_ON.contains(&name)
        };
        let in_job = |name: &str| self.own(name).is_some();
        let in_either = |name: &str| in_job(name) || self.dotenv.get(name).is_some();
        let in_any = |name: &str| in_either(name) || self.of_user(name).is_some();
        for entry in
            inherited_variables().filter(|entry| self.inherits && passes(entry.to_bytes(), &in_any))
        {
            out.push_uncopied(entry);
        }
        let from_dotenv = self.dotenv.entries().filter(|entry| passes(entry.as_bytes(), &in_job));
        for entry in
            from_dotenv.chain(self.env.filter(|entry| passes(entry.as_bytes(), &|_| false)))
        {
            out.push(entry.as_bytes());
        }
        for (name, value) in self.user.map(identity).into_iter().flatten() {
            if !in_either(name) {
                out.push_formatted(format_args!("{name}={value}"));
            }
        }

        for (index, folder) in self.search_path().folders().enumerate() {
            out.append(if index == 0 { b"PATH=" } else { b":" });
            out.append(folder.as_bytes());
        }
        out.push(&[]);
        if let Some(folder) = working_folder(&mut [0; 1024]) {
            out.append(b"PWD=");
            out.push(folder);
        }
        out.append(b"ROTA_CONFIG=");
        out.push(config_path.as_os_str().as_bytes());
        out.push_formatted(format_args!("ROTA_JOB={}", self.job.name()));
        out.push_formatted(format_args!("ROTA_SCHEDULED={}", run.scheduled.secs()));
        out.push_formatted(format_args!("ROTA_ATTEMPT={}", run.attempt));
        out.push_formatted(format_args!("ROTA_WORKER={}", run.worker));
        // Or a plain `print("ok")` would stay in Python's buffer, and the queue would stand still.
        if self.job.feed() == Feed::Lines && self.get("PYTHONUNBUFFERED").is_none() {
            out.push(b"PYTHONUNBUFFERED=1");
        }
        for (name, value) in run.extra {
            out.push_formatted(format_args!("{name}={value}"));
        }
        list
    }

    fn of_user(&self, name: &str) -> Option<&'a str> {
        identity(self.user?).into_iter().find(|pair| pair.0 == name).map(|pair| pair.1)
    }

    fn own(&self, name: &str) -> Option<&'a str> {
        self.env.value_of(name)
    }
}

/// The variables that say who a process is.
pub fn identity(user: &User) -> [(&str, &str); 4] {
    [("HOME", &user.home), ("USER", &user.name), ("LOGNAME", &user.name), ("SHELL", &user.shell)]
}

/// Of a `NAME=value` entry.
pub fn name_of(entry: &[u8]) -> &[u8] {
    entry.split(|&byte| byte == b'=').next().unwrap_or_default()
}
