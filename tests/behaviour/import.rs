//! `rota import`. The sample crontabs are invented, and what is expected of them is model-labelled.
//! They reboot, remount and delete, so they are never run.

use std::fs::{self, File};

use serde_json::{Value, json};

use crate::support::{Output, Site};

struct Import {
    yaml: String,
    notes: String,
    /// As `rota check --json` has them.
    jobs: Vec<Value>,
}

impl Import {
    #[track_caller]
    fn of(dialect: &str, crontab: impl AsRef<[u8]>) -> Self {
        let site = Site::empty();
        site.write("tab", crontab);
        let mut arguments = vec!["import", "tab", "--dialect", dialect];
        if dialect != "system" {
            arguments.extend(["--user", "pi"]);
        }
        Self::checked(&site, site.ok(&arguments))
    }

    #[track_caller]
    fn checked(site: &Site, output: Output) -> Self {
        site.write("rota.yml", &output.stdout);
        let jobs = site.ok(&["check", "--json"]).json()["jobs"].as_array().unwrap().clone();
        Self { yaml: output.stdout, notes: output.stderr, jobs }
    }

    fn sample(dialect: &str, name: &str) -> Self {
        let path = format!("{}/tests/data/crontabs/{name}", env!("CARGO_MANIFEST_DIR"));
        Self::of(dialect, fs::read(path).unwrap())
    }

    fn column(&self, key: &str) -> Vec<&str> {
        self.jobs.iter().map(|job| job[key].as_str().unwrap_or("")).collect()
    }

    /// There are notes on just these lines, with these words, and the config repeats them.
    #[track_caller]
    fn assert_notes(&self, expected: &[(usize, &str)]) {
        assert_eq!(self.notes.lines().count(), expected.len(), "{}", self.notes);
        for (note, (line, words)) in self.notes.lines().zip(expected) {
            let place = format!("tab:{line}: ");
            assert!(note.starts_with(&place) && note.contains(words), "{}", self.notes);
            assert!(self.yaml.contains(&format!("# {place}")), "{}", self.yaml);
        }
    }
}

#[test]
fn a_routers_crontab() {
    let import = Import::sample("busybox", "01-openwrt-home-router.root");
    assert_eq!(
        import.column("name").join(" "),
        "reboot wifi-down wifi-down-2 wifi-up ping adblock-reload sysupgrade brightness"
    );
    assert_eq!(import.jobs[3]["run"], "/sbin/wifi up radio1");
    assert_eq!(import.jobs[6]["run"], "sysupgrade -b /mnt/sda1/cfg-$(date +%Y-%m).tar.gz");
    assert_eq!(import.jobs[7]["cron"], "0 22-5 * * *");
    assert_eq!(import.column("overlap"), ["skip"; 8]);
    assert_eq!(import.column("catch_up"), ["0s"; 8]);
    assert!(import.yaml.contains("  # back on for breakfast\n  wifi-up:\n"));
    assert!(import.yaml.contains("#0 3 * * * /etc/init.d/network restart\n\n"));
    import.assert_notes(&[]);
}

#[test]
fn a_users_crontab() {
    let import = Import::sample("vixie", "03-pi-user-weather.crontab");
    assert_eq!(import.column("dir"), ["~"; 8]);
    assert_eq!(import.column("user"), ["pi"; 8]);
    assert_eq!(import.column("overlap"), ["allow"; 8]);
    assert_eq!(import.column("start")[..3], ["boot", "boot", ""]);
    assert_eq!(import.jobs[3]["run"], "rpicam-still -n -o /home/pi/lapse/$(date +%Y%m%d_%H%M).jpg");
    assert_eq!(import.jobs[4]["stdin"], "F).tgz /home/pi/lapse\n");
    assert_eq!(import.jobs[5]["run"], "/home/pi/water.sh --seconds 90 # tomatoes");
    import.assert_notes(&[
        (4, "no mail"),
        (5, "`start: always`"),
        (6, "`start: always`"),
        (9, "already broken"),
    ]);
}

