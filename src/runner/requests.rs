//! Answering the control socket.

use std::io::Write;
use std::os::fd::AsRawFd;

use super::Runner;
use super::clients::{Awaits, Client};
use super::sink::sink;
use super::watches::key_of;
use crate::config::Key;
use crate::control::status::{Snapshot, find_job};
use crate::control::{Reply, Request};
use crate::engine::{Obstacle, Outcome, Refusal, RunId, Storage, Verdict};
use crate::error::{Error, ErrorKind, Result};
use crate::limits::{MAX_NAME_BYTES, RUNNER_PATIENCE};
use crate::sys::{fd, process};

/// What `trigger --wait` exits with when the job gave no code of its own, as `timeout` does.
const TIMED_OUT: u8 = 124;

impl Runner {
    pub(super) fn serve(&mut self, index: usize) {
        let mut buffer = [0; MAX_NAME_BYTES + 16];
        let Some((mut client, line)) = self.clients.take_request(index, &mut buffer) else {
            return;
        };
        match self.carry_out(&client, line) {
            Ok(None) => {}
            Ok(Some(awaits)) => {
                client.awaits = awaits;
                self.clients.put(client);
                if matches!(awaits, Awaits::Quiet(_) | Awaits::QuietJob(_)) {
                    self.read_flags();
                }
            }
            Err(error) => refuse(&client, &error),
        }
    }

    /// Returns what the client is to wait for, unless it has had its answer.
    fn carry_out(&mut self, client: &Client, line: &[u8]) -> Result<Option<Awaits>> {
        let (request, name) = Request::parse(line)
            .ok_or_else(|| Error::invalid("the runner knows no such request"))?;
        let job = name.map(|name| find_job(&self.engine, name)).transpose()?;
        let named = || job.ok_or_else(|| Error::invalid("the request names no job"));
        if matches!(request, Request::Follow | Request::Settle | Request::SettleOthers)
            && !self.clients.has_room_to_wait()
        {
            return Err(Error::failed(
                "too many commands are waiting on the runner; try again later",
            ));
        }
        match request {
            Request::Status => {
                self.send_status(client, job);
                return Ok(None);
            }
            Request::Trigger | Request::Follow => {
                let job = named()?;
                let run = self.engine.trigger(job).map_err(|refusal| self.explain(job, refusal))?;
                if request == Request::Follow {
                    return Ok(Some(Awaits::Run(run)));
                }
            }
            Request::Restart => {
                let job = named()?;
                self.engine.restart(job).map_err(|refusal| self.explain(job, refusal))?;
            }
            Request::Reload => {
                self.reload_now();
                return Ok(Some(Awaits::NextLoad));
            }
            Request::Pauses => {
                self.read_flags();
                client.send(Reply::Done, self.places.state_dir.as_os_str().as_encoded_bytes());
                return Ok(None);
            }
            Request::Settle => {
                return Ok(Some(name.map(key_of).map_or(Awaits::Quiet(None), Awaits::QuietJob)));
            }
            Request::SettleOthers => {
                return Ok(Some(Awaits::Quiet(name.map(key_of))));
            }
            Request::Stop => {
                self.stop("on request");
                client.send(Reply::Done, &process::own_pid().0.to_le_bytes());
                return Ok(Some(Awaits::Exit));
            }
        }
        client.send(Reply::Done, &[]);
        Ok(None)
    }

    fn explain(&self, job: usize, refusal: Refusal) -> Error {
        let spec = &self.engine.jobs()[job].spec;
        let name = spec.name();
        match refusal {
            Refusal::Stopping => Error::failed("the runner is stopping"),
            Refusal::Disabled => Error::failed(format!("{name} has `enabled: false`")),
            Refusal::HasWorkers if spec.has(Key::Queue) => {
                Error::invalid(format!("{name} runs for each message; use `rota push`"))
            }
            Refusal::HasWorkers => {
                Error::invalid(format!("{name} is kept running; use `rota restart`"))
            }
            Refusal::HasNoWorkers => {
                Error::invalid(format!("{name} has no workers; use `rota trigger`"))
            }
            Refusal::Blocked(obstacle) => {
                Error::failed(format!("{name} was not started: {}", obstacle.explain(spec)))
            }
        }
    }

    /// A child gathers it, since that reads logs and asks servers, and can wait for a slow client.
    fn send_status(&mut self, client: &Client, job: Option<usize>) {
        if self.engine.storage() == Storage::Failing {
            self.save();
        }
        let sent = process::fork(&mut || {
            fd::close_all_but(&[client.socket.as_raw_fd()]);
            let status = self.snapshot(true).status(job).encode();
            let mut socket = &client.socket;
            let sent = (socket.set_nonblocking(false))
                .and_then(|()| socket.set_write_timeout(Some(RUNNER_PATIENCE.to_duration())))
                .and_then(|()| socket.write_all(&Reply::Done.header(status.len())))
                .and_then(|()| socket.write_all(&status));
            i32::from(sent.is_err())
        });
        // When nothing can fork, the status is what says so.
        if sent.is_err() {
            client.send(Reply::Done, &self.snapshot(false).status(job).encode());
        }
    }

    fn snapshot(&self, may_wait: bool) -> Snapshot<'_> {
        Snapshot {
            engine: &self.engine,
            runner: Some(self.pid),
            folder: self.site.folder(),
            state_dir: &self.places.state_dir,
            run_dir: Some(&self.home.path),
            env: &self.launcher.env,
            last_run: self.last_run,
            problems: self.problems.all(&self.places.state_dir),
            lost_lines: sink().lost_lines(),
            link_trouble: Vec::from_iter(self.link_troubles()),
            may_wait,
        }
    }

    /// Tells those who follow a run how it ended.
    pub(super) fn announce_end(&mut self, run: RunId, job: usize, verdict: Verdict) {
        let job = &self.engine.jobs()[job];
        let code = match verdict.outcome {
            Outcome::Success => 0,
            Outcome::Timeout => TIMED_OUT,
            _ => verdict.exit.code().unwrap_or(1).max(1),
        };
        let name = job.spec.name();
        self.clients.answer(&|awaits| awaits == Awaits::Run(run), &|client| {
            let say = |code, text| client.say(Reply::Ended, &[code], text);
            match (verdict.outcome, job.memory.skipped) {
                (Outcome::Skipped, Some(obstacle)) => {
                    say(
                        (obstacle != Obstacle::Condition).into(),
                        format_args!("{name} was skipped: {}", obstacle.explain(&job.spec)),
                    );
                }
                (Outcome::Skipped, None) => say(code, format_args!("{name} did not start")),
                _ if client.has_lost_output => {
                    say(code, format_args!("{name} {verdict}; output was lost to a slow reader"))
                }
                (Outcome::Success, _) => say(code, format_args!("")),
                _ => say(code, format_args!("{name} {verdict}")),
            }
        });
    }

    /// Answers each `pause --wait` whose work has ended.
    pub(super) fn announce_quiet(&mut self) {
        let engine = &self.engine;
        let is_quiet = |awaits| match awaits {
            Awaits::QuietJob(key) => !engine.busy_jobs().any(|job| key_of(job) == key),
            Awaits::Quiet(except) => engine.busy_jobs().all(|job| Some(key_of(job)) == except),
            _ => false,
        };
        self.clients.answer(&is_quiet, &|client| client.send(Reply::Done, &[]));
    }
}

pub(super) fn refuse(client: &Client, error: &Error) {
    let reply = if error.kind() == ErrorKind::Invalid { Reply::Invalid } else { Reply::Failed };
    client.send(reply, error.to_string().as_bytes());
}
