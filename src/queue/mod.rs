//! The interface that the runner and the library expect of queues. No source is built yet.

mod report;

use std::path::Path;

pub use report::{Failure, Link, Report};

use crate::config::{Environment, JobSpec};
use crate::error::{Error, Result};

#[expect(dead_code)]
pub struct Worker<'a> {
    pub job: &'a JobSpec,
    pub number: u32,
    pub launcher: &'a mut crate::launch::Launcher,
    pub folder: &'a Path,
    pub state_dir: &'a Path,
    pub run_dir: &'a Path,
    pub report: &'a mut dyn FnMut(Report),
}
pub fn serve(_: Worker<'_>) -> i32 {
    eprintln!("{}", unbuilt());
    2
}
#[derive(Clone, Copy)]
pub struct Counts {
    pub waiting: u64,
    pub held: u64,
    pub dead: u64,
}
#[expect(dead_code)]
pub struct Queue<'a> {
    pub job: &'a JobSpec,
    pub env: &'a Environment,
    pub folder: &'a Path,
    pub state_dir: &'a Path,
}
impl Queue<'_> {
    pub fn counts(&self) -> Result<Counts> {
        Err(unbuilt())
    }
    pub fn push(&self, _: &[&[u8]]) -> Result<()> {
        Err(unbuilt())
    }
}
/// Loads the config and hands over a job's queue: for `push`, `dead` and the library alike.
pub fn with_queue(
    _: &crate::site::Site,
    _job: &str,
    _: &mut dyn FnMut(Queue<'_>) -> Result<()>,
) -> Result<()> {
    Err(unbuilt())
}
fn unbuilt() -> Error {
    Error::failed("queues are not built yet")
}
