//! One connection to a server, with our own deadline on every wait.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::AsFd;

use redis_protocol::resp2::decode::decode_range;
use redis_protocol::resp2::encode::encode_borrowed;
use redis_protocol::resp2::types::{BorrowedFrame, RangeFrame};

use crate::config::queue_address::{Endpoint, Server};
use crate::limits::{MAX_BATCH_BYTES, MAX_MESSAGE_BYTES, REDIS_PROGRESS_BYTES};
use crate::queue::Link;
use crate::queue::source::{Outcome, Trouble, errno};
use crate::queue::stop::Stop;
use crate::sys::clock::uptime;
use crate::sys::poll::Interest;
use crate::sys::signals::{self, Signal};
use crate::sys::socket::{self, InternetAddress};
use crate::sys::{fd, process};
use crate::text::Printable;
use crate::time::{Span, Uptime};

const OLDEST_VERSION: (u32, u32) = (6, 2);
const MAX_REPLY_BYTES: usize = MAX_MESSAGE_BYTES + 2 * MAX_BATCH_BYTES;
/// Of an error, or of the line before a string.
const MAX_LINE_BYTES: usize = 1024;
/// The most that RESP puts around a word.
const FRAMING_BYTES: usize = 32;

/// What an error reply that holds these words means. A script's errors have them in the middle.
const MEANINGS: [(&str, Link); 10] = [
    ("WRONGTYPE", Link::WrongType),
    ("OOM ", Link::Full),
    ("NOAUTH", Link::Denied),
    ("NOPERM", Link::Denied),
    ("user executing the script", Link::Denied),
    ("ACL failure", Link::Denied),
    ("CROSSSLOT", Link::Cluster),
    ("CLUSTERDOWN", Link::Cluster),
    ("MOVED ", Link::Cluster),
    ("unknown command", Link::TooOld),
];

/// Every command that we send has a reply of one value.
pub enum Reply {
    Nothing,
    Number(i64),
    Bytes(Vec<u8>),
}

/// How long a server may be silent.
#[derive(Clone, Copy)]
pub struct Patience<'a> {
    pub stop: &'a Stop,
    pub usual: Span,
    /// Once this worker has been asked to finish.
    pub finishing: Span,
}

impl Patience<'_> {
    fn wait_for(self, interest: Interest, began: Uptime) -> Outcome<()> {
        loop {
            let hurried = self.stop.finishing().map(|since| since.max(began) + self.finishing);
            let deadline = (began + self.usual).min(hurried.unwrap_or(Uptime::MAX));
            if self.stop.wait(interest, Interest::NONE, deadline) {
                return Ok(());
            }
            if uptime() >= deadline {
                return Err(Link::Silent.into());
            }
        }
    }
}

/// When a transfer last got anywhere. A few bytes do not count, or a drip would hold us for ever.
struct Progress {
    steps: usize,
    at: Uptime,
}

impl Progress {
    fn begin() -> Self {
        Self { steps: 0, at: uptime() }
    }

    fn after(&mut self, bytes: usize) -> Uptime {
        let steps = bytes / REDIS_PROGRESS_BYTES;
        if steps > self.steps {
            *self = Self { steps, at: uptime() };
        }
        self.at
    }
}

pub struct Connection(File);

impl Connection {
    /// Connects, logs in, and checks that the server will do.
    pub fn open(server: &Server, may_fork: bool, patience: Patience<'_>) -> Outcome<Self> {
        let connection = match &server.endpoint {
            Endpoint::Unix(path) => Self::connect(&socket::unix_address(path), patience),
            Endpoint::Tcp { host, port } => {
                let mut so_far = Err(Link::UnknownHost.into());
                for address in resolve(host, *port, may_fork, patience)? {
                    so_far = so_far.or_else(|_| Self::connect(&address, patience));
                }
                so_far
            }
        }?;
        if let Some(login) = &server.login {
            let user = if login.user.is_empty() { b"default" } else { &login.user[..] };
            connection.log_in(&[b"AUTH", user, &login.password], patience)?;
        }
        match connection.call(&[b"INFO", b"server"], patience) {
            Ok(Reply::Bytes(facts)) => check_server(&String::from_utf8_lossy(&facts))?,
            Ok(_) => return Err(Link::Nonsense.into()),
            // A user may be barred from INFO alone.
            Err(trouble) if matches!(trouble.link, Link::Denied | Link::TooOld) => {}
            Err(trouble) => return Err(trouble),
        }
        if server.database != 0 {
            connection.call(&[b"SELECT", server.database.to_string().as_bytes()], patience)?;
        }
        Ok(connection)
    }

