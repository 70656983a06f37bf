//! A job's keys as they take effect, for showing.

use super::keys::{Key, Kind};
use super::queue_address::WithoutPassword;
use super::spec::JobSpec;
use super::terms::{Command, Texts};
use super::values::size_text;
use crate::time::Span;

/// A value as a config would spell it.
pub enum Shown<'a> {
    Text(String),
    Number(i64),
    Flag(bool),
    List(Texts<'a>),
    /// "NAME=value".
    Variables(Texts<'a>),
}

impl Kind {
    /// Shows a value that is stored as a number, as the defaults in the tables are.
    pub fn show(self, number: i64) -> Shown<'static> {
        match self {
            Self::Duration(_) => Shown::Text(Span::from_micros(number).to_string()),
            Self::Size => Shown::Text(size_text(number)),
            Self::Flag => Shown::Flag(number != 0),
            Self::Choice(choices) => {
                Shown::Text(choices.get(number as usize).copied().unwrap_or_default().into())
            }
            _ => Shown::Number(number),
        }
    }
}

impl JobSpec {
    /// Each key that is set, or that applies and has a default. A queue's password is hidden.
    pub fn effective(&self) -> impl Iterator<Item = (Key, Shown<'_>)> {
        let class = self.class();
        let applying = Key::ALL.iter().filter(move |key| key.declaration().applies & class != 0);
        applying.filter_map(|&key| Some((key, self.shown(key)?)))
    }

    fn shown(&self, key: Key) -> Option<Shown<'_>> {
        Some(match key.kind() {
            Kind::Command => match self.command(key)? {
                Command::Shell(line) => Shown::Text(line.into()),
                Command::Exec(words) => Shown::List(words),
                Command::Function(index) => Shown::Number(index.into()),
            },
            Kind::Schedule => Shown::Text(self.cron_text()?.into()),
            Kind::Line | Kind::Path | Kind::Text => Shown::Text(self.text(key)?.into()),
            Kind::Address => Shown::Text(WithoutPassword(self.text(key)?).to_string()),
            Kind::Paths | Kind::Needs => Shown::List(Texts(self.text(key)?)),
            Kind::Variables => Shown::Variables(Texts(self.text(key)?)),
            kind => kind.show(self.number(key)?),
        })
    }
}
