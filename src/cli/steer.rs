//! The commands that tell a runner what to do.

use std::io::{self, IsTerminal, Write};

use super::{Arguments, Command, Flag, Role, print};
use crate::control::status::JobStatus;
use crate::control::{Connection, Control, Reply, Request};
use crate::engine::JobState;
use crate::error::{Error, Result};
use crate::limits::{MAX_LINE_BYTES, UNEXPLAINED_WAIT};
use crate::text::{self, Printable, end_of_last_line};

pub const TRIGGER: Command = Command {
    name: "trigger",
    operands: "JOB",
    help: "Run a job now, as its schedule would",
    flags: &[Flag::switch("wait", "Print its output, and exit with its code")],
    role: Role::OneShot,
    run: trigger,
};

pub const PAUSE: Command = Command {
    name: "pause",
    operands: "[JOB]",
    help: "Start nothing new, of one job or at all, until resumed",
    flags: &[Flag::switch("wait", "Return only when no work is in hand")],
    role: Role::OneShot,
    run: |arguments| {
        steer(arguments, "paused", &|control, job| control.pause(job, arguments.has("wait")))
    },
};

pub const RESUME: Command = Command {
    name: "resume",
    operands: "[JOB]",
    help: "End a pause",
    flags: &[],
    role: Role::OneShot,
    run: |arguments| steer(arguments, "resumed", &|control, job| control.resume(job)),
};

pub const RESTART: Command = Command {
    name: "restart",
    operands: "JOB",
    help: "Replace a job's workers",
    flags: &[],
    role: Role::OneShot,
    run: |arguments| {
        steer(arguments, "restarting", &|control, job| control.ask(Request::Restart, job).map(drop))
    },
};

pub const RELOAD: Command = Command {
    name: "reload",
    operands: "",
    help: "Load the config again, and say whether that worked",
    flags: &[],
    role: Role::OneShot,
    run: |arguments| steer(arguments, "reloaded", &|control, _| control.reload()),
};

pub const STOP: Command = Command {
    name: "stop",
    operands: "",
    help: "Stop the runner, and return when it is gone",
    flags: &[],
    role: Role::OneShot,
    run: |arguments| steer(arguments, "stopped", &|control, _| control.stop()),
};

fn steer(
    arguments: &Arguments,
    done: &str,
    act: &dyn Fn(&Control<'_>, Option<&str>) -> Result<()>,
) -> Result<u8> {
    let job = arguments.operand(0)?;
    act(&Control::new(&arguments.site()?), job)?;
    print(&mut |out| match job {
        Some(job) => writeln!(out, "{done} {job}"),
        None => writeln!(out, "{done}"),
    })
}

fn trigger(arguments: &Arguments) -> Result<u8> {
    if !arguments.has("wait") {
        return steer(arguments, "triggered", &|control, job| {
            control.ask(Request::Trigger, job).map(drop)
        });
    }
    let (site, job) = (arguments.site()?, arguments.operand(0)?);
    let control = Control::new(&site);
    let connection = control.send(Request::Follow, job)?;
    if connection.stays_silent_for(UNEXPLAINED_WAIT)
        && let Ok(status) = control.status(job)
        && let Some(JobStatus { name, state, reason: Some(reason), .. }) = status.jobs.first()
        && state == JobState::Waiting.name()
    {
        let _ = writeln!(io::stderr(), "rota: {name} is waiting: {reason}");
    }
    follow(connection)
}

fn follow(mut connection: Connection) -> Result<u8> {
    let is_terminal = io::stdout().is_terminal();
    let mut unfinished_line = Vec::new();
    loop {
        let (reply, bytes) = connection.next(None)?;
        let is_over = reply != Reply::Output;
        unfinished_line.extend(if is_over { &[][..] } else { &bytes });
        print(&mut |out| match is_terminal {
            true => show_lines(out, &mut unfinished_line, is_over),
            false => out.write_all(&std::mem::take(&mut unfinished_line)),
        })?;
        if is_over {
            let (&code, remark) =
                bytes.split_first().ok_or_else(|| Error::failed("the runner gave no outcome"))?;
            if !remark.is_empty() {
                let _ = writeln!(io::stderr(), "rota: {}", Printable(remark));
            }
            return Ok(code);
        }
    }
}

/// A pipe gets a job's bytes as they are, but a terminal must not be driven by them.
fn show_lines(out: &mut dyn Write, bytes: &mut Vec<u8>, is_over: bool) -> io::Result<()> {
    let whole = match end_of_last_line(bytes) {
        Some(end) if !is_over => end,
        _ if is_over || bytes.len() > MAX_LINE_BYTES => bytes.len(),
        _ => 0,
    };
    for line in text::lines(&bytes[..whole]) {
        writeln!(out, "{}", Printable(line))?;
    }
    bytes.drain(..whole);
    Ok(())
}
