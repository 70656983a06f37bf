//! Pieces of helpful messages.

use crate::error::Error;
use crate::limits::MAX_NAME_BYTES;
use crate::text::Printable;

/// What other tools call our keys and commands, each followed by our word.
const SYNONYMS: &str = "command:run cmd:run script:run exec:run schedule:cron interval:every \
    cwd:dir workdir:dir retry:retries tz:timezone tasks:jobs services:jobs \
    start:run list:status ls:status rm:remove delete:remove";

/// "a, b or c".
pub fn one_of(words: &[&str]) -> String {
    match words {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => words.join(""),
    }
}

/// The known word that is closest to a mistyped one, if any is close.
pub fn nearest<'a>(typed: &str, known: &[&'a str]) -> Option<&'a str> {
    if typed.len() > MAX_NAME_BYTES {
        return None;
    }
    let typed = typed.to_ascii_lowercase();
    let mut synonyms = SYNONYMS.split(' ').filter_map(|pair| pair.split_once(':'));
    let ours = synonyms.find(|(theirs, _)| *theirs == typed).map(|(_, ours)| ours);
    let typed = ours.filter(|ours| known.contains(ours)).unwrap_or(&typed);
    let distance = |word: &str| {
        let is_part =
            typed.len().min(word.len()) > 2 && (word.starts_with(typed) || typed.starts_with(word));
        strsim::levenshtein(typed, word).min(if is_part { 2 } else { usize::MAX })
    };
    let best = known.iter().copied().min_by_key(|word| distance(word))?;
    (distance(best) <= (typed.len() / 2).clamp(1, 3)).then_some(best)
}

/// "; did you mean `x`?", or else "; " and `otherwise`.
pub fn suggestion(typed: &str, known: &[&str], otherwise: &str) -> String {
    match nearest(typed, known) {
        Some(word) => format!("; did you mean `{word}`?"),
        None => format!("; {otherwise}"),
    }
}

/// `lister` is the command that lists the `known` jobs.
pub fn unknown_job(name: &str, known: &[&str], lister: &str) -> Error {
    let hint = suggestion(name, known, &format!("`rota {lister}` lists the jobs"));
    Error::invalid(format!("there is no job {}{hint}", quoted(name)))
}

/// What somebody typed, in backticks: on one line, and cut short if it is long.
pub fn quoted(typed: &str) -> String {
    let (shown, rest) = typed.split_at(typed.floor_char_boundary(MAX_NAME_BYTES + 16));
    format!("`{}{}`", Printable(shown.as_bytes()), if rest.is_empty() { "" } else { "..." })
}

/// Like [`quoted`], without any value that has run into the key, as in `queue:redis://:secret@h`.
pub fn quoted_key(typed: &str) -> String {
    quoted(typed.split([':', '=']).next().unwrap_or_default())
}
