//! The one `poll` in which the runner sleeps, and taking in what has woken it.

use std::os::fd::AsFd;

use super::Runner;
use super::clients::Client;
use super::errand::{Chore, Errand};
use super::sink::sink;
use crate::engine::Run;
use crate::limits::{LINGER_CHECK, LONG_SLEEP, MAX_CLIENTS, MAX_STREAMS, READS_PER_TURN};
use crate::sys::poll::{self, Interest};
use crate::sys::signals::Signal;
use crate::sys::{clock, pages};
use crate::time::{Span, Uptime};

/// The fixed head of the list that is polled; the jobs' pipes and the clients follow.
#[derive(Clone, Copy)]
enum Source {
    Alarm,
    Signals,
    Files,
    Mounts,
    Reports,
    Listener,
}

/// The sources above, the log, and two errands.
const FIXED_SOURCES: usize = 9;

type Interests = heapless::Vec<Interest, { FIXED_SOURCES + MAX_STREAMS + MAX_CLIENTS }>;

impl Runner {
    pub(super) fn await_events(&mut self) {
        let mut interests = Interests::new();
        let streams = self.outputs.streams().len();
        self.sleep(&mut interests);
        self.tell_time();
        self.take_events(&interests, streams);
    }

    fn sleep(&mut self, interests: &mut Interests) {
        let now = self.engine.now();
        let (log, log_until) = {
            let mut sink = sink();
            sink.flush();
            (sink.interest(), sink.holds_back_until())
        };
        let listens = self.listen_from <= now.uptime && self.clients.has_room();
        let errand = |chore: &Chore| chore.errand.as_ref().map_or(Interest::NONE, Errand::interest);
        let fixed: [Interest; FIXED_SOURCES] = [
            Interest::readable(self.alarm.as_fd()),
            Interest::readable(self.signals.as_fd()),
            self.changes_wait_until().map_or(self.watches.interest(), |_| Interest::NONE),
            self.watches.mounts_interest(),
            Interest::readable(self.reports.0.as_fd()),
            if listens { Interest::readable(self.home.listener.as_fd()) } else { Interest::NONE },
            log,
            errand(&self.loading),
            errand(&self.watching),
        ];
        interests.extend(fixed);

        let head_start = self.engine.head_start();
        self.head_start = head_start.unwrap_or_default();
        let mut deadline = head_start.map(|early| early.from).or(self.engine.deadline());
        let mut wake_at = |time: Option<Uptime>| deadline = time.into_iter().chain(deadline).min();
        for stream in self.outputs.streams() {
            let held_until = log_until.max(self.clients.holds_back_until(stream.run, now.uptime));
            let _ = interests.push(if held_until.is_some() {
                Interest::NONE
            } else {
                stream.interest()
            });
            wake_at(held_until);
        }
        interests.extend(self.clients.all().iter().map(Client::interest));
        wake_at(self.loading.deadline());
        wake_at(self.watching.deadline());
        wake_at(self.changes_wait_until());
        wake_at(self.next_linger_check());
        wake_at(Some(self.listen_from).filter(|&from| from > now.uptime));
        wake_at(self.notifier.as_mut().and_then(|notifier| notifier.feed_watchdog(now.uptime)));

        let is_set = self.alarm_at.replace(deadline) == Some(deadline)
            || self.alarm.set(deadline.map(|at| now.wall_at(at)));
        if !is_set {
            self.alarm_at = None;
        }
        let is_at_rest =
            self.clients.all().is_empty() && self.engine.runs().iter().all(Run::is_worker);
        if is_at_rest && deadline.is_none_or(|at| at - now.uptime >= LONG_SLEEP) {
            self.release_pages();
        }
        poll::wait(interests, (!is_set).then_some(Span::ZERO));
    }

    fn release_pages(&mut self) {
        let (jobs, runs) = self.engine.spare_room();
        pages::release(jobs);
        pages::release(runs);
        while self.children.last().is_some_and(Option::is_none) {
            self.children.pop();
        }
        pages::release(self.children.spare_capacity_mut());
        self.outputs.release_pages();
        sink().release_pages();
        pages::release_stack();
    }

    fn take_events(&mut self, interests: &[Interest], streams: usize) {
        let is_ready = |index: usize| interests.get(index).is_some_and(Interest::is_ready);
        let now = self.engine.now().uptime;
        if is_ready(Source::Alarm as usize) {
            self.alarm.acknowledge();
            self.alarm_at = None;
        }
        // From the end, since one that closes is replaced by the last.
        for index in (0..streams).rev().filter(|index| is_ready(FIXED_SOURCES + index)) {
            self.read_stream(index);
        }
        if sink().holds_back_until().is_some() {
            self.outputs.take_turns();
        }
        if is_ready(Source::Reports as usize) {
            self.read_reports();
        }
        if is_ready(Source::Signals as usize) {
            self.take_signals();
        }
        if is_ready(Source::Files as usize) {
            self.read_changes();
        }
        if is_ready(Source::Mounts as usize) {
            self.watching.due = Some(now);
        }
        let first_client = FIXED_SOURCES + streams;
        for index in (first_client..interests.len()).rev().filter(|&index| is_ready(index)) {
            self.serve(index - first_client);
        }
        if is_ready(Source::Listener as usize) && !self.clients.accept(&self.home.listener) {
            self.listen_from = now + LINGER_CHECK;
        }
    }

    fn read_stream(&mut self, index: usize) {
        let (run, now) = (self.outputs.streams()[index].run, self.engine.now().uptime);
        for _ in 0..READS_PER_TURN {
            let is_held =
                sink().holds_back_until().or(self.clients.holds_back_until(run, now)).is_some();
            if is_held || !self.outputs.read(index, &mut |bytes| self.clients.forward(run, bytes)) {
                return;
            }
        }
    }

    fn take_signals(&mut self) {
        while let Some(signal) = self.signals.take() {
            match signal {
                Signal::Child => self.reap(),
                Signal::Hangup => {
                    self.notify(format_args!(
                        "RELOADING=1\nMONOTONIC_USEC={}",
                        clock::monotonic_micros()
                    ));
                    self.reload_now();
                }
                Signal::Terminate => self.stop("on SIGTERM"),
                Signal::Interrupt if std::mem::replace(&mut self.was_interrupted, true) => {
                    self.engine.kill()
                }
                Signal::Interrupt => self.stop("on SIGINT; a second one kills the jobs"),
                _ => {}
            }
        }
    }
}
