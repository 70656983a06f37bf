//! A bad config is refused with its file, its line and a remedy.

use crate::support::Site;

/// What `rota check` says of a config that it must refuse.
#[track_caller]
fn refusal(config: impl AsRef<[u8]>) -> String {
    let site = Site::empty();
    site.write("rota.yml", config);
    let output = site.rota(&["check"]);
    assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{output:?}");
    output.stderr
}

#[track_caller]
fn assert_one_problem(config: &str, line: usize, remedy: &str) {
    let told = refusal(config);
    let is_right = told.contains(&format!("rota.yml:{line}: ")) && told.contains(remedy);
    assert!(is_right && told.lines().count() == 1, "wanted {remedy:?} for:\n{config}\ngot: {told}");
}

/// Each row's keys, parted by `;`, go under a job; the last of them is at fault.
#[track_caller]
fn assert_job_problems(rows: &[(&str, &str)]) {
    for (keys, remedy) in rows {
        let config = format!("jobs:\n  a:\n    run: ls\n    {}\n", keys.replace("; ", "\n    "));
        assert_one_problem(&config, 3 + keys.split("; ").count(), remedy);
    }
}

#[test]
fn what_yaml_would_read_as_something_else_is_never_run() {
    assert_job_problems(&[
        ("cron: */5 * * * *", "in quotes"),
        ("cron: * * * * *", "in quotes"),
        ("cron: @daily", "in single quotes"),
        ("if: ! ping -c1 host", "in quotes"),
        ("if: !ping host", "in quotes"),
        ("if: [ -e x ]", "in quotes"),
        ("if: [ x = y ]", "in quotes"),
        ("if: [ \"$A\" ]", "in quotes"),
        ("if: [[ -e x ]]", "in quotes"),
        ("if: [ -e x ] && true", "in single quotes"),
        ("if: { true }", "in quotes"),
        ("if: &>/dev/null ping host", "in quotes"),
        ("if: echo note: this", "in single quotes"),
        ("if: echo \"item #1\"", "whole command in quotes"),
        ("if: \"grep \\d x\"", "in single quotes"),
        ("if: echo $(echo a #b)", "whole command in quotes"),
        ("if: ping \\\n      host", "keeps the `\\`"),
        ("if: [$HOME/ready, now]", "`$HOME/ready` is not a program"),
        ("if: 'echo it's'", "double each '"),
        ("if: null", "leave the key out"),
        ("lock: ~", "leave the key out"),
        ("env: {PASSWORD: &x1 }", "in quotes"),
        ("<<: {nice: 1}", "`defaults`"),
    ]);
    let script = |mark| format!("jobs:\n  a:\n    run: {mark}\n      ls \\\n      /\n");
    assert_one_problem(&script(">"), 3, "keeps the `\\`");
    let run = Site::new(&script("|")).ok(&["check", "--json"]).json()["jobs"][0]["run"].take();
    assert_eq!(run, "ls \\\n/\n");
}

#[test]
fn what_is_valid_but_seldom_meant_is_a_warning() {
    for (keys, warning) in [
        ("run: ls \u{2013}l", Some("a long dash")),
        ("run: ls\u{a0}-l", Some("a no-break space")),
        ("run: echo \"a \u{2013} b\"", None),
        ("run: ls, watch: in/*.jpg", Some("watch the folder")),
        ("run: ls, timezone: UTC+2", Some("west of Greenwich")),
        ("run: ls, cron: '* */5 * * * *'", Some("every second")),
        ("run: ls, cron: '* * * * * *'", None),
        ("run: ls, lock: 'null', dir: ~", None),
    ] {
        let told = Site::new(&format!("jobs:\n  a: {{{keys}}}\n")).ok(&["check"]).stderr;
        let about_line = told.lines().find(|line| line.contains("rota.yml:2: "));
        assert_eq!(about_line.is_some(), warning.is_some(), "{keys}: {told}");
        assert!(told.contains(warning.unwrap_or_default()), "{keys}: {told}");
    }
}

#[test]
fn a_bad_interval_in_the_env_file_has_a_line() {
    let site = Site::new("jobs: {}");
    site.write(".env", "A=1\nTINA4_SERVICE_TIME=0\n");
    let output = site.rota(&["check"]);
    assert!(output.code == 2 && output.stderr.contains(".env:2: the variable TINA4"), "{output:?}");
}

