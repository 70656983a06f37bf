//! The command line: the table of commands, and a file per command or family.

mod arguments;
mod check;
mod help;
mod import;
mod init;
mod install;
mod logs;
mod next;
mod plan;
mod queue;
mod registry;
mod run;
mod status;
mod steer;
mod timing;

use std::io::{self, BufWriter, Write};
use std::process::ExitCode;

use arguments::{Arguments, Request};
pub use arguments::{COMMON_FLAGS, Command, Flag, Role};

use crate::error::{Error, Result};
use crate::sys::signals::die_on_broken_pipe;

/// In the order of `rota --help` and of the manual.
pub const COMMANDS: &[Command] = &[
    // Running
    run::RUN,
    // Writing and checking a config
    init::INIT,
    check::CHECK,
    // Looking ahead
    next::NEXT,
    plan::PLAN,
    // Adding and removing jobs
    registry::ADD,
    registry::REMOVE,
    // Asking and steering the runner
    status::STATUS,
    logs::LOGS,
    steer::TRIGGER,
    steer::PAUSE,
    steer::RESUME,
    steer::RESTART,
    steer::RELOAD,
    steer::STOP,
    // Queues
    queue::PUSH,
    queue::DEAD,
    // Moving in
    import::IMPORT,
    // The service
    install::INSTALL,
    install::UNINSTALL,
];

pub fn main() -> ExitCode {
    ExitCode::from(dispatch().unwrap_or_else(|error| {
        let mut stderr = io::stderr();
        for line in error.to_string().lines() {
            let _ = writeln!(stderr, "rota: {line}");
        }
        error.kind() as u8
    }))
}

/// Says what is wrong with the usage of a command line, which lacks its `rota`, and runs nothing.
pub fn check_usage(arguments: &[String]) -> Result<()> {
    arguments::read(lexopt::Parser::from_args(arguments)).map(drop)
}

fn dispatch() -> Result<u8> {
    let request = arguments::read(lexopt::Parser::from_env())?;
    if !matches!(request, Request::Run(Command { role: Role::Runner, .. }, _)) {
        die_on_broken_pipe();
        let _ = simple_logger::SimpleLogger::new().with_level(log::LevelFilter::Info).init();
    }
    match request {
        Request::Run(command, arguments) => (command.run)(&arguments),
        Request::Help(Some(command)) => print(&mut |out| help::of_command(command, out)),
        Request::Help(None) => print(&mut help::overview),
        Request::Version => print(&mut |out| writeln!(out, "rota {}", env!("CARGO_PKG_VERSION"))),
    }
}

/// Gives `write` a buffered standard output. The result is exit code 0.
fn print(write: &mut dyn FnMut(&mut dyn Write) -> io::Result<()>) -> Result<u8> {
    let mut out = BufWriter::new(io::stdout());
    let written = write(&mut out).and_then(|()| out.flush());
    written.map(|()| 0).map_err(|cause| Error::failed(format!("cannot write the output: {cause}")))
}

/// Puts a warning on standard error.
fn warn(text: &str) {
    log::warn!(target: "rota", "{text}");
}
