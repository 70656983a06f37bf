//! YAML to validated job specs.

mod environment;
pub mod hints;
pub mod keys;
pub mod queue_address;
mod settings;
mod spec;

pub use environment::Environment;
pub use keys::Key;
pub use settings::{LogTarget, Setting, Settings};
pub use spec::{ClockRule, Command, Feed, JobSpec, Need, Overlap, Take, Texts, Timing};
