//! Shortages and mistakes that must fail or delay one job, and not the runner.

use crate::support::*;

fn reason_of(site: &Site, job: &str) -> String {
    site.job_when(job, |job| job["reason"].is_string())["reason"].as_str().unwrap().into()
}

#[test]
fn a_missing_program_folder_or_user_fails_that_job_alone() {
    let site = Site::new(
        "defaults: {start: boot, run: 'true'}\njobs:\n  program: {run: [no-such-program]}\n  data: {run: [./rota.yml]}\n  \
         folder: {dir: gone}\n  user: {user: no-such-user}\n  fine: {}\n",
    );
    let _runner = site.start();
    for (job, reason, detail) in [
        ("program", "program not found", "no-such-program"),
        ("data", "cannot be executed", "Permission denied"),
        ("folder", "cannot enter its folder", "gone"),
        ("user", "no such user", "no-such-user"),
    ] {
        assert!(reason_of(&site, job).contains(reason), "{job}");
        assert!(site.job(job)["last"]["output"][0].as_str().unwrap().contains(detail), "{job}");
    }
    site.job_when("fine", |job| job["last"]["outcome"] == "success");
}

#[test]
fn with_no_free_descriptors_jobs_fail_and_status_still_answers() {
    let site =
        Site::new("jobs: {pool: {start: always, workers: 40, backoff: 50ms, run: sleep 1000}}");
    let runner = Runner::start(&mut site.wrapped(&["prlimit", "--nofile=40:1000"], &["run"]));
    site.job_when("pool", |job| {
        job["reason"].as_str().is_some_and(|it| it.contains("no free file descriptors"))
    });
    assert_eq!(
        Output::of(std::process::Command::new("prlimit").args([
            "--nofile=1000",
            "--pid",
            &runner.pid().to_string()
        ]))
        .code,
        0
    );
    site.job_when("pool", |job| pids(job).len() == 40);
}

#[test]
fn when_nothing_can_fork_jobs_fail_and_status_still_answers() {
    // A user id of this test's own, since the limit counts all of a user's processes.
    let user = Account::unlisted();
    let site =
        user.site("jobs: {pool: {start: always, workers: 8, backoff: 50ms, run: [sleep, '1000']}}");
    let _runner = Runner::start(&mut user.rota(&site, &["prlimit", "--nproc=5"], &["run"]));
    let job = site.job_when("pool", |job| {
        job["reason"].as_str().is_some_and(|it| it.contains("cannot fork"))
    });
    assert!((1..=4).contains(&pids(&job).len()), "{job}");
}

#[test]
fn a_full_process_table_delays_a_job_and_says_so() {
    let site = Site::new(
        "jobs:\n  pool: {start: always, workers: 128, run: [sleep, '1000']}\n  late: {start: boot, run: 'true'}\n",
    );
    let _runner = site.start();
    assert_eq!(reason_of(&site, "late"), "the table of 128 processes is full");
    site.ok(&["pause", "pool"]);
    site.job_when("late", |job| job["runs"] == 1);
}

#[test]
fn daemons_left_behind_by_the_hundred_use_up_nothing() {
    let site = Site::new("jobs: {spawner: {every: 10ms, run: 'flock -s gate true &'}}");
    let gate = std::fs::File::create(site.path("gate")).unwrap();
    gate.lock().unwrap();
    let _runner = Runner::start(&mut site.wrapped(&["prlimit", "--nofile=64"], &["run"]));
    assert_eq!(site.job_when("spawner", |job| job["runs"].as_u64() > Some(100))["failures"], 0);
    gate.unlock().unwrap();
}

#[test]
fn a_full_run_folder_costs_the_logs_and_not_the_jobs() {
    let site = Site::new("run_dir: ram/rota\njobs: {a: {start: manual, run: echo hello}}");
    let fill = "mkdir ram; mount -t tmpfs -o size=16k full ram; head -c 16k /dev/zero > ram/x; exec \"$@\"";
    let mut runner = Runner::start(
        &mut site.wrapped(&["unshare", "--mount", "sh", "-ec", fill, "sh"], &["run"]),
    );
    site.write("rota.yml", "run_dir: ram/rota\njobs: {b: {start: boot, run: echo hello}}");
    runner.expect("b: hello");
    runner.stop();
}

#[test]
fn a_script_with_no_interpreter_line_is_named_as_such() {
    let site = Site::new("jobs: {a: {start: manual, if: chmod +x script, run: [./script]}}");
    site.write("script", "echo hello\n");
    let _runner = site.start();
    assert!(site.rota(&["trigger", "a", "--wait"]).stdout.contains("no #! line"));
}
