//! Connecting without blocking, which std cannot do.

use std::ffi::CString;
use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use super::fd::{check, own};

/// The bytes of a `sockaddr_in`, padded, or of a `sockaddr_in6`.
pub type InternetAddress = [u8; size_of::<libc::sockaddr_in6>()];

/// Empty if there is none. It blocks on DNS unless `digits_only`.
pub fn resolve(host: &str, port: u16, digits_only: bool) -> Vec<InternetAddress> {
    let mut addresses = Vec::new();
    let Ok(host) = CString::new(host) else { return addresses };
    let mut first = std::ptr::null_mut();
    // SAFETY: all zeros is a valid `addrinfo`, and the host is a C string. On success the list,
    // and `ai_addrlen` bytes of each address, are valid until they are freed here.
    unsafe {
        let mut hints: libc::addrinfo = std::mem::zeroed();
        hints.ai_socktype = libc::SOCK_STREAM;
        hints.ai_flags = if digits_only { libc::AI_NUMERICHOST } else { 0 };
        if libc::getaddrinfo(host.as_ptr(), std::ptr::null(), &hints, &mut first) != 0 {
            return addresses;
        }
        for entry in std::iter::successors(first.as_ref(), |entry| entry.ai_next.as_ref()) {
            let mut address = InternetAddress::default();
            let length = address.len().min(entry.ai_addrlen as usize);
            std::ptr::copy_nonoverlapping(entry.ai_addr.cast(), address.as_mut_ptr(), length);
            // The port follows the family in both kinds.
            [address[2], address[3]] = port.to_be_bytes();
            addresses.push(address);
        }
        libc::freeaddrinfo(first);
    }
    addresses
}

/// The bytes of a `sockaddr_un`.
pub fn unix_address(path: &str) -> Vec<u8> {
    [&(libc::AF_UNIX as libc::sa_family_t).to_ne_bytes()[..], path.as_bytes(), &[0]].concat()
}

/// A socket that never blocks. It becomes writable when the attempt is over; a write tells how.
pub fn start_connecting(address: &[u8]) -> io::Result<File> {
    let family = address.first_chunk().copied().map_or(0, libc::sa_family_t::from_ne_bytes);
    let kind = libc::SOCK_STREAM | libc::SOCK_NONBLOCK | libc::SOCK_CLOEXEC;
    // SAFETY: no pointers are passed.
    let socket = own(unsafe { libc::socket(family.into(), kind, 0) })?;
    // SAFETY: the pointer and the length describe `address`, which the kernel copies and checks.
    let started = check(unsafe {
        libc::connect(socket.as_raw_fd(), address.as_ptr().cast(), address.len() as _)
    });
    match started {
        Err(error) if error.raw_os_error() != Some(libc::EINPROGRESS) => Err(error),
        _ => Ok(socket),
    }
}