#[test]
fn a_system_crontab() {
    let import = Import::sample("system", "05-debian-etc-crontab.system");
    assert_eq!(import.column("user"), ["root", "root", "root", "root", "pi", "root"]);
    assert_eq!(import.jobs[2]["run"], "[ -x /usr/sbin/anacron ] || run-parts /etc/cron.weekly");
    assert!(import.yaml.contains("/usr/local/bin/screen-off --hdmi\n"));
    import.assert_notes(&[(11, "once per boot"), (12, "no user")]);
}

#[test]
fn a_crontab_edited_on_windows() {
    let import = Import::sample("vixie", "07-pi-edited-on-windows.crontab");
    assert_eq!(import.jobs.len(), 7);
    assert_eq!(import.jobs[0]["env"]["DISPLAY"], ":0");
    assert_eq!(import.jobs[6]["when"], "at 08:09 every day");
    assert_eq!(import.jobs[6]["run"], "/home/pi/calendar.sh > /tmp/cal.log");
    import.assert_notes(&[
        (6, "backwards"),
        (8, "once per boot"),
        (9, "a curly quote and a long dash"),
        (10, "a no-break space"),
        (11, "no hour 25"),
    ]);
}

#[test]
fn a_file_as_people_save_it_gives_the_same_config() {
    let clean = "SHELL=/bin/ash\n# nightly\n0 3 * * mon one\n@daily two\n";
    for dialect in ["busybox", "vixie"] {
        let expected = Import::of(dialect, clean).yaml;
        for saved in [
            clean.replace('\n', "\r\n"),
            clean.replace('\n', " \t\n\n  "),
            clean.replace(" * ", "\t*   "),
            format!("\u{feff}{}", clean.trim_end()),
        ] {
            assert_eq!(Import::of(dialect, &saved).yaml, expected, "{saved:?}");
        }
        Import::of(dialect, "# old Mac\r@daily one\r\n@daily two")
            .assert_notes(&[(1, "carriage return")]);
        let latin = Import::of(dialect, b"# K\xfcche\n@daily ls K\xfcche\n@daily ls\n");
        latin.assert_notes(&[(2, "not UTF-8")]);
        assert_eq!(latin.column("run"), ["ls"]);
    }
}

#[test]
fn a_variable_holds_for_the_lines_below_it() {
    let import = Import::of(
        "vixie",
        "@daily one\nA = ' b '\nPATH=$PATH:/opt\nSHELL=/bin/bash\nCRON_TZ=Asia/Tokyo\n\
         RANDOM_DELAY=5\n@daily two\nA=yes\nSHELL=/bin/sh\n@daily three\n\
         CRON_TZ=Mars/Olympus\n@daily four\nLAST=1\n",
    );
    let variable =
        |name: &str| json!(import.jobs.iter().map(|job| &job["env"][name]).collect::<Vec<_>>());
    assert_eq!(variable("A"), json!([null, " b ", "yes"]));
    assert_eq!(variable("PATH"), json!(["/usr/bin:/bin", "$PATH:/opt", "$PATH:/opt"]));
    assert_eq!(import.column("shell"), ["", "/bin/bash", ""]);
    assert_eq!(import.column("timezone"), ["", "Asia/Tokyo", "Asia/Tokyo"]);
    assert_eq!(import.column("jitter"), ["", "5m", "5m"]);
    import.assert_notes(&[
        (3, "expands"),
        (5, "`timezone`"),
        (6, "`jitter`"),
        (11, "unknown time zone"),
        (12, "left out"),
        (13, "no job uses it"),
    ]);
}

#[test]
fn a_slip_runs_when_it_ran_under_cron_and_is_noted() {
    for (dialect, typed, imported) in [
        ("busybox", "0 4 */2 * *", "0 4 2,4,6,8,10,12,14,16,18,20,22,24,26,28,30 * *"),
        ("busybox", "0/10 * * * *", "0 * * * *"),
        ("busybox", "0 4 * * 7", "0 4 * * *"),
        ("busybox", "0 4 1 * */2", "0 4 1 * 0,2,4,6"),
        ("busybox", "0 4 * * monday-friday", "0 4 * * 1"),
        ("busybox", "*/90 * * * *", "0 * * * *"),
        ("vixie", "*/90 * * * *", "*/60 * * * *"),
        ("vixie", "* 2 * * *", "* 2 * * *"),
    ] {
        let import = Import::of(dialect, format!("{typed} run\n"));
        assert_eq!(import.column("cron"), [imported], "{typed}");
        import.assert_notes(&[(1, "this")]);
    }
}

