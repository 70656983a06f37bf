//! YAML to validated job specs.

pub mod queue_address;
