//! The arguments and variables of `execve`, gathered without allocating.

use std::ffi::CStr;
use std::fmt::{self, Write};
use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use heapless::Vec;

use crate::limits::{MAX_COMMAND_BYTES, MAX_COMMAND_STRINGS};

/// C strings laid end to end, and the lists that point at them.
#[repr(C)] // The first three share a page.
pub struct Strings {
    /// Set once something did not fit; `execute` then fails.
    overflowed: bool,
    /// Where the string being written begins.
    open: usize,
    /// Of C strings, with zero at the end of each list.
    addresses: Vec<usize, MAX_COMMAND_STRINGS>,
    bytes: Vec<u8, MAX_COMMAND_BYTES>,
}

/// Only forked children write to it, so it costs the runner no page. Being static, it never
/// moves, which keeps the addresses valid.
static STRINGS: Mutex<Strings> =
    Mutex::new(Strings { overflowed: false, open: 0, addresses: Vec::new(), bytes: Vec::new() });

/// Where a list begins.
#[derive(Clone, Copy)]
pub struct List(usize);

impl Strings {
    pub fn take() -> MutexGuard<'static, Self> {
        STRINGS.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the list before, and begins another.
    pub fn begin_list(&mut self) -> List {
        self.overflowed |= self.addresses.push(0).is_err();
        List(self.addresses.len())
    }

    /// Adds to the string being written.
    pub fn append(&mut self, bytes: &[u8]) {
        self.overflowed |= self.bytes.extend_from_slice(bytes).is_err();
    }

    /// Ends the string being written, with `bytes` as its last part, and adds it to the list.
    pub fn push(&mut self, bytes: &[u8]) {
        self.append(bytes);
        self.append(&[0]);
        let address = self.bytes.as_ptr().expose_provenance() + self.open;
        self.overflowed |= self.addresses.push(address).is_err();
        self.open = self.bytes.len();
    }

    pub fn push_uncopied(&mut self, string: &'static CStr) {
        self.overflowed |= self.addresses.push(string.as_ptr().expose_provenance()).is_err();
    }

    pub fn push_formatted(&mut self, text: fmt::Arguments<'_>) {
        let _ = self.write_fmt(text);
        self.push(&[]);
    }

    /// Replaces this process with the program whose path is `parts` joined. Returns why it could not.
    pub fn execute(&mut self, parts: &[&str], arguments: List, variables: List) -> io::Error {
        self.begin_list();
        let path = self.open;
        parts.iter().for_each(|part| self.append(part.as_bytes()));
        self.append(&[0]);
        if self.overflowed {
            return io::Error::from_raw_os_error(libc::E2BIG);
        }
        // SAFETY: nothing overflowed, so the path ends in NUL, both lists begin inside `addresses`
        // and end in a null pointer, and every address is that of a static C string.
        unsafe {
            libc::execve(
                self.bytes.as_ptr().add(path).cast(),
                self.addresses.as_ptr().add(arguments.0).cast(),
                self.addresses.as_ptr().add(variables.0).cast(),
            );
        }
        self.bytes.truncate(path);
        io::Error::last_os_error()
    }

    /// Makes `variables` this process's own environment, for code that runs without an exec.
    pub fn install(&mut self, variables: List) {
        self.begin_list();
        if !self.overflowed {
            // SAFETY: the list is well formed as in `execute`, and static. Only a forked child
            // comes here, and it has one thread.
            unsafe { environ = self.addresses.as_ptr().add(variables.0).cast() };
        }
    }
}

impl Write for Strings {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.append(text.as_bytes());
        Ok(())
    }
}

unsafe extern "C" {
    static mut environ: *const *const libc::c_char;
}

/// This process's `NAME=value` entries, uncopied.
pub fn inherited_variables() -> impl Iterator<Item = &'static CStr> {
    // SAFETY: `environ` is null or a null-terminated array of C strings, which is never read past
    // its end. Whoever changes the environment, itself unsafe, must know of no reader.
    (0..).map_while(|index| unsafe {
        let entry = (!environ.is_null()).then(|| *environ.add(index))?;
        (!entry.is_null()).then(|| CStr::from_ptr(entry))
    })
}

/// The working folder, with links resolved.
pub fn working_folder(buffer: &mut [u8]) -> Option<&[u8]> {
    // SAFETY: `getcwd` writes at most `buffer.len()` bytes.
    let failed = unsafe { libc::getcwd(buffer.as_mut_ptr().cast(), buffer.len()) }.is_null();
    CStr::from_bytes_until_nul(buffer).ok().filter(|_| !failed).map(CStr::to_bytes)
}
