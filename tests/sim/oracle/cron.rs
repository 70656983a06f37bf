//! Cron slots: which may run, which must, and which never again.

use std::collections::{BTreeMap, BTreeSet};

use rota::config::{ClockRule, JobSpec, Timing};
use rota::engine::Cause;
use rota::schedule::{Cron, Zone};
use rota::time::{Span, Uptime, Wall};

use super::Job;
use super::clock::Belief;
use super::debts::{Debt, STALLS};
use crate::world::{DEVICE_ID, Process, World};

/// Longer than any gap between the slots of a simulated job.
const LOOK_BACK: Span = Span::DAY.times(9);
const ON_TIME: Span = Span::from_secs(10);

/// All times are without the job's jitter.
#[derive(Default)]
pub struct Slots {
    /// The slots before and after the present.
    around: Option<(Wall, Wall)>,
    /// The latest slot, once it has been judged.
    judged: Option<Wall>,
    /// Slots that were the latest at a time when they could run, by that time with its jitter.
    permitted: BTreeMap<Wall, Wall>,
    maybe_recorded: BTreeSet<Wall>,
    spent: Vec<Spent>,
    /// No slot up to here need count as missed.
    horizon: Wall,
    /// That the job was loaded before `horizon` is known in RAM, and also on flash.
    pub is_remembered: bool,
    is_on_record: bool,
    reapplies_allowed: u32,
    was_held: bool,
    /// The runner has gone to sleep with an eye on the job.
    pub is_planned: bool,
}

/// A slot that has run, for as long as the rules keep it on record.
struct Spent {
    slot: Wall,
    /// The job's next slot, which may take its place.
    until: Wall,
    is_durable: bool,
    times_displaced: u32,
}

fn guard(spec: &JobSpec) -> Span {
    if spec.is_rare() { Span::HOUR.times(3) } else { Span::MINUTE }
}

impl Slots {
    pub fn booted(&mut self, world: &World) {
        self.spent.retain(|spent| spent.is_durable);
        self.displace(world.now.wall);
        self.is_remembered = self.is_on_record;
        self.reapplies_allowed = 0;
    }

    pub fn stepped(&mut self, world: &World, spec: &JobSpec, by: Span, corrects_a_guess: bool) {
        self.reapplies_allowed += u32::from(corrects_a_guess);
        if by < Span::ZERO {
            let present = world.now.wall - spec.jitter_offset(DEVICE_ID);
            self.spent
                .retain(|spent| spec.is_rare() || present >= spent.slot - Span::SECOND.times(50));
            self.displace(present);
        }
    }

    /// Three displaced slots are kept.
    fn displace(&mut self, present: Wall) {
        self.spent.retain_mut(|spent| {
            spent.times_displaced += u32::from(present < spent.slot + Span::DAY);
            spent.times_displaced <= 3
        });
    }

    pub fn record_lost(&mut self) {
        self.spent.clear();
        (self.is_remembered, self.is_on_record) = (false, false);
    }

    pub fn changed(&mut self, before: &JobSpec, after: &JobSpec) {
        if before.jitter() != after.jitter() {
            // To the job, more jitter is a step back.
            self.spent.retain(|_| after.is_rare());
            self.displace(Wall::ZERO);
        }
        if !matches!((before.timing(), after.timing()), (Timing::Cron(a), Timing::Cron(b)) if a == b)
        {
            self.spent.clear();
            (self.is_remembered, self.is_on_record) = (false, false);
        }
    }

    /// No slot of the new zone's past counts as missed.
    pub fn zone_changed(&mut self, world: &World) {
        self.horizon = self.horizon.max(world.now.wall);
    }

    pub fn reloaded(&mut self, spec: &JobSpec, zone: &Zone, is_first_of_boot: bool) {
        let Timing::Cron(cron) = spec.timing() else { return };
        self.around = None;
        self.reapplies_allowed += u32::from(is_first_of_boot);
        for spent in &mut self.spent {
            spent.until = spent.until.min(cron.next_after(spent.slot, zone).unwrap());
        }
    }

    fn find(&mut self, cron: &Cron, zone: &Zone, present: Wall) -> (Wall, Wall) {
        let next = || cron.next_after(present, zone).unwrap();
        *self.around.insert(match self.around {
            Some((latest, next)) if (latest..next).contains(&present) => (latest, next),
            Some((_, latest)) if (latest..latest + Span::SECOND).contains(&present) => {
                (latest, next())
            }
            _ => (cron.latest_between(present - LOOK_BACK, present, zone).unwrap(), next()),
        })
    }

    fn may_refuse(&self, slot: Wall, spec: &JobSpec) -> bool {
        self.maybe_recorded.range(slot..=slot + guard(spec)).next().is_some()
    }

    fn must_refuse(&self, slot: Wall, spec: &JobSpec) -> bool {
        self.spent.iter().any(|spent| (spent.slot - guard(spec)..=spent.slot).contains(&slot))
    }
}

