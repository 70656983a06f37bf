//! A job as somebody typed it, before any check or default.

use std::fmt::{self, Display};

use super::file::Config;
use super::hints::{quoted, suggestion};
use super::job::{Reader, ZoneCheck};
use super::keys::Key;
use super::spec::JobSpec;
use super::writer::write_pair;
use super::yaml::{Node, Style, Value};
use crate::error::{Error, Result};

/// It displays as YAML that reads back the same, indented to stand under `jobs:`.
#[derive(Clone, Debug)]
pub struct Draft {
    pub(super) name: Node,
    pub(super) body: Node,
}

fn text_node(text: &str, style: Style) -> Node {
    Node::new(Value::Text(text.into()), style)
}

impl Draft {
    pub fn new(name: &str) -> Self {
        let body = Node::new(Value::Map(Vec::new()), Style::Plain);
        Self { name: text_node(name, Style::Quoted), body }
    }

    /// From keys named as in a config or as flags, each as [`Self::set`] takes it.
    pub fn with_keys(name: &str, keys: &[(&str, &str)]) -> Result<Self> {
        let mut draft = Self::new(name);
        for (key, value) in keys {
            let key = Key::from_flag(key).ok_or_else(|| {
                let hint = suggestion(key, Key::NAMES, "the manual lists the job keys");
                Error::invalid(format!("unknown key {}{hint}", quoted(key)))
            })?;
            draft.set(key, value);
        }
        Ok(draft)
    }

    pub fn name(&self) -> &str {
        self.name.text()
    }

    /// Sets a key; a command is a line for the shell. For `needs`, `watch` and `env`
    /// (`NAME=value`), each call adds an item.
    pub fn set(&mut self, key: Key, value: &str) {
        let style = if key.kind().is_number() { Style::Plain } else { Style::Quoted };
        let item = text_node(value, style);
        if !key.kind().is_list() {
            return self.push(key, item);
        }
        if let Value::Map(pairs) = &mut self.body.value
            && let Some((_, node)) = pairs.iter_mut().find(|(name, _)| name.text() == key.name())
            && let Value::List(items) = &mut node.value
        {
            return items.push(item);
        }
        self.push(key, Node::new(Value::List(vec![item]), style));
    }

    /// Sets a command: one word is a line for the shell, and several are executed as they are.
    pub fn set_command(&mut self, key: Key, words: &[&str]) {
        if let [line] = words {
            return self.set(key, line);
        }
        let words = words.iter().map(|word| text_node(word, Style::Quoted)).collect();
        self.push(key, Node::new(Value::List(words), Style::Plain));
    }

    /// Sets a command to a function of the program that embeds the runner.
    pub fn set_function(&mut self, key: Key, index: u8) {
        self.push(key, Node::new(Value::Function(index), Style::Plain));
    }

    fn push(&mut self, key: Key, node: Node) {
        if let Value::Map(pairs) = &mut self.body.value {
            pairs.push((text_node(key.name(), Style::Plain), node));
        }
    }

    /// The job as it would be in `config`, and the warnings that it would get there.
    pub fn build(
        &self,
        mut config: Config,
        check_zone: ZoneCheck<'_>,
    ) -> Result<(JobSpec, Vec<String>)> {
        let mut reader = Reader::new("", check_zone);
        self.admit_to(&mut config, &mut reader);
        reader.problems.verdict()?;
        Ok((config.jobs.pop().unwrap_or_else(|| JobSpec::named(self.name())), reader.warnings))
    }

    /// Appends the job to `config.jobs`, or tells `reader` why not.
    pub fn admit_to(&self, config: &mut Config, reader: &mut Reader<'_>) {
        config.admit(&self.name, &self.body, reader);
    }
}

impl Display for Draft {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write_pair(out, &self.name, &self.body, 1)
    }
}
