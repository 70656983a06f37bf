//! `rota next`.

use std::io::{self, Write};

use super::timing::{FROM, Starts, ask_runner, from, timing_in_words};
use super::{Arguments, Command, Flag, Role, print, warn};
use crate::error::{Error, Result};
use crate::limits::{DEFAULT_LISTED_SLOTS, MAX_LISTED_SLOTS};
use crate::schedule::{Cron, Zone, ZoneSource};
use crate::site::{Loaded, device_zone, named_zone};
use crate::time::Span;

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

fn run(arguments: &Arguments) -> Result<u8> {
    let subject = arguments.operand(0)?.unwrap_or_default();
    let asked = arguments.value("tz").map(|name| build(named_zone(name).map_err(Error::invalid)?));
    let asked = asked.transpose()?;
    match Cron::parse(subject) {
        Ok(cron) => {
            let zone = asked.map_or_else(|| usual_zone(arguments), Ok)?;
            cron.advice().inspect(|advice| warn(advice));
            list(arguments, &cron.in_words(), Starts::of_expression(cron, &zone), &zone)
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
    let live = ask_runner(arguments, &arguments.site()?, std::slice::from_ref(job));
    let starts = Starts::of(job, zones.get(job.timezone()), loaded.device, &live);
    let mut words = timing_in_words(job);
    if starts.jitter > Span::ZERO {
        words += &format!(", plus {} of jitter on this device", starts.jitter);
    }
    if !job.enabled() {
        words += ", but disabled";
    } else if starts.is_supposed() {
        words += ", as if a runner started now";
    }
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
