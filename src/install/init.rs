//! The init systems: how each is recognised, where its files go, and how it is driven.

use super::{Installed, Root, Service};
use crate::error::{Error, Result};
use crate::site::{ENV_NAME, Site};

/// In paths `*` stands for the service's name, and in commands `$1` does.
pub struct Init {
    pub name: &'static str,
    /// What only a system booted by it has, and what an image for it has.
    pub(super) running_sign: &'static str,
    image_signs: &'static [&'static str],
    template: &'static str,
    file: &'static str,
    /// Each link that enables the service, and where it leads.
    links: &'static [(&'static str, &'static str)],
    pub(super) start: &'static str,
    pub(super) stop: &'static str,
    /// Run once the files are gone.
    pub(super) forget: &'static str,
}

const UNIT: &str = "/etc/systemd/system/*.service";
const PACKAGED_UNITS: [&str; 2] =
    ["/lib/systemd/system/*.service", "/usr/lib/systemd/system/*.service"];
const SCRIPT: &str = "/etc/init.d/*";
const SCRIPT_FROM_RUNLEVEL: &str = "../init.d/*";
const START_SCRIPT: &str = "/etc/init.d/$1 start";
const STOP_SCRIPT: &str = "/etc/init.d/$1 stop";

/// Busybox systems have no runlevels: their `rcS` runs the numbered scripts of `init.d`.
const BUSYBOX_LINKS: &[(&str, &str)] = &[("/etc/init.d/S95*", "*")];

const NTP_HOOK: &str = "/etc/hotplug.d/ntp/25-*";
/// What OpenWrt's sysupgrade carries over to the new firmware.
const KEEP_LIST: &str = "/lib/upgrade/keep.d/*";

/// In the order of detection: those further down leave signs on the systems above them.
pub const INITS: &[Init] = &[
    Init {
        name: "systemd",
        running_sign: "/run/systemd/system",
        image_signs: &["/lib/systemd/systemd", "/usr/lib/systemd/systemd"],
        template: include_str!("../../cross/service/rota.service"),
        file: UNIT,
        links: &[("/etc/systemd/system/multi-user.target.wants/*.service", UNIT)],
        start: "systemctl daemon-reload && systemctl start $1.service",
        stop: "systemctl daemon-reload && systemctl stop $1.service",
        forget: "systemctl daemon-reload",
    },
    Init {
        name: "procd",
        running_sign: "/sbin/procd",
        image_signs: &["/etc/openwrt_release"],
        template: include_str!("../../cross/service/procd.sh"),
        file: SCRIPT,
        links: &[
            ("/etc/rc.d/S95*", SCRIPT_FROM_RUNLEVEL),
            ("/etc/rc.d/K10*", SCRIPT_FROM_RUNLEVEL),
        ],
        start: START_SCRIPT,
        stop: STOP_SCRIPT,
        forget: "",
    },
    Init {
        name: "openrc",
        running_sign: "/run/openrc",
        image_signs: &["/sbin/openrc-run"],
        template: include_str!("../../cross/service/openrc.sh"),
        file: SCRIPT,
        links: &[("/etc/runlevels/default/*", SCRIPT)],
        start: START_SCRIPT,
        stop: STOP_SCRIPT,
        forget: "",
    },
    Init {
        name: "sysv",
        running_sign: "/etc/init.d",
        image_signs: &[],
        template: include_str!("../../cross/service/sysv.sh"),
        file: SCRIPT,
        links: &[
            ("/etc/rc0.d/K01*", SCRIPT_FROM_RUNLEVEL),
            ("/etc/rc1.d/K01*", SCRIPT_FROM_RUNLEVEL),
            ("/etc/rc2.d/S95*", SCRIPT_FROM_RUNLEVEL),
            ("/etc/rc3.d/S95*", SCRIPT_FROM_RUNLEVEL),
            ("/etc/rc4.d/S95*", SCRIPT_FROM_RUNLEVEL),
            ("/etc/rc5.d/S95*", SCRIPT_FROM_RUNLEVEL),
            ("/etc/rc6.d/K01*", SCRIPT_FROM_RUNLEVEL),
        ],
        start: "[ ! -x /usr/sbin/update-rc.d ] || update-rc.d $1 defaults && /etc/init.d/$1 start",
        stop: STOP_SCRIPT,
        forget: "[ ! -x /usr/sbin/update-rc.d ] || update-rc.d $1 remove",
    },
];

