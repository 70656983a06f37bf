//! `queue: local`: a spool under `state_dir`, with a second one inside it for the dead letters.

use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::segment::HEADER_BYTES;
use super::spool::{Claim, Edit, INDEX, Index, Spool, Stretch};
use super::{Found, await_message, check_room};
use crate::limits::{
    ACKNOWLEDGEMENT_SYNC_LULL, ACKNOWLEDGEMENT_SYNC_PERIOD, MAX_BATCH_MESSAGES,
    SYNCED_TAKES_AFTER_CRASH,
};
use crate::queue::Queue;
use crate::queue::source::{Batch, Counts, DeadAction, Fate, Outcome, Source, take_seat, try_lock};
use crate::queue::stop::Stop;
use crate::store::{Folder, create_durably, if_present};
use crate::sys::clock::{self, uptime};
use crate::sys::inotify::{self, Inotify};
use crate::sys::poll::Interest;
use crate::time::Uptime;

const QUEUES: &str = "queues";
const DEAD: &str = "dead";
const SEAT: &str = "worker";

pub struct Local<'a> {
    state_dir: PathBuf,
    name: String,
    max_size: u64,
    stop: &'a Stop,
    consumer: Option<Consumer>,
}

struct Consumer {
    spool: Spool,
    changes: Inotify,
    seat: u32,
    _seat_lock: File,
    boot: u32,
    /// Whether the batch has been cut down to the message in hand.
    is_kept: bool,
    /// How many more batches are noted durably before they are begun.
    syncs_left: usize,
    /// When what has been settled is due on the disk, unless it is there.
    sync_due: Option<Uptime>,
}

impl Consumer {
    fn sync(&mut self) -> io::Result<()> {
        self.sync_due = None;
        self.spool.sync_index()
    }
}

impl Drop for Consumer {
    fn drop(&mut self) {
        if self.sync_due.is_some() {
            let _ = self.sync();
        }
    }
}

impl<'a> Local<'a> {
    pub fn new(queue: &Queue<'_>, stop: &'a Stop) -> Self {
        let (state_dir, name) = (queue.state_dir.into(), queue.job.name().into());
        Self { state_dir, name, max_size: queue.job.max_size(), stop, consumer: None }
    }

    fn path(&self) -> PathBuf {
        self.state_dir.join(QUEUES).join(&self.name)
    }

    fn open(&self) -> io::Result<Option<Spool>> {
        match if_present(Folder::open(&self.state_dir).and_then(|state| state.inner(QUEUES)))? {
            Some(queues) => Spool::open(&queues, &self.name, self.path()),
            None => Ok(None),
        }
    }

    fn open_or_create(&self) -> io::Result<Spool> {
        create_durably(&self.state_dir, 0o700)?;
        let queues = Folder::open(&self.state_dir)?.inner_or_create(QUEUES)?;
        Spool::within(queues.inner_or_create(&self.name)?, self.path())
    }

    /// The caller puts it back if all goes well, so that any trouble leads to a fresh start.
    fn borrow_consumer(&mut self) -> io::Result<Consumer> {
        if let Some(consumer) = self.consumer.take() {
            return Ok(consumer);
        }
        let (spool, changes) = (self.open_or_create()?, Inotify::new()?);
        changes.watch(&spool.path.join(INDEX), inotify::WRITTEN | inotify::TOUCHED)?;
        let mut edit = spool.edit()?;
        // Seated first: a worker that died in between would leave its claim under our number.
        let (seat, _seat_lock) = take_seat(&spool.folder, SEAT)?;
        let follows_crash = free_abandoned(&spool, &mut edit.index, Some(seat))?;
        let syncs_left = if follows_crash { SYNCED_TAKES_AFTER_CRASH } else { 1 };
        edit.catch_up()?;
        edit.save()?;
        edit.sweep()?;
        drop(edit);
        Ok(Consumer {
            spool,
            changes,
            seat,
            _seat_lock,
            boot: clock::boot(),
            is_kept: false,
            syncs_left,
            sync_due: None,
        })
    }
}

