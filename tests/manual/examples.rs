//! The examples in the README and the docs are ones that rota takes.

use std::fs;
use std::process::Command;

use rota::cli::{COMMANDS, check_usage};

use crate::markdown::{Block, blocks};
use crate::{ROTA, in_repo, output_of, read};

/// Each code block in one of `languages`, with its page.
fn code(languages: &[&str]) -> Vec<(String, String)> {
    let docs = fs::read_dir(in_repo("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let docs = docs.map(|name| format!("docs/{}", name.display()));
    let mut found = Vec::new();
    for page in docs.filter(|page| page.ends_with(".md")).chain(["README.md".into()]) {
        for block in blocks(&read(&page)) {
            if let Block::Code { language, text } = block
                && languages.contains(&language)
            {
                found.push((page.clone(), text));
            }
        }
    }
    assert!(!found.is_empty(), "no examples in {languages:?}");
    found
}

pub fn configs() -> Vec<(String, String)> {
    code(&["yaml", "yml"])
}

#[test]
fn every_yaml_example_passes_check() {
    let folder = tempfile::tempdir().unwrap();
    for (page, config) in configs() {
        let config = config + "\n";
        fs::write(folder.path().join("rota.yml"), &config).unwrap();
        let mut check = Command::new(ROTA);
        let output = check.args(["check", "-c", "rota.yml"]).current_dir(&folder).output().unwrap();
        let told = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.success(), "{page}:\n{config}{told}");
    }
}

/// The arguments of each `rota` on a line, as a shell would part them; nothing is run.
fn invocations(line: &str) -> Vec<Vec<String>> {
    let splitter = "import shlex, sys
words = shlex.shlex(sys.argv[1], posix=True, punctuation_chars=True)
words.whitespace_split = True
print(*words, sep='\\0', end='')";
    let words = output_of(Command::new("/usr/bin/python3").args(["-c", splitter, line]));
    let words: Vec<&str> = words.split('\0').collect();
    let is_operator =
        |word: &&str| !word.is_empty() && word.chars().all(|it| "|&;()<>".contains(it));
    let is_prefix = |word: &str| {
        ["$", "sudo", "exec", "do", "then", "if"].contains(&word) || word.contains('=')
    };
    let commands = words.split(is_operator).filter_map(|command| {
        let mut words = command.iter().skip_while(|word| is_prefix(word));
        let is_rota = words.next()?.rsplit('/').next() == Some("rota");
        is_rota.then(|| words.map(|word| (*word).to_owned()).collect::<Vec<_>>())
    });
    commands.filter(|arguments| !arguments.is_empty()).collect()
}

#[test]
fn every_command_line_is_good_usage() {
    let mut checked = 0;
    for (page, text) in code(&["sh", "bash", "shell", "console"]) {
        let text = text.replace("\\\n", " ").replace(" 2>", " >");
        let has_prompts = text.starts_with("$ ");
        let typed = text.lines().filter(|line| !has_prompts || line.starts_with("$ "));
        for line in typed.filter(|line| line.contains("rota ")) {
            for arguments in invocations(line) {
                check_usage(&arguments).unwrap_or_else(|error| panic!("{page}: {line}\n{error}"));
                checked += 1;
                if arguments[0] == "add" {
                    assert_adds(&arguments);
                }
            }
        }
    }
    assert!(checked >= COMMANDS.len() / 2, "only {checked} command lines were found");
}

/// Adding a job runs nothing, so it can be tried for real.
fn assert_adds(arguments: &[String]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("rota.yml"), "jobs: {}").unwrap();
    let mut arguments = arguments.to_vec();
    // The last -c counts, so no config that an example names is touched.
    let dashes = arguments.iter().position(|word| word == "--").unwrap_or(arguments.len());
    arguments.splice(dashes..dashes, ["-c".into(), "rota.yml".into()]);
    let output = Command::new(ROTA).args(&arguments).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
}
