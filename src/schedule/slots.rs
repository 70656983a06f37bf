//! Finding the instants at which a schedule is due.
//!
//! Times here are seconds: since 1970 for an instant, and the same plus the zone's offset for a
//! local time.

use tz::UtcDateTime;

use super::cron::Cron;
use super::field::{LAST_DAY, Values};
use super::zone::Zone;
use crate::time::{Span, Wall};

const DAY: i64 = Span::DAY.secs();
/// More than any two offsets differ by, and less than the time between two changes of a zone.
const REACH: i64 = 52 * Span::HOUR.secs();
/// The rarest date, 29 February on a given weekday, comes within 40 years.
const SEARCH_YEARS: i32 = 41;
/// The years 0 to 9999, which RFC 3339 can write, less a margin for the zone.
const FIRST_INSTANT: i64 = -62_167_219_200 + REACH;
const LAST_INSTANT: i64 = 253_402_300_799 - REACH;

impl Cron {
    /// The first slot after `after`.
    pub fn next_after(&self, after: Wall, zone: &Zone) -> Option<Wall> {
        let mut passed = after.secs().max(FIRST_INSTANT);
        let limit = LAST_INSTANT.min(passed + i64::from(SEARCH_YEARS) * 366 * DAY);
        let mut offset = zone.seconds_east(passed);
        while passed < limit {
            let local = self.first_local_from(passed + offset + 1)?;
            let slot = local - offset;
            let horizon = slot.min(passed + REACH);
            if zone.seconds_east(horizon) != offset {
                let change = first_change(zone, passed, horizon, offset);
                (passed, offset) = (change - 1, zone.seconds_east(change));
                if self.fixed_time && local < change + offset {
                    return Some(Wall::from_secs(change));
                }
            } else if horizon < slot {
                // A change far from both ends can neither add a slot nor take one away.
                passed = horizon.max(slot - REACH);
                offset = zone.seconds_east(passed);
            } else if self.fixed_time && is_second_pass(zone, slot, offset) {
                passed = slot;
            } else {
                return (slot <= LAST_INSTANT).then_some(Wall::from_secs(slot));
            }
        }
        None
    }

    /// The last slot after `after` and no later than `until`.
    pub fn latest_between(&self, after: Wall, until: Wall, zone: &Zone) -> Option<Wall> {
        let next = |after| self.next_after(after, zone).filter(|&slot| slot <= until);
        let mut latest = next(after)?;
        // No slot lies between `clear` and `until`. The first probe settles the usual case, one slot.
        let (mut probe, mut clear) = (latest, until);
        while latest.secs() < clear.secs() {
            match next(probe) {
                Some(slot) => latest = slot,
                None => clear = probe,
            }
            probe = Wall::from_secs(latest.secs() + (clear.secs() - latest.secs()) / 2);
        }
        Some(latest)
    }

    /// Gives `visit` each minute that has slots in (`after`, `until`], and their seconds.
    /// It searches once per hour, where going slot by slot could take 3,600 searches.
    pub fn each_minute(
        &self,
        mut after: Wall,
        until: Wall,
        zone: &Zone,
        visit: &mut dyn FnMut(Wall, Values),
    ) {
        while let Some(slot) = self.next_after(after, zone).filter(|&slot| slot <= until) {
            let (slot, offset) = (slot.secs(), zone.seconds_east(slot.secs()));
            let into_hour = (slot + offset).rem_euclid(3600);
            let hour = slot - into_hour;
            let mut last = until.secs().min(hour + 3599);
            if self.first_local_from(slot + offset) != Some(slot + offset) {
                // The clock skipped its time, and this is the first instant after the gap.
                visit(Wall::from_secs(slot - into_hour % 60), Values(1 << (into_hour % 60)));
                after = Wall::from_secs(slot);
                continue;
            }
            if zone.seconds_east(last) != offset {
                last = first_change(zone, slot, last, offset) - 1;
            }
            let (first, end) = (into_hour as u32, (last - hour) as u32);
            for minute in Values(self.minutes.0 & Values::range(first / 60, end / 60).0).iter() {
                let within =
                    Values::range(first.saturating_sub(minute * 60), 59.min(end - minute * 60));
                visit(
                    Wall::from_secs(hour + i64::from(minute * 60)),
                    Values(self.seconds.0 & within.0),
                );
            }
            after = Wall::from_secs(last);
        }
    }

