//! Order, retries, stops and crashes, on every source.

use super::{AWAIT_GO, NOTE, Shop, every_source, numbers};
use crate::support::{Runner, ends, eventually, pids, signal};

/// Stops the runner while its handler awaits `go`.
fn stop_then_go(shop: &Shop, runner: &mut Runner) {
    signal(runner.pid(), "TERM");
    runner.expect("stopping");
    // Answered only after the feeder has been told.
    shop.status();
    shop.write("go", "");
    assert!(runner.wait().success());
}

#[test]
fn one_worker_takes_messages_in_order_with_or_without_a_runner() {
    for shop in every_source("", NOTE) {
        shop.push(&numbers(150));
        shop.counts([150, 0, 0]);
        let _runner = shop.start();
        shop.counts([0, 0, 0]);
        shop.ok(&["push", "q", "151"]);
        assert_eq!(shop.seen(151), numbers(151));
        shop.job_when("q", |job| job["runs"] == 151);
        let job = shop.counts([0, 0, 0]);
        assert_eq!(
            (&job["failures"], &job["queue"]["connection"]),
            (&0.into(), &"connected".into())
        );
    }
}

#[test]
fn several_workers_handle_each_message_once() {
    for shop in every_source("workers: 4", NOTE) {
        let _runner = shop.start();
        shop.push(&numbers(300));
        shop.counts([0, 0, 0]);
        let mut seen = shop.lines("seen", 300);
        seen.sort_by_key(|number| number.parse::<u32>().unwrap());
        assert_eq!(seen.join(" "), numbers(300));
    }
}

#[test]
fn any_bytes_up_to_the_limit_arrive_unchanged() {
    let binary: Vec<u8> = (0..=255).chain(*b"$(touch owned)\r\n").collect();
    let largest = vec![b'x'; 16 << 20];
    for shop in every_source("", "cat > received") {
        let _runner = shop.start();
        for (count, message) in (1..).zip([&binary, &Vec::new(), &largest]) {
            assert_eq!(shop.push_input(&[], message).code, 0);
            shop.job_when("q", |job| job["runs"] == count);
            assert!(std::fs::read(shop.path("received")).unwrap() == *message);
        }
        let refused = shop.push_input(&[], &[&largest[..], b"x"].concat());
        assert!(refused.code == 1 && refused.stderr.contains("16 MiB"), "{refused:?}");
        assert!(!shop.path("owned").exists());
    }
}

#[test]
fn a_stop_lets_the_message_in_hand_finish_and_takes_no_other() {
    for shop in every_source("", &format!("{NOTE}; {AWAIT_GO}")) {
        shop.push("a b");
        let mut runner = shop.start();
        shop.counts([1, 1, 0]);
        shop.seen(1);
        stop_then_go(&shop, &mut runner);
        assert_eq!(shop.seen(1), "a");
        shop.counts([1, 0, 0]);
    }
}

#[test]
fn an_idle_stop_does_not_wait_for_drain() {
    for shop in every_source("workers: 2", NOTE) {
        let shop = shop.with_setting("drain: 1h");
        let mut runner = shop.start();
        shop.push("a");
        shop.counts([0, 0, 0]);
        runner.stop();
    }
}

#[test]
fn a_message_cut_short_by_a_stop_loses_no_try() {
    for trap in ["", "trap '' TERM;"] {
        let handler = format!("{trap} echo $(cat)$ROTA_ATTEMPT >> seen; {AWAIT_GO}");
        for shop in every_source("retries: 0, grace: 3s", &handler) {
            let shop = shop.with_setting("drain: 50ms");
            shop.push("a");
            let mut runner = shop.start();
            shop.seen(1);
            runner.stop();
            shop.write("go", "");
            let _runner = shop.start();
            assert_eq!(shop.seen(2), "a1 a1");
            shop.counts([0, 0, 0]);
        }
    }
}

#[test]
fn after_everything_is_killed_only_the_message_in_hand_comes_again() {
    let handler = format!("{NOTE}; [ $m != b ] || {{ echo $$ > pid; {AWAIT_GO}; }}");
    for shop in every_source("", &handler) {
        shop.push("a b c");
        let mut runner = shop.start();
        let (handler, feeder) = (shop.pid_in("pid"), pids(&shop.job("q"))[0]);
        runner.kill();
        [feeder, handler].into_iter().for_each(|pid| signal(pid, "KILL"));
        [feeder, handler].into_iter().for_each(ends);
        shop.write("go", "");
        let _runner = shop.start();
        shop.counts([0, 0, 0]);
        assert_eq!(shop.seen(4), "a b b c");
    }
}

