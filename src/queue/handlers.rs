//! The processes that a feeder starts: running one message through a handler, and ending it.

use std::io::{PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsRawFd;
use std::path::Path;

use super::Failure;
use super::resident::{Answer, Pipes};
use super::source::say;
use super::stop::Stop;
use crate::config::{Command, Feed, JobSpec};
use crate::engine::{Exit, Fault, Rejection};
use crate::launch::tree::Tree;
use crate::launch::{self, Invocation, Launcher};
use crate::limits::{
    ANSWER_HINT_DELAY, GIVE_BACK_TIME, MEMORY_CHECK_PERIOD_OF_HANDLER, TREE_CHECK_PERIOD,
};
use crate::sys::clock::{self, uptime};
use crate::sys::fd::{self, Stream};
use crate::sys::poll::Interest;
use crate::sys::process;
use crate::time::Uptime;

/// `EX_TEMPFAIL` of sysexits.h.
const LATER: Exit = Exit::Code(75);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Done,
    Later,
    /// Cut short by a stop.
    Interrupted,
    Failed(Failure),
}

/// Called before each wait, to look after the message in hand. Returns when it is next needed.
pub type Upkeep<'a> = &'a mut dyn FnMut() -> Uptime;

#[derive(Clone, Copy)]
struct Process {
    tree: Tree,
    exit: Option<Exit>,
}

struct Resident {
    process: Process,
    pipes: Pipes,
    answered: u64,
    memory_checked: Uptime,
}

/// Which process is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Which {
    /// A `feed: once` handler.
    Single,
    Condition,
    Resident,
}

pub struct Handlers<'a> {
    job: &'a JobSpec,
    worker: u32,
    launcher: &'a mut Launcher,
    run_dir: &'a Path,
    stop: &'a Stop,
    /// The `feed: once` handler or the `if` command.
    single: Option<Process>,
    resident: Option<Resident>,
    /// A child that cannot become its command says why here.
    faults: Option<(PipeReader, PipeWriter)>,
    /// No resident handler has answered yet, and the log has not said how to.
    owes_hint: bool,
}

impl<'a> Handlers<'a> {
    pub fn new(
        job: &'a JobSpec,
        worker: u32,
        launcher: &'a mut Launcher,
        run_dir: &'a Path,
        stop: &'a Stop,
    ) -> Self {
        Self {
            job,
            worker,
            launcher,
            run_dir,
            stop,
            single: None,
            resident: None,
            faults: None,
            owes_hint: true,
        }
    }

    /// Runs the job's `if`.
    pub fn ask(&mut self, condition: Command<'_>, upkeep: Upkeep<'_>) -> Verdict {
        self.run_single(Which::Condition, condition, &[], 1, upkeep)
    }

    pub fn handle(&mut self, message: &[u8], attempt: u32, upkeep: Upkeep<'_>) -> Verdict {
        let job = self.job;
        if job.feed() == Feed::Once {
            return self.run_single(Which::Single, job.run(), message, attempt, upkeep);
        }
        loop {
            self.replace_if_worn(upkeep);
            if self.stop.finishing().is_some() {
                return Verdict::Interrupted;
            }
            let resident = match self.resident(attempt) {
                Ok(resident) => resident,
                Err(fault) => return never_started(fault),
            };
            let verdict = match resident.pipes.ask(message) {
                Some(answer) => verdict_of(answer),
                None => self.await_verdict(Which::Resident, upkeep),
            };
            let Some(resident) = &mut self.resident else { return verdict };
            let Verdict::Failed(Failure::Ended(exit @ (Exit::Code(_) | Exit::Signal(_)))) = verdict
            else {
                resident.answered += 1;
                self.owes_hint = false;
                return verdict;
            };
            // It was on its way out after its last answer, which is no fault of this message.
            let was_leaving =
                resident.answered > 0 && (exit == Exit::SUCCESS || resident.pipes.is_untouched());
            if was_leaving {
                self.note_exit_between_messages();
            }
            self.end_resident(upkeep);
            if !was_leaving {
                let is_mute = exit == Exit::SUCCESS;
                return if is_mute { Verdict::Failed(Rejection::NoAnswer.into()) } else { verdict };
            }
        }
    }

    /// Starts a `feed: lines` handler ahead of its first message. A fault will show with that one.
    pub fn warm_up(&mut self) {
        if self.job.feed() == Feed::Lines && self.job.condition().is_none() {
            let _ = self.resident(1);
        }
    }

