//! Other people's bytes: cutting them into lines, showing them safely, and fingerprinting them.

use std::fmt::{self, Display, Write};
use std::hash::Hasher as _;

use hash32::{FnvHasher, Hasher as _};

/// Shows any bytes on one line, with what could forge a line or drive a terminal escaped.
pub struct Printable<'a>(pub &'a [u8]);

impl Display for Printable<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Nearly all output is plain ASCII, which needs no decoding.
        if let Ok(text) = str::from_utf8(self.0)
            && self.0.iter().all(|byte| matches!(byte, b' '..=b'~'))
        {
            return out.write_str(text);
        }
        // Gathered, since binary output would otherwise cost several calls for each byte.
        let mut batch = Batch::new();
        for chunk in self.0.utf8_chunks() {
            let invalid = chunk.invalid().iter().map(|&byte| Err(byte));
            for piece in chunk.valid().chars().map(Ok).chain(invalid) {
                if batch.capacity() - batch.len() < "\\u{2028}".len() {
                    out.write_str(&batch)?;
                    batch.clear();
                }
                match piece {
                    Ok(character) if !is_hazardous(character) => batch.write_char(character)?,
                    Ok(character) if !character.is_ascii() => {
                        write!(batch, "{}", character.escape_unicode())?
                    }
                    Ok(character) => escape(&mut batch, character as u8)?,
                    Err(byte) => escape(&mut batch, byte)?,
                }
            }
        }
        out.write_str(&batch)
    }
}

type Batch = heapless::String<512>;

fn escape(batch: &mut Batch, byte: u8) -> fmt::Result {
    let digit = |value: u8| b"0123456789abcdef"[usize::from(value & 15)];
    batch.write_str(
        str::from_utf8(&[b'\\', b'x', digit(byte >> 4), digit(byte)]).unwrap_or_default(),
    )
}

/// Each line without its LF or CRLF. The last need not have one.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|&byte| byte == b'\n').map(|line| {
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        line.strip_suffix(b"\r").unwrap_or(line)
    })
}

/// How many of the bytes are whole lines, if any are.
pub fn end_of_last_line(bytes: &[u8]) -> Option<usize> {
    bytes.iter().rposition(|&byte| byte == b'\n').map(|newline| newline + 1)
}

/// The ending of a noun, for so many.
pub fn plural(count: usize) -> &'static str {
    if count == 1 { "" } else { "s" }
}

/// Control characters other than tab, line separators, and overrides of the writing direction.
pub fn is_hazardous(character: char) -> bool {
    (character.is_control() && character != '\t')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Shows a word so that a POSIX shell reads it back unchanged.
pub struct ShellWord<'a>(pub &'a str);

impl Display for ShellWord<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if is_plain_word(self.0) {
            return out.write_str(self.0);
        }
        out.write_char('\'')?;
        for character in self.0.chars() {
            match character {
                '\'' => out.write_str("'\\''")?,
                other => out.write_char(other)?,
            }
        }
        out.write_char('\'')
    }
}

/// Whether a shell gives no character of this argument a meaning.
pub fn is_plain_word(word: &str) -> bool {
    !word.is_empty()
        && word.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-./:,+@%=".contains(&byte))
}

/// Whether a line for the shell ends inside quotes or brackets.
pub fn is_unfinished(command: &str) -> bool {
    let (mut quote, mut depth, mut bytes) = (None, 0, command.bytes());
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (Some(open), _) if byte == open => quote = None,
            (Some(b'\''), _) => {}
            (_, b'\\') => _ = bytes.next(),
            (None, b'"' | b'\'' | b'`') => quote = Some(byte),
            (None, b'(' | b'{') => depth += 1,
            (None, b')' | b'}') => depth -= 1,
            _ => {}
        }
    }
    quote.is_some() || depth > 0
}

/// FNV-1a. Stored state depends on it, so it is the same on every target and in every release.
pub fn fingerprint(parts: &[&[u8]]) -> u32 {
    let mut hasher = FnvHasher::default();
    parts.iter().for_each(|part| hasher.write(part));
    hasher.finish32()
}

/// What word processors and web pages put in place of the plain character that was typed.
pub fn lookalike(character: char) -> Option<&'static str> {
    Some(match character {
        '\u{a0}' | '\u{202f}' => "a no-break space",
        '\u{2000}'..='\u{200a}' | '\u{3000}' => "a typographic space",
        '\u{200b}' | '\u{feff}' => "an invisible character",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "a long dash",
        '\u{2018}'..='\u{201f}' => "a curly quote",
        _ => return None,
    })
}

/// Names a character that has no place where it stands: "a long dash (U+2013)".
pub fn describe_character(character: char) -> String {
    let kind = lookalike(character).unwrap_or("a foreign character");
    format!("{kind} (U+{:04X})", u32::from(character))
}
