//! The last-run record: a line per rare job, between a version and a checksum.
//!
//! Fields are `name=value`, separated by tabs, and times are Unix seconds.

use std::fmt::{self, Write};
use std::hash::Hasher as _;
use std::io::{self, ErrorKind};

use hash32::{FnvHasher, Hasher as _};

use super::{Disk, replace};
use crate::engine::{Exit, InHand, Outcome, Record, Verdict};
use crate::text::fingerprint;
use crate::time::{Span, Wall};

pub const LAST_RUN_NAME: &str = "last-run";
const HEADING: &str = "rota last-run ";
const VERSION: u32 = 1;
const CHECKSUM: &str = "checksum ";

pub type Records<'a, 'b> = &'a mut dyn Iterator<Item = (&'b str, &'b Record)>;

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
    /// A file that is damaged or newer yields no records.
    pub fn read(disk: &mut dyn Disk) -> (Self, Vec<(String, Record)>) {
        let bytes = match disk.read(LAST_RUN_NAME) {
            Err(error) if error.kind() == ErrorKind::NotFound => return (Self::Sound, Vec::new()),
            read => read.unwrap_or_default(),
        };
        let heading = bytes.split(|&byte| byte == b'\n').next().unwrap_or_default();
        let version = str::from_utf8(heading).ok().and_then(|line| line.strip_prefix(HEADING));
        match (version.and_then(|version| version.parse().ok()), parse(&bytes)) {
            (Some(VERSION), Some(records)) => (Self::Sound, records),
            (Some(version), _) if version > VERSION => (Self::Newer, Vec::new()),
            _ => (Self::Damaged, Vec::new()),
        }
    }

    /// Durable when it returns, and allocates nothing.
    pub fn save(&mut self, disk: &mut dyn Disk, records: Records<'_, '_>) -> io::Result<()> {
        match self {
            Self::Sound => {}
            Self::Damaged => set_aside(disk)?,
            Self::Newer => return Err(ErrorKind::Unsupported.into()),
        }
        *self = Self::Sound;
        replace(disk, LAST_RUN_NAME, &mut |out| write(out, records))
    }

    /// Whether the file already says what `records` do.
    pub fn holds(disk: &mut dyn Disk, records: Records<'_, '_>) -> bool {
        let mut records = records.peekable();
        match disk.read(LAST_RUN_NAME) {
            Ok(bytes) => {
                let mut text = String::new();
                write(&mut text, &mut records).is_ok() && text.as_bytes() == bytes
            }
            Err(error) => error.kind() == ErrorKind::NotFound && records.peek().is_none(),
        }
    }
}

fn set_aside(disk: &mut dyn Disk) -> io::Result<()> {
    let name = |number: u8| format!("{LAST_RUN_NAME}.damaged-{number}");
    let is_free =
        |&number: &u8| disk.read(&name(number)).is_err_and(|e| e.kind() == ErrorKind::NotFound);
    let number = (1..u8::MAX).find(is_free).unwrap_or(u8::MAX);
    match disk.rename(LAST_RUN_NAME, &name(number)) {
        Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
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

fn write(out: &mut dyn Write, records: Records<'_, '_>) -> fmt::Result {
    let mut body = Summing { out, hasher: FnvHasher::default() };
    writeln!(body, "{HEADING}{VERSION}")?;
    for (name, record) in records {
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

fn parse(bytes: &[u8]) -> Option<Vec<(String, Record)>> {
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

fn parse_line(line: &str) -> Option<(String, Record)> {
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
    Some((name.into(), record))
}