impl Job {
    /// Returns whether a slot that has run has come round again.
    pub fn look_at_slots(
        &mut self,
        cron: &Cron,
        world: &World,
        zone: &Zone,
        clock: &Belief,
    ) -> bool {
        let (spec, slots) = (&self.spec, &mut self.cron);
        let waits = cron.needs_calendar() && spec.clock() == ClockRule::Trusted;
        let is_watched = clock.must_trust || !waits;
        let was_watched = std::mem::replace(&mut self.was_watched, is_watched);
        slots.is_planned &= was_watched;
        let was_held = std::mem::replace(&mut slots.was_held, !is_watched);
        if waits && !clock.may_trust {
            return false;
        }
        let jitter = spec.jitter_offset(DEVICE_ID);
        let present = world.now.wall - jitter;
        let (slot, _) = slots.find(cron, zone, present);
        let (age, is_new) = (present - slot, slots.judged.replace(slot) != Some(slot));
        slots.spent.retain(|spent| present < spent.until);
        let horizon = slots.horizon;
        slots.horizon = horizon.max(present);
        if was_watched && !is_new {
            return false;
        }

        let wait = if was_held { world.now.uptime - clock.runner_started } else { Span::ZERO };
        let is_on_time = slots.is_planned && age <= STALLS;
        let is_missed = slots.is_remembered && slot > horizon;
        let may_catch_up = age + STALLS <= spec.catch_up() || spec.reapply();
        let is_promised =
            !slots.may_refuse(slot, spec) && (is_on_time || (is_missed && may_catch_up));
        if is_watched && (is_promised || (self.awaits_boot_run && spec.reapply())) {
            let is_in_order = !is_on_time || spec.reapply();
            self.debt = Some(Debt { due: world.now.uptime, is_late: !is_on_time, is_in_order });
        }
        if let Some(debt) = self.debt.as_mut().filter(|_| !is_on_time) {
            // This slot may have taken the place of one that was waiting.
            (debt.is_late, debt.is_in_order) = (true, true);
        }
        // One that was only maybe watched may have had its run already.
        self.awaits_boot_run = false;
        if spec.reapply() || age <= spec.catch_up().max(ON_TIME) + wait {
            slots.permitted.insert(slot + jitter, slot);
            slots.maybe_recorded.insert(slot);
        }
        if is_watched && !slots.is_remembered {
            slots.is_remembered = true;
            slots.is_on_record = false;
        }
        is_new && slots.must_refuse(slot, spec)
    }

    /// When the runner must be awake for this job.
    pub fn next_slot(&self, cron: &Cron, world: &World, clock: &Belief) -> Uptime {
        match self.cron.around {
            Some((_, next)) if self.was_watched && !self.cron.may_refuse(next, &self.spec) => {
                // A smaller step than this passes for noise in reading the clocks.
                world.now.uptime_at(next + self.spec.jitter_offset(DEVICE_ID))
                    + Span::from_millis(2)
            }
            _ if cron.needs_calendar() && !self.was_watched => clock.next_look(world),
            _ => Uptime::MAX,
        }
    }

    pub fn slot_starts(&mut self, cron: &Cron, world: &World, zone: &Zone, process: &Process) {
        let (spec, slots) = (&self.spec, &mut self.cron);
        let what = || format!("{} for {}", spec.name(), zone.rfc3339(process.scheduled));
        let Some(&slot) = slots.permitted.get(&process.scheduled) else {
            panic!("{} is no slot, is too late, or came on a doubtful clock", what());
        };
        assert!(process.scheduled <= world.now.wall + Span::SECOND, "{} ran early", what());
        // The key may have been taken out while the run waited.
        let reapplies = spec.reapply() || process.cause == Cause::Reapply;
        if slots.must_refuse(slot, spec) {
            let allowed = slots.reapplies_allowed.checked_sub(1).filter(|_| reapplies);
            slots.reapplies_allowed =
                allowed.unwrap_or_else(|| panic!("a slot ran twice: {}", what()));
            return;
        }
        if spec.is_rare() && !world.keeps_state() && !reapplies {
            let is_sound = world.is_synchronised
                || world.has_hardware_clock
                || world.now.uptime >= Uptime::ZERO + Span::HOUR;
            assert!(is_sound && process.cause == Cause::OnTime, "{} ran with no record", what());
        }
        let is_durable = spec.is_rare() && world.keeps_state();
        // A slot that is reapplied need not be the one on record.
        if process.cause != Cause::Reapply {
            let until = cron.next_after(slot, zone).unwrap();
            slots.spent.push(Spent { slot, until, is_durable, times_displaced: 0 });
            if is_durable || !spec.is_rare() {
                slots.maybe_recorded.retain(|&other| other >= slot);
                slots.horizon = world.now.wall - spec.jitter_offset(DEVICE_ID);
                slots.horizon = slots.horizon.max(slot);
            }
        }
        slots.is_on_record |= is_durable;
        // Of slots that were missed, one runs.
        slots.permitted.retain(|_, other| *other >= slot);
        slots.maybe_recorded.insert(slot);
    }
}
