//! What expressions mean, how they are said, and how bad ones are refused.

use fastrand::Rng;
use rota::schedule::{Cron, Zone};
use rota::time::Wall;

use crate::cron;
use crate::mutation::{mutate_text, rounds};

#[test]
fn spellings_of_one_schedule() {
    for (one, other) in [
        ("5/20 0 * * *", "5,25,45 0 * * *"),
        ("0 22-1 * * *", "0 22,23,0,1 * * *"),
        ("0 21-4/3 * * *", "0 21,0,3 * * *"),
        ("0 0 30-2 nov-FEB *", "0 0 30,31,1,2 11,12,1,2 *"),
        ("0 0 * * Fri-Mon", "0 0 * * 5,6,0,1"),
        ("0 0 * * 5-7", "0 0 * * friday,sat,SUN"),
        ("0 0 * * 7-2", "0 0 * * sun-tues"),
        ("0 0 * * 0-7", "0 0 * * *"),
        ("0 0 1-31 * mon", "0 0 * * *"),
        ("0 0 */10 */12 *", "0 0 1,11,21,31 1 *"),
        ("*/60 * * * *", "@hourly"),
        (" 08\t09  * * * ", "0 8 9 * * *"),
        ("@Weekly", "0 0 * * sun"),
        ("@midnight", "@daily"),
        ("@annually", "0 0 1 jan *"),
    ] {
        assert_eq!(cron(one), cron(other), "{one}");
    }
}

#[test]
fn refusals_give_a_remedy() {
    for (expression, remedy) in [
        ("", "five fields"),
        ("0 0 * * * * 2027", "this has 7"),
        ("60 * * * *", "no minute 60; use 0 to 59"),
        ("0 25-3 * * *", "no hour 25"),
        ("0 0 0 * *", "no day 0; use 1 to 31"),
        ("0 */48 * * *", "`every: 48h`"),
        ("1,,2 * * * *", "stray comma"),
        ("0 0 ? * mon", "use `*`"),
        ("0~30 * * * *", "`jitter`"),
        ("0 0 * * mon#2", "weekday field"),
        ("0 0 * mon *", "month field"),
        ("0 0 31 apr,jun *", "use `L`"),
        ("0 9\u{2013}17 * * *", "a long dash (U+2013)"),
        ("0\u{a0}9 * * *", "a no-break space"),
        ("@every 5m", "`every`"),
        ("@reboot", "`start: boot`"),
    ] {
        let error = Cron::parse(expression).unwrap_err();
        assert!(error.contains(remedy), "{expression}: {error}");
    }
}

#[test]
fn schedules_in_words() {
    for (expression, words) in [
        ("30 6,18 * apr-sep *", "at 06:30 and 18:30 in April to September"),
        ("15 30 2 * * *", "at 02:30:15 every day"),
        ("0 8 * * sat-sun", "at 08:00 on Saturday and Sunday"),
        ("0 8 1,L * *", "at 08:00 on day 1 and the last day of the month"),
        ("0 8 1-7 * */7", "at 08:00 on days 1 to 7 of the month if it is a Sunday"),
        ("0 8 13 * fri", "at 08:00 on day 13 of the month and also on Friday"),
        ("* * * * *", "every minute"),
        ("*/20 * * * * *", "every 20 seconds"),
        ("12 * * * *", "at minute 12 of every hour"),
        ("5 */2 * * *", "at minute 5, every 2 hours"),
        ("0 22-5 * * *", "at minute 0 of hours 22 to 5"),
        ("*/10 6-20 * * 1-5", "every 10 minutes from 06:00 to 20:59 on Monday to Friday"),
        ("* */6 * * *", "every minute in hours 0, 6, 12 and 18"),
        ("*/45 * * * *", "at minutes 0 and 45 of every hour"),
        ("* */30 * * * *", "every second in minutes 0 and 30"),
        ("30 */5 9 * * *", "at second 30, every 5 minutes from 09:00 to 09:59"),
    ] {
        assert_eq!(cron(expression).in_words(), words);
    }
}

#[test]
fn advice_is_only_for_likely_mistakes() {
    assert!(cron("* 2 * * *").advice().unwrap().contains("`0 */2 * * *`"));
    assert!(cron("* */3 * * *").advice().unwrap().contains("sixty times"));
    assert!(cron("*/45 * * * *").advice().unwrap().contains("`every: 45m`"));
    for sound in ["* * * * *", "* 9-17 * * *", "0,45 * * * *", "*/15 2 * * *", "*/60 * * * *"] {
        assert_eq!(cron(sound).advice(), None, "{sound}");
    }
}

#[test]
fn rarity_and_need_of_a_calendar() {
    for (expression, is_rare, needs_calendar) in [
        ("@hourly", true, false),
        ("0,30 * * * *", false, false),
        ("0,30 0-11 * * *", true, true),
        ("* 0 0 1 1 *", false, true),
        ("* * * * 1-5", false, true),
        ("0 0-23 1-31 * 1", true, false),
    ] {
        let cron = cron(expression);
        assert_eq!((cron.is_rare(), cron.needs_calendar()), (is_rare, needs_calendar), "{cron:?}");
    }
}

#[test]
fn a_damaged_expression_is_refused_on_one_line_or_has_slots() {
    let samples = ["*/5 22-5 1,15,L jan-Dec/2 sat-sun", "1 2 3 4 5 6", "@daily", "0 0 29 2 *"];
    let tokens = [
        "*",
        "/",
        "-",
        ",",
        " ",
        "0",
        "7",
        "31",
        "60",
        "L",
        "feb",
        "4294967295",
        "99999999999",
        "+",
        "\n",
        "é",
    ];
    let mut accepted = 0;
    for seed in 0..rounds(20_000) {
        let text = mutate_text(&mut Rng::with_seed(seed), &samples, &tokens);
        match Cron::parse(&text) {
            Ok(cron) => {
                accepted += 1;
                assert_eq!(Cron::from_bytes(cron.to_bytes()), cron, "{text:?}");
                assert!(cron.next_after(Wall::ZERO, &Zone::utc()).is_some(), "{text:?}");
                assert!(!cron.in_words().is_empty(), "{text:?}");
            }
            Err(error) => assert!(!error.contains(char::is_control), "{text:?}: {error:?}"),
        }
    }
    assert!(accepted > 200, "only {accepted} were accepted");
}
