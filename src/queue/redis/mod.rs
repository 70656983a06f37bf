//! A Redis list, shared among devices by leases. The server's half is `list.lua`.
//!
//! Each batch is held under an id of its own, so a request that arrives late or twice cannot touch
//! the next one. An idle worker holds nothing, and may simply hang up.

mod connection;

use std::fs::File;
use std::io::{self, Read, Write};
use std::path::Path;

use super::source::{Batch, Counts, DeadAction, Fate, Outcome, Source, take_seat};
use super::stop::Stop;
use super::{Link, Role};
use crate::config::queue_address::Server;
use crate::config::{JobSpec, Take};
use crate::limits::{
    FULL_SERVER_RECHECK, LEASE_RENEWAL, MAX_BATCH_BYTES, MAX_BATCH_MESSAGES, MAX_MESSAGE_BYTES,
    REDIS_COUNT_PATIENCE, REDIS_LEASE,
};
use crate::store::Folder;
use crate::sys::clock::uptime;
use crate::sys::poll::Interest;
use crate::text::fingerprint;
use crate::time::{Span, Uptime};
use connection::{Connection, Patience, Reply};

const SCRIPT: &str = include_str!("list.lua");
/// In place of a length.
const TOO_LARGE: u32 = u32::MAX;

pub struct List<'a> {
    server: Server,
    /// The fingerprint of the job's name.
    job: u32,
    name: String,
    take: Take,
    stop: &'a Stop,
    role: Role<'a>,
    session: Option<Session>,
    seat: Option<Seat>,
    /// The id of the last batch.
    holder: String,
    /// Set while this seat may hold messages that we know nothing of: the tries to refund them.
    strays: Option<usize>,
}

struct Session {
    connection: Connection,
    script_digest: Vec<u8>,
    /// A blocking command is under way, and overdue at this time.
    blocked_until: Option<Uptime>,
}

/// A random name that outlasts a worker, so that its successor knows what to take back.
struct Seat {
    name: u64,
    /// Starts at random.
    batches: u64,
    _lock: File,
}

impl Seat {
    fn take(run_dir: &Path, job: u32) -> io::Result<Self> {
        let prefix = format!("seat.{job:08x}");
        let (_, mut file) = take_seat(&Folder::open(run_dir)?, &prefix)?;
        let mut random = [[0; 8]; 2];
        File::open("/dev/urandom")?.read_exact(random.as_flattened_mut())?;
        let [mut name, batches] = random;
        if file.metadata()?.len() == 0 {
            file.write_all(&name)
        } else {
            file.read_exact(&mut name)
        }?;
        Ok(Self {
            name: u64::from_be_bytes(name),
            batches: u64::from_be_bytes(batches),
            _lock: file,
        })
    }
}

impl<'a> List<'a> {
    pub(super) fn new(job: &JobSpec, server: Server, stop: &'a Stop, role: Role<'a>) -> Self {
        Self {
            server,
            job: fingerprint(&[job.name().as_bytes()]),
            name: job.list().unwrap_or(job.name()).into(),
            take: job.take(),
            stop,
            role,
            session: None,
            seat: None,
            holder: String::new(),
            strays: Some(0),
        }
    }

