//! Files that survive a power cut.

mod disk;
mod folder;
mod last_run;
mod ram;

pub use disk::{Disk, if_present, replace};
pub use folder::{Folder, create_durably, prepare_state_dir, read_bounded};
pub use last_run::{LAST_RUN_NAME, LastRun};
pub use ram::is_in_ram;