    fn first_local_from(&self, local: i64) -> Option<i64> {
        let today = local.div_euclid(DAY);
        let later_today = self.first_time_from((local - today * DAY) as u32);
        let day = self.first_day_from(today + i64::from(later_today.is_none()))?;
        let time = if day == today { later_today } else { self.first_time_from(0) };
        Some(day * DAY + i64::from(time?))
    }

    /// In seconds since midnight.
    fn first_time_from(&self, time: u32) -> Option<u32> {
        let (hour, minute, second) = (time / 3600, time / 60 % 60, time % 60);
        let first = |hour, minute, second| {
            let minutes = self.hours.first_from(hour)? * 60 + self.minutes.first_from(minute)?;
            Some(minutes * 60 + self.seconds.first_from(second)?)
        };
        let this_hour = self.hours.has(hour);
        let this_minute = this_hour && self.minutes.has(minute);
        (this_minute.then(|| first(hour, minute, second)).flatten())
            .or_else(|| this_hour.then(|| first(hour, minute + 1, 0)).flatten())
            .or_else(|| first(hour + 1, 0, 0))
    }

    /// In days since 1970.
    fn first_day_from(&self, day: i64) -> Option<i64> {
        if self.is_daily() {
            return Some(day);
        }
        let date = UtcDateTime::from_timespec(day * DAY, 0).ok()?;
        let (mut year, mut month, mut from) = (date.year(), date.month(), date.month_day().into());
        let mut start = day - i64::from(from - 1);
        while year <= date.year() + SEARCH_YEARS {
            let is_due = self.months.has(month.into());
            (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
            let end = UtcDateTime::new(year, month, 1, 0, 0, 0, 0).ok()?.unix_time() / DAY;
            if is_due && let Some(found) = self.days_of_month(start, end).first_from(from) {
                return Some(start + i64::from(found) - 1);
            }
            (start, from) = (end, 1);
        }
        None
    }

    /// The due days of the month that runs from day `start` to before day `end`.
    fn days_of_month(&self, start: i64, end: i64) -> Values {
        const SIX_WEEKS: u64 = 1 | 1 << 7 | 1 << 14 | 1 << 21 | 1 << 28 | 1 << 35;
        const WEEKDAY_OF_DAY_ZERO: i64 = 4;
        let length = (end - start) as u32;
        let first_weekday = (start + WEEKDAY_OF_DAY_ZERO).rem_euclid(7);
        let by_weekday = (self.weekdays.0 * SIX_WEEKS) >> first_weekday << 1;
        let by_date = self.days.0 | u64::from(self.days.has(LAST_DAY)) << length;
        let due = if self.either_day { by_date | by_weekday } else { by_date & by_weekday };
        Values(due & Values::range(1, length).0)
    }
}

/// The first instant after `before` whose offset is not `offset`, given that `after` is one.
fn first_change(zone: &Zone, mut before: i64, mut after: i64, offset: i64) -> i64 {
    while after - before > 1 {
        let middle = before + (after - before) / 2;
        if zone.seconds_east(middle) == offset {
            before = middle;
        } else {
            after = middle;
        }
    }
    after
}

/// Whether the clock was put back, and has read the local time of this instant before.
fn is_second_pass(zone: &Zone, instant: i64, offset: i64) -> bool {
    let earlier = zone.seconds_east(instant - REACH);
    earlier > offset && zone.seconds_east(instant + offset - earlier) == earlier
}
