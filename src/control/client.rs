//! What the commands and the library do to a runner, or without one.

use std::ffi::OsString;
use std::io::{self, ErrorKind as IoKind, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use super::protocol::{Reply, Request, with_socket_path};
use super::status::{self, JobStatus, Status};
use crate::config::Draft;
use crate::config::hints::{quoted, unknown_job};
use crate::error::{Error, ErrorKind, Result};
use crate::launch::tree::Tree;
use crate::limits::{EXIT_PATIENCE, MAX_NAME_BYTES, RUNNER_PATIENCE};
use crate::site::flags::{self, PAUSE_NAME, Pauses};
use crate::site::{self, Added, Places, Site};
use crate::store::Folder;
use crate::sys::process::Pid;
use crate::sys::{fd, poll};
use crate::time::{Span, Uptime};

pub struct Control<'a> {
    site: &'a Site,
    places: Places,
    run_dirs: Vec<PathBuf>,
}

impl<'a> Control<'a> {
    /// Works with a broken config too, which is when a runner most needs asking.
    pub fn new(site: &'a Site) -> Self {
        let places = site.places();
        Self { site, run_dirs: site.run_dirs(&places), places }
    }

    /// Where the last runner kept its logs, if there has been one in this boot.
    pub fn run_dir(&self) -> Option<&Path> {
        self.run_dirs.first().map(PathBuf::as_path)
    }

    /// Sends a request, and returns the connection that its replies come on.
    pub fn send(&self, request: Request, job: Option<&str>) -> Result<Connection> {
        if let Some(job) = job.filter(|job| job.len() > MAX_NAME_BYTES || job.contains('/')) {
            return Err(unknown_job(job, &[], "status"));
        }
        let config = self.site.config_path().display();
        let mut trouble =
            Error::new(ErrorKind::NoRunner, format!("no runner is running for {config}"));
        for run_dir in &self.run_dirs {
            let sent =
                with_socket_path(run_dir, |path| UnixStream::connect(path)).and_then(|stream| {
                    fd::send_now(stream.as_fd(), request.line(job).to_string().as_bytes())?;
                    Ok(Connection(stream))
                });
            match sent {
                Ok(connection) => return Ok(connection),
                Err(cause) if cause.kind() == IoKind::PermissionDenied => {
                    trouble = Error::failed(format!(
                        "cannot reach the runner in {}: only its user, root and its control_group may",
                        run_dir.display()
                    ));
                }
                Err(_) => {}
            }
        }
        Err(trouble)
    }

    /// A request that is answered at once.
    pub fn ask(&self, request: Request, job: Option<&str>) -> Result<Vec<u8>> {
        self.send(request, job)?.answer(Some(RUNNER_PATIENCE))
    }

    /// The runner's status or, if there is none, what is stored.
    pub fn status(&self, job: Option<&str>) -> Result<Status> {
        match self.live_status(job) {
            Err(error) if error.kind() == ErrorKind::NoRunner => {
                status::stored(self.site, &self.places, self.run_dir(), job)
            }
            answer => answer,
        }
    }

    pub fn live_status(&self, job: Option<&str>) -> Result<Status> {
        Status::decode(&self.ask(Request::Status, job)?)
    }

    pub fn add(&self, job: Draft, replace: bool) -> Result<Added> {
        let mut added = site::add(self.site, job, replace)?;
        added.warnings.extend(self.announce_change());
        Ok(added)
    }

    /// Returns a warning, if there is one.
    pub fn remove(&self, job: &str) -> Result<Option<String>> {
        site::remove(self.site, job)?;
        let warning = self.announce_change();
        // Or a later job of that name would begin paused.
        let _ = Folder::open(&self.places.state_dir)
            .and_then(|mut state| Pauses::set(&mut state, Some(job), false));
        Ok(warning)
    }

    /// Fails if the config, or the registry, is broken.
    pub fn reload(&self) -> Result<()> {
        let registry_problem = self.ask(Request::Reload, None)?;
        if registry_problem.is_empty() {
            Ok(())
        } else {
            Err(Error::invalid(String::from_utf8_lossy(&registry_problem)))
        }
    }

    /// After a change to the registry: a runner, if there is one, has taken it in when this returns.
    /// The change is durable either way, so trouble is only worth a warning.
    fn announce_change(&self) -> Option<String> {
        let error = self.reload_trouble()?;
        Some(format!("the change is saved, but the runner has not taken it in: {error}"))
    }

    fn reload_trouble(&self) -> Option<Error> {
        self.ask(Request::Reload, None).err().filter(|error| error.kind() != ErrorKind::NoRunner)
    }

    /// With `wait`, returns when no work is in hand.
    pub fn pause(&self, job: Option<&str>, wait: bool) -> Result<()> {
        self.set_paused(job, true)?;
        match (job, self.calling_job().as_deref()) {
            (None, Some(caller)) if wait => {
                self.tell_of_pauses(Request::SettleOthers, Some(caller))
            }
            (_, caller) if wait && (job.is_none() || job != caller) => {
                self.tell_of_pauses(Request::Settle, job)
            }
            _ => self.tell_of_pauses(Request::Pauses, job),
        }
    }

    /// The job of this config that the caller is part of. The runner waits for that job, so the
    /// caller must not wait for it in turn.
    fn calling_job(&self) -> Option<String> {
        let config = std::env::var_os("ROTA_CONFIG")?;
        std::env::var("ROTA_JOB").ok().filter(|_| config == self.site.config_path())
    }

