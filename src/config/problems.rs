//! All that is wrong with one file, gathered to be told at once.

use crate::error::{Error, Result};
use crate::limits::MAX_PROBLEMS;

/// Line 0 stands for the file as a whole.
pub struct Problems<'a> {
    /// Empty for what came from flags or from a program.
    file: &'a str,
    /// In line order.
    listed: Vec<(usize, String)>,
    count: usize,
}

impl<'a> Problems<'a> {
    pub fn new(file: &'a str) -> Self {
        Self { file, listed: Vec::new(), count: 0 }
    }

    pub fn add(&mut self, line: usize, message: &str) {
        self.count += 1;
        if self.count <= MAX_PROBLEMS {
            let place = self.listed.partition_point(|(earlier, _)| *earlier <= line);
            self.listed.insert(place, (line, self.located(line, message)));
        }
    }

    /// Whether a further problem would only be counted, so that its wording does not matter.
    pub fn is_full(&self) -> bool {
        self.count >= MAX_PROBLEMS
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// "FILE:LINE: message".
    pub fn located(&self, line: usize, message: &str) -> String {
        match (self.file, line) {
            ("", _) => message.into(),
            (file, 0) => format!("{file}: {message}"),
            (file, line) => format!("{file}:{line}: {message}"),
        }
    }

    /// An error with a line per problem, if there are any.
    pub fn verdict(&self) -> Result<()> {
        let mut lines: Vec<&str> = self.listed.iter().map(|(_, text)| text.as_str()).collect();
        let unlisted = self.located(0, &format!("and {} more", self.count - lines.len()));
        if self.count > lines.len() {
            lines.push(&unlisted);
        }
        if lines.is_empty() { Ok(()) } else { Err(Error::invalid(lines.join("\n"))) }
    }

    /// A file's text, without a byte order mark, and with each line ended by LF.
    pub fn decode(&mut self, bytes: &[u8]) -> Option<String> {
        let valid = bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        let text = valid.split('\0').next().unwrap_or_default();
        if text.len() == bytes.len() {
            return Some(
                text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"),
            );
        }
        let message = "this is not UTF-8 text (UTF-16, Latin-1, or damaged?); save it as UTF-8";
        self.add(text.split('\n').count(), message);
        None
    }
}
