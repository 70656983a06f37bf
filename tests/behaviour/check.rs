//! What a sound config means, as `rota check` and `rota init` show it.

use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use crate::support::{Output, Site};

#[track_caller]
fn jobs_of(config: &str) -> Value {
    Site::new(config).ok(&["check", "--json"]).json()["jobs"].take()
}

#[test]
fn init_writes_a_config_that_passes_and_never_overwrites() {
    let site = Site::empty();
    site.ok(&["init"]);
    assert_eq!(site.ok(&["check"]).stderr, "");
    site.write("rota.yml", site.read("rota.yml").replace("\n  # ", "\n  "));
    assert_eq!(site.ok(&["check", "--json"]).json()["jobs"][2]["start"], "always");
    let edited = site.read("rota.yml");
    assert_eq!(site.rota(&["init"]).code, 1);
    assert_eq!(site.read("rota.yml"), edited);
}

#[test]
fn scalars_stay_as_they_were_typed() {
    let jobs = jobs_of(
        "jobs:\n  007:\n    run: [echo, 007, 1.10, no, ~, 0x1F, 1e3, null, '']\n    \
         env: {A: 010, B: true, C: , D: !!str 1}\n  b:\n    run: true\n",
    );
    assert_eq!(jobs[0]["name"], "007");
    assert_eq!(
        jobs[0]["run"],
        json!(["echo", "007", "1.10", "no", "~", "0x1F", "1e3", "null", ""])
    );
    assert_eq!(jobs[0]["env"], json!({"A": "010", "B": "true", "C": "", "D": "1"}));
    assert_eq!(jobs[1]["run"], "true");
}

#[test]
fn values_may_be_spelled_in_several_ways() {
    for (keys, key, expected) in [
        ("every: 90", "every", json!("1m30s")),
        ("every: 0.5", "every", json!("500ms")),
        ("every: 1h 30m", "every", json!("1h30m")),
        ("every: 2 Days", "every", json!("2d")),
        ("every: 1.5h", "every", json!("1h30m")),
        ("cron: '@reboot'", "start", json!("boot")),
        ("start: Always, max_memory: 64M", "max_memory", json!("64MiB")),
        ("queue: local, max_size: 1536 kB", "max_size", json!("1536KiB")),
        ("enabled: No", "enabled", json!(false)),
        ("needs: clock", "needs", json!(["clock"])),
        ("needs: [mount: /mnt, path:/a]", "needs", json!(["mount:/mnt", "path:/a"])),
        ("env: [A=b=c]", "env", json!({"A": "b=c"})),
        ("if: ['./my check']", "if", json!(["./my check"])),
        ("if: &same ls, on_failure: *same", "on_failure", json!("ls")),
    ] {
        assert_eq!(
            jobs_of(&format!("jobs: {{a: {{run: ls, {keys}}}}}"))[0][key],
            expected,
            "{keys}"
        );
    }
}

#[test]
fn defaults_apply_only_where_they_can() {
    let jobs = jobs_of(
        "jobs:
  daily: {cron: '@daily', run: ls, env: {B: own}}
  often: {cron: '* * * * *', run: ls, timeout: none}
  worker: {start: always, run: ls}
  queue: {queue: local, run: ls}
defaults: {timeout: 1h, workers: 2, rerun: true, env: {A: a, B: b}}",
    );
    let column =
        |key| Value::from_iter(jobs.as_array().unwrap().iter().map(|job| job[key].clone()));
    assert_eq!(column("timeout"), json!(["1h", null, null, "1h"]));
    assert_eq!(column("workers"), json!([null, null, 2, 2]));
    assert_eq!(column("rerun"), json!([true, null, null, null]));
    assert_eq!(column("catch_up"), json!(["5m", "0s", null, null]));
    assert_eq!(column("retries"), json!([0, 0, null, 3]));
    assert_eq!(jobs[0]["env"], json!({"A": "a", "B": "own"}));
}

#[test]
fn defaults_may_give_the_timing_and_the_command() {
    let jobs = jobs_of("defaults: {every: 1m, run: ls}\njobs: {a: {}, b: {start: boot, run: pwd}}");
    assert_eq!([&jobs[0]["every"], &jobs[0]["run"]], ["1m", "ls"]);
    assert_eq!([&jobs[1]["start"], &jobs[1]["run"]], ["boot", "pwd"]);
    assert_eq!(jobs[1]["every"], Value::Null);
}

