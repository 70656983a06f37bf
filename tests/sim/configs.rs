//! Configs at random, as text.

use std::fmt::Write;

use fastrand::Rng;

pub fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

pub fn one_in(rng: &mut Rng, count: u32) -> bool {
    rng.u32(..count) == 0
}

/// How often the frequent jobs of a device run, which decides how long a life it can be given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pace {
    RareOnly,
    Calm,
    Busy,
    FrequentOnly,
    /// More processes are wanted than fit.
    Crowded,
}

pub struct Config {
    pace: Pace,
    settings: String,
    /// Name, timing, and the other keys.
    jobs: Vec<(String, String, String)>,
    /// A name is never used again: a job that comes back is a new one.
    names_used: u32,
}

impl Config {
    pub fn new(pace: Pace, rng: &mut Rng) -> Self {
        let mut config = Self { pace, settings: settings(rng), jobs: Vec::new(), names_used: 0 };
        (0..rng.u8(1..=6)).for_each(|_| config.add_job(rng));
        if pace == Pace::Crowded {
            let keys = "workers: 126, run: up-to 9000".into();
            config.jobs.push(("crowd".into(), "start: always".into(), keys));
        }
        config
    }

    pub fn edit(&mut self, rng: &mut Rng) {
        let job = rng.usize(..self.jobs.len());
        match rng.u8(..6) {
            _ if self.pace == Pace::Crowded => {}
            0 if self.jobs.len() < 8 => self.add_job(rng),
            1 if self.jobs.len() > 1 => _ = self.jobs.remove(job),
            2 => self.settings = settings(rng),
            3 => rng.shuffle(&mut self.jobs),
            change => {
                let (_, timing, keys) = &mut self.jobs[job];
                let is_rare;
                (*timing, is_rare) = match change {
                    4 => random_timing(self.pace, rng),
                    _ => (timing.clone(), false),
                };
                *keys = random_keys(timing, is_rare, rng);
            }
        }
    }

    fn add_job(&mut self, rng: &mut Rng) {
        self.names_used += 1;
        let (mut timing, is_rare) = random_timing(self.pace, rng);
        if self.pace == Pace::Crowded && timing.ends_with("always") {
            timing = "start: boot".into();
        }
        let keys = random_keys(&timing, is_rare, rng);
        self.jobs.push((format!("job{}", self.names_used), timing, keys));
    }

    pub fn text(&self) -> String {
        self.jobs.iter().fold(
            self.settings.clone() + "jobs:\n",
            |mut text, (name, timing, keys)| {
                writeln!(text, "  {name}: {{{timing}, {keys}}}").unwrap();
                text
            },
        )
    }
}

fn settings(rng: &mut Rng) -> String {
    let max_parallel = pick(rng, &[1, 2, 128, 128]);
    format!("max_parallel: {max_parallel}\ndrain: {}\n", pick(rng, &["0s", "30s", "5m"]))
}

/// With whether it is rare.
fn random_timing(pace: Pace, rng: &mut Rng) -> (String, bool) {
    let (minute, hour) = (pick(rng, &[0, 0, 30, 59]), pick(rng, &[0, 2, 2, 3, 7, 22]));
    let is_frequent = match pace {
        Pace::RareOnly => false,
        Pace::FrequentOnly => true,
        _ => one_in(rng, 3),
    };
    let timing = match rng.u8(..12) {
        0 => return (pick(rng, &["start: boot", "start: manual"]).into(), false),
        1 => return ("start: always".into(), false),
        _ if is_frequent && pace == Pace::Calm => {
            pick(rng, &["cron: '*/30 * * * *'", "cron: '*/20 9-17 * * 1-5'", "every: 45m"]).into()
        }
        _ if is_frequent => pick(
            rng,
            &["cron: '* * * * *'", "cron: '*/20 * 1-22 * * *'", "every: 20s", "every: 5m"],
        )
        .into(),
        2..=4 => format!("every: {}", pick(rng, &["1h", "6h", "1d", "1d", "7d"])),
        5 => format!("cron: '{minute} {} * * *'", pick(rng, &["*", "*/2", "1-4"])),
        6 => format!("cron: '{minute} {hour} * * {}'", pick(rng, &["0", "1-5"])),
        _ => format!("cron: '{minute} {hour} * * *'"),
    };
    (timing, !is_frequent)
}

fn random_keys(timing: &str, is_rare: bool, rng: &mut Rng) -> String {
    let (is_cron, is_worker) = (timing.starts_with("cron"), timing.ends_with("always"));
    let is_scheduled = is_cron || timing.starts_with("every") || timing.ends_with("boot");
    let tasks = ["true", "up-to 30", "up-to 30 flaky", "up-to 900 flaky", "up-to 20000 stubborn"];
    let workers = ["forever", "forever stubborn", "up-to 90000 flaky", "forever check-sensor"];
    let reboots = is_rare && one_in(rng, 12);
    let run =
        if reboots { "reboot" } else { pick(rng, if is_worker { &workers[..] } else { &tasks }) };
    let mut keys = format!("run: {run}");
    let options: [(&str, bool, u32, &[&str]); 18] = [
        ("if", true, 6, &["decide"]),
        ("needs", true, 8, &["network", "network", "clock", "[clock, network]"]),
        ("overlap", !is_worker, 4, &["queue", "allow"]),
        ("lock", !is_worker, 4, &["a", "a", "b"]),
        ("timeout", !is_worker, 3, &["10s", "10m"]),
        ("grace", true, 4, &["0s", "1s", "8s"]),
        ("retries", !is_worker, 4, &["1", "5"]),
        ("backoff", true, 4, &["3s", "10m"]),
        ("workers", is_worker, 2, &["2", "4"]),
        ("max_age", is_worker, 3, &["7h", "2d"]),
        ("catch_up", is_cron, 2, &["0s", "1h", "1d", "1d"]),
        ("reapply", is_cron && !reboots, 5, &["true"]),
        ("rerun", is_rare && !reboots, 4, &["true"]),
        ("clock", is_cron, 8, &["any"]),
        ("expect", true, 8, &["5h", "2d"]),
        ("jitter", is_scheduled, 5, &["30s", "12h"]),
        ("on_failure", true, 4, &["decide"]),
        ("enabled", true, 20, &["false"]),
    ];
    for (key, applies, rarity, values) in options {
        if applies && one_in(rng, rarity) {
            write!(keys, ", {key}: {}", pick(rng, values)).unwrap();
        }
    }
    keys
}
