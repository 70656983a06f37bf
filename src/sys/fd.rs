//! Descriptors: pipes, redirection, and closing those a child must not keep.

use std::fs::{self, File};
use std::io::{self, PipeReader, PipeWriter};
use std::mem::ManuallyDrop;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::path::Path;

use libc::c_int;
use serde::{Deserialize, Serialize};

/// The result of a call that returns -1 and sets `errno`.
pub(super) fn check(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Takes over the descriptor that a call has just returned.
pub(super) fn own(result: c_int) -> io::Result<File> {
    // SAFETY: the descriptor is new, so nothing else owns it.
    check(result).map(|fd| unsafe { File::from_raw_fd(fd) })
}

/// A pipe whose reader never blocks. Both ends close on exec.
pub fn pipe() -> io::Result<(PipeReader, PipeWriter)> {
    let (reader, writer) = io::pipe()?;
    set_nonblocking(&reader)?;
    Ok((reader, writer))
}

/// Only for a descriptor that no other process shares.
pub fn set_nonblocking(fd: &dyn AsRawFd) -> io::Result<()> {
    set_flags(fd, libc::O_NONBLOCK)
}

pub fn set_blocking(fd: &dyn AsRawFd) -> io::Result<()> {
    set_flags(fd, 0)
}

fn set_flags(fd: &dyn AsRawFd, flags: c_int) -> io::Result<()> {
    // SAFETY: no pointers are passed.
    check(unsafe { libc::fcntl(fd.as_raw_fd(), libc::F_SETFL, flags) }).map(drop)
}

/// Tells a pipe from every other that exists.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct PipeId(u64);

impl PipeId {
    pub fn of(pipe: BorrowedFd<'_>) -> Self {
        // SAFETY: the descriptor is open, and is not closed here.
        let pipe = ManuallyDrop::new(unsafe { File::from_raw_fd(pipe.as_raw_fd()) });
        Self(pipe.metadata().map_or(0, |facts| facts.ino()))
    }

    /// A new reader, like that of [`pipe`], if that process still has the pipe open.
    pub fn reopen_from(self, pid: i32) -> Option<PipeReader> {
        let (folder, name) = (format!("/proc/{pid}/fd"), format!("pipe:[{}]", self.0));
        let mut reader = None;
        let _ = each_name_in(Path::new(&folder), &mut |fd| {
            let link = Path::new(&folder).join(fd);
            // By its name, since to look at any other file could hang.
            if reader.is_none() && link.read_link().is_ok_and(|file| file.as_os_str() == &*name) {
                let opened = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(link);
                // A shell may have redirected that descriptor meanwhile.
                reader = opened.ok().filter(|file| Self::of(file.as_fd()).0 == self.0);
            }
        });
        reader.map(|file| OwnedFd::from(file).into())
    }
}

/// How many more descriptors could be opened after `newest`, since the lowest free one is always taken.
pub fn room_above(newest: &dyn AsRawFd) -> usize {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let limit = usize::try_from(limit.rlim_cur).unwrap_or(usize::MAX);
    limit.saturating_sub(newest.as_raw_fd() as usize + 1)
}

/// How many bytes a pipe or socket holds for reading.
pub fn bytes_waiting(fd: BorrowedFd<'_>) -> usize {
    let mut count: c_int = 0;
    // SAFETY: FIONREAD writes one int, and leaves it alone on failure.
    unsafe { libc::ioctl(fd.as_raw_fd(), libc::FIONREAD, &mut count) };
    usize::try_from(count).unwrap_or(0)
}

/// Writes to a socket without waiting, whatever mode those who share it have set.
pub fn send_now(socket: BorrowedFd<'_>, bytes: &[u8]) -> io::Result<usize> {
    let flags = libc::MSG_DONTWAIT | libc::MSG_NOSIGNAL;
    // SAFETY: the pointer and the length describe `bytes`.
    let sent = unsafe { libc::send(socket.as_raw_fd(), bytes.as_ptr().cast(), bytes.len(), flags) };
    usize::try_from(sent).map_err(|_| io::Error::last_os_error())
}

#[derive(Clone, Copy)]
pub enum Stream {
    Stdin = 0,
    Stdout = 1,
    Stderr = 2,
}

/// Makes a standard stream another name for `fd`.
pub fn redirect(stream: Stream, fd: &dyn AsRawFd) -> io::Result<()> {
    // SAFETY: the standard streams have no owner that could be surprised.
    check(unsafe { libc::dup2(fd.as_raw_fd(), stream as c_int) }).map(drop)
}

/// An empty file with no name, in RAM. Before Linux 3.17 it is made in `folder`.
pub fn anonymous_file(folder: &Path) -> io::Result<File> {
    // SAFETY: the name is a C string.
    own(unsafe { libc::syscall(libc::SYS_memfd_create, c"rota".as_ptr(), libc::MFD_CLOEXEC) }
        as c_int)
    .or_else(|_| {
        let path = folder.join(format!("input.{}", std::process::id()));
        let file =
            File::options().read(true).write(true).create_new(true).mode(0o600).open(&path)?;
        fs::remove_file(&path)?;
        Ok(file)
    })
}

/// For a forked child that never returns to the code that owns them: closes every descriptor but
/// the standard streams and those in `keep`.
pub fn close_all_but(keep: &[RawFd]) {
    let mut first: RawFd = 3;
    loop {
        let kept = keep.iter().copied().filter(|&fd| fd >= first).min();
        let last = kept.map_or(RawFd::MAX, |fd| fd - 1);
        // SAFETY: the owners of these descriptors are never used or dropped in this process.
        if first <= last && unsafe { libc::syscall(libc::SYS_close_range, first, last, 0) } < 0 {
            return close_one_by_one(keep);
        }
        match kept {
            Some(fd) => first = fd + 1,
            None => return,
        }
    }
}

/// `close_range` came with Linux 5.9.
fn close_one_by_one(keep: &[RawFd]) {
    let mut highest = 0;
    if each_number_in("/proc/self/fd", &mut |fd| highest = highest.max(fd)).is_err() {
        highest = 1024;
    }
    for fd in (3..=highest).filter(|fd| !keep.contains(fd)) {
        // SAFETY: as in `close_all_but`.
        unsafe { libc::close(fd) };
    }
}

/// Visits the entries of a `/proc` folder whose names are numbers.
pub fn each_number_in(folder: &str, visit: &mut dyn FnMut(i32)) -> io::Result<()> {
    each_name_in(Path::new(folder), &mut |name| name.parse().into_iter().for_each(&mut *visit))
}

/// Visits the names in a folder that are text, `.` and `..` too. `read_dir` would allocate.
pub fn each_name_in(folder: &Path, visit: &mut dyn FnMut(&str)) -> io::Result<()> {
    // Offsets in the kernel's `linux_dirent64`.
    const LENGTH: usize = 16;
    const NAME: usize = 19;
    let folder = File::open(folder)?;
    let mut buffer = [0_u8; 1024];
    loop {
        // SAFETY: the kernel writes at most `buffer.len()` bytes.
        let filled = check(unsafe {
            libc::syscall(
                libc::SYS_getdents64,
                folder.as_raw_fd(),
                buffer.as_mut_ptr(),
                buffer.len(),
            )
        } as c_int)?;
        let mut entries = buffer.get(..filled as usize).unwrap_or_default();
        if entries.is_empty() {
            return Ok(());
        }
        while let Some(&[first, second]) = entries.get(LENGTH..LENGTH + 2) {
            let length = usize::from(u16::from_ne_bytes([first, second])).max(NAME);
            let name = entries.get(NAME..length).and_then(|name| name.split(|&b| b == 0).next());
            name.and_then(|name| str::from_utf8(name).ok()).into_iter().for_each(&mut *visit);
            entries = entries.get(length..).unwrap_or_default();
        }
    }
}
