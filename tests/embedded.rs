//! A program that embeds the runner. It has no test harness, which would bring threads.
//!
//! Each run of a `Process` is a fork, so it sees the runner's count of allocations as it stood.

use std::alloc::System;
use std::error::Error;
use std::fs::{self, File};
use std::io::Write;

use rota::{Job, Process, Rota, Runner};
use stats_alloc::{INSTRUMENTED_SYSTEM, StatsAlloc};

#[global_allocator]
static ALLOCATOR: &StatsAlloc<System> = &INSTRUMENTED_SYSTEM;

const RUNS: u32 = 1000;

/// Every way in which a run is decided, started, logged, recorded and reaped.
const CONFIG: &str = r#"
defaults: {every: 10ms}
jobs:
  shell: {run: 'echo whole; printf partial >&2'}
  list: {run: [echo, "\e[0m"], stdin: text, env: {A: b}, nice: 1, lock: one, needs: [path:.]}
  skipped: {if: 'false', run: 'true', every: 50ms}
  failing: {run: 'exit 3', retries: 1, backoff: 10ms, on_failure: 'true', expect: 1s}
  missing: {run: [no-such-program], every: 100ms}
  slow: {run: 'setsid sleep 100 & wait', timeout: 50ms}
  tick: {cron: '* * * * * *', run: 'true'}
  worker: {start: always, run: sleep 100, max_age: 100ms, max_memory: 1G}
  rare: {every: 1d, run: 'true'}
  asker: {every: 100ms, run: [ROTA, trigger, rare, --wait]}
"#;

/// Notes the runner's allocations and runs in a file that the program opened before the runner began.
struct Counter(Rota, File);

impl Process for Counter {
    fn run(&mut self) -> Result<(), Box<dyn Error>> {
        let stats = ALLOCATOR.stats();
        let runs: u32 = self.0.status()?.jobs.iter().map(|job| job.runs).sum();
        writeln!(self.1, "{runs} {}", stats.allocations + stats.reallocations)?;
        if runs > RUNS + 600 {
            fs::write("stop", "")?;
        }
        Ok(())
    }
}

enum Misfit {
    Declines,
    Errs,
    Panics,
    PanicsWhenAsked,
}

impl Process for Misfit {
    fn can_run(&mut self) -> bool {
        assert!(!matches!(self, Self::PanicsWhenAsked));
        !matches!(self, Self::Declines)
    }

    fn run(&mut self) -> Result<(), Box<dyn Error>> {
        assert!(!matches!(self, Self::Panics));
        Err(format!("{} has no sensor", std::env::var("ROTA_JOB")?).into())
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    if std::env::args().nth(1).as_deref() == Some("--embed") {
        return embed();
    }
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let (config, counts) = (folder.path().join("rota.yml"), folder.path().join("counts"));
    fs::write(
        &config,
        format!("run_dir: ram{}", CONFIG.replace("ROTA", env!("CARGO_BIN_EXE_rota"))),
    )?;
    let ended = std::process::Command::new(std::env::current_exe()?)
        .arg("--embed")
        .current_dir(&folder)
        .output()?;
    let log = String::from_utf8_lossy(&ended.stderr);
    assert!(ended.status.success(), "{log}");

    let text = fs::read_to_string(counts)?;
    let samples = text.lines().filter_map(|line| line.split_once(' '));
    let loaded: Vec<(u32, &str)> = samples
        .map(|(runs, count)| (runs.parse().unwrap(), count))
        .filter(|it| it.0 >= 200)
        .collect();
    let (first, last) = (loaded[0], loaded[loaded.len() - 1]);
    assert!(last.0 - first.0 >= RUNS, "{text}");
    assert_eq!(first.1, last.1, "the runner allocated:\n{text}");

    for line in [
        "declines: skipped",
        "errs: errs has no sensor",
        "exit 1",
        "panics: failed",
        "asked: failed",
    ] {
        assert!(log.contains(line), "no {line:?} in the log");
    }
    println!("1 passed, 0 failed");
    Ok(())
}

fn embed() -> Result<(), Box<dyn Error>> {
    let rota = Rota::at("rota.yml")?;
    let once = |name| Job::new(name).set("start", "boot");
    Runner::new(&rota)
        .schedule(
            Job::new("counter").set("every", "100ms"),
            Counter(rota.clone(), File::create("counts")?),
        )
        .schedule(once("declines"), Misfit::Declines)
        .schedule(once("errs"), Misfit::Errs)
        .schedule(once("panics"), Misfit::Panics)
        .schedule(once("asked"), Misfit::PanicsWhenAsked)
        .run()?;
    Ok(())
}
