//! YAML as a tree of untyped text with line numbers.
//!
//! It is built from the events of saphyr's parser. saphyr's own tree adds 57 KiB to the binary,
//! and gives up at the first repeated key, where every problem should be told at once.

use saphyr_parser::{Event, Parser, ScalarStyle, Span};

use super::hints::quoted_key;
use super::keys::{Key, Kind};
use super::problems::Problems;
use super::settings::Setting;
use crate::limits::{MAX_ALIAS_BYTES, MAX_REPAIRS, MAX_YAML_DEPTH, MAX_YAML_NODES};
use crate::text::{Printable, is_unfinished};

/// It comes with text copied from a web page, and neither YAML nor a shell takes it for a space.
pub const NO_BREAK_SPACE: char = '\u{a0}';

#[derive(Clone, Debug)]
pub struct Node {
    pub line: usize,
    pub value: Value,
    pub style: Style,
}

#[derive(Clone, Debug)]
pub enum Value {
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
    /// A function of a program that embeds the runner; never read from YAML.
    Function(u8),
    /// Its problem has been told already.
    Broken,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    Plain,
    Quoted,
}

impl Node {
    pub fn new(value: Value, style: Style) -> Self {
        Self { line: 0, value, style }
    }

    /// Empty unless this is text.
    pub fn text(&self) -> &str {
        if let Value::Text(text) = &self.value { text } else { "" }
    }

    /// The pairs of a mapping; a key with nothing under it is an empty one.
    pub fn pairs(&self) -> Option<&[(Node, Node)]> {
        match &self.value {
            Value::Map(pairs) => Some(pairs),
            Value::Text(text) if text.is_empty() => Some(&[]),
            _ => None,
        }
    }

    pub fn is_broken(&self) -> bool {
        match &self.value {
            Value::List(items) => items.iter().any(Self::is_broken),
            Value::Map(pairs) => {
                pairs.iter().any(|(key, value)| key.is_broken() || value.is_broken())
            }
            value => matches!(value, Value::Broken),
        }
    }
}

/// Reads a file's one document. With `None` there is always a problem.
///
/// A syntax error stops the parser. Most are a value that wanted quotes, so that value is set
/// aside and the file is read again, to find the other problems too.
pub fn read(bytes: &[u8], problems: &mut Problems<'_>) -> Option<Node> {
    let mut text = problems.decode(bytes)?;
    let mut repaired_lines = Vec::new();
    let mut outcome = Builder::build(&text, &repaired_lines);
    loop {
        let failure = match outcome {
            Ok((root, refusals)) => {
                refusals.iter().for_each(|&(line, message)| problems.add(line, message));
                return Some(root);
            }
            Err(failure) => failure,
        };
        if let Some((key, repaired)) = without_value(&text, failure.line)
            && failure.is_syntax
            && repaired_lines.len() < MAX_REPAIRS
        {
            repaired_lines.push(failure.line);
            outcome = Builder::build(&repaired, &repaired_lines);
            if !outcome.as_ref().is_err_and(|next| next.line <= failure.line) {
                problems.add(failure.line, &format!("{}: {}", quoted_key(key), failure.in_value()));
                text = repaired;
                continue;
            }
        }
        let mut lines = text.split('\n').take(failure.line).filter(|_| failure.is_syntax);
        match lines.position(runs_into_value) {
            Some(index) => problems.add(index + 1, "YAML needs a plain space after a key's colon"),
            None => problems.add(failure.line, &failure.in_layout(&text)),
        }
        return None;
    }
}

/// As in `every:10s`, which the parser trips over only some lines later.
fn runs_into_value(line: &str) -> bool {
    line.trim_ascii().split_once(':').is_some_and(|(key, value)| {
        value.starts_with(|first: char| !first.is_ascii_whitespace())
            && (Key::NAMES.contains(&key) || Setting::NAMES.contains(&key))
    })
}

/// The key of a `key: value` line, and the text with that value replaced by an empty tagged one.
fn without_value(text: &str, line: usize) -> Option<(&str, String)> {
    let start = text.split_inclusive('\n').take(line.checked_sub(1)?).map(str::len).sum();
    let (before, rest) = text.split_at_checked(start)?;
    let (line, after) = rest.split_once('\n').unwrap_or((rest, ""));
    let (key, _) = line.split_once(": ")?;
    Some((key.trim_ascii(), format!("{before}{key}: ! \"\"\n{after}")))
}

