//! From a job's keys and the defaults to its spec.

use super::environment::last_of_each;
use super::hints::{quoted, quoted_key, suggestion};
use super::keys::{Declaration, Key, Kind, class};
use super::problems::Problems;
use super::spec::{JobSpec, text_of};
use super::terms::{Texts, Timing};
use super::values::{doubt, encode};
use super::yaml::{NO_BREAK_SPACE, Node, Value};
use crate::limits::{MAX_JOB_BYTES, MAX_NAME_BYTES};
use crate::text::is_hazardous;
use crate::time::Span;

/// Says what is wrong with the name of a time zone, which only the device can know.
pub type ZoneCheck<'a> = &'a dyn Fn(&str) -> Result<(), String>;

/// Where problems go while one file is read.
pub struct Reader<'a> {
    pub problems: Problems<'a>,
    pub warnings: Vec<String>,
    check_zone: ZoneCheck<'a>,
}

/// The keys of one job or of `defaults`, by key index.
#[derive(Clone)]
pub(super) struct Given {
    /// Encoded; `None` for a key that is absent, wrong, or set to `none`.
    values: Vec<Option<Vec<u8>>>,
    /// Where each key that is present stands.
    lines: [Option<usize>; Key::ALL.len()],
}

impl Default for Given {
    fn default() -> Self {
        Self { values: vec![None; Key::ALL.len()], lines: [None; _] }
    }
}

impl Given {
    fn timings(&self) -> impl Iterator<Item = Key> {
        Key::ALL.iter().copied().filter(|&key| key.is_timing() && self.line(key).is_some())
    }

    fn line(&self, key: Key) -> Option<usize> {
        self.lines[key as usize]
    }

    fn slot(&mut self, key: Key) -> &mut Option<Vec<u8>> {
        &mut self.values[key as usize]
    }
}

impl<'a> Reader<'a> {
    pub fn new(file: &'a str, check_zone: ZoneCheck<'a>) -> Self {
        Self { problems: Problems::new(file), warnings: Vec::new(), check_zone }
    }

    pub fn warn(&mut self, line: usize, message: &str) {
        self.warnings.push(self.problems.located(line, message));
    }

