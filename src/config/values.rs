//! Checking a value against its kind, and encoding it as a [`JobSpec`](super::JobSpec) stores it.

use super::hints::{one_of, quoted, suggestion};
use super::keys::{Declaration, Key, Kind};
use super::names::Names;
use super::queue_address;
use super::spec::{EXEC, FUNCTION, SHELL, text_of};
use super::terms::Need;
use super::yaml::{Node, Style, Value};
use crate::limits::{MAX_DURATION, MAX_VARIABLES};
use crate::schedule::Cron;
use crate::text::{is_hazardous, is_unfinished, lookalike};
use crate::time::Span;

/// The error says what is wrong and what to write, without naming the key.
pub(super) fn encode(key: &Declaration, node: &Node) -> Result<Vec<u8>, String> {
    // Taken as typed, it would name a command, a lock or a folder. In `dir`, `~` is the home.
    let is_null = node.text() == "null" || (node.text() == "~" && key.name != Key::Dir.name());
    if is_null && node.style == Style::Plain {
        return Err(
            "YAML's null is not a value; leave the key out, or put the word in quotes".into()
        );
    }
    let kind = key.kind;
    let number = match kind {
        Kind::Command => return command(node),
        Kind::Paths | Kind::Needs => return list(kind, node),
        Kind::Variables => return variables(node),
        Kind::Text => return text(node).map(Vec::from),
        Kind::Line => return line(node).map(Vec::from),
        Kind::Path => return line(node).and_then(path).map(Vec::from),
        Kind::Address => {
            let address = line(node)?;
            return queue_address::check(address).map(|_| address.into());
        }
        Kind::Schedule => {
            let expression = word(node)?;
            return Ok([&Cron::parse(expression)?.to_bytes(), expression.as_bytes()].concat());
        }
        Kind::Duration(least) => {
            let (span, least) = (duration(word(node)?)?, Span::from_millis(least.into()));
            if span < least {
                return Err(format!("must be at least {least}"));
            }
            span.micros()
        }
        Kind::Number(least, most) => (word(node)?.parse().ok())
            .filter(|number| (i64::from(least)..=i64::from(most)).contains(number))
            .ok_or_else(|| format!("must be a whole number from {least} to {most}"))?,
        Kind::Size => size(word(node)?).ok_or("write a size such as 512K, 64M or 1G")?,
        Kind::Flag => flag_word(word(node)?).ok_or("must be true or false")?.into(),
        Kind::Choice(choices) => {
            let typed = word(node)?;
            let found = choices.iter().position(|choice| choice.eq_ignore_ascii_case(typed));
            found.ok_or_else(|| format!("must be {}, not {}", one_of(choices), quoted(typed)))?
                as i64
        }
    };
    Ok(number.to_le_bytes().into())
}

/// What to tell the author of a value that is valid but often a mistake.
pub(super) fn doubt(key: &Declaration, encoded: &[u8]) -> Option<String> {
    match (key.kind, encoded) {
        (Kind::Command, [SHELL, line @ ..]) => {
            let line = text_of(line);
            let (at, kind) = line.char_indices().find_map(|(at, it)| Some((at, lookalike(it)?)))?;
            let is_quoted = is_unfinished(line.get(..at)?);
            (!is_quoted)
                .then(|| format!("it holds {kind}; if the plain character was meant, retype it"))
        }
        (Kind::Paths, paths) if paths.contains(&b'*') => {
            Some("`*` is not a pattern here; watch the folder".into())
        }
        (_, [b'U', b'T', b'C', b'+' | b'-', ..] | [b'G', b'M', b'T', b'+' | b'-', ..])
            if key.name == Key::Timezone.name() =>
        {
            Some("in a POSIX zone, + means west of Greenwich and - means east".into())
        }
        _ => None,
    }
}

/// `500ms`, `1h 30m`, `2 days`, or a number of seconds; rounded down to milliseconds.
pub fn duration(typed: &str) -> Result<Span, String> {
    let is_bare = typed.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.');
    let spelled = typed.to_ascii_lowercase() + if is_bare { "s" } else { "" };
    // To humantime `5M` is five months, where most people mean minutes.
    let is_ambiguous = typed.split(|c: char| !c.is_ascii_alphabetic()).any(|unit| unit == "M");
    match humantime::parse_duration(&spelled).map(Span::from) {
        Ok(_) if is_ambiguous => Err("`M` could be minutes or months: write `m`, or days".into()),
        Ok(span) if span > MAX_DURATION => Err("must be at most 100 years".into()),
        Ok(span) => Ok(Span::from_millis(span.millis())),
        Err(_) => {
            Err(format!("{} is not a duration such as 500ms, 90s, 1h30m or 2d", quoted(typed)))
        }
    }
}

/// `K`, `KB` and `KiB` all mean 1024 bytes, as they do to systemd and PHP.
fn size(typed: &str) -> Option<i64> {
    let typed = typed.to_ascii_lowercase();
    let unit = typed.trim_start_matches(|c: char| c.is_ascii_digit());
    let count: i64 = typed.strip_suffix(unit)?.parse().ok()?;
    let unit = unit.trim_ascii_start();
    let unit = unit.strip_suffix("ib").or(unit.strip_suffix('b')).unwrap_or(unit);
    let power = ["", "k", "m", "g"].iter().position(|known| *known == unit)?;
    count.checked_mul(1 << (10 * power)).filter(|&bytes| bytes > 0)
}

