//! The status for a person: 80 columns of ASCII, so that it reads on a serial console.

use std::fmt::{self, Display};
use std::io::{self, Write};

use crate::control::status::{JobStatus, LastStatus, Status};
use crate::limits::RECENT_OUTCOMES;
use crate::text::Printable;
use crate::time::Span;

const WIDTH: usize = 80;
/// A longer name gets a line of its own.
const WIDEST_NAME: usize = 19;

const RED: &str = "31";
const GREEN: &str = "32";
const YELLOW: &str = "33";
const PLAIN: &str = "";

pub struct Screen<'a> {
    pub out: &'a mut dyn Write,
    pub colour: bool,
    /// Unix seconds.
    pub now: i64,
}

impl Screen<'_> {
    pub fn show(&mut self, status: &Status, in_full: bool) -> io::Result<()> {
        self.paint(
            if status.state == "running" { GREEN } else { YELLOW },
            format_args!("rota is {}", status.state),
        )?;
        if let Some(pid) = status.pid {
            write!(self.out, " (pid {pid})")?;
        }
        writeln!(self.out, "; {}, clock {}", status.time, status.clock)?;
        for line in status.problems.iter().flat_map(|problem| problem.lines()) {
            self.wrap("! ", RED, line)?;
        }
        if status.lost_lines > 0 {
            self.wrap(
                "! ",
                YELLOW,
                &format!("the log was stuck, and lost {} lines", status.lost_lines),
            )?;
        }
        let names = status.jobs.iter().map(|job| job.name.chars().count());
        let width = names.filter(|&length| length <= WIDEST_NAME).fold(3, usize::max);
        writeln!(
            self.out,
            "\n{:width$} STATE    LAST              NEXT    RECENT       RUNS FAILS",
            "JOB"
        )?;
        for job in &status.jobs {
            self.row(job, width)?;
            self.remarks(job, in_full)?;
        }
        Ok(())
    }

    fn row(&mut self, job: &JobStatus, width: usize) -> io::Result<()> {
        write!(self.out, "{:width$}", job.name)?;
        if job.name.chars().count() > width {
            write!(self.out, "\n{:width$}", "")?;
        }
        let state_colour = match job.state.as_str() {
            "running" => GREEN,
            "backoff" => RED,
            "waiting" | "paused" | "stopping" => YELLOW,
            _ => PLAIN,
        };
        self.paint(state_colour, format_args!(" {:8}", job.state))?;
        let last = job.last.as_ref();
        let ago = last.map_or("-".into(), |last| {
            format!("{} {} ago", brief(last), roughly(self.now - last.started.unix))
        });
        self.paint(
            if last.is_some_and(has_failed) { RED } else { PLAIN },
            format_args!(" {ago:17}"),
        )?;
        let next =
            job.next.map_or("-".into(), |next| format!("in {}", roughly(next.unix - self.now)));
        write!(self.out, " {next:7} ")?;
        for outcome in &job.recent {
            let (colour, mark) = match outcome.as_str() {
                "success" => (GREEN, '.'),
                "skipped" => (YELLOW, '-'),
                "timeout" => (RED, 'T'),
                "interrupted" => (RED, 'I'),
                "overdue" => (RED, '!'),
                _ => (RED, 'X'),
            };
            self.paint(colour, format_args!("{mark}"))?;
        }
        let unused = RECENT_OUTCOMES.saturating_sub(job.recent.len());
        writeln!(self.out, "{:unused$} {:>6} {:>5}", "", short(job.runs), short(job.failures))
    }

    /// Why it is not running or has failed; `in_full` adds all else that is known.
    fn remarks(&mut self, job: &JobStatus, in_full: bool) -> io::Result<()> {
        if let Some(reason) = &job.reason {
            self.wrap("  ", PLAIN, reason)?;
        }
        if let Some(queue) = &job.queue {
            let counts = [(queue.waiting, "waiting"), (queue.held, "held"), (queue.dead, "dead")];
            let known =
                counts.iter().filter_map(|(count, what)| Some(format!("{} {what}, ", (*count)?)));
            let connection = if job.reason.as_ref() == Some(&queue.connection) {
                "not connected"
            } else {
                &queue.connection
            };
            self.wrap(
                "  ",
                PLAIN,
                &(known.fold(String::from("queue: "), |text, count| text + &count) + connection),
            )?;
        }
        if in_full {
            if !job.pids.is_empty() {
                self.wrap(
                    "  ",
                    PLAIN,
                    &job.pids.iter().fold("pids:".into(), |text, pid| format!("{text} {pid}")),
                )?;
            }
            if let Some(next) = job.next {
                writeln!(self.out, "  next: {next}")?;
            }
            writeln!(
                self.out,
                "  {} skipped; {} failed in a row",
                job.skips, job.failures_in_a_row
            )?;
        }
        let Some(last) = job.last.as_ref().filter(|last| in_full || has_failed(last)) else {
            return Ok(());
        };
        write!(
            self.out,
            "  last: {} at {}, took {}",
            last.outcome,
            last.started,
            Span::from_millis(last.duration_ms)
        )?;
        last.exit_code.map_or(Ok(()), |code| write!(self.out, ", exit {code}"))?;
        writeln!(self.out)?;
        for line in &last.output {
            let fits = line
                .char_indices()
                .nth(WIDTH - 4)
                .filter(|_| !in_full)
                .map_or(line.len(), |(at, _)| at);
            writeln!(self.out, "  | {}", line.get(..fits).unwrap_or_default())?;
        }
        Ok(())
    }

    /// Breaks `text` between words, with `margin` before each line.
    fn wrap(&mut self, margin: &str, colour: &str, text: &str) -> io::Result<()> {
        let mut column = 0;
        for word in text.split(' ') {
            let length = word.chars().count();
            if column > 0 && column + 1 + length > WIDTH {
                writeln!(self.out)?;
                column = 0;
            }
            let before = if column == 0 { margin } else { " " };
            self.paint(colour, format_args!("{before}{}", Printable(word.as_bytes())))?;
            column += before.len() + length;
        }
        writeln!(self.out)
    }

    fn paint(&mut self, colour: &str, text: fmt::Arguments<'_>) -> io::Result<()> {
        if self.colour && colour != PLAIN {
            write!(self.out, "\x1b[{colour}m{text}\x1b[0m")
        } else {
            self.out.write_fmt(text)
        }
    }
}

fn has_failed(last: &LastStatus) -> bool {
    last.outcome != "success"
}

fn brief(last: &LastStatus) -> impl Display {
    fmt::from_fn(|out| match (last.outcome.as_str(), last.exit_code) {
        ("success", _) => out.write_str("ok"),
        ("failure", Some(code)) => write!(out, "exit {code}"),
        ("interrupted", _) => out.write_str("cut off"),
        (outcome, _) => out.write_str(outcome),
    })
}

/// At most four characters, in a unit of which there are at least two.
fn roughly(seconds: i64) -> String {
    let units = [(365 * 86_400, 'y'), (86_400, 'd'), (3600, 'h'), (60, 'm')];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 2 * size).unwrap_or((1, 's'));
    format!("{}{unit}", (seconds.max(0) + size / 2) / size)
}

/// At most five characters.
fn short(count: u32) -> String {
    match count {
        ..100_000 => count.to_string(),
        100_000..10_000_000 => format!("{}k", count / 1000),
        _ => format!("{}M", count / 1_000_000),
    }
}
