//! Writing YAML that is tidy, and that any reader takes for the same text.

use std::fmt::{self, Display, Write};

use super::values::flag_word;
use super::yaml::{Node, Style, Value};
use crate::text::is_hazardous;

/// Shows any text as one YAML scalar, for a key or for the value after one.
pub struct Scalar<'a>(pub &'a str);

impl Scalar<'_> {
    /// As it must be spelled between brackets.
    pub fn in_list(&self) -> String {
        fmt::from_fn(|out| write_text(out, self.0, Style::Quoted, true)).to_string()
    }
}

impl Display for Scalar<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_text(out, self.0, Style::Quoted, false)
    }
}

pub(super) fn write_pair(
    out: &mut dyn Write,
    key: &Node,
    node: &Node,
    depth: usize,
) -> fmt::Result {
    (0..depth).try_for_each(|_| out.write_str("  "))?;
    write_inline(out, key, false)?;
    match &node.value {
        Value::Map(pairs) if !pairs.is_empty() => {
            out.write_str(":\n")?;
            pairs.iter().try_for_each(|(key, node)| write_pair(out, key, node, depth + 1))
        }
        _ => {
            out.write_str(": ")?;
            write_inline(out, node, false)?;
            out.write_char('\n')
        }
    }
}

fn write_inline(out: &mut dyn Write, node: &Node, in_brackets: bool) -> fmt::Result {
    match &node.value {
        Value::List(items) => {
            out.write_char('[')?;
            for (index, item) in items.iter().enumerate() {
                out.write_str(if index == 0 { "" } else { ", " })?;
                write_inline(out, item, true)?;
            }
            out.write_char(']')
        }
        Value::Map(pairs) => {
            out.write_char('{')?;
            for (index, (key, value)) in pairs.iter().enumerate() {
                out.write_str(if index == 0 { "" } else { ", " })?;
                write_inline(out, key, true)?;
                out.write_str(": ")?;
                write_inline(out, value, true)?;
            }
            out.write_char('}')
        }
        _ => write_text(out, node.text(), node.style, in_brackets),
    }
}

fn write_text(out: &mut dyn Write, text: &str, style: Style, in_brackets: bool) -> fmt::Result {
    let is_safe = |byte: u8| match byte {
        b'#' => false,
        b' ' | b',' | b'[' | b']' | b'{' | b'}' | b'?' => !in_brackets,
        _ => byte.is_ascii_graphic(),
    };
    let starts_safely = match text.as_bytes() {
        [b'a'..=b'z' | b'A'..=b'Z' | b'/' | b'_', ..] | [b'.', b'/', ..] => {
            style != Style::Quoted || !looks_typed(text)
        }
        [b'-', b'-', b'a'..=b'z', ..] | [b'-', b'a'..=b'z', ..] => true,
        [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => style != Style::Quoted,
        _ => false,
    };
    if starts_safely
        && text.bytes().all(is_safe)
        && !text.contains(": ")
        && !text.ends_with([':', ' '])
    {
        return out.write_str(text);
    }
    let is_single = text.contains(['"', '\\']) && !text.contains(needs_escape);
    let quote = if is_single { '\'' } else { '"' };
    out.write_char(quote)?;
    for character in text.chars() {
        match character {
            '\'' if is_single => out.write_str("''"),
            '"' | '\\' if !is_single => write!(out, "\\{character}"),
            '\n' => out.write_str("\\n"),
            _ if needs_escape(character) => write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.write_char(character),
        }?;
    }
    out.write_char(quote)
}

/// Whether other YAML readers would take the word for something else than text.
fn looks_typed(word: &str) -> bool {
    flag_word(word).is_some() || word.eq_ignore_ascii_case("null")
}

fn needs_escape(character: char) -> bool {
    is_hazardous(character) || matches!(character, '\t' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}