/// The words that YAML 1.1 takes for true and false.
pub fn flag_word(word: &str) -> Option<bool> {
    let words = ["false", "true", "no", "yes", "off", "on"];
    words.iter().position(|known| known.eq_ignore_ascii_case(word)).map(|index| index % 2 == 1)
}

fn text(node: &Node) -> Result<&str, String> {
    match &node.value {
        Value::Text(text) if text.contains('\0') => Err("cannot hold a NUL byte".into()),
        Value::Text(text) => Ok(text),
        _ => {
            Err("takes one value; put it in quotes if it starts with [ or {, or holds `: `".into())
        }
    }
}

/// Text on one line that is not empty.
fn line(node: &Node) -> Result<&str, String> {
    match text(node)? {
        "" => Err("needs a value".into()),
        text if text.contains(is_hazardous) => Err("must be one line of printable text".into()),
        text => Ok(text),
    }
}

/// Only a shell expands `~`; here it would name, and create, a folder called that.
fn path(text: &str) -> Result<&str, String> {
    if text.starts_with('~') {
        Err("`~` is not expanded; write the path in full".into())
    } else {
        Ok(text)
    }
}

fn word(node: &Node) -> Result<&str, String> {
    text(node).map(str::trim_ascii).and_then(|word| match word {
        "" => Err("needs a value".into()),
        word => Ok(word),
    })
}

/// One value stands for a list of one.
fn items(node: &Node) -> &[Node] {
    match &node.value {
        Value::List(items) => items,
        _ => std::slice::from_ref(node),
    }
}

fn push_item(encoded: &mut Vec<u8>, item: &str) {
    encoded.extend_from_slice(item.as_bytes());
    encoded.push(0);
}

fn command(node: &Node) -> Result<Vec<u8>, String> {
    let words = match &node.value {
        Value::List(words) => words,
        Value::Function(index) => return Ok(vec![FUNCTION, *index]),
        _ => return word(node).map(|_| [&[SHELL], node.text().as_bytes()].concat()),
    };
    let program = word(words.first().ok_or("needs a command")?)?;
    let is_for_a_shell = program.starts_with(['-', '$', '!']);
    // `[ -e x ]` is a shell test, but to YAML a list of one word; and so is `[ $a ]`.
    if let [only] = &words[..]
        && (is_for_a_shell || (program.contains(' ') && only.style != Style::Quoted))
    {
        return Err("YAML reads [ ... ] as a list, whose first item is the program. \
                    Put a shell test in quotes, as in \"[ -e FILE ]\", or part a list with commas"
            .into());
    }
    if is_for_a_shell {
        let remedy = "for a shell to read the command, give it as one string in quotes";
        return Err(format!("{} is not a program; {remedy}", quoted(program)));
    }
    let mut encoded = vec![EXEC];
    for word in words {
        push_item(&mut encoded, text(word)?);
    }
    Ok(encoded)
}

fn list(kind: Kind, node: &Node) -> Result<Vec<u8>, String> {
    let mut encoded = Vec::new();
    for item in items(node) {
        let item = match &item.value {
            // `- mount: /mnt/usb`, with a space, is a mapping to YAML.
            Value::Map(pairs) if kind == Kind::Needs && pairs.len() == 1 => {
                pairs.iter().try_fold(String::new(), |_, (need, path)| {
                    Ok::<_, String>(format!("{}:{}", line(need)?, line(path)?))
                })?
            }
            _ => line(item)?.into(),
        };
        match Need::parse(&item) {
            _ if kind == Kind::Paths => path(&item)?,
            Some(Need::Mount(needed) | Need::Path(needed)) => path(needed)?,
            Some(_) => "",
            None => {
                let known = ["clock", "network", "mount:PATH", "path:PATH"];
                let hint = suggestion(&item, &known, &format!("use {}", one_of(&known)));
                return Err(format!("{} is not a need{hint}", quoted(&item)));
            }
        };
        push_item(&mut encoded, &item);
    }
    if encoded.is_empty() && kind == Kind::Paths {
        return Err("needs a path".into());
    }
    Ok(encoded)
}

/// A mapping, or a list of `NAME=value`. No message shows a value.
fn variables(node: &Node) -> Result<Vec<u8>, String> {
    const SHAPE: &str = "write each variable as `NAME: value`, or as `NAME=value` in a list";
    let mut entries = Vec::new();
    if let Some(pairs) = node.pairs() {
        for (name, value) in pairs {
            entries.push((text(name)?, text(value)?));
        }
    } else {
        for item in items(node) {
            entries.push(text(item).ok().and_then(|entry| entry.split_once('=')).ok_or(SHAPE)?);
        }
    }
    if entries.len() > MAX_VARIABLES {
        return Err(format!("holds more than {MAX_VARIABLES} variables"));
    }
    let (mut encoded, mut names) = (Vec::new(), Names::default());
    for (name, value) in entries {
        if !is_variable_name(name) {
            return Err("a variable's name must be printable ASCII with no space or `=`".into());
        }
        if !names.insert(name) {
            return Err(format!("{} is given twice; keep one", quoted(name)));
        }
        push_item(&mut encoded, &format!("{name}={value}"));
    }
    Ok(encoded)
}

pub fn is_variable_name(name: &str) -> bool {
    (1..=255).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'=')
}

/// Bytes in the largest unit that shows them exactly.
pub(super) fn size_text(bytes: i64) -> String {
    let power = (bytes.trailing_zeros() / 10).min(3);
    let unit = ["", "KiB", "MiB", "GiB"].get(power as usize).unwrap_or(&"");
    format!("{}{unit}", bytes >> (10 * power))
}
