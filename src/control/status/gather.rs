//! Putting a status together, from a runner's engine or from what is stored.

use std::path::Path;

use super::{JobStatus, LastStatus, QueueStatus, Status, Timestamp};
use crate::config::hints::unknown_job;
use crate::config::{Environment, Timing};
use crate::engine::{Engine, JobState, Setup, Trust};
use crate::error::Result;
use crate::ledger::{self, job_log};
use crate::limits::{STATUS_QUEUE_BUDGET, STATUS_TAIL_LINES, TAIL_LINES};
use crate::queue::{Link, Queue};
use crate::site::flags::Pauses;
use crate::site::{Places, Site};
use crate::store::{LAST_RUN_NAME, LastRun, is_in_ram};
use crate::sys::clock;
use crate::sys::process::Pid;

/// All that a status is made from.
pub struct Snapshot<'a> {
    pub engine: &'a Engine,
    pub runner: Option<Pid>,
    pub folder: &'a Path,
    pub state_dir: &'a Path,
    pub run_dir: Option<&'a Path>,
    pub env: &'a Environment,
    pub last_run: LastRun,
    pub problems: Vec<String>,
    pub lost_lines: u64,
    /// The position of each job whose workers cannot use its queue, and why.
    pub link_trouble: Vec<(usize, Link)>,
    /// False where asking a disk or a server would hold up the loop.
    pub may_wait: bool,
}

/// The position of a job that a person has named.
pub fn find_job(engine: &Engine, name: &str) -> Result<usize> {
    engine.find(name).ok_or_else(|| {
        let loaded = engine.jobs().iter().filter(|job| job.is_loaded());
        unknown_job(name, &Vec::from_iter(loaded.map(|job| job.spec.name())), "status")
    })
}

/// The status when there is no runner: what one would find if it started now.
pub fn stored(
    site: &Site,
    places: &Places,
    run_dir: Option<&Path>,
    job: Option<&str>,
) -> Result<Status> {
    let loaded = site.load().or_else(|problem| site.fall_back(problem))?;
    // The engine would log what it finds as news.
    let level = log::max_level();
    log::set_max_level(log::LevelFilter::Off);
    let ledger::Recalled { mut engine, last_run, .. } = ledger::recall(&places.state_dir, run_dir);
    engine.load(Setup {
        jobs: &mut loaded.jobs.into_iter(),
        settings: &loaded.settings,
        zones: loaded.zones.build()?,
        device: loaded.device,
        first_registered: loaded.first_registered,
        is_complete: true,
    });
    let pauses =
        Pauses::read(&places.state_dir, &[site.folder(), run_dir.unwrap_or(site.folder())]);
    engine.set_paused(pauses.everything, &|job| pauses.has(job));
    log::set_max_level(level);
    let mut problems = Vec::from_iter(loaded.config_problem);
    problems.extend(loaded.registry_problem);
    let snapshot = Snapshot {
        engine: &engine,
        runner: None,
        folder: site.folder(),
        state_dir: &places.state_dir,
        run_dir,
        env: &loaded.env,
        last_run,
        problems,
        lost_lines: 0,
        link_trouble: Vec::new(),
        may_wait: true,
    };
    Ok(snapshot.status(job.map(|name| find_job(&engine, name)).transpose()?))
}