    /// Between messages: ends a resident handler that has exited or has reached a limit.
    pub fn replace_if_worn(&mut self, upkeep: Upkeep<'_>) {
        self.reap();
        let job = self.job;
        let Some(resident) = &mut self.resident else { return };
        let mut is_worn = job.max_messages().is_some_and(|most| resident.answered >= most);
        if let Some(most) = job.max_memory()
            && resident.answered > 0
            && uptime() - resident.memory_checked >= MEMORY_CHECK_PERIOD_OF_HANDLER
        {
            resident.memory_checked = uptime();
            is_worn |= resident.process.tree.resident_bytes() > most;
        }
        if is_worn || resident.process.exit.is_some() {
            self.note_exit_between_messages();
            self.end_resident(upkeep);
        }
    }

    pub fn end_resident(&mut self, upkeep: Upkeep<'_>) {
        if let Some(resident) = &mut self.resident {
            resident.pipes.close_input();
            self.end(Which::Resident, upkeep);
        }
    }

    /// Forwards what an idle resident handler has printed. Returns what tells of more.
    pub fn forward_output(&mut self) -> Interest {
        let Some(resident) = &mut self.resident else { return Interest::NONE };
        resident.pipes.pump();
        resident.pipes.has_output()
    }

    fn note_exit_between_messages(&mut self) {
        let exit = self.resident.as_ref().and_then(|resident| resident.process.exit);
        if let Some(exit) = exit.filter(|&exit| exit != Exit::SUCCESS)
            && self.stop.finishing().is_none()
        {
            say(format_args!("the handler ended between messages: {exit}"));
        }
    }

    fn resident(&mut self, attempt: u32) -> Result<&mut Resident, Fault> {
        if self.resident.is_none() {
            let (pipes, stdout) = Pipes::new().map_err(|_| Fault::Descriptors)?;
            let process = self.start(self.job.run(), attempt, &|| {
                fd::redirect(Stream::Stdin, pipes.stdin())
                    .and_then(|()| fd::redirect(Stream::Stdout, &stdout))
                    .map_err(|_| Fault::Input)
            })?;
            self.resident =
                Some(Resident { process, pipes, answered: 0, memory_checked: Uptime::ZERO });
        }
        self.resident.as_mut().ok_or(Fault::Fork)
    }

    fn run_single(
        &mut self,
        which: Which,
        command: Command<'_>,
        input: &[u8],
        attempt: u32,
        upkeep: Upkeep<'_>,
    ) -> Verdict {
        let run_dir = self.run_dir;
        match self.start(command, attempt, &|| launch::set_input(input, run_dir)) {
            Ok(process) => self.single = Some(process),
            Err(fault) => return never_started(fault),
        }
        self.await_verdict(which, upkeep)
    }

    fn start(
        &mut self,
        command: Command<'_>,
        attempt: u32,
        set_streams: &dyn Fn() -> Result<(), Fault>,
    ) -> Result<Process, Fault> {
        if self.faults.is_none() {
            self.faults = fd::pipe().ok();
        }
        let (_, faults) = self.faults.as_mut().ok_or(Fault::Descriptors)?;
        let Self { job, worker, .. } = *self;
        let now = clock::now();
        let invocation = Invocation {
            job,
            command,
            scheduled: now.wall,
            has_head_start: false,
            attempt,
            worker,
            extra: &[],
        };
        let forked = process::fork(&mut || {
            process::start_session();
            let outcome = set_streams().and_then(|()| {
                if matches!(command, Command::Function(_)) {
                    // No exec will close them, and they hold this worker's locks.
                    fd::close_all_but(&[faults.as_raw_fd()]);
                }
                self.launcher.become_job(&invocation)
            });
            outcome.unwrap_or_else(|fault| {
                if let Ok(bytes) = postcard::to_slice(&fault, &mut [0]) {
                    let _ = faults.write(bytes);
                }
                fault.code().into()
            })
        });
        let pid = forked.map_err(|_| Fault::Fork)?;
        Ok(Process { tree: Tree::branch(pid, now.uptime), exit: None })
    }

