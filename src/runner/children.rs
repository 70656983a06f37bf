//! The runner's processes, from their start to the engine being told of their end.

use std::io::{self, Read};
use std::os::fd::AsRawFd;

use super::Runner;
use super::spawn::{Message, REPORT_BYTES};
use crate::engine::{Cause, Exit, Fault, Force, Outcome, Pid, Role, RunId, Verdict};
use crate::launch::tree::{Tree, may_have_strays};
use crate::ledger::Survivor;
use crate::limits::{LINGER_CHECK, PIPE_BYTES, SPARE_DESCRIPTORS};
use crate::queue::{Failure, Link, Report};
use crate::sys::signals::{self, Signal};
use crate::sys::{clock, fd, process};
use crate::time::{Span, Uptime};

pub struct Child {
    run: RunId,
    tree: Tree,
    life: Life,
    /// Why it could not become its job, as it reported before it exited.
    fault: Option<Fault>,
    /// A feeder's last word on its queue.
    link: Link,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Life {
    Alive,
    /// A killed runner's child, whose end can only be looked for.
    Adopted,
    /// It has exited, and the rest of its tree must follow.
    Clearing(Exit),
    /// It has exited, and its output is being logged.
    Draining(Exit),
}

impl Child {
    fn new(run: RunId, tree: Tree, life: Life) -> Self {
        Self { run, tree, life, fault: None, link: Link::Connected }
    }
}

impl Runner {
    pub(super) fn start(&mut self, run: RunId, role: Role) {
        let started = self.fork_child(run, role);
        self.engine.started(run, started.unwrap_or_default());
        if let Err(fault) = started {
            self.engine.exited(run, Exit::NeverStarted(fault));
        }
    }

    fn fork_child(&mut self, run: RunId, role: Role) -> Result<Pid, Fault> {
        let place = self.children.iter().position(Option::is_none).unwrap_or(self.children.len());
        if place == self.children.len() {
            self.children.push(None).map_err(|_| Fault::Fork)?;
        }
        let (reader, writer) = self.output_pipe().map_err(|_| Fault::Descriptors)?;
        let born = clock::uptime();
        let pid = process::fork(&mut || self.become_child(run, role, place, born, &writer))
            .map_err(|_| Fault::Fork)?;
        self.children[place] = Some(Child::new(run, Tree::of(pid, born), Life::Alive));
        self.listen_to(run, pid, reader);
        Ok(pid)
    }

    /// Takes on a process that outlived the last runner.
    pub(super) fn adopt(&mut self, Survivor { place, run, tree, output }: Survivor) {
        log::info!("process {} outlived the last runner", tree.leader().0);
        while self.children.len() <= place && self.children.push(None).is_ok() {}
        if let Some(place) = self.children.get_mut(place) {
            *place = Some(Child::new(run, tree, Life::Adopted));
        }
        // With no reader, the next thing that it printed would end it.
        if let Some(reader) = output.reopen_from(tree.leader().0) {
            self.listen_to(run, tree.leader(), reader);
        }
    }

    fn listen_to(&mut self, run: RunId, pid: Pid, output: io::PipeReader) {
        if let Some((_, job)) = self.engine.run(run) {
            self.outputs.add(output, job.spec.name(), pid, run);
        }
    }

    fn output_pipe(&mut self) -> io::Result<(io::PipeReader, io::PipeWriter)> {
        loop {
            match fd::pipe() {
                Ok(pipe) if fd::room_above(&pipe.1.as_raw_fd()) >= SPARE_DESCRIPTORS => {
                    return Ok(pipe);
                }
                _ => {}
            }
            if !self.outputs.hand_off_one() {
                return Err(io::ErrorKind::QuotaExceeded.into());
            }
        }
    }

    /// Into a new ledger.
    pub(super) fn enter_children(&self) {
        for (place, child) in self.children.iter().enumerate() {
            if let Some(child) = child.as_ref().filter(|child| child.tree.leader_is_alive())
                && let Some((run, job)) =
                    self.engine.run(child.run).filter(|it| it.0.work_pid().is_some())
            {
                let output = self.outputs.pipe_of(run.id).unwrap_or_default();
                self.ledger.enter(place, run, job, child.tree.seen_now(), output);
            }
        }
    }

    fn place_of(&self, is_wanted: impl Fn(&Child) -> bool) -> Option<usize> {
        self.children.iter().position(|child| child.as_ref().is_some_and(&is_wanted))
    }

    fn child_of(&self, run: RunId) -> Option<&Child> {
        self.children.iter().flatten().find(|child| child.run == run)
    }

    pub(super) fn signal(&mut self, run: RunId, force: Force) {
        let Some(&Child { tree, life, .. }) = self.child_of(run) else { return };
        match (force, life) {
            (Force::Abandon, _) => {
                log::warn!("process {} or one that it started cannot be killed", tree.leader().0);
                self.conclude(
                    run,
                    if let Life::Clearing(exit) | Life::Draining(exit) = life {
                        exit
                    } else {
                        Exit::Unknown
                    },
                );
            }
            // It ended by itself, so what it left behind is not ours to end.
            (_, Life::Draining(_)) => {}
            (Force::Finish, Life::Alive) => _ = signals::send(tree.leader(), Signal::Finish),
            (Force::Finish, _) if tree.leader_is_alive() => {
                _ = signals::send(tree.leader(), Signal::Finish)
            }
            (Force::Finish, _) => {}
            (Force::Terminate, _) => tree.terminate(),
            (Force::Kill, _) => tree.kill(),
        }
    }