#[test]
fn a_bad_value_says_what_would_do() {
    assert_job_problems(&[
        ("every: 5ms", "at least 10ms"),
        ("every: soon", "1h30m"),
        ("every: 5M", "minutes or months"),
        ("every: -1", "not a duration"),
        ("every: 200y", "100 years"),
        ("every:", "needs a value"),
        ("cron: '*/90 * * * *'", "every: 90m"),
        ("start: never", "boot, always or manual"),
        ("enabled: perhaps", "true or false"),
        ("nice: 20", "-20 to 19"),
        ("retries: 1.5", "whole number"),
        ("start: always; workers: 0", "1 to 128"),
        ("start: always; max_memory: lots", "64M"),
        ("needs: [netwrok]", "did you mean `network`"),
        ("needs: 'mount:'", "mount:PATH"),
        ("watch: []", "needs a path"),
        ("watch: ~/in", "in full"),
        ("if: []", "needs a command"),
        ("if: \"a\\0b\"", "NUL"),
        ("user: [a, b]", "one value"),
        ("env: {A: 1, A: 2}", "twice"),
        ("env: {'A B': 1}", "no space"),
        ("timezone: Europe/Berln", "unknown time zone"),
        ("queue: rediss://host", "TLS"),
        ("timeuot: 1", "did you mean `timeout`"),
        ("Timeout: 1", "did you mean `timeout`"),
        ("catch-up: 1", "did you mean `catch_up`"),
        ("schedule: '@daily'", "did you mean `cron`"),
        ("interval: 1m", "did you mean `every`"),
        (&format!("cron: {}0 * * * *", "0,".repeat(100_000)), "longer than 1024 bytes"),
        ("nice: 1; nice: 2", "twice"),
        ("every: 1s; start: boot", "keep one"),
    ]);
}

#[test]
fn a_key_that_cannot_apply_is_an_error() {
    assert_job_problems(&[
        ("cron: '@daily'; workers: 2", "`start: always` or `queue`"),
        ("queue: local; lock: a", "only for"),
        ("queue: local; overlap: allow", "only for"),
        ("queue: local; stdin: a", "only for"),
        ("queue: local; list: a", "a Redis queue"),
        ("queue: redis://h; list: a; max_size: 1M", "local"),
        ("start: always; timeout: 1h", "`max_age`"),
        ("every: 1m; rerun: true", "rare"),
        ("cron: '* * * * *'; rerun: true", "rare"),
        ("every: 1d; catch_up: 1h", "`cron`"),
        ("every: 1d; reapply: true", "`cron`"),
        ("start: boot; clock: any", "`cron`"),
        ("start: manual; jitter: 1m", "`start: boot`"),
    ]);
}

#[test]
fn a_bad_layout_names_its_cause() {
    let long_name = format!("jobs:\n  {}: {{run: ls}}", "n".repeat(65));
    for (config, line, remedy) in [
        ("", 1, "jobs: {}"),
        ("# nothing yet\n\n", 1, "jobs: {}"),
        ("30 2 * * * backup\n", 1, "rota import"),
        ("jobs:\n\ta:\n\t\trun: ls\n", 2, "tab"),
        ("jobs:\n  a:\n    run: ls\n\u{a0}\u{a0}b: {}\n", 4, "no-break space"),
        ("drain:\u{a0}1\n# far\n# below\njobs: {}\n", 1, "plain space"),
        ("jobs:\n  a:\n    every:10s\n    run: ls\n", 3, "space after a key's colon"),
        ("jobs:\n  a:\n    run: ls\n    every:10s\n", 4, "space after a key's colon"),
        ("jobs:\n  a:\n    run: ls\n   nice: 1\n", 4, "indentation"),
        ("jobs:\r  a:\r    run: echo 'a #1' \"b #2\"\r", 3, "whole command in quotes"),
        ("jobs: {}\n---\njobs: {}\n", 2, "second YAML document"),
        ("jobs: {}\njobs: {}\n", 2, "twice"),
        ("jobs:\n  a: {run: ls}\n  a: {run: ls}\n", 3, "twice"),
        ("jobs:\n  - run: ls\n", 1, "NAME:"),
        ("jobs:\n  a: ls\n", 2, "run: COMMAND"),
        ("jobs:\n  a:\n    every: 1s\n", 2, "no `run`"),
        ("jobs:\n  a: {queue: 'redis://h', run: ls}\n", 2, "needs `list`"),
        ("jobs:\nbackup:\n  run: ls\n", 2, "under `jobs:`"),
        ("timeout: 1h\n", 1, "under `defaults`"),
        ("job: {}\n", 1, "did you mean `jobs`"),
        ("defaults:\n  every: 1s\n  start: boot\n", 3, "keep one"),
        ("state_dir: ~/state\n", 1, "in full"),
        ("timezone: Nowhere/Land\n", 1, "unknown time zone"),
        ("jobs:\n  a/b: {run: ls}\n", 2, "no `/`"),
        ("jobs:\n  .a: {run: ls}\n", 2, "cannot start"),
        ("jobs:\n  \"a\\e[0m\": {run: ls}\n", 2, "a\\x1b[0m"),
        (&long_name, 2, "64 bytes"),
        ("jobs: &a\n  b: *a\n", 2, "its own anchor"),
    ] {
        assert_one_problem(config, line, remedy);
    }
}

