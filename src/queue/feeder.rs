//! Delivery, retries and dead letters, the same for every source.

use fastrand::Rng;

use super::handlers::{Handlers, Verdict};
use super::intake::{Hold, Intake};
use super::pace::Pace;
use super::source::{Batch, Fate, Source, say};
use super::stop::Stop;
use super::{Failure, Report, Worker};
use crate::config::{Command, Feed, JobSpec};
use crate::engine::{Exit, Rejection, backoff};
use crate::limits::{MAX_QUEUE_RECHECK, STOP_LOOK_PERIOD};
use crate::sys::clock::{self, uptime};
use crate::sys::poll::Interest;
use crate::time::{Span, Uptime};

/// The upkeep of a feeder that holds nothing.
fn no_upkeep() -> Uptime {
    Uptime::MAX
}

struct Feeder<'a> {
    job: &'a JobSpec,
    stop: &'a Stop,
    intake: Intake<'a>,
    handlers: Handlers<'a>,
    pace: Pace,
    rng: Rng,
    /// Failures and `later`s since the last success, whichever messages they were for.
    setbacks: u32,
    /// Nothing is taken before this.
    rests_until: Uptime,
    /// To be reported once the message is in the dead letters, where `on_failure` may look for it.
    obituary: Option<Report>,
}

pub fn run<'a>(worker: Worker<'_>, source: Box<dyn Source + 'a>, stop: &'a Stop) {
    let Worker { job, number, streak, launcher, run_dir, report, .. } = worker;
    let mut rng = Rng::with_seed(clock::seed());
    let recheck = job.backoff().min(MAX_QUEUE_RECHECK);
    let mut feeder = Feeder {
        job,
        stop,
        intake: Intake::new(source, stop, report, rng.fork(), recheck),
        handlers: Handlers::new(job, number, launcher, run_dir, stop),
        pace: Pace::default(),
        rng,
        // A recycle or a restart is no success, and must not start the waits anew in an outage.
        setbacks: streak,
        rests_until: Uptime::ZERO,
        obituary: None,
    };
    if !feeder.is_finishing() {
        feeder.handlers.warm_up();
    }
    while feeder.rest(None) {
        match feeder.next_batch() {
            Ok(batch) => feeder.work_through(&batch),
            Err(again) => feeder.rests_until = again,
        }
    }
    feeder.intake.flush();
    feeder.handlers.end_resident(&mut no_upkeep);
}

