//! What runs when: time and events in, actions and the next deadline out.

mod backoff;
mod outcome;

pub use backoff::backoff;
pub use outcome::{Exit, Fault, Pid};
