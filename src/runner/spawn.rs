//! What a freshly forked child of the runner does to become a probe, a feeder or a command.

use std::fmt::{self, Display};
use std::io::{PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd};

use serde::{Deserialize, Serialize};

use super::{Runner, needs};
use crate::config::Command;
use crate::engine::{Cause, Fault, Job, Role, Run, RunId};
use crate::launch::tree::Tree;
use crate::launch::{self, Invocation};
use crate::ledger::job_log;
use crate::limits::TAIL_LINES;
use crate::queue::{self, Report, Worker};
use crate::sys::fd::{self, PipeId, Stream};
use crate::sys::process;
use crate::sys::signals::{self, Signal};
use crate::time::Uptime;

/// Every message is padded to this, and so is written to the shared pipe in one piece.
pub const REPORT_BYTES: usize = 64;

#[derive(Serialize, Deserialize)]
pub enum Message {
    Fault(Fault),
    Queue(Report),
}

fn report(mut pipe: &PipeWriter, message: &Message) {
    let mut frame = [0; REPORT_BYTES];
    if postcard::to_slice(&(process::own_pid(), message), &mut frame).is_ok() {
        let _ = pipe.write_all(&frame);
    }
}

impl Runner {
    /// Returns an exit code, unless the command is executed.
    pub(super) fn become_child(
        &mut self,
        id: RunId,
        role: Role,
        place: usize,
        born: Uptime,
        output: &PipeWriter,
    ) -> i32 {
        let tree = Tree::begin(born);
        let Some((run, job)) = self.engine.run(id) else { return 1 };
        let Run { cause, worker, .. } = *run;
        if role != Role::Probe && cause != Cause::Hook {
            self.ledger.enter(place, run, job, tree, PipeId::of(output.as_fd()));
        }
        let _ = fd::redirect(Stream::Stdout, output)
            .and_then(|()| fd::redirect(Stream::Stderr, output));
        let command = command_of(run, job, role);
        let reports = &self.reports.1;
        // The lock goes with the rest, so no later runner starts before the entry above is made.
        if let (Command::Function(_), Role::Condition | Role::Main) = (command, role) {
            self.hosts_descriptors.push(reports.as_raw_fd());
            fd::close_all_but(&self.hosts_descriptors);
        } else {
            fd::close_all_but(&[reports.as_raw_fd()]);
        }
        if role == Role::Probe {
            return needs::first_unmet(&job.spec, self.site.folder());
        }

        let run_dir = &self.home.path;
        let outcome = if cause == Cause::Hook {
            let lines = job_log::tail(run_dir, job.spec.name(), run.verdict.pid, TAIL_LINES);
            let tail = lines.iter().fold(String::new(), |tail, line| tail + line + "\n");
            let code =
                fmt::from_fn(|out| run.verdict.exit.code().map_or(Ok(()), |code| code.fmt(out)));
            let extra: [(&str, &dyn Display); 3] = [
                ("ROTA_OUTCOME", &run.verdict.outcome.name()),
                ("ROTA_EXIT_CODE", &code),
                ("ROTA_FAILURES", &run.streak),
            ];
            let invocation = Invocation { extra: &extra, ..invocation(run, job, command) };
            launch::set_input(tail.as_bytes(), run_dir)
                .and_then(|()| self.launcher.become_job(&invocation))
        } else if cause == Cause::Feeder {
            signals::on_parent_death(Signal::Finish);
            launch::set_input(&[], run_dir).map(|()| {
                queue::serve(Worker {
                    job: &job.spec,
                    number: worker.into(),
                    streak: job.memory.record.streak,
                    launcher: &mut self.launcher,
                    folder: self.site.folder(),
                    state_dir: &self.places.state_dir,
                    run_dir,
                    report: &mut |news| report(reports, &Message::Queue(news)),
                })
            })
        } else {
            let input = job.spec.stdin().filter(|_| role == Role::Main).unwrap_or_default();
            launch::set_input(input.as_bytes(), run_dir)
                .and_then(|()| self.launcher.become_job(&invocation(run, job, command)))
        };
        outcome.unwrap_or_else(|fault| {
            report(reports, &Message::Fault(fault));
            fault.code().into()
        })
    }
}

/// A reload may have taken the command away since the engine asked for it.
fn command_of<'a>(run: &Run, job: &'a Job, role: Role) -> Command<'a> {
    let command = match (run.cause, role) {
        (Cause::Hook, _) => job.spec.hook(run.verdict.outcome.is_failure()),
        (_, Role::Condition) => job.spec.condition(),
        _ => Some(job.spec.run()),
    };
    command.unwrap_or(Command::Shell(":"))
}

fn invocation<'a>(run: &Run, job: &'a Job, command: Command<'a>) -> Invocation<'a> {
    let Run { scheduled, attempt, worker, .. } = *run;
    let (job, worker, has_head_start) = (&job.spec, worker.into(), run.cause.is_scheduled());
    Invocation { job, command, scheduled, has_head_start, attempt, worker, extra: &[] }
}
