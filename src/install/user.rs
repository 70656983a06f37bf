//! The user that a service runs as.

use std::fs::DirBuilder;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, lchown};
use std::path::Path;

use crate::config::hints::quoted;
use crate::error::{Error, Result};
use crate::launch::{identity, name_of};
use crate::site::{Site, run_dir};
use crate::sys::exec::{Strings, inherited_variables};
use crate::sys::users::{User, become_user, effective_uid, user_named};

pub(super) fn named(name: &str) -> Result<User> {
    user_named(name)
        .ok_or_else(|| Error::invalid(format!("there is no user {}; create it", quoted(name))))
}

/// For `rota run --user`: returns once this process is that user, with its groups and `HOME`.
/// Init systems differ in how much of that they do, and a user cannot make its own run folder.
pub fn continue_as(name: &str, site: &Site) -> Result<()> {
    let user = named(name)?;
    let wanted = identity(&user);
    let is_set =
        |(name, value): &(&str, &str)| std::env::var_os(name).is_some_and(|it| it == *value);
    if effective_uid() == user.uid && wanted.iter().all(is_set) {
        return Ok(());
    }
    // If this fails the runner finds another place.
    let folder = Path::new("/run").join(run_dir::name(site.config_path()));
    if DirBuilder::new().mode(0o700).create(&folder).is_ok() {
        lchown(&folder, Some(user.uid), Some(user.gid))?;
    }
    let program = std::env::current_exe()?;
    become_user(&user).map_err(|cause| Error::cannot("become", Path::new(name), cause))?;

    let mut strings = Strings::take();
    let arguments = strings.begin_list();
    std::env::args_os().for_each(|word| strings.push(word.as_bytes()));
    let variables = strings.begin_list();
    for (name, value) in wanted {
        strings.push_formatted(format_args!("{name}={value}"));
    }
    inherited_variables()
        .filter(|entry| {
            !wanted.iter().any(|(name, _)| name.as_bytes() == name_of(entry.to_bytes()))
        })
        .for_each(|entry| strings.push_uncopied(entry));
    let cause = strings.execute(&[&program.to_string_lossy()], arguments, variables);
    Err(Error::cannot("execute", &program, cause))
}