    fn patience(&self, finishing: Span) -> Patience<'a> {
        Patience { stop: self.stop, usual: self.role.patience(), finishing }
    }

    fn front(&self) -> &'static [u8] {
        if self.take == Take::Left { b"LEFT" } else { b"RIGHT" }
    }

    /// The caller puts it back if all goes well, so that any trouble leads to a new connection.
    fn borrow_session(&mut self, patience: Patience<'_>) -> Outcome<Session> {
        if let Some(session) = self.session.take() {
            return Ok(session);
        }
        let may_fork = !matches!(self.role, Role::Client);
        let connection = Connection::open(&self.server, may_fork, patience)?;
        let script_digest =
            bytes_of(connection.call(&[b"SCRIPT", b"LOAD", SCRIPT.as_bytes()], patience)?)?;
        Ok(Session { connection, script_digest, blocked_until: None })
    }

    fn run(&mut self, action: &str, numbers: &[usize], finishing: Span) -> Outcome<Reply> {
        let patience = self.patience(finishing);
        let session = self.borrow_session(patience)?;
        let (dead, lease) = (format!("{}:dead", self.name), REDIS_LEASE.millis().to_string());
        let numbers: Vec<String> = numbers.iter().map(usize::to_string).collect();
        let mut words: Vec<&[u8]> = vec![b"EVALSHA", &session.script_digest, b"2"];
        words.extend_from_slice(&[self.name.as_bytes(), dead.as_bytes(), action.as_bytes()]);
        words.extend_from_slice(&[self.front(), self.holder.as_bytes(), lease.as_bytes()]);
        numbers.iter().for_each(|number| words.push(number.as_bytes()));
        let reply = session.connection.call(&words, patience)?;
        self.session = Some(session);
        Ok(reply)
    }

    /// Gives back what a predecessor held, or what a request with no reply may have taken.
    /// Then names the next batch.
    fn prepare(&mut self) -> Outcome<()> {
        if let (None, Role::Feeder { run_dir }) = (&self.seat, self.role) {
            self.seat = Some(Seat::take(run_dir, self.job)?);
        }
        let seat = self.seat.as_mut().ok_or(Link::Refused)?;
        seat.batches = seat.batches.wrapping_add(1);
        let batch = seat.batches;
        self.holder = format!("{:016x}-", seat.name);
        if let Some(refund) = self.strays {
            self.run("recover", &[refund], Span::ZERO)?;
            self.strays = None;
        }
        self.holder = format!("{}{batch:x}", self.holder);
        Ok(())
    }

    /// Moves the first message to where it already is: that waits for one and takes nothing.
    fn block(&mut self) -> Outcome<()> {
        let patience = self.patience(Span::ZERO);
        let mut session = self.borrow_session(patience)?;
        let (list, front) = (self.name.as_bytes(), self.front());
        let seconds = LEASE_RENEWAL.secs().to_string();
        session
            .connection
            .send(&[b"BLMOVE", list, list, front, front, seconds.as_bytes()], patience)?;
        session.blocked_until = Some(uptime() + LEASE_RENEWAL + patience.usual);
        self.session = Some(session);
        Ok(())
    }

    fn list_dead(&mut self, visit: &mut dyn FnMut(Option<&[u8]>) -> bool) -> Outcome<u64> {
        let mut seen = 0;
        loop {
            let numbers = [MAX_BATCH_MESSAGES, MAX_BATCH_BYTES, MAX_MESSAGE_BYTES, seen];
            let messages = batch_of(self.run("list", &numbers, Span::ZERO)?)?.messages;
            seen += messages.len();
            if messages.is_empty() || !messages.iter().all(|message| visit(message.as_deref())) {
                return Ok(seen as u64);
            }
        }
    }

    /// In steps, so as not to hold the server up; and only as many as there were, since some may
    /// die again meanwhile.
    fn retry_dead(&mut self) -> Outcome<u64> {
        let (total, mut moved) = (self.counts()?.dead, 0);
        while moved < total {
            let step = (total - moved).min(MAX_BATCH_MESSAGES as u64) as usize;
            match number_of(self.run("retry", &[step], Span::ZERO)?)? {
                0 => break,
                count => moved += count,
            }
        }
        Ok(moved)
    }
}

