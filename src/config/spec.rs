//! A validated job, packed into one allocation.

use serde::{Deserialize, Serialize};

use super::keys::{Key, class};
use super::queue_address::{self, Kind as Source};
use super::terms::{ClockRule, Command, Feed, Need, Overlap, Take, Texts, Timing};
use crate::limits::{DEFAULT_CATCH_UP, DEFAULT_QUEUE_RETRIES, LONG_PERIOD};
use crate::schedule::Cron;
use crate::text::fingerprint;
use crate::time::Span;

/// The first byte of a stored command says which sort it is.
pub(super) const SHELL: u8 = 0;
pub(super) const EXEC: u8 = 1;
pub(super) const FUNCTION: u8 = 2;

/// A job with `defaults` and `interval` applied. Equal specs behave alike.
///
/// The bytes are the name's length and the name, then a key, a 32-bit length and a value for each
/// key that is set, in key order. No accessor allocates or panics.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct JobSpec(Box<[u8]>);

pub(super) fn text_of(bytes: &[u8]) -> &str {
    str::from_utf8(bytes).unwrap_or_default()
}

pub(super) fn number_of(bytes: &[u8]) -> Option<i64> {
    bytes.first_chunk().copied().map(i64::from_le_bytes)
}

impl JobSpec {
    /// A job with no keys, which is never due.
    pub fn named(name: &str) -> Self {
        Self::pack(name, &[])
    }

    /// `values` holds each key's encoded value at the key's index.
    pub(super) fn pack(name: &str, values: &[Option<Vec<u8>>]) -> Self {
        let name = name.get(..name.floor_char_boundary(u8::MAX.into())).unwrap_or_default();
        let mut bytes = vec![name.len() as u8];
        bytes.extend_from_slice(name.as_bytes());
        for (key, value) in values.iter().enumerate() {
            if let Some(value) = value {
                bytes.push(key as u8);
                bytes.extend_from_slice(&(value.len() as u32).to_le_bytes());
                bytes.extend_from_slice(value);
            }
        }
        Self(bytes.into())
    }

    fn name_and_entries(&self) -> Option<(&[u8], &[u8])> {
        let (&length, rest) = self.0.split_first()?;
        rest.split_at_checked(length.into())
    }

    fn value(&self, wanted: Key) -> Option<&[u8]> {
        let (_, mut entries) = self.name_and_entries()?;
        loop {
            let (&[key, length @ ..], rest) = entries.split_first_chunk::<5>()?;
            let (value, rest) = rest.split_at_checked(u32::from_le_bytes(length) as usize)?;
            if key >= wanted as u8 {
                return (key == wanted as u8).then_some(value);
            }
            entries = rest;
        }
    }

    /// Whether the job or `defaults` gave the key.
    pub fn has(&self, key: Key) -> bool {
        self.value(key).is_some()
    }

    /// The value of a key that is stored as a number, or its default.
    pub(super) fn number(&self, key: Key) -> Option<i64> {
        self.value(key).and_then(number_of).or_else(|| match key {
            Key::Retries if self.has(Key::Queue) => Some(DEFAULT_QUEUE_RETRIES.into()),
            Key::CatchUp if self.cron().is_some_and(|cron| cron.is_rare()) => {
                Some(DEFAULT_CATCH_UP.micros())
            }
            _ => key.declaration().default,
        })
    }

    pub(super) fn text(&self, key: Key) -> Option<&str> {
        self.value(key).map(text_of)
    }

