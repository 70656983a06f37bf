//! Resident handlers.

use super::{AWAIT_GO, Shop, every_source, numbers};
use crate::support::{Runner, ends};

/// A handler that does `body` with each line, as `$m`.
fn resident(body: &str) -> String {
    format!("echo $$ >> pids; while read -r m; do echo $m >> seen; {body}; done")
}

fn local(keys: &str, handler: &str) -> Shop {
    Shop::new("local", &format!("feed: lines, {keys}"), handler)
}

#[test]
fn a_handler_that_exits_after_answering_is_recycled_without_a_failure() {
    let handler = resident("echo ok; n=$((n+1)); [ $n != 3 ] || exit 0");
    for shop in every_source("feed: lines, retries: 0", &handler) {
        shop.push(&numbers(10));
        let _runner = shop.start();
        assert_eq!(shop.job_when("q", |job| job["runs"] == 10)["failures"], 0);
        assert_eq!((shop.seen(10), shop.lines("pids", 4).len()), (numbers(10), 4));
        shop.counts([0, 0, 0]);
    }
}

#[test]
fn a_slow_message_is_held_alone_even_after_many_quick_ones() {
    let handler = resident(&format!("[ $m != 1500 ] || {AWAIT_GO}; echo ok"));
    for shop in every_source("feed: lines", &handler) {
        shop.push(&numbers(2000));
        let _runner = shop.start();
        shop.seen(1500);
        shop.counts([500, 1, 0]);
        shop.write("go", "");
        assert_eq!(shop.seen(2000), numbers(2000));
    }
}

#[test]
fn a_crash_within_a_batch_is_charged_to_its_own_message() {
    let handler = resident("[ $m != 1500 ] || kill -KILL $$; echo ok");
    for shop in every_source("feed: lines, retries: 0", &handler) {
        shop.push(&numbers(2000));
        let _runner = shop.start();
        shop.counts([0, 0, 1]);
        assert_eq!((shop.seen(2000), shop.dead_letters()), (numbers(2000), "1500\n".into()));
    }
}

#[test]
fn a_message_may_end_in_a_newline_but_is_never_split() {
    for shop in every_source("feed: lines", &resident("echo ok")) {
        shop.ok(&["push", "q", "one\ntwo"]);
        shop.ok(&["push", "q", "three\n"]);
        shop.push("four");
        let mut runner = shop.start();
        runner.expect("dead letters: a newline");
        shop.counts([0, 0, 1]);
        assert_eq!(
            (shop.seen(2), shop.dead_letters()),
            ("three four".into(), "one\\x0atwo\n".into())
        );
    }
}

#[test]
fn answers_decide_and_other_lines_are_output() {
    let body = r#"echo "ok then $m"; echo OK; case $m$(wc -l < seen) in a1) echo later;; b*) echo fail;; *) printf 'ok\r\n';; esac"#;
    let shop = local("retries: 1", &resident(body));
    shop.push("a b c");
    let mut runner = shop.start();
    runner.expect("q: ok then a");
    runner.expect("q: OK");
    runner.expect("try 2 of 2 failed: answered fail");
    shop.counts([0, 0, 1]);
    assert_eq!((shop.seen(5), shop.lines("pids", 1).len()), ("a a b b c".into(), 1));
}

#[test]
fn a_second_answer_does_not_pass_for_the_next_messages() {
    let shop = local("retries: 0", &resident(r"[ $m = a ] && printf 'ok\nok\n' || echo fail"));
    shop.push("a b");
    let _runner = shop.start();
    shop.counts([0, 0, 1]);
}

#[test]
fn a_handler_that_never_answers_fails_its_message() {
    for (keys, handler, cause) in [
        ("retries: 1", "read m", "exit 0 without an answer"),
        ("retries: 1, timeout: 100ms", "sleep 600", "timed out"),
    ] {
        let shop = local(keys, handler);
        shop.push("a");
        let mut runner = shop.start();
        runner.expect(&format!("try 2 of 2 failed: {cause}"));
        assert!(cause != "timed out" || runner.count("and flush") == 1);
        shop.counts([0, 0, 1]);
    }
}

#[test]
fn python_need_not_flush() {
    let shop = local("", r#"python3 -c 'for line in open(0): print("ok")'"#);
    shop.push("a b");
    let _runner = Runner::start(shop.command(&["run"]).env_remove("PYTHONUNBUFFERED"));
    shop.counts([0, 0, 0]);
}

#[test]
fn a_crash_after_an_answer_is_not_charged_to_the_unread_message() {
    let shop = local("retries: 0", &resident("echo ok; sleep 0.1; exit 3"));
    shop.push("a b");
    let mut runner = shop.start();
    runner.expect("ended between messages: exit 3");
    shop.counts([0, 0, 0]);
    assert_eq!(shop.seen(2), "a b");
}

#[test]
fn a_long_message_and_long_output_pass_each_other() {
    let shop = local(
        "",
        "head -c 300000 /dev/zero | tr '\\0' x; echo ok; head -n 1 | wc -c > seen; echo ok",
    );
    assert_eq!(shop.push_input(&[], &vec![b'm'; 1 << 20]).code, 0);
    let _runner = shop.start();
    shop.counts([0, 0, 0]);
    assert_eq!(shop.seen(1), "1048577");
}

#[test]
fn max_messages_and_max_memory_replace_the_handler_between_messages() {
    for (limit, handlers) in [("max_messages: 2", 3), ("max_memory: 1KiB", 6)] {
        let shop = local(limit, &resident("echo ok"));
        shop.push(&numbers(6));
        let _runner = shop.start();
        assert_eq!(shop.counts([0, 0, 0])["failures"], 0);
        assert_eq!((shop.seen(6), shop.lines("pids", 1).len()), (numbers(6), handlers));
    }
}

#[test]
fn an_idle_handler_is_heard_and_is_ended_at_once_by_a_stop() {
    let handler = "echo $$ > pids; trap '' TERM; echo idling; sleep 600";
    for shop in every_source("feed: lines, grace: 50ms", handler) {
        let shop = shop.with_setting("drain: 1h");
        let mut runner = shop.start();
        runner.expect("q: idling");
        runner.stop();
        ends(shop.pid_in("pids"));
    }
}
