//! `rota init`.

use std::fs::File;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::OpenOptionsExt;

use super::{Arguments, Command, Role, print};
use crate::error::{Error, Result};
use crate::site::{CONFIG_NAME, Site};
use crate::store::create_durably;

pub const INIT: Command = Command {
    name: "init",
    operands: "",
    help: "Write a small rota.yml to start from",
    flags: &[],
    role: Role::OneShot,
    run: init,
};

fn init(arguments: &Arguments) -> Result<u8> {
    let site = Site::locate_or(arguments.path("config"), CONFIG_NAME)?;
    let path = site.config_path();
    let write = || {
        create_durably(site.folder(), 0o755)?;
        let mut file = File::options().write(true).create_new(true).mode(0o644).open(path)?;
        file.write_all(include_bytes!("init.yml"))?;
        file.sync_all()
    };
    write().map_err(|cause| match cause.kind() {
        ErrorKind::AlreadyExists => {
            Error::failed(format!("{} exists already, and is left as it is", path.display()))
        }
        _ => Error::cannot("write", path, cause),
    })?;
    print(&mut |out| writeln!(out, "wrote {}; try `rota check`, then `rota run`", path.display()))
}
