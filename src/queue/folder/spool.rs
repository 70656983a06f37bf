//! Messages in numbered segments, and an index of how far they have been taken.
//!
//! Only the segments are synced with each push. After a power cut the index may be an older one, or
//! unreadable: then some messages come again, and none is lost.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Locked;
use super::segment::{self, Position, Reader, record_bytes};
use crate::limits::{MAX_BATCH_BYTES, MAX_FILE_BYTES};
use crate::queue::source::say;
use crate::store::{Folder, if_present};
use crate::sys::files::remove_at;

pub const INDEX: &str = "index";
const FORMAT_NAME: &[u8] = b"rota queue ";
const FORMAT: &[u8] = b"rota queue 1\n";

/// Neighbouring messages.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Stretch {
    pub start: Position,
    pub count: u64,
    /// With their headers.
    pub bytes: u64,
}

impl Stretch {
    /// Splits off the first message.
    pub fn pop(&mut self, message: &[u8]) -> Self {
        let first = Self { start: self.start, count: 1, bytes: record_bytes(message) };
        self.start = self.start.after(first.bytes);
        self.count = self.count.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(first.bytes);
        first
    }

    fn grow(&mut self, message: &[u8]) {
        self.count = self.count.saturating_add(1);
        self.bytes = self.bytes.saturating_add(record_bytes(message));
    }
}

/// Messages of one segment that have been taken, and are not done.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Claim {
    pub stretch: Stretch,
    /// What the first has used, counting a try that is under way if it is held alone.
    pub tries: u32,
    /// The worker that holds them; none once they have been given back.
    pub seat: Option<u32>,
    /// In which they were taken.
    pub boot: u32,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// The messages that were never taken.
    pub fresh: Stretch,
    /// Where the next is written.
    pub end: Position,
    pub claims: Vec<Claim>,
}

impl Index {
    pub fn bytes(&self) -> u64 {
        self.claims.iter().fold(self.fresh.bytes, |sum, it| sum.saturating_add(it.stretch.bytes))
    }

    fn needs(&self, segment: u64) -> bool {
        segment >= self.fresh.start.segment
            || self.claims.iter().any(|claim| claim.stretch.start.segment == segment)
    }
}

pub struct Spool {
    pub folder: Folder,
    /// Only for listing and watching.
    pub path: PathBuf,
    index_file: File,
}

impl Spool {
    /// The spool in the folder `name` of `parent`, which lies at `path`.
    pub fn open(parent: &Folder, name: &str, path: PathBuf) -> io::Result<Option<Self>> {
        let Some(folder) = if_present(parent.inner(name))? else { return Ok(None) };
        Self::within(folder, path).map(Some)
    }

    pub fn within(folder: Folder, path: PathBuf) -> io::Result<Self> {
        Ok(Self { index_file: folder.open_or_create(INDEX)?, folder, path })
    }

    /// Waits for the lock. `NotFound` means that the spool has been deleted.
    pub fn edit(&self) -> io::Result<Edit<'_>> {
        let lock = Locked::new(&self.index_file)?;
        let facts = self.index_file.metadata()?;
        if facts.nlink() == 0 {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        let mut bytes = vec![0; facts.len().min(MAX_FILE_BYTES as u64) as usize];
        self.index_file.read_exact_at(&mut bytes, 0)?;
        let stored = match bytes.strip_prefix(FORMAT) {
            Some(mut record) => segment::read_record(&mut record, Position::default())?,
            None if bytes.strip_prefix(FORMAT_NAME).is_some_and(starts_with_digit) => {
                let problem = "a newer rota wrote this queue; it is left as it is";
                return Err(io::Error::new(ErrorKind::Unsupported, problem));
            }
            None => None,
        };
        let stored: Option<Index> = stored.and_then(|bytes| postcard::from_bytes(&bytes).ok());
        let index = stored.clone().unwrap_or_default();
        let mut edit = Edit { spool: self, saved: index.clone(), index, _lock: lock };
        if stored.is_none() {
            edit.rebuild()?;
        }
        Ok(edit)
    }

    pub fn sync_index(&self) -> io::Result<()> {
        self.index_file.sync_data()
    }

    fn each_segment(&self, visit: &mut dyn FnMut(u64)) -> io::Result<()> {
        for entry in fs::read_dir(&self.path)? {
            let name = entry?.file_name();
            let number =
                name.to_str().and_then(|it| it.strip_suffix(segment::SUFFIX)?.parse().ok());
            number.into_iter().for_each(&mut *visit);
        }
        Ok(())
    }

    fn remove_segment(&self, segment: u64) {
        // One that stays is removed by the next worker that starts.
        let _ = remove_at(self.folder.file(), &Position { segment, offset: 0 }.file_name());
    }
}

fn starts_with_digit(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(u8::is_ascii_digit)
}

/// A spool under its lock. Changes to `index` count once they are saved.
pub struct Edit<'a> {
    spool: &'a Spool,
    pub index: Index,
    saved: Index,
    _lock: Locked<'a>,
}

