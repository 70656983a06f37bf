//! Which files of a folder are messages, and which come first.

use std::fs::{self, DirEntry};
use std::io;
use std::os::unix::ffi::OsStringExt;
use std::path::Path;

use crate::store::if_present;

/// What programs call a file that they are still writing.
const UNFINISHED: [&[u8]; 2] = [b".tmp", b".part"];

pub fn is_message_name(name: &[u8]) -> bool {
    !name.starts_with(b".") && !UNFINISHED.iter().any(|suffix| name.ends_with(suffix))
}

/// Links, folders and devices are no messages.
pub fn each_message(folder: &Path, visit: &mut dyn FnMut(&DirEntry, Vec<u8>)) -> io::Result<()> {
    let Some(entries) = if_present(fs::read_dir(folder))? else { return Ok(()) };
    for entry in entries {
        let entry = entry?;
        let name = entry.file_name().into_vec();
        if is_message_name(&name) && entry.file_type().is_ok_and(|kind| kind.is_file()) {
            visit(&entry, name);
        }
    }
    Ok(())
}

pub fn count(folder: &Path) -> io::Result<u64> {
    let mut count = 0;
    each_message(folder, &mut |_, _| count += 1)?;
    Ok(count)
}

/// The `most` lowest names, the lowest last.
pub fn first_names(folder: &Path, most: usize) -> io::Result<Vec<Vec<u8>>> {
    let mut lowest = std::collections::BinaryHeap::new();
    each_message(folder, &mut |_, name| {
        if lowest.len() < most || lowest.peek().is_some_and(|highest| name < *highest) {
            lowest.push(name);
        }
        if lowest.len() > most {
            lowest.pop();
        }
    })?;
    Ok(std::iter::from_fn(|| lowest.pop()).collect())
}