impl Feeder<'_> {
    fn is_finishing(&self) -> bool {
        self.stop.look();
        self.stop.finishing().is_some()
    }

    /// Waits until `rests_until`, keeping what is held. False if this worker must end.
    fn rest(&mut self, mut hold: Option<&mut Hold<'_>>) -> bool {
        while !self.is_finishing() {
            let mut upkeep = || hold.as_mut().map_or(Uptime::MAX, |hold| self.intake.keep(hold));
            self.handlers.replace_if_worn(&mut upkeep);
            let deadline = upkeep().min(self.rests_until);
            if self.stop.finishing().is_some() {
                break;
            }
            if uptime() >= self.rests_until {
                return true;
            }
            self.intake.flush();
            self.stop.wait(self.handlers.forward_output(), Interest::NONE, deadline);
        }
        false
    }

    /// Empty if there is nothing to do after all. `Err` is when to try again.
    fn next_batch(&mut self) -> Result<Batch, Uptime> {
        let Some(condition) = self.job.condition() else {
            let batch = self.intake.take(self.pace.batch_size())?;
            if batch.messages.is_empty() {
                self.await_message()?;
            }
            return Ok(batch);
        };
        let mut refusals = 0_u32;
        while self.await_message()? {
            if self.is_allowed_by(condition) {
                return self.intake.take(1);
            }
            refusals = refusals.saturating_add(1);
            let longest = self.job.backoff().min(MAX_QUEUE_RECHECK);
            self.rests_until = uptime() + backoff(refusals, longest, &mut self.rng);
            self.rest(None);
        }
        Ok(Batch::default())
    }

    /// False if this worker must end.
    fn await_message(&mut self) -> Result<bool, Uptime> {
        loop {
            self.handlers.replace_if_worn(&mut no_upkeep);
            if self.stop.finishing().is_some() {
                return Ok(false);
            }
            if self.intake.wait(self.handlers.forward_output())? {
                return Ok(!self.is_finishing());
            }
        }
    }

    fn is_allowed_by(&mut self, condition: Command<'_>) -> bool {
        let started = uptime();
        let report = match self.handlers.ask(condition, &mut no_upkeep) {
            Verdict::Done => return !self.is_finishing(),
            Verdict::Interrupted => return false,
            Verdict::Later => Report::Skipped,
            Verdict::Failed(Failure::Ended(exit)) if exit.says_no() => Report::Skipped,
            Verdict::Failed(failure) => {
                say(format_args!("`if` failed: {failure}"));
                let duration = uptime() - started;
                Report::Failed { failure, duration, dead: false }
            }
        };
        self.intake.report(report);
        false
    }

    fn work_through(&mut self, batch: &Batch) {
        let (mut hold, mut next_look) = (Hold::new(batch), Uptime::ZERO);
        while let Some(message) = batch.messages.get(hold.hand) {
            let fate = self.deliver(message.as_deref(), &mut hold);
            let now = uptime();
            if now >= next_look {
                self.stop.look();
                next_look = now + STOP_LOOK_PERIOD;
            }
            let goes_on = fate == Fate::Done
                && hold.hand + 1 < batch.messages.len()
                && hold.kept.is_none()
                && now < hold.due
                && self.stop.finishing().is_none();
            if !goes_on {
                self.intake.settle(&mut hold, fate);
                break;
            }
            (hold.hand, hold.tries) = (hold.hand + 1, 0);
        }
        if let Some(report) = self.obituary.take() {
            self.intake.report(report);
        }
    }

    /// Tries one message until it is decided. It stays held between tries, or other workers would
    /// use them all up at once.
    fn deliver(&mut self, message: Option<&[u8]>, hold: &mut Hold<'_>) -> Fate {
        let retries = self.job.retries();
        let usual = retries.saturating_add(1);
        // A last try that ended in a power cut may have succeeded, so there is one more.
        let allowed =
            usual.saturating_add((hold.batch.follows_reboot && hold.tries == usual).into());
        let Some(mut message) = message else { return self.bury_untried(Rejection::Unreadable) };
        if self.job.feed() == Feed::Lines {
            // What `echo` or an editor wrote is one line too.
            message = message.strip_suffix(b"\n").unwrap_or(message);
            if message.contains(&b'\n') {
                return self.bury_untried(Rejection::HasNewline);
            }
        }
        if hold.tries >= allowed {
            return self.bury_untried(Rejection::Abandoned);
        }
        while self.stop.finishing().is_none() && !hold.is_lost {
            let (started, attempt) = (uptime(), hold.tries + 1);
            hold.is_trying = true;
            let verdict = self.handlers.handle(message, attempt, &mut || self.intake.keep(hold));
            hold.is_trying = false;
            let duration = uptime() - started;
            let failure = match verdict {
                Verdict::Done => {
                    self.setbacks = 0;
                    self.pace.done(duration);
                    self.intake.count_done(duration);
                    return Fate::Done;
                }
                Verdict::Interrupted => break,
                Verdict::Later => {
                    self.back_off();
                    break;
                }
                Verdict::Failed(failure) => failure,
            };
            // Its earlier tries may have been another worker's.
            self.setbacks = self.setbacks.max(hold.tries);
            self.back_off();
            let report = |dead| Report::Failed { failure, duration, dead };
            // A handler that never started has not seen the message, so that is no try.
            if matches!(failure, Failure::Ended(Exit::NeverStarted(_))) {
                self.intake.report(report(false));
                break;
            }
            hold.tries = attempt;
            say(format_args!("try {attempt} of {allowed} failed: {failure}"));
            if attempt == allowed {
                return self.bury(failure, report(true));
            }
            self.intake.keep(hold);
            self.intake.report(report(false));
            if self.rest(Some(hold)) {
                // Noted before the handler starts, since it may take this process down at once.
                hold.is_trying = true;
                self.intake.keep(hold);
            }
        }
        Fate::Back(hold.tries.min(retries))
    }

    fn back_off(&mut self) {
        self.pace.reset();
        self.setbacks = self.setbacks.saturating_add(1);
        self.rests_until = uptime() + backoff(self.setbacks, self.job.backoff(), &mut self.rng);
    }

    fn bury_untried(&mut self, rejection: Rejection) -> Fate {
        let failure = rejection.into();
        self.bury(failure, Report::Failed { failure, duration: Span::ZERO, dead: true })
    }

    fn bury(&mut self, failure: Failure, report: Report) -> Fate {
        say(format_args!("a message goes to the dead letters: {failure}"));
        self.obituary = Some(report);
        Fate::Dead
    }
}
