//! The state folder on a real disk.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt, fchown};
use std::path::Path;

use super::Disk;
use crate::limits::MAX_FILE_BYTES;
use crate::sys::files::{make_folder_at, open_at, remove_at, rename_at};
use crate::sys::users::effective_uid;

const PRIVATE_FOLDER: u32 = 0o700;
const PRIVATE_FILE: u32 = 0o600;
/// Set-group-id, so that whatever a member creates belongs to the group.
const SHARED_FOLDER: u32 = 0o2770;
const SHARED_FILE: u32 = 0o660;

/// It marks a folder as ours, and keeps the copy of `.env` out of an application's repository.
const MARK_NAME: &str = ".gitignore";
const MARK: &[u8] = b"# The state of rota.\n*\n";

/// An open folder. Its files are as private as the folder allows, whoever writes them: 0600, or
/// 0660 if its group may write there, and what root creates belongs to the folder's owner.
pub struct Folder {
    folder: File,
    writing: Option<File>,
}

impl Folder {
    pub fn open(path: &Path) -> io::Result<Self> {
        let folder = File::options().read(true).custom_flags(libc::O_DIRECTORY).open(path)?;
        Ok(Self { folder, writing: None })
    }

    /// The folder itself, as for `flock`.
    pub fn file(&self) -> &File {
        &self.folder
    }

    /// Waits for the lock on the file `name`, and holds it until the result is dropped.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        let file = self.create_or_open(name, libc::O_RDONLY)?;
        file.lock()?;
        Ok(file)
    }

    /// A file that exists; `access` is `O_RDONLY` or `O_RDWR`.
    pub fn open_file(&self, name: &str, access: i32) -> io::Result<File> {
        open_at(&self.folder, name, access, 0)
    }

    /// For reading and writing.
    pub fn open_or_create(&self, name: &str) -> io::Result<File> {
        self.create_or_open(name, libc::O_RDWR)
    }

    /// A folder inside this one, never through a symbolic link.
    pub fn inner(&self, name: &str) -> io::Result<Self> {
        let folder = self.open_file(name, libc::O_RDONLY | libc::O_DIRECTORY)?;
        Ok(Self { folder, writing: None })
    }

    /// As [`Folder::inner`], but creates it, durably, if need be.
    pub fn inner_or_create(&self, name: &str) -> io::Result<Self> {
        let facts = self.folder.metadata()?;
        let mode = if is_shared(&facts) { SHARED_FOLDER } else { PRIVATE_FOLDER };
        match make_folder_at(&self.folder, name, mode) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => self.inner(name),
            made => {
                let inner = made.and_then(|()| self.inner(name))?;
                hand_down_access(&facts, &inner.folder, mode);
                self.sync().map(|()| inner)
            }
        }
    }

    /// Makes the folder's names durable.
    pub fn sync(&self) -> io::Result<()> {
        match self.folder.sync_all() {
            // Some network and FUSE file systems have no such step.
            Err(error) if error.raw_os_error() == Some(libc::EINVAL) => Ok(()),
            outcome => outcome,
        }
    }

    fn create_or_open(&self, name: &str, access: i32) -> io::Result<File> {
        match self.create_new(name) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                self.open_file(name, access)
            }
            created => created,
        }
    }

    fn create_new(&self, name: &str) -> io::Result<File> {
        let facts = self.folder.metadata()?;
        let mode = if is_shared(&facts) { SHARED_FILE } else { PRIVATE_FILE };
        let file = open_at(&self.folder, name, libc::O_RDWR | libc::O_CREAT | libc::O_EXCL, mode)?;
        hand_down_access(&facts, &file, mode);
        Ok(file)
    }
}

fn is_shared(folder: &fs::Metadata) -> bool {
    folder.mode() & SHARED_FOLDER == SHARED_FOLDER
}

/// Best effort: FAT has neither owners nor modes.
fn hand_down_access(folder: &fs::Metadata, created: &File, mode: u32) {
    if effective_uid() == 0 && folder.uid() != 0 {
        let _ = fchown(created, Some(folder.uid()), Some(folder.gid()));
    }
    if is_shared(folder) {
        let _ = created.set_permissions(Permissions::from_mode(mode));
    }
}

