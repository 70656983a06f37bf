//! The options of a service that is already there, read back from its file.

use super::service::AFTER_LINES;

/// What `rota install` keeps unless told otherwise, so that an upgrade neither hands an
/// application's jobs to root nor swaps its config for an empty one.
#[derive(Default)]
pub struct Installed {
    pub user: Option<String>,
    pub config: Option<String>,
    pub after: Vec<String>,
}

impl Installed {
    /// The inverse of [`Service::fill`](super::Service::fill).
    pub(super) fn read(text: &str, template: &str) -> Self {
        let from_unit = || rest_of_line(text, &["ExecReload="])?.split_once(" -c ");
        let config = rest_of_line(text, &["config="])
            .map(from_shell_word)
            .or_else(|| from_unit().map(|(_, word)| from_systemd_word(word)));
        let units = |text| rest_of_line(text, &AFTER_LINES).unwrap_or("").split_ascii_whitespace();
        let added = units(text).filter(|unit| !units(template).any(|usual| usual == *unit));
        Self {
            user: rest_of_line(text, &["user=", "User="]).map(String::from),
            config,
            after: added.map(String::from).collect(),
        }
    }
}

fn rest_of_line<'a>(text: &'a str, starts: &[&str]) -> Option<&'a str> {
    text.split('\n').find_map(|line| starts.iter().find_map(|start| line.strip_prefix(start)))
}

fn from_shell_word(word: &str) -> String {
    let (mut text, mut is_quoted) = (String::new(), false);
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match character {
            '\'' => is_quoted = !is_quoted,
            '\\' if !is_quoted => text.extend(characters.next()),
            _ => text.push(character),
        }
    }
    text
}

fn from_systemd_word(word: &str) -> String {
    let mut text = String::new();
    let mut characters = word.chars();
    while let Some(character) = characters.next() {
        match character {
            '"' => {}
            '\\' | '%' | '$' => text.extend(characters.next()),
            _ => text.push(character),
        }
    }
    text
}
