//! Whose files the runner believes, and who may add jobs.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown, symlink};
use std::process::Command;

use crate::support::{Account, Output, Runner, Site, chmod};

const REGISTRY: &str = ".rota/registry.yml";

fn owner_and_mode(site: &Site, name: &str) -> (u32, u32) {
    let file = fs::metadata(site.path(name)).unwrap();
    (file.uid(), file.mode() & 0o7777)
}

fn command_as(account: &Account, site: &Site, arguments: &str) -> Command {
    account.rota(site, &[], &arguments.split(' ').collect::<Vec<_>>())
}

#[track_caller]
fn succeeds_as(account: &Account, site: &Site, arguments: &str) {
    let output = Output::of(&mut command_as(account, site, arguments));
    assert_eq!(output.code, 0, "{arguments}: {output:?}");
}

/// An account, and its site with a config in which `GROUP` is the account's group.
fn site_of_owner(config: &str) -> (Account, Site) {
    let owner = Account::unlisted();
    let site = owner.site(&config.replace("GROUP", &owner.group.to_string()));
    (owner, site)
}

#[test]
fn the_runner_refuses_what_everyone_can_write() {
    let site = Site::new("jobs: {}");
    site.write(".env", "A=b");
    site.ok(&["add", "a", "--start", "manual", "--", "ls"]);
    for name in ["rota.yml", ".env", REGISTRY] {
        chmod(&site.path(name), 0o666);
        let output = site.rota(&["run"]);
        let remedy = output.stderr.split_once("run: ").unwrap_or_else(|| panic!("{output:?}")).1;
        assert!(output.code == 2 && remedy.contains(name), "{output:?}");
        assert_eq!(Output::of(Command::new("sh").args(["-c", remedy])).code, 0);
    }
    site.start().stop();

    chmod(&site.path("rota.yml"), 0o666);
    assert!(site.ok(&["check"]).stderr.contains("chmod o-w"));
}

#[test]
fn a_root_runner_refuses_another_users_config_and_any_control_group() {
    let (_, site) = site_of_owner("control_group: GROUP");
    let output = site.rota(&["run"]);
    assert!(output.code == 2 && output.stderr.contains("chown root"), "{output:?}");
    chown(site.path("rota.yml"), Some(0), None).unwrap();
    let output = site.rota(&["run"]);
    assert!(output.code == 2 && output.stderr.contains("as root"), "{output:?}");
}

#[test]
fn state_is_private_and_root_leaves_it_to_the_configs_owner() {
    let (owner, site) = site_of_owner("jobs: {}");
    site.ok(&["add", "by-root", "--", "ls"]);
    assert_eq!(owner_and_mode(&site, ".rota"), (owner.user, 0o700));
    assert_eq!(owner_and_mode(&site, REGISTRY), (owner.user, 0o600));
    succeeds_as(&owner, &site, "remove by-root");
}

#[test]
fn a_users_config_gets_no_folder_from_root_where_the_user_could_not_make_one() {
    let (_, site) = site_of_owner("control_group: GROUP\nstate_dir: roots/state");
    fs::create_dir(site.path("roots")).unwrap();
    site.ok(&["add", "a", "--", "ls"]);
    assert_eq!(owner_and_mode(&site, "roots/state"), (0, 0o700));
}

#[test]
fn root_never_writes_through_a_link_in_the_state_folder() {
    let site = Site::new("jobs: {}");
    site.ok(&["add", "a", "--", "ls"]);
    site.write("precious", "kept");
    symlink("../precious", site.path(".rota/registry.yml.tmp")).unwrap();
    site.ok(&["add", "b", "--", "ls"]);
    assert_eq!(site.read("precious"), "kept");
}

#[test]
fn the_state_follows_control_group_and_a_member_needs_no_dotenv() {
    let (owner, site) = site_of_owner("jobs: {}");
    let member = Account { group: owner.group, ..Account::unlisted() };
    succeeds_as(&owner, &site, "add earlier --start manual -- ls");
    site.write("rota.yml", format!("control_group: {}", owner.group));
    site.write(".env", "SECRET=1");
    chown(site.path(".env"), Some(owner.user), None).unwrap();
    chmod(&site.path(".env"), 0o600);

    let mut runner = Runner::start(&mut command_as(&owner, &site, "run"));
    succeeds_as(&member, &site, "add web --every 1m -- id -u");
    runner.expect(&format!("web: {}", owner.user));
    succeeds_as(&member, &site, "remove earlier");
    succeeds_as(&owner, &site, "remove web");
    runner.stop();

    site.write("rota.yml", "jobs: {}");
    Runner::start(&mut command_as(&owner, &site, "run")).stop();
    assert_eq!(owner_and_mode(&site, ".rota"), (owner.user, 0o700));
}

#[test]
fn a_state_folder_that_holds_other_things_keeps_its_mode() {
    let (owner, site) = site_of_owner("control_group: GROUP\nstate_dir: .");
    for mode in [0o755, 0o700] {
        chmod(site.dir(), mode);
        succeeds_as(&owner, &site, "add a --replace -- ls");
        assert_eq!(owner_and_mode(&site, "."), (owner.user, mode));
        assert_eq!(owner_and_mode(&site, "rota.yml"), (owner.user, 0o644));
    }
}
