//! `rota plan`.

use rota::schedule::parse_rfc3339;
use rota::time::Span;

use crate::support::Site;

const FROM: &str = "2027-03-27T12:10:30Z";

fn plan(site: &Site, length: &str) -> String {
    let text = site.ok(&["plan", "--from", FROM, "--for", length]).stdout;
    assert!(text.is_ascii() && text.lines().all(|line| line.len() <= 80), "{text}");
    text
}

/// A job's marks and its number of runs.
#[track_caller]
fn row<'a>(plan: &'a str, name: &str) -> (&'a str, usize) {
    let line = plan.lines().find(|line| line.starts_with(&format!("{name} "))).expect(plan);
    let mut words = line.split_whitespace().skip(1);
    (words.next().unwrap(), words.next().unwrap().parse().unwrap())
}

#[test]
fn it_draws_starts_and_lists_what_collides() {
    let site = Site::new(
        "jobs:
           backup: {cron: 0 3 * * *, run: 'true'}
           dump: {cron: 30 0 3 * * *, run: 'true'}
           tokyo: {cron: 0 12 * * *, timezone: Asia/Tokyo, run: 'true'}
           alone: {cron: 5 3 * * *, run: 'true'}
           tick: {cron: '* * * * * *', run: 'true'}
           sensor: {every: 10ms, run: 'true'}
           daily: {every: 1d, run: 'true'}
           bridge: {start: always, run: 'true'}
           resting: {cron: 0 3 * * *, enabled: false, run: 'true'}",
    );
    let text = plan(&site, "24h");
    assert_eq!(row(&text, "backup"), (&*format!("{}|{}", ".".repeat(30), ".".repeat(18)), 1));
    let column = |pattern| text.lines().find_map(|line| line.find(pattern));
    assert_eq!(column("03:00"), column("|"));
    assert_eq!(row(&text, "tick"), (&*"#".repeat(49), 86_400));
    assert_eq!((row(&text, "sensor").1, row(&text, "daily").1), (8_640_001, 1));
    assert!(text.contains("(kept running)") && text.contains("(disabled)"), "{text}");
    assert!(
        text.ends_with("not counted.\n  Sun 03-28 03:00  3 jobs: backup, dump, tokyo\n"),
        "{text}"
    );
    assert!(plan(&site, "7d").contains("3 jobs, 7 times: backup"));
    assert!(plan(&site, "1h").contains("No collisions"));
}

#[test]
fn its_counts_are_those_of_next_through_jitter_and_a_change_of_zone() {
    let site = Site::new(
        "timezone: Europe/Berlin
defaults: {jitter: 7m}
jobs:
  gap: {cron: '15,45 2,3 * * *', run: 'true'}
  seconds: {cron: '*/7 */11 * * * *', run: 'true'}
  chatham: {cron: '*/5 * * * *', timezone: Pacific/Chatham, run: 'true'}",
    );
    for (length, span) in [("1h", Span::HOUR), ("1d", Span::DAY), ("9d", Span::DAY.times(9))] {
        let (text, until) = (plan(&site, length), parse_rfc3339(FROM).map(|from| from + span));
        for name in ["gap", "seconds", "chatham"] {
            let slots = site.ok(&["next", name, "--from", FROM, "-n", "12000", "--json"]).json();
            let slots = slots.as_array().unwrap().iter();
            let count = slots.filter(|slot| parse_rfc3339(slot.as_str().unwrap()) <= until).count();
            assert_eq!(row(&text, name).1, count, "{name} for {length}");
        }
    }
}

#[test]
fn a_full_table_of_long_names_fits_at_any_scale() {
    let job =
        |n| format!("  Küche {} {n}: {{cron: {} 4 * * *, run: 'true'}}\n", "x".repeat(50), n % 20);
    let site = Site::new(&format!("jobs:\n{}", (0..256).map(job).collect::<String>()));
    for length in ["1m", "48m", "5h", "2d", "30d", "366d"] {
        assert!(plan(&site, length).contains("xxx 255 "), "{length}");
    }
    assert!(plan(&site, "1d").ends_with("  ...\n"));
    for length in ["0", "2 years", "soon"] {
        assert_eq!(site.rota(&["plan", "--for", length]).code, 2, "{length}");
    }
}
