//! `queue: dir:PATH`: each file in a folder is a message, taken in the order of names.
//!
//! A worker takes a file by renaming it into its seat, a folder that it keeps locked. The file stays
//! there until it is done or dead, so a seat that has a file and no worker is a message given back.

use std::fs::{self, File};
use std::io::{self, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use super::listing::{count, each_message, first_names, is_message_name};
use super::{Found, Locked, await_message, check_room};
use crate::error::{Error, Result};
use crate::limits::{
    FILES_PER_UNWEIGHED_PUSH, MAX_LISTED_NAMES, MAX_MESSAGE_BYTES, OPEN_FILE_RECHECK,
};
use crate::queue::Queue;
use crate::queue::source::{Batch, Counts, DeadAction, Fate, Message, Outcome, Source, try_lock};
use crate::queue::stop::Stop;
use crate::store::{Disk, Folder, create_durably, if_present};
use crate::sys::clock::{self, uptime};
use crate::sys::files::{has_writer, remove_at, rename_at};
use crate::sys::inotify::{self, Inotify};
use crate::sys::poll::Interest;
use crate::time::Uptime;

/// The number is the version of the layout.
const WORK: &str = ".rota-1";
const DEAD: &str = "dead";
/// In a seat: the tries that its file has used. Without it, the one that was under way.
const TRIES: &str = ".tries";
/// In a seat: the boot in which it was last used.
const BOOT: &str = ".boot";
/// Three numbers, at the offsets below.
const COUNTER: &str = "counter";
/// The last number given to a pushed file or a dead letter.
const LAST_NUMBER: u64 = 0;
/// The queue's bytes when it was last weighed, and those pushed since.
const ESTIMATE: u64 = 8;
/// How many more messages may be pushed before it is weighed again.
const UNWEIGHED_PUSHES: u64 = 16;
/// Of a file's name, so that a number fits in front.
const KEPT_NAME_BYTES: usize = 200;

pub struct Inbox<'a> {
    path: PathBuf,
    max_size: u64,
    stop: &'a Stop,
    consumer: Option<Consumer>,
}

/// Anyone may be able to write in the inbox, so changes go through open folders and not paths.
struct Folders {
    path: PathBuf,
    inbox: Folder,
    work: Folder,
}

struct Consumer {
    folders: Folders,
    changes: Inotify,
    seat: Folder,
    /// The file in the seat.
    held: Option<String>,
    /// Names from the last listing, the first last.
    listed: Vec<Vec<u8>>,
    has_noted_boot: bool,
}

impl<'a> Inbox<'a> {
    pub fn new(queue: &Queue<'_>, path: &str, stop: &'a Stop) -> Result<Self> {
        let path = queue.folder.join(path);
        let identity = |path: &Path| fs::metadata(path).ok().map(|it| (it.dev(), it.ino()));
        if identity(&path)
            .is_some_and(|it| [queue.folder, queue.state_dir].map(identity).contains(&Some(it)))
        {
            return Err(Error::invalid(
                "a `dir:` queue deletes its files: give it a folder of its own",
            ));
        }
        Ok(Self { path, max_size: queue.job.max_size(), stop, consumer: None })
    }

    fn open(&self) -> io::Result<Option<Folders>> {
        if_present(Folder::open(&self.path).and_then(|inbox| {
            Ok(Folders { path: self.path.clone(), work: inbox.inner(WORK)?, inbox })
        }))
    }

    fn open_or_create(&self) -> io::Result<Folders> {
        create_durably(&self.path, 0o700)?;
        let inbox = Folder::open(&self.path)?;
        Ok(Folders { path: self.path.clone(), work: inbox.inner_or_create(WORK)?, inbox })
    }

    /// The caller puts it back if all goes well, so that any trouble leads to a fresh start.
    fn borrow_consumer(&mut self) -> io::Result<Consumer> {
        if let Some(consumer) = self.consumer.take() {
            return Ok(consumer);
        }
        let (folders, changes) = (self.open_or_create()?, Inotify::new()?);
        changes.watch(
            &self.path,
            inotify::MOVED_IN | inotify::SAVED | inotify::LEFT | inotify::GONE,
        )?;
        changes.watch(&self.path.join(WORK), inotify::SAVED)?;
        let (seat, held) = folders.free_seat(false)?.ok_or(io::ErrorKind::NotFound)?;
        Ok(Consumer { folders, changes, seat, held, listed: Vec::new(), has_noted_boot: false })
    }
}

