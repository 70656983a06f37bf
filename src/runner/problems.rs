//! What is wrong for as long as it is, logged once when it begins.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

#[derive(Default)]
pub struct Problems {
    pub config: Problem,
    pub registry: Problem,
    pub watching: Problem,
    /// Why the last save failed.
    saving: Option<io::Error>,
}

#[derive(Default)]
pub struct Problem(Option<Box<str>>);

impl Problem {
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// `consequence` is the first line, and `cause` the rest.
    pub fn set(&mut self, consequence: &str, cause: Option<&str>) {
        let text = cause.map(|cause| format!("{consequence}:\n{cause}").into_boxed_str());
        if text != self.0 {
            text.iter().flat_map(|text| text.lines()).for_each(|line| log::warn!("{line}"));
        }
        self.0 = text;
    }
}

impl Problems {
    pub fn set_saving(&mut self, state_dir: &Path, outcome: io::Result<()>) {
        match (&self.saving, &outcome) {
            (None, Err(cause)) => log::warn!("{}", unsaved(state_dir, cause)),
            (Some(_), Ok(())) => log::info!("state is being saved again"),
            _ => {}
        }
        self.saving = outcome.err();
    }

    pub fn all(&self, state_dir: &Path) -> Vec<String> {
        let mut all = Vec::from_iter(
            [&self.config, &self.registry, &self.watching]
                .into_iter()
                .filter_map(|it| it.get().map(String::from)),
        );
        all.extend(self.saving.as_ref().map(|cause| unsaved(state_dir, cause).to_string()));
        all
    }
}

fn unsaved(state_dir: &Path, cause: &io::Error) -> impl Display {
    fmt::from_fn(move |out| {
        write!(out, "state cannot be saved in {}: {cause}", state_dir.display())
    })
}
