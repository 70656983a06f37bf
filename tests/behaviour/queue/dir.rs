//! `queue: dir:PATH`.

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use super::{NOTE, Shop};

fn drop_in(shop: &Shop, name: &[u8], content: &str) {
    fs::create_dir_all(shop.path("inbox")).unwrap();
    shop.write("draft", content);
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