impl Drop for Inbox<'_> {
    /// Wakes the other workers for a file that is left behind, since this one may have no successor.
    fn drop(&mut self) {
        if let Some(Consumer { folders, seat, held: Some(_), .. }) = self.consumer.take() {
            drop(seat);
            let _ = folders.work.open_or_create(COUNTER);
        }
    }
}

impl Source for Inbox<'_> {
    fn wait(&mut self, also: Interest) -> Outcome<bool> {
        let mut consumer = self.borrow_consumer()?;
        let Consumer { folders, changes, seat, held, listed, .. } = &mut consumer;
        let has_message = await_message(changes, self.stop, also, &mut || {
            // With nothing in hand, moves to a seat whose worker left a file behind.
            if held.is_none()
                && let Some(found) = folders.free_seat(true)?
            {
                (*seat, *held) = found;
            }
            if held.is_some() || !listed.is_empty() {
                return Ok(Found::Message);
            }
            *listed = folders.list_inbox(changes)?;
            let all = listed.len();
            listed.retain(|name| !folders.is_being_written(name));
            Ok(match (listed.len(), all) {
                (0, 0) => Found::Nothing(Uptime::MAX),
                // The kernel tells of a close a moment before it has finished with it.
                (0, _) => Found::Nothing(uptime() + OPEN_FILE_RECHECK),
                _ => Found::Message,
            })
        })?;
        self.consumer = Some(consumer);
        Ok(has_message)
    }

    fn take(&mut self, _: usize) -> Outcome<Batch> {
        let mut consumer = self.borrow_consumer()?;
        let mut batch = Batch::default();
        if consumer.held.is_some() {
            let file = consumer.seat.open_or_create(TRIES)?;
            batch.tries = read_number(&file, 0).unwrap_or(1) as u32;
            batch.follows_reboot = consumer.note_boot()?;
            write_number(&file, 0, u64::from(batch.tries) + 1)?;
            if batch.follows_reboot {
                file.sync_data()?;
                consumer.seat.sync()?;
            }
        } else {
            consumer.take_file()?;
        }
        if let Some(name) = &consumer.held {
            batch.messages.push(read_message(&consumer.seat, name));
        }
        self.consumer = Some(consumer);
        Ok(batch)
    }

    fn settle(&mut self, batch: &Batch, _: usize, fate: Fate) -> Outcome<bool> {
        let Some(consumer) = &mut self.consumer else { return Ok(false) };
        let Some(name) = &consumer.held else { return Ok(false) };
        let outcome = match fate {
            Fate::Back(tries) | Fate::Kept(tries) => {
                let file = if_present(consumer.seat.open_or_create(TRIES))?;
                return Ok(file
                    .map(|it| write_number(&it, 0, tries.into()))
                    .transpose()?
                    .is_some());
            }
            Fate::Done => remove_at(consumer.seat.file(), name),
            Fate::Dead => consumer.folders.bury(&consumer.seat, name),
        };
        let was_there = if_present(outcome)?.is_some();
        consumer.held = None;
        if batch.follows_reboot {
            // The file is settled, and an error here would have it settled again.
            let _ = consumer.seat.sync();
        }
        Ok(was_there)
    }

    fn counts(&mut self) -> Outcome<Counts> {
        // In the order in which a file moves, so that none is missed.
        let mut counts = Counts { waiting: count(&self.path)?, held: 0, dead: 0 };
        let Some(folders) = self.open()? else { return Ok(counts) };
        let _turn = Locked::new(folders.work.file())?;
        for name in (0_u32..).map(|number| number.to_string()) {
            let Some(seat) = if_present(folders.work.inner(&name))? else { break };
            let sum = if try_lock(seat.file())? { &mut counts.waiting } else { &mut counts.held };
            *sum += count(&folders.inner_path(&name))?;
        }
        counts.dead = count(&folders.inner_path(DEAD))?;
        Ok(counts)
    }

    fn push(&mut self, messages: &[&[u8]]) -> Outcome<()> {
        let mut folders = self.open_or_create()?;
        folders.admit(messages, self.max_size)?;
        for (number, message) in (folders.reserve_numbers(messages.len())?..).zip(messages) {
            let (mut name, inbox) = (format!("{number:012}"), &mut folders.inbox);
            // Files moved here from another queue have such names too.
            while fs::metadata(self.path.join(&name)).is_ok() {
                name.push('+');
            }
            let hidden = format!(".{name}");
            (inbox.create(&hidden).and_then(|()| inbox.write(message)))
                .and_then(|()| inbox.sync_file())
                .and_then(|()| inbox.rename(&hidden, &name))
                .inspect_err(|_| drop(inbox.remove(&hidden)))?;
        }
        Ok(folders.inbox.sync_folder()?)
    }

    fn dead(&mut self, mut action: DeadAction<'_>) -> Outcome<u64> {
        let Some(mut folders) = self.open()? else { return Ok(0) };
        let Some(mut dead) = if_present(folders.work.inner(DEAD))? else { return Ok(0) };
        let mut names = first_names(&folders.inner_path(DEAD), usize::MAX)?;
        let count = names.len() as u64;
        while let Some(bytes) = names.pop() {
            let name = String::from_utf8_lossy(&bytes);
            match &mut action {
                DeadAction::List(visit) => {
                    if !visit(read_message(&dead, &name).as_deref()) {
                        break;
                    }
                }
                DeadAction::Retry => rename_at(dead.file(), &bytes, folders.inbox.file(), &name)?,
                DeadAction::Clear => dead.remove(&name)?,
            }
        }
        folders.inbox.sync_folder()?;
        dead.sync_folder()?;
        Ok(count)
    }
}

