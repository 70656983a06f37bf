//! Turning a forked child into a job, and ending all that a job started.

pub mod tree;
