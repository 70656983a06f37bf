//! Finding the config, the zone and the flash on devices laid out in different ways. Each is
//! staged in a private mount namespace.

use crate::support::{Output, Site};

/// Runs a script, in which `$0` is rota.
#[track_caller]
fn staged(site: &Site, script: &str) -> Output {
    let mut command = site.wrapped(&["unshare", "--mount", "sh", "-ec", script], &[]);
    let output = Output::of(command.env_remove("TZ"));
    assert_eq!(output.code, 0, "{output:?}");
    output
}

#[test]
fn the_system_config_keeps_its_state_on_flash_and_follows_the_devices_zone() {
    let site = Site::empty();
    site.write("etc/rota/rota.yml", "jobs: {a: {cron: '@daily', run: ls}}");
    site.write("var/lib/empty", "");
    let check = |mount_var: &str| {
        // By a descriptor, since the checkout may lie under /var.
        let script = format!(
            "exec 3<$0; mount -n --bind etc /etc; mount -n {mount_var} /var
            /proc/self/fd/3 check --json"
        );
        let found = staged(&site, &script).json();
        let offset = &found["jobs"][0]["next"].as_str().unwrap()[19..];
        format!("{} {offset}", found["state_dir"].as_str().unwrap())
    };
    assert_eq!(check("--bind var"), "/var/lib/rota Z");
    site.write("etc/TZ", "SAST-2\n");
    assert_eq!(check("-t tmpfs ram"), "/etc/rota/state +02:00");
    site.write("etc/localtime", std::fs::read("/usr/share/zoneinfo/Asia/Tokyo").unwrap());
    assert_eq!(check("--bind var"), "/var/lib/rota +09:00");
}

#[test]
fn an_overlay_on_ram_is_ram_even_if_its_upper_layer_is_out_of_sight() {
    let site = Site::empty();
    site.write("lower/rota.yml", "jobs: {}");
    let script = "mkdir ram root; mount -t tmpfs ram ram; mkdir ram/upper ram/work
        mount -t overlay -o lowerdir=$PWD/lower,upperdir=$PWD/ram/upper,workdir=$PWD/ram/work o root
        $0 add -c root/rota.yml a -- ls
        umount -l ram
        $0 add -c root/rota.yml b -- ls";
    assert_eq!(staged(&site, script).stderr.matches("is in RAM").count(), 2);
}