    pub fn resume(&self, job: Option<&str>) -> Result<()> {
        // Or workers would start on the config from before a deploy, only to be replaced.
        if let Some(error) = self.reload_trouble() {
            log::warn!(target: "rota", "{error}");
        }
        let left = Pauses::read(&self.set_paused(job, false)?, &[]);
        if left.everything {
            log::warn!(target: "rota", "all jobs are still paused; `rota resume` ends that");
        }
        for other in
            left.jobs.iter().filter(|other| job.is_none() && self.status(Some(other)).is_ok())
        {
            log::warn!(target: "rota", "job {} stays paused until resumed by name", quoted(other));
        }
        for folder in
            [self.site.folder()].into_iter().chain(self.run_dir()).filter(|_| job.is_none())
        {
            let path = folder.join(PAUSE_NAME);
            flags::lower(&path).map_err(|cause| Error::cannot("remove", &path, cause))?;
        }
        self.tell_of_pauses(Request::Pauses, job)
    }

    /// Returns the state folder. The runner's own counts, since the config may now name another.
    fn set_paused(&self, job: Option<&str>, paused: bool) -> Result<PathBuf> {
        let state_dir = match self.ask(Request::Pauses, job) {
            Ok(path) => PathBuf::from(OsString::from_vec(path)),
            Err(error) if error.kind() == ErrorKind::NoRunner => {
                // Refuses a job, or a config, that does not exist.
                self.status(job)?;
                log::warn!(target: "rota", "{error}; this holds for the next one");
                self.places.state_dir.clone()
            }
            Err(error) => return Err(error),
        };
        if paused || state_dir.exists() {
            let mut state = match Folder::open(&state_dir) {
                Ok(folder) => folder,
                Err(_) => self.site.open_state(&self.places, &self.site.load()?.settings)?,
            };
            Pauses::set(&mut state, job, paused)
                .map_err(|cause| Error::cannot("write to", &state_dir, cause))?;
        }
        Ok(state_dir)
    }

    fn tell_of_pauses(&self, request: Request, job: Option<&str>) -> Result<()> {
        let patience = (request == Request::Pauses).then_some(RUNNER_PATIENCE);
        match self.send(request, job).and_then(|mut connection| connection.answer(patience)) {
            Err(error) if error.kind() != ErrorKind::NoRunner => Err(error),
            Err(_) if request == Request::Settle => {
                match self.status(job)?.jobs.iter().find(|job| !job.pids.is_empty()) {
                    Some(JobStatus { name, .. }) => Err(Error::failed(format!(
                        "{name} has outlived its runner; start one to see to it"
                    ))),
                    None => Ok(()),
                }
            }
            _ => Ok(()),
        }
    }

    /// Returns when the runner is gone.
    pub fn stop(&self) -> Result<()> {
        let mut connection = self.send(Request::Stop, None)?;
        let pid = connection.answer(Some(RUNNER_PATIENCE))?.try_into().map(i32::from_le_bytes);
        if self.calling_job().is_some() {
            return Ok(());
        }
        let _ = connection.next(None);
        // It closes the socket a moment before it exits.
        let runner = Tree::of(Pid(pid.unwrap_or_default()), Uptime::ZERO);
        for _ in (0..EXIT_PATIENCE.millis()).take_while(|_| runner.leader_is_alive()) {
            poll::wait(&mut [], Some(Span::from_millis(1)));
        }
        Ok(())
    }
}

pub struct Connection(UnixStream);

impl Connection {
    /// The next frame. `Failed` and `Invalid` come as errors.
    pub fn next(&mut self, patience: Option<Span>) -> Result<(Reply, Vec<u8>)> {
        match self.read_frame(patience) {
            Ok((Reply::Failed, text)) => Err(Error::failed(String::from_utf8_lossy(&text))),
            Ok((Reply::Invalid, text)) => Err(Error::invalid(String::from_utf8_lossy(&text))),
            Ok(frame) => Ok(frame),
            Err(cause) if cause.kind() == IoKind::WouldBlock => {
                Err(Error::failed(format!("the runner has not answered in {RUNNER_PATIENCE}")))
            }
            Err(_) => Err(Error::new(ErrorKind::NoRunner, "the runner stopped before it answered")),
        }
    }

    pub fn stays_silent_for(&self, span: Span) -> bool {
        !poll::wait(&mut [poll::Interest::readable(self.0.as_fd())], Some(span))
    }

    fn answer(&mut self, patience: Option<Span>) -> Result<Vec<u8>> {
        self.next(patience).map(|(_, bytes)| bytes)
    }

    fn read_frame(&mut self, patience: Option<Span>) -> io::Result<(Reply, Vec<u8>)> {
        self.0.set_read_timeout(patience.map(Span::to_duration))?;
        let mut header = [0; Reply::HEADER_BYTES];
        self.0.read_exact(&mut header)?;
        let (reply, length) = Reply::from_header(header).ok_or(IoKind::InvalidData)?;
        let mut bytes = Vec::new();
        let read = (&self.0).take(length.into()).read_to_end(&mut bytes)?;
        if read == length as usize { Ok((reply, bytes)) } else { Err(IoKind::UnexpectedEof.into()) }
    }
}
