//! Stories with one right ending each. The oracle watches them too.

mod clocks;
mod late_runs;
mod state;
mod supervision;

use rota::engine::{Cause, Job};
use rota::time::{Span, Wall};

use crate::device::{Boot, Device, Reads};
use crate::journal;

/// Day 1 is Monday, 2027-03-01, and the zone is UTC.
const DAY_0: Wall = Wall::from_secs(1_803_772_800);

/// From `DAY HH:MM:SS`, where the seconds may be left out.
fn at(time: &str) -> Wall {
    let numbers = time.split([' ', ':']).map(|number| number.parse::<i64>().unwrap());
    DAY_0 + Span::from_secs(numbers.zip([86_400, 3600, 60, 1]).map(|(n, unit)| n * unit).sum())
}

fn show(time: Wall) -> String {
    let seconds = (time - DAY_0).secs();
    let (day, hour, minute) = (seconds / 86_400, seconds / 3600 % 24, seconds / 60 % 60);
    format!("{day} {hour:02}:{minute:02}:{:02}", seconds % 60)
}

fn seconds(count: i64) -> Span {
    Span::from_secs(count)
}

/// A device that has just booted with a hardware clock, and has these lines under `jobs:`.
fn device(jobs: &str, time: &str) -> Device {
    let mut device = switched_off(jobs, at(time) - Boot::WITH_HARDWARE_CLOCK.downtime);
    device.reboot();
    device
}

fn switched_off(jobs: &str, time: Wall) -> Device {
    journal::open(journal::Mode::Keep);
    let mut device = Device::new(&config(jobs), time, 1);
    device.history = Some(Vec::new());
    device
}

fn config(jobs: &str) -> String {
    jobs.lines().fold("jobs:\n".into(), |text, line| text + "  " + line.trim() + "\n")
}

impl Device {
    fn until(&mut self, time: &str) {
        self.run_until(at(time));
    }

    /// Off from now until `back`, when it has no hardware clock.
    fn power_cut(&mut self, back: &str, reads: Wall, sync_after: Option<Span>) {
        let downtime = at(back) - self.world.true_time();
        self.next_boot = Boot { downtime, reads: Reads::Exactly(reads), sync_after };
        self.reboot();
    }

    /// The true time of each start of that job.
    fn starts(&self, job: &str) -> Vec<Wall> {
        let history = self.history.iter().flatten();
        let of_job = history.filter(|(_, process)| *process.job == *job && process.is_work());
        of_job.map(|&(time, _)| time).collect()
    }

    fn runs(&self, job: &str) -> Vec<String> {
        self.starts(job).into_iter().map(show).collect()
    }

    fn gaps(&self, job: &str) -> Vec<Span> {
        self.starts(job).windows(2).map(|pair| pair[1] - pair[0]).collect()
    }

    /// The jobs that have started since that true time, in order.
    fn order_since(&self, time: &str) -> Vec<&str> {
        let history = self.history.iter().flatten().filter(|(started, _)| *started >= at(time));
        history.filter(|(_, it)| it.cause != Cause::Hook).map(|(_, it)| &*it.job).collect()
    }

    fn job(&mut self, name: &str) -> (usize, &Job) {
        let position = self.engine().find(name).unwrap();
        (position, &self.engine().jobs()[position])
    }

    /// What `status` gives as the job's next start, by the device's clock.
    fn next(&mut self, job: &str) -> String {
        let position = self.job(job).0;
        show(self.engine().next_of(position).unwrap())
    }

    /// What `status` gives as the job's state and reason.
    fn status(&mut self, job: &str) -> String {
        let position = self.job(job).0;
        let (state, reason) = self.engine().state_of(position);
        let reason = reason.map(|reason| format!(": {}", reason.explain(&self.job(job).1.spec)));
        state.name().to_owned() + &reason.unwrap_or_default()
    }

    fn record(&self) -> String {
        String::from_utf8(self.world.flash.bytes("last-run").unwrap()).unwrap()
    }
}
