//! File operations relative to an open folder, which allocate nothing, and facts about mounts.

use std::ffi::{CStr, CString, OsStr, c_int};
use std::fs::File;
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::fd::{check, own};

/// `NAME_MAX` and a NUL.
type Name = heapless::CString<256>;

fn c_name(name: &[u8]) -> io::Result<Name> {
    let mut c_name = Name::new();
    c_name.extend_from_bytes(name).map_err(|_| io::ErrorKind::InvalidFilename)?;
    Ok(c_name)
}

/// Opens a file in `folder`, never through a symbolic link and never waiting on a FIFO.
/// `mode` is for a file that it creates.
pub fn open_at(folder: &File, name: &str, flags: c_int, mode: u32) -> io::Result<File> {
    let name = c_name(name.as_bytes())?;
    let flags = flags | libc::O_CLOEXEC | libc::O_NOFOLLOW | libc::O_NONBLOCK;
    // SAFETY: `name` is a C string.
    own(unsafe { libc::openat(folder.as_raw_fd(), name.as_ptr(), flags, mode) })
}

pub fn make_folder_at(folder: &File, name: &str, mode: u32) -> io::Result<()> {
    let name = c_name(name.as_bytes())?;
    // SAFETY: `name` is a C string.
    check(unsafe { libc::mkdirat(folder.as_raw_fd(), name.as_ptr(), mode) }).map(drop)
}

pub fn rename_at(source: &File, from: &[u8], target: &File, to: &str) -> io::Result<()> {
    let (source, target) = (source.as_raw_fd(), target.as_raw_fd());
    let (from, to) = (c_name(from)?, c_name(to.as_bytes())?);
    // SAFETY: both names are C strings.
    check(unsafe { libc::renameat(source, from.as_ptr(), target, to.as_ptr()) }).map(drop)
}

pub fn remove_at(folder: &File, name: &str) -> io::Result<()> {
    let name = c_name(name.as_bytes())?;
    // SAFETY: `name` is a C string.
    check(unsafe { libc::unlinkat(folder.as_raw_fd(), name.as_ptr(), 0) }).map(drop)
}

/// `canonicalize`, which would wake the C library's allocator and cost the runner its pages.
pub fn real_path(path: &Path) -> Option<PathBuf> {
    let path = CString::new(path.as_os_str().as_bytes()).ok()?;
    let mut real = [0_u8; libc::PATH_MAX as usize];
    // SAFETY: the path is a C string, and `realpath` writes at most `PATH_MAX` bytes.
    let found = !unsafe { libc::realpath(path.as_ptr(), real.as_mut_ptr().cast()) }.is_null();
    let real = CStr::from_bytes_until_nul(&real).ok().filter(|_| found)?;
    Some(OsStr::from_bytes(real.to_bytes()).into())
}

/// False on a read-only mount too.
pub fn is_writable(folder: &File) -> bool {
    // SAFETY: the name is a C string.
    unsafe { libc::faccessat(folder.as_raw_fd(), c".".as_ptr(), libc::W_OK, 0) == 0 }
}

/// Whether anyone has a file open for writing, which the kernel tells its owner and root by refusing
/// a read lease. Should a writer come before `file` is closed here, this process gets SIGIO.
pub fn has_writer(file: File) -> bool {
    // SAFETY: no pointers are passed.
    let leased = check(unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETLEASE, libc::F_RDLCK) });
    leased.is_err_and(|error| error.raw_os_error() == Some(libc::EAGAIN))
}

/// What `statfs` says of the file system that holds a file.
pub struct FileSystem {
    pub magic: u32,
    pub blocks: u64,
    /// Those that any user may fill.
    pub free_blocks: u64,
    pub block_bytes: u64,
    pub inodes: u64,
}

pub fn file_system(file: &File) -> io::Result<FileSystem> {
    let mut facts = MaybeUninit::<libc::statfs>::uninit();
    // SAFETY: the call fills `facts` in when it succeeds.
    let facts = unsafe {
        check(libc::fstatfs(file.as_raw_fd(), facts.as_mut_ptr()))?;
        facts.assume_init()
    };
    // The fields' types differ between targets.
    #[allow(clippy::unnecessary_cast)]
    Ok(FileSystem {
        magic: facts.f_type as u32,
        blocks: facts.f_blocks as u64,
        free_blocks: facts.f_bavail as u64,
        block_bytes: facts.f_bsize as u64,
        inodes: facts.f_files as u64,
    })
}
