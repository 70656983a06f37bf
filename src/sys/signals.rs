//! Signals, received through a descriptor and never through a handler.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, BorrowedFd};

use libc::c_int;

use super::fd::own;
use super::process::Pid;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(i32)]
pub enum Signal {
    Hangup = libc::SIGHUP,
    Interrupt = libc::SIGINT,
    Terminate = libc::SIGTERM,
    Child = libc::SIGCHLD,
    /// Asks a queue worker to take nothing new, and to exit when its message is done.
    Finish = libc::SIGUSR1,
    Continue = libc::SIGCONT,
    Kill = libc::SIGKILL,
}

const RECEIVED: [Signal; 5] =
    [Signal::Hangup, Signal::Interrupt, Signal::Terminate, Signal::Child, Signal::Finish];

/// These would end or stop the process over a failed write, which returns an error instead,
/// or over a broken lease on a file.
const SILENCED: [c_int; 5] =
    [libc::SIGIO, libc::SIGPIPE, libc::SIGXFSZ, libc::SIGTTOU, libc::SIGUSR2];

/// Readable while a signal is pending.
pub struct Signals(File);

impl Signals {
    /// Blocks the signals that this process handles. Nothing is left ignored, as `nohup` or a
    /// shell's `&` may have, so a child needs only [`unblock_all`] to have the defaults.
    pub fn receive() -> io::Result<Self> {
        let received = RECEIVED.map(|signal| signal as c_int);
        set_mask(&set_of(&[&received, &SILENCED]));
        // Resetting SIGCHLD discards a pending one, so the caller looks for dead children once.
        let (default, set_bytes) = ([0_u64; 8], (libc::SIGRTMAX() as usize + 1) / 8);
        for number in 1..=libc::SIGRTMAX() {
            // SAFETY: all zeros is the default action in every architecture's `sigaction`, which is
            // no larger than this. The C library's own call would leave out the two it reserves.
            unsafe { libc::syscall(libc::SYS_rt_sigaction, number, &default, 0_usize, set_bytes) };
        }
        let flags = libc::SFD_CLOEXEC | libc::SFD_NONBLOCK;
        // SAFETY: the set is valid for reading.
        own(unsafe { libc::signalfd(-1, &set_of(&[&received]), flags) }).map(Self)
    }

    /// Takes one pending signal, without waiting.
    pub fn take(&self) -> Option<Signal> {
        let mut info = [0_u8; size_of::<libc::signalfd_siginfo>()];
        (&self.0).read_exact(&mut info).ok()?;
        let number = c_int::from_ne_bytes(*info.first_chunk()?);
        RECEIVED.into_iter().find(|&signal| signal as c_int == number)
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub fn unblock_all() {
    set_mask(&set_of(&[]));
}

fn set_of(lists: &[&[c_int]]) -> libc::sigset_t {
    // SAFETY: on Linux all zeros is the empty set, and `sigaddset` only writes to it.
    unsafe {
        let mut set = std::mem::zeroed();
        for &number in lists.iter().copied().flatten() {
            libc::sigaddset(&mut set, number);
        }
        set
    }
}

fn set_mask(set: &libc::sigset_t) {
    // SAFETY: the set is valid for reading, and the old mask may be null.
    unsafe { libc::sigprocmask(libc::SIG_SETMASK, set, std::ptr::null_mut()) };
}

/// False if there is no such process, or it is not ours to signal.
pub fn send(pid: Pid, signal: Signal) -> bool {
    // SAFETY: no pointers are passed. Zero and below would mean groups, or everything.
    pid.0 > 0 && unsafe { libc::kill(pid.0, signal as c_int) } == 0
}

pub fn send_to_group(leader: Pid, signal: Signal) -> bool {
    // SAFETY: no pointers are passed. Group 1 would mean every process.
    leader.0 > 1 && unsafe { libc::kill(-leader.0, signal as c_int) } == 0
}

/// Has the kernel send `signal` to this process when its parent dies.
pub fn on_parent_death(signal: Signal) {
    // SAFETY: no pointers are passed.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, signal as libc::c_ulong) };
}

/// Undoes std's ignoring of SIGPIPE, so that a command piped into `head` ends silently.
pub fn die_on_broken_pipe() {
    // SAFETY: the default action runs no code here.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
}