/// To the disk, a message in hand and one whose acknowledgement was not synced look the same.
#[test]
fn a_last_try_that_ends_in_a_power_cut_is_followed_by_one_more() {
    let handler = format!("echo $(cat)$ROTA_ATTEMPT >> seen; echo $$ >> pids; {AWAIT_GO}");
    let script = "mount --bind boot_id /proc/sys/kernel/random/boot_id && exec $0 run";
    for address in ["local", "dir:inbox"] {
        let shop = Shop::new(address, "retries: 0", &handler);
        let boot = |number: usize| {
            shop.write("boot_id", number.to_string());
            Runner::start(&mut shop.wrapped(&["unshare", "-m", "sh", "-c", script], &[]))
        };
        shop.push("a b");
        for number in 1..=3 {
            let mut runner = boot(number);
            let handler = shop.lines("pids", number)[number - 1].parse().unwrap();
            let feeder = pids(&shop.job("q"))[0];
            runner.kill();
            [feeder, handler].into_iter().for_each(|pid| signal(pid, "KILL"));
            [feeder, handler].into_iter().for_each(ends);
        }
        shop.write("go", "");
        let _runner = boot(4);
        shop.counts([0, 0, 1]);
        assert_eq!((shop.seen(4), shop.dead_letters()), ("a1 a2 b1 b2".into(), "a\n".into()));
    }
}

#[test]
fn a_killed_runners_feeder_finishes_its_message_and_ends() {
    for shop in every_source("", &format!("{NOTE}; {AWAIT_GO}")) {
        shop.push("a b");
        let mut runner = shop.start();
        shop.seen(1);
        let feeder = pids(&shop.job("q"))[0];
        runner.kill();
        shop.write("go", "");
        ends(feeder);
        shop.counts([1, 0, 0]);
    }
}

#[test]
fn a_poison_message_reaches_the_dead_letters_across_restarts() {
    let handler = format!(
        "m=$(cat); echo $m$ROTA_ATTEMPT >> seen; [ $m = good ] || {{ {AWAIT_GO}; rm go; kill -KILL $$; }}"
    );
    for shop in every_source("retries: 2", &handler) {
        shop.push("bad good");
        for attempt in 1..=3 {
            let mut runner = shop.start();
            shop.seen(attempt);
            stop_then_go(&shop, &mut runner);
            assert_eq!(runner.count(&format!("try {attempt} of 3 failed: signal 9")), 1);
        }
        let _runner = shop.start();
        shop.counts([0, 0, 1]);
        assert_eq!(
            (shop.seen(4), shop.dead_letters()),
            ("bad1 bad2 bad3 good1".into(), "bad\n".into())
        );
    }
}

#[test]
fn a_message_that_takes_its_feeder_down_uses_its_tries() {
    let handler = format!("{NOTE}; [ $m != bad ] || kill -KILL $PPID");
    for shop in every_source("retries: 1", &handler) {
        shop.push("bad good");
        let mut runner = shop.start();
        runner.expect("dead letters: its worker was killed");
        shop.counts([0, 0, 1]);
        assert_eq!(shop.seen(3), "bad bad good");
    }
}

#[test]
fn a_message_that_takes_its_feeder_down_in_a_batch_gets_no_other_blamed() {
    let handler = "while read -r m; do [ $m != 900 ] || { kill -KILL $PPID; exit; }; \
        echo $m >> seen; echo ok; done";
    for shop in every_source("feed: lines, retries: 0", handler) {
        shop.push(&numbers(1000));
        let _runner = shop.start();
        shop.job_when("q", |job| job["queue"]["waiting"] == 0 && job["queue"]["held"] == 0);
        assert_eq!(shop.dead_letters(), "900\n");
        let mut seen: Vec<u32> = shop.read("seen").lines().map(|it| it.parse().unwrap()).collect();
        seen.sort_unstable();
        seen.dedup();
        assert!(seen.into_iter().eq((1..=1000).filter(|&number| number != 900)));
    }
}

#[test]
fn dead_letters_alarm_once_and_can_be_listed_retried_and_cleared() {
    let handler = format!("{NOTE}; [ -e mended ]");
    for shop in every_source("on_failure: echo $ROTA_EXIT_CODE >> alarms", &handler) {
        let _runner = shop.start();
        shop.ok(&["push", "q", "a\x1b"]);
        shop.counts([0, 0, 1]);
        assert_eq!((shop.lines("seen", 4).len(), shop.lines("alarms", 1)), (4, vec!["1".into()]));
        assert_eq!(shop.dead_letters(), "a\\x1b\n");
        assert_eq!(shop.ok(&["dead", "q", "--clear"]).stdout, "dead letters deleted: 1\n");

        shop.push("b c");
        shop.counts([0, 0, 2]);
        assert_eq!(shop.dead_letters(), "b\nc\n");
        shop.write("mended", "");
        shop.write("seen", "");
        assert_eq!(shop.ok(&["dead", "q", "--retry"]).stdout, "dead letters put back: 2\n");
        shop.counts([0, 0, 0]);
        assert_eq!(shop.seen(2), "b c");
    }
}