impl Edit<'_> {
    /// Writes the index if it has changed, and deletes the segments that are done with.
    pub fn save(&mut self) -> io::Result<()> {
        if self.index == self.saved {
            return Ok(());
        }
        let encoded = postcard::to_allocvec(&self.index).map_err(|_| ErrorKind::InvalidData)?;
        let mut bytes = FORMAT.to_vec();
        segment::write_record(&mut bytes, Position::default(), &encoded);
        self.spool.index_file.write_all_at(&bytes, 0)?;
        let before = std::mem::replace(&mut self.saved, self.index.clone());
        let passed = before.fresh.start.segment..self.index.fresh.start.segment;
        for segment in passed.chain(before.claims.iter().map(|claim| claim.stretch.start.segment)) {
            // No index that a power cut can bring back may point at a deleted segment.
            if !self.index.needs(segment) && self.spool.sync_index().is_ok() {
                self.spool.remove_segment(segment);
            }
        }
        Ok(())
    }

    /// Deletes the segments that a crash left behind.
    pub fn sweep(&self) -> io::Result<()> {
        self.spool.each_segment(&mut |segment| {
            if !self.saved.needs(segment) && self.spool.sync_index().is_ok() {
                self.spool.remove_segment(segment);
            }
        })
    }

    /// Adds messages, durably. Call [`Edit::catch_up`] first.
    pub fn append(&mut self, mut messages: &[&[u8]]) -> io::Result<()> {
        while !messages.is_empty() {
            let (start, mut fresh) = (self.index.end, self.index.fresh);
            let (mut end, mut records) = (start, Vec::new());
            while let [message, rest @ ..] = messages
                && end.segment == start.segment
            {
                segment::write_record(&mut records, end, message);
                fresh.grow(message);
                (end, messages) = (end.after(record_bytes(message)), rest);
            }
            self.write_at(start, &records)?;
            (self.index.fresh, self.index.end) = (fresh, end);
        }
        Ok(())
    }

    fn write_at(&self, start: Position, records: &[u8]) -> io::Result<()> {
        let file = self.spool.folder.open_or_create(&start.file_name())?;
        // What a failed or torn write left behind must not come to life.
        let cut = || file.set_len(start.offset);
        if file.metadata()?.len() > start.offset {
            cut()?;
        }
        file.write_all_at(records, start.offset)
            .and_then(|()| self.sync(&file, start))
            .inspect_err(|_| drop(cut()))
    }

    /// Makes a segment durable from `start` on.
    fn sync(&self, file: &File, start: Position) -> io::Result<()> {
        file.sync_data()?;
        if start.offset == 0 { self.spool.folder.sync() } else { Ok(()) }
    }

    /// Counts in the messages that lie past the end that the index knows.
    pub fn catch_up(&mut self) -> io::Result<()> {
        self.scan_past(self.index.end)
    }

    /// Moves the end over all good records, and at least as far as `known`.
    fn scan_past(&mut self, known: Position) -> io::Result<()> {
        loop {
            let start = self.index.end;
            let mut reader = Reader::open(&self.spool.folder, start)?;
            while let Some(message) = reader.read()? {
                self.index.fresh.grow(&message);
            }
            self.index.end = reader.at;
            // Their writer may have been killed before it synced them.
            if let Some(file) = reader.file().filter(|_| reader.at != start) {
                self.sync(file, start)?;
            }
            let next = start.next_segment();
            if reader.at < known || Reader::open(&self.spool.folder, next)?.file().is_some() {
                self.index.end = next;
            } else {
                return Ok(());
            }
        }
    }

    /// Starts from the oldest segment there is.
    fn rebuild(&mut self) -> io::Result<()> {
        let (mut oldest, mut newest) = (u64::MAX, 0);
        self.spool.each_segment(&mut |it| (oldest, newest) = (oldest.min(it), newest.max(it)))?;
        let start = Position { segment: oldest.min(newest), offset: 0 };
        self.saved.fresh.start = start;
        self.recount_from(start, Position { segment: newest, offset: 0 })
    }

    fn recount_from(&mut self, start: Position, known: Position) -> io::Result<()> {
        (self.index.fresh, self.index.end) = (Stretch { start, count: 0, bytes: 0 }, start);
        self.scan_past(known)
    }

    /// Reads up to `most` messages from the start of `stretch`: none if the first is damaged.
    pub fn read(&self, stretch: Stretch, most: usize) -> io::Result<Vec<Vec<u8>>> {
        let mut reader = Reader::open(&self.spool.folder, stretch.start)?;
        let (mut messages, mut bytes) = (Vec::new(), 0);
        while (messages.len() as u64) < stretch.count.min(most as u64)
            && bytes < MAX_BATCH_BYTES
            && let Some(message) = reader.read()?
        {
            bytes += message.len();
            messages.push(message);
        }
        Ok(messages)
    }

    /// Reads messages that were never taken, passing over damage. The caller pops them.
    pub fn read_fresh(&mut self, most: usize) -> io::Result<Vec<Vec<u8>>> {
        while self.index.fresh.count > 0 {
            let start = self.index.fresh.start;
            let messages = self.read(self.index.fresh, most)?;
            if !messages.is_empty() {
                return Ok(messages);
            }
            self.set_aside(start)?;
            self.recount_from(start.next_segment(), self.index.end)?;
        }
        Ok(Vec::new())
    }

    /// Keeps a copy of a segment that cannot be read from `at` on.
    pub fn set_aside(&self, at: Position) -> io::Result<()> {
        let (folder, name) = (&self.spool.folder, at.file_name());
        if let Some(mut file) = if_present(folder.open_file(&name, libc::O_RDONLY))? {
            let mut bytes = Vec::new();
            io::Read::read_to_end(&mut file, &mut bytes)?;
            let copy = folder.open_or_create(&format!("{name}.damaged"))?;
            copy.write_all_at(&bytes, 0)?;
            self.sync(&copy, Position::default())?;
            let path = self.spool.path.display();
            say(format_args!("damaged messages are set aside in {path}/{name}.damaged"));
        }
        Ok(())
    }
}
