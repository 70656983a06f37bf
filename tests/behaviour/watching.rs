//! Jobs that run when a file or folder changes.

use std::fs;
use std::os::unix::fs::symlink;

use crate::support::{Account, Runner, Site, UNTIL_GO, chmod, eventually};

#[test]
fn a_burst_of_changes_is_one_run_and_a_change_during_it_one_more() {
    let site =
        Site::new(&format!("jobs: {{sync: {{watch: inbox, run: 'echo x >> runs; {UNTIL_GO}'}}}}"));
    site.write("inbox/.keep", "");
    let _runner = site.start();
    (0..20).for_each(|number| site.write(&format!("inbox/{number}"), "x"));
    site.lines("runs", 1);
    (0..20).for_each(|number| site.write(&format!("inbox/{number}"), "y"));
    site.write("go", "");
    assert_eq!(site.job_when("sync", |job| job["state"] == "idle")["runs"], 2);
}

#[test]
fn a_watched_file_may_be_missing_replaced_and_written_in_place() {
    let site = Site::new("jobs: {copy: {watch: deep/down/file, run: 'cat deep/down/file > seen'}}");
    let _runner = site.start();
    let sees = |text: &str| eventually(text, || (site.read("seen") == text).then_some(()));
    // Several times over, since the folders come while the runner is still working its way down.
    for round in 0..5 {
        let _ = fs::remove_dir_all(site.path("deep"));
        site.write("deep/down/file", round.to_string());
        sees(&round.to_string());
    }
    site.write("new", "replaced");
    fs::rename(site.path("new"), site.path("deep/down/file")).unwrap();
    sees("replaced");
    site.write("deep/down/file", "in place");
    sees("in place");
}

#[test]
fn a_link_on_the_way_may_be_pointed_elsewhere() {
    let site = Site::new("jobs: {copy: {watch: live/file, run: 'cat live/file > seen'}}");
    site.write("one/file", "old");
    site.write("two/file", "new");
    symlink("one", site.path("live")).unwrap();
    let _runner = site.start();
    // It returns when the watches are set.
    site.ok(&["reload"]);
    let sees = |text: &str| eventually(text, || (site.read("seen") == text).then_some(()));
    symlink("two", site.path("next")).unwrap();
    fs::rename(site.path("next"), site.path("live")).unwrap();
    sees("new");
    site.ok(&["reload"]);
    site.write("two/file", "edited");
    sees("edited");
}

#[test]
fn a_disk_that_is_mounted_later_is_watched() {
    let site = Site::new(
        "jobs:\n  folder: {watch: usb/photos, run: 'ls usb/photos > folder'}\n  \
         top: {watch: usb, run: 'ls usb > top'}\n  \
         plug: {start: manual, run: 'mount -t tmpfs stick elsewhere && mkdir elsewhere/photos && \
         touch elsewhere/photos/old && mount --bind elsewhere usb'}\n  \
         shoot: {start: manual, run: touch usb/photos/new}\n",
    );
    ["usb", "elsewhere"].iter().for_each(|name| fs::create_dir(site.path(name)).unwrap());
    let _runner = Runner::start(&mut site.wrapped(&["unshare", "--mount"], &["run"]));
    site.ok(&["trigger", "plug", "--wait"]);
    assert_eq!(site.lines("top", 1), ["photos"]);
    assert_eq!(site.lines("folder", 1), ["old"]);
    site.ok(&["trigger", "shoot", "--wait"]);
    assert_eq!(site.lines("folder", 2), ["new", "old"]);
}

#[test]
fn a_path_that_may_not_be_watched_is_reported_until_it_may() {
    let account = Account::unlisted();
    let site = account.site("jobs: {copy: {watch: secret, run: 'cat secret > seen'}}");
    site.write("secret", "text\n");
    chmod(&site.path("secret"), 0o600);
    let _runner = Runner::start(&mut account.rota(&site, &[], &["run"]));
    let problems = || site.status()["problems"].to_string();
    eventually("the problem", || problems().contains("secret: Permission denied").then_some(()));
    chmod(&site.path("secret"), 0o644);
    assert_eq!(site.lines("seen", 1), ["text"]);
    assert_eq!(problems(), "[]");
}
