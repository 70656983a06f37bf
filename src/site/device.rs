//! A number that tells this device from others with a copy of the same card.

use std::fs;
use std::path::Path;

use crate::text::fingerprint;

/// From the first of these that there is: the board's serial number, a network address that is
/// fixed in hardware, the machine id, the host name. Every user may read them all.
pub(super) fn device_id(root: &Path) -> u32 {
    let read = |path: &str| distinctive(&root.join(path));
    let identity = read("sys/firmware/devicetree/base/serial-number")
        .or_else(|| permanent_address(&root.join("sys/class/net")))
        .or_else(|| read("etc/machine-id"))
        .or_else(|| read("proc/sys/kernel/hostname"));
    fingerprint(&[&identity.unwrap_or_default()])
}

/// That of the first interface by name, which puts built-in Ethernet before a Wi-Fi stick.
fn permanent_address(interfaces: &Path) -> Option<Vec<u8>> {
    let interfaces = fs::read_dir(interfaces).ok()?.flatten().map(|entry| entry.path());
    let permanent = interfaces.filter(|interface| {
        interface.join("device").exists()
            && fs::read(interface.join("addr_assign_type")).is_ok_and(|kind| kind == b"0\n")
            && distinctive(&interface.join("address")).is_some()
    });
    distinctive(&permanent.min_by(|a, b| a.as_os_str().cmp(b.as_os_str()))?.join("address"))
}

/// A file's content, unless it is blank or all zeros.
fn distinctive(path: &Path) -> Option<Vec<u8>> {
    fs::read(path)
        .ok()
        .filter(|bytes| bytes.iter().any(|&b| b.is_ascii_alphanumeric() && b != b'0'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id_of(files: &[(&str, &str)]) -> u32 {
        let root = tempfile::tempdir().unwrap();
        for (path, content) in [("etc/machine-id", "cloned\n")].iter().chain(files) {
            let path = root.path().join(path);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        device_id(root.path())
    }

    #[test]
    fn cloned_cards_differ_by_their_hardware() {
        let serial = |number| id_of(&[("sys/firmware/devicetree/base/serial-number", number)]);
        assert_ne!(serial("10000000a1\0"), serial("10000000a2\0"));
        assert_eq!(serial("0000000000\0"), id_of(&[]));

        let network = |kind, address| {
            id_of(&[
                ("sys/class/net/eth0/device", ""),
                ("sys/class/net/eth0/addr_assign_type", kind),
                ("sys/class/net/eth0/address", address),
            ])
        };
        assert_ne!(network("0\n", "b8:27:eb:00:00:01\n"), network("0\n", "b8:27:eb:00:00:02\n"));
        assert_eq!(network("1\n", "02:11:22:33:44:55\n"), id_of(&[]), "a random address");
    }
}
