//! `rota push` and `rota dead`.

use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::ffi::OsStrExt;

use super::{Arguments, Command, Flag, Role, print};
use crate::error::{Error, Result};
use crate::limits::{MAX_MESSAGE_BYTES, PIPE_BYTES, PUSH_CHUNK_BYTES};
use crate::queue::{DeadAction, Queue, with_queue};
use crate::sys::poll::Interest;
use crate::text::{self, Printable, end_of_last_line};

pub const PUSH: Command = Command {
    name: "push",
    operands: "JOB [MESSAGE]",
    help: "Add a message, or standard input, to a job's queue",
    flags: &[Flag::switch("lines", "Make each line a message; blank lines are skipped")],
    role: Role::OneShot,
    run: push,
};

pub const DEAD: Command = Command {
    name: "dead",
    operands: "JOB",
    help: "List the messages that a job has given up on",
    flags: &[
        Flag::switch("retry", "Put them back in the queue"),
        Flag::switch("clear", "Delete them"),
    ],
    role: Role::OneShot,
    run: dead,
};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

fn push(arguments: &Arguments) -> Result<u8> {
    let job = arguments.operand(0)?.unwrap_or_default();
    let given = arguments.operands.get(1).map(|message| message.as_bytes());
    with_queue(&arguments.site()?, job, &mut |queue| match (given, arguments.has("lines")) {
        (Some(message), false) => queue.push(&[message]),
        (Some(text), true) => queue.push(&lines_of(text)),
        (None, true) => push_lines(queue),
        (None, false) => {
            let mut message = Vec::new();
            let most = MAX_MESSAGE_BYTES as u64 + 1;
            io::stdin().take(most).read_to_end(&mut message).map_err(unreadable)?;
            queue.push(&[&message])
        }
    })
    .map(|()| 0)
}

/// Pushes all that has come whenever the input pauses: a file takes few writes, and a line from
/// `tail -f` is not kept waiting.
fn push_lines(queue: Queue<'_>) -> Result<()> {
    let (mut stdin, mut buffer) = (io::stdin(), vec![0; PIPE_BYTES]);
    // The first `whole` bytes of `text` are whole lines.
    let (mut text, mut whole, mut pushed) = (Vec::new(), 0, 0);
    loop {
        let filled = stdin.read(&mut buffer).map_err(unreadable)?;
        let read = buffer.get(..filled).unwrap_or_default();
        whole = end_of_last_line(read).map_or(whole, |end| text.len() + end);
        text.extend_from_slice(read);
        if pushed == 0 && matches!(text[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) {
            return Err(Error::invalid("the input is UTF-16; save it as UTF-8"));
        }
        // An endless line is cut off here, for `push` to refuse.
        if filled == 0 || text.len() - whole > MAX_MESSAGE_BYTES + PUSH_CHUNK_BYTES {
            whole = text.len();
        }
        let has_more = filled > 0 && Interest::readable(stdin.as_fd()).is_ready_now();
        if whole >= PUSH_CHUNK_BYTES || (whole > 0 && !has_more) {
            let lines = lines_of(text.get(..whole).unwrap_or_default());
            queue.push(&lines).map_err(|problem| match pushed {
                0 => problem,
                _ => Error::failed(format!("{problem}\nthe first {pushed} messages were pushed")),
            })?;
            pushed += lines.len();
            text.drain(..std::mem::take(&mut whole));
        }
        if filled == 0 {
            return Ok(());
        }
    }
}

fn lines_of(text: &[u8]) -> Vec<&[u8]> {
    text::lines(text)
        .map(|line| line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line))
        .filter(|line| !line.trim_ascii().is_empty())
        .collect()
}

fn unreadable(cause: io::Error) -> Error {
    Error::failed(format!("cannot read the input: {cause}"))
}

fn dead(arguments: &Arguments) -> Result<u8> {
    let job = arguments.operand(0)?.unwrap_or_default();
    let (retries, clears) = (arguments.has("retry"), arguments.has("clear"));
    if retries && clears {
        return Err(Error::invalid("give --retry or --clear, not both"));
    }
    with_queue(&arguments.site()?, job, &mut |queue| {
        let (action, verb) = match (retries, clears) {
            (true, _) => (DeadAction::Retry, "put back"),
            (_, true) => (DeadAction::Clear, "deleted"),
            _ => return list(queue),
        };
        let count = queue.dead(action)?;
        print(&mut |out| writeln!(out, "dead letters {verb}: {count}")).map(drop)
    })
    .map(|()| 0)
}

fn list(queue: Queue<'_>) -> Result<()> {
    let mut listed = Ok(0);
    print(&mut |out| {
        let mut written = Ok(());
        listed = queue.dead(DeadAction::List(&mut |message| {
            let shown = message.unwrap_or(b"(over 16 MiB, or unreadable)");
            written = writeln!(out, "{}", Printable(shown));
            written.is_ok()
        }));
        written
    })?;
    listed.map(drop)
}
