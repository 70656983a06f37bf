//! The status in Prometheus's text format.

use std::io::{self, Write};

use crate::control::status::{JobStatus, Status};

struct Metric<T> {
    /// One that ends in `_total` is a counter, and one in `_seconds` has its value in milliseconds.
    name: &'static str,
    help: &'static str,
    value: fn(&T) -> Option<i64>,
}

const fn metric<T>(
    name: &'static str,
    help: &'static str,
    value: fn(&T) -> Option<i64>,
) -> Metric<T> {
    Metric { name, help, value }
}

const OF_RUNNER: &[Metric<Status>] = &[
    metric("up", "Whether the runner is running", |it| Some(it.pid.is_some().into())),
    metric("paused", "Whether the runner is paused", |it| Some((it.state == "paused").into())),
    metric("clock_synchronised", "Whether the clock is synchronised", |it| {
        Some((it.clock == "synchronised").into())
    }),
    metric("problems", "Broken files and unsaved state", |it| it.problems.len().try_into().ok()),
    metric("lost_lines_total", "Lines the log was too slow to take", |it| {
        it.lost_lines.try_into().ok()
    }),
];

const OF_JOB: &[Metric<JobStatus>] = &[
    metric("job_processes", "Live processes", |it| it.pids.len().try_into().ok()),
    metric("job_runs_total", "Runs", |it| Some(it.runs.into())),
    metric("job_failures_total", "Failures", |it| Some(it.failures.into())),
    metric("job_skips_total", "Runs skipped", |it| Some(it.skips.into())),
    metric("job_failures_in_a_row", "Failures since the last success", |it| {
        Some(it.failures_in_a_row.into())
    }),
    metric("job_next_timestamp_seconds", "The next start", |it| it.next?.unix.checked_mul(1000)),
    metric("job_last_timestamp_seconds", "The last run's start", |it| {
        it.last.as_ref()?.started.unix.checked_mul(1000)
    }),
    metric("job_last_duration_seconds", "The last run's length", |it| {
        Some(it.last.as_ref()?.duration_ms)
    }),
    metric("job_last_success", "Whether the last run succeeded", |it| {
        Some((it.last.as_ref()?.outcome == "success").into())
    }),
    metric("queue_waiting", "Messages waiting", |it| it.queue.as_ref()?.waiting?.try_into().ok()),
    metric("queue_held", "Messages in hand", |it| it.queue.as_ref()?.held?.try_into().ok()),
    metric("queue_dead", "Dead letters", |it| it.queue.as_ref()?.dead?.try_into().ok()),
    metric("queue_connected", "Whether the queue can be used", |it| {
        Some((it.queue.as_ref()?.connection == "connected").into())
    }),
];

pub fn write(out: &mut dyn Write, status: &Status) -> io::Result<()> {
    for Metric { name, help, value } in OF_RUNNER {
        family(out, name, help, &mut value(status).map(|value| (None, value)).into_iter())?;
    }
    for Metric { name, help, value } in OF_JOB {
        family(
            out,
            name,
            help,
            &mut status.jobs.iter().filter_map(|job| Some((Some(&*job.name), value(job)?))),
        )?;
    }
    Ok(())
}

fn family(
    out: &mut dyn Write,
    name: &str,
    help: &str,
    samples: &mut dyn Iterator<Item = (Option<&str>, i64)>,
) -> io::Result<()> {
    for (index, (job, value)) in samples.enumerate() {
        if index == 0 {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            writeln!(out, "# HELP rota_{name} {help}.\n# TYPE rota_{name} {kind}")?;
        }
        write!(out, "rota_{name}")?;
        // Not `job`, which Prometheus keeps for the scrape. A name holds no newline.
        if let Some(job) = job {
            write!(out, "{{name=\"{}\"}}", job.replace('\\', "\\\\").replace('"', "\\\""))?;
        }
        if name.ends_with("_seconds") {
            writeln!(out, " {}.{:03}", value / 1000, (value % 1000).abs())?;
        } else {
            writeln!(out, " {value}")?;
        }
    }
    Ok(())
}
