//! A job's recent output, in two files that take turns so that it never grows past a cap.
//!
//! A line is `TIME [PID] TEXT`, with the text already made printable.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::engine::Pid;
use crate::limits::{JOB_LOG_BYTES, SMALLEST_JOB_LOG_BYTES, TAIL_BYTES};
use crate::sys::fd::each_name_in;
use crate::sys::files::{file_system, open_at, remove_at, rename_at};
use crate::sys::process::page_bytes;

/// In the run folder, which may be one that has other uses.
pub const FOLDER_NAME: &str = "rota-logs";
const NEWER: &str = ".log";
const OLDER: &str = ".old";

type FileName = heapless::String<80>;

fn file_name(job: &str, ending: &str) -> FileName {
    heapless::format!("{job}{ending}").unwrap_or_default()
}

pub struct JobLogs {
    folder: File,
    /// Of each of a job's two files.
    cap: u64,
    is_shared: bool,
}

impl JobLogs {
    pub fn open(run_dir: &Path) -> io::Result<Self> {
        let folder = File::open(run_dir.join(FOLDER_NAME))?;
        let is_shared = folder.metadata()?.mode() & 0o040 != 0;
        Ok(Self { folder, cap: JOB_LOG_BYTES / 2, is_shared })
    }

    /// Deletes the logs of jobs that are gone, and keeps the rest to a quarter of their file
    /// system: `/run/lock` has 5 MB, and others need it too.
    pub fn tidy(&mut self, run_dir: &Path, jobs: usize, is_job: &dyn Fn(&str) -> bool) {
        let _ = each_name_in(&run_dir.join(FOLDER_NAME), &mut |name| {
            if name.strip_suffix(NEWER).or(name.strip_suffix(OLDER)).is_some_and(|job| !is_job(job))
            {
                let _ = remove_at(&self.folder, name);
            }
        });
        let blocks = file_system(&self.folder).map_or(0, |facts| facts.blocks);
        let share = blocks.saturating_mul(page_bytes().unsigned_abs()) / 4 / (jobs as u64).max(1);
        // A ramfs has no size.
        let share = if blocks == 0 { JOB_LOG_BYTES } else { share };
        self.cap = share.clamp(SMALLEST_JOB_LOG_BYTES, JOB_LOG_BYTES) / 2;
    }

    /// Appends whole lines, without allocating. What cannot be written is lost.
    pub fn append(&self, job: &str, lines: &[u8]) {
        let _ = self.try_append(job, lines);
    }

    fn try_append(&self, job: &str, lines: &[u8]) -> io::Result<()> {
        let name = file_name(job, NEWER);
        let open =
            || open_at(&self.folder, &name, libc::O_WRONLY | libc::O_APPEND | libc::O_CREAT, 0o600);
        let mut file = open()?;
        let mut size = file.metadata()?.len();
        if size > 0 && size + lines.len() as u64 > self.cap {
            rename_at(&self.folder, name.as_bytes(), &self.folder, &file_name(job, OLDER))?;
            (file, size) = (open()?, 0);
        }
        if size == 0 && self.is_shared {
            file.set_permissions(Permissions::from_mode(0o640))?;
        }
        file.write_all(lines)
    }
}

/// The older file, and the one being written.
pub fn paths(run_dir: &Path, job: &str) -> [PathBuf; 2] {
    [OLDER, NEWER].map(|ending| run_dir.join(FOLDER_NAME).join(file_name(job, ending).as_str()))
}

/// The last lines that one process printed, as far as they are still there.
pub fn tail(run_dir: &Path, job: &str, pid: Pid, most: usize) -> Vec<String> {
    let (mut lines, mut bytes) = (Vec::new(), 0);
    let tag = format!("[{}]", pid.0);
    for path in paths(run_dir, job).iter().rev() {
        // A full disk may have cut a character in two.
        let text = fs::read(path).unwrap_or_default();
        for line in String::from_utf8_lossy(&text).lines().rev() {
            let after_time = line.split_once(' ').map_or("", |(_, rest)| rest);
            let Some(printed) =
                after_time.strip_prefix(&tag).and_then(|rest| rest.strip_prefix(' '))
            else {
                continue;
            };
            lines.insert(0, printed.into());
            bytes += printed.len();
            if lines.len() >= most || bytes >= TAIL_BYTES {
                return lines;
            }
        }
    }
    lines
}
