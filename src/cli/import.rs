//! `rota import`.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::path::Path;

use super::{Arguments, Command, Flag, Role, print};
use crate::error::{Error, Result};
use crate::import::{self, Crontab, Dialect};
use crate::site::named_zone;
use crate::store::read_bounded;
use crate::sys::users::{effective_uid, user_named};

pub const IMPORT: Command = Command {
    name: "import",
    operands: "FILE...",
    help: "Print crontabs as a config; FILE may be -",
    flags: &[
        Flag::with_value("dialect", "busybox|vixie|system", "The cron that the files were for"),
        Flag::with_value("user", "NAME", "Whose crontab it is"),
    ],
    role: Role::OneShot,
    run,
};

/// Folders in which a cron keeps each crontab under its owner's name.
const SPOOLS: [&str; 3] = ["etc/crontabs", "cron/crontabs", "spool/cron"];

fn run(arguments: &Arguments) -> Result<u8> {
    let dialect = match arguments.value("dialect") {
        Some("busybox") => Dialect::Busybox,
        Some("vixie" | "cronie") => Dialect::Vixie,
        Some("system") => Dialect::System,
        _ => {
            return Err(Error::invalid(
                "give --dialect busybox (OpenWrt, Alpine), vixie (`crontab -l` on most others) or \
                 system (/etc/crontab, /etc/cron.d)",
            ));
        }
    };
    if dialect == Dialect::System && arguments.has("user") {
        return Err(Error::invalid("a system crontab names its own users; leave out --user"));
    }
    let mut crontabs = Vec::new();
    for operand in &arguments.operands {
        crontabs.push(read(Path::new(operand), arguments.value("user"))?);
    }
    let imported = import::import(&crontabs, dialect, &|name| named_zone(name).is_ok())?;
    let _ = io::stderr().write_all(imported.notes.as_bytes());
    print(&mut |out| out.write_all(imported.yaml.as_bytes()))
}

fn read(path: &Path, user: Option<&str>) -> Result<Crontab> {
    let (name, file) = match path.to_string_lossy() {
        name if name == "-" => {
            ("stdin".into(), io::stdin().as_fd().try_clone_to_owned().map(File::from))
        }
        name => (name.into_owned(), File::open(path)),
    };
    let bytes = (file.and_then(|file| read_bounded(&file)))
        .map_err(|cause| Error::invalid(format!("cannot read {name}: {cause}")))?;
    if bytes.contains(&0) {
        return Err(Error::invalid(format!("{name}: it is UTF-16 or not text; save it as UTF-8")));
    }
    let text = String::from_utf8_lossy(&bytes).into_owned();
    Ok(Crontab { name, text, owner: user.map(String::from).or_else(|| owner(path)) })
}

/// Its name in a spool, or else whoever imports it. Root may be importing anyone's.
fn owner(path: &Path) -> Option<String> {
    let path = std::path::absolute(path).ok()?;
    if SPOOLS.iter().any(|spool| path.parent().is_some_and(|folder| folder.ends_with(spool))) {
        return Some(path.file_name()?.to_str()?.into());
    }
    let uid = Some(effective_uid()).filter(|&uid| uid != 0)?.to_string();
    Some(user_named(&uid).map_or(uid, |user| user.name))
}
