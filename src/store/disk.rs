//! Replacing a file so that a power cut leaves the old one or the new one.

use std::fmt::{self, Write as _};
use std::io;

/// The steps of a durable write within one folder, apart so that a test can cut the power
/// between any two.
pub trait Disk {
    fn read(&mut self, name: &str) -> io::Result<Vec<u8>>;
    /// Starts an empty file, in place of any of that name, for `write` and `sync_file`.
    fn create(&mut self, name: &str) -> io::Result<()>;
    fn write(&mut self, bytes: &[u8]) -> io::Result<()>;
    /// Makes the file's content durable, and closes it.
    fn sync_file(&mut self) -> io::Result<()>;
    fn rename(&mut self, from: &str, to: &str) -> io::Result<()>;
    /// Makes the folder's names durable.
    fn sync_folder(&mut self) -> io::Result<()>;
    fn remove(&mut self, name: &str) -> io::Result<()>;
}

/// Makes "not found" a `None`.
pub fn if_present<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Gives the file `name` the text that `write` produces, durably and without allocating.
/// Writers of the same name must take turns.
pub fn replace(
    disk: &mut dyn Disk,
    name: &str,
    write: &mut dyn FnMut(&mut dyn fmt::Write) -> fmt::Result,
) -> io::Result<()> {
    let mut temporary = heapless::String::<255>::new();
    write!(temporary, "{name}.tmp").map_err(|_| io::ErrorKind::InvalidFilename)?;
    let renamed = fill(disk, &temporary, write).and_then(|()| disk.rename(&temporary, name));
    if renamed.is_err() {
        // On a full disk, half a file would hold on to the last of the room.
        let _ = disk.remove(&temporary);
    }
    renamed.and_then(|()| disk.sync_folder())
}

fn fill(
    disk: &mut dyn Disk,
    name: &str,
    write: &mut dyn FnMut(&mut dyn fmt::Write) -> fmt::Result,
) -> io::Result<()> {
    disk.create(name)?;
    let mut writer = Writer { disk, buffer: heapless::Vec::new(), outcome: Ok(()) };
    let written = write(&mut writer);
    writer.outcome?;
    written.map_err(|_| io::ErrorKind::InvalidData)?;
    writer.disk.write(&writer.buffer)?;
    writer.disk.sync_file()
}

const BUFFER_BYTES: usize = 1024;

struct Writer<'a> {
    disk: &'a mut dyn Disk,
    buffer: heapless::Vec<u8, BUFFER_BYTES>,
    outcome: io::Result<()>,
}

impl fmt::Write for Writer<'_> {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        if self.outcome.is_ok() && self.buffer.extend_from_slice(text.as_bytes()).is_err() {
            self.outcome =
                self.disk.write(&self.buffer).and_then(|()| self.disk.write(text.as_bytes()));
            self.buffer.clear();
        }
        if self.outcome.is_ok() { Ok(()) } else { Err(fmt::Error) }
    }
}
