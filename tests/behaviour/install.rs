//! `rota install` and `uninstall` into a folder. Real init systems are in `tests/shipping`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use crate::support::{Output, Site};

const INITS: [&str; 4] = ["systemd", "sysv", "openrc", "procd"];
const AWKWARD_PATH: &str = r#"/srv/it's $HOME "%n" `id` \x -c -delete/rota.yml"#;

fn install(site: &Site, flags: &[&str]) -> Output {
    site.rota(&[&["install", "--root", "image"], flags].concat())
}

#[track_caller]
fn installed(flags: &[&str]) -> Site {
    let site = Site::empty();
    // An image keeps the binary that it has, which spares each test a copy.
    site.write("image/usr/bin/rota", "for another processor");
    let output = install(&site, flags);
    assert_eq!(output.code, 0, "{output:?}");
    site
}

/// Every file and link in the image, sorted.
fn files(site: &Site) -> Vec<String> {
    let mut find = Command::new("find");
    find.args([".", "!", "-type", "d"]).current_dir(site.path("image"));
    let mut paths: Vec<String> =
        Output::of(&mut find).stdout.lines().map(|it| it[1..].into()).collect();
    paths.sort();
    paths
}

fn service_file(site: &Site, init: &str, name: &str) -> String {
    match init {
        "systemd" => site.read(&format!("image/etc/systemd/system/{name}.service")),
        _ => site.read(&format!("image/etc/init.d/{name}")),
    }
}

#[test]
fn the_plain_service_is_the_one_in_the_packages() {
    for (init, file) in INITS.into_iter().zip(["rota.service", "sysv.sh", "openrc.sh", "procd.sh"])
    {
        let packaged = Path::new(env!("CARGO_MANIFEST_DIR")).join("cross/service").join(file);
        let site = installed(&["--init", init]);
        assert_eq!(service_file(&site, init, "rota"), fs::read_to_string(packaged).unwrap());
        assert_eq!(site.read("image/usr/bin/rota"), "for another processor");
        site.ok(&["check", "-c", "image/etc/rota/rota.yml"]);
    }
}

#[test]
fn an_image_without_rota_gets_this_binary() {
    let site = Site::empty();
    assert_eq!(install(&site, &["--init", "sysv"]).code, 0);
    let version = Output::of(Command::new(site.path("image/usr/bin/rota")).arg("--version"));
    assert_eq!(version.stdout, site.ok(&["--version"]).stdout);
    let script = site.path("image/etc/rc2.d/S95rota").metadata().unwrap();
    assert_eq!(script.permissions().mode() & 0o777, 0o755);
}

#[test]
fn the_init_is_detected() {
    for (signs, link) in [
        (
            &["lib/systemd/systemd", "etc/init.d/x"][..],
            "/etc/systemd/system/multi-user.target.wants/rota.service",
        ),
        (&["sbin/procd", "etc/init.d/x"], "/etc/rc.d/S95rota"),
        (&["sbin/openrc-run", "etc/init.d/x"], "/etc/runlevels/default/rota"),
        (&["etc/init.d/rcS", "etc/rc2.d/x"], "/etc/rc2.d/S95rota"),
        (&["etc/init.d/rcS"], "/etc/init.d/S95rota"),
    ] {
        let site = Site::empty();
        for sign in signs.iter().chain(&["usr/bin/rota"]) {
            site.write(&format!("image/{sign}"), "");
        }
        assert_eq!(install(&site, &[]).code, 0);
        assert!(files(&site).contains(&link.into()), "{:?}", files(&site));
    }
    let unknown = install(&Site::empty(), &[]);
    assert!(unknown.code == 2 && unknown.stderr.contains("--init"), "{unknown:?}");
}

#[test]
fn installing_twice_and_uninstalling_keep_config_and_state() {
    for init in INITS {
        let site = installed(&["--init", init]);
        site.write("image/etc/rota/rota.yml", "mine");
        site.write("image/var/lib/rota/registry.yml", "state");
        let before = files(&site);
        assert_eq!(install(&site, &["--init", init]).code, 0);
        assert_eq!(files(&site), before);

        assert!(site.ok(&["uninstall", "--root", "image"]).stdout.contains("removed"));
        let kept = ["/etc/rota/rota.yml", "/usr/bin/rota", "/var/lib/rota/registry.yml"];
        assert_eq!(files(&site), kept);
        assert_eq!(site.read("image/etc/rota/rota.yml"), "mine");
        assert!(site.ok(&["uninstall", "--root", "image"]).stdout.contains("not installed"));
    }
}

