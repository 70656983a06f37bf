//! Slots, against a cron that wakes every minute and looks at the clock.

use fastrand::Rng;
use rota::schedule::{Cron, Zone};
use rota::time::{Span, Wall};
use tz::UtcDateTime;

use crate::mutation::rounds;
use crate::{at, cron, zone};

/// A zone, and a day on which its clocks change.
const CHANGES: &[(&str, &str)] = &[
    ("Europe/London", "2025-03-30"),
    ("Europe/London", "2025-10-26"),
    ("Europe/Dublin", "2024-10-27"),
    ("America/New_York", "2024-11-03"),
    ("America/St_Johns", "2006-10-29"), // back over midnight, at 00:01
    ("America/Sao_Paulo", "2017-10-15"), // midnight is skipped
    ("America/Sao_Paulo", "2018-02-18"), // the last hour of a day is repeated
    ("America/Havana", "2024-11-03"),   // midnight is repeated
    ("Australia/Lord_Howe", "2024-10-05"), // half an hour
    ("Australia/Lord_Howe", "2025-04-05"),
    ("Antarctica/Troll", "2024-10-27"),  // two hours
    ("Pacific/Apia", "2011-12-30"),      // a whole day is skipped
    ("Pacific/Kwajalein", "1969-09-30"), // 23 hours are repeated
    ("Asia/Kathmandu", "1985-12-31"),    // 15 minutes, over the new year
    ("<-02>2<-01>,M3.5.0/-1,M10.5.0/0", "2027-03-28"),
    ("AAA0BBB-13,J59,J62", "2028-03-01"), // both ways within days, around 29 February
];

/// A field as text, with the values that it stands for worked out independently.
struct Field {
    text: String,
    values: Vec<u8>,
}

impl Field {
    fn random(rng: &mut Rng, first: u8, last: u8, near: u8, stars_in_ten: u8) -> Self {
        let all = || first..=last;
        if rng.u8(..10) < stars_in_ten {
            let step = if rng.bool() { 1 } else { rng.usize(2..=all().len()) };
            return Self { text: format!("*/{step}"), values: all().step_by(step).collect() };
        }
        let (mut items, mut values) = (Vec::new(), Vec::new());
        for _ in 0..rng.u8(1..4) {
            let start = if rng.bool() { near } else { rng.u8(all()) };
            let end = if rng.bool() { start } else { rng.u8(all()) };
            let step = rng.usize(1..4);
            let mut run: Vec<u8> = all().cycle().skip((start - first).into()).take(60).collect();
            run.truncate(run.iter().position(|&value| value == end).unwrap() + 1);
            values.extend(run.into_iter().step_by(step));
            items.push(format!("{start}-{end}/{step}"));
        }
        Self { text: items.join(","), values }
    }

    fn is_star(&self) -> bool {
        self.text.starts_with('*')
    }
}

struct Line([Field; 5]);

impl Line {
    fn random(rng: &mut Rng, near: UtcDateTime) -> Self {
        let hour = (near.hour() + 23 + rng.u8(..3)) % 24;
        Self([
            Field::random(rng, 0, 59, near.minute(), 3),
            Field::random(rng, 0, 23, hour, 3),
            Field::random(rng, 1, 31, near.month_day(), 7),
            Field::random(rng, 1, 12, near.month(), 8),
            Field::random(rng, 0, 6, near.week_day(), 7),
        ])
    }

    fn text(&self) -> String {
        self.0.each_ref().map(|field| field.text.as_str()).join(" ")
    }

    fn matches(&self, local: i64) -> bool {
        let [minute, hour, day, month, weekday] = &self.0;
        let time = UtcDateTime::from_timespec(local, 0).unwrap();
        let on_day = day.values.contains(&time.month_day());
        let on_weekday = weekday.values.contains(&time.week_day());
        let both = day.is_star() || weekday.is_star();
        (if both { on_day && on_weekday } else { on_day || on_weekday })
            && month.values.contains(&time.month())
            && hour.values.contains(&time.hour())
            && minute.values.contains(&time.minute())
    }

    /// `clock` has each minute, and the local time then.
    fn scan(&self, clock: &[(Wall, i64)]) -> Vec<Wall> {
        let follows_the_clock = self.0[0].is_star() || self.0[1].is_star();
        let mut highest = clock[0].1;
        let mut is_due = |local: i64| {
            let mut unseen = (highest + 60..=local).step_by(60);
            highest = highest.max(local);
            if follows_the_clock { self.matches(local) } else { unseen.any(|t| self.matches(t)) }
        };
        clock[1..].iter().filter(|(_, local)| is_due(*local)).map(|&(at, _)| at).collect()
    }
}

