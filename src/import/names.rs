//! A readable name for each command, with no two alike.

/// Commands that only prepare for the one that matters.
const PRELUDES: &str = "sleep cd touch test [ mkdir mount umount export source . true exit date";
/// Programs whose argument says more than they do.
const WRAPPERS: &str = "sudo nice ionice env exec nohup flock timeout chronic command if then ! \
    sh bash ash python python3 php perl node ruby lua run-parts echo printf";
/// Other programs that crontabs often start with.
const CHORES: &str = "find rm cp mv tar rsync curl wget systemctl service reboot shutdown";
const SCRIPT_ENDINGS: &str = "sh py php pl js rb lua";
/// Arguments that may follow the program in a name, as in `xset-dpms-force-off`.
const ARGUMENTS: usize = 3;
/// Leaves room for a number below the limit on names.
const LONGEST: usize = 40;

/// The names given so far, before any number.
#[derive(Default)]
pub(super) struct Names(Vec<String>);

impl Names {
    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn for_command(&mut self, command: &str) -> String {
        let name = describe(command);
        let earlier = self.0.iter().filter(|&given| *given == name).count();
        self.0.push(name.clone());
        if earlier == 0 { name } else { format!("{name}-{}", earlier + 1) }
    }
}

/// Whether a word is more often the start of a command than anything else.
pub(super) fn is_command(word: &str) -> bool {
    is_in(PRELUDES, word) || is_in(WRAPPERS, word) || is_in(CHORES, word)
}

/// The last part is never just digits, so a numbered name cannot be another's.
fn describe(command: &str) -> String {
    let steps = || command.split([';', '&', '|', '(', ')', '{', '}', '`']);
    let is_prelude =
        |step: &str| step.split_ascii_whitespace().next().is_none_or(|word| is_in(PRELUDES, word));
    let main = steps().filter(|step| !is_prelude(step)).find_map(describe_step);
    let mut name = main.or_else(|| steps().find_map(describe_step)).unwrap_or_else(|| "job".into());
    name.truncate(LONGEST);
    name.truncate(name.trim_end_matches('-').len());
    let stem = name.trim_end_matches(|last: char| last.is_ascii_digit());
    if stem.ends_with('-') {
        name.remove(stem.len() - 1);
    }
    name
}

fn describe_step(step: &str) -> Option<String> {
    let mut words = words(step);
    let mut name = words.find_map(program)?;
    let is_plain = |word: &&str| {
        word.starts_with(|first: char| first.is_ascii_lowercase())
            && word.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-')
    };
    for word in words.take_while(is_plain).take(ARGUMENTS) {
        push_part(&mut name, word);
    }
    Some(name)
}

/// Split at blanks outside quotes.
fn words(step: &str) -> impl Iterator<Item = &str> {
    let mut is_quoted = false;
    let ends_word = move |character| {
        is_quoted ^= matches!(character, '"' | '\'');
        !is_quoted && matches!(character, ' ' | '\t')
    };
    step.split(ends_word).filter(|word| !word.is_empty())
}

fn program(word: &str) -> Option<String> {
    let file = word.trim_end_matches(['"', '\'']).rsplit('/').next()?;
    let stem = match file.rsplit_once('.') {
        Some((stem, ending)) if is_in(SCRIPT_ENDINGS, ending) => stem,
        Some((_, "lock")) => return None,
        _ => file,
    };
    let is_option = word.starts_with(|first: char| first == '-' || first.is_ascii_digit());
    if is_option || word.contains('=') || is_in(WRAPPERS, stem) {
        return None;
    }
    let mut name = String::new();
    push_part(&mut name, stem);
    name.contains(|character: char| character.is_ascii_alphabetic()).then_some(name)
}

/// Adds lower-case letters and digits, with one dash for all else.
fn push_part(name: &mut String, text: &str) {
    for part in text.split(|character: char| !character.is_ascii_alphanumeric()) {
        if !part.is_empty() && !name.is_empty() {
            name.push('-');
        }
        *name += &part.to_ascii_lowercase();
    }
}

fn is_in(list: &str, word: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}
