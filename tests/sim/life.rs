//! One device's life, all of it from one seed.

use fastrand::Rng;
use rota::time::{Span, Wall};

use crate::configs::{Config, Pace, one_in, pick};
use crate::device::{Blow, Boot, Device, Reads};
use crate::flash::{Health, Omission, damage};

const LONGEST_LIFE: Span = Span::DAY.times(365);
/// A life with frequent jobs ends here instead.
const MOST_WAKEUPS: u64 = 20_000;

const ZONES: [&str; 5] = [
    "UTC0",
    "CET-1CEST,M3.5.0,M10.5.0/3",
    "EST5EDT,M3.2.0,M11.1.0",
    "<+0545>-5:45",
    "<+1030>-10:30<+11>-11,M10.1.0,M4.1.0",
];

struct Life {
    device: Device,
    config: Config,
    rng: Rng,
    /// Its clock is right whenever the rules trust it, so that more is promised.
    is_honest: bool,
}

/// Panics when the device breaks a rule.
pub fn live(seed: u64, omission: Option<Omission>) -> Device {
    let mut rng = Rng::with_seed(seed);
    let paces = [Pace::Calm, Pace::Calm, Pace::Busy, Pace::FrequentOnly, Pace::Crowded];
    let pace = match pick(&mut rng, &paces) {
        _ if rng.bool() => Pace::RareOnly,
        Pace::Crowded if !one_in(&mut rng, 4) => Pace::Calm,
        pace => pace,
    };
    let config = Config::new(pace, &mut rng);
    log::debug!("the config is\n{}", config.text());
    // From 2027, or from shortly before the end of 32-bit time.
    let era = pick(&mut rng, &[1_800_000_000, 1_800_000_000, 2_130_000_000]);
    let born = Wall::from_secs(era + rng.i64(0..30_000_000));
    let mut device = Device::new(&config.text(), born, rng.u64(..));
    device.world.flash.is_ram = one_in(&mut rng, 12);
    device.world.flash.omission = omission;
    device.slowest_write = Span::from_millis(pick(&mut rng, &[0, 20, 800]));
    device.set_zone(pick(&mut rng, &ZONES));
    let calm = match pace {
        Pace::RareOnly | Pace::Calm => pick(&mut rng, &[20_000, 400_000]),
        _ => 8000,
    };
    let most_wakeups = if pace == Pace::Crowded { MOST_WAKEUPS / 40 } else { MOST_WAKEUPS };

    let mut life = Life { device, config, is_honest: one_in(&mut rng, 3), rng };
    life.reboot();
    while life.device.counts.served < LONGEST_LIFE && life.device.counts.wakeups < most_wakeups {
        life.wait(calm);
        life.happen();
    }
    life.device.stop_runner();
    life.device
}

impl Life {
    /// Short spans are about as likely as long ones.
    fn span(&mut self, most_seconds: i64) -> Span {
        let most = (most_seconds * 1000) >> pick(&mut self.rng, &[0, 0, 0, 2, 5, 9, 14]);
        Span::from_millis(self.rng.i64(1..=most.max(1)))
    }

    /// Often until just before or after something is due, where the faults are.
    fn wait(&mut self, most_seconds: i64) {
        let span = self.span(most_seconds);
        self.device.run_for(span);
        let deadline = self.device.runner.as_ref().and_then(|runner| runner.engine.deadline());
        let left = deadline.map_or(Span::MAX, |deadline| deadline - self.device.world.now.uptime);
        if left < Span::from_secs(most_seconds) && self.rng.bool() {
            match self.rng.u8(..4) {
                // What happens next comes in the same turn as the alarm.
                0 if self.device.world.processes.is_empty() => self.device.pass(left),
                _ => self.device.run_for(left + Span::from_millis(self.rng.i64(-3000..3000))),
            }
        }
    }

    fn plan_boot(&mut self) {
        let (downtime, stale, soon) = (self.span(200_000), self.span(200_000), self.span(90));
        let reads = match self.rng.u8(..8) {
            0..3 => Reads::Hardware(Span::ZERO),
            3 => Reads::Exactly(Wall::ZERO),
            4 if !self.is_honest => Reads::Hardware(Span::ZERO - stale),
            _ => Reads::Stale(stale),
        };
        let late =
            if self.is_honest || !one_in(&mut self.rng, 8) { Span::ZERO } else { self.span(9000) };
        // Waiting for `needs: [clock]` costs a wakeup every other second.
        let may_stay_offline = !self.is_honest && !self.config.text().contains("needs");
        let is_offline = may_stay_offline && one_in(&mut self.rng, 5);
        let sync_after = (!is_offline).then_some(soon + late);
        self.device.next_boot =
            Boot { downtime: downtime + Span::from_secs(20), reads, sync_after };
    }

