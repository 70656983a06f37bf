//! How Debian's cron and cronie read a line. Where the two differ, Debian's is followed.

use super::line::{Task, When, take_when, take_word};
use super::names::is_command;
use crate::schedule::{Cron, Field};
use crate::text::is_unfinished;

/// What cron gives a job unless the crontab says otherwise, besides the user's name and home.
pub(super) const PRESET: [(&str, &str); 2] = [("SHELL", "/bin/sh"), ("PATH", "/usr/bin:/bin")];

pub(super) fn value<'a>(name: &str, typed: &'a str) -> Result<&'a str, String> {
    if name == "LOGNAME" {
        return Err("cron does not let a crontab set LOGNAME".into());
    }
    match typed.split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => match rest.split_once(quote) {
            Some((value, "")) => Ok(value),
            _ => Err("a value in quotes must end at its closing quote".into()),
        },
        _ => Ok(typed),
    }
}

pub(super) fn task(text: &str, has_user: bool, notes: &mut Vec<String>) -> Result<Task, String> {
    // A leading `-` only asks cronie not to log the run.
    let mut text = text.strip_prefix('-').unwrap_or(text);
    let schedule = match take_when(&mut text)? {
        When::Boot => None,
        When::Nickname(nickname) => Some(nickname.into()),
        When::Fields(fields) => Some(schedule(fields, notes)?),
    };
    let user = has_user.then(|| take_word(&mut text));
    if user.is_some_and(|user| !is_user_name(user) || text.is_empty()) {
        return Err("it has no user; name one between the schedule and the command".into());
    }
    if let Some(user) = user.filter(|user| is_command(user)) {
        notes.push(format!(
            "cron took `{user}` for the user, and so does rota; if the line has no user, add one"
        ));
    }
    match take_word(&mut { text }) {
        "-n" => {
            take_word(&mut text);
            notes.push(
                "`-n` asked for mail on failure; rota sends none, so use `on_failure`".into(),
            );
        }
        "root" if !has_user => {
            notes.push("its command is `root`; if that is a user, use --dialect system".into());
        }
        _ => {}
    }
    let (command, stdin) = split_input(text, notes);
    Ok(Task { schedule, user: user.map(String::from), command, stdin })
}

/// A number is not one: cron would look it up as a name, where rota would take 0 for root.
fn is_user_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphanumeric() || first == '_')
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.@$".contains(&byte))
        && !word.bytes().all(|byte| byte.is_ascii_digit())
}

fn schedule(typed: [&str; 5], notes: &mut Vec<String>) -> Result<String, String> {
    let (mut schedule, mut is_backwards, mut was_shortened) = (String::new(), false, false);
    for (field, text) in Field::CRONTAB.into_iter().zip(typed) {
        for item in text.split(',') {
            let (range, step) = item.split_once('/').unwrap_or((item, ""));
            let ends = range.split_once('-');
            is_backwards |= ends.is_some_and(|(from, to)| field.value(from) > field.value(to));
            if step.parse().is_ok_and(|step: u32| step > field.period) {
                was_shortened = true;
                schedule += &format!("{range}/{},", field.period);
            } else {
                schedule += &format!("{item},");
            }
        }
        schedule.pop();
        schedule.push(' ');
    }
    schedule.pop();
    let words = Cron::parse(&schedule)?.in_words();
    if was_shortened {
        notes.push(format!(
            "a step is longer than its field, so cron ran this {words}, and so will rota; for a \
             longer period use `every`"
        ));
    }
    if is_backwards {
        notes.push(format!(
            "Debian's cron never matches a range that runs backwards; rota runs this {words}"
        ));
    }
    Ok(schedule)
}

/// The first `%` with no backslash before it ends the command; each later one ends a line of input.
fn split_input(text: &str, notes: &mut Vec<String>) -> (String, String) {
    let (mut command, mut stdin) = (String::new(), String::new());
    let (mut characters, mut is_cut) = (text.chars(), false);
    while let Some(character) = characters.next() {
        let following = characters.clone().next();
        match (character, following) {
            ('\\', Some('%')) => {
                if is_cut { &mut stdin } else { &mut command }.extend(characters.next());
            }
            ('\\', Some('\\')) if !is_cut => {
                if !command.contains('\\') {
                    notes
                        .push("`\\\\` becomes `\\`, as in Debian's cron; cronie keeps both".into());
                }
                command.extend(characters.next());
            }
            ('%', _) if is_cut => stdin.push('\n'),
            ('%', _) => is_cut = true,
            _ if is_cut => stdin.push(character),
            _ => command.push(character),
        }
    }
    if !stdin.is_empty() && !stdin.ends_with('\n') {
        stdin.push('\n');
    }
    if is_cut && (is_unfinished(&command) || command.ends_with('+')) {
        notes.push(
            "already broken: cron cut the command at its first `%` and made the rest its input, \
             and it is imported so; to mend it, put the whole command in `run` and remove `stdin`"
                .into(),
        );
    }
    (command, stdin)
}
