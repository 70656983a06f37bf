//! `queue: local`, and `rota push`.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use super::{NOTE, Shop, numbers};
use crate::support::{Account, Output, Runner, eventually, pids, signal};

const FOLDER: &str = ".rota/queues/q";
const INDEX: &str = ".rota/queues/q/index";
const FIRST_SEGMENT: &str = ".rota/queues/q/00000000.messages";
const RESIDENT: &str = "while read -r m; do echo ${m%%-*} >> seen; echo ok; done";

/// "1-xxx 2-xxx ...": enough for several segments.
fn padded(count: usize) -> String {
    (1..=count).map(|number| format!("{number}-{} ", "x".repeat(1000))).collect()
}

#[test]
fn lines_may_be_saved_any_way() {
    let shop = Shop::new("local", "", NOTE);
    assert_eq!(shop.push_input(&["--lines"], b"\xef\xbb\xbfa\r\n\r\nb\n \t\nc").code, 0);
    let wide = shop.push_input(&["--lines"], b"\xff\xfed\0\r\0\n\0");
    assert!(wide.code == 2 && wide.stderr.contains("UTF-16"), "{wide:?}");
    let _runner = shop.start();
    shop.counts([0, 0, 0]);
    assert_eq!(shop.read("seen"), "a\nb\nc\n");
}

#[test]
fn lines_are_pushed_as_they_come() {
    let shop = Shop::new("local", "", NOTE);
    let mut push = shop.command(&["push", "q", "--lines"]).stdin(Stdio::piped()).spawn().unwrap();
    push.stdin.as_ref().unwrap().write_all(b"a\nhalf").unwrap();
    shop.counts([1, 0, 0]);
    assert!(push.wait().unwrap().success());
    shop.counts([2, 0, 0]);
}

#[test]
fn a_wrong_job_is_bad_usage() {
    let shop = Shop::new("local", "", NOTE);
    shop.ok(&["add", "timed", "--", "true"]);
    for (words, cause) in [
        ("push qq a", "no job"),
        ("push timed a", "no queue"),
        ("dead timed", "no queue"),
        ("dead q --retry --clear", "not both"),
    ] {
        let output = shop.rota(&words.split(' ').collect::<Vec<_>>());
        assert!(output.code == 2 && output.stderr.contains(cause), "{output:?}");
    }
}

#[test]
fn a_broken_edit_of_the_config_does_not_stop_producers() {
    let shop = Shop::new("local", "", NOTE);
    let _runner = shop.start();
    shop.write("rota.yml", "jobs: [");
    shop.push("a");
    assert_eq!(shop.seen(1), "a");
}

#[test]
fn concurrent_pushes_all_land() {
    let shop = Shop::new("local", "", NOTE);
    let push = |number: &str| shop.command(&["push", "q", number]).spawn().unwrap();
    let pushes: Vec<_> = numbers(40).split(' ').map(push).collect();
    assert!(pushes.into_iter().all(|mut push| push.wait().unwrap().success()));
    shop.counts([40, 0, 0]);
}

#[test]
fn max_size_counts_dead_letters_and_frees_what_is_done() {
    let shop = Shop::new("local", "max_size: 2500, retries: 0", "[ -e mended ]");
    let push = || shop.push_input(&[], &[b'x'; 1000]);
    assert_eq!([push().code, push().code], [0, 0]);
    let _runner = shop.start();
    shop.counts([0, 0, 2]);
    let refused = push();
    assert!(refused.code == 1 && refused.stderr.contains("max_size"), "{refused:?}");
    shop.write("mended", "");
    shop.ok(&["dead", "q", "--retry"]);
    shop.counts([0, 0, 0]);
    assert_eq!([push().code, push().code], [0, 0]);
}

#[test]
fn push_leaves_the_last_of_the_disk_and_warns_of_ram() {
    let shop = Shop::new("local", "", NOTE);
    let script = "mkdir .rota && mount -t tmpfs -o size=1m none .rota && \
        while head -c 20000 /dev/zero | $0 push q; do :; done; df -k --output=avail .rota | tail -1";
    let output = Output::of(&mut shop.wrapped(&["unshare", "-m", "sh", "-c", script], &[]));
    assert!(
        output.stderr.contains("in RAM") && output.stderr.contains("nearly full"),
        "{output:?}"
    );
    assert!((40..100).contains(&output.stdout.trim().parse().unwrap()), "{output:?}");
}

#[test]
fn handled_segments_are_deleted() {
    let shop = Shop::new("local", "feed: lines, workers: 3", RESIDENT);
    shop.push(&padded(1000));
    let _runner = shop.start();
    shop.counts([0, 0, 0]);
    assert_eq!(shop.lines("seen", 1000).len(), 1000);
    let sizes =
        fs::read_dir(shop.path(FOLDER)).unwrap().map(|it| it.unwrap().metadata().unwrap().len());
    assert!(sizes.sum::<u64>() < 140_000);
}

#[test]
fn no_state_that_a_power_cut_leaves_loses_a_pushed_message() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let shop = Shop::new("local", "feed: lines", RESIDENT);
        let all = padded(300);
        let messages: Vec<&str> = all.split_terminator(' ').collect();
        let (early, late) = messages.split_at(random.usize(1..200));
        shop.push(&early.join(" "));
        let older = fs::read(shop.path(INDEX)).unwrap();
        shop.push(&late.join(" "));
        let torn: Vec<u8> =
            (0..random.usize(..40)).map(|_| random.u8(..) * random.u8(..2)).collect();
        let last = fs::File::options()
            .append(true)
            .open(shop.path(&format!("{FOLDER}/00000002.messages")));
        last.unwrap().write_all(&torn).unwrap();
        match seed % 4 {
            0 => shop.write(INDEX, older),
            1 => shop.write(INDEX, &older[..random.usize(..older.len())]),
            2 => shop.write(INDEX, torn),
            _ => fs::remove_file(shop.path(INDEX)).unwrap(),
        }
        shop.push("301");
        shop.counts([301, 0, 0]);
        let _runner = shop.start();
        assert_eq!(shop.seen(301), numbers(301), "seed {seed}");
    }
}

