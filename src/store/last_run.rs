//! The last-run record: a line per rare job, between a version and a checksum.
//!
//! Fields are `name=value`, separated by tabs, and times are Unix seconds.

use std::fmt::{self, Write};
use std::hash::Hasher as _;
use std::io::{self, ErrorKind};

use hash32::{FnvHasher, Hasher as _};

use super::{Disk, if_present, replace};
use crate::engine::{Engine, Exit, InHand, Outcome, Record, Storage, Verdict};
use crate::text::fingerprint;
use crate::time::{Span, Wall};

pub const LAST_RUN_NAME: &str = "last-run";
const HEADING: &str = "rota last-run ";
const VERSION: u32 = 1;
const CHECKSUM: &str = "checksum ";

/// The state of the file, which decides whether it may be replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LastRun {
    Sound,
    /// To be set aside before the next save.
    Damaged,
    /// From a later release, and left alone.
    Newer,
}

impl LastRun {
    /// Gives the engine the records, of which a file that is damaged or newer has none.
    pub fn restore(disk: &mut dyn Disk, engine: &mut Engine) -> Self {
        let bytes = match disk.read(LAST_RUN_NAME) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Self::Sound,
            read => read.unwrap_or_default(),
        };
        let heading = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let version = str::from_utf8(heading).ok().and_then(|line| line.strip_prefix(HEADING));
        match (version.and_then(|version| version.parse().ok()), parse(&bytes)) {
            (Some(VERSION), Some(records)) => {
                records.into_iter().for_each(|(name, record)| engine.restore(name, record.into()));
                Self::Sound
            }
            (Some(version), _) if version > VERSION => Self::Newer,
            _ => Self::Damaged,
        }
    }

    /// Whether the file already says what the engine would save.
    pub fn holds(disk: &mut dyn Disk, engine: &Engine) -> bool {
        match disk.read(LAST_RUN_NAME) {
            Ok(bytes) => {
                let mut text = String::new();
                write(&mut text, engine).is_ok() && text.as_bytes() == bytes
            }
            Err(error) => error.kind() == ErrorKind::NotFound && engine.records().next().is_none(),
        }
    }

    /// Carries out [`crate::engine::Action::Save`] and answers it, without allocating.
    pub fn save(
        &mut self,
        disk: io::Result<impl Disk>,
        is_in_ram: bool,
        engine: &mut Engine,
    ) -> io::Result<()> {
        let is_newer = *self == Self::Newer;
        let saved = if is_newer {
            Ok(())
        } else {
            disk.and_then(|mut disk| self.replace(&mut disk, engine))
        };
        engine.saved(match saved {
            Err(_) => Storage::Failing,
            Ok(()) if is_in_ram || is_newer => Storage::Volatile,
            Ok(()) => Storage::Durable,
        });
        saved
    }

    fn replace(&mut self, disk: &mut dyn Disk, engine: &Engine) -> io::Result<()> {
        if *self == Self::Damaged {
            set_aside(disk)?;
            *self = Self::Sound;
        }
        replace(disk, LAST_RUN_NAME, &mut |out| write(out, engine))
    }
}

fn set_aside(disk: &mut dyn Disk) -> io::Result<()> {
    let name = |number: u8| format!("{LAST_RUN_NAME}.damaged-{number}");
    let is_free =
        |&number: &u8| disk.read(&name(number)).is_err_and(|e| e.kind() == ErrorKind::NotFound);
    let number = (1..u8::MAX).find(is_free).unwrap_or(u8::MAX);
    if_present(disk.rename(LAST_RUN_NAME, &name(number))).map(drop)
}

struct Summing<'a> {
    out: &'a mut dyn Write,
    hasher: FnvHasher,
}

impl Write for Summing<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.hasher.write(text.as_bytes());
        self.out.write_str(text)
    }
}

fn write(out: &mut dyn Write, engine: &Engine) -> fmt::Result {
    let mut body = Summing { out, hasher: FnvHasher::default() };
    writeln!(body, "{HEADING}{VERSION}")?;
    for (name, record) in engine.records() {
        write_line(&mut body, name, record)?;
    }
    writeln!(body.out, "{CHECKSUM}{}", body.hasher.finish32())
}

fn write_line(out: &mut dyn Write, name: &str, record: &Record) -> fmt::Result {
    write!(out, "{name}\ttiming={}\tstreak={}", record.timing, record.streak)?;
    let slots = record.slots.iter().map(|&slot| ("slot", Some(slot)));
    for (key, time) in [("since", record.since), ("heard", record.heard)].into_iter().chain(slots) {
        time.map_or(Ok(()), |time| write!(out, "\t{key}={}", time.secs()))?;
    }
    if let Some(InHand { scheduled, started }) = record.in_hand {
        write!(out, "\tin_hand={},{}", scheduled.secs(), started.secs())?;
    }
    if let Some(Verdict { outcome, exit, started, duration, .. }) = record.last {
        let (started, millis) = (started.secs(), duration.millis());
        write!(out, "\tlast={},{started},{millis}", outcome.name())?;
        match (exit, exit.code()) {
            (Exit::Signal(number), _) => write!(out, ",signal,{number}")?,
            (_, Some(code)) => write!(out, ",exit,{code}")?,
            (_, None) => {}
        }
    }
    out.write_char('\n')
}

fn parse(bytes: &[u8]) -> Option<Vec<(&str, Record)>> {
    let text = str::from_utf8(bytes).ok()?.strip_suffix('\n')?;
    let (body, last_line) = text.rsplit_once('\n')?;
    if last_line.strip_prefix(CHECKSUM)?.parse() != Ok(fingerprint(&[body.as_bytes(), b"\n"])) {
        return None;
    }
    let mut records = Vec::new();
    for line in body.split('\n').skip(1) {
        records.push(parse_line(line)?);
    }
    Some(records)
}

fn parse_line(line: &str) -> Option<(&str, Record)> {
    let mut fields = line.split('\t');
    let (name, mut record) = (fields.next()?, Record::default());
    let time = |text: Option<&str>| text?.parse().ok().map(Wall::from_secs);
    for field in fields {
        let (key, value) = field.split_once('=')?;
        let mut parts = value.split(',');
        match key {
            "timing" => record.timing = value.parse().ok()?,
            "streak" => record.streak = value.parse().ok()?,
            "since" => record.since = Some(time(parts.next())?),
            "heard" => record.heard = Some(time(parts.next())?),
            "slot" => record.slots.push(time(parts.next())?).ok()?,
            "in_hand" => {
                record.in_hand =
                    Some(InHand { scheduled: time(parts.next())?, started: time(parts.next())? });
            }
            "last" => {
                let outcome = parts.next()?;
                let outcome = Outcome::ALL.into_iter().find(|known| known.name() == outcome)?;
                let mut last = Verdict::bare(outcome, time(parts.next())?);
                last.duration = Span::from_millis(parts.next()?.parse().ok()?);
                last.exit =
                    match (parts.next(), parts.next().and_then(|number| number.parse().ok())) {
                        (Some("exit"), Some(code)) => Exit::Code(code),
                        (Some("signal"), Some(number)) => Exit::Signal(number),
                        _ => Exit::Unknown,
                    };
                record.last = Some(last);
            }
            _ => return None,
        }
    }
    Some((name, record))
}
