//! YAML to validated job specs.

mod draft;
mod effective;
mod environment;
mod file;
pub mod hints;
mod job;
pub mod keys;
mod names;
mod problems;
pub mod queue_address;
mod registry;
mod settings;
mod spec;
mod terms;
pub mod values;
mod writer;
mod yaml;

pub use draft::Draft;
pub use effective::Shown;
pub use environment::Environment;
pub use file::{Config, parse};
pub use job::Reader;
pub use keys::Key;
pub use registry::Registry;
pub use settings::{LogTarget, Setting, Settings};
pub use spec::JobSpec;
pub use terms::{ClockRule, Command, Feed, Need, Overlap, Take, Texts, Timing};
pub use writer::Scalar;