impl Source for List<'_> {
    fn wait(&mut self, also: Interest) -> Outcome<bool> {
        let Some(mut session) = self.session.take_if(|it| it.blocked_until.is_some()) else {
            self.prepare()?;
            let is_waiting = number_of(self.run("look", &[], Span::ZERO)?)? > 0;
            return if is_waiting { Ok(true) } else { self.block().map(|()| false) };
        };
        let deadline = session.blocked_until.unwrap_or_default();
        if !self.stop.wait(session.connection.has_reply(), also, deadline) {
            if uptime() >= deadline {
                return Err(Link::Silent.into());
            }
            self.session = Some(session);
            return Ok(false);
        }
        session.blocked_until = None;
        // The reply is the message, which is not needed yet; connecting anew beats reading a long one.
        let reply = match session.connection.receive(MAX_BATCH_BYTES, self.patience(Span::ZERO)) {
            // A full server refuses to block, but all else works.
            Err(trouble) if trouble.link == Link::Full => {
                self.stop.wait(Interest::NONE, Interest::NONE, uptime() + FULL_SERVER_RECHECK);
                Some(Reply::Nothing)
            }
            reply => reply?,
        };
        self.session = reply.is_some().then_some(session);
        Ok(!matches!(reply, Some(Reply::Nothing)))
    }

    fn take(&mut self, most: usize) -> Outcome<Batch> {
        self.prepare()?;
        self.session = Some(self.borrow_session(self.patience(Span::ZERO))?);
        self.strays = Some(1);
        let numbers = [most, MAX_BATCH_BYTES, MAX_MESSAGE_BYTES];
        let batch = match self.run("take", &numbers, REDIS_COUNT_PATIENCE)? {
            Reply::Number(0) => Batch::default(),
            reply => batch_of(reply)?,
        };
        self.strays = None;
        Ok(batch)
    }

    fn settle(&mut self, _: &Batch, hand: usize, fate: Fate) -> Outcome<bool> {
        let (action, tries) = match fate {
            Fate::Done => ("done", 0),
            Fate::Dead => ("dead", 0),
            Fate::Back(tries) => ("back", tries),
            Fate::Kept(tries) => ("kept", tries),
        };
        Ok(number_of(self.run(action, &[hand, tries as usize], self.role.patience())?)? == 1)
    }

    fn counts(&mut self) -> Outcome<Counts> {
        let bytes = bytes_of(self.run("counts", &[], Span::ZERO)?)?;
        let (&[waiting, held, dead], []) = bytes.as_chunks() else {
            return Err(Link::Nonsense.into());
        };
        let [waiting, held, dead] =
            [waiting, held, dead].map(|count| u32::from_be_bytes(count).into());
        Ok(Counts { waiting, held, dead })
    }

    fn push(&mut self, messages: &[&[u8]]) -> Outcome<()> {
        let patience = self.patience(Span::ZERO);
        let session = self.borrow_session(patience)?;
        let command: &[u8] = if self.take == Take::Left { b"RPUSH" } else { b"LPUSH" };
        if !messages.is_empty() {
            let words = [&[command, self.name.as_bytes()], messages].concat();
            number_of(session.connection.call(&words, patience)?)?;
        }
        Ok(())
    }

    fn dead(&mut self, action: DeadAction<'_>) -> Outcome<u64> {
        match action {
            DeadAction::List(visit) => self.list_dead(visit),
            DeadAction::Retry => self.retry_dead(),
            DeadAction::Clear => number_of(self.run("clear", &[], Span::ZERO)?),
        }
    }
}

fn number_of(reply: Reply) -> Outcome<u64> {
    match reply {
        Reply::Number(number @ 0..) => Ok(number.unsigned_abs()),
        _ => Err(Link::Nonsense.into()),
    }
}

fn bytes_of(reply: Reply) -> Outcome<Vec<u8>> {
    match reply {
        Reply::Bytes(bytes) => Ok(bytes),
        _ => Err(Link::Nonsense.into()),
    }
}

/// Reads what the script's `gather` wrote.
fn batch_of(reply: Reply) -> Outcome<Batch> {
    let bytes = bytes_of(reply)?;
    let (tries, mut rest) = bytes.split_first_chunk().ok_or(Link::Nonsense)?;
    let mut batch = Batch { tries: u32::from_be_bytes(*tries), ..Batch::default() };
    while !rest.is_empty() {
        let (length, after) = rest.split_first_chunk().ok_or(Link::Nonsense)?;
        let length = Some(u32::from_be_bytes(*length)).filter(|&length| length != TOO_LARGE);
        let (message, after) =
            after.split_at_checked(length.unwrap_or(0) as usize).ok_or(Link::Nonsense)?;
        if batch.messages.len() == MAX_BATCH_MESSAGES {
            return Err(Link::Nonsense.into());
        }
        batch.messages.push(length.map(|_| message.to_vec()));
        rest = after;
    }
    Ok(batch)
}
