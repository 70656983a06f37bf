//! Forking, reaping, and the attributes that a process hands down.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::fd::check;
pub use crate::engine::{Exit, Pid};

/// As Rust's own runtime exits after a panic.
const PANICKED: i32 = 101;

/// Runs `child` in a new process, which exits with the code it returns.
///
/// Not `vfork`: that would hold the caller for as long as the child waits on a dead mount.
pub fn fork(child: &mut dyn FnMut() -> i32) -> io::Result<Pid> {
    // SAFETY: the child has its own copy of all memory, and never returns into the caller.
    match check(unsafe { libc::fork() })? {
        0 => {
            let code = catch_unwind(AssertUnwindSafe(child)).unwrap_or(PANICKED);
            // SAFETY: `_exit` runs none of the parent's destructors or exit handlers.
            unsafe { libc::_exit(code) }
        }
        pid => Ok(Pid(pid)),
    }
}

/// Collects one child that has ended, without waiting.
pub fn reap() -> Option<(Pid, Exit)> {
    wait_for(-1, libc::WNOHANG)
}

/// Blocks until that child has ended.
pub fn wait(child: Pid) -> Option<Exit> {
    wait_for(child.0, 0).map(|(_, exit)| exit)
}

fn wait_for(which: libc::pid_t, flags: libc::c_int) -> Option<(Pid, Exit)> {
    let mut status = 0;
    // SAFETY: `status` is valid for writing.
    let pid = unsafe { libc::waitpid(which, &mut status, flags) };
    let exit = if libc::WIFSIGNALED(status) {
        Exit::Signal(libc::WTERMSIG(status) as u8)
    } else {
        Exit::Code(libc::WEXITSTATUS(status) as u8)
    };
    (pid > 0).then_some((Pid(pid), exit))
}

pub fn own_pid() -> Pid {
    Pid(std::process::id().cast_signed())
}

/// Orphans among this process's descendants become its children, and not init's.
pub fn adopt_orphans() {
    // SAFETY: no pointers are passed.
    unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as libc::c_ulong) };
}

pub fn start_session() {
    // SAFETY: no pointers are passed. It fails only for a group leader, which a new child is not.
    unsafe { libc::setsid() };
}

pub fn set_nice(nice: i32) -> io::Result<()> {
    // SAFETY: no pointers are passed.
    check(unsafe { libc::setpriority(libc::PRIO_PROCESS as _, 0, nice) }).map(drop)
}

fn lock_limit() -> libc::rlimit {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_LOCKS, &mut limit) };
    limit
}

/// Stamps this process, and all it will start, with a number that `/proc/PID/limits` shows as
/// "Max file locks". Linux has not enforced that limit since 2.4.25, and unlike a session or a
/// variable it is kept through `setsid`, a double fork and `env -i`.
pub fn set_mark(mark: u32) {
    let limit = libc::rlimit { rlim_cur: mark.into(), ..lock_limit() };
    // SAFETY: `limit` is valid for reading. Above a lowered hard limit the mark is just not set.
    unsafe { libc::setrlimit(libc::RLIMIT_LOCKS, &limit) };
}

pub fn own_mark() -> Option<u32> {
    u32::try_from(lock_limit().rlim_cur).ok()
}

/// The unit of start times in `/proc`.
pub fn ticks_per_second() -> i64 {
    configured(libc::_SC_CLK_TCK)
}

pub fn page_bytes() -> i64 {
    configured(libc::_SC_PAGESIZE)
}

#[allow(clippy::useless_conversion, reason = "a long is narrower on some targets")]
fn configured(name: libc::c_int) -> i64 {
    // SAFETY: no pointers are passed.
    i64::from(unsafe { libc::sysconf(name) }).max(1)
}
