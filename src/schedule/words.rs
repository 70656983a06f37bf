//! A schedule in plain words, and advice on one that may not mean what its author thinks.

use super::cron::Cron;
use super::field::{Field, LAST_DAY, Values};
use crate::text::plural;

/// More times of day than this are described by their pattern rather than listed.
const LISTED_TIMES: u32 = 4;

impl Cron {
    /// Such as "at 13:00 on Monday to Friday".
    pub fn in_words(&self) -> String {
        let times = self.seconds.count() * self.minutes.count() * self.hours.count();
        if times > LISTED_TIMES {
            return self.pattern() + &self.dates();
        }
        let dates = if self.is_daily() { " every day".into() } else { self.dates() };
        format!("at {}{dates}", self.times())
    }

    /// What to tell the author of a schedule that is valid but often a mistake.
    pub fn advice(&self) -> Option<String> {
        if self.seconds == Field::SECOND.all() && self.minutes != Field::MINUTE.all() {
            let advice = "the first of six fields is the second, so this runs every second of \
                          those minutes; to run once in each, make it 0";
            return Some(advice.into());
        }
        let hour = self.hours.first_from(0)?;
        let lone_hours = self.hours.runs().all(|(first, last)| first == last);
        if self.minutes == Field::MINUTE.all() && self.seconds.count() == 1 && lone_hours {
            let mut advice = format!(
                "this runs sixty times, every minute from {hour:02}:00 to {hour:02}:59; to run \
                 once in that hour, put 0 in the minute field"
            );
            if self.hours.count() == 1 && hour > 1 && 24u32.is_multiple_of(hour) {
                advice += &format!(", and for every {hour} hours use `0 */{hour} * * *`");
            }
            return Some(advice);
        }
        let step = self.minutes.first_from(1).filter(|_| self.uneven_step)?;
        Some(format!(
            "a step starts over each hour, so the last wait is {}m; for an even rate use \
             `every: {step}m`",
            60 % step
        ))
    }

    fn times(&self) -> String {
        let mut times = Vec::new();
        for hour in self.hours.iter() {
            for minute in self.minutes.iter() {
                for second in self.seconds.iter() {
                    times.push(match self.seconds {
                        Values(1) => format!("{hour:02}:{minute:02}"),
                        _ => format!("{hour:02}:{minute:02}:{second:02}"),
                    });
                }
            }
        }
        sentence(&times, " and ")
    }

    /// The smallest unit that matters, then each larger one that narrows it.
    fn pattern(&self) -> String {
        let parts = [
            (Field::SECOND, self.seconds),
            (Field::MINUTE, self.minutes),
            (Field::HOUR, self.hours),
        ];
        let mut words = String::new();
        let mut is_rate = false;
        for (field, values) in parts.into_iter().skip(usize::from(self.seconds == Values(1))) {
            let label = field.label;
            let step = even_step(field, values);
            words += &match step {
                Some(1) if is_rate => continue,
                Some(1) if words.is_empty() => format!("every {label}"),
                Some(step) if words.is_empty() => format!("every {step} {label}s"),
                None if words.is_empty() => format!("at {}", labelled(field, values)),
                Some(1) => format!(" of every {label}"),
                Some(step) if !is_rate => format!(", every {step} {label}s"),
                _ if is_rate && field == Field::HOUR => during_hours(values),
                _ if is_rate => format!(" in {}", labelled(field, values)),
                _ => format!(" of {}", labelled(field, values)),
            };
            is_rate = step.is_some();
        }
        words
    }

    fn dates(&self) -> String {
        let mut words = String::new();
        if self.days != Field::DAY.all() {
            let numbered = Values(self.days.0 & Field::DAY.all().0);
            let mut days = Vec::new();
            if numbered.count() > 0 {
                days.push(labelled(Field::DAY, numbered));
            }
            if self.days.has(LAST_DAY) {
                days.push("the last day".into());
            }
            words = format!(" on {} of the month", sentence(&days, " and "));
        }
        if self.weekdays != Field::WEEKDAY.all() {
            let (link, last_link) = match (words.is_empty(), self.either_day) {
                (true, _) => (" on", " and "),
                (false, true) => (" and also on", " and "),
                (false, false) => (" if it is a", " or "),
            };
            words += &format!("{link} {}", list(Field::WEEKDAY, self.weekdays, last_link));
        }
        if self.months != Field::MONTH.all() {
            words += &format!(" in {}", list(Field::MONTH, self.months, " and "));
        }
        words
    }
}

/// The distance between values that are spread evenly around the whole field, from its start.
fn even_step(field: &Field, values: Values) -> Option<u32> {
    let step = values.first_from(1)?;
    let is_even = values.count() * step == field.period && values.iter().all(|n| n % step == 0);
    is_even.then_some(step)
}

fn during_hours(hours: Values) -> String {
    match runs_around(Field::HOUR, hours)[..] {
        [(first, last)] => format!(" from {first:02}:00 to {last:02}:59"),
        _ => format!(" in {}", labelled(Field::HOUR, hours)),
    }
}

/// Unbroken runs, with one that reaches the field's end joined to one at its start.
fn runs_around(field: &Field, values: Values) -> Vec<(u32, u32)> {
    let mut runs: Vec<_> = values.runs().collect();
    if let [(start, end), .., (_, last)] = &mut runs[..]
        && *last - *start + 1 == field.period
    {
        *last = *end;
        runs.remove(0);
    }
    runs
}

fn labelled(field: &Field, values: Values) -> String {
    let plural = plural(values.count() as usize);
    format!("{}{plural} {}", field.label, list(field, values, " and "))
}

fn list(field: &Field, values: Values, last_link: &str) -> String {
    let word = |value| field.name(value).map_or_else(|| format!("{value}"), String::from);
    let runs =
        if field == Field::DAY { values.runs().collect() } else { runs_around(field, values) };
    let mut items = Vec::new();
    for (first, last) in runs {
        match (last + field.period - first) % field.period {
            0 => items.push(word(first)),
            1 => items.extend([word(first), word(last)]),
            _ => items.push(format!("{} to {}", word(first), word(last))),
        }
    }
    sentence(&items, last_link)
}

fn sentence(items: &[String], last_link: &str) -> String {
    let mut words = String::new();
    for (index, item) in items.iter().enumerate() {
        if index > 0 {
            words += if index + 1 == items.len() { last_link } else { ", " };
        }
        words += item;
    }
    words
}
