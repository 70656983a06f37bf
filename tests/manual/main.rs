//! The manual, the completions and the schema agree with the tables of commands and keys.
//!
//! `ROTA_BLESS=1 cargo test --test manual generated` writes anew all that is generated.

mod completions;
mod examples;
mod guarantees;
mod layers;
mod markdown;
mod roff;
mod schema;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

const ROTA: &str = env!("CARGO_BIN_EXE_rota");

fn in_repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn read(path: &str) -> String {
    fs::read_to_string(in_repo(path)).unwrap_or_default()
}

/// Of a file, or of all those in a folder.
fn text_under(path: &Path) -> String {
    match fs::read_dir(path) {
        Ok(entries) => entries.map(|entry| text_under(&entry.unwrap().path())).collect(),
        Err(_) => fs::read_to_string(path).unwrap_or_default(),
    }
}

/// The standard output of a program that must succeed without complaint.
#[track_caller]
fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let complaint = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && complaint.is_empty(), "{command:?}: {complaint}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn generated_files_are_fresh() {
    let commands = tables::filled_in(&read("docs/commands.md"));
    let configuration = tables::filled_in(&read("docs/configuration.md"));
    let files = [
        ("cross/share/man/rota.1", roff::page(&roff::COMMANDS_PAGE, &commands)),
        ("cross/share/man/rota.yml.5", roff::page(&roff::CONFIG_PAGE, &configuration)),
        ("cross/share/completions/rota.bash", completions::bash()),
        ("cross/share/completions/_rota", completions::zsh()),
        ("cross/share/rota.schema.json", schema::text()),
        ("docs/commands.md", commands),
        ("docs/configuration.md", configuration),
    ];
    let mut stale = Vec::new();
    for (path, text) in files.into_iter().filter(|(path, text)| read(path) != *text) {
        if std::env::var_os("ROTA_BLESS").is_some() {
            fs::create_dir_all(in_repo(path).parent().unwrap()).unwrap();
            fs::write(in_repo(path), text).unwrap();
        } else {
            stale.push(path);
        }
    }
    assert!(
        stale.is_empty(),
        "stale: {stale:?}; run ROTA_BLESS=1 cargo test --test manual generated"
    );
}