#[test]
fn slots_around_zone_changes_are_those_of_a_minute_by_minute_scan() {
    let mut compared = 0;
    for (index, (name, day)) in CHANGES.iter().enumerate() {
        let zone = zone(name);
        let start = at(&format!("{day}T00:00:00Z")) - Span::DAY.times(7);
        let minutes = (0..14 * 1440).map(|minute| start + Span::MINUTE.times(minute));
        let clock: Vec<_> = minutes.map(|at| (at, (at + zone.offset_at(at)).secs())).collect();
        let change = clock.windows(2).find(|pair| pair[1].1 - pair[0].1 != 60).expect(name);
        let near = UtcDateTime::from_timespec(change[0].1 + 60, 0).unwrap();
        let end = clock.last().unwrap().0;

        for seed in 0..rounds(20_000) / 1000 {
            let mut rng = Rng::with_seed(seed * 100 + index as u64);
            let line = Line::random(&mut rng, near);
            let expected = line.scan(&clock);
            let context = format!("`{}` in {name} around {day}", line.text());
            let Ok(cron) = Cron::parse(&line.text()) else {
                assert!(expected.is_empty(), "{context}");
                continue;
            };
            let next = |after: &Wall| cron.next_after(*after, &zone).filter(|&slot| slot <= end);
            let found: Vec<_> = std::iter::successors(next(&start), next).collect();
            assert_eq!(found, expected, "{context}");
            compared += expected.len();
            let mut by_minute = Vec::new();
            cron.each_minute(start, end, &zone, &mut |minute, seconds| {
                by_minute
                    .extend(seconds.iter().map(|second| minute + Span::from_secs(second.into())));
            });
            assert_eq!(by_minute, expected, "{context}");

            for _ in 0..40 {
                let mut instant = || match rng.u8(..3) {
                    0 => change[1].0 + Span::from_millis(rng.i64(-2000..2000)),
                    1 => change[1].0 + Span::from_secs(rng.i64(-9000..9000)),
                    _ => Wall::from_micros(rng.i64(start.micros()..end.micros())),
                };
                let (after, until) = (instant(), instant());
                let mut later = expected.iter().copied().filter(|&slot| slot > after);
                assert_eq!(next(&after), later.clone().next(), "{context} after {after:?}");
                let latest = later.rfind(|&slot| slot <= until);
                assert_eq!(cron.latest_between(after, until, &zone), latest, "{context}");
            }
        }
    }
    assert!(compared > 50_000, "only {compared} slots were compared");
}

#[test]
fn distant_and_awkward_slots() {
    for (expression, name, after, expected) in [
        ("0 0 29 2 */7", "UTC", "2088-03-01T00:00:00Z", "2128-02-29T00:00:00Z"),
        ("0 0 L 2 *", "UTC", "2099-03-01T00:00:00Z", "2100-02-28T00:00:00Z"),
        ("0 0 30 2 mon", "UTC", "2027-03-01T00:00:00Z", "2028-02-07T00:00:00Z"),
        ("30 2 28 3 *", "Europe/Berlin", "2026-04-01T00:00:00Z", "2027-03-28T03:00:00+02:00"),
        ("30 2 31 10 *", "Europe/Berlin", "2027-01-01T00:00:00Z", "2027-10-31T02:30:00+02:00"),
        ("* 30 2 * * *", "Europe/Berlin", "2027-10-31T00:30:59Z", "2027-11-01T02:30:00+01:00"),
        ("* * * * * *", "Europe/Berlin", "2027-10-31T00:59:59Z", "2027-10-31T02:00:00+01:00"),
        ("0 12 30 12 *", "Pacific/Apia", "2011-01-01T00:00:00Z", "2011-12-31T00:00:00+14:00"),
    ] {
        let zone = zone(name);
        let slot = cron(expression).next_after(at(after), &zone).unwrap();
        assert_eq!(zone.rfc3339(slot).to_string(), expected, "{expression}");
    }
}

#[test]
fn a_schedule_that_lies_wholly_in_the_spring_gap_has_no_slots() {
    let zone = zone("EST5EDT");
    assert_eq!(cron("*/5 2 8-14 3 */7").next_after(at("2027-01-01T00:00:00Z"), &zone), None);
}

#[test]
fn the_latest_of_billions_of_slots_is_found() {
    let until = at("2098-06-01T12:00:00Z");
    assert_eq!(cron("* * * * * *").latest_between(Wall::ZERO, until, &Zone::utc()), Some(until));
}

#[test]
fn any_stored_bytes_and_any_instant_give_an_answer() {
    let zone = zone("Australia/Lord_Howe");
    for seed in 0..rounds(3000) {
        let mut rng = Rng::with_seed(seed);
        let cron = Cron::from_bytes(std::array::from_fn(|_| rng.u8(..) & rng.u8(..) & rng.u8(..)));
        let mut instant = || match rng.u8(..8) {
            0 => Wall::MAX,
            1 => Wall::from_micros(i64::MIN),
            _ => Wall::from_micros(rng.i64(..) >> rng.u8(..20)),
        };
        let (after, until) = (instant(), instant());
        assert!(cron.next_after(after, &zone).is_none_or(|slot| slot > after), "seed {seed}");
        let latest = cron.latest_between(after, until, &zone);
        assert!(latest.is_none_or(|slot| after < slot && slot <= until), "seed {seed}");
        let _ = (cron.in_words(), cron.advice(), zone.rfc3339(after).to_string());
    }
}
