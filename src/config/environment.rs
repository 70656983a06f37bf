//! `.env` files, as PHP projects and shell scripts write them.

use serde::{Deserialize, Serialize};

use super::names::Names;
use super::problems::Problems;
use super::terms::Texts;
use super::values::{duration, is_variable_name};
use crate::error::{Error, Result};
use crate::limits::{MAX_ENV_BYTES, MAX_JOB_BYTES, MAX_VARIABLES, MIN_PERIOD};
use crate::time::Span;

/// The variables that set `interval`; the first wins.
const INTERVAL_NAMES: [&str; 2] = ["ROTA_INTERVAL", "TINA4_SERVICE_TIME"];

/// The variables of a `.env` file.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment(String);

impl Environment {
    /// Nothing is expanded, and no message shows any part of a line.
    pub fn parse(file: &str, bytes: &[u8]) -> Result<Self> {
        let mut problems = Problems::new(file);
        let text = problems.decode(bytes).unwrap_or_default();
        let (mut entries, mut count) = (String::new(), 0);
        let (mut rest, mut line) = (text.as_str(), 1);
        while !rest.is_empty() {
            let length_before = entries.len();
            let after = read_entry(rest, &mut entries).unwrap_or_else(|message| {
                problems.add(line, message);
                split_line(rest).1
            });
            let entry = Texts(entries.get(length_before..).unwrap_or_default());
            for name in INTERVAL_NAMES {
                if let Err(message) = period(name, entry.value_of(name)) {
                    problems.add(line, &message);
                }
            }
            count += usize::from(entries.len() > length_before);
            if entries.len() > MAX_ENV_BYTES || count > MAX_VARIABLES {
                problems.add(line, "there is more here than a process can be given; trim it");
                break;
            }
            line += rest.bytes().take(rest.len() - after.len()).filter(|&b| b == b'\n').count();
            rest = after;
        }
        problems.verdict().map(|()| Self(last_of_each(Texts(&entries))))
    }

    /// "NAME=value", with no name twice.
    pub fn entries(&self) -> Texts<'_> {
        Texts(&self.0)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.entries().value_of(name)
    }

    /// The `interval` that a variable sets, here or in the environment, which `inherited` reads.
    pub fn interval(&self, inherited: &dyn Fn(&str) -> Option<String>) -> Result<Option<Span>> {
        for name in INTERVAL_NAMES {
            for value in [inherited(name).as_deref(), self.get(name)] {
                if let found @ Some(_) = period(name, value).map_err(Error::invalid)? {
                    return Ok(found);
                }
            }
        }
        Ok(None)
    }
}

/// The value of one of [`INTERVAL_NAMES`]. An empty one sets nothing.
fn period(name: &str, value: Option<&str>) -> std::result::Result<Option<Span>, String> {
    let Some(value) = value.filter(|value| !value.is_empty()) else { return Ok(None) };
    match duration(value.trim_ascii()) {
        Ok(period) if period >= MIN_PERIOD => Ok(Some(period)),
        _ => Err(format!(
            "the variable {name} must be a number of seconds, or a duration of at least {MIN_PERIOD}"
        )),
    }
}

/// Drops each `NAME=value` that a later one overrides.
pub(super) fn last_of_each(entries: Texts<'_>) -> String {
    let mut kept: Vec<&str> = entries.0.split_inclusive('\0').collect();
    let mut names = Names::default();
    for entry in kept.iter_mut().rev() {
        if !names.insert(entry.split('=').next().unwrap_or_default()) {
            *entry = "";
        }
    }
    kept.join("")
}

fn split_line(text: &str) -> (&str, &str) {
    text.split_once('\n').unwrap_or((text, ""))
}

/// Reads one line, or the several that a quoted value spans, and returns what follows.
fn read_entry<'a>(
    text: &'a str,
    entries: &mut String,
) -> std::result::Result<&'a str, &'static str> {
    let (line, next) = split_line(text);
    let line = line.trim_ascii();
    let is_section = line.starts_with('[') && !line.contains('=');
    if line.is_empty() || line.starts_with(['#', ';']) || line.starts_with("//") || is_section {
        return Ok(next);
    }
    let name_of = |left: &'a str| {
        let exported = left.strip_prefix("export").filter(|name| name.starts_with([' ', '\t']));
        Some(exported.unwrap_or(left).trim_ascii()).filter(|name| is_variable_name(name))
    };
    let Some((left, _)) = line.split_once('=') else {
        // A lone name sets nothing, to phpdotenv and to a shell's `export`.
        let is_word = |name: &str| name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_');
        return name_of(line).filter(|name| is_word(name)).map(|_| next).ok_or("write NAME=value");
    };
    let name = name_of(left.trim_ascii_end())
        .ok_or("a name must be printable ASCII with no space; write NAME=value")?;
    let written = text.split_once('=').map_or("", |(_, written)| written);
    let (value, after) = match written.trim_start_matches([' ', '\t']).split_at_checked(1) {
        Some((quote @ ("\"" | "'"), inner)) => quoted_value(inner, quote == "\"")?,
        _ => (without_comment(split_line(written).0).into(), next),
    };
    if value.len() >= MAX_JOB_BYTES - name.len() - 1 {
        return Err("the value is longer than the 128 KiB that a process can be given");
    }
    entries.extend([name, "=", &value, "\0"]);
    Ok(after)
}

/// `#` starts a comment only after a blank, so `KEY=a#b` and `COLOUR=#fff` keep theirs.
fn without_comment(written: &str) -> &str {
    let start = written.as_bytes().windows(2).position(|pair| matches!(pair, [b' ' | b'\t', b'#']));
    written.get(..start.unwrap_or(written.len())).unwrap_or_default().trim_ascii()
}

fn quoted_value(inner: &str, is_double: bool) -> std::result::Result<(String, &str), &'static str> {
    let mut value = String::new();
    let mut characters = inner.chars();
    loop {
        match characters.next().ok_or("the quote that opens here is never closed")? {
            '"' if is_double => break,
            '\'' if !is_double => break,
            '\\' if is_double => match characters.next() {
                Some('n') => value.push('\n'),
                Some(escaped @ ('"' | '\\' | '$')) => value.push(escaped),
                other => value.extend([Some('\\'), other].into_iter().flatten()),
            },
            character => value.push(character),
        }
    }
    let (tail, after) = split_line(characters.as_str());
    match tail.trim_ascii().bytes().next() {
        None | Some(b'#' | b';') => Ok((value, after)),
        _ => Err("text follows the closing quote; put the whole value in one pair of quotes"),
    }
}
