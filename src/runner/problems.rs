//! What is wrong for as long as it is, logged once when it begins.

use std::fmt::{self, Display};
use std::io;
use std::path::Path;

use crate::text::fingerprint;

#[derive(Default)]
pub struct Problems {
    pub config: Problem,
    pub registry: Problem,
    /// Why the last save failed.
    saving: Option<io::Error>,
    /// A fingerprint of the warnings that were last logged.
    warnings: u32,
}

#[derive(Default)]
pub struct Problem(Option<Box<str>>);

impl Problem {
    pub fn get(&self) -> Option<&str> {
        self.0.as_deref()
    }

    /// `consequence` is the first line, and `cause` the rest. True if that is news.
    pub fn set(&mut self, consequence: &str, cause: Option<&str>) -> bool {
        let text = cause.map(|cause| format!("{consequence}:\n{cause}").into_boxed_str());
        let is_news = text != self.0;
        self.0 = text;
        self.get()
            .filter(|_| is_news)
            .into_iter()
            .flat_map(str::lines)
            .for_each(|line| log::warn!("{line}"));
        is_news
    }
}

impl Problems {
    pub fn warn(&mut self, warnings: &[String]) {
        let sum = warnings
            .iter()
            .fold(0, |sum: u32, text| sum.wrapping_add(fingerprint(&[text.as_bytes()])));
        if std::mem::replace(&mut self.warnings, sum) != sum {
            warnings.iter().for_each(|warning| log::warn!("{warning}"));
        }
    }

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
            [&self.config, &self.registry].into_iter().filter_map(|it| it.get().map(String::from)),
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