    pub(super) fn texts(&self, key: Key) -> Texts<'_> {
        Texts(self.text(key).unwrap_or_default())
    }

    /// The command under `run`, `if`, `on_failure` or `on_success`.
    pub fn command(&self, key: Key) -> Option<Command<'_>> {
        match self.value(key)? {
            [SHELL, line @ ..] => Some(Command::Shell(text_of(line))),
            [EXEC, words @ ..] => Some(Command::Exec(Texts(text_of(words)))),
            [FUNCTION, index] => Some(Command::Function(*index)),
            _ => None,
        }
    }

    fn span(&self, key: Key) -> Option<Span> {
        self.number(key).map(Span::from_micros)
    }

    fn count(&self, key: Key) -> Option<u64> {
        self.number(key).map(i64::unsigned_abs)
    }

    /// A flag that is true, or the second of two choices.
    fn is_on(&self, key: Key) -> bool {
        self.number(key) == Some(1)
    }

    fn cron(&self) -> Option<Cron> {
        self.value(Key::Cron)?.first_chunk().copied().map(Cron::from_bytes)
    }

    pub fn name(&self) -> &str {
        self.name_and_entries().map_or("", |(name, _)| text_of(name))
    }

    pub fn timing(&self) -> Timing<'_> {
        if let Some(cron) = self.cron() {
            Timing::Cron(cron)
        } else if let Some(period) = self.span(Key::Every) {
            Timing::Every(period)
        } else if let Some(paths) = self.text(Key::Watch) {
            Timing::Watch(Texts(paths))
        } else if let Some(address) = self.text(Key::Queue) {
            Timing::Queue(address)
        } else {
            match self.number(Key::Start) {
                Some(0) => Timing::Boot,
                Some(1) => Timing::Always,
                _ => Timing::Manual,
            }
        }
    }

    /// The cron expression as it was written.
    pub(super) fn cron_text(&self) -> Option<&str> {
        self.value(Key::Cron)?.get(Cron::BYTES..).map(text_of)
    }

    /// Whether its runs are few enough to be recorded on flash.
    pub fn is_rare(&self) -> bool {
        match self.timing() {
            Timing::Cron(cron) => cron.is_rare(),
            Timing::Every(period) => period >= LONG_PERIOD,
            _ => false,
        }
    }

    /// The sets of jobs that this one belongs to.
    pub(super) fn class(&self) -> u16 {
        let rare = if self.is_rare() { class::RARE } else { 0 };
        rare | match self.timing() {
            Timing::Cron(_) => class::CRON,
            Timing::Every(_) => class::EVERY,
            Timing::Boot => class::BOOT,
            Timing::Always => class::ALWAYS,
            Timing::Manual => class::MANUAL,
            Timing::Watch(_) => class::WATCH,
            Timing::Queue(address) => match queue_address::check(address) {
                Ok(Source::Local | Source::Dir) => class::FOLDER_QUEUE,
                Ok(Source::Redis) => class::REDIS_QUEUE,
                Ok(Source::Variable) | Err(_) => class::QUEUE,
            },
        }
    }

    /// Whether it is kept running (`start: always` or a queue), as opposed to run when due.
    pub fn has_workers(&self) -> bool {
        matches!(self.timing(), Timing::Always | Timing::Queue(_))
    }

    pub fn enabled(&self) -> bool {
        self.is_on(Key::Enabled)
    }

    pub fn run(&self) -> Command<'_> {
        self.command(Key::Run).unwrap_or(Command::Shell(""))
    }

    /// The `if` command.
    pub fn condition(&self) -> Option<Command<'_>> {
        self.command(Key::If)
    }

    /// `on_failure` or `on_success`.
    pub fn hook(&self, has_failed: bool) -> Option<Command<'_>> {
        self.command(if has_failed { Key::OnFailure } else { Key::OnSuccess })
    }

    pub fn needs(&self) -> impl Iterator<Item = Need<'_>> {
        self.texts(Key::Needs).filter_map(Need::parse)
    }

    pub fn overlap(&self) -> Overlap {
        match self.number(Key::Overlap) {
            Some(1) => Overlap::Queue,
            Some(2) => Overlap::Allow,
            _ => Overlap::Skip,
        }
    }

    pub fn lock(&self) -> Option<&str> {
        self.text(Key::Lock)
    }

    pub fn dir(&self) -> Option<&str> {
        self.text(Key::Dir)
    }

    pub fn shell(&self) -> Option<&str> {
        self.text(Key::Shell)
    }

    pub fn stdin(&self) -> Option<&str> {
        self.text(Key::Stdin)
    }

    pub fn user(&self) -> Option<&str> {
        self.text(Key::User)
    }

    pub fn timezone(&self) -> Option<&str> {
        self.text(Key::Timezone)
    }

    pub fn list(&self) -> Option<&str> {
        self.text(Key::List)
    }

    pub fn timeout(&self) -> Option<Span> {
        self.span(Key::Timeout)
    }

    pub fn max_age(&self) -> Option<Span> {
        self.span(Key::MaxAge)
    }

    pub fn expect(&self) -> Option<Span> {
        self.span(Key::Expect)
    }

    pub fn jitter(&self) -> Option<Span> {
        self.span(Key::Jitter)
    }

    pub fn grace(&self) -> Span {
        self.span(Key::Grace).unwrap_or_default()
    }

    pub fn backoff(&self) -> Span {
        self.span(Key::Backoff).unwrap_or_default()
    }

    pub fn catch_up(&self) -> Span {
        self.span(Key::CatchUp).unwrap_or_default()
    }

    pub fn retries(&self) -> u32 {
        self.count(Key::Retries).unwrap_or_default() as u32
    }

    pub fn workers(&self) -> u32 {
        self.count(Key::Workers).unwrap_or_default() as u32
    }

    /// In bytes.
    pub fn max_memory(&self) -> Option<u64> {
        self.count(Key::MaxMemory)
    }

    pub fn max_messages(&self) -> Option<u64> {
        self.count(Key::MaxMessages)
    }

    /// In bytes.
    pub fn max_size(&self) -> u64 {
        self.count(Key::MaxSize).unwrap_or_default()
    }

    pub fn nice(&self) -> Option<i32> {
        self.number(Key::Nice).map(|nice| nice as i32)
    }

    pub fn reapply(&self) -> bool {
        self.is_on(Key::Reapply)
    }

    pub fn rerun(&self) -> bool {
        self.is_on(Key::Rerun)
    }

    pub fn clock(&self) -> ClockRule {
        if self.is_on(Key::Clock) { ClockRule::Any } else { ClockRule::Trusted }
    }

    pub fn feed(&self) -> Feed {
        if self.is_on(Key::Feed) { Feed::Lines } else { Feed::Once }
    }

    pub fn take(&self) -> Take {
        if self.is_on(Key::Take) { Take::Right } else { Take::Left }
    }

    /// "NAME=value", with no name twice.
    pub fn env(&self) -> Texts<'_> {
        self.texts(Key::Env)
    }

    /// This job's delay on this device: below `jitter`, and in whole seconds for a cron job.
    pub fn jitter_offset(&self, device: u32) -> Span {
        let Some(jitter) = self.jitter() else { return Span::ZERO };
        let step = if self.has(Key::Cron) { Span::SECOND } else { Span::from_millis(1) };
        let steps = (jitter.micros() / step.micros()).unsigned_abs().min(u32::MAX.into());
        // FNV's high bits barely move with the last bytes, as in `job1` and `job2`: stir them in.
        let hash = fingerprint(&[&device.to_le_bytes(), self.name().as_bytes()]);
        let share = u64::from(hash.wrapping_mul(0x9e37_79b1));
        step.times(((steps * share) >> 32) as i64)
    }
}
