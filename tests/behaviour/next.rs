//! `rota next`.

use rota::schedule::parse_rfc3339;
use rota::time::Span;
use serde_json::{Value, json};

use crate::support::{Site, eventually};

const FROM: &str = "2027-03-27T12:00:00Z";

#[test]
fn every_recorded_schedule_gives_its_slots() {
    let site = Site::empty();
    let table = include_str!("../data/schedules.tsv");
    let rows: Vec<_> = table.lines().filter(|line| !line.starts_with('#')).collect();
    assert_eq!(rows.len(), 16);
    for row in rows {
        let [expression, zone, from, slots, _] = row.split('\t').collect::<Vec<_>>()[..] else {
            panic!("{row}");
        };
        let expected: Vec<_> = slots.split(' ').map(parse_rfc3339).collect();
        let count = expected.len().to_string();
        let output =
            site.rota(&["next", expression, "--tz", zone, "--from", from, "-n", &count, "--json"]);
        if slots == "error" {
            assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{row}");
            assert!(output.stderr.contains("use"), "{row}: {output:?}");
            continue;
        }
        let found: Vec<String> = serde_json::from_value(output.json()).unwrap();
        let found: Vec<_> = found.iter().map(|slot| parse_rfc3339(slot)).collect();
        assert!(!found.contains(&None));
        assert_eq!(found, expected, "{row}");
    }
}

#[test]
fn an_expression_is_in_the_configs_zone_or_else_the_devices() {
    let first =
        |site: &Site| site.ok(&["next", "@daily", "--from", FROM, "--json"]).json()[0].take();
    assert_eq!(first(&Site::new("timezone: Asia/Tokyo\njobs: {}\n")), "2027-03-28T00:00:00+09:00");
    assert_eq!(first(&Site::empty()), "2027-03-28T00:00:00Z");
    let broken = Site::new("jobs: [");
    assert_eq!(first(&broken), "2027-03-28T00:00:00Z");
    assert!(broken.ok(&["next", "@daily"]).stderr.contains("device's zone"));
}

#[test]
fn a_jobs_slots_are_in_its_zone_and_include_its_jitter() {
    let site = Site::new(
        "jobs:
           2 lights: {cron: 0 7 * * *, timezone: Asia/Tokyo, run: 'true'}
           spread: {cron: '@daily', jitter: 20h, run: 'true'}",
    );
    let next = |name, from: &str| site.ok(&["next", name, "--from", from, "-n2", "--json"]).json();
    let lights = json!(["2027-03-28T07:00:00+09:00", "2027-03-29T07:00:00+09:00"]);
    assert_eq!(next("2 lights", FROM), lights);
    let elsewhere = site.ok(&["next", "2 lights", "--from", FROM, "--tz", "UTC", "--json"]);
    assert_eq!(elsewhere.json()[0], "2027-03-27T22:00:00Z");

    // Today's slot is still to come, though the midnight that it belongs to is not.
    let spread = next("spread", "2027-03-27T00:00:00Z");
    let [today, tomorrow] = [0, 1].map(|index| spread[index].as_str().unwrap());
    assert!("2027-03-27T00:00:00Z" < today && today < "2027-03-27T20:00:00Z", "{today}");
    assert_eq!(tomorrow, today.replace("-27T", "-28T"));
    assert_eq!(next("spread", today)[0], tomorrow);
}

#[test]
fn jobs_without_a_calendar_say_when_they_run() {
    let site = Site::new(
        "jobs:
           often: {every: 10s, run: 'true'}
           worker: {start: always, run: 'true'}
           resting: {cron: '@daily', enabled: false, run: 'true'}",
    );
    let often = site.ok(&["next", "often", "--from", FROM, "-n", "2", "--json"]);
    assert_eq!(often.json(), json!(["2027-03-27T12:00:10Z", "2027-03-27T12:00:20Z"]));
    assert_eq!(site.ok(&["next", "worker"]).stdout, "kept running\n");
    assert_eq!(site.ok(&["next", "resting", "--json"]).json(), json!([]));
}

#[test]
fn mistakes_are_named() {
    let site = Site::new("jobs: {backup: {cron: '@daily', run: 'true'}}");
    for (arguments, message) in [
        (&["next", "bakup"][..], "did you mean `backup`?"),
        (&["next", "*/90 * * * *"], "`every: 90m`"),
        (&["next", "0 3 1"], "five fields"),
        (&["next", "@daily", "--tz", "Mars/Olympus"], "unknown time zone"),
        (&["next", "@daily", "--from", "2027-03-27T12:00:00"], "--from"),
        (&["next", "@daily", "-n", "many"], "whole number"),
    ] {
        let output = site.rota(arguments);
        assert!(output.code == 2 && output.stderr.contains(message), "{arguments:?}: {output:?}");
    }
    assert!(site.ok(&["next", "* 2 * * *"]).stderr.contains("sixty times"));
}

#[test]
fn a_live_runner_gives_next_and_plan_the_phase_of_a_period() {
    let site = Site::new("jobs: {daily: {every: 1d, run: 'true'}}");
    let time = |value: &Value| parse_rfc3339(value.as_str().unwrap()).unwrap();
    let is_supposed = |arguments: &[&str]| site.ok(arguments).stdout.contains("as if a runner");
    assert!(is_supposed(&["next", "daily"]) && is_supposed(&["plan"]));

    let _runner = site.start();
    let due = time(&site.job_when("daily", |job| job["next"].is_string())["next"]);
    // From then on, a period that began now would end later than the runner's.
    let later = due + Span::from_secs(3);
    eventually("time to pass", || (time(&site.status()["time"]) + Span::DAY > later).then_some(()));
    let slots = site.ok(&["next", "daily", "--json"]).json();
    assert!(time(&slots[0]) < later && time(&slots[1]) == time(&slots[0]) + Span::DAY, "{slots}");
    assert!(!is_supposed(&["next", "daily"]) && !is_supposed(&["plan"]));
    assert!(is_supposed(&["next", "daily", "--from", FROM]));
}
