//! One field of a cron expression, read into a set of values.

use cron_parser::{ParseErrorKind, parse_field};

/// A set of numbers below 64.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Values(pub u64);

impl Values {
    pub const fn range(first: u32, last: u32) -> Self {
        Self((u64::MAX << first) & (u64::MAX >> (63 - last)))
    }

    pub fn has(self, value: u32) -> bool {
        self.first_from(value) == Some(value)
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn first_from(self, value: u32) -> Option<u32> {
        let rest = self.0.checked_shr(value)?;
        (rest != 0).then(|| value + rest.trailing_zeros())
    }

    pub fn iter(self) -> impl Iterator<Item = u32> {
        std::iter::successors(self.first_from(0), move |value| self.first_from(value + 1))
    }

    /// The first and last value of each unbroken run.
    pub fn runs(self) -> impl Iterator<Item = (u32, u32)> {
        Self(self.0 & !(self.0 << 1)).iter().zip(Self(self.0 & !(self.0 >> 1)).iter())
    }
}

/// What a position in an expression counts.
#[derive(Debug, PartialEq, Eq)]
pub struct Field {
    pub label: &'static str,
    pub first: u32,
    /// How many values there are before the field starts over.
    pub period: u32,
    /// The largest number that may be written, which for weekdays is a second Sunday.
    largest: u32,
    /// The unit that `every` has for this field, if any.
    pub(super) unit: &'static str,
    /// The names of the values from `first` on, between spaces.
    names: &'static str,
}

/// `L`, kept among the days of the month, which start at 1.
pub(super) const LAST_DAY: u32 = 0;

impl Field {
    pub const SECOND: &Self = &Self::numbered("second", 0, 60, "s");
    pub const MINUTE: &Self = &Self::numbered("minute", 0, 60, "m");
    pub const HOUR: &Self = &Self::numbered("hour", 0, 24, "h");
    pub const DAY: &Self = &Self::numbered("day", 1, 31, "d");
    pub const MONTH: &Self = &Self {
        names: "January February March April May June July August September October November \
                December",
        ..Self::numbered("month", 1, 12, "")
    };
    pub const WEEKDAY: &Self = &Self {
        names: "Sunday Monday Tuesday Wednesday Thursday Friday Saturday",
        largest: 7,
        ..Self::numbered("weekday", 0, 7, "d")
    };

    /// The five of a crontab's line, in order.
    pub const CRONTAB: [&Self; 5] =
        [Self::MINUTE, Self::HOUR, Self::DAY, Self::MONTH, Self::WEEKDAY];

    const fn numbered(label: &'static str, first: u32, period: u32, unit: &'static str) -> Self {
        Self { label, first, period, largest: first + period - 1, unit, names: "" }
    }

    pub const fn all(&self) -> Values {
        Values::range(self.first, self.first + self.period - 1)
    }

    pub fn name(&self, value: u32) -> Option<&'static str> {
        self.names.split_terminator(' ').nth(value.checked_sub(self.first)? as usize)
    }

    /// A number, or three letters or more of a name.
    pub fn value(&self, word: &str) -> Option<u32> {
        if word.starts_with(|first: char| first.is_ascii_digit()) {
            return word.parse().ok();
        }
        self.all().iter().find(|&value| {
            let start = self.name(value).and_then(|name| name.get(..word.len()));
            word.len() >= 3 && start.is_some_and(|start| start.eq_ignore_ascii_case(word))
        })
    }

    /// The error gives the cause and the remedy.
    pub fn parse(&self, text: &str) -> Result<Values, String> {
        text.split(',').try_fold(Values(0), |set, item| Ok(Values(set.0 | self.item(item)?.0)))
    }

    /// `parse_field` has no month names, wrapping ranges or steps of a whole period, so an item is
    /// first put in terms that it has.
    fn item(&self, item: &str) -> Result<Values, String> {
        // Most items are this or one value, for which `parse_field` would allocate a set.
        if item == "*" {
            return Ok(self.all());
        }
        if self == Self::DAY && item.eq_ignore_ascii_case("L") {
            return Ok(Values(1 << LAST_DAY));
        }
        let (range, step) = item.split_at(item.find('/').unwrap_or(item.len()));
        let (start, end) = match range.split_once('-') {
            Some((start, end)) => (self.value(start), self.value(end)),
            None if range == "*" => (Some(self.first), Some(self.largest)),
            None if step.is_empty() => (self.value(range), self.value(range)),
            None => (self.value(range), Some(self.largest)),
        };
        let (Some(start), Some(end)) = (start, end) else {
            return Err(self.not_understood(item));
        };
        if let Some(stray) = [start, end].iter().find(|&&n| n < self.first || n > self.largest) {
            let Self { label, first, largest, .. } = self;
            return Err(format!("there is no {label} {stray}; use {first} to {largest}"));
        }
        if let Some(step) = step_of(item).filter(|&step| step > self.period) {
            return Err(self.step_too_long(step));
        }
        let bit = |value: &u32| 1 << (self.first + (value - self.first) % self.period);
        if start == end && step.is_empty() {
            return Ok(Values(bit(&start)));
        }
        let end = if end < start { end + self.period } else { end };
        let values =
            parse_field(&format!("{start}-{end}{step}"), 0, 2 * self.period).map_err(|error| {
                match error.kind() {
                    ParseErrorKind::ZeroStep => format!("`{item}` has a step of 0; use 1 or more"),
                    _ => self.not_understood(item),
                }
            })?;
        Ok(Values(values.iter().fold(0, |set, value| set | bit(value))))
    }

    fn step_too_long(&self, step: u32) -> String {
        let Self { label, period, unit, .. } = self;
        let (count, unit) =
            if unit.is_empty() { (step.saturating_mul(30), "d") } else { (step, *unit) };
        format!(
            "a step of {step} does not fit the {label} field, which starts over after {period}; \
             use `every: {count}{unit}` in place of `cron`"
        )
    }

    fn not_understood(&self, item: &str) -> String {
        let Self { label, first, largest, .. } = self;
        let remedy = match item {
            "" => "remove the stray comma".into(),
            "?" => "use `*`".into(),
            _ if item.contains('~') => "for a random time, give the earliest and `jitter`".into(),
            _ => format!(
                "use `*`, {first} to {largest}, a list (1,3), a range (1-5) or a step (*/2)"
            ),
        };
        format!("`{item}` is not understood in the {label} field; {remedy}")
    }
}

pub(super) fn step_of(item: &str) -> Option<u32> {
    item.split_once('/')?.1.parse().ok()
}
