//! Whether a job's `needs` are met. This can hang on a dead mount, so it runs in a child.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::config::{JobSpec, Need};
use crate::sys::files::real_path;

/// Flags of a route.
const UP: u32 = 0x1;
const REJECT: u32 = 0x200;

/// The position of the first need that is not met, counted from 1, or zero.
pub fn first_unmet(job: &JobSpec, folder: &Path) -> i32 {
    let is_met = |need| match need {
        // The engine knows.
        Need::Clock => true,
        Need::Network => has_default_route(),
        Need::Mount(path) => is_mounted(&folder.join(path)),
        Need::Path(path) => folder.join(path).exists(),
    };
    job.needs().position(|need| !is_met(need)).map_or(0, |unmet| unmet.min(254) as i32 + 1)
}

fn has_default_route() -> bool {
    // Each table, with the columns of a route's mask or prefix length, and of its flags.
    [("/proc/net/route", 7, 3), ("/proc/net/ipv6_route", 1, 8)].into_iter().any(
        |(table, mask, flags)| {
            fs::read_to_string(table).unwrap_or_default().lines().any(|route| {
                let column = |index| {
                    u32::from_str_radix(route.split_ascii_whitespace().nth(index)?, 16).ok()
                };
                column(mask) == Some(0)
                    && column(flags).is_some_and(|flags| flags & (UP | REJECT) == UP)
            })
        },
    )
}

fn is_mounted(path: &Path) -> bool {
    // Listing it sets off an automount, and fails if the stick was pulled or the server is gone.
    let listed = fs::read_dir(path).and_then(|mut entries| entries.next().transpose());
    let answers = listed.err().is_none_or(|error| {
        matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::NotADirectory)
    });
    let Some(path) = real_path(path).filter(|_| answers) else { return false };
    let mut point = Vec::new();
    for &byte in path.as_os_str().as_bytes() {
        match byte {
            b' ' | b'\t' | b'\n' | b'\\' => {
                point.extend([b'\\', b'0' + (byte >> 6), b'0' + (byte >> 3 & 7), b'0' + (byte & 7)])
            }
            other => point.push(other),
        }
    }
    fs::read("/proc/self/mounts").unwrap_or_default().split(|&byte| byte == b'\n').any(|mount| {
        let mut fields = mount.split(|&byte| byte == b' ').skip(1);
        fields.next() == Some(&point) && fields.next() != Some(b"autofs")
    })
}
