//! A disk that keeps, through a power cut, no more than POSIX promises.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::rc::Rc;

use fastrand::Rng;
use rota::store::Disk;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Health {
    #[default]
    Sound,
    ReadOnly,
    Full,
}

/// A step of a durable write that a test leaves out, to see whether the oracle notices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Omission {
    FileSync,
    FolderSync,
}

#[derive(Default)]
struct Content {
    bytes: Vec<u8>,
    is_synced: bool,
}

type File = Rc<RefCell<Content>>;

/// One change to the folder, which reaches the flash whole or not at all.
struct Change {
    gone: Option<String>,
    new: Option<(String, File)>,
}

#[derive(Default)]
pub struct Flash {
    pub health: Health,
    pub is_ram: bool,
    pub omission: Option<Omission>,
    /// The steps that still succeed before the writer is cut off.
    pub fuse: Option<u32>,
    /// Files that were begun.
    pub writes: u32,
    visible: BTreeMap<String, File>,
    durable: BTreeMap<String, File>,
    unsynced: Vec<Change>,
    writing: Option<File>,
}

impl Change {
    fn apply(&self, names: &mut BTreeMap<String, File>) {
        self.gone.iter().for_each(|name| _ = names.remove(name));
        names.extend(self.new.clone());
    }
}

impl Flash {
    /// What the kernel does by itself within half a minute.
    pub fn write_back(&mut self) {
        self.visible.values().for_each(|file| file.borrow_mut().is_synced = true);
        self.unsynced.drain(..).for_each(|change| change.apply(&mut self.durable));
    }

    /// Any of the unsynced changes may be lost, and an unsynced file may hold anything it ever did.
    pub fn lose_power(&mut self, rng: &mut Rng) {
        self.unsynced.drain(..).filter(|_| rng.bool()).for_each(|it| it.apply(&mut self.durable));
        if self.is_ram {
            self.durable.clear();
        }
        for file in self.durable.values() {
            let Content { bytes, is_synced } = &mut *file.borrow_mut();
            if !std::mem::replace(is_synced, true) && rng.u8(..4) > 0 {
                damage(bytes, rng);
            }
        }
        self.visible.clone_from(&self.durable);
    }

    /// Behind the runner's back.
    pub fn put(&mut self, name: &str, bytes: impl Into<Vec<u8>>) {
        let file = Rc::new(RefCell::new(Content { bytes: bytes.into(), is_synced: true }));
        self.write_back();
        self.visible.insert(name.into(), file.clone());
        self.durable.insert(name.into(), file);
    }

    pub fn bytes(&self, name: &str) -> Option<Vec<u8>> {
        Some(self.file(name).ok()?.borrow().bytes.clone())
    }

    fn step(&mut self) -> io::Result<()> {
        if self.fuse == Some(0) {
            return Err(ErrorKind::Interrupted.into());
        }
        self.fuse = self.fuse.map(|steps| steps - 1);
        match self.health {
            Health::ReadOnly => Err(ErrorKind::ReadOnlyFilesystem.into()),
            _ => Ok(()),
        }
    }

    fn change(&mut self, gone: Option<&str>, new: Option<(&str, File)>) {
        let new = new.map(|(name, file)| (name.into(), file));
        let change = Change { gone: gone.map(String::from), new };
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    fn file(&self, name: &str) -> io::Result<File> {
        self.visible.get(name).cloned().ok_or(ErrorKind::NotFound.into())
    }
}

/// Empties a file, cuts it short, or blanks all or part of it.
pub fn damage(bytes: &mut Vec<u8>, rng: &mut Rng) {
    let length = bytes.len();
    let from = if rng.bool() { 0 } else { rng.usize(..length.max(1)) };
    if rng.bool() {
        bytes.truncate(from);
    } else {
        bytes[from..(from + 512).min(length)].fill(0);
    }
}

impl Disk for &mut Flash {
    fn read(&mut self, name: &str) -> io::Result<Vec<u8>> {
        Ok(self.file(name)?.borrow().bytes.clone())
    }

    fn create(&mut self, name: &str) -> io::Result<()> {
        self.step()?;
        let file = File::default();
        self.change(None, Some((name, file.clone())));
        self.writing = Some(file);
        self.writes += 1;
        Ok(())
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.step()?;
        let fits = if self.health == Health::Full { bytes.len() / 2 } else { bytes.len() };
        self.writing.as_ref().unwrap().borrow_mut().bytes.extend(&bytes[..fits]);
        if fits < bytes.len() { Err(ErrorKind::StorageFull.into()) } else { Ok(()) }
    }

    fn sync_file(&mut self) -> io::Result<()> {
        self.step()?;
        self.writing.take().unwrap().borrow_mut().is_synced =
            self.omission != Some(Omission::FileSync);
        Ok(())
    }

    fn rename(&mut self, from: &str, to: &str) -> io::Result<()> {
        self.step()?;
        self.change(Some(from), Some((to, self.file(from)?)));
        Ok(())
    }

    fn sync_folder(&mut self) -> io::Result<()> {
        self.step()?;
        if self.omission != Some(Omission::FolderSync) {
            self.unsynced.drain(..).for_each(|change| change.apply(&mut self.durable));
        }
        Ok(())
    }

    fn remove(&mut self, name: &str) -> io::Result<()> {
        self.step()?;
        self.file(name)?;
        self.change(Some(name), None);
        Ok(())
    }
}