    fn reboot(&mut self) {
        self.plan_boot();
        self.device.power_cycle();
        self.pause_then_start(30);
        self.plan_boot();
    }

    fn pause_then_start(&mut self, most_seconds: i64) {
        let span = self.span(most_seconds);
        self.device.run_for(span);
        self.device.start_runner();
    }

    /// Lets something go on for a while, with more happening meanwhile.
    fn meanwhile(&mut self, most_seconds: i64) {
        self.wait(most_seconds);
        if one_in(&mut self.rng, 3) {
            self.happen();
            self.wait(most_seconds);
        }
    }

    fn happen(&mut self) {
        let job = self.device.loaded.jobs[self.rng.usize(..self.device.loaded.jobs.len())].clone();
        match self.rng.u8(..24) {
            0..3 => self.reboot(),
            3..6 => self.light_fuse(),
            6 => {
                self.device.stop_runner();
                self.reboot();
            }
            7 => {
                self.device.stop_runner();
                self.pause_then_start(20_000);
            }
            8 | 9 => {
                self.device.kill_runner();
                self.pause_then_start(600);
            }
            10..13 if !self.is_honest => self.set_clock_wrong(),
            13 => {
                let span = self.span(200_000);
                self.device.suspend(span);
            }
            14 => self.device.set_zone(pick(&mut self.rng, &ZONES)),
            15..17 => {
                self.config.edit(&mut self.rng);
                self.device.edit_config(&self.config.text());
                self.device.sync_at.get_or_insert(self.device.world.now.uptime + Span::MINUTE);
            }
            17 => {
                let name = self.rng.bool().then_some(job.name());
                self.device.set_paused(name, true);
                self.meanwhile(100_000);
                self.device.set_paused(name, false);
            }
            18 | 19 => self.device.trigger(&job),
            20 => {
                self.device.set_health(pick(&mut self.rng, &[Health::ReadOnly, Health::Full]));
                self.meanwhile(200_000);
                self.device.set_health(Health::Sound);
            }
            21 => {
                self.device.note(format_args!("unplugged"));
                self.device.world.is_unplugged = true;
                self.meanwhile(300);
                self.device.note(format_args!("plugged in"));
                self.device.world.is_unplugged = false;
            }
            22 if one_in(&mut self.rng, 3) => self.spoil_record(),
            _ => {}
        }
    }

    /// The runner is killed, or the power cut, at some step of a write or between two actions.
    fn light_fuse(&mut self) {
        self.plan_boot();
        self.device.blow = pick(&mut self.rng, &[Blow::PowerCut, Blow::PowerCut, Blow::Kill]);
        if one_in(&mut self.rng, 3) {
            self.device.fuse = Some(self.rng.u32(..12));
        } else {
            self.device.world.flash.fuse = Some(self.rng.u32(..12));
        }
    }

    fn set_clock_wrong(&mut self) {
        let years = Span::DAY.times(365 * self.rng.i64(1..80));
        let size = match self.rng.u8(..8) {
            0 => years,
            _ => self.span(300_000),
        };
        self.device.step_clock(if self.rng.bool() { size } else { Span::ZERO - size });
        self.meanwhile(100_000);
        if size == years || self.rng.bool() {
            self.device.synchronise();
        }
    }

    fn spoil_record(&mut self) {
        self.device.kill_runner();
        let is_newer = one_in(&mut self.rng, 4);
        if is_newer {
            self.device.tamper_with_record(|bytes, _| *bytes = b"rota last-run 2\n?".into());
            self.reboot();
            self.wait(400_000);
            let record = self.device.world.flash.bytes("last-run");
            assert!(
                self.device.world.flash.is_ram || record.unwrap().ends_with(b"?"),
                "overwritten"
            );
            self.device.kill_runner();
        }
        self.device.tamper_with_record(
            |bytes, rng| {
                if is_newer { bytes.clear() } else { damage(bytes, rng) }
            },
        );
        if self.rng.bool() { self.reboot() } else { self.device.start_runner() }
    }
}
