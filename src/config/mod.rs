//! YAML to validated job specs.