impl Init {
    /// The one that is named, or else the one that `root` has.
    pub fn choose(named: Option<&str>, root: &Root) -> Result<&'static Self> {
        let is_present = |init: &&Self| {
            root.has(init.running_sign)
                || (!root.is_live() && init.image_signs.iter().any(|sign| root.has(sign)))
        };
        let (found, problem) = match named {
            Some(name) => (INITS.iter().find(|init| init.name == name), "unknown"),
            None => (INITS.iter().find(is_present), "cannot tell the"),
        };
        found.ok_or_else(|| {
            Error::invalid(format!("{problem} init system; use --init systemd|sysv|openrc|procd"))
        })
    }

    pub fn is_openwrt(&self) -> bool {
        self.name == "procd"
    }

    /// The service of this name, if it is rota's and for this init.
    pub fn installed(&self, root: &Root, name: &str) -> Option<Installed> {
        let heading = format!("# rota's {} service.", self.name);
        [self.file]
            .iter()
            .chain(&PACKAGED_UNITS)
            .map(|file| root.text(&named(file, name)))
            .find(|text| text.contains(&heading))
            .map(|text| Installed::read(&text, self.template))
    }

    /// `--name nginx` must not replace or hide the real one.
    pub(super) fn refuse_a_strangers(&self, root: &Root, name: &str) -> Result<()> {
        for file in [self.file, SCRIPT].iter().chain(&PACKAGED_UNITS) {
            let file = named(file, name);
            if root.has(&file) && !root.text(&file).contains("# rota's ") {
                return Err(Error::invalid(format!(
                    "{file} was not written by rota; remove it, or choose another --name"
                )));
            }
        }
        Ok(())
    }

    pub(super) fn write(
        &self,
        root: &Root,
        service: &Service,
        program: &str,
        site: &Site,
    ) -> Result<()> {
        let name = service.name;
        let mode = if self.file == SCRIPT { 0o755 } else { 0o644 };
        let text = service.fill(self.template, program);
        root.write(&named(self.file, name), text.as_bytes(), mode)?;
        for (link, target) in self.links_for(root) {
            root.link(&named(link, name), &named(target, name))?;
        }
        if self.is_openwrt() {
            let hook = include_bytes!("../../cross/service/ntp-hotplug.sh");
            root.write(&named(NTP_HOOK, name), hook, 0o644)?;
            let list = self.keep_list(name, program, site);
            root.write(&named(KEEP_LIST, name), list.as_bytes(), 0o644)?;
        }
        Ok(())
    }

    pub(super) fn remove(&self, root: &Root, name: &str) -> Result<()> {
        let links = self.links.iter().chain(BUSYBOX_LINKS).map(|link| link.0);
        links.chain([NTP_HOOK, KEEP_LIST, self.file]).try_for_each(|path| {
            let path = named(path, name);
            if root.has(&path) { root.remove(&path) } else { Ok(()) }
        })
    }

    fn links_for(&self, root: &Root) -> &'static [(&'static str, &'static str)] {
        if self.name != "sysv" {
            self.links
        } else if root.is_live() && root.has("/usr/sbin/update-rc.d") {
            // It numbers the links by the script's dependencies.
            &[]
        } else if root.has("/etc/init.d/rcS") && !root.has("/etc/rc2.d") {
            BUSYBOX_LINKS
        } else {
            self.links
        }
    }

    /// The whole service, so that it runs again on the new firmware's first boot.
    fn keep_list(&self, name: &str, program: &str, site: &Site) -> String {
        let mut list = String::new();
        let own = [program, "/etc/*/", self.file, NTP_HOOK, KEEP_LIST];
        for path in own.into_iter().chain(self.links.iter().map(|link| link.0)) {
            list += &format!("{}\n", named(path, name));
        }
        let state_dir = site.places().state_dir;
        for path in [site.config_path(), &site.folder().join(ENV_NAME), &state_dir] {
            // A mounted disk is not flashed, and may hold more than the backup has room for.
            if !path.starts_with("/mnt") {
                // sysupgrade splits the list at spaces and expands it, and knows no quoting.
                let is_literal =
                    |c: char| !c.is_ascii() || c.is_ascii_alphanumeric() || "/._-".contains(c);
                let path = path.to_string_lossy();
                list.extend(path.chars().map(|c| if is_literal(c) { c } else { '?' }));
                list.push('\n');
            }
        }
        list
    }
}

fn named(pattern: &str, name: &str) -> String {
    let (before, after) = pattern.split_once('*').map_or((pattern, None), |it| (it.0, Some(it.1)));
    after.map_or_else(|| before.into(), |after| format!("{before}{name}{after}"))
}
