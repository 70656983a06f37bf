//! Intervals: none too long, none too short, whatever the calendar clock does.

use rota::config::Overlap;
use rota::time::{Span, Uptime, Wall};

use super::Job;
use super::clock::Belief;
use super::debts::{Debt, STALLS};
use crate::world::{DEVICE_ID, Process, World};

/// By how much a stored time may be off.
const DRIFT: Span = Span::from_secs(62);

#[derive(Default)]
pub struct Ticks {
    /// The next run is due by then.
    due_by: Option<Uptime>,
    /// The two before, in this boot.
    starts: [Option<Uptime>; 2],
    /// When a long period began in true time, at the earliest and the latest, for as long as the
    /// record and every clock that was trusted since have been right.
    began: Option<(Wall, Wall)>,
}

impl Ticks {
    pub fn booted(&mut self) {
        *self = Self { began: self.began, ..Self::default() };
    }

    pub fn forget(&mut self) {
        self.began = None;
    }
}

impl Job {
    pub fn look_at_ticks(&mut self, period: Span, world: &World, clock: &Belief, is_busy: bool) {
        let (now, ticks) = (world.now, &mut self.every);
        if clock.may_trust && world.error != Span::ZERO {
            // The rest of a wait from an earlier boot is worked out anew.
            if ticks.began.take().is_some() && ticks.starts[1].is_none() {
                ticks.due_by = None;
            }
        }
        let was_watched = std::mem::replace(&mut self.was_watched, true);
        let first = now.uptime + period + STALLS + self.spec.jitter_offset(DEVICE_ID);
        let due_by = ticks.due_by.get_or_insert(first);
        if let Some((_, latest)) = ticks.began.filter(|_| clock.must_trust) {
            *due_by = now.uptime_at(latest + period + DRIFT).min(*due_by);
        }
        let is_unsaved = self.spec.is_rare() && !world.keeps_state();
        if is_unsaved || (is_busy && self.spec.overlap() == Overlap::Skip) {
            // A tick may be skipped now.
            *due_by = now.uptime + period + STALLS + self.spec.jitter_offset(DEVICE_ID);
            ticks.began.take_if(|&mut (began, _)| {
                is_unsaved || world.true_time() + DRIFT >= began + period
            });
        } else if *due_by <= now.uptime {
            let is_late = self.spec.is_rare() && (!was_watched || now.uptime - *due_by > STALLS);
            self.debt = Some(Debt { due: now.uptime, is_late, is_in_order: self.spec.is_rare() });
            *due_by = now.uptime + period;
            ticks.forget();
        }
    }

    /// When the runner must be awake for this job. A late run may be waiting `turns` for others.
    pub fn next_tick(&self, world: &World, clock: &Belief, turns: Span) -> Uptime {
        let due_by = self.every.due_by.unwrap_or(Uptime::MAX);
        if self.spec.is_rare() { clock.next_look(world).min(due_by + turns) } else { due_by }
    }

    pub fn tick_starts(&mut self, period: Span, world: &World, clock: &Belief, process: &Process) {
        let (now, ticks, name) = (world.now, &mut self.every, &process.job);
        // One may have been held up until just before the next.
        let earliest = ticks.starts[0].map_or(Uptime::ZERO, |start| start + period);
        assert!(now.uptime + STALLS >= earliest, "a burst of {name}");
        let earliest = ticks.began.map_or(Wall::ZERO, |(earliest, _)| earliest + period);
        assert!(world.true_time() + DRIFT >= earliest, "{name} ran before its period was over");
        ticks.starts = [ticks.starts[1], Some(now.uptime)];
        ticks.due_by = Some(now.uptime + period);
        let is_kept = self.spec.is_rare() && world.keeps_state() && clock.must_trust;
        let is_prompt = (now.wall - process.scheduled).abs() <= STALLS && world.error == Span::ZERO;
        ticks.began = (is_kept && is_prompt).then_some((process.scheduled, now.wall));
    }
}