#[test]
fn later_costs_no_try_and_keeps_the_order() {
    let handler = format!("{NOTE}; [ $(wc -l < seen) -gt 3 ] || exit 75");
    for shop in every_source("retries: 0", &handler) {
        shop.push("a b");
        let _runner = shop.start();
        assert_eq!(shop.counts([0, 0, 0])["failures"], 0);
        assert_eq!(shop.seen(5), "a a a a b");
    }
}

#[test]
fn a_worker_backs_off_after_a_dead_letter_too() {
    for shop in every_source("retries: 0, backoff: 1h", "date +%s%N >> seen; false") {
        shop.push("a b");
        let _runner = shop.start();
        let starts: Vec<u64> = shop.lines("seen", 2).iter().map(|it| it.parse().unwrap()).collect();
        assert!(starts[1] - starts[0] >= 800_000_000);
    }
}

#[test]
fn a_new_worker_carries_on_the_backoff() {
    let shop = Shop::new("local", "retries: 0, backoff: 1h", "date +%s%N >> seen; false");
    shop.push("a");
    let _runner = shop.start();
    shop.job_when("q", |job| job["failures_in_a_row"] == 1);
    shop.ok(&["pause", "q", "--wait"]);
    shop.push("b c");
    shop.ok(&["resume", "q"]);
    let starts: Vec<u64> = shop.lines("seen", 3).iter().map(|it| it.parse().unwrap()).collect();
    assert!(starts[2] - starts[1] >= 1_600_000_000);
}

#[test]
fn a_missing_program_costs_no_try() {
    for shop in every_source("retries: 0, dir: absent", NOTE) {
        shop.push("a");
        let _runner = shop.start();
        shop.job_when("q", |job| job["failures"].as_u64() >= Some(3));
        assert_eq!(shop.dead_letters(), "");
        std::fs::create_dir(shop.path("absent")).unwrap();
        assert_eq!(shop.lines("absent/seen", 1), ["a"]);
    }
}

#[test]
fn a_timeout_ends_the_whole_tree_and_is_a_failed_try() {
    let handler = "trap '' TERM; setsid sleep 600 & echo $! > pid; wait";
    for shop in every_source("retries: 0, timeout: 500ms, grace: 50ms", handler) {
        let _runner = shop.start();
        // On a slow machine the time may be up before the handler has begun.
        let mut dead = 0;
        ends(eventually("a handler that got as far as its child", || {
            shop.push("a");
            dead += 1;
            shop.counts([0, 0, dead]);
            shop.read("pid").trim().parse().ok()
        }));
        shop.job_when("q", |job| job["last"]["outcome"] == "timeout");
    }
}

#[test]
fn a_condition_is_asked_before_a_message_is_taken() {
    for shop in every_source("if: test -e go", NOTE) {
        shop.push("a");
        let _runner = shop.start();
        shop.job_when("q", |job| job["skips"].as_u64() >= Some(2));
        assert_eq!(shop.counts([1, 0, 0])["failures"], 0);
        shop.write("go", "");
        assert_eq!(shop.seen(1), "a");
    }
}

#[test]
fn recycling_by_age_loses_and_repeats_nothing() {
    // The first worker puts the last message off, so only a recycle gets it done.
    let handler = "m=$(cat); echo $PPID >> feeders; \
        [ $m != 15 ] || [ $PPID != $(head -n 1 feeders) ] || exit 75; echo $m >> seen; sleep 0.03";
    for shop in every_source("max_age: 100ms, retries: 0", handler) {
        shop.push(&numbers(15));
        let _runner = shop.start();
        assert_eq!(shop.counts([0, 0, 0])["failures"], 0);
        assert_eq!(shop.seen(15), numbers(15));
    }
}

#[test]
fn what_a_dismissed_worker_gives_back_goes_to_those_that_stay() {
    let handler = "m=$(cat); echo $m >> seen; until [ -e go$ROTA_WORKER ]; do sleep 0.02; done; \
        [ $ROTA_WORKER = 1 ]";
    for shop in every_source("workers: 2", handler) {
        shop.push("a b");
        let _runner = shop.start();
        shop.seen(2);
        shop.write("rota.yml", shop.read("rota.yml").replace("workers: 2", "workers: 1"));
        shop.ok(&["reload"]);
        shop.write("go1", "");
        shop.counts([0, 1, 0]);
        shop.push("c");
        shop.job_when("q", |job| job["runs"] == 2);
        shop.write("go2", "");
        shop.counts([0, 0, 0]);
    }
}

#[test]
fn a_paused_queue_keeps_its_messages() {
    for shop in every_source("", NOTE) {
        let _runner = shop.start();
        shop.ok(&["pause", "q", "--wait"]);
        eventually("the feeder to end", || pids(&shop.job("q")).is_empty().then_some(()));
        shop.push("a");
        shop.counts([1, 0, 0]);
        shop.ok(&["resume", "q"]);
        assert_eq!(shop.seen(1), "a");
    }
}
