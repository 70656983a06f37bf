//! What a runner keeps in RAM, for `status` and for the next runner of the same boot.

pub mod job_log;

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::engine::{Cause, Clock, Engine, Job, Memory, Run, RunId};
use crate::launch::tree::Tree;
use crate::store::{Folder, LastRun};
use crate::sys::clock;
use crate::sys::fd::PipeId;
use crate::text::fingerprint;

/// A heading, then a cell per job.
const JOBS_NAME: &str = "rota-jobs";
/// A cell per place in the runner's table of processes.
const PROCESSES_NAME: &str = "rota-processes";

/// A cell is replaced by one write that crosses no page, so a kill leaves it old or new.
const CELL_BYTES: usize = 512;

/// Changes whenever a stored type does. A ledger of another layout counts as another boot's.
const LAYOUT: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Heading {
    boot: u32,
    clock: Clock,
}

/// A process, as it describes itself before it becomes its job.
#[derive(Serialize, Deserialize)]
struct Entry<'a> {
    job: &'a str,
    cause: Cause,
    worker: u8,
    tree: Tree,
    output: PipeId,
}

pub struct Ledger {
    boot: u32,
    jobs: File,
    processes: File,
}

impl Ledger {
    pub fn open(run_dir: &Path, engine: &Engine) -> io::Result<Self> {
        let processes = open_cells(&run_dir.join(PROCESSES_NAME))?;
        let boot = boot_id();
        Ok(Self { boot, jobs: write_jobs(run_dir, boot, engine)?, processes })
    }

    /// After a load, which moves jobs to other positions.
    pub fn rewrite(&mut self, run_dir: &Path, engine: &Engine) -> io::Result<()> {
        write_jobs(run_dir, self.boot, engine).map(|jobs| self.jobs = jobs)
    }

    // A cell that cannot be written is given up: the jobs matter more than their successor.

    pub fn remember_clock(&self, clock: &Clock) {
        let _ = put(&self.jobs, 0, &Heading { boot: self.boot, clock: *clock });
    }

    pub fn remember(&self, position: usize, job: &Job) {
        let _ = put_job(&self.jobs, position, job);
    }

    /// For the new process itself to call: the runner could be killed between a fork and a write.
    pub fn enter(&self, place: usize, run: &Run, job: &Job, tree: Tree, output: PipeId) {
        let Run { cause, worker, .. } = *run;
        let entry = Entry { job: job.spec.name(), cause, worker, tree, output };
        let _ = put(&self.processes, place, &(self.boot, entry));
    }

    /// When no process is left.
    pub fn clear_processes(&self) {
        let _ = self.processes.set_len(0);
    }
}

fn write_jobs(run_dir: &Path, boot: u32, engine: &Engine) -> io::Result<File> {
    let temporary = run_dir.join("rota-jobs.tmp");
    let (path, jobs) = (run_dir.join(JOBS_NAME), engine.jobs());
    let fill = |file: &File| {
        put(file, 0, &Heading { boot, clock: *engine.clock() })?;
        jobs.iter().enumerate().try_for_each(|(position, job)| put_job(file, position, job))?;
        file.set_len(((jobs.len() + 1) * CELL_BYTES) as u64)
    };
    let file = open_cells(&temporary)?;
    if fill(&file).is_ok() {
        return fs::rename(&temporary, path).map(|()| file);
    }
    // Something has filled the RAM disk. The room that the old file has may be enough.
    let _ = fs::remove_file(&temporary);
    open_cells(&path).inspect(|file| _ = fill(file))
}

fn open_cells(path: &Path) -> io::Result<File> {
    // The folder's mode decides whether the group can reach it.
    File::options().write(true).create(true).truncate(false).mode(0o640).open(path)
}

fn put_job(file: &File, position: usize, job: &Job) -> io::Result<()> {
    put(file, position + 1, &(job.spec.name(), &job.memory))
}

fn put(file: &File, index: usize, value: &impl Serialize) -> io::Result<()> {
    let mut cell = [0; CELL_BYTES];
    postcard::to_slice(value, &mut cell).map_err(|_| io::ErrorKind::InvalidData)?;
    file.write_all_at(&cell, (index * CELL_BYTES) as u64)
}

fn each_cell(path: &Path, visit: &mut dyn FnMut(usize, &[u8])) {
    let Ok(file) = File::open(path) else { return };
    let (mut cell, mut index) = ([0; CELL_BYTES], 0);
    while file.read_exact_at(&mut cell, (index * CELL_BYTES) as u64).is_ok() {
        visit(index, &cell);
        index += 1;
    }
}

fn boot_id() -> u32 {
    fingerprint(&[&clock::boot().to_le_bytes(), &LAYOUT.to_le_bytes()])
}

/// An engine that knows all that earlier runners stored, ready for its first load.
pub struct Recalled {
    pub engine: Engine,
    pub last_run: LastRun,
    pub survivors: Vec<Survivor>,
}

/// A process that outlived its runner.
pub struct Survivor {
    pub place: usize,
    pub run: RunId,
    pub tree: Tree,
    pub output: PipeId,
}

pub fn recall(state_dir: &Path, run_dir: Option<&Path>) -> Recalled {
    let (now, boot) = (clock::now(), boot_id());
    let mut earlier = None;
    let each = |name, visit: &mut dyn FnMut(usize, &[u8])| {
        run_dir.inspect(|run_dir| each_cell(&run_dir.join(name), visit));
    };
    each(JOBS_NAME, &mut |index, cell| {
        if index == 0 {
            earlier =
                postcard::from_bytes::<Heading>(cell).ok().filter(|heading| heading.boot == boot);
        }
    });
    let is_new_boot = earlier.is_none();
    let clock = earlier.map_or_else(|| Clock::new(now, clock::came_from_hardware()), |it| it.clock);
    let mut engine = Engine::new(now, clock, clock::seed());

    let last_run = Folder::open(state_dir)
        .map_or(LastRun::Sound, |mut folder| LastRun::restore(&mut folder, &mut engine));
    let mut survivors = Vec::new();
    if !is_new_boot {
        // RAM is written before flash, so it is never the older of the two.
        each(JOBS_NAME, &mut |index, cell| {
            if let (1.., Ok((name, memory))) = (index, postcard::from_bytes::<(&str, Memory)>(cell))
            {
                engine.restore(name, memory);
            }
        });
        each(PROCESSES_NAME, &mut |place, cell| {
            let entry =
                postcard::from_bytes::<(u32, Entry<'_>)>(cell).ok().filter(|it| it.0 == boot);
            survivors.extend(entry.and_then(|(_, entry)| adopt(&mut engine, place, &entry)));
        });
    }
    engine.set_time(now, clock::is_synchronised());
    Recalled { engine, last_run, survivors }
}

fn adopt(engine: &mut Engine, place: usize, entry: &Entry<'_>) -> Option<Survivor> {
    let Entry { job, cause, worker, tree, output } = *entry;
    let lives_on = tree.leader_is_alive() || (cause.is_worker() && !tree.is_empty());
    let run = lives_on.then(|| engine.adopt(job, cause, worker, tree.leader(), tree.born()))??;
    Some(Survivor { place, run, tree, output })
}
