//! Safe wrappers around system calls: the only `unsafe` in the crate.
