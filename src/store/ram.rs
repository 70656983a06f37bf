//! Whether a folder would survive a reboot.

use std::fs::{self, File};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use crate::sys::files::{FileSystem, file_system, real_path};

const TMPFS: u32 = 0x0102_1994;
const RAMFS: u32 = 0x8584_58f6;
const OVERLAY: u32 = 0x794c_7630;

/// Whether what is written at `path`, which need not exist yet, lands in RAM.
pub fn is_in_ram(path: &Path) -> bool {
    let Some((existing, found)) = path.ancestors().find_map(|path| Some((path, facts(path)?)))
    else {
        return false;
    };
    if found.magic != OVERLAY {
        return is_ram(&found);
    }
    let mounts = fs::read("/proc/self/mounts").unwrap_or_default();
    let existing = real_path(existing).unwrap_or_default();
    match upper_layer(&String::from_utf8_lossy(&mounts), &existing).and_then(facts) {
        Some(upper) if upper.magic != OVERLAY => is_ram(&upper),
        // An initramfs may have left the upper layer out of sight, as Raspberry Pi OS does. An
        // overlay reports that layer's sizes, and a tmpfs of the default size has one inode per
        // block, which no disk format has.
        _ => found.blocks == found.inodes,
    }
}

fn facts(path: &Path) -> Option<FileSystem> {
    file_system(&File::options().read(true).custom_flags(libc::O_PATH).open(path).ok()?).ok()
}

fn is_ram(found: &FileSystem) -> bool {
    matches!(found.magic, TMPFS | RAMFS)
}

/// The `upperdir` of the last overlay mounted at or above `path`.
fn upper_layer<'a>(mounts: &'a str, path: &Path) -> Option<&'a Path> {
    mounts.rsplit('\n').find_map(|mount| {
        let mut fields = mount.split(' ').skip(1);
        let (point, options) = (fields.next()?, fields.nth(1)?);
        let upper = options.split(',').find_map(|option| option.strip_prefix("upperdir="))?;
        path.starts_with(point).then_some(Path::new(upper))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_upper_layer_of_the_nearest_overlay() {
        let mounts = "overlayfs:/overlay / overlay rw,lowerdir=/,upperdir=/overlay/upper 0 0\n\
                      tmpfs /tmp tmpfs rw 0 0\n\
                      overlay /etc overlay rw,lowerdir=/etc,upperdir=/tmp/etc,workdir=/tmp/w 0 0\n";
        let upper = |path| upper_layer(mounts, Path::new(path)).and_then(Path::to_str);
        assert_eq!(upper("/etc/rota"), Some("/tmp/etc"));
        assert_eq!(upper("/etcetera"), Some("/overlay/upper"));
    }
}