#[test]
fn the_interval_comes_from_the_config_then_the_environment_then_dotenv() {
    let site = Site::new("jobs: {a: {run: ls}}");
    let period = |variables: &[(&str, &str)]| {
        let mut command = site.command(&["check", "--json"]);
        Output::of(command.envs(variables.iter().copied())).json()["jobs"][0]["every"].take()
    };
    assert_eq!(period(&[]), "5s");
    site.write(".env", "TINA4_SERVICE_TIME=7\n");
    assert_eq!(period(&[]), "7s");
    assert_eq!(period(&[("TINA4_SERVICE_TIME", "8")]), "8s");
    assert_eq!(period(&[("ROTA_INTERVAL", "250ms")]), "250ms");
    site.write("rota.yml", "jobs: {a: {run: ls}}\ninterval: 1m");
    assert_eq!(period(&[("ROTA_INTERVAL", "250ms")]), "1m");
}

#[test]
fn the_zone_is_the_jobs_then_the_configs_then_the_devices() {
    let jobs = "jobs:\n  a: {cron: '@daily', run: ls}\n  \
                b: {cron: '@daily', run: ls, timezone: Asia/Kolkata}\n";
    let offsets = |config: &str, device: &str| {
        let site = Site::new(config);
        let jobs = Output::of(site.command(&["check", "--json"]).env("TZ", device)).json();
        [0, 1].map(|index| jobs["jobs"][index]["next"].as_str().unwrap()[19..].to_owned())
    };
    assert_eq!(offsets(jobs, "Asia/Tokyo"), ["+09:00", "+05:30"]);
    assert_eq!(offsets(jobs, ":/usr/share/zoneinfo/Asia/Dubai"), ["+04:00", "+05:30"]);
    assert_eq!(offsets(jobs, ""), ["Z", "+05:30"]);
    assert_eq!(offsets(&format!("{jobs}timezone: SAST-2"), "Nowhere"), ["+02:00", "+05:30"]);

    let output = Output::of(Site::new(jobs).command(&["check"]).env("TZ", "Europe/Berln"));
    assert!(output.code == 2 && output.stderr.contains("TZ: unknown time zone"), "{output:?}");
}

#[test]
fn jitter_is_fixed_and_spreads_jobs() {
    let jobs = (0..20).map(|n| format!("  j{n}: {{cron: '0 0 29 2 *', jitter: 1h, run: ls}}\n"));
    let config = format!("jobs:\n{}", jobs.collect::<String>());
    let jobs = jobs_of(&config);
    assert_eq!(jobs, jobs_of(&config));
    let times = jobs.as_array().unwrap().iter().map(|job| job["next"].as_str().unwrap());
    let times: std::collections::BTreeSet<&str> = times.collect();
    assert!(times.len() > 15 && times.iter().all(|time| time.contains("-02-29T00:")), "{times:?}");
}

#[test]
fn doubtful_things_are_warnings() {
    let site = Site::new(
        "timezone: UTC+2\ncontrol_group: no-such-group\njobs:\n  a: {cron: '* 2 * * *', run: ls}\n  \
         b: {run: no-such-program --flag, user: no-such-user}\n",
    );
    let output = site.ok(&["check"]);
    for warning in ["west of", "no-such-group", "rota.yml:4", "no-such-program", "no-such-user"] {
        assert!(output.stderr.contains(warning), "{warning}: {output:?}");
    }
    assert!(output.stdout.contains("a: every minute from 02:00 to 02:59"), "{output:?}");
}

#[test]
fn a_config_is_the_same_by_any_spelling() {
    let site = Site::new("jobs: {}");
    site.write("app/other.yml", "state_dir: var");
    symlink("app/other.yml", site.path("link.yml")).unwrap();
    let real = site.path("app").canonicalize().unwrap();
    let mut by_variable = site.command(&["check", "--json"]);
    by_variable.env("ROTA_CONFIG", "app/../app/other.yml");
    let mut by_flag = site.command(&["-c", "link.yml", "check", "--json"]);
    by_flag.env("ROTA_CONFIG", "rota.yml");
    for command in [&mut by_variable, &mut by_flag] {
        let found = Output::of(command).json();
        assert_eq!(found["config"], json!(real.join("other.yml")));
        assert_eq!(found["state_dir"], json!(real.join("var")));
    }
    let missing = site.rota(&["check", "-c", "missing.yml"]);
    assert!(missing.code == 2 && missing.stderr.contains("rota init"), "{missing:?}");
}