struct Failure {
    line: usize,
    cause: String,
    is_syntax: bool,
}

impl Failure {
    fn refusal(span: Span, cause: &str) -> Self {
        Self { line: span.start.line(), cause: cause.into(), is_syntax: false }
    }

    fn in_value(&self) -> String {
        if self.cause.contains("anchor") {
            "to YAML a leading * is an alias; put the value in quotes, as in \"*/5 * * * *\"".into()
        } else {
            let remedy = "put it in single quotes, and double each ' inside";
            format!("YAML cannot read this value ({}); {remedy}", self.cause)
        }
    }

    fn in_layout(&self, text: &str) -> String {
        let line = |number: usize| text.split('\n').nth(number.wrapping_sub(1)).unwrap_or_default();
        let (here, above) = (line(self.line), line(self.line.saturating_sub(1)));
        if !self.is_syntax {
            self.cause.clone()
        } else if here.trim_start_matches(' ').starts_with('\t') {
            "this line is indented with a tab; YAML takes only spaces".into()
        } else if here.contains(NO_BREAK_SPACE) || above.contains(NO_BREAK_SPACE) {
            "there is a no-break space here or just above; YAML needs a plain one".into()
        } else if self.cause.contains("anchor") {
            self.in_value()
        } else {
            let remedy = "check the indentation, colons, quotes and brackets here and just above";
            format!("{}; {remedy}", self.cause)
        }
    }
}

type Refusals = Vec<(usize, &'static str)>;

/// What the events leave out.
#[derive(Clone, Copy, Default)]
struct LineFacts {
    has_comment: bool,
    /// Its value starts with the shell's `&>`, which to YAML is an anchor.
    has_redirection: bool,
    /// It ends in a backslash, as a line that a shell would continue.
    is_continued: bool,
}

impl LineFacts {
    fn of(line: &str) -> Self {
        Self {
            has_comment: line.contains(" #"),
            has_redirection: line.contains(": &>"),
            is_continued: line.trim_ascii_end().ends_with('\\'),
        }
    }
}

struct Builder<'a> {
    parser: Parser<'a, saphyr_parser::StrInput<'a>>,
    lines: Vec<LineFacts>,
    repaired_lines: &'a [usize],
    /// By anchor id: the node, and the memory that a copy takes.
    anchors: Vec<Option<(Node, usize)>>,
    /// Bytes in the tree so far, and how many of them are copies.
    weight: usize,
    copied: usize,
    nodes: usize,
    refusals: Refusals,
}

impl<'a> Builder<'a> {
    fn build(text: &'a str, repaired_lines: &'a [usize]) -> Result<(Node, Refusals), Failure> {
        let mut builder = Self {
            parser: Parser::new_from_str(text),
            lines: text.split('\n').map(LineFacts::of).collect(),
            repaired_lines,
            anchors: Vec::new(),
            weight: 0,
            copied: 0,
            nodes: 0,
            refusals: Vec::new(),
        };
        let mut root = Node::new(Value::Text(String::new()), Style::Plain);
        let has_content =
            |node: &Node| node.pairs().is_none() || matches!(node.value, Value::Map(_));
        loop {
            match builder.event()? {
                (Event::StreamEnd, _) => return Ok((root, builder.refusals)),
                (Event::DocumentStart(_), start) => match builder.node(0)? {
                    Some(node) if has_content(&node) && has_content(&root) => {
                        let cause = "a second YAML document starts here; remove the `---`";
                        return Err(Failure::refusal(start, cause));
                    }
                    Some(node) if has_content(&node) => root = node,
                    _ => {}
                },
                _ => {}
            }
        }
    }

    fn facts(&self, line: usize) -> LineFacts {
        self.lines.get(line.wrapping_sub(1)).copied().unwrap_or_default()
    }

