//! Completions for bash and zsh.

use std::fs;
use std::path::Path;
use std::process::Command as Program;

use rota::cli::{COMMANDS, COMMON_FLAGS, Command, Role};
use rota::config::Key;
use rota::config::keys::Kind;

use crate::{ROTA, in_repo, output_of};

/// `check --json` prints a job to a line.
const JOB_NAMES: &str = r#"check --json 2>/dev/null | sed -n 's/^{"name":"\([^"]*\)".*/\1/p'"#;

/// What can be offered for a flag's value or an operand.
enum Offer {
    Nothing,
    Words(String),
    Files,
    Folders,
    Users,
    Jobs,
}

struct Parameter {
    spellings: Vec<String>,
    help: &'static str,
    /// `None` for a switch.
    value: Option<Offer>,
}

fn offer_for(placeholder: &str) -> Offer {
    match placeholder.trim_matches(['[', ']', '.']) {
        "FILE" | "PATH" => Offer::Files,
        "DIR" => Offer::Folders,
        "USER" => Offer::Users,
        name if name.ends_with("JOB") => Offer::Jobs,
        choices if choices.contains('|') => Offer::Words(choices.replace('|', " ")),
        _ => Offer::Nothing,
    }
}

fn options(command: &Command) -> Vec<Parameter> {
    let flags = command.flags.iter().chain(COMMON_FLAGS).map(|flag| Parameter {
        spellings: [format!("--{}", flag.name)]
            .into_iter()
            .chain(flag.short.map(|it| format!("-{it}")))
            .collect(),
        help: flag.help,
        value: (!flag.value.is_empty()).then(|| offer_for(flag.value)),
    });
    let keys = Key::ALL.iter().filter(|_| command.role == Role::JobEditor).map(|&key| Parameter {
        spellings: vec![format!("--{}", key.flag())],
        help: key.declaration().help,
        value: match (key, key.kind()) {
            (_, Kind::Flag) => None,
            (_, Kind::Choice(choices)) => Some(Offer::Words(choices.join(" "))),
            (_, Kind::Needs) => Some(Offer::Words("clock network".into())),
            (Key::Dir, _) => Some(Offer::Folders),
            (Key::User, _) => Some(Offer::Users),
            (_, kind) => Some(offer_for(kind.placeholder())),
        },
    });
    flags.chain(keys).collect()
}

fn first_operand(command: &Command) -> Offer {
    offer_for(command.operands.split(' ').next().unwrap())
}

pub fn bash() -> String {
    let action = |offer: &Offer| match offer {
        Offer::Nothing => ":".to_owned(),
        Offer::Words(words) => format!("_rota_offer -W '{words}'"),
        Offer::Files => "_rota_offer -f".into(),
        Offer::Folders => "_rota_offer -d".into(),
        Offer::Users => "_rota_offer -u".into(),
        Offer::Jobs => "_rota_jobs".into(),
    };
    let mut cases = String::new();
    for command in COMMANDS {
        let (name, options) = (command.name, options(command));
        for option in options.iter().filter(|option| option.spellings[0] != "--config") {
            if let Some(offer) = &option.value {
                let patterns: Vec<_> =
                    option.spellings.iter().map(|it| format!("{name}:{it}:*")).collect();
                cases += &format!("    {}) {} ;;\n", patterns.join(" | "), action(offer));
            }
        }
        let longs: Vec<&str> = options.iter().map(|option| &*option.spellings[0]).collect();
        cases += &format!("    {name}:*:-*) {} ;;\n", action(&Offer::Words(longs.join(" "))));
        cases += &format!("    {name}:*) {} ;;\n", action(&first_operand(command)));
    }
    let names: Vec<&str> = COMMANDS.iter().map(|command| command.name).collect();
    let template = include_str!("templates/bash.in");
    template
        .replace("@CASES@\n", &cases)
        .replace("@COMMANDS@", &names.join(" "))
        .replace("@JOB_NAMES@", JOB_NAMES)
}

