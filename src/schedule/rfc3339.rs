//! Reading and writing instants as RFC 3339 has them.

use std::fmt::{self, Display};

use tz::UtcDateTime;

use super::zone::Zone;
use crate::time::{Span, Wall};

impl Zone {
    /// In whole seconds, ending in `Z` or the offset.
    pub fn rfc3339(&self, at: Wall) -> impl Display {
        rfc3339_at_offset(at, self.offset_at(at))
    }
}

/// As [`Zone::rfc3339`], where only the zone's offset is at hand.
pub fn rfc3339_at_offset(at: Wall, offset: Span) -> impl Display {
    // The format has no seconds in an offset; dropping them from both parts keeps the instant.
    let east = (offset.secs() / 60) as i32;
    fmt::from_fn(move |out| {
        let time = UtcDateTime::from_timespec(at.secs() + i64::from(east) * 60, 0)
            .map_err(|_| fmt::Error)?;
        write!(out, "{:04}-{:02}-{:02}", time.year(), time.month(), time.month_day())?;
        write!(out, "T{:02}:{:02}:{:02}", time.hour(), time.minute(), time.second())?;
        let sign = match east {
            0 => return out.write_str("Z"),
            ..0 => '-',
            _ => '+',
        };
        write!(out, "{sign}{:02}:{:02}", east.abs() / 60, east.abs() % 60)
    })
}

/// Reads `2027-03-28T02:30:00+01:00` or `...Z`. Fractions of a second are dropped.
pub fn parse_rfc3339(text: &str) -> Option<Wall> {
    let mut rest = text.trim_ascii();
    let mut number = |digits, separators: &[char]| {
        let value;
        (value, rest) = leading_number(rest, digits)?;
        if !separators.is_empty() {
            rest = rest.strip_prefix(separators)?;
        }
        Some(value)
    };
    let year = number(4, &['-'])?.into();
    let (month, day) = (number(2, &['-'])? as u8, number(2, &['T', 't', ' '])? as u8);
    let (hour, minute) = (number(2, &[':'])? as u8, number(2, &[':'])? as u8);
    let second = number(2, &[])? as u8;
    let local = UtcDateTime::new(year, month, day, hour, minute, second, 0).ok()?;
    if let Some(fraction) = rest.strip_prefix('.') {
        leading_number(fraction, 1)?;
        rest = fraction.trim_start_matches(|digit: char| digit.is_ascii_digit());
    }
    Some(Wall::from_secs(local.unix_time()) - parse_offset(rest)?)
}

fn parse_offset(text: &str) -> Option<Span> {
    let (sign, rest) = match text.split_at_checked(1)? {
        ("Z" | "z", "") => return Some(Span::ZERO),
        ("+", rest) => (1, rest),
        ("-", rest) => (-1, rest),
        _ => return None,
    };
    let (hours, rest) = leading_number(rest, 2)?;
    let (minutes, rest) = leading_number(rest.strip_prefix(':').unwrap_or(rest), 2)?;
    (rest.is_empty() && hours < 24 && minutes < 60)
        .then(|| Span::MINUTE.times(sign * i64::from(hours * 60 + minutes)))
}

fn leading_number(text: &str, digits: usize) -> Option<(u16, &str)> {
    let (number, rest) = text.split_at_checked(digits)?;
    let add = |sum: u16, digit: char| Some(sum * 10 + digit.to_digit(10)? as u16);
    Some((number.chars().try_fold(0, add)?, rest))
}
