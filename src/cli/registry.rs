//! `rota add` and `rota remove`.

use super::arguments::text;
use super::check::warn_of_missing_programs;
use super::timing::timing_in_words;
use super::{Arguments, Command, Flag, Role, print, warn};
use crate::config::keys::Kind;
use crate::config::{Draft, Key};
use crate::control::Control;
use crate::error::{Error, Result};
use crate::text::Printable;

pub const ADD: Command = Command {
    name: "add",
    operands: "NAME -- COMMAND...",
    help: "Register a job, with or without a runner",
    flags: &[Flag::switch("replace", "Replace a registered job of the same name")],
    role: Role::JobEditor,
    run: add,
};

pub const REMOVE: Command = Command {
    name: "remove",
    operands: "JOB",
    help: "Remove a job that was added",
    flags: &[],
    role: Role::OneShot,
    run: remove,
};

fn add(arguments: &Arguments) -> Result<u8> {
    let mut words = Vec::new();
    for word in &arguments.operands {
        words.push(text(word)?);
    }
    let (name, command) = words.split_first().unwrap_or((&"", &[]));
    // Without `--`, an option of the command's could be taken for one of ours.
    if !command.is_empty() && arguments.before_dashes != Some(1) {
        let usage = ADD.usage();
        return Err(Error::invalid(format!(
            "put one name before `--`, and the command after it; usage: {usage}"
        )));
    }
    let mut draft = Draft::new(name);
    for (key, value) in &arguments.keys {
        match key.kind() {
            Kind::Needs => value.split(',').for_each(|need| draft.set(*key, need.trim_ascii())),
            _ => draft.set(*key, value),
        }
    }
    if !command.is_empty() {
        draft.set_command(Key::Run, command);
    }
    let site = arguments.site()?;
    let added = Control::new(&site).add(draft, arguments.has("replace"))?;
    added.warnings.iter().for_each(|warning| warn(warning));
    let mut warnings = Vec::new();
    warn_of_missing_programs(&site, added.env, std::slice::from_ref(&added.job), &mut warnings);
    warnings.iter().for_each(|warning| warn(warning));
    print(&mut |out| writeln!(out, "added {name}: {}", timing_in_words(&added.job)))
}

fn remove(arguments: &Arguments) -> Result<u8> {
    let name = arguments.operand(0)?.unwrap_or_default();
    Control::new(&arguments.site()?).remove(name)?.inspect(|warning| warn(warning));
    print(&mut |out| writeln!(out, "removed {}", Printable(name.as_bytes())))
}
