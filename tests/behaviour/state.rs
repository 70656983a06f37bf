//! Stored state, zones and missed slots, as far as they show without setting a clock.

use std::fs;
use std::process::Command;
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use crate::support::{Output, ROTA, Runner, Site, eventually};

/// A rare job that runs when triggered. Its own slot is half a day away.
fn rare_job(keys: &str) -> String {
    format!("jobs:\n  rare: {{cron: '{}', clock: any, {keys}}}\n", daily_at(now() + 43_200))
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn daily_at(time: u64) -> String {
    format!("{} {} {} * * *", time % 60, time / 60 % 60, time / 3600 % 24)
}

fn problems(status: &Value) -> String {
    status["problems"].to_string()
}

/// Takes away all that a reboot would.
fn forget_the_boot(site: &Site, runner: &mut Runner) {
    let run_dir = site.status()["run_dir"].as_str().unwrap().to_owned();
    runner.stop();
    fs::remove_dir_all(run_dir).unwrap();
}

/// A runner in a mount namespace of its own, which `script` sets up.
fn start_staged(site: &Site, script: &str) -> Runner {
    let script = format!("{script}; exec $0 run");
    let mut command = site.wrapped(&["unshare", "--mount", "sh", "-ec", &script], &[]);
    Runner::start(command.env_remove("TZ"))
}

/// Runs a script in that runner's namespace, with rota as `$0`.
#[track_caller]
fn beside(runner: &Runner, site: &Site, script: &str) -> Output {
    let (pid, script) = (runner.pid().to_string(), format!("cd \"$1\"; {script}"));
    let mut command = Command::new("nsenter");
    command.args(["--mount", "--target", &pid, "sh", "-ec", &script, ROTA]).arg(site.dir());
    let output = Output::of(command.env_remove("ROTA_CONFIG"));
    assert_eq!(output.code, 0, "{output:?}");
    output
}

#[test]
fn a_damaged_last_run_record_gets_a_warning_and_is_set_aside() {
    let site = Site::new(&rare_job("catch_up: 2d, run: 'true'"));
    let mut runner = site.start();
    site.ok(&["trigger", "rare", "--wait"]);
    let sound = site.read(".rota/last-run").into_bytes();
    for (number, damaged) in [&[][..], &[0; 200], &sound[..sound.len() - 5]].iter().enumerate() {
        forget_the_boot(&site, &mut runner);
        site.write(".rota/last-run", damaged);
        site.write(".rota/last-run.tmp", "left over");
        assert!(problems(&site.status()).contains("is damaged"));
        runner = site.start();
        site.ok(&["reload"]);
        assert_eq!(site.job("rare")["runs"], 0);
        let aside = site.path(&format!(".rota/last-run.damaged-{}", number + 1));
        assert_eq!(fs::read(aside).unwrap(), *damaged);
        assert!(site.read(".rota/last-run").contains("\nrare\t"));
        site.ok(&["trigger", "rare", "--wait"]);
        runner.expect("rare: succeeded");
        assert_eq!(runner.count("last-run is damaged"), 1);
    }
}

#[test]
fn a_newer_last_run_record_is_left_untouched_while_jobs_run() {
    let site = Site::new(&rare_job("run: echo ran"));
    site.write(".rota/last-run", "rota last-run 2\nwho knows\n");
    let mut runner = site.start();
    assert_eq!(site.ok(&["trigger", "rare", "--wait"]).stdout, "ran\n");
    assert!(problems(&site.status()).contains("from a newer release"));
    runner.stop();
    assert_eq!(site.read(".rota/last-run"), "rota last-run 2\nwho knows\n");
}

#[test]
fn a_state_dir_that_turns_read_only_and_then_full_gets_one_warning_and_recovers() {
    let site = Site::new(&format!("state_dir: flash/state\n{}", rare_job("run: echo ran")));
    let mount = "mkdir flash; PATH=$PATH:/usr/sbin mke2fs -q -t ext2 -m 0 image 1M; mount -o loop image flash";
    let mut runner = start_staged(&site, mount);
    let state_after_a_run = |change: &str| {
        let script = format!("{change}; $0 trigger rare --wait | grep -q ran; $0 status --json");
        problems(&beside(&runner, &site, &script).json())
    };
    assert_eq!(state_after_a_run("true"), "[]");
    assert!(state_after_a_run("mount -o remount,ro flash").contains("Read-only file system"));
    let fill = "mount -o remount,rw flash; for n in 1 2; do ! dd if=/dev/zero of=flash/ballast$n bs=1k conv=fsync; done";
    assert!(state_after_a_run(fill).contains("No space left"));
    beside(&runner, &site, "! $0 add other -- true; rm flash/ballast*");

    // No run prompts it.
    runner.expect("state is being saved again");
    assert_eq!(runner.count("state cannot be saved"), 1);
    assert_eq!(problems(&beside(&runner, &site, "$0 status --json").json()), "[]");
}

#[test]
fn resume_removes_a_pause_file_while_the_state_dir_is_read_only() {
    let site = Site::new("jobs: {}");
    site.write("pause", "");
    let mut runner = start_staged(
        &site,
        "mkdir -m 700 .rota; mount --bind .rota .rota; mount -o remount,bind,ro .rota",
    );
    beside(&runner, &site, "! $0 pause && $0 resume");
    runner.expect("rota: resumed");
    assert!(!site.path("pause").exists());
}

#[test]
fn with_its_state_in_ram_a_runner_says_so_and_runs_nothing_late() {
    let site = Site::new("state_dir: ram/state\njobs: {}");
    let mut runner = start_staged(&site, "mkdir ram; mount -t tmpfs ram ram");
    assert!(problems(&site.status()).contains("is in RAM"));
    miss_a_slot(&site, |slot| {
        let late = format!("cron: '{}', clock: any, run: 'true'", daily_at(slot));
        format!("state_dir: ram/state\njobs: {{late: {{{late}}}}}")
    });
    fs::remove_file(site.path("pause")).unwrap();
    runner.expect("late: skipped: state cannot be saved");
    assert_eq!((runner.count("is in RAM"), &site.job("late")["runs"]), (1, &0.into()));
}

#[test]
fn fallback_keeps_the_jobs_and_says_so_until_the_config_is_mended() {
    let site = Site::new("jobs: {kept: {every: 50ms, run: echo >> ran}}");
    forget_the_boot(&site, &mut site.start());
    site.write("rota.yml", "jobs: {kept: {evry: 50ms, run: echo >> ran}}");
    site.write("ran", "");
    let mut runner = Runner::start(&mut site.command(&["run", "--fallback"]));
    site.lines("ran", 2);
    assert!(problems(&site.status()).contains("running the last one that loaded"));
    site.write("rota.yml", "jobs: {mended: {start: boot, run: 'true'}}");
    runner.expect("mended: succeeded");
    assert_eq!(problems(&site.status()), "[]");
}

#[test]
fn a_change_of_the_devices_zone_applies_live() {
    let site = Site::new("jobs: {noon: {cron: 0 12 * * *, run: 'true'}}");
    site.write("etc/passwd", fs::read("/etc/passwd").unwrap());
    site.write("tmp/TZ", "SAST-2\n");
    // As on OpenWrt, where the file is a link into RAM.
    let runner = start_staged(&site, "ln -s $PWD/tmp/TZ etc/TZ; mount -n --bind etc /etc");
    for (change, offset) in [
        ("true", "+02:00"),
        ("echo '<-03>3' > tmp/TZ", "-03:00"),
        ("rm etc/TZ; ln -s /usr/share/zoneinfo/Asia/Tokyo etc/localtime", "+09:00"),
        ("ln -s /usr/share/zoneinfo/Asia/Kolkata etc/new; mv etc/new etc/localtime", "+05:30"),
    ] {
        beside(&runner, &site, change);
        let noon = format!("T12:00:00{offset}");
        eventually(offset, || site.job("noon")["next"].as_str()?.ends_with(&noon).then_some(()));
    }
}

/// Loads the jobs that `config` makes for a slot, holds them until it has passed, and returns it.
fn miss_a_slot(site: &Site, config: impl Fn(u64) -> String) -> u64 {
    // On a busy machine the slot may come before the pause.
    for lead in (1..).map(|doublings| 1 << doublings) {
        let slot = now() + lead;
        site.write("rota.yml", config(slot));
        site.ok(&["reload"]);
        site.write("pause", "");
        eventually("the pause", || (site.status()["state"] == "paused").then_some(()));
        if now() < slot {
            eventually("the slot to pass", || (now() > slot + 1).then_some(()));
            return slot;
        }
        fs::remove_file(site.path("pause")).unwrap();
    }
    unreachable!()
}

#[test]
fn missed_slots_are_caught_up_once_and_in_order_after_a_boot() {
    let site = Site::new("jobs: {}");
    let mut runner = site.start();
    let slot = miss_a_slot(&site, |slot| {
        let job = |name: &str, slot, keys: &str| {
            let run = format!("echo {name} $ROTA_SCHEDULED >> ran");
            format!("  {name}: {{cron: '{}', clock: any, run: {run}, {keys}}}\n", daily_at(slot))
        };
        let jobs = [
            job("second", slot + 1, ""),
            job("first", slot, ""),
            job("never", slot, "catch_up: 0s"),
        ];
        format!("jobs:\n{}", jobs.concat())
    });
    forget_the_boot(&site, &mut runner);
    fs::remove_file(site.path("pause")).unwrap();
    site.write("ran", "");
    for _boot in 0..2 {
        runner = site.start();
        site.job_when("second", |job| job["last"]["outcome"] == "success");
        forget_the_boot(&site, &mut runner);
    }
    assert_eq!(site.read("ran"), format!("first {slot}\nsecond {}\n", slot + 1));
}

#[test]
fn reapply_runs_the_latest_slots_in_order_once_per_boot() {
    let job = |name: &str, hours_ago: u64| {
        let cron = daily_at(now() - hours_ago * 3600);
        format!(
            "  {name}: {{cron: '{cron}', clock: any, reapply: true, run: echo {name} >> ran}}\n"
        )
    };
    let site = Site::new(&format!("jobs:\n{}{}", job("newer", 1), job("older", 9)));
    let mut runner = site.start();
    site.job_when("newer", |job| job["runs"] == 1);
    runner.stop();
    runner = site.start();
    assert_eq!(site.job("older")["runs"], 1);
    forget_the_boot(&site, &mut runner);
    let _runner = site.start();
    assert_eq!(site.lines("ran", 4), ["older", "newer", "older", "newer"]);
}

#[test]
fn a_job_in_a_registry_that_was_broken_at_boot_still_gets_its_reapply() {
    let (site, cron) = (Site::new("jobs: {}"), daily_at(now() - 3600));
    site.ok(&["add", "wifi", "--cron", &cron, "--clock", "any", "--reapply", "true", "--", "true"]);
    let mut runner = site.start();
    runner.expect("wifi: succeeded");
    forget_the_boot(&site, &mut runner);
    let registry = site.read(".rota/registry.yml");
    site.write(".rota/registry.yml", "jobs: [");
    let mut runner = site.start();
    site.write(".rota/registry.yml", registry);
    runner.expect("wifi: succeeded");
}

#[test]
fn rerun_repeats_a_run_that_a_stop_cut_short() {
    let run = "echo >> ran; test -e may-end || sleep 600";
    let site = Site::new(&format!("drain: 0s\n{}", rare_job(&format!("rerun: true, run: {run}"))));
    let mut runner = site.start();
    site.ok(&["trigger", "rare"]);
    site.lines("ran", 1);
    forget_the_boot(&site, &mut runner);
    site.write("may-end", "");
    let _runner = site.start();
    let job = site.job_when("rare", |job| job["last"]["outcome"] == "success");
    assert_eq!(job["recent"], serde_json::json!(["interrupted", "success"]));
    assert_eq!(site.read("ran"), "\n\n");
}

#[test]
fn jitter_differs_between_jobs_and_no_restart_moves_it() {
    let job = |name| format!("  {name}: {{cron: 0 0 29 2 *, jitter: 12h, run: 'true'}}\n");
    let site = Site::new(&format!("jobs:\n{}{}", job("one"), job("two")));
    let planned = || ["one", "two"].map(|name| site.job(name)["next"].as_str().unwrap().to_owned());
    let mut runner = site.start();
    let first = planned();
    assert!(first[0] != first[1] && first.iter().all(|next| next[4..] < *"-02-29T12"), "{first:?}");
    forget_the_boot(&site, &mut runner);
    let _runner = site.start();
    assert_eq!(planned(), first);
}

/// Where the kernel's clock is already steered the job cannot be made to wait, and must run at once.
#[test]
fn a_marker_of_synchronisation_ends_the_wait_for_the_clock() {
    let site = Site::new("jobs: {upload: {start: boot, needs: [clock], run: 'true'}}");
    let mut runner = start_staged(&site, "mount -t tmpfs run /run");
    let status = beside(&runner, &site, "$0 status --json").json();
    if status["clock"] != "synchronised" {
        assert_eq!(status["jobs"][0]["reason"], "it needs clock");
        let marker = "mkdir -p /run/systemd/timesync; touch /run/systemd/timesync/synchronized";
        beside(&runner, &site, marker);
    }
    runner.expect("upload: succeeded");
    let status = beside(&runner, &site, "rm -rf /run/systemd; $0 status --json").json();
    assert_eq!(status["clock"], "synchronised");
}
