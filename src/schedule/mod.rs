//! Cron expressions and time zones.

mod cron;
mod field;
mod rfc3339;
mod slots;
mod words;
mod zone;

pub use cron::Cron;
pub use field::{Field, Values};
pub use rfc3339::{parse_rfc3339, rfc3339_at_offset};
pub use zone::{Zone, ZoneSource, Zones};