    fn connect(address: &[u8], patience: Patience<'_>) -> Outcome<Self> {
        let unreachable = |cause: io::Error| Trouble::from(Link::Unreachable(errno(&cause)));
        let socket = socket::start_connecting(address).map_err(unreachable)?;
        patience.wait_for(Interest::writable(socket.as_fd()), uptime())?;
        fd::send_now(socket.as_fd(), &[]).map_err(unreachable)?;
        Ok(Self(socket))
    }

    /// The server's own words are dropped, since they may repeat the password.
    fn log_in(&self, command: &[&[u8]], patience: Patience<'_>) -> Outcome<Reply> {
        self.call(command, patience).map_err(|trouble| match trouble.link {
            // Before 6.0, AUTH took no user.
            Link::Refused if trouble.detail.contains("number of arguments") => Link::TooOld.into(),
            Link::Refused if trouble.detail.contains("WRONGPASS") => {
                Trouble::new(Link::Denied, "authentication failed: wrong Redis user or password")
            }
            link => link.into(),
        })
    }

    pub fn call(&self, words: &[&[u8]], patience: Patience<'_>) -> Outcome<Reply> {
        self.send(words, patience)?;
        self.receive(MAX_REPLY_BYTES, patience)?.ok_or_else(|| Link::Nonsense.into())
    }

    pub fn has_reply(&self) -> Interest {
        Interest::readable(self.0.as_fd())
    }

    pub fn send(&self, words: &[&[u8]], patience: Patience<'_>) -> Outcome<()> {
        let frames: Vec<_> = words.iter().copied().map(BorrowedFrame::BulkString).collect();
        let room = words.iter().fold(FRAMING_BYTES, |sum, word| sum + word.len() + FRAMING_BYTES);
        let mut request = vec![0; room];
        let length = encode_borrowed(&mut request, &BorrowedFrame::Array(&frames), false)
            .map_err(|_| Link::Nonsense)?;
        request.truncate(length);
        let (mut sent, mut progress) = (0, Progress::begin());
        while let Some(rest @ [_, ..]) = request.get(sent..) {
            match fd::send_now(self.0.as_fd(), rest) {
                Ok(count) => sent += count,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    patience.wait_for(Interest::writable(self.0.as_fd()), progress.after(sent))?;
                }
                Err(_) => return Err(Link::Closed.into()),
            }
        }
        Ok(())
    }

    /// `None` if the reply is longer than `most`, which leaves the connection useless.
    pub fn receive(&self, most: usize, patience: Patience<'_>) -> Outcome<Option<Reply>> {
        let (mut received, mut progress) = (Vec::new(), Progress::begin());
        let mut buffer = [0; 8192];
        while received.len() <= most {
            patience.wait_for(self.has_reply(), progress.after(received.len()))?;
            match (&self.0).read(&mut buffer) {
                Ok(filled @ 1..) => received.extend_from_slice(buffer.get(..filled).unwrap_or(&[])),
                Err(error) if error.kind() == ErrorKind::WouldBlock => continue,
                _ => return Err(Link::Closed.into()),
            }
            if let Some(reply) = decode(&mut received)? {
                return Ok(Some(reply));
            }
        }
        Ok(None)
    }
}

