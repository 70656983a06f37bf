//! Reading what jobs print, and cutting it into lines for the log and for the job's own file.

use std::fmt::Write as _;
use std::io::{ErrorKind, PipeReader, Read};
use std::os::fd::AsFd;

use heapless::Vec;
use log::Level;

use super::sink::sink;
use crate::engine::{Pid, RunId};
use crate::launch;
use crate::ledger::job_log::JobLogs;
use crate::limits::{MAX_LINE_BYTES, MAX_NAME_BYTES, MAX_STREAMS};
use crate::sys::fd;
use crate::sys::poll::Interest;
use crate::text::{self, Printable};

/// One process's pipe. It outlives the run if something that the run started holds the other end.
pub struct Stream {
    pipe: PipeReader,
    job: heapless::String<MAX_NAME_BYTES, u8>,
    pid: Pid,
    /// `None` once the process is gone.
    pub run: Option<RunId>,
    /// What the process had printed when it exited and is still to be read.
    owed: usize,
}

/// The start of a line whose end has not come. Few streams have one, so they are kept apart.
struct Partial {
    pid: Pid,
    bytes: Vec<u8, MAX_LINE_BYTES>,
}

pub struct Outputs {
    streams: Box<Vec<Stream, MAX_STREAMS>>,
    partials: Box<Vec<Partial, MAX_STREAMS>>,
    pub logs: JobLogs,
}

impl Outputs {
    pub fn new(logs: JobLogs) -> Self {
        Self { streams: Box::default(), partials: Box::default(), logs }
    }

    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    pub fn add(&mut self, pipe: PipeReader, job: &str, pid: Pid, run: RunId) {
        if self.streams.is_full() {
            self.hand_off_one();
        }
        let job = job.try_into().unwrap_or_default();
        let _ = self.streams.push(Stream { pipe, job, pid, run: Some(run), owed: 0 });
    }

    /// Reads once from a stream, logs its lines and shows `raw` the bytes. False if there was nothing
    /// to read; if there never will be, the last stream takes this one's index.
    pub fn read(&mut self, index: usize, raw: &mut dyn FnMut(&[u8])) -> bool {
        let stream = &mut self.streams[index];
        let mut buffer = [0; MAX_LINE_BYTES];
        let partial = self.partials.iter().position(|partial| partial.pid == stream.pid);
        let kept = partial.map_or(&[][..], |partial| &self.partials[partial].bytes).len();
        let (start, room) = buffer.split_at_mut(kept);
        let read = match stream.pipe.read(room) {
            Ok(read @ 1..) => read,
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                stream.owed = 0;
                return false;
            }
            _ => {
                self.end_line(index);
                self.streams.swap_remove(index);
                return false;
            }
        };
        stream.owed = stream.owed.saturating_sub(read);
        raw(&room[..read]);
        if let Some(partial) = partial {
            start.copy_from_slice(&self.partials.swap_remove(partial).bytes);
        }
        let (lines, rest) = buffer[..kept + read].split_at(whole_lines(&buffer[..kept + read]));
        log_lines(&self.logs, stream, lines);
        if !rest.is_empty() {
            let bytes = Vec::from_slice(rest).unwrap_or_default();
            let _ = self.partials.push(Partial { pid: stream.pid, bytes });
        }
        true
    }

    /// The run's process has exited: all that is in its pipe now is its own.
    pub fn note_exit(&mut self, run: RunId) {
        for stream in self.streams.iter_mut().filter(|stream| stream.run == Some(run)) {
            stream.owed = fd::bytes_waiting(stream.pipe.as_fd());
        }
    }

    pub fn is_owed(&self, run: RunId) -> bool {
        self.streams.iter().any(|stream| stream.run == Some(run) && stream.owed > 0)
    }

    /// The run no longer has a process; whatever else holds its pipe is still drained.
    pub fn release(&mut self, run: RunId) {
        if let Some(index) = self.streams.iter().position(|stream| stream.run == Some(run)) {
            self.end_line(index);
            self.streams[index].run = None;
        }
    }

    fn end_line(&mut self, index: usize) {
        let stream = &self.streams[index];
        if let Some(partial) = self.partials.iter().position(|partial| partial.pid == stream.pid) {
            log_lines(&self.logs, stream, &self.partials.swap_remove(partial).bytes);
        }
    }

    /// Gives a pipe that only leftovers hold to a `cat` of its own, which keeps them from SIGPIPE
    /// when the runner has no room for it, or exits. False if there is no such pipe.
    pub fn hand_off_one(&mut self) -> bool {
        let Some(index) = self.streams.iter().position(|stream| stream.run.is_none()) else {
            return false;
        };
        // Most have no writer left, which the first read shows.
        let before = self.streams.len();
        self.read(index, &mut |_| {});
        if self.streams.len() == before {
            self.end_line(index);
            launch::discard(&self.streams.swap_remove(index).pipe);
        }
        true
    }
}

impl Stream {
    pub fn interest(&self) -> Interest {
        Interest::readable(self.pipe.as_fd())
    }
}

/// How many of these bytes to log now: up to the last newline or, if they fill the buffer without
/// one, up to the last whole character.
fn whole_lines(bytes: &[u8]) -> usize {
    match bytes.iter().rposition(|&byte| byte == b'\n') {
        Some(newline) => newline + 1,
        None if bytes.len() < MAX_LINE_BYTES => 0,
        None => bytes.len() - bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len()),
    }
}

fn log_lines(logs: &JobLogs, stream: &Stream, lines: &[u8]) {
    let mut sink = sink();
    let stamp = sink.stamp();
    let mut file = FileBatch { logs, job: &stream.job, bytes: Vec::new() };
    let tag: heapless::String<48> =
        heapless::format!("{stamp} [{}] ", stream.pid.0).unwrap_or_default();
    for line in text::lines(lines) {
        let text = Printable(line);
        sink.add(Level::Info, &stamp, &stream.job, format_args!("{text}"));
        file.make_room(tag.len() + line.len() + 1);
        let _ = writeln!(file, "{tag}{text}");
    }
    file.flush();
}

/// Gathers lines for one write to a job's file.
struct FileBatch<'a> {
    logs: &'a JobLogs,
    job: &'a str,
    bytes: Vec<u8, { MAX_LINE_BYTES + 64 }>,
}

impl FileBatch<'_> {
    fn make_room(&mut self, length: usize) {
        if self.bytes.len() + length > self.bytes.capacity() {
            self.flush();
        }
    }

    fn flush(&mut self) {
        if !self.bytes.is_empty() {
            self.logs.append(self.job, &self.bytes);
        }
        self.bytes.clear();
    }
}

impl std::fmt::Write for FileBatch<'_> {
    fn write_str(&mut self, text: &str) -> std::fmt::Result {
        // Escapes can make one line longer than the batch.
        self.make_room(text.len());
        self.bytes.write_str(text)
    }
}
