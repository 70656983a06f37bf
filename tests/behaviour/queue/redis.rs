//! Redis: addresses, leases, and servers that misbehave.

use std::fs;

use super::server::{Redis, dripping, impostor};
use super::{AWAIT_GO, NOTE, Shop, numbers};
use crate::support::{PATIENCE, eventually, pids, signal};

/// Waits until `status` names this trouble with the connection.
#[track_caller]
fn shows(shop: &Shop, trouble: &str) {
    shop.job_when("q", |job| job["queue"]["connection"].as_str().unwrap().contains(trouble));
}

#[test]
fn existing_producers_push_at_either_end() {
    for (keys, command) in [("", "RPUSH"), ("take: right", "LPUSH")] {
        let server = Redis::start(&[]);
        let shop = Shop::new(&server.address(), keys, &format!("{NOTE}; [ $m != 2 ]"));
        let _runner = shop.start();
        eventually("the feeder to wait", || {
            server.ask("CLIENT LIST").contains("blmove").then_some(())
        });
        server.ask(&format!("{command} work 1 2 3"));
        shop.push("4");
        shop.counts([0, 0, 1]);
        assert_eq!(shop.seen(7), "1 2 2 2 2 3 4");
        assert_eq!([server.ask("KEYS *"), server.ask("LRANGE work:dead 0 -1")], ["work:dead", "2"]);
    }
}

#[test]
fn a_user_a_database_a_host_name_and_a_socket_work_and_the_password_stays_hidden() {
    let server = Redis::start(&[]);
    server.ask("ACL SETUSER app on >s3:cr@t/% ~work* +@all -@dangerous");
    for address in [
        format!("redis://app:${{SECRET}}@localhost:{}/3", server.port),
        format!("redis+unix://app:s3%3Acr%40t%2F%25@{}?db=3", server.socket().display()),
    ] {
        let shop = Shop::new(&address, "", NOTE);
        shop.write(".env", "SECRET='s3:cr@t/%'\n");
        server.ask("-n 3 RPUSH work a");
        let mut runner = shop.start();
        let feeder = pids(&shop.counts([0, 0, 0]))[0];
        assert_eq!(shop.seen(1), "a");
        let mut shown = fs::read_to_string(format!("/proc/{feeder}/cmdline")).unwrap();
        for words in [&["status"][..], &["status", "--json"], &["check"], &["check", "--json"]] {
            shown += &format!("{:?}", shop.ok(words));
        }
        runner.stop();
        shown += &runner.seen.concat();
        assert!(!shown.contains("cr@t") && !shown.contains("cr%40t"), "{shown}");
    }
}

#[test]
fn a_wrong_or_missing_password_is_named_and_outlasted() {
    let server = Redis::start(&["--requirepass", "right"]);
    let unnamed = Shop::new(&server.address(), "", NOTE);
    assert!(unnamed.rota(&["push", "q", "a"]).stderr.contains("password"));
    let shop = Shop::new(&server.address().replace("//", "//:hunter2@"), "", NOTE);
    let mut runner = shop.start();
    runner.expect("wrong Redis user or password");
    shows(&shop, "password");
    server.ask("-a right RPUSH work a");
    server.ask("-a right CONFIG SET requirepass hunter2");
    assert_eq!(shop.seen(1), "a");
}

#[test]
fn a_key_of_the_wrong_type_is_named_and_loses_nothing() {
    let server = Redis::start(&[]);
    let shop = Shop::new(&server.address(), "retries: 0", "false");
    server.ask("MSET work text work:dead text");
    let mut runner = shop.start();
    runner.expect("not a list");
    shows(&shop, "not a list");
    assert_eq!(server.ask("GETDEL work"), "text");
    server.ask("RPUSH work a");
    runner.expect("dead letters");
    runner.expect("not a list");
    server.ask("DEL work:dead");
    shop.counts([0, 0, 1]);
}

#[test]
fn a_full_server_refuses_pushes_and_is_drained() {
    let server = Redis::start(&[]);
    let shop = Shop::new(&server.address(), "retries: 1", &format!("{NOTE}; [ $m != b ]"));
    shop.push("a b c");
    server.ask("CONFIG SET maxmemory 1");
    let refused = shop.rota(&["push", "q", "d"]);
    assert!(refused.code == 1 && refused.stderr.contains("out of memory"), "{refused:?}");
    let mut runner = shop.start();
    shop.counts([0, 0, 1]);
    assert_eq!(shop.seen(4), "a b b c");

    eventually("a refusal to block", || {
        server.ask("INFO commandstats").contains("cmdstat_blmove").then_some(())
    });
    server.ask("CONFIG SET maxmemory 0");
    shop.push("d");
    assert_eq!(shop.seen(5), "a b b c d");
    runner.stop();
    assert_eq!(runner.count("out of memory"), 0);
}

#[test]
fn an_oversized_message_goes_to_the_dead_letters_unchanged() {
    let server = Redis::start(&[]);
    let shop = Shop::new(&server.address(), "", NOTE);
    let mut runner = shop.start();
    eventually("the feeder to wait", || server.ask("CLIENT LIST").contains("blmove").then_some(()));
    server.ask_words(&[
        "EVAL",
        "redis.call('RPUSH', 'work', string.rep('x', 2^24 + 1), 'next')",
        "0",
    ]);
    runner.expect("over 16 MiB");
    shop.counts([0, 0, 1]);
    assert_eq!(shop.seen(1), "next");
    assert_eq!(
        server.ask_words(&["EVAL", "return #redis.call('LPOP', 'work:dead')", "0"]),
        "16777217"
    );
}

