//! Seeded tests of the pure code that reads schedules, zones and crontabs.

mod crontabs;
mod expressions;
mod mutation;
mod slots;
mod zones;

use rota::schedule::{Cron, Zone, ZoneSource, parse_rfc3339};
use rota::time::Wall;

fn zone_file(name: &str) -> Vec<u8> {
    std::fs::read(format!("/usr/share/zoneinfo/{name}")).expect("these tests need tzdata")
}

/// A name if it starts with a region, otherwise a POSIX string.
#[track_caller]
fn zone(name: &str) -> Zone {
    let is_name = name.contains('/') && !name.contains(',');
    let source =
        if is_name { ZoneSource::File(zone_file(name)) } else { ZoneSource::Posix(name.into()) };
    Zone::new(&source).unwrap()
}

#[track_caller]
fn cron(expression: &str) -> Cron {
    Cron::parse(expression).unwrap_or_else(|error| panic!("{expression}: {error}"))
}

#[track_caller]
fn at(text: &str) -> Wall {
    parse_rfc3339(text).unwrap()
}