    fn event(&mut self) -> Result<(Event<'a>, Span), Failure> {
        let event = self.parser.next_event().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| Failure {
            line: error.marker().line(),
            cause: Printable(error.info().as_bytes()).to_string(),
            is_syntax: true,
        })
    }

    /// `None` at the end of a list or a mapping.
    fn node(&mut self, depth: usize) -> Result<Option<Node>, Failure> {
        let (event, span) = self.event()?;
        if depth > MAX_YAML_DEPTH {
            return Err(Failure::refusal(span, "this is nested more deeply than any key takes"));
        }
        self.nodes += usize::from(!matches!(event, Event::SequenceEnd | Event::MappingEnd));
        if self.nodes > MAX_YAML_NODES {
            return Err(Failure::refusal(span, "the file holds more than 100,000 keys and values"));
        }
        let (line, weight_before) = (span.start.line(), self.weight);
        self.weight += size_of::<Node>();
        let mut style = Style::Plain;
        let (mut value, anchor, tag) = match event {
            Event::Scalar(text, written, anchor, tag) => {
                self.weight += text.len();
                if written != ScalarStyle::Plain {
                    style = Style::Quoted;
                }
                // The shell would take the `\` and the space that replaces the line's end for a word.
                if written != ScalarStyle::Literal
                    && text.contains(" \\ ")
                    && (line..span.end.line()).any(|line| self.facts(line).is_continued)
                {
                    let message = "YAML joins these lines and keeps the `\\` between them; remove \
                                   it, or start the value with `|`";
                    self.refusals.push((line, message));
                }
                (Value::Text(text.into_owned()), anchor, tag)
            }
            Event::SequenceStart(anchor, tag) => (self.list(depth + 1)?, anchor, tag),
            Event::MappingStart(anchor, tag) => (self.map(depth + 1)?, anchor, tag),
            Event::Alias(anchor) => return self.copy(anchor, span).map(Some),
            _ => return Ok(None),
        };
        if tag.is_some_and(|tag| !(tag.is_yaml_core_schema() && tag.suffix == "str")) {
            value = Value::Broken;
            if !self.repaired_lines.contains(&line) {
                let message = "YAML takes a leading ! for a tag and drops it; put the value in \
                               quotes, as in \"! ping -c1 host\"";
                self.refusals.push((line, message));
            }
        }
        // As in `PASSWORD: &x1`, where the anchor is all that there is.
        let is_blank =
            style == Style::Plain && matches!(&value, Value::Text(text) if text.is_empty());
        if anchor > 0 && (is_blank || self.facts(line).has_redirection) {
            self.refusals
                .push((line, "YAML takes a leading & for an anchor; put the value in quotes"));
        }
        let node = Node { line, value, style };
        if anchor > 0 {
            self.anchors.resize(self.anchors.len().max(anchor + 1), None);
            if let Some(slot) = self.anchors.get_mut(anchor) {
                *slot = Some((node.clone(), self.weight - weight_before));
            }
        }
        Ok(Some(node))
    }

    fn list(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut items = Vec::new();
        while let Some(item) = self.node(depth)? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn map(&mut self, depth: usize) -> Result<Value, Failure> {
        let mut pairs = Vec::new();
        while let Some(key) = self.node(depth)?
            && let Some(value) = self.node(depth)?
        {
            if key.text() == "<<" && key.style != Style::Quoted {
                let message = "`<<` merges are not supported; put shared keys under `defaults`";
                self.refusals.push((key.line, message));
                continue;
            }
            if self.is_cut_command(&key, &value) {
                let message = "YAML takes ` #` for a comment and cuts the command there; put the \
                               whole command in quotes";
                self.refusals.push((value.line, message));
            }
            pairs.push((key, value));
        }
        Ok(Value::Map(pairs))
    }

    /// As in `run: echo "item #1"`.
    fn is_cut_command(&self, key: &Node, value: &Node) -> bool {
        value.style == Style::Plain
            && self.facts(value.line).has_comment
            && is_unfinished(value.text())
            && Key::named(key.text()).is_some_and(|key| key.kind() == Kind::Command)
    }

    fn copy(&mut self, anchor: usize, span: Span) -> Result<Node, Failure> {
        let Some(Some((node, weight))) = self.anchors.get(anchor) else {
            return Err(Failure::refusal(span, "an alias cannot stand inside its own anchor"));
        };
        self.weight += weight;
        self.copied += weight;
        if self.copied > MAX_ALIAS_BYTES {
            return Err(Failure::refusal(span, "the aliases expand too far; use `defaults`"));
        }
        Ok(Node { line: span.start.line(), ..node.clone() })
    }
}
