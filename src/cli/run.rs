//! `rota run`.

use super::{Arguments, Command, Flag, Role};
use crate::config::LogTarget;
use crate::error::{Error, Result};
use crate::install::continue_as;
use crate::runner::{self, Options};

pub const RUN: Command = Command {
    name: "run",
    operands: "",
    help: "Run the jobs, in the foreground",
    flags: &[
        Flag::switch("fallback", "If the config is broken, use the last one that loaded"),
        Flag::with_value("log", "stderr|syslog", "Where the log goes, whatever the config says"),
        Flag::with_value("user", "USER", "Become this user first"),
    ],
    role: Role::Runner,
    run,
};

fn run(arguments: &Arguments) -> Result<u8> {
    let log = match arguments.value("log") {
        None => None,
        Some("stderr") => Some(LogTarget::Stderr),
        Some("syslog") => Some(LogTarget::Syslog),
        Some(_) => return Err(Error::invalid("--log takes stderr or syslog")),
    };
    let site = arguments.site()?;
    if let Some(user) = arguments.value("user") {
        continue_as(user, &site)?;
    }
    let options = Options { fallback: arguments.has("fallback"), log, functions: None };
    runner::run(site, options).map(|()| 0)
}
