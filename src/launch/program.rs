//! Finding a command's program, and executing it.

use std::io::{self, ErrorKind};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::variables::SearchPath;
use super::{Invocation, fail};
use crate::config::{Command, JobSpec};
use crate::engine::Fault;
use crate::sys::exec::{List, Strings};
use crate::text::is_plain_word;

const DEFAULT_SHELL: &str = "/bin/sh";

/// What a shell does itself, so that no program of that name need exist.
const SHELL_WORDS: &str = ". : alias break case cd command continue echo eval exec exit export \
    false for function getopts hash if kill local printf pwd read readonly return set shift source \
    test time times trap true type ulimit umask unset until wait while";

/// Returns only if the command could not be executed.
pub fn execute(
    strings: &mut Strings,
    run: &Invocation<'_>,
    variables: List,
    path: SearchPath<'_>,
) -> Fault {
    let mut try_words = |words: &mut dyn Iterator<Item = &str>| {
        let arguments = strings.begin_list();
        let program = words.next().unwrap_or_default();
        [program].into_iter().chain(words).for_each(|word| strings.push(word.as_bytes()));
        let mut refusal = io::Error::from(ErrorKind::NotFound);
        for folder in folders_for(program, path) {
            let separator = if folder.is_empty() { "" } else { "/" };
            let error = strings.execute(&[folder, separator, program], arguments, variables);
            if refusal.kind() == ErrorKind::NotFound && error.kind() != ErrorKind::NotADirectory {
                refusal = error;
            }
        }
        refusal
    };
    let (program, refusal) = match run.command {
        Command::Exec(mut words) => ({ words }.next().unwrap_or_default(), try_words(&mut words)),
        Command::Shell(line) => {
            if run.job.shell().is_none() && needs_no_shell(line) {
                // Whatever goes wrong is then the shell's to get round, or to report its own way.
                try_words(&mut words_of(line));
            }
            let shell = run.job.shell().unwrap_or(DEFAULT_SHELL);
            (shell, try_words(&mut [shell, "-c", line].into_iter()))
        }
        Command::Function(_) => ("function", ErrorKind::NotFound.into()),
    };
    match refusal.kind() {
        ErrorKind::NotFound => fail(Fault::NotFound, &program, &"check the path, and its #! line"),
        _ if refusal.raw_os_error() == Some(libc::ENOEXEC) => {
            fail(Fault::NotExecutable, &program, &"it has no #! line, or is for another CPU")
        }
        _ => fail(Fault::NotExecutable, &program, &refusal),
    }
}

pub fn missing<'a>(job: &'a JobSpec, folder: &Path, path: SearchPath<'_>) -> Option<&'a str> {
    let program = match (job.run(), job.shell()) {
        (Command::Exec(mut words), _) => words.next(),
        (Command::Shell(_), Some(shell)) => Some(shell),
        (Command::Shell(line), None) => line.split_ascii_whitespace().next().filter(|&word| {
            names_a_command(word) && !SHELL_WORDS.split(' ').any(|own| own == word)
        }),
        (Command::Function(_), _) => None,
    }?;
    let is_executable = |candidate: &str| {
        let found = folder.join(candidate).join(program).metadata();
        found.is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    (!folders_for(program, path).any(is_executable)).then_some(program)
}

/// Whether every shell would just split this line at its spaces and execute the first word. That
/// word must be a path: a bare name may be a built-in, a function or a busybox applet.
fn needs_no_shell(line: &str) -> bool {
    words_of(line).next().is_some_and(|program| program.contains('/') && names_a_command(program))
        && words_of(line).all(is_plain_word)
}

fn names_a_command(word: &str) -> bool {
    is_plain_word(word) && !word.contains('=') && !word.starts_with(['-', '+', '%'])
}

fn words_of(line: &str) -> impl Iterator<Item = &str> {
    line.trim_end_matches('\n').split(' ').filter(|word| !word.is_empty())
}

/// An empty folder stands for the working one.
fn folders_for<'a>(program: &str, path: SearchPath<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    let is_path = program.contains('/');
    path.folders().filter(move |_| !is_path).chain(is_path.then_some(""))
}
