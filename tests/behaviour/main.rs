//! Tests of the real binary, a module per behaviour.

mod check;
mod command_line;
mod config_errors;
mod config_fuzz;
mod cron_docs;
mod import;
mod next;
mod plan;
mod registry;
mod saved_files;
mod support;