impl AsFd for Folder {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.folder.as_fd()
    }
}

impl Disk for Folder {
    fn read(&mut self, name: &str) -> io::Result<Vec<u8>> {
        read_bounded(&open_at(&self.folder, name, libc::O_RDONLY, 0)?)
    }

    fn create(&mut self, name: &str) -> io::Result<()> {
        // A leftover may be another user's, or a link to something else: never write through it.
        let created = self.create_new(name).or_else(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => self.remove(name).and_then(|()| self.create_new(name)),
            _ => Err(error),
        });
        self.writing = Some(created?);
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.writing.as_ref().ok_or(io::ErrorKind::NotFound)?.write_all(bytes)
    }

    fn sync_file(&mut self) -> io::Result<()> {
        self.writing.take().ok_or(io::ErrorKind::NotFound)?.sync_all()
    }

    fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        rename_at(&self.folder, from.as_bytes(), &self.folder, to)
    }

    fn sync_folder(&mut self) -> io::Result<()> {
        self.sync()
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.writing = None;
        remove_at(&self.folder, name)
    }
}

/// Reads to the end, but refuses more than [`MAX_FILE_BYTES`].
pub fn read_bounded(file: &File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > MAX_FILE_BYTES {
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, "it is larger than 1 MiB"));
    }
    Ok(bytes)
}

/// Creates the state folder, durably: private, or shared with `group`.
///
/// A folder that was new or empty is marked as ours, and follows a change of `group`. Any other
/// is left as it is, since it may be a home folder or `/tmp`.
pub fn prepare_state_dir(path: &Path, group: Option<u32>) -> io::Result<()> {
    create_durably(path, PRIVATE_FOLDER)?;
    let mut folder = Folder::open(path)?;
    if fs::read_dir(path)?.next().is_none() {
        let flags = libc::O_WRONLY | libc::O_CREAT | libc::O_EXCL;
        // A failure to write shows at the next write that matters.
        let _ =
            open_at(&folder.folder, MARK_NAME, flags, 0o644).and_then(|mut it| it.write_all(MARK));
    }
    let found = folder.folder.metadata()?;
    let is_shared = found.mode() & 0o7777 == SHARED_FOLDER;
    let is_right = group.map_or(!is_shared, |group| is_shared && found.gid() == group);
    // No group is let into a folder of root's.
    let may_change =
        [0, found.uid()].contains(&effective_uid()) && (found.uid() != 0 || group.is_none());
    // A power cut may have cut the mark short.
    if !is_right && may_change && folder.read(MARK_NAME).is_ok_and(|mark| MARK.starts_with(&mark)) {
        share(&folder.folder, path, group)?;
    }
    Ok(())
}

/// Opens a tree to `group`, or closes it. The top goes last, so that a cut is mended next time.
fn share(file: &File, path: &Path, group: Option<u32>) -> io::Result<()> {
    let found = file.metadata()?;
    if found.is_dir() {
        for entry in fs::read_dir(path)? {
            let name = entry?.file_name();
            if name == MARK_NAME {
                continue;
            }
            // What another member of the group wrote is not ours to change.
            let _ = open_at(file, &name.to_string_lossy(), libc::O_RDONLY, 0)
                .and_then(|inner| share(&inner, &path.join(name), group));
        }
    } else if found.nlink() > 1 {
        return Ok(());
    }
    let mode = match (found.is_dir(), group) {
        (true, Some(_)) => SHARED_FOLDER,
        (true, None) => PRIVATE_FOLDER,
        (false, Some(_)) => SHARED_FILE,
        (false, None) => PRIVATE_FILE,
    };
    fchown(file, None, group)?;
    file.set_permissions(Permissions::from_mode(mode))
}

/// `mkdir -p` that a power cut cannot undo; `mode` is for the last folder.
pub fn create_durably(path: &Path, mode: u32) -> io::Result<()> {
    let Some(parent) = path.parent().filter(|_| !path.is_dir()) else { return Ok(()) };
    create_durably(parent, 0o755)?;
    match DirBuilder::new().mode(mode).create(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Folder::open(parent)?.sync_folder(),
    }
}