#[test]
fn an_application_gets_a_service_of_its_own() {
    let expected: [&[&str]; 4] = [
        &[
            "\nUser=www-data\n",
            " redis.service network-online.target\n",
            "\nWants=network-online.target\n",
            "\nRuntimeDirectory=rota-",
        ],
        &["\nuser=www-data\n", "# Provides: shop\n", "# Should-Start: $syslog $network redis"],
        &["\nuser=www-data\n", " netmount redis"],
        &["\nuser=www-data\n", "\nservice=shop\n"],
    ];
    for (init, lines) in INITS.into_iter().zip(expected) {
        let after = ["--after", "redis", "--after", "network-online.target"];
        let site = installed(
            &[&["--init", init, "--name", "shop", "--user", "www-data"][..], &after].concat(),
        );
        let text = service_file(&site, init, "shop");
        for line in lines.iter().chain(&["/etc/shop/rota.yml"]) {
            assert!(text.contains(line), "no {line:?} in\n{text}");
        }
        assert_eq!(service_file(&site, init, "rota"), "");
    }
}

#[test]
fn installing_again_keeps_the_options_that_are_left_out() {
    for (init, path) in INITS.into_iter().flat_map(|it| [(it, "/srv/a.yml"), (it, AWKWARD_PATH)]) {
        let options = ["--after", "redis", "--after", "time-sync.target", "-c", path];
        let with = |user| [&["--init", init, "--user", user][..], &options].concat();
        let site = installed(&with("www-data"));
        let (first, before) = (service_file(&site, init, "rota"), files(&site));

        assert!(install(&site, &["--init", init]).stdout.contains("as www-data"));
        assert_eq!((service_file(&site, init, "rota"), files(&site)), (first, before));

        assert_eq!(install(&site, &["--init", init, "--user", "root"]).code, 0);
        let as_root = service_file(&installed(&with("root")), init, "rota");
        assert_eq!(service_file(&site, init, "rota"), as_root);

        assert_eq!(install(&site, &["--init", init, "--after", "mosquitto"]).code, 0);
        assert!(!service_file(&site, init, "rota").contains("redis"));
    }
}

#[test]
fn a_path_stays_text() {
    let path = AWKWARD_PATH;
    let unit = service_file(&installed(&["--init", "systemd", "-c", path]), "systemd", "rota");
    assert!(
        unit.contains(r#" -c "/srv/it's $$HOME \"%%n\" `id` \\x -c -delete/rota.yml""#),
        "{unit}"
    );
    for init in &INITS[1..] {
        let site = installed(&["--init", init, "-c", path]);
        let script = service_file(&site, init, "rota");
        let line = script.lines().find(|line| line.starts_with("config=")).unwrap();
        let echo = format!("{line}; printf %s \"$config\"");
        assert_eq!(Output::of(Command::new("sh").args(["-c", &echo])).stdout, path);
        assert!(!site.read("image/lib/upgrade/keep.d/rota").contains([' ', '$', '`']));
    }
}

#[test]
fn what_a_service_file_cannot_hold_is_refused() {
    for flags in [
        ["--name", "../passwd"],
        ["--name", "a b"],
        ["--name", ""],
        ["--user", "root\nExecStartPre=/bin/true"],
        ["--user", "$(id)"],
        ["--after", "a;b"],
        ["-c", "/srv/a\nb/rota.yml"],
        ["-c", "/srv/../../../rota.yml"],
        ["--init", "upstart"],
    ] {
        let site = Site::empty();
        fs::create_dir(site.path("image")).unwrap();
        let output = install(&site, &[&["--init", "systemd"][..], &flags].concat());
        assert_eq!((output.code, files(&site)), (2, vec![]), "{flags:?}: {output:?}");
    }
}

#[test]
fn another_programs_service_is_left_alone() {
    for (init, file) in
        [("sysv", "etc/init.d/nginx"), ("systemd", "lib/systemd/system/nginx.service")]
    {
        let site = Site::empty();
        site.write(&format!("image/{file}"), "theirs");
        assert_eq!(install(&site, &["--init", init, "--name", "nginx"]).code, 2);
        site.ok(&["uninstall", "--root", "image", "--name", "nginx"]);
        assert_eq!(files(&site), [format!("/{file}")]);
    }
}

#[test]
fn a_link_in_an_image_does_not_lead_out_of_it() {
    let site = Site::empty();
    site.write("image/usr/bin/rota", "");
    fs::create_dir(site.path("outside")).unwrap();
    symlink(site.path("outside"), site.path("image/etc")).unwrap();
    assert_eq!(install(&site, &["--init", "sysv"]).code, 2);
    assert_eq!(fs::read_dir(site.path("outside")).unwrap().count(), 0);
}