impl Snapshot<'_> {
    /// Of every job, or of `only` that one.
    pub fn status(mut self, only: Option<usize>) -> Status {
        let engine = self.engine;
        let patience_ends = clock::uptime() + STATUS_QUEUE_BUDGET;
        let mut jobs = Vec::new();
        for (position, job) in engine.jobs().iter().enumerate() {
            if job.is_loaded() && only.is_none_or(|only| only == position) {
                jobs.push(
                    self.job(position, if only.is_some() { TAIL_LINES } else { STATUS_TAIL_LINES }),
                );
                self.may_wait &= clock::uptime() < patience_ends;
            }
        }
        let state = match self.runner {
            None => "stopped",
            Some(_) if engine.is_stopping() => "stopping",
            Some(_) if engine.is_paused() => "paused",
            Some(_) => "running",
        };
        let clock = match engine.clock().trust() {
            Trust::Doubtful => "doubtful",
            Trust::Assumed => "assumed",
            Trust::Set => "set",
            Trust::Hardware => "hardware",
            Trust::Synchronised => "synchronised",
        };
        self.problems.extend(state_problem(self.state_dir, self.last_run));
        Status {
            state: state.into(),
            pid: self.runner.map(|pid| pid.0),
            time: Timestamp::new(engine.now().wall, engine.zones().get(None)),
            clock: clock.into(),
            run_dir: self.run_dir.map(|path| path.display().to_string()),
            problems: self.problems,
            lost_lines: self.lost_lines,
            jobs,
        }
    }

    fn job(&self, position: usize, tail_lines: usize) -> JobStatus {
        let engine = self.engine;
        let (spec, memory) = (&engine.jobs()[position].spec, &engine.jobs()[position].memory);
        let zone = engine.zones().get(spec.timezone());
        let runs = engine.runs().iter().filter(|run| run.job == position);
        let pids = Vec::from_iter(runs.filter_map(|run| Some(run.work_pid()?.0)));
        let (state, reason) = engine.state_of(position);
        let reason = match reason {
            None if state == JobState::Backoff && matches!(spec.timing(), Timing::Always) => {
                Some("it exits at once; a worker must stay in the foreground".into())
            }
            reason => reason.map(|reason| reason.explain(spec).to_string()),
        };
        let state = match state {
            JobState::Paused | JobState::Disabled => state.name(),
            _ if self.runner.is_none() && pids.is_empty() => "stopped",
            _ if self.runner.is_none() => JobState::Running.name(),
            _ => state.name(),
        };
        let queue = matches!(spec.timing(), Timing::Queue(_)).then(|| self.queue(position));
        let link_trouble = self.link_trouble(position).map(|link| link.to_string());
        JobStatus {
            name: spec.name().into(),
            state: state.into(),
            reason: link_trouble.or(reason),
            pids,
            next: engine.next_of(position).map(|next| Timestamp::new(next, zone)),
            runs: memory.runs,
            failures: memory.failures,
            failures_in_a_row: memory.record.streak,
            skips: memory.skips,
            recent: Vec::from_iter(memory.recent.iter().map(|outcome| outcome.name().into())),
            last: memory.record.last.map(|last| LastStatus {
                started: Timestamp::new(last.started, zone),
                duration_ms: last.duration.millis(),
                outcome: last.outcome.name().into(),
                exit_code: last.exit.code(),
                output: (self.run_dir.filter(|_| last.pid != Pid::default()))
                    .map_or(Vec::new(), |run_dir| {
                        job_log::tail(run_dir, spec.name(), last.pid, tail_lines)
                    }),
            }),
            queue,
        }
    }

    fn link_trouble(&self, position: usize) -> Option<Link> {
        self.link_trouble.iter().find(|(job, _)| *job == position).map(|&(_, link)| link)
    }

    fn queue(&self, position: usize) -> QueueStatus {
        let Self { env, folder, state_dir, .. } = *self;
        let queue = Queue { job: &self.engine.jobs()[position].spec, env, folder, state_dir };
        let counts = self.may_wait.then(|| queue.counts());
        let connection = match (self.link_trouble(position), &counts) {
            (Some(trouble), _) => trouble.to_string(),
            (None, Some(Err(trouble))) => trouble.to_string(),
            (None, Some(Ok(_))) => Link::Connected.to_string(),
            (None, None) => "not asked".into(),
        };
        let counts = counts.and_then(Result::ok);
        QueueStatus {
            waiting: counts.map(|counts| counts.waiting),
            held: counts.map(|counts| counts.held),
            dead: counts.map(|counts| counts.dead),
            connection,
        }
    }
}

/// What is wrong with the state folder, other than a write that failed.
pub fn state_problem(state_dir: &Path, last_run: LastRun) -> Option<String> {
    let (file, folder) = (state_dir.join(LAST_RUN_NAME), state_dir.display());
    match last_run {
        LastRun::Damaged => Some(format!(
            "{} is damaged; it is set aside, and missed runs are not made up",
            file.display()
        )),
        LastRun::Newer => Some(format!(
            "state cannot be saved: {} is from a newer release of rota",
            file.display()
        )),
        LastRun::Sound if is_in_ram(state_dir) => Some(format!(
            "state cannot be saved: {folder} is in RAM; set state_dir to a folder on flash"
        )),
        LastRun::Sound => None,
    }
}