pub fn zsh() -> String {
    let action = |offer: &Offer| match offer {
        Offer::Nothing => " ".to_owned(),
        Offer::Words(words) => format!("({words})"),
        Offer::Files => "_files".into(),
        Offer::Folders => "_files -/".into(),
        Offer::Users => "_users".into(),
        Offer::Jobs => "_rota_jobs".into(),
    };
    let quoted = |text: String| format!("'{}'", text.replace('\'', "'\\''"));
    let (mut commands, mut cases) = (String::new(), String::new());
    for command in COMMANDS {
        commands += &format!("    {}\n", quoted(format!("{}:{}", command.name, command.help)));
        cases += &format!("  {}) specs=(\n", command.name);
        for Parameter { spellings, help, value } in options(command) {
            let help = help.replace(':', "\\:").replace('[', "\\[").replace(']', "\\]");
            let value = value.map(|offer| format!(":value:{}", action(&offer))).unwrap_or_default();
            for spelling in spellings {
                let equals = if value.is_empty() || !spelling.starts_with("--") { "" } else { "=" };
                cases +=
                    &format!("    {}\n", quoted(format!("*{spelling}{equals}[{help}]{value}")));
            }
        }
        if let Some(operand) = command.operands.split_whitespace().next() {
            let which = if operand.ends_with("...") { "*" } else { "1" };
            cases += &format!("    '{which}:{operand}:{}'\n", action(&first_operand(command)));
        }
        if command.role == Role::JobEditor {
            cases += "    '*:::command:_normal'\n";
        }
        cases += "  ) ;;\n";
    }
    let template = include_str!("templates/zsh.in");
    template
        .replace("@CASES@\n", &cases)
        .replace("@COMMANDS@\n", &commands)
        .replace("@JOB_NAMES@", JOB_NAMES)
}

/// What is typed before Tab, and what the shell makes of it.
const KEYSTROKES: [(&str, &str); 7] = [
    ("rota chec", "rota check"),
    ("rota check --js", "rota check --json"),
    ("rota check -c oth", "rota check -c other.yml"),
    ("rota add x --overlap al", "rota add x --overlap allow"),
    ("rota remove nig", "rota remove nightly\\ backup"),
    ("rota remove -c other.yml el", "rota remove -c other.yml elsewhere"),
    ("rota -c other.yml remove el", "rota -c other.yml remove elsewhere"),
];

/// Types each line into a real interactive shell, on a terminal that zsh provides.
fn assert_completes(shell: &str, setup: &str) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rota.yml"), "jobs: {nightly backup: {run: ls}}").unwrap();
    fs::write(folder.path().join("other.yml"), "jobs: {elsewhere: {run: ls}}").unwrap();
    let path = format!("{}:/usr/bin:/bin", Path::new(ROTA).parent().unwrap().display());
    // After Tab, the line is wrapped in a command that records it instead of running it.
    let typist = r#"
        zmodload zsh/zpty
        zpty terminal ${=1}
        zpty -w terminal "$2"
        for typed in $@[3,-1]; do
            zpty -w terminal 'echo ready$((1 + 1))'
            zpty -r terminal seen '*ready2*'
            zpty -w terminal "$typed"$'\t\C-a'"printf >>lines '%s\\n' '"$'\C-e'"'"
        done
        zpty -w terminal 'echo done$((1 + 1))'
        zpty -r terminal seen '*done2*'
        cat lines"#;
    let mut zsh = Program::new("timeout");
    zsh.args(["60", "zsh", "-fc", typist, "typist", shell, setup])
        .args(KEYSTROKES.map(|row| row.0));
    zsh.current_dir(folder.path()).env_clear().env("PATH", path).env("HOME", folder.path());
    let lines =
        output_of(zsh.env("TERM", "vt100").env("SHARE", in_repo("cross/share/completions")));
    let lines: Vec<&str> = lines.lines().map(str::trim).collect();
    assert_eq!(lines, KEYSTROKES.map(|row| row.1));
}

#[test]
fn bash_completes() {
    assert_completes("bash --norc -i", ". $SHARE/rota.bash");
}

#[test]
fn zsh_completes() {
    assert_completes("zsh -fi", "bindkey -e; fpath+=$SHARE; autoload compinit; compinit -uD");
}
