//! A page of the docs as a manual page.

use std::process::Command;

use crate::markdown::{Block, blocks};
use crate::{in_repo, output_of};

pub struct Page {
    name: &'static str,
    section: u8,
    summary: &'static str,
    see_also: &'static str,
}

pub const COMMANDS_PAGE: Page = Page {
    name: "rota",
    section: 1,
    summary: "run scheduled jobs, workers and queue consumers",
    see_also: "rota.yml (5)",
};

pub const CONFIG_PAGE: Page =
    Page { name: "rota.yml", section: 5, summary: "the jobs that rota runs", see_also: "rota (1)" };

pub fn page(page: &Page, markdown: &str) -> String {
    let Page { name, section, summary, see_also } = page;
    let mut roff = format!(
        ".\\\" Generated from docs/ by tests/manual.\n.TH {} {section} \"\" \"rota {}\"\n.nh\n.ad l\n\
         .SH NAME\n{name} \\- {summary}\n",
        name.to_uppercase(),
        env!("CARGO_PKG_VERSION"),
    );
    for block in blocks(markdown) {
        roff += &match block {
            Block::Heading(1, _) => ".SH DESCRIPTION\n".into(),
            Block::Heading(2, title) => format!(".SH {}\n", inline(&title.to_uppercase())),
            Block::Heading(_, title) => format!(".SS {}\n", inline(title)),
            Block::Paragraph(text) => format!("{}{}\n", paragraph_after(&roff), inline(&text)),
            Block::Bullet(text) => format!(".IP \\(bu 2\n{}\n", inline(&text)),
            Block::Code { text, .. } => {
                let lines: String = text.lines().map(|line| escaped(line) + "\n").collect();
                format!("{}.RS 4\n.nf\n{lines}.fi\n.RE\n", paragraph_after(&roff))
            }
            Block::Table(rows) => rows[1..].iter().map(|row| entry(&rows[0], row)).collect(),
        };
    }
    roff + &format!(".SH SEE ALSO\n.BR {see_also}\n")
}

/// A heading starts a paragraph by itself.
fn paragraph_after(roff: &str) -> &'static str {
    if roff.lines().last().is_some_and(|line| line.starts_with(".S")) { "" } else { ".PP\n" }
}

/// A row as a term and its description; cells after the second are labelled.
fn entry(header: &[String], row: &[String]) -> String {
    let labelled = header.iter().zip(row).skip(2).filter(|(_, cell)| !cell.is_empty());
    let details: String = labelled.map(|(label, cell)| format!(" {label}: {cell}.")).collect();
    format!(".TP\n{}\n{}\n", inline(&row[0]), inline(&format!("{}{details}", row[1])))
}

fn escaped(text: &str) -> String {
    assert!(text.is_ascii(), "a serial console may not show this: {text}");
    let escapes = [("\\", "\\e"), ("-", "\\-"), ("'", "\\(aq"), ("~", "\\(ti"), ("^", "\\(ha")];
    let text = escapes.iter().fold(text.to_owned(), |text, (from, to)| text.replace(from, to));
    if text.starts_with('.') { format!("\\&{text}") } else { text }
}

/// Code is bold, and a link to another page is followed by that page's path.
fn inline(text: &str) -> String {
    let mut text = text.replace("**", "");
    while let Some(middle) = text.find("](") {
        let end = middle + text[middle..].find(')').unwrap();
        let page = text[middle + 2..end].split('#').next().unwrap();
        let pointer = if page.is_empty() { String::new() } else { format!(" (docs/{page})") };
        text.replace_range(middle..=end, &pointer);
        text.remove(text[..middle].rfind('[').unwrap());
    }
    let pieces = text.split('`').map(escaped).enumerate();
    pieces
        .map(|(index, piece)| if index % 2 == 1 { format!("\\fB{piece}\\fR") } else { piece })
        .collect()
}

#[test]
fn man_shows_both_pages_without_a_warning() {
    for (file, phrase) in [("rota.1", "rota add [OPTIONS] NAME"), ("rota.yml.5", "catch_up")] {
        let mut man = Command::new("man");
        man.args(["--warnings", "-l"]).arg(in_repo("cross/share/man").join(file));
        let shown = output_of(man.env("MANWIDTH", "80").env("LC_ALL", "C"));
        assert!(shown.contains(phrase), "{shown}");
        assert_eq!(shown.lines().find(|line| line.len() > 80), None, "{file}");
    }
}
