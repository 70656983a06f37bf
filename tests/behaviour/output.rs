//! Where a job's output goes, and what it cannot do on the way.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixDatagram;
use std::process::Stdio;

use crate::support::*;

#[test]
fn control_characters_forge_no_line_and_drive_no_terminal() {
    let site = Site::new("jobs: {evil: {start: manual, run: sh evil}}");
    site.write("evil", r"printf 'a\033[2J\rrota: stopped\302\233\377\000 \303\251\tb\r\n'");
    let mut runner = site.start();
    site.ok(&["trigger", "evil", "--wait"]);
    let shown = "a\\x1b[2J\\x0drota: stopped\\u{9b}\\xff\\x00 é\tb";
    assert!(runner.expect(" evil: a").ends_with(shown));
    assert!(site.ok(&["logs", "evil"]).stdout.ends_with(&format!("{shown}\n")));
    assert_eq!(site.job("evil")["last"]["output"][0], shown);
}

#[test]
fn a_line_that_comes_in_pieces_is_one_line_and_a_long_one_keeps_its_characters() {
    let site = Site::new("jobs: {slow: {start: boot, run: sh slow}}");
    site.write(
        "slow",
        format!("printf 'one '; sleep 0.05; printf 'line\\n'; echo x{}", "é".repeat(3000)),
    );
    let mut runner = site.start();
    runner.expect("slow: one line");
    runner.expect("slow: succeeded");
    assert_eq!(runner.seen.concat().matches('é').count(), 3000);
}

#[test]
fn two_hundred_megabytes_with_no_newline_leave_the_logs_capped() {
    let site = Site::new(
        "run_dir: ram\njobs:\n  flood: {start: boot, run: sh flood}\n  tick: {every: 10ms, run: 'true'}\n",
    );
    let part = "head -c 20000000 /dev/zero | tr '\\0' x && echo >> parts || exit\n";
    site.write("flood", part.repeat(10));
    let mut runner = Runner::start_unheard(&site, Stdio::null());
    // A debug build on a busy machine may need more than one wait for it all.
    (1..=10).for_each(|parts| _ = site.lines("parts", parts));
    assert_eq!(site.job_when("flood", |job| job["runs"] == 1)["last"]["outcome"], "success");
    let kept: u64 = fs::read_dir(site.path("ram/rota-logs"))
        .unwrap()
        .map(|file| file.unwrap().metadata().unwrap().len())
        .sum();
    assert!((1..=64 << 10).contains(&kept), "{kept} bytes");
    assert!(site.job("tick")["runs"].as_u64() > Some(1));
    runner.stop();
}

#[test]
fn a_slow_log_slows_the_job_and_loses_nothing() {
    let site = Site::new("jobs: {count: {start: boot, run: seq 50000}}");
    let (reader, writer) = std::io::pipe().unwrap();
    let _runner = Runner::start_unheard(&site, writer.into());
    let mut lines =
        BufReader::new(reader).lines().map(Result::unwrap).filter(|line| !line.contains(" rota: "));
    for number in 1..=50_000 {
        assert!(lines.next().unwrap().ends_with(&format!(" count: {number}")));
    }
}

#[test]
fn a_stuck_log_loses_lines_counts_them_and_holds_up_no_job() {
    let site = Site::new(
        "jobs:\n  count: {start: boot, run: seq 100000}\n  tick: {every: 10ms, run: echo tick}\n",
    );
    let (reader, writer) = std::io::pipe().unwrap();
    let _runner = Runner::start_unheard(&site, writer.into());
    assert_eq!(site.job_when("count", |job| job["runs"] == 1)["last"]["output"][19], "100000");
    assert!(site.status()["lost_lines"].as_u64() > Some(0));
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    assert!(lines.any(|line| line.contains("the log was stuck, and lost")));
    assert!(lines.any(|line| line.ends_with("tick: tick")));
}

#[test]
fn a_closed_or_full_log_crashes_nothing() {
    let full = fs::File::options().write(true).open("/dev/full").unwrap();
    for log in [Stdio::from(std::io::pipe().unwrap().1), Stdio::from(full)] {
        let site = Site::new("jobs: {tick: {every: 10ms, run: echo tick}}");
        let mut runner = Runner::start_unheard(&site, log);
        site.job_when("tick", |job| job["runs"].as_u64() > Some(5));
        runner.stop();
    }
}

