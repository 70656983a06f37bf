//! `rota logs`.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{Arguments, Command, Flag, Role, print};
use crate::control::Control;
use crate::error::{Error, ErrorKind, Result};
use crate::ledger::job_log;
use crate::sys::inotify::{ARRIVED, Inotify, WRITTEN};
use crate::sys::poll::{self, Interest};

pub const LOGS: Command = Command {
    name: "logs",
    operands: "JOB",
    help: "Show a job's recent output",
    flags: &[Flag::switch("follow", "Go on showing it as it comes").short('f')],
    role: Role::OneShot,
    run: logs,
};

fn logs(arguments: &Arguments) -> Result<u8> {
    let (site, job) = (arguments.site()?, arguments.operand(0)?);
    let status = Control::new(&site).status(job)?;
    let no_logs =
        || Error::new(ErrorKind::NoRunner, "there are no logs: no runner has run since the boot");
    let run_dir = status.run_dir.as_deref().map(Path::new).ok_or_else(no_logs)?;
    let changes = arguments.has("follow").then(Inotify::new).transpose()?;
    if let Some(changes) = &changes {
        changes.watch(&run_dir.join(job_log::FOLDER_NAME), WRITTEN | ARRIVED)?;
    }
    let paths = job_log::paths(run_dir, job.unwrap_or_default());
    // The files stay open, so that a file that is renamed is read on from where it was.
    let mut open: Vec<File> = Vec::new();
    loop {
        let inode = |file: &File| file.metadata().ok().map(|it| it.ino());
        // The newer first: should they be rotated in between, it is found twice and none is missed.
        let known = open.len();
        for file in paths.iter().rev().filter_map(|path| File::open(path).ok()) {
            if !open.iter().any(|other| inode(other) == inode(&file)) {
                open.insert(known, file);
            }
        }
        let mut text = Vec::new();
        open.iter().try_for_each(|mut file| file.read_to_end(&mut text).map(drop))?;
        open.drain(..open.len().saturating_sub(paths.len()));
        print(&mut |out| out.write_all(&text))?;
        let Some(changes) = &changes else { return Ok(0) };
        poll::wait(&mut [Interest::readable(changes.as_fd())], None);
        changes.read(&mut |_| {});
    }
}