impl Source for Local<'_> {
    fn wait(&mut self, also: Interest) -> Outcome<bool> {
        let mut consumer = self.borrow_consumer()?;
        let sync_at = consumer
            .sync_due
            .map_or(Uptime::MAX, |due| due.min(uptime() + ACKNOWLEDGEMENT_SYNC_LULL));
        let has_message = await_message(&consumer.changes, self.stop, also, &mut || {
            let edit = consumer.spool.edit()?;
            let Index { fresh, claims, .. } = &edit.index;
            let is_empty = fresh.count == 0 && claims.iter().all(|claim| claim.seat.is_some());
            Ok(if is_empty { Found::Nothing(sync_at) } else { Found::Message })
        })?;
        if uptime() >= sync_at {
            consumer.sync()?;
        }
        self.consumer = Some(consumer);
        Ok(has_message)
    }

    fn take(&mut self, most: usize) -> Outcome<Batch> {
        let mut consumer = self.borrow_consumer()?;
        let batch = claim(&mut consumer.spool.edit()?, consumer.seat, consumer.boot, most)?;
        // A message that takes the device down at once must use up its tries too. It is a worker's
        // first after the reboot, or follows one that had been cut short.
        if batch.follows_reboot || (consumer.syncs_left > 0 && !batch.messages.is_empty()) {
            consumer.sync()?;
            consumer.syncs_left =
                if batch.tries > 0 { SYNCED_TAKES_AFTER_CRASH } else { consumer.syncs_left - 1 };
        }
        consumer.is_kept = false;
        self.consumer = Some(consumer);
        Ok(batch)
    }

    fn settle(&mut self, batch: &Batch, hand: usize, fate: Fate) -> Outcome<bool> {
        let Some(consumer) = &mut self.consumer else { return Ok(false) };
        let (spool, seat) = (&consumer.spool, Some(consumer.seat));
        let Some(mut edit) = if_present(spool.edit())? else { return Ok(false) };
        let claims = &mut edit.index.claims;
        let Some(place) = claims.iter().position(|it| it.seat == seat) else { return Ok(false) };
        let Claim { stretch: mut rest, boot, .. } = claims.swap_remove(place);
        let passed = if consumer.is_kept { hand } else { 0 };
        let (mut stretch, mut in_hand) = (rest, &[][..]);
        for message in batch.messages.get(passed..=hand).unwrap_or_default().iter().flatten() {
            (stretch, in_hand) = (rest.pop(message), message);
        }
        if rest.count > 0 {
            claims.push(Claim { stretch: rest, tries: 0, seat: None, boot });
        }
        match fate {
            Fate::Done => {}
            Fate::Back(tries) => claims.push(Claim { stretch, tries, seat: None, boot }),
            Fate::Kept(tries) => claims.push(Claim { stretch, tries, seat, boot }),
            Fate::Dead => {
                let folder = spool.folder.inner_or_create(DEAD)?;
                add(&mut Spool::within(folder, spool.path.join(DEAD))?.edit()?, &[in_hand])?;
            }
        }
        edit.save()?;
        drop(edit);
        // A message that fails, or runs for seconds, may be the one that takes the device down.
        let is_suspect =
            matches!(fate, Fate::Kept(_)) && std::mem::replace(&mut consumer.is_kept, true);
        let now = uptime();
        let due = *consumer.sync_due.get_or_insert(now + ACKNOWLEDGEMENT_SYNC_PERIOD);
        if is_suspect || batch.follows_reboot || now >= due {
            // The batch is settled, and an error here would have it settled again.
            let _ = consumer.sync();
        }
        Ok(true)
    }

    fn counts(&mut self) -> Outcome<Counts> {
        let Some(spool) = self.open()? else { return Ok(Counts::default()) };
        let mut edit = spool.edit()?;
        edit.catch_up()?;
        free_abandoned(&spool, &mut edit.index, None)?;
        let dead = dead_letters(&spool)?.count;
        let mut counts = Counts { waiting: edit.index.fresh.count, held: 0, dead };
        for claim in &edit.index.claims {
            let count = if claim.seat.is_some() { &mut counts.held } else { &mut counts.waiting };
            *count = count.saturating_add(claim.stretch.count);
        }
        Ok(counts)
    }

    fn push(&mut self, messages: &[&[u8]]) -> Outcome<()> {
        let spool = self.open_or_create()?;
        let mut edit = spool.edit()?;
        edit.catch_up()?;
        let used = edit.index.bytes().saturating_add(dead_letters(&spool)?.bytes);
        check_room(&spool.folder, messages, HEADER_BYTES, used, self.max_size)?;
        edit.append(messages)?;
        Ok(edit.save()?)
    }

    fn dead(&mut self, mut action: DeadAction<'_>) -> Outcome<u64> {
        let Some(spool) = self.open()? else { return Ok(0) };
        let Some(dead) = open_dead(&spool)? else { return Ok(0) };
        let (mut left, mut seen) = (dead_letters(&spool)?, 0);
        // A batch at a time, with no lock held in between: the visitor may be a pager.
        while left.count > 0 {
            let (mut live, mut edit) = (spool.edit()?, dead.edit()?);
            edit.catch_up()?;
            let is_listing = matches!(action, DeadAction::List(_));
            let messages = if is_listing {
                edit.read(left, MAX_BATCH_MESSAGES)?
            } else {
                edit.read_fresh(left.count.min(MAX_BATCH_MESSAGES as u64) as usize)?
            };
            if matches!(action, DeadAction::Retry) {
                add(&mut live, &messages.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
            }
            for message in &messages {
                left.pop(message);
                edit.index.fresh.pop(message);
            }
            if !is_listing {
                edit.save()?;
                dead.sync_index()?;
            }
            drop((edit, live));
            seen += messages.len() as u64;
            let goes_on = match &mut action {
                DeadAction::List(visit) => messages.iter().all(|message| visit(Some(message))),
                _ => true,
            };
            if messages.is_empty() || !goes_on {
                break;
            }
        }
        Ok(seen)
    }
}