#[test]
fn syslog_gets_a_datagram_per_line_and_may_restart() {
    let site = Site::new("log: syslog\njobs: {tick: {every: 20ms, run: echo tick}}");
    site.write("dev/null", "");
    let listen = || {
        let _ = fs::remove_file(site.path("dev/log"));
        let socket = UnixDatagram::bind(site.path("dev/log")).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket
    };
    let hears = |socket: UnixDatagram| {
        let mut message = [0; 256];
        while socket
            .recv(&mut message)
            .map(|length| &message[..length] != b"<30>rota: tick: tick")
            .unwrap()
        {}
    };
    let first = listen();
    let own_dev = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        "mount --bind /dev/null dev/null && mount --rbind dev /dev && exec \"$@\"",
        "sh",
    ];
    let _runner = Runner::spawn(site.wrapped(&own_dev, &["run"]).stderr(Stdio::null()));
    hears(first);
    hears(listen());
}

#[test]
fn logs_follow_goes_on_across_rotations() {
    let site =
        Site::new("jobs: {count: {start: manual, run: 'seq $(cat from) $(($(cat from) + 499))'}}");
    let _runner = site.start();
    let mut follower =
        site.command(&["logs", "count", "-f"]).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(follower.stdout.take().unwrap()).lines().map(Result::unwrap);
    for from in (0..5000).step_by(500) {
        site.write("from", from.to_string());
        site.ok(&["trigger", "count", "--wait"]);
        for number in from..from + 500 {
            assert!(lines.next().unwrap().ends_with(&format!("] {number}")));
        }
    }
    follower.kill().unwrap();
    follower.wait().unwrap();
}

#[test]
fn trigger_wait_prints_all_the_output_and_a_stalled_reader_does_not_stall_the_job() {
    let site = Site::new("jobs: {count: {start: manual, run: seq 200000}}");
    let _runner = Runner::start_unheard(&site, Stdio::null());
    let expected: String = (1..=200_000).map(|number| format!("{number}\n")).collect();
    assert!(site.ok(&["trigger", "count", "--wait"]).stdout == expected);
    let stalled = site
        .command(&["trigger", "count", "--wait"])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    site.job_when("count", |job| job["runs"] == 2);
    assert!(
        String::from_utf8_lossy(&stalled.wait_with_output().unwrap().stderr)
            .contains("output was lost")
    );
}

#[test]
fn a_job_that_floods_a_slow_log_does_not_keep_another_from_it() {
    let site = Site::new(&format!(
        "jobs:\n  quiet: {{start: boot, run: '{UNTIL_GO}; echo done'}}\n  loud: {{start: manual, run: yes}}"
    ));
    let (reader, writer) = std::io::pipe().unwrap();
    let _runner = Runner::start_unheard(&site, writer.into());
    site.ok(&["trigger", "loud"]);
    let mut lines = BufReader::new(reader).lines().map(Result::unwrap);
    lines.nth(10_000);
    site.write("go", "");
    eventually("the quiet job's line", || {
        lines.by_ref().take(100).find(|line| line.ends_with("quiet: done"))
    });
}

#[test]
fn a_reader_that_catches_up_after_the_output_has_closed_lets_the_runner_sleep() {
    let site = Site::new(&format!(
        "jobs: {{a: {{start: manual, run: 'seq 200000; exec >&- 2>&-; {UNTIL_GO}'}}}}"
    ));
    let runner = Runner::start_unheard(&site, Stdio::null());
    let mut follower = site.command(&["trigger", "a", "--wait"]);
    let follower = follower.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the last line", || {
        site.ok(&["logs", "a"]).stdout.contains("] 200000").then_some(())
    });
    site.ok(&["status"]);
    let reading = std::thread::spawn(|| follower.wait_with_output());
    let mut times_asleep = 0;
    eventually("the runner to stay asleep", || {
        let stat = fs::read_to_string(format!("/proc/{}/stat", runner.pid())).unwrap();
        times_asleep = if stat.contains(") S ") { times_asleep + 1 } else { 0 };
        (times_asleep == 20).then_some(())
    });
    site.write("go", "");
    assert!(reading.join().unwrap().unwrap().status.success());
}

#[test]
fn trigger_wait_says_what_the_run_is_waiting_for() {
    let site = Site::new("jobs: {a: {start: manual, needs: [path:stick], run: 'true'}}");
    let _runner = site.start();
    let mut follower =
        site.command(&["trigger", "a", "--wait"]).stderr(Stdio::piped()).spawn().unwrap();
    let remark = BufReader::new(follower.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(remark, "rota: a is waiting: it needs path:stick");
    site.write("stick", "");
    assert!(follower.wait().unwrap().success());
}

#[test]
fn a_job_named_rota_cannot_pass_for_the_runner() {
    let site = Site::new("jobs: {rota: {start: manual, run: echo forged}}");
    let mut runner = site.start();
    site.ok(&["trigger", "rota"]);
    assert!(runner.expect("forged").ends_with("job rota: forged"));
}
