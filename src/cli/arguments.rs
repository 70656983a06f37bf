//! How a command is declared, and reading its arguments from that declaration.

use std::ffi::{OsStr, OsString};
use std::path::Path;

use lexopt::{Arg, Parser};

use super::COMMANDS;
use crate::config::Key;
use crate::config::hints::{nearest, quoted, suggestion};
use crate::config::keys::Kind;
use crate::config::values::flag_word;
use crate::error::{Error, Result};
use crate::site::Site;

/// One row of the table of commands.
pub struct Command {
    pub name: &'static str,
    /// As help shows them, and as they are counted: `JOB`, an optional `[JOB]`, several `FILE...`.
    pub operands: &'static str,
    pub help: &'static str,
    pub flags: &'static [Flag],
    pub role: Role,
    /// Returns the exit code.
    pub(super) run: fn(&Arguments) -> Result<u8>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    OneShot,
    /// A one-shot command that also takes every job key as a flag.
    JobEditor,
    /// It sets up its own signals and log.
    Runner,
}

pub struct Flag {
    /// The long name, without its dashes.
    pub name: &'static str,
    pub short: Option<char>,
    /// What help calls its value, or its choices as `a|b`; empty if it takes none.
    pub value: &'static str,
    pub help: &'static str,
}

impl Flag {
    pub(super) const fn switch(name: &'static str, help: &'static str) -> Self {
        Self::with_value(name, "", help)
    }

    pub(super) const fn with_value(
        name: &'static str,
        value: &'static str,
        help: &'static str,
    ) -> Self {
        Self { name, short: None, value, help }
    }

    pub(super) const fn short(self, letter: char) -> Self {
        Self { short: Some(letter), ..self }
    }

    /// "-c, --config FILE".
    pub fn spelling(&self) -> String {
        let short = self.short.map(|letter| format!("-{letter}, ")).unwrap_or_default();
        format!("{short}--{} {}", self.name, self.value).trim_ascii_end().into()
    }
}

/// What every command takes.
pub const COMMON_FLAGS: &[Flag] = &[
    Flag::with_value("config", "FILE", "The config file").short('c'),
    Flag::switch("help", "Show help").short('h'),
    Flag::switch("version", "Show the version").short('V'),
];

/// What a command was given. The number of operands is one that it declares.
#[derive(Default)]
pub(super) struct Arguments {
    pub operands: Vec<OsString>,
    /// How many operands came before `--`, if there was one.
    pub before_dashes: Option<usize>,
    flags: Vec<(&'static str, OsString)>,
    /// Job keys in the order given, for a [`Role::JobEditor`].
    pub keys: Vec<(Key, String)>,
}

impl Arguments {
    pub fn has(&self, flag: &str) -> bool {
        self.raw_value(flag).is_some()
    }

    /// Every value given to a flag, in order.
    pub fn values<'a>(&'a self, flag: &'a str) -> impl Iterator<Item = &'a OsStr> {
        self.flags.iter().filter(move |(name, _)| *name == flag).map(|(_, value)| &**value)
    }

    fn raw_value(&self, flag: &str) -> Option<&OsStr> {
        self.flags.iter().rfind(|(name, _)| *name == flag).map(|(_, value)| &**value)
    }

    /// The last value given to a flag. Only values that are a `FILE` or a `DIR` may be other than
    /// UTF-8, and those are read with [`Self::path`].
    pub fn value(&self, flag: &str) -> Option<&str> {
        self.raw_value(flag)?.to_str()
    }

    pub fn path(&self, flag: &str) -> Option<&Path> {
        self.raw_value(flag).map(Path::new)
    }

    /// An operand as text, if it was given.
    pub fn operand(&self, index: usize) -> Result<Option<&str>> {
        self.operands.get(index).map(|word| text(word)).transpose()
    }

