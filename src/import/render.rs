//! Writing imported jobs as a config, with what they all share under `defaults`.

use super::Imported;
use super::crontab::{Entry, Job, Setting};
use crate::config::{Key, Scalar};
use crate::limits::MAX_FILE_BYTES;
use crate::text::Printable;

const HEADER: &str = "\
# Made by `rota import`. `defaults` holds what the jobs had in common under cron.
# Output is not mailed: see `rota logs`.
";
/// Notes are wrapped to this many characters, after the indent and the `#`.
const NOTE_WIDTH: usize = 76;

/// `None` if the config would be too large to load.
pub(super) fn render(entries: &[Entry<'_>]) -> Option<Imported> {
    let jobs = || entries.iter().filter_map(|entry| entry.job.as_ref());
    let mut shared = jobs().next().map(|job| job.settings.clone()).unwrap_or_default();
    shared.retain(|setting| {
        let is_general = setting.0.is_option() && setting.0 != Key::Stdin;
        is_general && jobs().all(|job| job.settings.contains(setting))
    });
    let (mut yaml, mut notes) = (String::from(HEADER), String::new());
    if shared.is_empty() {
        yaml += "jobs: {}\n";
    } else {
        yaml += "defaults:\n";
        push_settings(&mut yaml, "  ", &shared, &[]);
        yaml += "\njobs:\n";
    }
    let mut needs_gap = false;
    for entry in entries {
        if entry.job.is_none() && entry.comment.is_empty() && entry.notes.is_empty() {
            continue;
        }
        if needs_gap {
            yaml.push('\n');
        }
        push_entry(&mut yaml, &mut notes, entry);
        if let Some(Job { name, settings }) = &entry.job {
            yaml += &format!("  {}:\n", Scalar(name));
            push_settings(&mut yaml, "    ", settings, &shared);
        }
        needs_gap = entry.job.is_some() || !entry.notes.is_empty() || is_switched_off(entry);
        if yaml.len() > MAX_FILE_BYTES {
            return None;
        }
    }
    Some(Imported { yaml, notes })
}

/// A job that was commented out, which should not read as a remark on the next.
fn is_switched_off(entry: &Entry<'_>) -> bool {
    let text = entry.comment.trim_start_matches(['#', ' ']);
    text.starts_with(|first| matches!(first, '0'..='9' | '*' | '@')) && text.contains(['*', '@'])
}

/// The author's comment, or else the notes on a line and then the line as it was.
fn push_entry(yaml: &mut String, notes: &mut String, entry: &Entry<'_>) {
    for note in &entry.notes {
        let note = format!("{}:{}: {note}", entry.file, entry.line);
        *notes += &format!("{}\n", Printable(note.as_bytes()));
        let mut rest = note.as_str();
        while !rest.is_empty() {
            let (fits, over) = rest.split_at(rest.floor_char_boundary(NOTE_WIDTH));
            let end = fits.rfind(' ').filter(|_| !over.is_empty()).map(|space| space + 1);
            let line;
            (line, rest) = rest.split_at(end.unwrap_or(fits.len()));
            push_comment(yaml, "# ", line.trim_ascii_end());
        }
    }
    if !entry.notes.is_empty() && !entry.typed.is_empty() {
        push_comment(yaml, "#   ", &entry.typed);
    } else if !entry.comment.is_empty() {
        push_comment(yaml, "", &entry.comment);
    }
}

fn push_comment(yaml: &mut String, mark: &str, text: &str) {
    // YAML allows these in no comment.
    let text = text.replace(['\u{feff}', '\u{fffe}', '\u{ffff}'], "?");
    *yaml += &format!("  {mark}{}\n", Printable(text.as_bytes()));
}

fn push_settings(yaml: &mut String, indent: &str, settings: &[Setting], inherited: &[Setting]) {
    let mut variables = String::new();
    for (key, value) in settings.iter().filter(|setting| !inherited.contains(setting)) {
        let remark = match key {
            Key::Env => {
                let (name, value) = value.split_once('=').unwrap_or_default();
                variables += &format!("{indent}  {}: {}\n", Scalar(name), Scalar(value));
                continue;
            }
            Key::CatchUp => "  # as in cron, a missed run is not made up",
            Key::Overlap => "  # as in cron; `skip` never runs two at once",
            _ => "",
        };
        *yaml += &format!("{indent}{}: {}{remark}\n", key.name(), Scalar(value));
    }
    if !variables.is_empty() {
        *yaml += &format!("{indent}env:\n{variables}");
    }
}
