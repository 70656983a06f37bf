//! `rota plan`.

use std::io::{self, Write};

use super::timing::{FROM, Starts, ask_runner, from, timing_in_words};
use super::{Arguments, Command, Flag, Role, print};
use crate::config::values::duration;
use crate::config::{JobSpec, Timing};
use crate::error::{Error, Result};
use crate::limits::{DEFAULT_PLAN, MAX_PLAN};
use crate::schedule::{Values, Zone};
use crate::text::fingerprint;
use crate::time::{Span, Wall};

pub const PLAN: Command = Command {
    name: "plan",
    operands: "",
    help: "Draw a timeline of the jobs, and list collisions",
    flags: &[Flag::with_value("for", "TIME", "How far to look; 24h if not given"), FROM],
    role: Role::OneShot,
    run,
};

const WIDTH: usize = 80;
const NAME_WIDTH: usize = 20;
/// 48 and one more, since the first and the last may be partial.
const COLUMNS: usize = 49;
const LISTED_COLLISIONS: usize = 8;
const DAY: i64 = 1440;
/// Minutes in a column, and between labels.
const SCALES: [(i64, i64); 12] = [
    (1, 10),
    (2, 20),
    (5, 60),
    (10, 60),
    (15, 120),
    (30, 180),
    (60, 360),
    (120, DAY),
    (240, 2 * DAY),
    (DAY, 7 * DAY),
    (2 * DAY, 14 * DAY),
    (8 * DAY, 56 * DAY),
];

/// The jobs that start in one minute.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
struct Crowd {
    size: u32,
    /// The same for the same jobs.
    members: u32,
}

/// The time after `from`, up to and including `until`.
struct Plan<'a> {
    zone: &'a Zone,
    from: Wall,
    until: Wall,
    /// Where the first column starts: on a round local time, at or before `from`.
    origin: Wall,
    column_minutes: i64,
    label_minutes: i64,
    /// For each minute from `origin`.
    crowds: Vec<Crowd>,
}

fn run(arguments: &Arguments) -> Result<u8> {
    let length = arguments.value("for").map_or(Ok(DEFAULT_PLAN), duration);
    let length = length.map_err(|cause| Error::invalid(format!("--for: {cause}")))?;
    if length < Span::MINUTE || length > MAX_PLAN {
        return Err(Error::invalid(format!("--for takes a time from 1m to {MAX_PLAN}")));
    }
    let from = Wall::from_secs(from(arguments)?.secs());
    let site = arguments.site()?;
    let loaded = site.load()?;
    let live = ask_runner(arguments, &site, &loaded.jobs);
    let zones = loaded.zones.build()?;
    let starts = |job| (job, Starts::of(job, zones.get(job.timezone()), loaded.device, &live));
    let jobs: Vec<_> = loaded.jobs.iter().map(starts).collect();
    print(&mut |out| Plan::new(zones.get(None), from, length).write(&jobs, out))
}

impl<'a> Plan<'a> {
    fn new(zone: &'a Zone, from: Wall, length: Span) -> Self {
        let is_enough =
            |&(minutes, _): &_| Span::MINUTE.times(minutes * (COLUMNS as i64 - 1)) >= length;
        let (column_minutes, label_minutes) = SCALES.into_iter().find(is_enough).unwrap_or((1, 1));
        let local = (from + zone.offset_at(from)).secs();
        let origin = from - Span::from_secs(local.rem_euclid(column_minutes.min(DAY) * 60));
        let until = from + length;
        let crowds = vec![Crowd::default(); ((until - origin).secs() / 60 + 1) as usize];
        Self { zone, from, until, origin, column_minutes, label_minutes, crowds }
    }

