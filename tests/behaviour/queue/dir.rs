//! `queue: dir:PATH`.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::process::Command;

use super::{NOTE, Shop, numbers};
use crate::support::Output;

/// Files are written by a child. One opened here would count as being written for as long as
/// another test's fork kept the descriptor.
fn shell(shop: &Shop, script: &str) {
    let done = Command::new("sh").args(["-ec", script]).current_dir(shop.dir()).status();
    assert!(done.unwrap().success());
}

fn drop_in(shop: &Shop, name: &[u8], content: &str) {
    fs::create_dir_all(shop.path("inbox")).unwrap();
    shop.write("content", content);
    shell(shop, "cat content > draft");
    fs::rename(shop.path("draft"), shop.path("inbox").join(OsStr::from_bytes(name))).unwrap();
}

#[test]
fn files_are_taken_by_name_and_deleted() {
    let shop = Shop::new("dir:inbox", "", NOTE);
    for (name, content) in [(&b"z\xff\n"[..], "3"), (&[b'm'; 255], "2"), (b"-a b", "1")] {
        drop_in(&shop, name, content);
    }
    let _runner = shop.start();
    shop.counts([0, 0, 0]);
    drop_in(&shop, b"late", "4");
    shop.counts([0, 0, 0]);
    assert_eq!(shop.seen(4), "1 2 3 4");
    assert_eq!(fs::read_dir(shop.path("inbox")).unwrap().count(), 1);
}

#[test]
fn files_that_come_while_the_folder_is_read_keep_their_order() {
    let handler = "while read -r m; do echo $m >> seen; echo ok; done";
    let shop = Shop::new("dir:inbox", "feed: lines", handler);
    // The drafts make each listing take a while.
    shell(&shop, "mkdir inbox; for n in $(seq 4000); do printf $n > inbox/$n.tmp; done");
    let _runner = shop.start();
    for number in 1..=2000 {
        let (draft, name) = (format!("inbox/{number}.tmp"), format!("inbox/{number:04}"));
        std::thread::sleep(std::time::Duration::from_micros(100));
        fs::rename(shop.path(&draft), shop.path(&name)).unwrap();
    }
    assert!(shop.seen(2000) == numbers(2000));
}

#[test]
fn push_seldom_reads_a_large_folder_and_still_keeps_to_max_size() {
    let shop = Shop::new("dir:inbox", "max_size: 70", NOTE);
    shell(&shop, "mkdir inbox; for n in $(seq 64); do echo > inbox/$n; done");
    let strace = ["strace", "-y", "-o", "trace", "-e", "trace=getdents64"];
    // Its exit code, and whether it read the folder.
    let push = || {
        let code = Output::of(&mut shop.wrapped(&strace, &["push", "q", "x"])).code;
        (code, shop.read("trace").contains("/inbox>"))
    };
    let (weighed, trusted, refused) = ((0, true), (0, false), (1, true));
    assert_eq!(
        [(); 7].map(|()| push()),
        [weighed, trusted, trusted, trusted, trusted, weighed, refused]
    );
    fs::remove_file(shop.path("inbox/1")).unwrap();
    assert_eq!([push(), push()], [weighed, refused]);
}

#[test]
fn unfinished_files_links_and_folders_are_left_alone() {
    let shop = Shop::new("dir:inbox", "", NOTE);
    let left = ["inbox/.hidden", "inbox/a.tmp", "inbox/a.part", "inbox/folder/a"];
    left.iter().for_each(|name| shop.write(name, "no"));
    symlink("../rota.yml", shop.path("inbox/link")).unwrap();
    drop_in(&shop, b"z", "yes");
    let _runner = shop.start();
    shop.counts([0, 0, 0]);
    assert_eq!(shop.seen(1), "yes");
    assert!(left.iter().chain(&["inbox/link"]).all(|name| shop.path(name).exists()));
}

#[test]
fn a_file_that_is_copied_in_is_taken_once_it_is_closed() {
    let shop = Shop::new("dir:inbox", "", NOTE);
    drop_in(&shop, b"b", "renamed");
    let mut copy = fs::File::create(shop.path("inbox/a")).unwrap();
    copy.write_all(b"half").unwrap();
    let _runner = shop.start();
    assert_eq!(shop.seen(1), "renamed");
    copy.write_all(b"-whole").unwrap();
    drop(copy);
    assert_eq!(shop.seen(2), "renamed half-whole");
}

#[test]
fn dead_letters_of_one_name_are_all_kept_and_so_is_an_oversized_one() {
    let shop = Shop::new("dir:inbox", "retries: 0", "false");
    let _runner = shop.start();
    for (count, content) in (1..).zip(["first", "second", &"x".repeat((16 << 20) + 1)]) {
        drop_in(&shop, b"report", content);
        shop.counts([0, 0, count]);
    }
    assert_eq!(shop.dead_letters(), "first\nsecond\n(over 16 MiB, or unreadable)\n");
    assert_eq!(shop.read("inbox/.rota-1/dead/000000000003-report").len(), (16 << 20) + 1);
}

#[test]
fn push_replaces_no_file() {
    let shop = Shop::new("dir:inbox", "", NOTE);
    drop_in(&shop, b"000000000001", "moved");
    shop.push("pushed");
    let _runner = shop.start();
    shop.counts([0, 0, 0]);
    assert_eq!(shop.seen(1), "moved pushed");
}

#[test]
fn the_configs_own_folder_is_refused() {
    let shop = Shop::new("dir:.", "", NOTE);
    shop.start().expect("a folder of its own");
    assert!(shop.path("rota.yml").exists());
}

#[test]
fn a_folder_that_is_replaced_is_followed() {
    let shop = Shop::new("dir:inbox", "", NOTE);
    let _runner = shop.start();
    shop.push("a");
    shop.counts([0, 0, 0]);
    fs::rename(shop.path("inbox"), shop.path("old")).unwrap();
    drop_in(&shop, b"b", "b");
    assert_eq!(shop.seen(2), "a b");
}