#[test]
fn a_cluster_and_tls_are_refused_clearly() {
    let server = Redis::start(&["--cluster-enabled", "yes"]);
    Shop::new(&server.address(), "", NOTE).start().expect("cluster is not supported");
    let output = Shop::new("rediss://:hunter2@127.0.0.1", "", NOTE).rota(&["check"]);
    assert!(
        output.code == 2 && output.stderr.contains("TLS") && !output.stderr.contains("hunter2")
    );
}

#[test]
fn an_old_server_and_nonsense_are_named() {
    for (reply, trouble) in [
        (b"$22\r\nredis_version:6.0.16\r\n\r\n".to_vec(), "6.2 or later"),
        (b"HTTP/1.1 400 Bad Request\r\n\r\n".to_vec(), "not Redis protocol"),
        (b"*1\r\n".repeat(100_000), "not Redis protocol"),
        ([b"$999999999999\r\n", &vec![0; 17 << 20][..]].concat(), "not Redis protocol"),
        (b"+OK\r\n".to_vec(), "not Redis protocol"),
    ] {
        let shop = Shop::new(&impostor(reply).0, "backoff: 1m", NOTE);
        let mut runner = shop.start();
        runner.expect(trouble);
        shows(&shop, trouble);
        assert_eq!((shop.rota(&["push", "q", "a"]).code, shop.read("seen")), (1, String::new()));
        runner.stop();
    }
}

#[test]
fn a_reply_that_repeats_the_password_is_not_shown() {
    let (address, _) = impostor(b"-ERR unknown command 'AUTH', with args 'hunter2'\r\n".to_vec());
    let output =
        Shop::new(&address.replace("//", "//:hunter2@"), "", NOTE).rota(&["push", "q", "a"]);
    assert!(output.code == 1 && !output.stderr.contains("hunter2"), "{output:?}");
}

#[test]
fn a_silent_server_is_given_up_on_and_delays_neither_jobs_nor_a_stop() {
    let (address, connections) = impostor(Vec::new());
    let shop = Shop::new(&address, "", NOTE).with_setting("drain: 1h");
    shop.ok(&["add", "tick", "--every", "50ms", "--", "echo >> ticks"]);
    let mut runner = shop.start();
    connections.recv_timeout(PATIENCE).unwrap();
    runner.expect("no reply from Redis");
    assert!(shop.lines("ticks", 1).len() > 2);
    connections.recv_timeout(PATIENCE).unwrap();
    shows(&shop, "no reply");
    runner.stop();
}

#[test]
fn a_server_that_drips_its_reply_is_given_up_on_too() {
    let shop = Shop::new(&dripping(), "", NOTE);
    let mut runner = shop.start();
    runner.expect("no reply from Redis");
    shows(&shop, "no reply");
    runner.stop();
}

#[test]
fn a_server_that_freezes_under_an_idle_worker_is_noticed() {
    let server = Redis::start(&[]);
    let shop = Shop::new(&server.address(), "", NOTE);
    let mut runner = shop.start();
    eventually("the feeder to wait", || server.ask("CLIENT LIST").contains("blmove").then_some(()));
    signal(server.pid(), "STOP");
    runner.expect("no reply from Redis");
    signal(server.pid(), "CONT");
    shop.push("a");
    assert_eq!(shop.seen(1), "a");
}

#[test]
fn a_message_is_acknowledged_after_the_server_comes_back() {
    let mut server = Redis::start(&["--appendonly", "yes", "--appendfsync", "always"]);
    let shop = Shop::new(&server.address(), "", &format!("{NOTE}; {AWAIT_GO}"));
    shop.push("a b");
    let mut runner = shop.start();
    shop.seen(1);
    server.kill();
    shop.write("go", "");
    runner.expect("cannot reach Redis");
    server.start_again();
    shop.counts([0, 0, 0]);
    assert_eq!(shop.seen(2), "a b");
}

#[test]
fn a_lease_is_renewed_and_what_a_cut_off_device_held_goes_to_the_others() {
    let server = Redis::start(&[]);
    let device = |handler: &str| Shop::new(&server.address(), "", handler);
    let (frozen, other) =
        (device(&format!("{NOTE}; {AWAIT_GO}")), device("echo $(cat)$ROTA_ATTEMPT >> seen"));
    frozen.push("a");
    let mut first = frozen.start();
    frozen.seen(1);
    let _second = other.start();
    let holder = server.ask("ZRANGE work:rota:leases 0 0");
    let expiry =
        || server.ask(&format!("ZSCORE work:rota:leases {holder}")).parse::<u64>().unwrap();
    let before = expiry();
    eventually("a renewal", || (expiry() > before + 1000).then_some(()));
    assert_eq!(other.read("seen"), "");

    let feeder = pids(&frozen.job("q"))[0];
    signal(feeder, "STOP");
    // As if its 30 s had passed.
    server.ask(&format!("ZADD work:rota:leases 1 {holder}"));
    assert_eq!(other.seen(1), "a2");
    frozen.write("go", "");
    signal(feeder, "CONT");
    first.expect("may be delivered twice");
    other.counts([0, 0, 0]);
}

#[test]
fn slow_handlers_on_two_devices_share_the_work() {
    let server = Redis::start(&[]);
    let devices =
        [(); 2].map(|()| Shop::new(&server.address(), "", &format!("{NOTE}; {AWAIT_GO}")));
    devices[0].push(&numbers(10));
    let _runners = devices.each_ref().map(|shop| shop.start());
    devices.iter().for_each(|shop| drop(shop.seen(1)));
    devices[0].counts([8, 2, 0]);
    devices.iter().for_each(|shop| shop.write("go", ""));
    devices[0].counts([0, 0, 0]);
}