    fn write(&mut self, jobs: &[(&JobSpec, Starts<'_>)], out: &mut dyn Write) -> io::Result<()> {
        let (start, length) = (self.zone.rfc3339(self.from), self.until - self.from);
        let column = Span::MINUTE.times(self.column_minutes);
        writeln!(out, "{length} from {start}; a column is {column}\n")?;
        self.write_axis(out)?;
        for (job, starts) in jobs {
            let counts = match starts.timing {
                Timing::Cron(_) => self.count_slots(job, starts),
                Timing::Every(period) => self.count_periods(starts, period),
                _ => {
                    let words =
                        if job.enabled() { timing_in_words(job) } else { "disabled".into() };
                    writeln!(out, "{:NAME_WIDTH$} ({words})", shortened(job.name(), NAME_WIDTH))?;
                    continue;
                }
            };
            let total: i64 = counts.iter().sum();
            let name = shortened(job.name(), NAME_WIDTH);
            writeln!(out, "{name:NAME_WIDTH$} {} {total:>9}", marks(&counts, '|'))?;
        }
        let columns = self.crowds.chunks(self.column_minutes as usize);
        let largest = |minutes: &[Crowd]| minutes.iter().map(|crowd| crowd.size.into()).max();
        let sizes: Vec<i64> = columns.filter_map(largest).collect();
        writeln!(out, "{:NAME_WIDTH$} {}\n", "(in the same minute)", marks(&sizes, '.'))?;
        writeln!(out, "| is one start, a digit is so many, and # is ten or more.")?;
        if jobs.iter().any(|(_, starts)| starts.is_supposed()) {
            writeln!(out, "`every` jobs are drawn as if a runner started now.")?;
        }
        self.write_collisions(jobs, out)
    }

    fn columns(&self) -> usize {
        self.crowds.len().div_ceil(self.column_minutes as usize)
    }

    fn column_start(&self, column: usize) -> Wall {
        self.origin + Span::MINUTE.times(self.column_minutes * column as i64)
    }

    fn write_axis(&self, out: &mut dyn Write) -> io::Result<()> {
        let local_minute = |at: Wall| (at + self.zone.offset_at(at)).secs().div_euclid(60);
        let period = |at: Wall| local_minute(at).div_euclid(self.label_minutes);
        let mut axis = String::new();
        for column in 0..self.columns() {
            let at = self.column_start(column);
            let before = at - Span::MINUTE.times(self.column_minutes);
            let is_free = axis.is_empty() || axis.len() < column;
            if period(at) != period(before) && is_free {
                let is_date = self.label_minutes >= DAY || local_minute(at) % DAY == 0;
                // The month and day, or the hour and minute.
                let part = if is_date { 5..10 } else { 11..16 };
                let time = self.zone.rfc3339(at).to_string();
                axis = format!("{axis:column$}{}", time.get(part).unwrap_or_default());
            }
        }
        let width = self.columns() + 5;
        writeln!(out, "{:NAME_WIDTH$} {axis:width$} runs", "")
    }

    /// Starts in each column. Also adds the job to the crowd of each minute in which it starts.
    fn count_slots(&mut self, job: &JobSpec, starts: &Starts<'_>) -> Vec<i64> {
        let mut counts = vec![0; self.columns()];
        let Timing::Cron(cron) = starts.timing else { return counts };
        let member = can_collide(starts).then(|| fingerprint(&[job.name().as_bytes()]));
        let mut last_joined = None;
        let mut add = |minute: usize, starts: u32| {
            let count = counts.get_mut(minute / self.column_minutes as usize);
            let (1.., Some(count), Some(crowd)) = (starts, count, self.crowds.get_mut(minute))
            else {
                return;
            };
            *count += i64::from(starts);
            if let Some(member) = member.filter(|_| last_joined.replace(minute) != Some(minute)) {
                // A sum of fingerprints would not tell `a1` and `b2` from `a2` and `b1`.
                crowd.members = (crowd.members.rotate_left(5) ^ member).wrapping_mul(0x9e37_79b1);
                crowd.size += 1;
            }
        };
        let (after, until) = (self.from - starts.jitter, self.until - starts.jitter);
        let shift = (starts.jitter.secs() - self.origin.secs()) + 60;
        cron.each_minute(after, until, starts.zone, &mut |minute, seconds| {
            // Counted from a minute before the origin. Jitter may push some seconds into the next.
            let since = (minute.secs() + shift) as u32;
            let early = Values(seconds.0 & Values::range(0, 59 - since % 60).0).count();
            add((since as usize / 60).wrapping_sub(1), early);
            add(since as usize / 60, seconds.count() - early);
        });
        counts
    }

    fn count_periods(&self, starts: &Starts<'_>, period: Span) -> Vec<i64> {
        let first = starts.first(self.from).unwrap_or(Wall::MAX);
        let before = |column| {
            let end = self.column_start(column).min(self.until + Span::from_micros(1));
            let last = (end - first).micros() - 1;
            (last.div_euclid(period.micros().max(1)) + 1).max(0)
        };
        (0..self.columns()).map(|column| before(column + 1) - before(column)).collect()
    }

    /// The largest crowds first, each once however often it gathers.
    fn write_collisions(
        &mut self,
        jobs: &[(&JobSpec, Starts<'_>)],
        out: &mut dyn Write,
    ) -> io::Result<()> {
        for listed in 0..=LISTED_COLLISIONS {
            let largest = self.crowds.iter().enumerate().rev().max_by_key(|(_, crowd)| crowd.size);
            let found = largest.map(|(minute, crowd)| (minute, *crowd));
            let Some((minute, crowd)) = found.filter(|(_, crowd)| crowd.size > 1) else {
                if listed == 0 {
                    writeln!(out, "\nNo collisions. {NOT_COUNTED}")?;
                }
                break;
            };
            match listed {
                0 => writeln!(out, "\nCollisions, largest first. {NOT_COUNTED}")?,
                LISTED_COLLISIONS => return writeln!(out, "  ..."),
                _ => {}
            }
            let mut times = 0;
            for same in self.crowds.iter_mut().filter(|other| **other == crowd) {
                (*same, times) = (Crowd::default(), times + 1);
            }
            let at = self.origin + Span::MINUTE.times(minute as i64);
            let time = self.zone.rfc3339(at).to_string().replace('T', " ");
            let mut line =
                format!("  {} {} ", self.zone.weekday(at), time.get(5..16).unwrap_or_default());
            let is_member = |starts: &Starts<'_>| {
                let start = starts.first(self.from.max(at - Span::SECOND));
                can_collide(starts)
                    && start.is_some_and(|start| start < at + Span::MINUTE && start <= self.until)
            };
            line += &format!(" {} jobs", crowd.size);
            line += &if times > 1 { format!(", {times} times:") } else { ":".into() };
            for (job, _) in jobs.iter().filter(|(_, starts)| is_member(starts)) {
                line += &format!(" {},", job.name());
            }
            line.pop();
            writeln!(out, "{}", shortened(&line, WIDTH))?;
        }
        Ok(())
    }
}

const NOT_COUNTED: &str = "`every` and every-minute jobs are not counted.";

/// An `every` job's phase is the runner's, and a job that starts each minute meets all others.
fn can_collide(starts: &Starts<'_>) -> bool {
    matches!(starts.timing, Timing::Cron(cron) if !cron.is_every_minute())
}

fn marks(counts: &[i64], one: char) -> String {
    let mark = |&count: &i64| match count {
        0 => '.',
        1 => one,
        2..=9 => char::from(b'0' + count as u8),
        _ => '#',
    };
    counts.iter().map(mark).collect()
}

/// ASCII, so that columns line up on any console. The end is kept: names often differ only there.
fn shortened(text: &str, width: usize) -> String {
    const KEPT_END: usize = 7;
    let mut text: String = text.chars().map(|c| if c.is_ascii() { c } else { '?' }).collect();
    if text.len() > width {
        text.replace_range(width - KEPT_END - 3..text.len() - KEPT_END, "...");
    }
    text
}
