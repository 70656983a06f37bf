//! The kernel's clocks, and the one timer that wakes the loop.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::path::Path;

use super::fd::{check, own};
use super::poll::{self, Interest};
use crate::limits::HARDWARE_CLOCK_DRIFT;
use crate::text::fingerprint;
use crate::time::{Now, Span, Uptime, Wall};

#[cfg(target_env = "musl")]
const _: () = assert!(
    size_of::<libc::timespec>() == 16,
    "32-bit time ends in 2038: build with --cfg=libc_unstable_musl_v1_2, as scripts/cross-build does"
);

/// The kernel reports this error, in microseconds, until a time daemon tells it better.
const UNSYNCHRONISED_MAXERROR: libc::c_long = 16_000_000;

/// Two readings further apart than this were interrupted, and would pass for a clock step.
const READING_TOLERANCE: Span = Span::from_millis(1);

/// Tells this boot from any other.
pub fn boot() -> u32 {
    fingerprint(&[&std::fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default()])
}

pub fn now() -> Now {
    let mut tries = 0;
    loop {
        let (before, wall) = (uptime(), Wall::from_micros(read(libc::CLOCK_REALTIME)));
        tries += 1;
        if uptime() - before <= READING_TOLERANCE || tries == 8 {
            return Now { wall, uptime: before };
        }
    }
}

pub fn uptime() -> Uptime {
    Uptime::from_micros(read(libc::CLOCK_BOOTTIME))
}

/// Microseconds on the clock that a service manager counts by.
pub fn monotonic_micros() -> i64 {
    read(libc::CLOCK_MONOTONIC)
}

#[allow(clippy::useless_conversion, reason = "the fields are narrower on some targets")]
fn read(clock: libc::clockid_t) -> i64 {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is valid for writing, and every clock passed here exists since Linux 2.6.39.
    unsafe { libc::clock_gettime(clock, &mut time) };
    i64::from(time.tv_sec).saturating_mul(1_000_000).saturating_add(i64::from(time.tv_nsec) / 1000)
}

/// Left by systemd-timesyncd, and by the hook that `rota install` gives OpenWrt's ntpd.
const SYNCHRONISED_MARKERS: [&str; 2] =
    ["/run/systemd/timesync/synchronized", "/var/run/rota-clock-synced"];

pub fn is_synchronised() -> bool {
    is_disciplined() || SYNCHRONISED_MARKERS.iter().any(|marker| Path::new(marker).exists())
}

/// Whether the kernel set the clock from a hardware clock at boot, and the two still agree. One
/// with no battery, as on a Raspberry Pi 5, starts from zero, and a stale time is then put on top.
pub fn came_from_hardware() -> bool {
    let number = |path| std::fs::read_to_string(path).ok()?.trim_ascii().parse::<i64>().ok();
    let agrees = |seconds| (Wall::from_secs(seconds) - now().wall).abs() <= HARDWARE_CLOCK_DRIFT;
    number("/sys/class/rtc/rtc0/hctosys") == Some(1)
        && number("/sys/class/rtc/rtc0/since_epoch").is_some_and(agrees)
}

/// Differs between processes and devices, and never waits for entropy.
pub fn seed() -> u64 {
    let now = now();
    (now.wall.micros() ^ now.uptime.micros().rotate_left(32)).cast_unsigned()
        ^ u64::from(std::process::id())
}

/// Whether a time daemon is steering the clock. `STA_UNSYNC` cannot tell: chrony leaves it set
/// without `rtcsync`, and under busybox ntpd the kernel sets it again each second. busybox leaves
/// `maxerror` alone too, and shows only in the kernel's loop: on, and with a measurement to follow.
fn is_disciplined() -> bool {
    // SAFETY: all zeros is a valid `timex`, and with no mode set `adjtimex` only reads the state.
    let (result, state) = unsafe {
        let mut state: libc::timex = std::mem::zeroed();
        (libc::adjtimex(&mut state), state)
    };
    let is_measured = state.offset != 0 || state.status & libc::STA_FREQHOLD != 0;
    let is_steered = state.status & libc::STA_PLL != 0 && is_measured;
    result >= 0 && (state.maxerror < UNSYNCHRONISED_MAXERROR || is_steered)
}

/// Becomes readable at a wall time, and whenever the clock is set or the device wakes from sleep.
///
/// Since every step wakes the loop, which then sets it anew, it serves boot-time deadlines too.
pub struct Alarm(File);

impl Alarm {
    pub fn new() -> io::Result<Self> {
        let flags = libc::TFD_CLOEXEC | libc::TFD_NONBLOCK;
        // SAFETY: no pointers are passed.
        let alarm = Self(own(unsafe { libc::timerfd_create(libc::CLOCK_REALTIME, flags) })?);
        alarm.set(None);
        Ok(alarm)
    }

    /// False if the clock has been set since the last call, so that `at` may be stale.
    pub fn set(&self, at: Option<Wall>) -> bool {
        // Zero disarms the timer, which still reports steps.
        let micros = at.map_or(0, |at| at.micros().max(1));
        let zero = libc::timespec::default();
        let mut setting = libc::itimerspec { it_interval: zero, it_value: zero };
        setting.it_value.tv_sec = (micros / 1_000_000) as _;
        setting.it_value.tv_nsec = (micros % 1_000_000 * 1000) as _;
        let flags = libc::TFD_TIMER_ABSTIME | libc::TFD_TIMER_CANCEL_ON_SET;
        // SAFETY: `setting` is valid for reading, and the old value may be null.
        let result = check(unsafe {
            libc::timerfd_settime(self.0.as_raw_fd(), flags, &setting, std::ptr::null_mut())
        });
        result.err().and_then(|error| error.raw_os_error()) != Some(libc::ECANCELED)
    }

    pub fn acknowledge(&self) {
        // Whether it rang or was cancelled, the caller reads the clocks next.
        let _ = (&self.0).read(&mut [0; 8]);
    }
}

/// Waits for a time that is at most `longest` ahead. One that is further off has been put there by
/// a step of the clock. A plain sleep would overshoot by the timer slack.
pub fn await_time(at: Wall, longest: Span) {
    let left = at - now().wall;
    if Span::ZERO < left && left <= longest {
        let alarm = Alarm::new().ok().filter(|alarm| alarm.set(Some(at)));
        let rings = alarm.as_ref().map_or(Interest::NONE, |it| Interest::readable(it.as_fd()));
        poll::wait(&mut [rings], Some(left));
    }
    if at.micros() % Span::MINUTE.micros() == 0 {
        await_coarse_clock(at);
    }
}

/// glibc's `time()` and file times move only at the kernel's tick, so a job that started on the
/// stroke of midnight would read yesterday's date. Returns at once if `at` has not come.
fn await_coarse_clock(at: Wall) {
    let reads_earlier = |clock| read(clock) < at.micros();
    while reads_earlier(libc::CLOCK_REALTIME_COARSE) && !reads_earlier(libc::CLOCK_REALTIME) {
        poll::wait(&mut [], Some(Span::from_millis(1)));
    }
}

impl AsFd for Alarm {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_coarse_clock_is_awaited_only_for_a_time_that_has_come() {
        for _ in 0..10 {
            let at = now().wall;
            await_coarse_clock(at);
            assert!(read(libc::CLOCK_REALTIME_COARSE) >= at.micros());
        }
        await_coarse_clock(Wall::MAX);
    }
}
