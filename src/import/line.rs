//! The parts of a job's line that every dialect reads alike.

/// A job's line, taken apart by its dialect.
#[derive(Default)]
pub(super) struct Task {
    /// `None` for `@reboot`.
    pub schedule: Option<String>,
    pub user: Option<String>,
    pub command: String,
    pub stdin: String,
}

/// Takes a word off the front. A pasted no-break space ends a word too: it can mean nothing else.
pub(super) fn take_word<'a>(text: &mut &'a str) -> &'a str {
    let is_blank = |character| matches!(character, ' ' | '\t' | '\u{a0}');
    let (word, rest) = text.split_once(is_blank).unwrap_or((text, ""));
    *text = rest.trim_start_matches(is_blank);
    word
}

/// The time fields of a line.
pub(super) enum When<'a> {
    Boot,
    Nickname(&'a str),
    Fields([&'a str; 5]),
}

pub(super) fn take_when<'a>(text: &mut &'a str) -> Result<When<'a>, String> {
    let first = take_word(text);
    if first.eq_ignore_ascii_case("@reboot") {
        return Ok(When::Boot);
    }
    if first.starts_with('@') {
        return Ok(When::Nickname(first));
    }
    let mut fields = [first; 5];
    fields[1..].fill_with(|| take_word(text));
    if text.is_empty() {
        return Err("it is neither NAME=value nor five time fields and a command".into());
    }
    Ok(When::Fields(fields))
}
