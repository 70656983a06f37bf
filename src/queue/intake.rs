//! A feeder's side of its source: what it holds, waiting out trouble, and telling the runner.

use fastrand::Rng;

use super::source::{Batch, Fate, Outcome, Source, say};
use super::stop::Stop;
use super::{Link, Report};
use crate::engine::backoff;
use crate::limits::{BATCH_TIME, LEASE_RENEWAL, REDIS_PATIENCE, REPORT_PERIOD};
use crate::sys::clock::uptime;
use crate::sys::poll::Interest;
use crate::time::{Span, Uptime};

/// A batch, and how far the feeder has got with it.
pub struct Hold<'a> {
    pub batch: &'a Batch,
    pub hand: usize,
    /// Tries that the message in hand has used.
    pub tries: u32,
    /// Whether a further try is under way, which a crash would use up.
    pub is_trying: bool,
    /// When the source must next hear from us.
    pub due: Uptime,
    /// The tries last sent with `Fate::Kept`, since when the message in hand is held alone.
    pub kept: Option<u32>,
    /// The lease ran out, and the message went to another worker.
    pub is_lost: bool,
}

impl<'a> Hold<'a> {
    pub fn new(batch: &'a Batch) -> Self {
        let due = uptime() + BATCH_TIME;
        Self {
            batch,
            hand: 0,
            tries: batch.tries,
            is_trying: false,
            due,
            kept: None,
            is_lost: false,
        }
    }
}

pub struct Intake<'a> {
    source: Box<dyn Source + 'a>,
    stop: &'a Stop,
    report: &'a mut dyn FnMut(Report),
    rng: Rng,
    link: Option<Link>,
    /// Calls to the source that have failed in a row.
    troubles: u32,
    /// The longest wait between such calls.
    recheck: Span,
    /// Messages done and not yet reported.
    tally: Option<Report>,
    reported: Uptime,
}

impl<'a> Intake<'a> {
    pub fn new(
        source: Box<dyn Source + 'a>,
        stop: &'a Stop,
        report: &'a mut dyn FnMut(Report),
        rng: Rng,
        recheck: Span,
    ) -> Self {
        let reported = Uptime::ZERO;
        Self { source, stop, report, rng, link: None, troubles: 0, recheck, tally: None, reported }
    }

    /// `Err` is when to try again.
    pub fn take(&mut self, most: usize) -> Result<Batch, Uptime> {
        let outcome = self.source.take(most);
        self.judge(outcome)
    }

    /// As [`Source::wait`]. `Err` is when to try again.
    pub fn wait(&mut self, also: Interest) -> Result<bool, Uptime> {
        self.flush();
        let outcome = self.source.wait(also);
        self.judge(outcome)
    }

    /// Once a message proves slow: acknowledges those before it, gives back those after it, and
    /// from then on renews the lease. Returns when it is next needed.
    pub fn keep(&mut self, hold: &mut Hold<'_>) -> Uptime {
        let is_at_stake = hold.is_trying && self.stop.terminated().is_none();
        let tries = hold.tries + u32::from(is_at_stake);
        let is_news = hold.kept.map_or(!is_at_stake, |kept| kept != tries);
        if !hold.is_lost && (is_news || uptime() >= hold.due) {
            hold.kept = Some(tries);
            let outcome = self.source.settle(hold.batch, hold.hand, Fate::Kept(tries));
            hold.due = match self.judge(outcome) {
                Ok(is_held) => {
                    note_loss(hold, is_held);
                    uptime() + LEASE_RENEWAL
                }
                Err(again) => again.min(uptime() + LEASE_RENEWAL),
            };
            self.flush();
        }
        if hold.is_lost { Uptime::MAX } else { hold.due }
    }

    /// Lets go of the batch, however long the source is in trouble, unless this worker must end.
    pub fn settle(&mut self, hold: &mut Hold<'_>, fate: Fate) {
        while !hold.is_lost {
            let outcome = self.source.settle(hold.batch, hold.hand, fate);
            let again = match self.judge(outcome) {
                Ok(is_held) => {
                    note_loss(hold, is_held);
                    break;
                }
                Err(again) => again,
            };
            let last = self.stop.finishing().map_or(Uptime::MAX, |since| since + REDIS_PATIENCE);
            if uptime() >= last || self.stop.terminated().is_some() {
                say(format_args!("stopping with a message still held; it will be delivered again"));
                break;
            }
            self.stop.wait(Interest::NONE, Interest::NONE, again.min(last));
        }
        if uptime() - self.reported >= REPORT_PERIOD {
            self.flush();
        }
    }

    pub fn count_done(&mut self, duration: Span) {
        let count = match self.tally {
            Some(Report::Done { count, .. }) => count.saturating_add(1),
            _ => 1,
        };
        self.tally = Some(Report::Done { count, duration });
    }

    pub fn report(&mut self, report: Report) {
        self.flush();
        (self.report)(report);
    }

    pub fn flush(&mut self) {
        if let Some(tally) = self.tally.take() {
            (self.report)(tally);
            self.reported = uptime();
        }
    }

    fn judge<T>(&mut self, outcome: Outcome<T>) -> Result<T, Uptime> {
        let trouble = outcome.as_ref().err();
        self.note_link(trouble.map_or((Link::Connected, ""), |it| (it.link, it.detail.as_str())));
        outcome.map_err(|_| match self.troubles {
            // A server drops idle connections, so the first attempt to reconnect is made at once.
            1 if self.link == Some(Link::Closed) => uptime(),
            troubles => uptime() + backoff(troubles, self.recheck, &mut self.rng),
        })
    }

    fn note_link(&mut self, (link, detail): (Link, &str)) {
        self.troubles = if link == Link::Connected { 0 } else { self.troubles.saturating_add(1) };
        // A wait that a stop cut short says nothing about the server.
        if self.link == Some(link) || (link == Link::Silent && self.stop.finishing().is_some()) {
            return;
        }
        if link != Link::Connected {
            say(format_args!("{detail}; trying again"));
        } else if self.link.is_some() {
            say(format_args!("the queue is available again"));
        }
        self.link = Some(link);
        self.report(Report::Connection(link));
    }
}

fn note_loss(hold: &mut Hold<'_>, is_held: bool) {
    hold.is_lost = !is_held;
    if hold.is_lost {
        say(format_args!("no longer holding the message in hand; it may be delivered twice"));
    }
}
