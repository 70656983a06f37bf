//! The files of a spool: records laid end to end, each a length, a checksum and its bytes.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind, Read, Seek, SeekFrom};

use serde::{Deserialize, Serialize};

use crate::limits::{MAX_MESSAGE_BYTES, SEGMENT_BYTES};
use crate::store::{Folder, if_present};
use crate::text::fingerprint;

pub const HEADER_BYTES: u64 = 8;
pub const SUFFIX: &str = ".messages";

/// Where a record starts. Order comes from here alone, and never from a clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Position {
    pub segment: u64,
    pub offset: u64,
}

impl Position {
    /// Where the record after this one, of `bytes` with its header, starts.
    pub fn after(self, bytes: u64) -> Self {
        let offset = self.offset.saturating_add(bytes);
        if offset < SEGMENT_BYTES { Self { offset, ..self } } else { self.next_segment() }
    }

    pub fn next_segment(self) -> Self {
        Self { segment: self.segment.saturating_add(1), offset: 0 }
    }

    pub fn file_name(self) -> String {
        format!("{:08}{SUFFIX}", self.segment)
    }

    /// It covers the position, so that what a power cut leaves of an older file is no record.
    fn checksum(self, length: [u8; 4], message: &[u8]) -> [u8; 4] {
        let (segment, offset) = (self.segment.to_le_bytes(), self.offset.to_le_bytes());
        fingerprint(&[&segment, &offset, &length, message]).to_le_bytes()
    }
}

pub fn record_bytes(message: &[u8]) -> u64 {
    HEADER_BYTES + message.len() as u64
}

pub fn write_record(out: &mut Vec<u8>, at: Position, message: &[u8]) {
    let length = (message.len() as u32).to_le_bytes();
    for part in [&length[..], &at.checksum(length, message), message] {
        out.extend_from_slice(part);
    }
}

/// `None` at the end, and at what is torn or damaged.
pub fn read_record(from: &mut dyn Read, at: Position) -> io::Result<Option<Vec<u8>>> {
    let mut read = || {
        let mut header = [[0; 4]; 2];
        from.read_exact(header.as_flattened_mut())?;
        let [length, checksum] = header;
        if u32::from_le_bytes(length) as usize > MAX_MESSAGE_BYTES {
            return Ok(None);
        }
        let mut message = vec![0; u32::from_le_bytes(length) as usize];
        from.read_exact(&mut message)?;
        Ok((at.checksum(length, &message) == checksum).then_some(message))
    };
    read().or_else(|error: io::Error| match error.kind() {
        ErrorKind::UnexpectedEof => Ok(None),
        _ => Err(error),
    })
}

/// Reads one segment's records, from a position on.
pub struct Reader {
    file: Option<BufReader<File>>,
    segment: u64,
    /// Of the next record.
    pub at: Position,
}

impl Reader {
    pub fn open(folder: &Folder, at: Position) -> io::Result<Self> {
        let mut file = if_present(folder.open_file(&at.file_name(), libc::O_RDONLY))?;
        if let Some(file) = &mut file {
            file.seek(SeekFrom::Start(at.offset))?;
        }
        Ok(Self { file: file.map(BufReader::new), segment: at.segment, at })
    }

    /// `None` if it does not exist.
    pub fn file(&self) -> Option<&File> {
        self.file.as_ref().map(BufReader::get_ref)
    }

    pub fn read(&mut self) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.file.as_mut().filter(|_| self.at.segment == self.segment) else {
            return Ok(None);
        };
        let message = read_record(file, self.at)?;
        Ok(message.inspect(|message| self.at = self.at.after(record_bytes(message))))
    }
}
