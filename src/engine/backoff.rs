//! How long to wait before trying again.

use fastrand::Rng;

use crate::limits::FIRST_BACKOFF;
use crate::time::Span;

/// The wait after `failures` in a row: doubled each time up to `cap`, less up to a fifth at random
/// so that devices which failed together do not retry together.
pub fn backoff(failures: u32, cap: Span, rng: &mut Rng) -> Span {
    let doublings = failures.saturating_sub(1).min(32);
    let full = FIRST_BACKOFF.times(1 << doublings).min(cap).micros().max(0);
    Span::from_micros(full - full / 5000 * i64::from(rng.u32(0..=1000)))
}
