//! `rota next`.

use std::io::{self, Write};

use super::check::timing_in_words;
use super::{Arguments, Command, Flag, Role, print, warn};
use crate::config::hints::quoted;
use crate::config::{JobSpec, Timing};
use crate::error::{Error, Result};
use crate::limits::{DEFAULT_LISTED_SLOTS, MAX_LISTED_SLOTS};
use crate::schedule::{Cron, Zone, ZoneSource, parse_rfc3339};
use crate::site::{Loaded, device_zone, named_zone};
use crate::sys::clock;
use crate::time::{Span, Wall};

pub(super) const FROM: Flag = Flag::with_value("from", "RFC3339", "Start at this time, not now");

pub const NEXT: Command = Command {
    name: "next",
    operands: "EXPR|JOB",
    help: "List the coming slots of a cron expression or a job",
    flags: &[
        Flag::with_value("tz", "ZONE", "The zone of the expression and of the times shown"),
        FROM,
        Flag::with_value("count", "N", "How many slots to list").short('n'),
        Flag::switch("json", "Print a JSON array of times"),
    ],
    role: Role::OneShot,
    run,
};

/// When something is due, under a runner that starts at a given time.
#[derive(Clone, Copy)]
pub(super) struct Starts<'a> {
    pub timing: Timing<'a>,
    pub zone: &'a Zone,
    pub jitter: Span,
    /// Whether an `every` job waits a period before its first run.
    waits_first: bool,
}

impl<'a> Starts<'a> {
    pub fn of(job: &'a JobSpec, zone: &'a Zone, device: u32) -> Self {
        let timing = if job.enabled() { job.timing() } else { Timing::Manual };
        Self { timing, zone, jitter: job.jitter_offset(device), waits_first: job.is_rare() }
    }

    /// `None` if the time does not decide it.
    pub fn first(&self, start: Wall) -> Option<Wall> {
        match self.timing {
            Timing::Every(period) if self.waits_first => Some(start + period + self.jitter),
            Timing::Every(_) => Some(start + self.jitter),
            _ => self.following(start),
        }
    }

    fn following(&self, slot: Wall) -> Option<Wall> {
        match self.timing {
            Timing::Cron(cron) => {
                Some(cron.next_after(slot - self.jitter, self.zone)? + self.jitter)
            }
            Timing::Every(period) => Some(slot + period).filter(|&next| next < Wall::MAX),
            _ => None,
        }
    }
}

pub(super) fn from(arguments: &Arguments) -> Result<Wall> {
    let Some(typed) = arguments.value("from") else { return Ok(clock::now().wall) };
    parse_rfc3339(typed).ok_or_else(|| {
        Error::invalid(format!(
            "--from {} is not a time such as 2027-03-28T02:30:00+01:00 or 2027-03-28T01:30:00Z",
            quoted(typed)
        ))
    })
}

fn run(arguments: &Arguments) -> Result<u8> {
    let subject = arguments.operand(0)?.unwrap_or_default();
    let asked = arguments.value("tz").map(|name| build(named_zone(name).map_err(Error::invalid)?));
    let asked = asked.transpose()?;
    match Cron::parse(subject) {
        Ok(cron) => {
            let zone = asked.map_or_else(|| usual_zone(arguments), Ok)?;
            cron.advice().inspect(|advice| warn(advice));
            let (timing, jitter) = (Timing::Cron(cron), Span::ZERO);
            let starts = Starts { timing, zone: &zone, jitter, waits_first: false };
            list(arguments, &cron.in_words(), starts, &zone)
        }
        Err(fault) => {
            let loaded = arguments.site()?.load();
            let has_job = |loaded: &Loaded| loaded.job(subject).is_ok();
            if looks_like_schedule(subject) && !loaded.as_ref().is_ok_and(has_job) {
                return Err(Error::invalid(fault));
            }
            list_job(arguments, &loaded?, subject, asked.as_ref())
        }
    }
}

fn build(source: ZoneSource) -> Result<Zone> {
    Zone::new(&source).map_err(Error::invalid)
}

/// The config's, or with no config the device's.
fn usual_zone(arguments: &Arguments) -> Result<Zone> {
    let site = arguments.site()?;
    match site.load() {
        Ok(loaded) => return Ok(loaded.zones.build()?.get(None).clone()),
        Err(_) if arguments.has("config") || site.config_path().exists() => {
            warn("the config does not load, so these times are in the device's zone");
        }
        Err(_) => {}
    }
    build(device_zone()?)
}

fn looks_like_schedule(text: &str) -> bool {
    let starts_with_digit = text.starts_with(|first: char| first.is_ascii_digit());
    text.is_empty() || text.contains(['*', '@']) || (starts_with_digit && text.contains(' '))
}

fn list_job(
    arguments: &Arguments,
    loaded: &Loaded,
    name: &str,
    asked: Option<&Zone>,
) -> Result<u8> {
    let job = loaded.job(name)?;
    let zones = loaded.zones.build()?;
    let starts = Starts::of(job, zones.get(job.timezone()), loaded.device);
    let mut words = timing_in_words(job);
    if starts.jitter > Span::ZERO {
        words += &format!(", plus {} of jitter on this device", starts.jitter);
    }
    words += match starts.timing {
        _ if !job.enabled() => ", but disabled",
        Timing::Every(_) => ", as if the runner started now; `rota status` has its real next run",
        _ => "",
    };
    list(arguments, &words, starts, asked.unwrap_or(starts.zone))
}

fn list(arguments: &Arguments, words: &str, starts: Starts<'_>, shown_in: &Zone) -> Result<u8> {
    let count = arguments.value("count").map_or(Some(DEFAULT_LISTED_SLOTS), |n| n.parse().ok());
    let count = count.filter(|&count| count <= MAX_LISTED_SLOTS).ok_or_else(|| {
        Error::invalid(format!("-n takes a whole number up to {MAX_LISTED_SLOTS}"))
    })?;
    let from = from(arguments)?;
    let slots = || {
        let all = std::iter::successors(starts.first(from), |&slot| starts.following(slot));
        all.filter(|&slot| slot > from).take(count)
    };
    let text = |out: &mut dyn Write| -> io::Result<()> {
        writeln!(out, "{words}")?;
        slots().try_for_each(|slot| {
            let wait = Span::from_secs(slot.secs() - from.secs());
            writeln!(out, "{}  {}  in {wait}", shown_in.rfc3339(slot), shown_in.weekday(slot))
        })
    };
    let json = |out: &mut dyn Write| -> io::Result<()> {
        out.write_all(b"[")?;
        for (index, slot) in slots().enumerate() {
            write!(out, "{}\"{}\"", if index == 0 { "" } else { "," }, shown_in.rfc3339(slot))?;
        }
        out.write_all(b"]\n")
    };
    print(&mut |out| if arguments.has("json") { json(out) } else { text(out) })
}