#[test]
fn all_problems_are_told_at_once_in_line_order() {
    let site = Site::new(
        "jobs:\n  a:\n    cron: */5 * * * *\n    run: echo a: b\n  b:\n    run: ls\n    nice: x\n\
         drian: 1\n",
    );
    site.write(".env", "A=1\nnot a setting\n");
    let told = site.rota(&["check"]).stderr;
    let places: Vec<&str> = told.lines().map(|line| line.split(": ").nth(1).unwrap()).collect();
    let places: Vec<&str> = places.iter().map(|place| place.rsplit('/').next().unwrap()).collect();
    assert_eq!(places, ["rota.yml:3", "rota.yml:4", "rota.yml:7", "rota.yml:8", ".env:2"]);
}

#[test]
fn no_secret_is_shown() {
    for keys in [
        "queue: redis://:hunter2@h:port",
        "queue: rediss://u:hunter2@h",
        "queue: 'redis://:hunter2@h",
        "queue: redis://:hunter2: @h",
        "queue:redis://:hunter2@h: x",
        "env: [hunter2]",
        "env: {A: [hunter2]}",
        "env: {A: *hunter2}",
        "env: {A: !hunter2}",
        "env: {A hunter2}",
    ] {
        let told = refusal(format!("jobs:\n  a:\n    run: ls\n    {keys}\n"));
        assert!(!told.contains("hunter2"), "{told}");
    }
    let site = Site::new("jobs:\n  a: {queue: 'redis://u:hunter2@h', list: l, run: ls}\n");
    for arguments in [&["check"][..], &["check", "--json"]] {
        let shown = site.ok(arguments).stdout;
        assert!(shown.contains("u:***@h") && !shown.contains("hunter2"), "{shown}");
    }
    for line in ["A=\"hunter2", "A='x'hunter2", "A hunter2", "A hunter2=", "ROTA_INTERVAL=hunter2"]
    {
        site.write(".env", line);
        let output = site.rota(&["check"]);
        assert!(output.code == 2 && !output.stderr.contains("hunter2"), "{output:?}");
    }
}

#[test]
fn limits_are_exact_and_name_the_job() {
    let jobs = |count, keys: &str| -> String {
        let jobs = (1..=count).map(|number| format!("  j{number}: {{run: ls{keys}}}\n"));
        format!("jobs:\n{}", jobs.collect::<String>())
    };
    Site::new(&jobs(256, "")).ok(&["check"]);
    assert_one_problem(&jobs(257, ""), 258, "`j257`");
    assert_one_problem(&jobs(20_000, ""), 258, "`j257`");
    Site::new(&jobs(2, ", start: always, workers: 64")).ok(&["check"]);
    assert_one_problem(&jobs(3, ", start: always, workers: 64"), 4, "128 workers");
    assert_one_problem(&jobs(1, &"s".repeat(200_000)), 2, "128 KiB");
    assert!(refusal(format!("jobs: {{}}\n#{}", " ".repeat(1 << 20))).contains("1 MiB"));
    assert!(refusal(jobs(256, ", nice: x")).ends_with("and 156 more\n"));
}

#[test]
fn bombs_are_refused() {
    let mut laughs = "a0: &a0 [x, x, x, x, x, x, x, x]\n".to_owned();
    for level in 1..30 {
        laughs += &format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(8));
    }
    assert!(refusal(laughs).contains("aliases"));
    for opening in ["[", "{a: ", "- ", "? "] {
        refusal(opening.repeat(200_000));
    }
    assert!(refusal("- a\n".repeat(100_001)).contains("100,000"));
    let chain = (1..20_000).map(|link| format!("- &a{link} [[[[*a{}]]]]\n", link - 1));
    assert!(refusal(format!("- &a0 x\n{}", chain.collect::<String>())).contains("aliases"));
    assert!(Site::empty().rota(&["check", "-c", "/dev/zero"]).stderr.contains("1 MiB"));
}

#[test]
fn a_file_that_is_not_utf8_says_so() {
    let utf16: Vec<u8> = "jobs: {}\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [&utf16[..], &[b"\xff\xfe", &utf16[..]].concat(), b"jobs: {} # caf\xe9", &[0; 99]]
    {
        assert!(refusal(bytes).contains("rota.yml:1: this is not UTF-8"));
    }
}