#[test]
fn acknowledgements_are_synced_in_a_lull_and_seldom_while_busy() {
    let shop = Shop::new("local", "", NOTE);
    // Detached, so that the runner stays this test's own child.
    let strace = ["strace", "-Dfqy", "-o", "trace", "-e", "trace=fdatasync,pwrite64"];
    shop.push(&numbers(100));
    let began = std::time::Instant::now();
    let _runner = Runner::start(&mut shop.wrapped(&strace, &["run"]));
    shop.counts([0, 0, 0]);
    let syncs = eventually("a sync after the last acknowledgement", || {
        let trace = shop.read("trace");
        let calls = trace.lines().filter(|call| call.contains("/index>"));
        let syncs: Vec<bool> = calls.map(|call| call.contains("fdatasync")).collect();
        (syncs.len() > 200 && syncs.ends_with(&[true])).then_some(syncs)
    });
    let count = syncs.into_iter().filter(|&is_sync| is_sync).count() as u64;
    assert!(count <= began.elapsed().as_secs() + 3, "{count} syncs");
}

#[test]
fn a_damaged_segment_is_set_aside_and_the_queue_goes_on() {
    let shop = Shop::new("local", "", NOTE);
    shop.push("a b c");
    let mut bytes = fs::read(shop.path(FIRST_SEGMENT)).unwrap();
    bytes[17] ^= 1;
    shop.write(FIRST_SEGMENT, &bytes);
    let mut runner = shop.start();
    runner.expect("damaged messages are set aside");
    shop.push("d");
    shop.counts([0, 0, 0]);
    assert_eq!(shop.seen(2), "a d");
    assert_eq!(fs::read(shop.path(&format!("{FIRST_SEGMENT}.damaged"))).unwrap(), bytes);
}

#[test]
fn a_newer_format_is_left_untouched() {
    let shop = Shop::new("local", "", NOTE);
    shop.write(INDEX, "rota queue 2\n");
    let output = shop.rota(&["push", "q", "a"]);
    assert!(output.code == 1 && output.stderr.contains("newer"), "{output:?}");
    shop.start().expect("newer");
    assert_eq!(shop.read(INDEX), "rota queue 2\n");
}

#[test]
fn the_first_formats_still_open() {
    for (address, sample, place) in [("local", "local", FOLDER), ("dir:inbox", "dir", "inbox")] {
        let shop = Shop::new(address, "", "echo $(cat)$ROTA_ATTEMPT >> seen");
        let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/queue-v1").join(sample);
        fs::create_dir_all(shop.path(".rota/queues")).unwrap();
        assert!(
            Command::new("cp")
                .arg("-r")
                .args([sample, shop.path(place)])
                .status()
                .unwrap()
                .success()
        );
        let _runner = shop.start();
        shop.counts([0, 0, 1]);
        assert_eq!((shop.seen(2), shop.dead_letters()), ("tried2 fresh1".into(), "dead\n".into()));
    }
}

#[test]
fn a_queue_that_is_deleted_starts_anew() {
    let shop = Shop::new("local", "", NOTE);
    let _runner = shop.start();
    shop.push("a");
    // Or it might rebuild its index from a segment that is about to go.
    let feeder = pids(&shop.counts([0, 0, 0]))[0];
    signal(feeder, "STOP");
    fs::remove_dir_all(shop.path(FOLDER)).unwrap();
    signal(feeder, "CONT");
    shop.push("b");
    assert_eq!(shop.seen(2), "a b");
}

#[test]
fn an_idle_feeder_neither_wakes_nor_writes() {
    for address in ["local", "dir:inbox"] {
        let shop = Shop::new(address, "", NOTE);
        let _runner = shop.start();
        shop.push("a");
        let feeder = pids(&shop.job_when("q", |job| job["runs"] == 1))[0];
        // Asleep in a poll whose timeout is -1.
        eventually("a wait with no deadline", || {
            let call = fs::read_to_string(format!("/proc/{feeder}/syscall")).unwrap();
            let timeout = call.split(' ').nth(3)?;
            (timeout.ends_with("ffffffff") || timeout == "0x0").then_some(())
        });
        let switches = || shop.read(&format!("/proc/{feeder}/schedstat"));
        eventually("`status` to leave it asleep", || {
            let before = switches();
            shop.counts([0, 0, 0]);
            (switches() == before).then_some(())
        });
    }
}

#[test]
fn root_and_members_of_the_control_group_can_push() {
    let owner = Account::unlisted();
    let member = Account { group: owner.group, ..Account::unlisted() };
    let site = owner.site(&format!(
        "control_group: {}\njobs:\n  q:\n    queue: local\n    run: {NOTE}\n",
        owner.group
    ));
    site.ok(&["push", "q", "root"]);
    let output = Output::of(&mut member.rota(&site, &[], &["push", "q", "member"]));
    assert_eq!(output.code, 0, "{output:?}");
    assert_ne!(Output::of(&mut Account::unlisted().rota(&site, &[], &["push", "q", "x"])).code, 0);
    let _runner = Runner::start(&mut owner.rota(&site, &[], &["run"]));
    assert_eq!(site.lines("seen", 2), ["root", "member"]);
}
