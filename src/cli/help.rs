//! `--help`, from the tables of commands and keys.

use std::io::{self, Write};

use super::{COMMANDS, COMMON_FLAGS, Command, Flag, Role};
use crate::config::Key;

/// Where the descriptions start.
const COLUMN: usize = 26;
const WIDTH: usize = 80;

pub fn overview(out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        "Scheduled jobs, workers and queue consumers for small Linux devices.\n\n\
         Usage: rota COMMAND [OPTIONS]\n\nCommands:"
    )?;
    for command in COMMANDS {
        row(out, &format!("{} {}", command.name, command.operands), command.help)?;
    }
    options(out, &[])?;
    writeln!(
        out,
        "\nThe config is -c FILE, $ROTA_CONFIG, ./rota.yml or /etc/rota/rota.yml.\n\
         `rota COMMAND --help` shows a command's options."
    )
}

pub fn of_command(command: &Command, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}.\n\nUsage: {}", command.help, command.usage())?;
    options(out, command.flags)?;
    if command.role == Role::JobEditor {
        writeln!(out, "\nJob keys:")?;
        for key in Key::ALL {
            let spelling = format!("--{} {}", key.flag(), key.kind().placeholder());
            row(out, &spelling, key.declaration().help)?;
        }
    }
    Ok(())
}

fn options(out: &mut dyn Write, own: &[Flag]) -> io::Result<()> {
    writeln!(out, "\nOptions:")?;
    for flag in own.iter().chain(COMMON_FLAGS) {
        row(out, &flag.spelling(), flag.help)?;
    }
    Ok(())
}

fn row(out: &mut dyn Write, term: &str, help: &str) -> io::Result<()> {
    let mut line = format!("  {term}");
    let mut is_full = line.len() >= COLUMN;
    for word in help.split(' ') {
        if is_full || line.len() + word.len() >= WIDTH {
            writeln!(out, "{}", line.trim_ascii_end())?;
            (line, is_full) = (String::new(), false);
        }
        line = format!("{line:COLUMN$} {word}");
    }
    writeln!(out, "{line}")
}
