//! Reading a crontab line by line into jobs, comments and notes.

use super::line::Task;
use super::names::Names;
use super::{Crontab, Dialect, busybox, vixie};
use crate::config::Key;
use crate::config::values::is_variable_name;
use crate::limits::{MAX_CRONTAB_LINES, MAX_CRONTAB_VARIABLES, MAX_JOBS};
use crate::schedule::Cron;
use crate::text::{describe_character, is_hazardous, lookalike};

/// What became of one line.
#[derive(Default)]
pub(super) struct Entry<'a> {
    pub file: &'a str,
    pub line: usize,
    pub typed: String,
    /// The author's, with its `#`.
    pub comment: String,
    pub notes: Vec<String>,
    pub job: Option<Job>,
}

pub(super) struct Job {
    pub name: String,
    pub settings: Vec<Setting>,
}

/// A key and its value. Each variable is one setting of [`Key::Env`], as `NAME=value`.
/// Values are shared, since every job repeats the variables above it.
pub(super) type Setting = (Key, std::rc::Rc<str>);

struct Variable {
    name: String,
    settings: Vec<Setting>,
    /// The index of the entry that set it, until a job has used it.
    unused_entry: Option<usize>,
}

pub(super) struct Reader<'a> {
    pub entries: Vec<Entry<'a>>,
    dialect: Dialect,
    is_zone: &'a dyn Fn(&str) -> bool,
    names: Names,
    /// Those in force at the line being read.
    variables: Vec<Variable>,
    has_unknown_zone: bool,
}

impl<'a> Reader<'a> {
    pub fn new(dialect: Dialect, is_zone: &'a dyn Fn(&str) -> bool) -> Self {
        let (entries, names, variables) = Default::default();
        Self { entries, dialect, is_zone, names, variables, has_unknown_zone: false }
    }

    pub fn read(&mut self, crontab: &'a Crontab) -> Result<(), String> {
        if crontab.owner.is_none() && self.dialect != Dialect::System {
            let note = "these jobs will run as the runner's user; if this was someone else's \
                        crontab, import it with --user NAME";
            let (file, notes) = (&crontab.name, vec![note.into()]);
            self.entries.push(Entry { file, line: 1, notes, ..Entry::default() });
        }
        self.has_unknown_zone = false;
        if self.dialect != Dialect::Busybox {
            for (name, value) in vixie::PRESET {
                self.set(name, value, Vec::new(), None);
            }
        }
        let mut lines = (1..).zip(crontab.text.trim_start_matches('\u{feff}').lines());
        while let Some((line, typed)) = lines.next() {
            let (mut typed, mut notes) = (String::from(typed), Vec::new());
            if self.dialect == Dialect::Busybox {
                busybox::join_continued(&mut typed, &mut || Some(lines.next()?.1), &mut notes);
            }
            self.read_line(crontab, line, typed.trim_ascii(), notes);
            for (count, limit, what) in [
                (self.names.count(), MAX_JOBS, "jobs"),
                (self.variables.len(), MAX_CRONTAB_VARIABLES, "variables"),
                (self.entries.len(), MAX_CRONTAB_LINES, "lines"),
            ] {
                if count > limit {
                    let file = &crontab.name;
                    return Err(format!("{file}:{line}: more than {limit} {what}; import fewer"));
                }
            }
        }
        while let Some(variable) = self.variables.pop() {
            self.retire(&variable);
        }
        Ok(())
    }

    fn read_line(&mut self, crontab: &'a Crontab, line: usize, typed: &str, notes: Vec<String>) {
        if typed.is_empty() {
            return;
        }
        let (text, comment) = match self.dialect {
            _ if typed.starts_with('#') && !typed.contains('\r') => ("", typed),
            Dialect::Busybox if !typed.starts_with('#') => busybox::split_comment(typed),
            _ => (typed, ""),
        };
        let (file, typed, comment) = (&crontab.name, typed.into(), comment.into());
        let mut entry = Entry { file, line, typed, comment, notes, job: None };
        if let Err(reason) = self.interpret(text, crontab, &mut entry) {
            entry.notes.push(format!("left out: {reason}"));
        }
        self.entries.push(entry);
    }

    /// The error is why the line is left out.
    fn interpret(
        &mut self,
        text: &str,
        crontab: &Crontab,
        entry: &mut Entry<'_>,
    ) -> Result<(), String> {
        let notes = &mut entry.notes;
        if text.is_empty() {
            return Ok(());
        }
        if text.contains('\r') {
            return Err("it holds a carriage return; save the file with Unix line ends".into());
        }
        if text.contains(char::REPLACEMENT_CHARACTER) {
            return Err("it is not UTF-8; save the file as UTF-8".into());
        }
        if let Some(control) = text.chars().find(|&character| is_hazardous(character)) {
            return Err(format!("it holds {}; retype it", describe_character(control)));
        }
        note_lookalikes(text, notes);
        if let Some((name, value)) = split_variable(text) {
            return self.read_variable(text, name, value, notes);
        }
        let mut task = match self.dialect {
            Dialect::Busybox => busybox::task(text, &entry.comment, notes)?,
            dialect => vixie::task(text, dialect == Dialect::System, notes)?,
        };
        if task.command.trim_ascii().is_empty() {
            return Err("it has no command".into());
        }
        if task.command.starts_with('*') {
            return Err("its command starts with `*`; cron takes five time fields".into());
        }
        if self.has_unknown_zone && task.schedule.is_some() {
            return Err("its time zone is unknown".into());
        }
        task.user = task.user.or_else(|| crontab.owner.clone());
        entry.job = Some(self.job(task, notes)?);
        Ok(())
    }