    pub(super) fn measure(&mut self, run: RunId) {
        let bytes = self.child_of(run).map_or(0, |child| child.tree.resident_bytes());
        self.engine.measured(run, bytes);
    }

    /// Collects every child that has exited, orphans included.
    pub(super) fn reap(&mut self) {
        while let Some((pid, exit)) = process::reap() {
            let is_it = |child: &Child| child.life == Life::Alive && child.tree.leader() == pid;
            let Some(place) = self.place_of(is_it) else {
                // It may have been the last of a tree that is being cleared.
                self.linger_check = Uptime::ZERO;
                continue;
            };
            if exit != Exit::SUCCESS || self.is_feeder(place) {
                self.read_reports();
            }
            let fault = self.children[place].as_ref().and_then(|child| child.fault);
            self.leader_exited(place, fault.map_or(exit, Exit::NeverStarted));
        }
    }

    fn is_feeder(&self, place: usize) -> bool {
        let run = self.children[place].as_ref().and_then(|child| self.engine.run(child.run));
        run.is_some_and(|(run, _)| run.cause == Cause::Feeder)
    }

    fn leader_exited(&mut self, place: usize, exit: Exit) {
        let Some(Child { run, tree, life, .. }) = self.children[place] else { return };
        let is_known = |pid| {
            pid != tree.leader() && self.place_of(|child| child.tree.leader() == pid).is_some()
        };
        let left_behind = self.engine.run(run).is_some_and(|(run, _)| run.takes_its_tree_along())
            && (life == Life::Adopted || may_have_strays(&is_known))
            && !tree.is_empty();
        self.engine.lingers(run, left_behind);
        self.outputs.note_exit(run);
        self.set_life(place, if left_behind { Life::Clearing(exit) } else { Life::Draining(exit) });
    }

    fn set_life(&mut self, place: usize, life: Life) {
        if let Some(child) = &mut self.children[place] {
            child.life = life;
        }
    }

    /// Moves on the children whose leader has exited or is not ours.
    pub(super) fn settle_children(&mut self) {
        let now = self.engine.now().uptime;
        let looks = self.linger_check <= now;
        for place in 0..self.children.len() {
            let Some(Child { run, tree, life, .. }) = self.children[place] else { continue };
            match life {
                Life::Adopted if looks && !tree.leader_is_alive() => {
                    self.leader_exited(place, Exit::Unknown)
                }
                Life::Clearing(exit) if looks && tree.is_empty() => {
                    self.outputs.note_exit(run);
                    self.set_life(place, Life::Draining(exit));
                }
                // One may have forked between being found and being killed.
                Life::Clearing(_)
                    if looks
                        && self.engine.run(run).is_some_and(|(run, _)| run.is_being_killed()) =>
                {
                    tree.kill();
                }
                _ => {}
            }
            if let Some(Child { life: Life::Draining(exit), .. }) = self.children[place]
                && !self.outputs.is_owed(run)
            {
                self.conclude(run, exit);
            }
        }
        if looks {
            self.linger_check = now + LINGER_CHECK;
        }
    }

    /// When [`Self::settle_children`] has something to look for.
    pub(super) fn next_linger_check(&self) -> Option<Uptime> {
        self.place_of(|child| matches!(child.life, Life::Adopted | Life::Clearing(_)))
            .map(|_| self.linger_check)
    }

    fn conclude(&mut self, run: RunId, exit: Exit) {
        if let Some(place) = self.place_of(|child| child.run == run) {
            self.children[place] = None;
        }
        self.outputs.release(run);
        self.engine.exited(run, exit);
    }

    /// Takes in what children have to say besides their output.
    pub(super) fn read_reports(&mut self) {
        // As many as a pipe holds, so that a busy feeder cannot keep the loop here.
        for _ in 0..PIPE_BYTES / REPORT_BYTES {
            let mut frame = [0; REPORT_BYTES];
            if (&self.reports.0).read_exact(&mut frame).is_err() {
                return;
            }
            let Ok((pid, message)) = postcard::from_bytes::<(Pid, Message)>(&frame) else {
                continue;
            };
            let Some(child) =
                self.children.iter_mut().flatten().find(|child| child.tree.leader() == pid)
            else {
                continue;
            };
            let (run, now) = (child.run, self.engine.now().wall);
            let verdict = |outcome, exit, pid, duration: Span| Verdict {
                exit,
                duration,
                pid,
                ..Verdict::bare(outcome, now - duration)
            };
            match message {
                Message::Fault(fault) => child.fault = Some(fault),
                Message::Queue(Report::Connection(link)) => child.link = link,
                Message::Queue(Report::Skipped) => self.engine.declined(run),
                // Handlers print through the feeder's pipe, so their lines are filed under its pid.
                Message::Queue(Report::Done { count, duration, .. }) => {
                    self.engine.handled(
                        run,
                        verdict(Outcome::Success, Exit::SUCCESS, pid, duration),
                        count,
                        false,
                    );
                }
                Message::Queue(Report::Failed { failure, duration, dead, .. }) => {
                    let (outcome, exit) = match failure {
                        Failure::TimedOut => (Outcome::Timeout, Exit::Unknown),
                        Failure::Ended(exit) => (Outcome::Failure, exit),
                    };
                    self.engine.handled(run, verdict(outcome, exit, pid, duration), 1, dead);
                }
            }
        }
    }

    /// The position of each job whose feeder cannot use its queue, and why.
    pub(super) fn link_troubles(&self) -> impl Iterator<Item = (usize, Link)> {
        let troubled = self.children.iter().flatten().filter(|child| child.link != Link::Connected);
        troubled.filter_map(|child| Some((self.engine.run(child.run)?.0.job, child.link)))
    }
}
