//! Finding and signalling everything that a run started.

use std::fmt;
use std::fs::File;
use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::limits::MAX_TREE_PROCESSES;
use crate::sys::process::{self, Pid};
use crate::sys::signals::{self, Signal};
use crate::sys::{clock, fd};
use crate::text::fingerprint;
use crate::time::{Span, Uptime};

/// How far up from a process to look for the run that it belongs to.
const MAX_DEPTH: usize = 32;

/// A process and its descendants: those in its session, those that bear its mark, which a daemon
/// keeps when it leaves the session, and the children of either.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tree {
    leader: Pid,
    /// Just before the fork: no member is older.
    born: Uptime,
    mark: Option<u32>,
    /// For a tree that outlived its runner: a moment at which the leader was alive. Whatever has
    /// its pid and started later is a stranger.
    seen: Option<Uptime>,
}

impl Tree {
    /// The tree of a child, forked after `born`, that calls [`Tree::begin`].
    pub fn of(leader: Pid, born: Uptime) -> Self {
        let hash = fingerprint(&[&leader.0.to_le_bytes(), &born.micros().to_le_bytes()]);
        // Large enough to limit nothing, and small enough for every 32-bit kernel.
        Self { leader, born, mark: Some(hash >> 3 | 1 << 30), seen: None }
    }

    /// Makes this new child the leader of a tree.
    pub fn begin(born: Uptime) -> Self {
        let tree = Self::of(process::own_pid(), born);
        process::start_session();
        process::set_mark(tree.mark.unwrap_or_default());
        tree.seen_now()
    }

    /// As a later runner must see a tree whose leader is alive now.
    pub fn seen_now(self) -> Self {
        Self { seen: Some(clock::uptime()), ..self }
    }

    /// The tree of a child, forked after `born`, that starts a session but keeps this process's
    /// mark: it can be ended alone, and also ends with the tree that this process leads.
    pub fn branch(leader: Pid, born: Uptime) -> Self {
        Self { leader, born, mark: process::own_mark(), seen: None }
    }

    pub fn leader(&self) -> Pid {
        self.leader
    }

    pub fn born(&self) -> Uptime {
        self.born
    }

    pub fn leader_is_alive(&self) -> bool {
        Status::of(self.leader)
            .is_some_and(|status| self.seen.is_none_or(|seen| status.started <= seen))
    }

    /// TERM, and CONT so that a stopped process sees it.
    pub fn terminate(&self) {
        self.signal(&[Signal::Terminate, Signal::Continue]);
    }

    pub fn kill(&self) {
        self.signal(&[Signal::Kill]);
    }

    pub fn is_empty(&self) -> bool {
        let mut empty = true;
        self.each_member(&mut |_| empty = false);
        empty
    }

    pub fn resident_bytes(&self) -> u64 {
        let mut pages = 0_i64;
        self.each_member(&mut |member| pages = pages.saturating_add(member.resident_pages));
        pages.saturating_mul(process::page_bytes()).unsigned_abs()
    }

    fn signal(&self, list: &[Signal]) {
        // The group gets it in one step, which no fork can slip through and which needs no /proc.
        let by_group = self.owns_session();
        // Found before any is signalled, since a parent's death hides whose its children were.
        let mut others = heapless::Vec::<Pid, MAX_TREE_PROCESSES>::new();
        let send = |pid| list.iter().for_each(|&signal| _ = signals::send(pid, signal));
        self.each_member(&mut |member| {
            if !(by_group && member.group == self.leader) {
                others.push(member.pid).unwrap_or_else(send);
            }
        });
        if by_group {
            list.iter().for_each(|&signal| _ = signals::send_to_group(self.leader, signal));
        }
        others.into_iter().for_each(send);
    }

    /// Whether the session and group with the leader's number are certainly this tree's.
    fn owns_session(&self) -> bool {
        self.seen.is_none() || self.leader_is_alive()
    }

    fn each_member(&self, visit: &mut dyn FnMut(&Status)) {
        let (own, by_session) = (process::own_pid(), self.owns_session());
        let young = |status: &Status| status.pid != own && status.started + tick() > self.born;
        let belongs = |status: Status| {
            (by_session && (status.session == self.leader || status.pid == self.leader))
                || (self.mark.is_some() && mark_of(status.pid) == self.mark)
        };
        // Without /proc there is only the group.
        let _ = fd::each_number_in("/proc", &mut |pid| {
            let Some(status) = Status::of(Pid(pid)) else { return };
            let parent = |child: &Status| Status::of(child.parent).filter(young);
            let line = std::iter::successors(Some(status).filter(young), parent);
            if line.take(MAX_DEPTH).any(belongs) {
                visit(&status);
            }
        });
    }
}

/// Whether this process, which adopts orphans, may have a child that `is_known` does not claim.
/// If not, a run that has just ended left nothing behind, and `/proc` need not be searched.
pub fn may_have_strays(is_known: &dyn Fn(Pid) -> bool) -> bool {
    let mut buffer = [0; 1536];
    let room = buffer.len();
    read_proc(
        process::own_pid(),
        format_args!("task/{}/children", process::own_pid().0),
        &mut buffer,
    )
    .filter(|children| children.len() < room)
    .is_none_or(|children| numbers(children).any(|pid| !is_known(Pid(pid as i32))))
}

/// What `/proc/PID/stat` says of a live process.
#[derive(Clone, Copy)]
struct Status {
    pid: Pid,
    parent: Pid,
    group: Pid,
    session: Pid,
    /// Rounded down to a tick.
    started: Uptime,
    resident_pages: i64,
}

impl Status {
    fn of(pid: Pid) -> Option<Self> {
        let mut buffer = [0; 512];
        let line = read_proc(pid, format_args!("stat"), &mut buffer)?;
        // The name before the last bracket may hold anything.
        let (&state, rest) = line.rsplit(|&byte| byte == b')').next()?.get(1..)?.split_first()?;
        let mut fields = numbers(rest);
        let [parent, group, session] = [(); 3].map(|()| Pid(fields.next().unwrap_or(0) as i32));
        let threads = fields.nth(13)?;
        let started = Uptime::ZERO + tick().times(fields.nth(1)?);
        let resident_pages = fields.nth(1)?;
        // A zombie with more threads is a process whose first thread has ended.
        (state != b'Z' || threads > 1).then_some(Self {
            pid,
            parent,
            group,
            session,
            started,
            resident_pages,
        })
    }
}

fn tick() -> Span {
    Span::from_micros(Span::SECOND.micros() / process::ticks_per_second())
}

fn mark_of(pid: Pid) -> Option<u32> {
    let mut buffer = [0; 1536];
    let limits = read_proc(pid, format_args!("limits"), &mut buffer)?;
    let limit =
        limits.split(|&byte| byte == b'\n').find_map(|l| l.strip_prefix(b"Max file locks"))?;
    u32::try_from(numbers(limit).next()?).ok()
}

/// Each word as a number, or zero.
fn numbers(text: &[u8]) -> impl Iterator<Item = i64> {
    let words = str::from_utf8(text).unwrap_or_default().split_ascii_whitespace();
    words.map(|word| word.parse().unwrap_or(0))
}

fn read_proc<'a>(pid: Pid, file: fmt::Arguments<'_>, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    let path: heapless::String<48> = heapless::format!("/proc/{}/{file}", pid.0).ok()?;
    let filled = File::open(path.as_str()).ok()?.read(buffer).ok()?;
    buffer.get(..filled)
}
