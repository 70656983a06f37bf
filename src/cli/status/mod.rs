//! `rota status`.

mod prometheus;
mod table;

use std::io::{self, IsTerminal};

use super::{Arguments, Command, Flag, Role, print};
use crate::control::Control;
use crate::error::{Error, ErrorKind, Result};

pub const STATUS: Command = Command {
    name: "status",
    operands: "[JOB]",
    help: "Show what runs, what is next, and why a job failed or did not run",
    flags: &[
        Flag::switch("json", "Print JSON"),
        Flag::switch("prometheus", "Print metrics for the textfile collector"),
    ],
    role: Role::OneShot,
    run: status,
};

fn status(arguments: &Arguments) -> Result<u8> {
    if arguments.has("json") && arguments.has("prometheus") {
        return Err(Error::invalid("give --json or --prometheus, not both"));
    }
    let job = arguments.operand(0)?;
    let status = Control::new(&arguments.site()?).status(job)?;
    let is_set = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let colour = io::stdout().is_terminal()
        && is_set("NO_COLOR").is_none()
        && is_set("TERM").is_some_and(|term| term != "dumb");
    print(&mut |out| {
        if arguments.has("json") {
            serde_json::to_writer_pretty(&mut *out, &status)?;
            writeln!(out)
        } else if arguments.has("prometheus") {
            prometheus::write(out, &status)
        } else {
            table::Screen { out, colour, now: status.time.unix }.show(&status, job.is_some())
        }
    })?;
    Ok(if status.pid.is_some() { 0 } else { ErrorKind::NoRunner as u8 })
}
