//! How busybox crond reads a line. It refuses little, so a slip often ran at other times than
//! were meant; those are the times that are imported, with a note.

use super::line::{Task, When, take_when};
use crate::schedule::{Cron, Field, Values};
use crate::text::is_unfinished;

/// A backslash at the very end joins the next line on, even to a comment.
pub(super) fn join_continued<'a>(
    line: &mut String,
    next_line: &mut dyn FnMut() -> Option<&'a str>,
    notes: &mut Vec<String>,
) {
    if line.ends_with('\\') && line.contains('#') {
        notes.push("its final backslash makes the next line part of the comment".into());
    }
    let mut is_continued = line.ends_with('\\');
    while is_continued {
        line.pop();
        let next = next_line().unwrap_or_default();
        is_continued = next.ends_with('\\');
        *line += next;
    }
}

/// A `#` starts a comment anywhere, quoted or not.
pub(super) fn split_comment(line: &str) -> (&str, &str) {
    let (text, comment) = line.split_at(line.find('#').unwrap_or(line.len()));
    (text.trim_ascii_end(), comment)
}

/// Quotes are part of a value, and a blank ends it.
pub(super) fn value<'a>(text: &'a str, name: &str) -> Result<&'a str, String> {
    let word = text.split_ascii_whitespace().next().unwrap_or_default();
    match word.split_once('=') {
        Some(("MAILTO" | "SHELL" | "PATH", value)) => Ok(value),
        _ => Err(format!(
            "busybox reads only MAILTO=, SHELL= and PATH=; to set {name}, add it under `env`"
        )),
    }
}

pub(super) fn task(mut text: &str, comment: &str, notes: &mut Vec<String>) -> Result<Task, String> {
    let schedule = match take_when(&mut text)? {
        When::Boot => None,
        When::Nickname(nickname) => Some(nickname.into()),
        When::Fields(fields) => Some(schedule(fields, notes)?),
    };
    if !comment.is_empty() && is_unfinished(text) {
        notes.push(
            "already broken: busybox cut the command at its first `#`, and it is imported so; to \
             mend it, put the whole command in `run`"
                .into(),
        );
    }
    Ok(Task { schedule, command: text.into(), ..Task::default() })
}

fn schedule(typed: [&str; 5], notes: &mut Vec<String>) -> Result<String, String> {
    let mut sets = [Values(0); 5];
    for ((set, field), text) in sets.iter_mut().zip(Field::CRONTAB).zip(typed) {
        *set = read_field(field, text);
    }
    let typed_whole = typed.join(" ");
    let meant = Cron::parse(&typed_whole);
    let Some(schedule) = spell(sets, typed).filter(|schedule| Cron::parse(schedule).is_ok()) else {
        let cause = meant.err().unwrap_or_else(|| "rota can, if you add it by hand".into());
        return Err(format!("busybox never ran it; {cause}"));
    };
    let cron = Cron::parse(&schedule)?;
    let remedy = match meant {
        Ok(meant) if meant == cron => return Ok(typed_whole),
        Ok(meant) => format!("to run it {}, use \"{typed_whole}\"", meant.in_words()),
        Err(cause) => cause,
    };
    notes.push(format!("busybox ran this {}, and so will rota; {remedy}", cron.in_words()));
    Ok(schedule)
}

/// An expression for the times that these sets gave, with each field as typed where that is right.
fn spell(mut sets: [Values; 5], typed: [&str; 5]) -> Option<String> {
    // A day field with a value missing counts, and a date that matches either one that counts is due.
    let [_, _, days, _, weekdays] = &mut sets;
    let counts = (*days != Values::range(0, 31), *weekdays != Field::WEEKDAY.all());
    days.0 &= Field::DAY.all().0;
    let either = counts == (true, true) && days.count() > 0 && weekdays.count() > 0;
    match (counts, days.count(), weekdays.count()) {
        ((true, true), 0, _) => *days = Field::DAY.all(),
        ((true, true), _, 0) => *weekdays = Field::WEEKDAY.all(),
        _ => {}
    }
    let mut words = Vec::new();
    for ((set, field), text) in sets.into_iter().zip(Field::CRONTAB).zip(typed) {
        let is_day = field == Field::DAY || field == Field::WEEKDAY;
        let is_right = field.parse(text) == Ok(set);
        words.push(match set.count() {
            0 => return None,
            _ if is_day && either => list(set),
            _ if set == field.all() && (is_day || !is_right) => "*".into(),
            _ if is_right => text.into(),
            _ => list(set),
        });
    }
    Some(words.join(" "))
}

fn list(set: Values) -> String {
    let mut text = String::new();
    for (first, last) in set.runs() {
        text += &if first == last { format!("{first},") } else { format!("{first}-{last},") };
    }
    text.pop();
    text
}

/// busybox keeps what it has read of a field when it meets an error, and its days start at 0.
fn read_field(field: &Field, mut text: &str) -> Values {
    /// How far busybox counts round in search of an end that is out of range.
    const GIVES_UP_AFTER: u32 = 1024;
    let (first, period) = if field == Field::DAY { (0, 32) } else { (field.first, field.period) };
    let mut set = Values(0);
    loop {
        let Some((start, end)) = take_range(field, &mut text, first, period) else { return set };
        let step = if take_mark(&mut text, '/') { take_number(&mut text).unwrap_or(0) } else { 1 };
        let length = if end < period {
            (end + period - start % period) % period + 1
        } else {
            GIVES_UP_AFTER
        };
        for distance in (0..length).step_by(if step == 0 { length } else { step } as usize) {
            set.0 |= 1 << (first + (start % period + distance) % period);
        }
        if end >= period || !take_mark(&mut text, ',') {
            return set;
        }
    }
}

/// Counted from `first`.
fn take_range(field: &Field, text: &mut &str, first: u32, period: u32) -> Option<(u32, u32)> {
    if take_mark(text, '*') {
        return Some((0, period - 1));
    }
    let start = take_value(field, text)?;
    let end = if take_mark(text, '-') { take_value(field, text)? } else { start };
    Some((start.checked_sub(first)?, end.checked_sub(first)?))
}

fn take_value(field: &Field, text: &mut &str) -> Option<u32> {
    take_number(text).or_else(|| {
        let name;
        (name, *text) = text.split_at_checked(3)?;
        field.value(name)
    })
}

fn take_number(text: &mut &str) -> Option<u32> {
    let digits;
    (digits, *text) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    digits.parse().ok()
}

fn take_mark(text: &mut &str, mark: char) -> bool {
    text.strip_prefix(mark).inspect(|rest| *text = rest).is_some()
}
