//! The table of control connections. Nothing here ever waits for a client.

use std::fmt::{self, Write as _};
use std::io::{ErrorKind, Read};
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};

use heapless::Vec;

use crate::control::Reply;
use crate::engine::RunId;
use crate::limits::{LOG_PATIENCE, MAX_CLIENTS, MAX_LINE_BYTES, MAX_WAITING_CLIENTS};
use crate::sys::fd;
use crate::sys::poll::Interest;
use crate::time::Uptime;

/// What a client is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Awaits {
    /// It has not said yet.
    Nothing,
    /// A load that has yet to begin.
    NextLoad,
    ThisLoad,
    Run(RunId),
    /// No work in hand of the job whose name has this fingerprint.
    QuietJob(u32),
    /// No work in hand at all, other than that job's.
    Quiet(Option<u32>),
    Exit,
}

pub struct Client {
    pub socket: UnixStream,
    pub awaits: Awaits,
    /// Since when it has not taken its run's output.
    behind_since: Option<Uptime>,
    pub has_lost_output: bool,
}

#[derive(Default)]
pub struct Clients(Box<Vec<Client, MAX_CLIENTS>>);

impl Clients {
    pub fn all(&self) -> &[Client] {
        &self.0
    }

    /// Whether a new client can be let in, if need be in place of one that has said nothing. While
    /// those are few they are just about to speak, and others are about to leave.
    pub fn has_room(&self) -> bool {
        let silent = self.0.iter().filter(|client| client.awaits == Awaits::Nothing).count();
        !self.0.is_full() || silent >= MAX_CLIENTS - MAX_WAITING_CLIENTS
    }

    pub fn has_room_to_wait(&self) -> bool {
        let waits_long = |client: &&Client| {
            matches!(client.awaits, Awaits::Run(_) | Awaits::QuietJob(_) | Awaits::Quiet(_))
        };
        self.0.iter().filter(waits_long).count() < MAX_WAITING_CLIENTS
    }

    /// False if there is a client that cannot be let in, for want of a descriptor.
    pub fn accept(&mut self, listener: &UnixListener) -> bool {
        let accepted =
            listener.accept().and_then(|(socket, _)| socket.set_nonblocking(true).map(|()| socket));
        let is_short = accepted.as_ref().is_err_and(|error| error.kind() != ErrorKind::WouldBlock);
        let evicted = (self.0.iter().position(|client| client.awaits == Awaits::Nothing))
            .filter(|_| is_short || self.0.is_full())
            .map(|index| self.0.remove(index));
        if let Ok(socket) = accepted {
            self.put(Client {
                socket,
                awaits: Awaits::Nothing,
                behind_since: None,
                has_lost_output: false,
            });
        }
        !is_short || evicted.is_some()
    }

    pub fn put(&mut self, client: Client) {
        let _ = self.0.push(client);
    }

    /// Takes out a client that has sent something, or hung up, and returns what it sent.
    pub fn take_request<'a>(
        &mut self,
        index: usize,
        buffer: &'a mut [u8],
    ) -> Option<(Client, &'a [u8])> {
        let client = self.0.get_mut(index)?;
        let read = match client.socket.read(buffer) {
            // It woke the loop by catching up, and must not go on doing so.
            Err(error) if error.kind() == ErrorKind::WouldBlock => {
                client.behind_since = None;
                return None;
            }
            read => read.unwrap_or(0),
        };
        let client = self.0.remove(index);
        (client.awaits == Awaits::Nothing && read > 0).then(|| (client, &buffer[..read]))
    }

    /// Hands `answer` each client that `is_served`, and then hangs up on it.
    pub fn answer(&mut self, is_served: &dyn Fn(Awaits) -> bool, answer: &dyn Fn(&Client)) {
        self.0.iter().filter(|client| is_served(client.awaits)).for_each(answer);
        self.0.retain(|client| !is_served(client.awaits));
    }

    pub fn begin_load(&mut self) {
        for client in self.0.iter_mut().filter(|client| client.awaits == Awaits::NextLoad) {
            client.awaits = Awaits::ThisLoad;
        }
    }

    /// While a follower of the run is behind, when it will count as stuck. Until then the run's
    /// pipe should not be read.
    pub fn holds_back_until(&mut self, run: Option<RunId>, now: Uptime) -> Option<Uptime> {
        let mut latest = None;
        for client in self.0.iter_mut().filter(|client| Some(client.awaits) == run.map(Awaits::Run))
        {
            client.behind_since =
                (!client.is_writable()).then(|| client.behind_since.unwrap_or(now));
            latest = latest.max(client.behind_since.map(|since| since + LOG_PATIENCE));
        }
        latest.filter(|&until| until > now)
    }

    pub fn forward(&mut self, run: Option<RunId>, output: &[u8]) {
        for client in self.0.iter_mut().filter(|client| Some(client.awaits) == run.map(Awaits::Run))
        {
            // A socket polls writable only with most of its buffer free, so the last frame always fits.
            if client.behind_since.is_none() {
                client.send(Reply::Output, output);
            } else {
                client.has_lost_output = true;
            }
        }
    }
}

impl Client {
    pub fn interest(&self) -> Interest {
        match self.behind_since {
            Some(_) => Interest::writable(self.socket.as_fd()),
            None => Interest::readable(self.socket.as_fd()),
        }
    }

    fn is_writable(&self) -> bool {
        Interest::writable(self.socket.as_fd()).is_ready_now()
    }

    /// A client that is gone, or reads nothing, just misses it.
    pub fn send(&self, reply: Reply, bytes: &[u8]) {
        for part in [&reply.header(bytes.len()), bytes] {
            let _ = fd::send_now(self.socket.as_fd(), part);
        }
    }

    /// Sends `start`, and then as much of `text` as a line holds.
    pub fn say(&self, reply: Reply, start: &[u8], text: fmt::Arguments<'_>) {
        let mut bytes = Vec::<u8, { MAX_LINE_BYTES / 4 }>::from_slice(start).unwrap_or_default();
        let _ = bytes.write_fmt(text);
        self.send(reply, &bytes);
    }
}
