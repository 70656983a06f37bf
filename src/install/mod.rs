//! Setting rota up as a service of the device's init system, and taking it away again.

mod init;
mod installed;
mod root;
mod service;
mod user;

use std::os::unix::fs::{MetadataExt, lchown};
use std::path::Path;

use init::INITS;
pub use init::Init;
use installed::Installed;
pub use root::Root;
pub use service::Service;
pub use user::continue_as;

use crate::error::{Error, Result};
use crate::site::Site;
use crate::store::prepare_state_dir;
use crate::sys::process::{self, Exit};
use crate::sys::users::{User, become_user};
use crate::text::ShellWord;

const STARTER_CONFIG: &str = include_str!("../../cross/service/rota.yml");
const LOCAL_PROGRAM: &str = "/usr/local/bin/rota";
const SYSTEM_PROGRAM: &str = "/usr/bin/rota";

/// `$2` is the program and `$3` the config. OpenRC and procd return before the runner is ready.
const AWAIT_RUNNER: &str = r#"for _ in $(seq 20); do
"$2" status -c "$3" >/dev/null 2>&1 && exit; sleep 1; done; exit 1"#;

/// Writes the service's files and enables it. On the running system it also (re)starts it.
pub fn install(root: &Root, init: &Init, service: &Service, site: &Site) -> Result<()> {
    init.refuse_a_strangers(root, service.name)?;
    let user = if root.is_live() { Some(user::named(service.user)?) } else { None };
    if !root.has(&service.config) {
        root.write(&service.config, STARTER_CONFIG.as_bytes(), 0o644)?;
    }
    if let Some(user) = &user {
        try_config_as(user, site)?;
        give_state_to(user, &site.places().state_dir)?;
    }
    let program = place_program(root, init)?;
    let arguments = [service.name, program, &service.config];
    if init.installed(root, service.name).is_some() {
        // By its old file, which may name another config.
        root.run(init.stop, &arguments);
    }
    let written = init.write(root, service, program, site);
    let is_running = root.run(init.start, &arguments) && root.run(AWAIT_RUNNER, &arguments);
    written?;
    if is_running {
        return Ok(());
    }
    Err(Error::failed("the service is installed but did not start; see the system log"))
}

/// Stops and removes the service, for one init or for any. Returns whether there was one.
pub fn uninstall(root: &Root, only: Option<&Init>, name: &str) -> Result<bool> {
    let mut found = false;
    let candidates = only.map_or(INITS, std::slice::from_ref);
    for init in candidates.iter().filter(|init| init.installed(root, name).is_some()) {
        // The .deb has a unit even where there is no systemd to ask.
        let run = |command| !root.has(init.running_sign) || root.run(command, &[name]);
        if !run(init.stop) {
            return Err(Error::failed("the service did not stop, and is left installed"));
        }
        init.remove(root, name)?;
        run(init.forget);
        found = true;
    }
    Ok(found)
}

/// Loads the config exactly as the runner will, so that a refusal shows now and not at boot.
fn try_config_as(user: &User, site: &Site) -> Result<()> {
    let child = process::fork(&mut || {
        let switched = become_user(user).map_err(Error::from);
        let Err(problem) = switched.and_then(|()| site.load_for_runner(false)) else { return 0 };
        log::error!(target: "rota", "{problem}");
        1
    })?;
    if process::wait(child) == Some(Exit::Code(0)) {
        return Ok(());
    }
    Err(Error::invalid(format!(
        "a runner of user {} would refuse this config; mend it, or name a user with --user",
        user.name
    )))
}

/// The user may have no right to create the folder.
fn give_state_to(user: &User, state_dir: &Path) -> Result<()> {
    match state_dir.metadata() {
        Ok(found) if user.uid == 0 || found.uid() == user.uid => Ok(()),
        Ok(_) => Err(Error::invalid(format!(
            "the state belongs to another user; run: chown -R {} {}",
            user.name,
            ShellWord(&state_dir.to_string_lossy())
        ))),
        // A runner of root's makes its own, and manages without.
        Err(_) if user.uid == 0 => Ok(()),
        Err(_) => prepare_state_dir(state_dir, None)
            .and_then(|()| lchown(state_dir, Some(user.uid), Some(user.gid)))
            .map_err(|cause| Error::cannot("create", state_dir, cause)),
    }
}

/// A service must not run a binary from `/tmp`, or from a folder that a user can write to.
/// Another root keeps the binary it has, which may be for another processor.
fn place_program(root: &Root, init: &Init) -> Result<&'static str> {
    let own = std::env::current_exe()?;
    let serves = |path: &&str| if root.is_live() { own == Path::new(path) } else { root.has(path) };
    if let Some(found) = [LOCAL_PROGRAM, SYSTEM_PROGRAM].into_iter().find(serves) {
        return Ok(found);
    }
    let has_local = !init.is_openwrt() && root.has("/usr/local/bin");
    let program = if has_local { LOCAL_PROGRAM } else { SYSTEM_PROGRAM };
    let bytes = std::fs::read(&own).map_err(|cause| Error::cannot("read", &own, cause))?;
    root.write(program, &bytes, 0o755).map(|()| program)
}