    /// The pairs under `key`, or a problem that shows the `shape` they should have.
    pub(super) fn pairs<'n>(
        &mut self,
        key: &Node,
        node: &'n Node,
        shape: &str,
    ) -> &'n [(Node, Node)] {
        if node.pairs().is_none() && !matches!(node.value, Value::Broken) {
            let message = format!("{} must hold indented lines of `{shape}`", quoted(key.text()));
            self.problems.add(key.line, &message);
        }
        node.pairs().unwrap_or_default()
    }

    /// Checks and encodes the value of a key that belongs to `owner`.
    pub(super) fn value(
        &mut self,
        owner: &str,
        declaration: &Declaration,
        line: usize,
        node: &Node,
    ) -> Option<Vec<u8>> {
        if node.is_broken() {
            return None;
        }
        let mut encoded = encode(declaration, node);
        if declaration.name == Key::Timezone.name() && encoded.is_ok() {
            encoded = (self.check_zone)(node.text()).and(encoded);
        }
        if let Ok(encoded) = &encoded
            && let Some(doubt) = doubt(declaration, encoded)
        {
            self.warn(line, &format!("{owner}`{}`: {doubt}", declaration.name));
        }
        let tell =
            |cause| self.problems.add(line, &format!("{owner}`{}`: {cause}", declaration.name));
        encoded.map_err(tell).ok()
    }

    /// Tells of a key that is not among `known`.
    pub(super) fn unknown_key(&mut self, owner: &str, key: &Node, known: &[&str], otherwise: &str) {
        let typed = key.text();
        let known = if self.problems.is_full() { &[] } else { known };
        let hint = if typed.contains(NO_BREAK_SPACE) {
            "; it holds a no-break space, where YAML needs a plain one".into()
        } else {
            suggestion(typed, known, otherwise)
        };
        self.problems.add(key.line, &format!("{owner}unknown key {}{hint}", quoted_key(typed)));
    }

    pub(super) fn repeated(&mut self, owner: &str, key: &Node) {
        let message = format!("{owner}{} is given twice; keep one", quoted(key.text()));
        self.problems.add(key.line, &message);
    }

    fn given(&mut self, owner: &str, pairs: &[(Node, Node)]) -> Given {
        let mut given = Given::default();
        for (name, node) in pairs {
            let Some(key) = Key::named(name.text()) else {
                self.unknown_key(owner, name, Key::NAMES, "`rota add --help` lists the job keys");
                continue;
            };
            if given.lines[key as usize].replace(name.line).is_some() {
                self.repeated(owner, name);
            } else if key == Key::Cron && node.text().trim_ascii().eq_ignore_ascii_case("@reboot") {
                *given.slot(Key::Start) = Some(0_i64.to_le_bytes().into());
            } else if !(key.can_be_none() && node.text() == "none") {
                *given.slot(key) = self.value(owner, key.declaration(), name.line, node);
            }
        }
        given
    }

    pub(super) fn defaults(&mut self, key: &Node, node: &Node) -> Given {
        let pairs = self.pairs(key, node, "KEY: VALUE");
        let given = self.given("defaults: ", pairs);
        self.has_two_timings("defaults: ", &given);
        given
    }

    /// Says so if it has.
    fn has_two_timings(&mut self, owner: &str, given: &Given) -> bool {
        let mut timings = given.timings();
        let Some((first, second)) = timings.next().zip(timings.next()) else { return false };
        let line = given.line(first).max(given.line(second)).unwrap_or_default();
        let (first, second) = (first.name(), second.name());
        self.problems.add(line, &format!("{owner}it has both `{first}` and `{second}`; keep one"));
        true
    }

    /// `None` if the job has a problem.
    pub(super) fn job(
        &mut self,
        name: &Node,
        body: &Node,
        defaults: &Given,
        interval: Span,
    ) -> Option<JobSpec> {
        let problems_before = self.problems.count();
        let owner = format!("job {}: ", quoted(name.text()));
        let pairs = self.pairs(name, body, "KEY: VALUE`, such as `run: COMMAND");
        body.pairs()?;
        let mut given = self.given(&owner, pairs);
        let is_ambiguous = self.has_two_timings(&owner, &given);
        let mut tell = |line, message: &str| self.problems.add(line, &format!("{owner}{message}"));
        if let Err(message) = check_name(name.text()) {
            tell(name.line, message);
        }
        if given.line(Key::Run).or(defaults.line(Key::Run)).is_none() {
            tell(name.line, "it has no `run`; add the command to run");
        }
        if given.timings().next().is_none() {
            Key::ALL
                .iter()
                .filter(|key| key.is_timing())
                .for_each(|&key| inherit(key, &mut given, defaults));
            if defaults.timings().next().is_none() {
                *given.slot(Key::Every) = Some(interval.micros().to_le_bytes().into());
            }
        }
        // With a timing that is wrong, there is no telling which keys apply.
        given.values.iter().take(Key::Run as usize).flatten().next().filter(|_| !is_ambiguous)?;
        let class = JobSpec::pack("", &given.values).class();
        for &key in Key::ALL.iter().filter(|key| !key.is_timing()) {
            let applies = key.declaration().applies & class != 0;
            match given.line(key) {
                Some(line) if !applies => tell(line, &does_not_apply(key)),
                _ if applies => inherit(key, &mut given, defaults),
                _ => {}
            }
        }
        let has_list = given.line(Key::List).or(defaults.line(Key::List)).is_some();
        if class == class::REDIS_QUEUE && !has_list {
            tell(name.line, "a Redis queue needs `list`, the name of the list to take from");
        }
        if given.values.iter().flatten().map(Vec::len).sum::<usize>() > MAX_JOB_BYTES {
            tell(name.line, "its keys hold more than 128 KiB; move the text into a file");
        }
        let job = JobSpec::pack(name.text(), &given.values);
        if let Timing::Cron(cron) = job.timing()
            && let Some(advice) = cron.advice()
        {
            self.warn(given.line(Key::Cron).unwrap_or_default(), &format!("{owner}{advice}"));
        }
        (self.problems.count() == problems_before).then_some(job)
    }
}

/// Variables add to those of `defaults`; any other key replaces its default.
fn inherit(key: Key, given: &mut Given, defaults: &Given) {
    let default = &defaults.values[key as usize];
    if given.line(key).is_none() {
        given.slot(key).clone_from(default);
    } else if let (Kind::Variables, Some(default), Some(own)) =
        (key.kind(), default, given.slot(key))
    {
        *own = last_of_each(Texts(text_of(&[&default[..], own].concat()))).into();
    }
}

fn does_not_apply(key: Key) -> String {
    let remedy = match key {
        Key::Timeout => "use `max_age` to recycle a worker",
        Key::MaxAge => "use `timeout` to limit a run",
        Key::Retries => "a job that is always running is retried for ever",
        _ => "remove it",
    };
    let jobs = class::in_words(key.declaration().applies);
    format!("`{}` is only for jobs with {jobs}; {remedy}", key.name())
}

fn check_name(name: &str) -> Result<(), &'static str> {
    let is_forbidden = |character| matches!(character, '/' | '\t') || is_hazardous(character);
    if name.is_empty() || name.len() > MAX_NAME_BYTES {
        Err("a name must be text of 1 to 64 bytes")
    } else if name.contains(is_forbidden) {
        Err("a name must be printable text with no `/`")
    } else if name.starts_with(['.', '-', ' ']) || name.ends_with(' ') {
        Err("a name cannot start with `.` or `-`, nor start or end with a space")
    } else {
        Ok(())
    }
}