    fn await_verdict(&mut self, which: Which, upkeep: Upkeep<'_>) -> Verdict {
        let job = self.job;
        let timeout = job.timeout().map_or(Uptime::MAX, |timeout| uptime() + timeout);
        let mut hint_at = if self.owes_hint && which == Which::Resident {
            timeout.min(uptime() + ANSWER_HINT_DELAY)
        } else {
            Uptime::MAX
        };
        let mut has_waited = false;
        loop {
            let deadline = upkeep();
            self.reap();
            let exit = self.process(which).map_or(Some(Exit::Unknown), |process| process.exit);
            if let Some(Resident { pipes, process, .. }) = &mut self.resident
                && (has_waited || process.exit.is_some())
                && let Some(answer) =
                    if process.exit.is_some() { pipes.drain() } else { pipes.pump() }
            {
                return verdict_of(answer);
            }
            if let Some(exit) = exit {
                return self.verdict_of_exit(which, exit);
            }
            // The runner has sent the handler TERM, and will kill this process too after `grace`.
            let cutoff = self.stop.terminated().map(|since| since + job.grace() - GIVE_BACK_TIME);
            let is_needless = which == Which::Condition && self.stop.finishing().is_some();
            if is_needless || cutoff.is_some_and(|cutoff| uptime() >= cutoff) {
                self.process(which).inspect(|process| process.tree.kill());
                self.resident.take_if(|_| which == Which::Resident);
                return Verdict::Interrupted;
            }
            let now = uptime();
            if now >= hint_at {
                (hint_at, self.owes_hint) = (Uptime::MAX, false);
                say(format_args!(
                    "no answer yet: print `ok`, `later` or `fail` on a line of its own, and flush"
                ));
            }
            if cutoff.is_none() && now >= timeout {
                if which == Which::Resident {
                    self.end_resident(upkeep)
                } else {
                    self.end(which, upkeep)
                }
                return Verdict::Failed(Failure::TimedOut);
            }
            self.wait(deadline.min(hint_at).min(cutoff.unwrap_or(timeout)));
            has_waited = true;
        }
    }

    fn verdict_of_exit(&self, which: Which, exit: Exit) -> Verdict {
        // A TERM that ended the handler has reached this process too.
        self.stop.look();
        match exit {
            Exit::SUCCESS if which != Which::Resident => Verdict::Done,
            _ if self.stop.terminated().is_some() => Verdict::Interrupted,
            LATER => Verdict::Later,
            _ => Verdict::Failed(Failure::Ended(exit)),
        }
    }

    /// TERM to the whole tree, and KILL to what is left after `grace`.
    fn end(&mut self, which: Which, upkeep: Upkeep<'_>) {
        let Some(Process { tree, .. }) = self.process(which) else { return };
        tree.terminate();
        let cutoff = uptime() + self.job.grace();
        loop {
            let deadline = upkeep();
            self.reap();
            self.forward_output();
            let has_exited = self.process(which).is_none_or(|process| process.exit.is_some());
            if has_exited && tree.is_empty() {
                break;
            }
            if uptime() >= cutoff {
                tree.kill();
                break;
            }
            // No signal tells of a grandchild's end.
            let next_look = if has_exited { uptime() + TREE_CHECK_PERIOD } else { cutoff };
            self.wait(deadline.min(cutoff).min(next_look));
        }
        if let Some(mut resident) = self.resident.take_if(|_| which == Which::Resident) {
            resident.pipes.drain();
        }
    }

    fn wait(&self, deadline: Uptime) {
        let pipes = self.resident.as_ref().map(|resident| &resident.pipes);
        let output = pipes.map_or(Interest::NONE, Pipes::has_output);
        self.stop.wait(output, pipes.map_or(Interest::NONE, Pipes::has_room), deadline);
    }

    fn process(&self, which: Which) -> Option<Process> {
        match which {
            Which::Resident => self.resident.as_ref().map(|resident| resident.process),
            Which::Single | Which::Condition => self.single,
        }
    }

    fn reap(&mut self) {
        if !self.stop.take_child_ended() {
            return;
        }
        while let Some((pid, mut exit)) = process::reap() {
            let mut byte = [0];
            if let (Exit::Code(126 | 127), Some((faults, _))) = (exit, &mut self.faults)
                && faults.read_exact(&mut byte).is_ok()
            {
                exit = postcard::from_bytes(&byte).map_or(exit, Exit::NeverStarted);
            }
            let resident = self.resident.as_mut().map(|resident| &mut resident.process);
            for process in [self.single.as_mut(), resident].into_iter().flatten() {
                if process.tree.leader() == pid && process.exit.is_none() {
                    process.exit = Some(exit);
                }
            }
        }
    }
}

fn never_started(fault: Fault) -> Verdict {
    Verdict::Failed(Failure::Ended(Exit::NeverStarted(fault)))
}

fn verdict_of(answer: Answer) -> Verdict {
    match answer {
        Answer::Ok => Verdict::Done,
        Answer::Later => Verdict::Later,
        Answer::Fail => Verdict::Failed(Rejection::AnsweredFail.into()),
    }
}
