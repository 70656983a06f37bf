//! The parts of the docs that come from the tables: each lies between `<!-- WHAT -->` and
//! `<!-- end -->`.

use rota::cli::{COMMANDS, COMMON_FLAGS, Flag};
use rota::config::keys::{Declaration, Kind, class};
use rota::config::{Key, Setting, Shown};

use crate::read;

const END: &str = "<!-- end -->\n";

pub fn filled_in(page: &str) -> String {
    let fill = |piece: &str| match piece.strip_suffix(END).and_then(|it| it.rsplit_once("<!-- ")) {
        Some((before, part)) => {
            let what = part.split_once(" -->").unwrap().0;
            format!("{before}<!-- {what} -->\n{}{END}", generate(what))
        }
        None => piece.into(),
    };
    page.split_inclusive(END).map(fill).collect()
}

fn generate(what: &str) -> String {
    let keys = |timing| Key::ALL.iter().filter(move |key| key.is_timing() == timing);
    match what {
        "settings" => key_table(Setting::ALL.iter().map(|key| key.declaration()), false),
        "timing keys" => key_table(keys(true).map(|key| key.declaration()), false),
        "job keys" => key_table(keys(false).map(|key| key.declaration()), true),
        "common options" => flag_table(COMMON_FLAGS),
        "commands" => {
            COMMANDS.iter().fold("| Command | Does |\n|---|---|\n".into(), |table, it| {
                format!("{table}| [`{0}`](#{0}) | {1}. |\n", it.name, it.help)
            })
        }
        _ => {
            let command = COMMANDS.iter().find(|command| what == format!("rota {}", command.name));
            let command = command.unwrap_or_else(|| panic!("nothing generates {what:?}"));
            let flags = match command.flags {
                [] => String::new(),
                flags => format!("\n{}", flag_table(flags)),
            };
            format!("```text\n{}\n```\n{flags}", command.usage())
        }
    }
}

fn flag_table(flags: &[Flag]) -> String {
    flags.iter().fold("| Option | Meaning |\n|---|---|\n".into(), |table, flag| {
        let spelling = flag.spelling().replace('|', "\\|");
        format!("{table}| `{spelling}` | {}. |\n", flag.help)
    })
}

fn key_table<'a>(keys: impl Iterator<Item = &'a Declaration>, with_jobs: bool) -> String {
    let mut rows = vec![["Key", "Meaning", "Value", "Default", "For"].map(String::from)];
    for key in keys {
        let default = key.default.map(|number| match key.kind.show(number) {
            Shown::Text(text) => format!("`{text}`"),
            Shown::Flag(flag) => format!("`{flag}`"),
            _ => format!("`{number}`"),
        });
        let jobs = match class::ANY & !key.applies {
            0 => String::new(),
            others if key.applies & class::TASK == class::TASK => {
                format!("all but {}", class::in_words(others))
            }
            _ => class::in_words(key.applies),
        };
        let name = format!("`{}`", key.name);
        rows.push([
            name,
            format!("{}.", key.help),
            value(key.kind),
            default.unwrap_or_default(),
            jobs,
        ]);
    }
    let has_defaults = rows[1..].iter().any(|row| !row[3].is_empty());
    let width = 3 + usize::from(has_defaults) + usize::from(with_jobs);
    let mut lines: Vec<String> =
        rows.iter().map(|row| format!("| {} |\n", row[..width].join(" | "))).collect();
    lines.insert(1, format!("{}|\n", "|---".repeat(width)));
    lines.concat()
}

fn value(kind: Kind) -> String {
    match kind {
        Kind::Choice(choices) => format!("`{}`", choices.join("`, `")),
        Kind::Number(least, i32::MAX) => format!("from {least}"),
        Kind::Number(least, most) => format!("{least} to {most}"),
        Kind::Duration(least @ 2..) => format!("duration, from {least}ms"),
        Kind::Duration(_) => "duration".into(),
        Kind::Command => "command".into(),
        Kind::Schedule => "cron expression".into(),
        Kind::Size => "size".into(),
        Kind::Flag => "boolean".into(),
        Kind::Line | Kind::Text => "text".into(),
        Kind::Path => "path".into(),
        Kind::Paths | Kind::Needs => "list".into(),
        Kind::Variables => "mapping".into(),
        Kind::Address => "address".into(),
    }
}

#[test]
fn every_command_and_key_is_documented() {
    let commands = read("docs/commands.md");
    for name in COMMANDS.iter().map(|command| command.name) {
        let section = format!("### {name}\n\n<!-- rota {name} -->\n");
        assert!(commands.contains(&section), "docs/commands.md needs:\n{section}{END}");
    }
    let configuration = read("docs/configuration.md");
    for name in Setting::NAMES.iter().chain(Key::NAMES) {
        assert!(configuration.contains(&format!("\n| `{name}` |")), "{name} is in no table");
    }
}
