//! How `status` reads.

use std::process::Stdio;

use crate::support::*;

fn eventful() -> (Site, Runner) {
    let site = Site::new(&format!(
        "defaults: {{start: boot}}\njobs:\n  fine: {{run: 'true'}}\n  'say \"hi\" \\ now': {{run: 'echo {}; exit 3'}}\n  {}: {{run: 'true', needs: [path:{}]}}\n",
        "word ".repeat(40),
        "n".repeat(64),
        "p".repeat(70),
    ));
    let runner = site.start();
    site.job_when("fine", |job| job["runs"] == 1);
    site.job_when("say \"hi\" \\ now", |job| job["runs"] == 1);
    site.job_when(&"n".repeat(64), |job| job["reason"].is_string());
    (site, runner)
}

#[test]
fn the_table_is_ascii_in_80_columns_with_a_strip_of_outcomes() {
    let (site, _runner) = eventful();
    site.ok(&["trigger", "fine", "--wait"]);
    let table = site.ok(&["status"]).stdout;
    assert!(
        table.is_ascii() && !table.contains('\x1b') && table.lines().all(|line| line.len() <= 80),
        "{table}"
    );
    let row: Vec<&str> =
        table.lines().find(|line| line.starts_with("fine")).unwrap().split_whitespace().collect();
    assert_eq!([&row[..3], &row[4..]].concat(), ["fine", "idle", "ok", "ago", "-", "..", "2", "0"]);
}

#[test]
fn colour_is_for_a_terminal_and_never_with_no_color() {
    let (site, _runner) = eventful();
    for (no_color, coloured) in [("", true), ("1", false)] {
        let mut on_a_terminal =
            site.wrapped(&["sh", "-c", "script -qec \"$*\" /dev/null", "sh"], &["status"]);
        let output = Output::of(on_a_terminal.env("TERM", "xterm").env("NO_COLOR", no_color));
        assert_eq!((output.code, output.stdout.contains("\x1b[31m")), (0, coloured));
    }
}

#[test]
fn metrics_escape_names_and_say_when_the_runner_is_down() {
    let (site, mut runner) = eventful();
    let metrics = site.ok(&["status", "--prometheus"]).stdout;
    for line in [
        "rota_up 1",
        "# TYPE rota_job_runs_total counter",
        r#"rota_job_failures_total{name="say \"hi\" \\ now"} 1"#,
    ] {
        assert!(metrics.lines().any(|it| it == line), "{line} in {metrics}");
    }
    runner.stop();
    let stored = site.rota(&["status", "--prometheus"]);
    assert!(
        stored.code == 3
            && stored.stdout.contains("rota_up 0\n")
            && stored.stdout.contains("rota_job_runs_total{name=\"fine\"} 1\n")
    );
}

#[test]
fn json_has_the_promised_fields_in_registration_order() {
    let site = Site::new(
        "jobs:\n  z: {cron: '0 3 * * *', timezone: Asia/Tokyo, run: 'exit 2'}\n  a: {start: manual, run: 'true'}\n",
    );
    site.ok(&["add", "m", "--start", "manual", "--", "true"]);
    let _runner = site.start();
    site.rota(&["trigger", "z", "--wait"]);
    let jobs = site.status()["jobs"].clone();
    assert_eq!([0, 1, 2].map(|index| jobs[index]["name"].as_str().unwrap()), ["z", "a", "m"]);
    let typed: rota::Status = serde_json::from_value(site.status()).unwrap();
    assert_eq!(typed.jobs[0].next.unwrap().to_string(), jobs[0]["next"]);
    let (job, last) = (&jobs[0], &jobs[0]["last"]);
    assert!(
        job["next"].as_str().unwrap().ends_with("T03:00:00+09:00")
            && last["started"].is_string()
            && last["duration_ms"].is_u64()
    );
    assert_eq!(
        serde_json::json!([
            job["pids"],
            job["runs"],
            job["failures"],
            job["skips"],
            last["outcome"],
            last["exit_code"]
        ]),
        serde_json::json!([[], 1, 1, 0, "failure", 2])
    );
}

#[test]
fn a_closed_pipe_is_silent() {
    let (site, _runner) = eventful();
    let closed = Stdio::from(std::io::pipe().unwrap().1);
    assert_eq!(Output::of(site.command(&["status"]).stdout(closed)).stderr, "");
}
