//! What the user asked for, checked, and put into the files under `cross/service`.

use std::path::Path;

use crate::config::hints::quoted;
use crate::error::{Error, Result};
use crate::limits::MAX_NAME_BYTES;
use crate::site::run_dir;
use crate::text::{ShellWord, is_hazardous};

/// How the lines begin that name what the service starts after: systemd's, LSB's and OpenRC's.
pub(super) const AFTER_LINES: [&str; 3] = ["After=", "# Should-", "\tafter "];

/// No init system or shell gives a meaning to any character of `name`, `user` or `after`.
pub struct Service<'a> {
    pub name: &'a str,
    pub user: &'a str,
    pub after: Vec<&'a str>,
    /// Absolute, and on one line.
    pub config: String,
}

impl<'a> Service<'a> {
    pub fn new(name: &'a str, user: &'a str, after: Vec<&'a str>, config: &Path) -> Result<Self> {
        check_word("user", user, "")?;
        after.iter().try_for_each(|unit| check_word("after", unit, "@:"))?;
        let config =
            config.to_str().filter(|path| !path.contains(|c| c == '\t' || is_hazardous(c)));
        let config = config.ok_or_else(|| {
            Error::invalid("a service file cannot hold the config's path; give it a plainer one")
        })?;
        Ok(Self { name, user, after, config: config.into() })
    }

    /// `app.service` is `app`.
    pub fn checked_name(typed: &str) -> Result<&str> {
        check_word("name", typed, "").map(|()| typed.trim_end_matches(".service"))
    }

    /// Each template works as it stands, for the packages. This changes the lines that differ.
    pub(super) fn fill(&self, template: &str, program: &str) -> String {
        let (mut units, mut targets, mut scripts) = (String::new(), String::new(), String::new());
        for unit in &self.after {
            let script = unit.trim_end_matches(".service");
            let has_type = [".target", ".mount", ".socket", ".device", ".path"]
                .iter()
                .any(|suffix| unit.ends_with(suffix));
            units += &format!(" {script}{}", if has_type { "" } else { ".service" });
            scripts += &format!(" {script}");
            // Such as network-online.target, which is only reached if something wants it.
            if unit.ends_with(".target") {
                targets += &format!("{unit} ");
            }
        }
        let argument = systemd_word(&self.config);
        let replaced = [
            ("Description=Jobs of ", self.name),
            ("Wants=", targets.trim_ascii_end()),
            ("ExecStart=", &format!("{program} run --fallback -c {argument}")),
            ("ExecReload=", &format!("{program} reload -c {argument}")),
            ("User=", self.user),
            ("RuntimeDirectory=", &run_dir::name(Path::new(&self.config))),
            ("# Provides: ", self.name),
            ("service=", self.name),
            ("program=", program),
            ("config=", &ShellWord(&self.config).to_string()),
            ("user=", self.user),
        ];
        let [unit_line, lsb_line, openrc_line] = AFTER_LINES;
        let extended = [(unit_line, &units), (lsb_line, &scripts), (openrc_line, &scripts)];
        let mut text = String::new();
        for line in template.split_terminator('\n') {
            let starts = |start: &str| line.starts_with(start);
            let added = extended.iter().find(|row| starts(row.0)).map_or("", |row| row.1);
            let (start, end) = *replaced.iter().find(|row| starts(row.0)).unwrap_or(&(line, added));
            text += &format!("{start}{end}\n");
        }
        text
    }
}

fn check_word(flag: &str, word: &str, also: &str) -> Result<()> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c) || also.contains(c);
    let starts_well = word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if starts_well && word.len() <= MAX_NAME_BYTES && word.chars().all(is_plain) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "--{flag} {}: use up to {MAX_NAME_BYTES} letters, digits and ._-{also}, a letter first",
        quoted(word)
    )))
}

/// One argument of an `Exec` line, with no specifier or variable left in it.
fn systemd_word(text: &str) -> String {
    let mut word = String::new();
    for character in text.chars() {
        match character {
            '"' | '\\' => word.push('\\'),
            '%' | '$' => word.push(character),
            _ => {}
        }
        word.push(character);
    }
    if word.contains([' ', '\'', '\\']) { format!("\"{word}\"") } else { word }
}
