//! Telling a service manager how the runner is doing, as `sd_notify` does.

use std::fmt::{self, Write};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::sys::process::own_pid;
use crate::time::{Span, Uptime};

pub struct Notifier {
    socket: UnixDatagram,
    address: SocketAddr,
    /// How often the watchdog is fed, and when next.
    watchdog: Option<(Span, Uptime)>,
}

impl Notifier {
    /// `None` unless a service manager is listening.
    pub fn from_environment() -> Option<Self> {
        let name = std::env::var_os("NOTIFY_SOCKET")?;
        let address = match name.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name),
            None => SocketAddr::from_pathname(&name),
        };
        let socket = UnixDatagram::unbound().ok()?;
        socket.set_nonblocking(true).ok()?;
        let number = |name| std::env::var(name).ok()?.parse::<i64>().ok();
        let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == i64::from(own_pid().0));
        let limit = number("WATCHDOG_USEC").filter(|&micros| is_ours && micros > 1);
        let watchdog = limit.map(|micros| (Span::from_micros(micros / 2), Uptime::ZERO));
        Some(Self { socket, address: address.ok()?, watchdog })
    }

    pub fn send(&self, message: fmt::Arguments<'_>) {
        let mut text = heapless::String::<256>::new();
        let _ = text.write_fmt(message);
        let _ = self.socket.send_to_addr(text.as_bytes(), &self.address);
    }

    /// Feeds the watchdog if it is time, and returns when it next is.
    pub fn feed_watchdog(&mut self, now: Uptime) -> Option<Uptime> {
        let (period, due) = self.watchdog?;
        if due <= now {
            self.send(format_args!("WATCHDOG=1"));
            self.watchdog = Some((period, now + period));
        }
        self.watchdog.map(|(_, due)| due)
    }
}