/// Takes what was given back, singly and oldest first, and then from what is fresh.
fn claim(edit: &mut Edit<'_>, seat: u32, boot: u32, most: usize) -> io::Result<Batch> {
    let (messages, whole, tries, follows_reboot) = loop {
        let claims = &mut edit.index.claims;
        let given_back = claims.iter().enumerate().filter(|(_, claim)| claim.seat.is_none());
        let Some((place, _)) = given_back.min_by_key(|(_, claim)| claim.stretch.start) else {
            let messages = edit.read_fresh(most)?;
            let whole = edit.index.fresh;
            edit.index.fresh = without(whole, &messages);
            break (messages, whole, 0, false);
        };
        let given_back = claims.swap_remove(place);
        let whole = given_back.stretch;
        let messages = edit.read(whole, 1)?;
        if messages.is_empty() {
            edit.set_aside(whole.start)?;
            continue;
        }
        let stretch = without(whole, &messages);
        if stretch.count > 0 {
            edit.index.claims.push(Claim { stretch, tries: 0, ..given_back });
        }
        break (messages, whole, given_back.tries, given_back.tries > 0 && given_back.boot != boot);
    };
    if !messages.is_empty() {
        let bytes = whole.bytes - without(whole, &messages).bytes;
        let stretch = Stretch { start: whole.start, count: messages.len() as u64, bytes };
        let tries = tries.saturating_add((stretch.count == 1).into());
        edit.index.claims.push(Claim { stretch, tries, seat: Some(seat), boot });
    }
    edit.save()?;
    Ok(Batch { messages: messages.into_iter().map(Some).collect(), tries, follows_reboot })
}

fn without(mut stretch: Stretch, first: &[Vec<u8>]) -> Stretch {
    first.iter().for_each(|message| _ = stretch.pop(message));
    stretch
}

fn add(edit: &mut Edit<'_>, messages: &[&[u8]]) -> io::Result<()> {
    edit.catch_up()?;
    edit.append(messages)?;
    edit.save()
}

/// Gives back what is held by seats that no live worker has, or by the one just taken.
/// True if there was any.
fn free_abandoned(spool: &Spool, index: &mut Index, taken: Option<u32>) -> io::Result<bool> {
    let mut has_freed = false;
    for claim in &mut index.claims {
        let Some(seat) = claim.seat else { continue };
        let file = if_present(spool.folder.open_file(&format!("{SEAT}.{seat}"), libc::O_RDWR))?;
        let is_free = file.map_or(Ok(true), |file| try_lock(&file))?;
        has_freed |= claim.seat.take_if(|_| is_free || taken == Some(seat)).is_some();
    }
    Ok(has_freed)
}

fn open_dead(spool: &Spool) -> io::Result<Option<Spool>> {
    Spool::open(&spool.folder, DEAD, spool.path.join(DEAD))
}

fn dead_letters(spool: &Spool) -> io::Result<Stretch> {
    let Some(dead) = open_dead(spool)? else { return Ok(Stretch::default()) };
    let mut edit = dead.edit()?;
    edit.catch_up()?;
    Ok(edit.index.fresh)
}
