//! A feeder's signals, noticed by every wait wherever it stands.

use std::cell::Cell;
use std::io;
use std::os::fd::AsFd;

use crate::sys::clock::uptime;
use crate::sys::poll::{self, Interest};
use crate::sys::signals::{Signal, Signals};
use crate::time::Uptime;

/// The default serves one-shot commands, and hears nothing.
#[derive(Default)]
pub struct Stop {
    signals: Option<Signals>,
    finishing: Cell<Option<Uptime>>,
    terminated: Cell<Option<Uptime>>,
    child_ended: Cell<bool>,
}

impl Stop {
    pub fn listening() -> io::Result<Self> {
        Ok(Self { signals: Some(Signals::receive()?), ..Self::default() })
    }

    /// Since when nothing new may be taken.
    pub fn finishing(&self) -> Option<Uptime> {
        self.finishing.get()
    }

    /// When the time for the message in hand ran out.
    pub fn terminated(&self) -> Option<Uptime> {
        self.terminated.get()
    }

    /// Whether a child has ended since the last call.
    pub fn take_child_ended(&self) -> bool {
        self.child_ended.take()
    }

    /// Reads the pending signals.
    pub fn look(&self) {
        let note = |since: &Cell<Option<Uptime>>| since.set(since.get().or(Some(uptime())));
        while let Some(signal) = self.signals.as_ref().and_then(Signals::take) {
            match signal {
                Signal::Child => self.child_ended.set(true),
                Signal::Finish | Signal::Interrupt => note(&self.finishing),
                Signal::Terminate => [&self.finishing, &self.terminated].into_iter().for_each(note),
                _ => {}
            }
        }
    }

    /// Blocks until a signal, the deadline or either interest. True if `main` is ready.
    pub fn wait(&self, main: Interest, also: Interest, deadline: Uptime) -> bool {
        let signals =
            self.signals.as_ref().map_or(Interest::NONE, |s| Interest::readable(s.as_fd()));
        let mut interests = [main, also, signals];
        poll::wait(&mut interests, (deadline != Uptime::MAX).then(|| deadline - uptime()));
        let [main, _, signals] = interests;
        if signals.is_ready() {
            self.look();
        }
        main.is_ready()
    }
}
