//! A cron expression: its parts, how it is read and how it is stored.

use super::field::{Field, LAST_DAY, Values, step_of};
use crate::limits::{MAX_SCHEDULE_BYTES, RARE_SLOTS_PER_DAY};
use crate::text::describe_character;

const NICKNAMES: [(&str, &str); 7] = [
    ("@hourly", "0 * * * *"),
    ("@daily", "0 0 * * *"),
    ("@midnight", "0 0 * * *"),
    ("@weekly", "0 0 * * 0"),
    ("@monthly", "0 0 1 * *"),
    ("@yearly", "0 0 1 1 *"),
    ("@annually", "0 0 1 1 *"),
];

/// The local times at which a job is due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cron {
    pub(super) seconds: Values,
    pub(super) minutes: Values,
    pub(super) hours: Values,
    pub(super) days: Values,
    pub(super) months: Values,
    pub(super) weekdays: Values,
    /// A date is due if it matches the day or the weekday, rather than both.
    pub(super) either_day: bool,
    /// It names times of day, which daylight saving neither skips nor repeats.
    pub(super) fixed_time: bool,
    /// Its minutes are written as a step that leaves a shorter wait at the end of each hour.
    pub(super) uneven_step: bool,
}

impl Cron {
    pub const BYTES: usize = 26;

    /// Reads five fields, six with seconds first, or a nickname. The error includes the remedy.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.len() > MAX_SCHEDULE_BYTES {
            return Err(format!(
                "the schedule is longer than {MAX_SCHEDULE_BYTES} bytes; use ranges"
            ));
        }
        let is_foreign = |c: &char| !c.is_ascii_graphic() && !c.is_ascii_whitespace();
        if let Some(foreign) = text.chars().find(is_foreign) {
            return Err(format!("the schedule holds {}; retype it", describe_character(foreign)));
        }
        let fields: Vec<&str> =
            expand_nickname(text.trim_ascii())?.split_ascii_whitespace().collect();
        let (second, [minute, hour, day, month, weekday]) = match fields[..] {
            [a, b, c, d, e] => ("0", [a, b, c, d, e]),
            [second, a, b, c, d, e] => (second, [a, b, c, d, e]),
            _ => {
                return Err(format!(
                    "a schedule has five fields (minute hour day month weekday), or six with \
                     seconds first; this has {}",
                    fields.len()
                ));
            }
        };
        let mut cron = Self {
            seconds: Field::SECOND.parse(second)?,
            minutes: Field::MINUTE.parse(minute)?,
            hours: Field::HOUR.parse(hour)?,
            days: Field::DAY.parse(day)?,
            months: Field::MONTH.parse(month)?,
            weekdays: Field::WEEKDAY.parse(weekday)?,
            either_day: !day.starts_with('*') && !weekday.starts_with('*'),
            fixed_time: !minute.starts_with('*') && !hour.starts_with('*'),
            uneven_step: minute.starts_with("*/")
                && step_of(minute).is_some_and(|n| !60u32.is_multiple_of(n)),
        };
        cron.simplify_days();
        if !cron.has_a_date() {
            return Err(format!(
                "day {day} never comes in month {month}; for a month's last day, use `L`"
            ));
        }
        Ok(cron)
    }

    /// Gives "every day" one form, however it was written.
    fn simplify_days(&mut self) {
        let every_day = self.days.0 & Field::DAY.all().0 == Field::DAY.all().0;
        if self.either_day && (every_day || self.weekdays == Field::WEEKDAY.all()) {
            (self.days, self.weekdays) = (Field::DAY.all(), Field::WEEKDAY.all());
            self.either_day = false;
        } else if every_day {
            self.days = Field::DAY.all();
        }
    }

    /// Weekdays need no look: every date falls on each of them in some year.
    fn has_a_date(&self) -> bool {
        const LONGEST: [u32; 12] = [31, 29, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
        let earliest = self.days.first_from(LAST_DAY).unwrap_or(u32::MAX);
        self.either_day
            || (1..).zip(LONGEST).any(|(month, days)| self.months.has(month) && earliest <= days)
    }

    pub fn to_bytes(self) -> [u8; Self::BYTES] {
        let flags = u64::from(self.either_day)
            | u64::from(self.fixed_time) << 1
            | u64::from(self.uneven_step) << 2;
        let dates = self.hours.0 | self.days.0 << 24 | self.weekdays.0 << 56;
        let mut bytes = [0; Self::BYTES];
        let words = [self.seconds.0, self.minutes.0, dates, self.months.0 | flags << 13];
        for (place, word) in bytes.chunks_mut(8).zip(words) {
            place.copy_from_slice(&word.to_le_bytes()[..place.len()]);
        }
        bytes
    }

    /// Any bytes give a schedule that is safe to use, though it may never be due.
    pub fn from_bytes(bytes: [u8; Self::BYTES]) -> Self {
        let mut padded = [[0; 8]; 4];
        padded.as_flattened_mut()[..Self::BYTES].copy_from_slice(&bytes);
        let [seconds, minutes, dates, rest] = padded.map(u64::from_le_bytes);
        Self {
            seconds: Values(seconds & Field::SECOND.all().0),
            minutes: Values(minutes & Field::MINUTE.all().0),
            hours: Values(dates & Field::HOUR.all().0),
            days: Values(dates >> 24 & Values::range(LAST_DAY, 31).0),
            months: Values(rest & Field::MONTH.all().0),
            weekdays: Values(dates >> 56 & Field::WEEKDAY.all().0),
            either_day: rest & 1 << 13 != 0,
            fixed_time: rest & 1 << 14 != 0,
            uneven_step: rest & 1 << 15 != 0,
        }
    }

    /// Whether it has so few slots in a day that each is worth recording on flash.
    pub fn is_rare(&self) -> bool {
        self.seconds.count() * self.minutes.count() * self.hours.count() <= RARE_SLOTS_PER_DAY
    }

    /// Whether it restricts the hour, day, month or weekday, so that a stale clock would mislead it.
    pub fn needs_calendar(&self) -> bool {
        self.hours != Field::HOUR.all() || !self.is_daily()
    }

    /// Whether no minute passes without a slot.
    pub fn is_every_minute(&self) -> bool {
        self.minutes == Field::MINUTE.all() && !self.needs_calendar()
    }

    pub(super) fn is_daily(&self) -> bool {
        self.days == Field::DAY.all()
            && self.months == Field::MONTH.all()
            && self.weekdays == Field::WEEKDAY.all()
    }
}

fn expand_nickname(text: &str) -> Result<&str, String> {
    if !text.starts_with('@') {
        return Ok(text);
    }
    if text.eq_ignore_ascii_case("@reboot") {
        return Err("`@reboot` has no times: it runs once per boot, as `start: boot` does".into());
    }
    let known = NICKNAMES.iter().find(|(nickname, _)| nickname.eq_ignore_ascii_case(text));
    known.map(|&(_, fields)| fields).ok_or_else(|| {
        let word = text.split_ascii_whitespace().collect::<Vec<_>>().join(" ");
        format!(
            "`{word}` is not a schedule; use @hourly, @daily, @weekly, @monthly, @yearly or \
             @reboot, or `every` for a period"
        )
    })
}
