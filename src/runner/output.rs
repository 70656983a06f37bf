//! Reading what jobs print, and cutting it into lines for the log and for the job's own file.

use std::fmt::{self, Write as _};
use std::io::{ErrorKind, PipeReader, Read};
use std::ops::Range;
use std::os::fd::AsFd;

use heapless::Vec;
use log::Level;

use super::sink::sink;
use crate::engine::{Pid, RunId};
use crate::launch;
use crate::ledger::job_log::JobLogs;
use crate::limits::{MAX_LINE_BYTES, MAX_NAME_BYTES, MAX_STREAMS};
use crate::sys::fd::{self, PipeId};
use crate::sys::pages;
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
    /// Which buffer is its own, and how much of that holds the start of a line whose end has not come.
    slot: usize,
    kept: usize,
}

pub struct Outputs {
    streams: Box<Vec<Stream, MAX_STREAMS>>,
    /// A line's worth for each stream. It stays untouched for a stream that never prints.
    buffers: Box<[u8]>,
    pub logs: JobLogs,
}

impl Outputs {
    pub fn new(logs: JobLogs) -> Self {
        Self {
            streams: Box::default(),
            buffers: vec![0; MAX_STREAMS * MAX_LINE_BYTES].into(),
            logs,
        }
    }

    pub fn streams(&self) -> &[Stream] {
        &self.streams
    }

    pub fn release_pages(&mut self) {
        pages::release(self.streams.spare_capacity_mut());
        let unfinished = self.streams.iter().filter(|stream| stream.kept > 0);
        let in_use = unfinished.map(|stream| stream.buffer().end).max().unwrap_or(0);
        pages::release_bytes(&mut self.buffers[in_use..]);
    }

    pub fn add(&mut self, pipe: PipeReader, job: &str, pid: Pid, run: RunId) {
        if self.streams.is_full() {
            self.hand_off_one();
        }
        let job = job.try_into().unwrap_or_default();
        let mut taken = [false; MAX_STREAMS];
        self.streams.iter().for_each(|stream| taken[stream.slot] = true);
        if let Some(slot) = taken.iter().position(|taken| !taken) {
            let _ = self.streams.push(Stream {
                pipe,
                job,
                pid,
                run: Some(run),
                owed: 0,
                slot,
                kept: 0,
            });
        }
    }

    /// Reads once from a stream, logs its lines and shows `raw` the bytes. False if there was nothing
    /// to read; if there never will be, the last stream takes this one's index.
    pub fn read(&mut self, index: usize, raw: &mut dyn FnMut(&[u8])) -> bool {
        let stream = &mut self.streams[index];
        let buffer = &mut self.buffers[stream.buffer()];
        let read = match stream.pipe.read(&mut buffer[stream.kept..]) {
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
        let filled = stream.kept + read;
        raw(&buffer[stream.kept..filled]);
        let whole = whole_lines(&buffer[..filled]);
        log_lines(&self.logs, stream, &buffer[..whole]);
        buffer.copy_within(whole..filled, 0);
        stream.kept = filled - whole;
        true
    }

    /// Puts the stream that is read first behind the others, or it would get all of a slow log.
    pub fn take_turns(&mut self) {
        (1..self.streams.len()).rev().for_each(|index| self.streams.swap(index, index - 1));
    }

    /// The run's process has exited: all that is in its pipe now is its own.
    pub fn note_exit(&mut self, run: RunId) {
        for stream in self.streams.iter_mut().filter(|stream| stream.run == Some(run)) {
            stream.owed = fd::bytes_waiting(stream.pipe.as_fd());
        }
    }

    pub fn pipe_of(&self, run: RunId) -> Option<PipeId> {
        let stream = self.streams.iter().find(|stream| stream.run == Some(run))?;
        Some(PipeId::of(stream.pipe.as_fd()))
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
        let stream = &mut self.streams[index];
        let kept = std::mem::take(&mut stream.kept);
        if kept > 0 {
            log_lines(&self.logs, stream, &self.buffers[stream.buffer()][..kept]);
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
    fn buffer(&self) -> Range<usize> {
        self.slot * MAX_LINE_BYTES..(self.slot + 1) * MAX_LINE_BYTES
    }

    pub fn interest(&self) -> Interest {
        Interest::readable(self.pipe.as_fd())
    }
}

/// How many of these bytes to log now: up to the last newline or, if they fill the buffer without
/// one, up to the last whole character.
fn whole_lines(bytes: &[u8]) -> usize {
    match text::end_of_last_line(bytes) {
        Some(end) => end,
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
    // Or its lines would pass for the runner's own.
    let source = if stream.job == "rota" { "job rota" } else { &stream.job };
    for line in text::lines(lines) {
        let text = Printable(line);
        sink.add(Level::Info, &stamp, source, format_args!("{text}"));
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

impl fmt::Write for FileBatch<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        // Escapes can make one line longer than the batch.
        self.make_room(text.len());
        self.bytes.write_str(text)
    }
}
