//! Every write to flash has a reason, and a rare run is the reason for two.

use rota::config::JobSpec;
use rota::engine::RunId;
use rota::time::Uptime;

use super::Oracle;
use super::debts::STALLS;
use crate::world::World;

#[derive(Default)]
pub struct Writes {
    pub seen: u32,
    /// Earned by the starts and ends of rare runs in this turn.
    pub for_runs: u32,
    /// Earned by a start, a reload, or news of the clock or the flash.
    pub for_news: u32,
    /// One a boot, for when a hardware clock gets past the newest record, which does not show.
    pub for_hardware: u32,
    pub has_had_rare_jobs: bool,
    pub rare_runs: Vec<RunId>,
    /// When the recent writes were made that only an alarm of `expect` can account for.
    pub alarms: Vec<Uptime>,
}

impl Oracle {
    pub(super) fn check_writes(&mut self, world: &World) {
        let (writes, now) = (&mut self.writes, world.now.uptime);
        let made = world.flash.writes - std::mem::replace(&mut writes.seen, world.flash.writes);
        let mut excess = made.saturating_sub(std::mem::take(&mut writes.for_runs));
        if excess == 0 {
            return;
        }
        let specs = self.jobs.iter().map(|job| &job.spec).filter(|spec| spec.is_rare());
        let limits = Vec::from_iter(specs.filter_map(JobSpec::expect));
        writes.alarms.retain(|&at| limits.iter().all(|&limit| now + STALLS < at + limit));
        for allowance in [&mut writes.for_news, &mut writes.for_hardware] {
            let used = excess.min(*allowance);
            (*allowance, excess) = (*allowance - used, excess - used);
        }
        if world.keeps_state() {
            writes.alarms.extend(std::iter::repeat_n(now, excess as usize));
        }
        assert!(
            writes.alarms.len() <= limits.len(),
            "a write to flash that no rare run accounts for"
        );
    }
}
