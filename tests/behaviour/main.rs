//! Tests of the real binary, a module per behaviour.

mod alarms;
mod check;
mod command_line;
mod config_errors;
mod config_fuzz;
mod control;
mod cron_docs;
mod device_layout;
mod faults;
mod import;
mod install;
mod last_good_config;
mod next;
mod output;
mod permissions;
mod plan;
mod processes;
mod real_crons;
mod registry;
mod saved_files;
mod scheduling;
mod status;
mod support;
mod tina4_docs;
mod users;
mod workers;