    /// The config that `-c`, the environment or the working folder names.
    pub fn site(&self) -> Result<Site> {
        Site::locate(self.path("config"))
    }
}

pub(super) fn text(word: &OsStr) -> Result<&str> {
    word.to_str().ok_or_else(|| Error::invalid("an argument is not UTF-8 text"))
}

pub(super) enum Request {
    Run(&'static Command, Arguments),
    Help(Option<&'static Command>),
    Version,
}

pub(super) fn read(mut parser: Parser) -> Result<Request> {
    let mut command: Option<&'static Command> = None;
    let mut arguments = Arguments::default();
    loop {
        let is_dashes = |word: &OsStr| word == "--";
        if command.is_some()
            && let Some(mut rest) = parser.try_raw_args()
            && rest.next_if(is_dashes).is_some()
        {
            arguments.before_dashes = Some(arguments.operands.len());
            arguments.operands.extend(rest);
        }
        // The only error of `next` is a value left over from the flag before.
        let stray_value = |_| {
            let flag = arguments.flags.last().map_or("", |(name, _)| name);
            Error::invalid(format!("--{flag} takes no value"))
        };
        let typed = match parser.next().map_err(stray_value)? {
            Some(Arg::Long(name)) => format!("--{name}"),
            Some(Arg::Short(letter)) => format!("-{letter}"),
            Some(Arg::Value(word)) => {
                match command {
                    Some(_) => arguments.operands.push(word),
                    None if word == "help" => arguments.flags.push(("help", word)),
                    None => command = Some(command_named(text(&word)?)?),
                }
                continue;
            }
            None => break,
        };
        read_flag(&typed, command, &mut parser, &mut arguments)?;
    }
    match command {
        _ if arguments.has("help") => Ok(Request::Help(command)),
        _ if arguments.has("version") => Ok(Request::Version),
        Some(command) => {
            count_operands(command, &arguments)?;
            Ok(Request::Run(command, arguments))
        }
        None => Err(Error::invalid("name a command; `rota --help` lists them")),
    }
}

fn command_named(name: &str) -> Result<&'static Command> {
    COMMANDS.iter().find(|command| command.name == name).ok_or_else(|| {
        let names: Vec<&str> = COMMANDS.iter().map(|command| command.name).collect();
        let hint = suggestion(name, &names, "`rota --help` lists them");
        Error::invalid(format!("unknown command {}{hint}", quoted(name)))
    })
}

fn read_flag(
    typed: &str,
    command: Option<&Command>,
    parser: &mut Parser,
    arguments: &mut Arguments,
) -> Result<()> {
    let long = typed.strip_prefix("--");
    let mut flags = command.map_or(&[][..], |command| command.flags).iter().chain(COMMON_FLAGS);
    let takes_keys = command.is_some_and(|command| command.role == Role::JobEditor);
    let key = long.filter(|_| takes_keys).and_then(Key::from_flag);
    let all_flags = flags.clone();
    let is_typed = |flag: &&Flag| match long {
        Some(name) => flag.name == name,
        None => flag.short == typed.chars().nth(1),
    };
    if let Some(flag) = flags.find(is_typed) {
        let value = if flag.value.is_empty() { OsString::new() } else { value_of(typed, parser)? };
        // It is an unset variable in a script, as in `--user "$NAME"`, and must not mean the default.
        if value.is_empty() && !flag.value.is_empty() {
            return Err(Error::invalid(format!("{typed} is given an empty value")));
        }
        if !matches!(flag.value, "FILE" | "DIR") {
            text(&value)?;
        }
        arguments.flags.push((flag.name, value));
    } else if let Some(key) = key {
        let value = if key.kind() == Kind::Flag { truth(parser) } else { value_of(typed, parser)? };
        arguments.keys.push((key, text(&value)?.into()));
    } else {
        let mut names: Vec<&str> = all_flags.map(|flag| flag.name).collect();
        names.extend_from_slice(if takes_keys { Key::NAMES } else { &[] });
        let hint = match nearest(long.unwrap_or_default(), &names) {
            Some(name) if long.is_some() => format!("did you mean `--{}`?", name.replace('_', "-")),
            _ if takes_keys => "put `--` before the job's command".into(),
            _ => "--help lists the options; put `--` before a value that starts with a dash".into(),
        };
        return Err(Error::invalid(format!("unknown option {}; {hint}", quoted(typed))));
    }
    Ok(())
}

fn value_of(typed: &str, parser: &mut Parser) -> Result<OsString> {
    let value = parser.optional_value().or_else(|| parser.value().ok().filter(|next| next != "--"));
    value.ok_or_else(|| Error::invalid(format!("{typed} needs a value")))
}

/// `--rerun`, `--rerun=false` and `--rerun false` all work.
fn truth(parser: &mut Parser) -> OsString {
    let is_truth = |word: &OsStr| word.to_str().and_then(flag_word).is_some();
    (parser.optional_value().or_else(|| parser.try_raw_args()?.next_if(is_truth)))
        .unwrap_or_else(|| "true".into())
}

fn count_operands(command: &Command, arguments: &Arguments) -> Result<()> {
    let declared = || command.operands.split(' ').filter(|word| !matches!(*word, "" | "--"));
    let given = arguments.operands.len();
    let runs_a_flag = arguments.keys.iter().any(|(key, _)| *key == Key::Run);
    let missing =
        declared().filter(|word| !word.starts_with('[')).nth(given + usize::from(runs_a_flag));
    let extra = arguments.operands.get(declared().count());
    let problem = match (missing, extra) {
        (Some(missing), _) => format!("{} is missing", missing.trim_end_matches('.')),
        (_, Some(extra)) if !command.operands.contains("...") => {
            format!("{} is one argument too many", quoted(&extra.to_string_lossy()))
        }
        _ => return Ok(()),
    };
    Err(Error::invalid(format!("{problem}; usage: {}", command.usage())))
}

impl Command {
    /// "rota push [OPTIONS] JOB [MESSAGE]".
    pub fn usage(&self) -> String {
        format!("rota {} [OPTIONS] {}", self.name, self.operands).trim_ascii_end().into()
    }
}
