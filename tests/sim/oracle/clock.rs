//! Whether the runner may, and whether it must, trust the clock.

use rota::time::{Span, Uptime, Wall};

use crate::world::World;

const TEN_MINUTES: Uptime = Uptime::from_secs(600);

#[derive(Default)]
pub struct Belief {
    pub may_trust: bool,
    pub must_trust: bool,
    pub runner_started: Uptime,
    /// The latest that the clock has ever read, which no record can be beyond.
    highest: Wall,
    was_stepped: bool,
    has_proof: bool,
    knows_of_sync: bool,
    hardware_is_beyond_doubt: bool,
}

impl Belief {
    pub fn booted(&mut self) {
        *self = Self { highest: self.highest, ..Self::default() };
    }

    pub fn stepped(&mut self, world: &World, by: Span, is_seen: bool) {
        self.was_stepped = true;
        self.has_proof |= is_seen && by.abs() >= Span::SECOND && world.has_plausible_clock();
    }

    /// Returns whether there is news.
    pub fn look(&mut self, world: &World) -> bool {
        let before = (self.must_trust, self.knows_of_sync, self.hardware_is_beyond_doubt);
        let is_plausible = world.has_plausible_clock();
        self.knows_of_sync = world.is_synchronised;
        self.hardware_is_beyond_doubt |=
            world.has_hardware_clock && !self.was_stepped && world.now.wall >= self.highest;
        self.highest = self.highest.max(world.now.wall);
        self.has_proof |= is_plausible && (world.is_synchronised || self.hardware_is_beyond_doubt);
        self.must_trust = is_plausible && (self.has_proof || world.now.uptime >= TEN_MINUTES);
        self.may_trust =
            self.must_trust || (is_plausible && (self.was_stepped || world.has_hardware_clock));
        let is_unsure = self.may_trust && !self.must_trust;
        is_unsure || before != (self.must_trust, self.knows_of_sync, self.hardware_is_beyond_doubt)
    }

    /// It may be trusted for no better reason than the uptime.
    pub fn may_be_assumed(&self, world: &World) -> bool {
        !self.has_proof && world.now.uptime >= TEN_MINUTES
    }

    /// Only a step, which wakes the runner, can make an implausible clock good.
    pub fn may_be_awaited(&self, world: &World) -> bool {
        !self.must_trust && world.has_plausible_clock()
    }

    /// When a runner that waits for the clock must look at it again.
    pub fn next_look(&self, world: &World) -> Uptime {
        let waits = !self.may_trust && self.may_be_awaited(world);
        if waits { (world.now.uptime + Span::SECOND).min(TEN_MINUTES) } else { Uptime::MAX }
    }
}
