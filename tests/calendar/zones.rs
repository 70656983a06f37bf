//! Zone files, POSIX strings and RFC 3339.

use fastrand::Rng;
use rota::schedule::{Zone, ZoneSource, parse_rfc3339};
use rota::time::{Span, Wall};

use crate::mutation::{mutate, mutate_text, rounds};
use crate::{at, cron, zone, zone_file};

fn footer(file: &[u8]) -> &str {
    str::from_utf8(file.rsplit(|&byte| byte == b'\n').nth(1).unwrap()).unwrap()
}

#[track_caller]
fn assert_same_in(year: u16, one: &Zone, other: &Zone, name: &str) {
    for hour in 0..365 * 24 {
        let at = at(&format!("{year}-01-01T00:00:00Z")) + Span::HOUR.times(hour);
        assert_eq!(one.offset_at(at), other.offset_at(at), "{name} at {}", one.rfc3339(at));
    }
}

/// OpenWrt takes its strings from these footers.
#[test]
fn every_zone_loads_from_its_file_and_from_its_posix_string() {
    let table = String::from_utf8(zone_file("zone.tab")).unwrap();
    let rows = table.lines().filter(|line| !line.starts_with('#'));
    let names: Vec<_> = rows.map(|row| row.split('\t').nth(2).unwrap()).collect();
    assert!(names.len() > 300);
    for name in names {
        let string = format!("{}\n", footer(&zone_file(name)));
        let (file, posix) = (zone(name), Zone::new(&ZoneSource::Posix(string)).expect(name));
        for time in [at("2100-01-15T00:00:00Z"), at("2100-07-15T00:00:00Z")] {
            assert_eq!(file.offset_at(time), posix.offset_at(time), "{name}");
        }
    }
}

#[test]
fn a_string_with_no_dates_follows_the_places_that_use_it() {
    for (string, name) in [
        ("CET-1CEST", "Europe/Berlin"),
        ("GMT0BST", "Europe/London"),
        ("EET-2EEST", "Europe/Athens"),
        ("EST5EDT", "America/New_York"),
        ("AEST-10AEDT", "Australia/Sydney"),
        ("UTC", "Etc/UTC"),
    ] {
        assert_same_in(2025, &zone(string), &zone(name), string);
    }
}

#[test]
fn an_unknown_zone_is_an_error() {
    for text in ["", "Mars/Olympus", "CET", "XYZ3ABC", "CET-1CEST,M3.5.0", "UTC0\nCET-1"] {
        let error = Zone::new(&ZoneSource::Posix(text.into())).unwrap_err();
        assert!(error.contains("unknown time zone"), "{text}: {error}");
    }
}

/// The sample is the public-domain tz database's, compiled with `zic -b slim`.
#[test]
fn a_slim_file_agrees_with_the_systems() {
    let slim = Zone::new(&ZoneSource::File(include_bytes!("../data/Berlin.slim.tzif").into()));
    for year in [1995, 2025] {
        assert_same_in(year, slim.as_ref().unwrap(), &zone("Europe/Berlin"), "slim");
    }
}

#[test]
fn a_file_with_no_rule_keeps_its_last_offset() {
    let mut file = zone_file("Asia/Kathmandu");
    file.truncate(file.len() - footer(&file).len() - 1);
    file.push(b'\n');
    let zone = Zone::new(&ZoneSource::File(file)).unwrap();
    let slot = cron("@daily").next_after(at("2050-01-01T00:00:00Z"), &zone).unwrap();
    assert_eq!(zone.rfc3339(slot).to_string(), "2050-01-02T00:00:00+05:45");
}

#[test]
fn a_damaged_zone_is_refused_or_usable() {
    let file = include_bytes!("../data/Berlin.slim.tzif");
    let strings = ["CET-1CEST,M3.5.0,M10.5.0/3", "<-02>2<-01>,J60/-1,300/0:30:15", "UTC0"];
    let tokens = ["24", "-", "167", "365", ",", "/", ":", "<", ">", "99999999999", "\0\0", "\x7f"];
    let schedules = [cron("30 2 * * *"), cron("*/7 1 L 3,10 *")];
    for seed in 0..rounds(10_000) {
        let mut rng = Rng::with_seed(seed);
        let mut same_length = file.to_vec();
        same_length[rng.usize(..file.len())] = rng.u8(..);
        let source = match seed % 3 {
            0 => ZoneSource::File(mutate(&mut rng, file, &tokens)),
            1 => ZoneSource::File(same_length),
            _ => ZoneSource::Posix(mutate_text(&mut rng, &strings, &tokens)),
        };
        let Ok(zone) = Zone::new(&source) else { continue };
        let after = Wall::from_secs(rng.i64(0..1 << 31));
        for cron in schedules {
            assert!(cron.next_after(after, &zone).is_none_or(|slot| slot > after), "seed {seed}");
        }
    }
}

#[test]
fn rfc3339_spellings() {
    for text in [
        "2038-01-19T03:14:08Z",
        "2038-01-19t03:14:08.999z",
        "2038-01-19 08:59:08+05:45",
        "2038-01-18T23:44:08-0330",
    ] {
        assert_eq!(parse_rfc3339(text), Some(Wall::from_secs(1 << 31)), "{text}");
    }
    for text in [
        "2027-01-01",
        "2027-01-01T00:00:00",
        "2027-02-29T00:00:00Z",
        "2027-01-01T24:00:00Z",
        "2027-01-01T00:00:00.Z",
        "2027-01-01T00:00:00+24:00",
        "2027-01-01T00:00:00Z!",
        "2027-+1-01T00:00:00Z",
    ] {
        assert_eq!(parse_rfc3339(text), None, "{text}");
    }
}

#[test]
fn any_instant_that_is_read_can_be_written_and_read_again() {
    // Monrovia's offset had seconds in it until 1972.
    let zone = zone("Africa/Monrovia");
    let samples = ["1971-03-28T02:30:00+01:00", "2027-12-31T23:59:60.5Z"];
    for seed in 0..rounds(20_000) {
        let text = mutate_text(&mut Rng::with_seed(seed), &samples, &["0", "19", "-", ":", "é"]);
        if let Some(instant) = parse_rfc3339(&text).filter(|_| !text.starts_with(['0', '9'])) {
            assert_eq!(parse_rfc3339(&zone.rfc3339(instant).to_string()), Some(instant), "{text}");
        }
    }
}
