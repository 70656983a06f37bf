//! Who a job runs as, and who may control the runner.

use crate::support::*;

#[test]
fn a_job_of_another_user_has_that_users_ids_groups_and_a_clean_environment() {
    let site = Site::new(
        "jobs: {guest: {start: manual, user: guest, run: 'echo $(id -u) $(id -G) $HOME $USER ${SECRET-unset} $FILE > /dev/stderr'}}",
    );
    site.write(".env", "FILE=file\n");
    site.write("passwd", "guest:x:4100:4200::/home/guest:/bin/sh\n");
    site.write("group", "guest:x:4200:\ni2c:x:4300:guest\nother:x:4400:\n");
    let own_users = [
        "unshare",
        "--mount",
        "sh",
        "-c",
        "mount --bind passwd /etc/passwd && mount --bind group /etc/group && exec \"$@\"",
        "sh",
    ];
    let _runner = Runner::start(site.wrapped(&own_users, &["run"]).env("SECRET", "runner's"));
    assert_eq!(
        site.ok(&["trigger", "guest", "--wait"]).stdout,
        "4100 4200 4300 /home/guest guest unset file\n"
    );
}

#[test]
fn the_control_group_can_register_and_steer_jobs_and_nobody_else_can() {
    let (owner, stranger) = (Account::unlisted(), Account::unlisted());
    let member = Account { group: owner.group, ..Account::unlisted() };
    let site = owner.site(&format!("control_group: {}\njobs: {{}}", owner.group));
    let _runner = Runner::start(&mut owner.rota(&site, &[], &["run"]));
    let by = |account: &Account, arguments: &[&str]| {
        Output::of(&mut account.rota(&site, &[], arguments))
    };

    assert_eq!(by(&member, &["add", "report", "--start", "manual", "--", "id -u"]).stderr, "");
    assert_eq!(by(&member, &["trigger", "report", "--wait"]).stdout, format!("{}\n", owner.user));
    assert!(by(&member, &["logs", "report"]).stdout.contains(&owner.user.to_string()));
    for arguments in
        [&["status"][..], &["stop"], &["logs", "report"], &["pause"], &["add", "x", "--", "true"]]
    {
        let output = by(&stranger, arguments);
        assert!(output.code == 1 && output.stdout.is_empty(), "{arguments:?}: {output:?}");
    }
    for arguments in [&["pause"][..], &["resume"], &["remove", "report"], &["stop"]] {
        assert_eq!(by(&member, arguments).code, 0, "{arguments:?}");
    }
}

#[test]
fn root_can_control_a_runner_that_is_not_root() {
    let owner = Account::unlisted();
    let site = owner.site("jobs: {}");
    let _runner = Runner::start(&mut owner.rota(&site, &[], &["run"]));
    assert_eq!(site.ok(&["add", "who", "--start", "manual", "--", "id -u"]).stderr, "");
    assert_eq!(site.ok(&["trigger", "who", "--wait"]).stdout, format!("{}\n", owner.user));
}

#[test]
fn a_runner_outside_its_control_group_is_told_to_join_it() {
    let owner = Account::unlisted();
    let site = owner.site(&format!("control_group: {}\njobs: {{}}", owner.group + 1));
    let output = Output::of(&mut owner.rota(&site, &[], &["run"]));
    assert!(output.stderr.contains("is not in control_group"), "{output:?}");
}