impl Consumer {
    /// Other workers race for the same names. With none left, `wait` lists the folder again.
    fn take_file(&mut self) -> io::Result<()> {
        if_present(remove_at(self.seat.file(), TRIES))?;
        while self.held.is_none()
            && let Some(bytes) = self.listed.pop()
        {
            if !self.has_noted_boot {
                self.note_boot()?;
            }
            let name = String::from_utf8_lossy(&bytes);
            let name = name.get(..name.floor_char_boundary(KEPT_NAME_BYTES)).unwrap_or_default();
            // Cut short or not, it must not pass for an unfinished file.
            let name =
                if is_message_name(name.as_bytes()) { name.into() } else { format!("{name}_") };
            let moved = rename_at(self.folders.inbox.file(), &bytes, self.seat.file(), &name);
            self.held = if_present(moved)?.map(|()| name);
        }
        Ok(())
    }

    /// True if the seat was last used in another boot.
    fn note_boot(&mut self) -> io::Result<bool> {
        let (file, boot) = (self.seat.open_or_create(BOOT)?, clock::boot().into());
        let is_new = read_number(&file, 0) != Some(boot);
        if is_new {
            write_number(&file, 0, boot)?;
        }
        self.has_noted_boot = true;
        Ok(is_new)
    }
}

impl Folders {
    fn inner_path(&self, name: &str) -> PathBuf {
        self.path.join(WORK).join(name)
    }

    fn list_inbox(&self, changes: &Inotify) -> io::Result<Vec<Vec<u8>>> {
        // Deleted or replaced: what is open is no longer what the path names.
        if fs::metadata(self.path.join(WORK))?.ino() != self.work.file().metadata()?.ino() {
            return Err(io::Error::from_raw_os_error(libc::ENOENT));
        }
        let names = first_names(&self.path, MAX_LISTED_NAMES)?;
        let has_changed = Interest::readable(changes.as_fd()).is_ready_now();
        let Some(highest) = names.first().filter(|_| has_changed) else { return Ok(names) };
        // Of two files that came meanwhile, the listing may have only the later. A second one has
        // all that came before that.
        let mut names = first_names(&self.path, MAX_LISTED_NAMES)?;
        names.retain(|name| name <= highest);
        Ok(names)
    }