    fn read_variable(
        &mut self,
        text: &str,
        name: &str,
        value: &str,
        notes: &mut Vec<String>,
    ) -> Result<(), String> {
        let value = match self.dialect {
            Dialect::Busybox => busybox::value(text, name)?,
            _ => vixie::value(name, value)?,
        };
        let mut settings = Vec::new();
        match name {
            "MAILTO" => notes.push(
                "rota sends no mail: output is in `rota logs`, and `on_failure` can alert you"
                    .into(),
            ),
            "SHELL" if value.is_empty() => return Err("it names no shell".into()),
            "SHELL" if value != "/bin/sh" => settings.push((Key::Shell, value.into())),
            "CRON_TZ" if !value.is_empty() => {
                self.has_unknown_zone = !(self.is_zone)(value);
                if self.has_unknown_zone {
                    return Err("unknown time zone; correct it or install tzdata".into());
                }
                notes.push("taken as `timezone`, as cronie does; Debian's cron ignores it".into());
                settings.push((Key::Timezone, value.into()));
            }
            "CRON_TZ" => self.has_unknown_zone = false,
            "RANDOM_DELAY" => {
                let minutes: u16 = value.parse().map_err(|_| "it takes a number of minutes")?;
                notes.push("taken as `jitter`, as cronie does; Debian's cron ignores it".into());
                settings.push((Key::Jitter, format!("{minutes}m").into()));
            }
            _ => {}
        }
        if value.contains('$') || value.starts_with('~') {
            notes.push("kept as typed: neither cron nor rota expands `$` or `~` in a value".into());
        }
        if self.dialect != Dialect::Busybox || name != "MAILTO" {
            self.set(name, value, settings, Some(self.entries.len()));
        }
        Ok(())
    }

    fn set(&mut self, name: &str, value: &str, mut settings: Vec<Setting>, entry: Option<usize>) {
        if let Some(index) = self.variables.iter().position(|variable| variable.name == name) {
            let replaced = self.variables.remove(index);
            self.retire(&replaced);
        }
        settings.push((Key::Env, format!("{name}={value}").into()));
        self.variables.push(Variable { name: name.into(), settings, unused_entry: entry });
    }

    fn retire(&mut self, variable: &Variable) {
        if let Some(entry) = variable.unused_entry.and_then(|index| self.entries.get_mut(index)) {
            entry.notes.push("left out: no job uses it".into());
        }
    }

    fn job(&mut self, task: Task, notes: &mut Vec<String>) -> Result<Job, String> {
        let timing = match &task.schedule {
            Some(schedule) => {
                notes.extend(Cron::parse(schedule)?.advice());
                (Key::Cron, schedule.as_str())
            }
            None => {
                notes.push(
                    "runs once per boot; if it should stay running, use `start: always` and no \
                     final `&`"
                        .into(),
                );
                (Key::Start, "boot")
            }
        };
        let mut settings = Vec::new();
        for (key, value) in [
            timing,
            (Key::Run, &task.command),
            (Key::Stdin, &task.stdin),
            (Key::User, task.user.as_deref().unwrap_or_default()),
            (Key::Dir, "~"),
            (Key::Overlap, if self.dialect == Dialect::Busybox { "" } else { "allow" }),
            (Key::CatchUp, "0s"),
        ] {
            if !value.is_empty() {
                settings.push((key, value.into()));
            }
        }
        for variable in &mut self.variables {
            variable.unused_entry = None;
            settings.extend_from_slice(&variable.settings);
        }
        Ok(Job { name: self.names.for_command(&task.command), settings })
    }
}

/// `NAME = value`. No schedule has a `=` in or just after its first field.
fn split_variable(text: &str) -> Option<(&str, &str)> {
    let (name, value) = text.split_once('=')?;
    let name = name.trim_ascii_end().trim_matches(['"', '\'']);
    is_variable_name(name).then_some((name, value.trim_ascii_start()))
}

fn note_lookalikes(text: &str, notes: &mut Vec<String>) {
    let mut kinds = Vec::new();
    for kind in text.chars().filter_map(lookalike) {
        if !kinds.contains(&kind) {
            kinds.push(kind);
        }
    }
    if !kinds.is_empty() {
        let kinds = kinds.join(" and ");
        notes.push(format!("holds {kinds}; if the plain character was meant, retype it"));
    }
}
