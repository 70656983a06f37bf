//! What is known of a job's past. For a rare job this is what flash holds.

use heapless::Vec;
use serde::{Deserialize, Serialize};

use super::Verdict;
use crate::limits::RECORDED_SLOTS;
use crate::time::{Span, Wall};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Record {
    /// A fingerprint of the timing that `since` belongs to.
    pub timing: u32,
    /// Cron: no slot up to here counts as missed. `every`: when the present period began.
    pub since: Option<Wall>,
    /// The slot last claimed, then later ones that a correction of the clock displaced, in order.
    pub slots: Vec<Wall, RECORDED_SLOTS>,
    /// A run that was claimed and has not been seen to end.
    pub in_hand: Option<InHand>,
    pub last: Option<Verdict>,
    /// Failures since the last success.
    pub streak: u32,
    /// The last success or alarm, from which `expect` counts.
    pub heard: Option<Wall>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InHand {
    pub scheduled: Wall,
    pub started: Wall,
}

impl Record {
    /// Whether `slot` is a recorded one, or at most `guard` before it.
    pub(super) fn refuses(&self, slot: Wall, guard: Span) -> bool {
        self.slots.iter().any(|&recorded| (recorded - guard..=recorded).contains(&slot))
    }

    /// A frequent job keeps no displaced slot, which would leave a hole in its schedule hours later.
    pub(super) fn claim(&mut self, slot: Wall, is_rare: bool) {
        self.slots.retain(|&recorded| is_rare && recorded > slot);
        // The furthest in the future is the likeliest to come from a wrong date.
        self.slots.truncate(RECORDED_SLOTS - 1);
        let _ = self.slots.insert(0, slot);
        self.since = Some(slot);
    }

    /// The last time the clock was seen to read.
    pub(super) fn newest(&self) -> Option<Wall> {
        let started = self.in_hand.map(|run| run.started).or(self.last.map(|last| last.started));
        self.slots.first().copied().max(started)
    }
}