    /// For those who copy a file in, and do not rename it.
    fn is_being_written(&self, name: &[u8]) -> bool {
        let file = self.inbox.open_file(&String::from_utf8_lossy(name), libc::O_RDONLY);
        file.is_ok_and(has_writer)
    }

    /// Locks the first seat that has no worker, and names its file. With `needs_file`, passes
    /// over the empty ones.
    fn free_seat(&self, needs_file: bool) -> io::Result<Option<(Folder, Option<String>)>> {
        let work = &self.work;
        let _turn = Locked::new(self.work.file())?;
        for name in (0_u32..).map(|number| number.to_string()) {
            let seat = if needs_file { work.inner(&name) } else { work.inner_or_create(&name) };
            let Some(seat) = if_present(seat)? else { break };
            if try_lock(seat.file())? {
                let file = first_names(&self.inner_path(&name), 1)?.pop();
                if file.is_some() || !needs_file {
                    return Ok(Some((seat, file.and_then(|name| String::from_utf8(name).ok()))));
                }
            }
        }
        Ok(None)
    }

    /// Applies `max_size`. Weighing reads the whole folder, so a large one is weighed only before
    /// a refusal, and now and then for what other programs have added.
    fn admit(&self, messages: &[&[u8]], max_size: u64) -> Outcome<()> {
        let counter = self.work.open_or_create(COUNTER)?;
        counter.lock()?;
        let needed = messages.iter().fold(0, |sum, message| sum + message.len() as u64);
        let mut used = read_number(&counter, ESTIMATE).unwrap_or(0);
        let left = (read_number(&counter, UNWEIGHED_PUSHES))
            .and_then(|left| left.checked_sub(messages.len() as u64))
            .filter(|_| used.saturating_add(needed) <= max_size);
        let mut files = 0;
        if left.is_none() {
            used = 0;
            for folder in [&self.path, &self.inner_path(DEAD)] {
                each_message(folder, &mut |file, _| {
                    used = used.saturating_add(file.metadata().map_or(0, |it| it.len()));
                    files += 1;
                })?;
            }
        }
        check_room(&self.inbox, messages, 0, used, max_size)?;
        write_number(&counter, ESTIMATE, used.saturating_add(needed))?;
        let left = left.unwrap_or(files / FILES_PER_UNWEIGHED_PUSH);
        Ok(write_number(&counter, UNWEIGHED_PUSHES, left)?)
    }

    /// The first of `count` numbers that are never given again, whatever the clock does.
    fn reserve_numbers(&self, count: usize) -> io::Result<u64> {
        let counter = self.work.open_or_create(COUNTER)?;
        counter.lock()?;
        let last = read_number(&counter, LAST_NUMBER).unwrap_or(0).min(u64::MAX / 2);
        write_number(&counter, LAST_NUMBER, last + count as u64)?;
        counter.sync_data()?;
        if last == 0 {
            self.work.sync()?;
        }
        Ok(last + 1)
    }

    fn bury(&self, seat: &Folder, name: &str) -> io::Result<()> {
        let dead = self.work.inner_or_create(DEAD)?;
        let numbered = format!("{:012}-{name}", self.reserve_numbers(1)?);
        rename_at(seat.file(), name.as_bytes(), dead.file(), &numbered)
    }
}

fn read_message(folder: &Folder, name: &str) -> Message {
    let file = folder.open_file(name, libc::O_RDONLY).ok()?;
    file.metadata().ok().filter(|it| it.is_file() && it.len() <= MAX_MESSAGE_BYTES as u64)?;
    let mut message = Vec::new();
    file.take(MAX_MESSAGE_BYTES as u64 + 1).read_to_end(&mut message).ok()?;
    (message.len() <= MAX_MESSAGE_BYTES).then_some(message)
}

fn read_number(file: &File, offset: u64) -> Option<u64> {
    let mut bytes = [0; 8];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| u64::from_le_bytes(bytes))
}

fn write_number(file: &File, offset: u64, number: u64) -> io::Result<()> {
    file.write_all_at(&number.to_le_bytes(), offset)
}