/// `None` until the reply is whole.
fn decode(received: &mut Vec<u8>) -> Outcome<Option<Reply>> {
    // The decoder would recurse into nested arrays, and search an endless line again and again.
    let is_array = received.starts_with(b"*") && !b"*-1\r\n".starts_with(received);
    let is_endless = (received.get(..MAX_LINE_BYTES))
        .is_some_and(|start| !start.windows(2).any(|pair| pair == b"\r\n"));
    if is_array || is_endless {
        return Err(Link::Nonsense.into());
    }
    let frame = match decode_range(received) {
        Ok(None) => return Ok(None),
        Ok(Some((frame, length))) if length == received.len() => frame,
        _ => return Err(Link::Nonsense.into()),
    };
    match frame {
        RangeFrame::Null => Ok(Some(Reply::Nothing)),
        RangeFrame::Integer(number) => Ok(Some(Reply::Number(number))),
        RangeFrame::SimpleString((start, end)) | RangeFrame::BulkString((start, end)) => {
            received.truncate(end);
            received.drain(..start.min(received.len()));
            Ok(Some(Reply::Bytes(std::mem::take(received))))
        }
        RangeFrame::Error((start, end)) => {
            let words = Printable(received.get(start..end).unwrap_or_default()).to_string();
            let meaning = MEANINGS.iter().find(|(sign, _)| words.contains(sign));
            let link = meaning.map_or(Link::Refused, |&(_, link)| link);
            Err(Trouble::new(link, format!("{link} ({words})")))
        }
        RangeFrame::Array(_) => Err(Link::Nonsense.into()),
    }
}

fn check_server(facts: &str) -> Result<(), Link> {
    if facts.contains("_mode:cluster") {
        return Err(Link::Cluster);
    }
    let version = || {
        let (major, rest) = facts.split_once("redis_version:")?.1.split_once('.')?;
        major.parse().ok().zip(rest.split_once('.')?.0.parse().ok())
    };
    if version().is_some_and(|version| version < OLDEST_VERSION) {
        Err(Link::TooOld)
    } else {
        Ok(())
    }
}

/// A name is looked up in a child, since the resolver heeds neither a signal nor our deadline.
fn resolve(
    host: &str,
    port: u16,
    may_fork: bool,
    patience: Patience<'_>,
) -> Outcome<Vec<InternetAddress>> {
    let at_once = socket::resolve(host, port, may_fork);
    if !may_fork || !at_once.is_empty() {
        return Ok(at_once);
    }
    let cannot_ask = |cause: io::Error| Trouble::from(Link::Unreachable(errno(&cause)));
    let (mut reader, mut writer) = fd::pipe().map_err(cannot_ask)?;
    let child = process::fork(&mut || {
        writer.write(socket::resolve(host, port, false).as_flattened()).map_or(1, |_| 0)
    })
    .map_err(cannot_ask)?;
    drop(writer);
    let answered = patience.wait_for(Interest::readable(reader.as_fd()), uptime());
    signals::send(child, Signal::Kill);
    process::wait(child);
    answered.map_err(|_| Trouble::new(Link::Silent, "timed out looking up Redis's host name"))?;
    let mut bytes = Vec::new();
    let _ = reader.read_to_end(&mut bytes);
    Ok(bytes.as_chunks().0.to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reply_causes_a_panic() {
        let pieces = ["*", "$", "+", "-", ":", "1", "-1", "99999999999999999999", "\r\n", "é", "0"];
        let mut random = fastrand::Rng::with_seed(1);
        let mut whole = 0;
        for _ in 0..200_000 {
            let reply: String =
                (0..random.usize(1..8)).filter_map(|_| random.choice(pieces)).collect();
            whole += usize::from(matches!(decode(&mut reply.into_bytes()), Ok(Some(_))));
        }
        assert!(whole > 100);
        assert!(decode(&mut b"*1\r\n".repeat(100_000)).is_err());
        assert!(decode(&mut b"+".repeat(100_000)).is_err());
    }
}
