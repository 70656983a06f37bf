//! The user and group databases, and changing user.

use std::ffi::{CStr, CString, c_char, c_int};
use std::io;
use std::mem::MaybeUninit;
use std::ptr;

use libc::{gid_t, uid_t};

/// Room for one entry's strings; a group's holds the names of all its members.
const ENTRY_BYTES: usize = 64 << 10;
/// The kernel's `NGROUPS_MAX`.
const MAX_GROUPS: usize = 65_536;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct User {
    pub name: String,
    pub uid: uid_t,
    pub gid: gid_t,
    pub home: String,
    pub shell: String,
    /// All of them, `gid` included.
    pub groups: Vec<gid_t>,
}

pub fn effective_uid() -> uid_t {
    // SAFETY: the call takes nothing and cannot fail.
    unsafe { libc::geteuid() }
}

/// Looks a user up by name, or else by number.
pub fn user_named(name: &str) -> Option<User> {
    let c_name = CString::new(name).ok()?;
    let mut strings = Vec::<c_char>::with_capacity(ENTRY_BYTES);
    let mut entry = MaybeUninit::<libc::passwd>::uninit();
    let mut found = ptr::null_mut();
    // SAFETY: every pointer is valid for the call, and `strings` has the room that is claimed.
    // `found` is null or points to `entry`, filled in with C strings that lie in `strings`.
    unsafe {
        let (entry, strings) = (entry.as_mut_ptr(), strings.as_mut_ptr());
        libc::getpwnam_r(c_name.as_ptr(), entry, strings, ENTRY_BYTES, &raw mut found);
        if found.is_null() {
            libc::getpwuid_r(name.parse().ok()?, entry, strings, ENTRY_BYTES, &raw mut found);
        }
        let found = found.as_ref()?;
        let text = |field| CStr::from_ptr(field).to_string_lossy().into_owned();
        Some(User {
            name: text(found.pw_name),
            uid: found.pw_uid,
            gid: found.pw_gid,
            home: text(found.pw_dir),
            shell: text(found.pw_shell),
            groups: groups_of(CStr::from_ptr(found.pw_name), found.pw_gid)?,
        })
    }
}

fn groups_of(user: &CStr, primary: gid_t) -> Option<Vec<gid_t>> {
    let mut count: c_int = 32;
    // A call with too little room says how much is needed.
    for _ in 0..2 {
        let mut groups = vec![0; usize::try_from(count).ok()?.min(MAX_GROUPS)];
        count = groups.len() as c_int;
        // SAFETY: `groups` has room for `count` ids.
        if unsafe {
            libc::getgrouplist(user.as_ptr(), primary, groups.as_mut_ptr(), &raw mut count)
        } >= 0
        {
            groups.truncate(count as usize);
            return Some(groups);
        }
    }
    None
}

/// Looks a group up by name; a number stands for itself.
pub fn group_named(name: &str) -> Option<gid_t> {
    let c_name = CString::new(name).ok()?;
    let mut strings = Vec::<c_char>::with_capacity(ENTRY_BYTES);
    let mut entry = MaybeUninit::<libc::group>::uninit();
    let mut found = ptr::null_mut();
    // SAFETY: every pointer is valid for the call, and `strings` has the room that is claimed.
    // `found` is null or points to `entry`, filled in.
    let gid = unsafe {
        let (entry, strings) = (entry.as_mut_ptr(), strings.as_mut_ptr());
        libc::getgrnam_r(c_name.as_ptr(), entry, strings, ENTRY_BYTES, &raw mut found);
        found.as_ref().map(|group| group.gr_gid)
    };
    gid.or_else(|| name.parse().ok())
}

/// Takes on the user's groups, gid and uid for good. Being that user already needs no privilege.
pub fn become_user(user: &User) -> io::Result<()> {
    if user.uid != 0 && user.uid == effective_uid() {
        return Ok(());
    }
    // SAFETY: the pointer and length describe `user.groups`; the other calls take plain numbers.
    let failed = unsafe {
        libc::setgroups(user.groups.len(), user.groups.as_ptr()) != 0
            || libc::setgid(user.gid) != 0
            || libc::setuid(user.uid) != 0
    };
    if failed { Err(io::Error::last_os_error()) } else { Ok(()) }
}
