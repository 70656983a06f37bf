//! Safe wrappers around system calls: the only `unsafe` in the crate.

pub mod clock;
pub mod exec;
pub mod fd;
pub mod files;
pub mod inotify;
pub mod pages;
pub mod poll;
pub mod process;
pub mod signals;
pub mod socket;
pub mod users;
