//! `.env` files, as PHP projects and shell scripts write them.

use serde::{Deserialize, Serialize};

use super::spec::Texts;

/// The variables of a `.env` file.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Environment(String);

impl Environment {
    /// "NAME=value", with no name twice.
    pub fn entries(&self) -> Texts<'_> {
        Texts(&self.0)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.entries().find_map(|entry| entry.strip_prefix(name)?.strip_prefix('='))
    }
}
