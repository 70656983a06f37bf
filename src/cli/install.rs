//! `rota install` and `rota uninstall`.

use std::path::Path;

use super::{Arguments, Command, Flag, Role, print, warn};
use crate::error::Result;
use crate::install::{self, Init, Root, Service};
use crate::site::{CONFIG_NAME, Site};

const INIT: Flag =
    Flag::with_value("init", "systemd|sysv|openrc|procd", "The init system, if not the one found");
const NAME: Flag = Flag::with_value("name", "NAME", "The service's name, if not rota");
const ROOT: Flag = Flag::with_value("root", "DIR", "Change the system image in DIR; start nothing");

pub const INSTALL: Command = Command {
    name: "install",
    operands: "",
    help: "Set up and start a service that runs from boot",
    flags: &[
        INIT,
        Flag::with_value("user", "USER", "Run as this user, not as root"),
        Flag::with_value("after", "UNIT", "Start after this service; may be repeated"),
        NAME,
        ROOT,
    ],
    role: Role::OneShot,
    run: install,
};

pub const UNINSTALL: Command = Command {
    name: "uninstall",
    operands: "",
    help: "Stop and remove the service; config and state stay",
    flags: &[INIT, NAME, ROOT],
    role: Role::OneShot,
    run: uninstall,
};

fn install(arguments: &Arguments) -> Result<u8> {
    let name = name(arguments)?;
    let root = Root::new(arguments.path("root"))?;
    let init = Init::choose(arguments.value("init"), &root)?;
    let installed = init.installed(&root, name).unwrap_or_default();
    let flag = arguments.path("config");
    let default = installed.config.unwrap_or_else(|| format!("/etc/{name}/{CONFIG_NAME}"));
    let site = if root.is_live() {
        let is_here = Path::new(CONFIG_NAME).exists();
        Site::locate_or(flag, if is_here { CONFIG_NAME } else { &default })?
    } else {
        // This machine's working folder, variables and links mean nothing to an image.
        Site::at(root.as_seen_on_device(flag.unwrap_or(Path::new(&default)))?)
    };
    let config = site.spelling();
    let user = arguments.value("user").or(installed.user.as_deref()).unwrap_or("root");
    let mut after: Vec<&str> = arguments.values("after").filter_map(|unit| unit.to_str()).collect();
    if after.is_empty() {
        after.extend(installed.after.iter().map(String::as_str));
    }
    let service = Service::new(name, user, after, config)?;

    install::install(&root, init, &service, &site)?;
    if init.is_openwrt() && arguments.has("after") {
        warn("procd has no --after; the service starts late in the boot, at 95");
    }
    if !root.is_live() && service.user != "root" {
        warn("make sure that the user exists in the image, and can write to the state folder");
    }
    let state = if root.is_live() { "is running" } else { "will start at boot" };
    print(&mut |out| {
        writeln!(
            out,
            "the {} service {name} {state} as {user}; its jobs are in {}",
            init.name, service.config
        )
    })
}

fn uninstall(arguments: &Arguments) -> Result<u8> {
    let name = name(arguments)?;
    let root = Root::new(arguments.path("root"))?;
    let only = arguments.value("init").map(|init| Init::choose(Some(init), &root)).transpose()?;
    let outcome = match install::uninstall(&root, only, name)? {
        true => "is removed; its config, its state and the program are kept",
        false => "is not installed",
    };
    print(&mut |out| writeln!(out, "the service {name} {outcome}"))
}

fn name(arguments: &Arguments) -> Result<&str> {
    Service::checked_name(arguments.value("name").unwrap_or("rota"))
}
