//! The pipes of a `feed: lines` handler: a message in, an answer out.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;

use crate::limits::{ANSWER_SPIN, MAX_ANSWER_LINE_BYTES, MAX_SPINS_SKIPPED};
use crate::sys::clock::uptime;
use crate::sys::fd;
use crate::sys::poll::Interest;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Ok,
    Later,
    Fail,
}

pub struct Pipes {
    input: Option<PipeWriter>,
    /// The handler's end of `input`, kept to tell whether it ever read a message.
    unread: PipeReader,
    /// `None` once the handler has closed it.
    output: Option<PipeReader>,
    /// The message and its newline, and how much of that is written.
    sending: Vec<u8>,
    sent: usize,
    awaits_answer: bool,
    /// Output since the last newline.
    line: Vec<u8>,
    /// The start of `line` has been forwarded, so its end is no answer.
    is_overlong: bool,
    spins_to_skip: u32,
    spins_last_skipped: u32,
    buffer: Vec<u8>,
}

impl Pipes {
    /// Also returns the handler's stdout.
    pub fn new() -> io::Result<(Self, PipeWriter)> {
        let (unread, input) = io::pipe()?;
        fd::set_nonblocking(&input)?;
        let (output, stdout) = fd::pipe()?;
        let pipes = Self {
            input: Some(input),
            unread,
            output: Some(output),
            sending: Vec::new(),
            sent: 0,
            awaits_answer: false,
            line: Vec::new(),
            is_overlong: false,
            spins_to_skip: 0,
            spins_last_skipped: 0,
            buffer: vec![0; MAX_ANSWER_LINE_BYTES],
        };
        Ok((pipes, stdout))
    }

    pub fn stdin(&self) -> &PipeReader {
        &self.unread
    }

    pub fn close_input(&mut self) {
        (self.input, self.awaits_answer) = (None, false);
    }

    pub fn has_output(&self) -> Interest {
        self.output.as_ref().map_or(Interest::NONE, |pipe| Interest::readable(pipe.as_fd()))
    }

    pub fn has_room(&self) -> Interest {
        let input = self.input.as_ref().filter(|_| self.sent < self.sending.len());
        input.map_or(Interest::NONE, |pipe| Interest::writable(pipe.as_fd()))
    }

    /// Whether none of the last message was read.
    pub fn is_untouched(&self) -> bool {
        fd::bytes_waiting(self.unread.as_fd()) >= self.sent
    }

    /// Starts sending a message. Returns the answer if it comes at once.
    pub fn ask(&mut self, message: &[u8]) -> Option<Answer> {
        // Whatever was printed before the message cannot be its answer.
        self.pump();
        self.sending.clear();
        self.sending.shrink_to(MAX_ANSWER_LINE_BYTES);
        self.sending.extend_from_slice(message);
        self.sending.push(b'\n');
        (self.sent, self.awaits_answer) = (0, true);
        // On one core, the handler has often run before the write returns.
        self.pump().or_else(|| self.spin())
    }

    /// Falling asleep and being woken takes longer than a quick handler on another core does.
    /// Each spin in vain doubles the number that are left out.
    fn spin(&mut self) -> Option<Answer> {
        if let Some(fewer) = self.spins_to_skip.checked_sub(1) {
            self.spins_to_skip = fewer;
            return None;
        }
        let deadline = uptime() + ANSWER_SPIN;
        while uptime() < deadline {
            if let Some(answer) = self.pump() {
                self.spins_last_skipped /= 2;
                return Some(answer);
            }
        }
        self.spins_last_skipped = (self.spins_last_skipped * 2 + 1).min(MAX_SPINS_SKIPPED);
        self.spins_to_skip = self.spins_last_skipped;
        None
    }

    /// Writes and reads what it can without waiting, and forwards lines that are not the answer.
    pub fn pump(&mut self) -> Option<Answer> {
        if let (Some(input), Some(rest @ [_, ..])) =
            (&mut self.input, self.sending.get(self.sent..))
        {
            self.sent += input.write(rest).unwrap_or(0);
        }
        match self.output.as_mut()?.read(&mut self.buffer) {
            Ok(0) => {
                self.output = None;
                self.end_output()
            }
            Ok(filled) => {
                let buffer = std::mem::take(&mut self.buffer);
                let answer = self.sort_lines(buffer.get(..filled).unwrap_or_default());
                self.buffer = buffer;
                answer
            }
            Err(_) => None,
        }
    }

    /// For a handler that has exited: reads what it left, though its children may print on.
    pub fn drain(&mut self) -> Option<Answer> {
        let mut left = Vec::new();
        if let Some(output) = self.output.take() {
            let waiting = fd::bytes_waiting(output.as_fd());
            let _ = output.take(waiting as u64).read_to_end(&mut left);
        }
        self.sort_lines(&left).or(self.end_output())
    }

    fn end_output(&mut self) -> Option<Answer> {
        if self.line.is_empty() { None } else { self.sort_lines(b"\n") }
    }

    fn sort_lines(&mut self, bytes: &[u8]) -> Option<Answer> {
        let mut answer = None;
        let mut forwarded = Vec::new();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.line.extend_from_slice(piece);
            let is_whole = piece.ends_with(b"\n");
            if !is_whole && self.line.len() < MAX_ANSWER_LINE_BYTES {
                break;
            }
            let is_due = self.awaits_answer && self.sent == self.sending.len();
            match answer_in(&self.line).filter(|_| is_due && is_whole && !self.is_overlong) {
                Some(found) => (answer, self.awaits_answer) = (Some(found), false),
                None => forwarded.extend_from_slice(&self.line),
            }
            self.line.clear();
            self.is_overlong = !is_whole;
        }
        if !forwarded.is_empty() {
            // Stderr is the same log as stdout, and has no buffer.
            let _ = io::stderr().write_all(&forwarded);
        }
        answer
    }
}

/// In lower case only: `OK` is what redis-cli and many other tools print.
fn answer_in(line: &[u8]) -> Option<Answer> {
    match line.trim_ascii() {
        b"ok" => Some(Answer::Ok),
        b"later" => Some(Answer::Later),
        b"fail" => Some(Answer::Fail),
        _ => None,
    }
}