#[test]
fn busybox_reads_lines_in_its_own_way() {
    let import = Import::of(
        "busybox",
        "@daily echo \"a#b\"\n@daily one \\\n two\n# off \\\n@daily hidden\nFOO=1\nPATH=/opt x\n\
         @daily three\n0 0 L * * four\n",
    );
    assert_eq!(import.column("run"), ["echo \"a", "one  two", "three"]);
    assert_eq!(import.jobs[2]["env"], json!({"PATH": "/opt"}));
    import.assert_notes(&[(1, "already broken"), (4, "backslash"), (6, "only"), (9, "never ran")]);
}

#[test]
fn a_system_job_never_falls_back_to_root() {
    let import =
        Import::of("system", "@daily reboot\n@daily 0 id\n@daily ./x y\n@daily ghost id\n");
    assert_eq!(import.column("user"), ["ghost"]);
    import.assert_notes(&[(1, "no user"), (2, "no user"), (3, "no user")]);
}

#[test]
fn several_files_and_stdin_make_one_config() {
    let site = Site::empty();
    site.write("etc/crontabs/root", "A=1\n@daily sync\n");
    site.write("etc/crontabs/pi", "@daily sync\n");
    site.write("piped", "@daily sync\n0 25 * * * late\n");
    let files = ["import", "--dialect=vixie", "etc/crontabs/root", "etc/crontabs/pi", "-"];
    let output = Output::of(site.command(&files).stdin(File::open(site.path("piped")).unwrap()));
    let import = Import::checked(&site, output);
    assert_eq!(import.column("name"), ["sync", "sync-2", "sync-3"]);
    assert_eq!(import.column("user")[..2], ["root", "pi"]);
    assert_eq!(import.jobs[1]["env"]["A"], Value::Null);
    assert!(import.notes.contains("stdin:2: left out"));
    assert_eq!(Import::of("vixie", "").notes, "tab:1: no job was found\n");
}

#[test]
fn what_cannot_become_a_config_is_refused_with_no_output() {
    let site = Site::empty();
    let variables: String = (0..300).map(|number| format!("V{number}=1\n")).collect();
    for (crontab, message) in [
        ("@daily run\n".repeat(257), "tab:257: more than 256 jobs"),
        (variables, "more than 256 variables"),
        ("#\n".repeat(20_000), "lines"),
        (format!("@daily a\nA={}\n{}", "x".repeat(9000), "@daily b\n".repeat(200)), "1024 KiB"),
        (format!("@daily {}\n", "x".repeat(200_000)), "would not load"),
        ("x".repeat(2 << 20), "cannot read tab"),
        ("#\0 \0".into(), "UTF-16"),
    ] {
        site.write("tab", crontab);
        let output = site.rota(&["import", "tab", "--dialect", "vixie"]);
        assert_eq!((output.code, output.stdout.as_str()), (2, ""), "{message}");
        assert!(output.stderr.contains(message), "{output:?}");
    }
    assert!(site.rota(&["import", "tab"]).stderr.contains("--dialect"));
    assert_eq!(Import::of("vixie", "@daily run\n".repeat(256)).jobs.len(), 256);
}

#[test]
fn a_missing_user_never_goes_unsaid() {
    let import = Import::of("system", "0 3 * * * cd /srv && ./tidy\n0 4 * * * backup ./copy\n");
    assert_eq!(import.column("user"), ["cd", "backup"]);
    import.assert_notes(&[(1, "took `cd` for the user")]);

    let output = Site::empty().rota(&["import", "-", "--dialect", "vixie", "--user", ""]);
    assert!(output.code == 2 && output.stderr.contains("--user is given an empty"), "{output:?}");
}
