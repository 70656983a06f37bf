//! The code is laid out as the page on the architecture says.

use std::fs;

use crate::{in_repo, read, text_under};

/// The modules in the page's table, top first.
fn layers() -> Vec<String> {
    let page = read("docs/architecture.md");
    let rows = page
        .lines()
        .skip_while(|line| !line.starts_with("| Module"))
        .skip(2)
        .take_while(|line| !line.is_empty());
    rows.flat_map(|row| row.split('|').nth(1).unwrap().split(','))
        .map(|name| name.trim_matches([' ', '`']).into())
        .collect()
}

#[test]
fn each_module_uses_only_those_below_it_and_the_lowest_are_pure() {
    let layers = layers();
    let declared = read("src/lib.rs")
        .lines()
        .filter(|line| line.trim_start_matches("pub ").starts_with("mod "))
        .count();
    assert_eq!(layers.len(), declared);
    let first_pure = layers.iter().position(|name| name == "engine").unwrap();
    for (depth, name) in layers.iter().enumerate() {
        let module = in_repo("src").join(name);
        let source = text_under(&module) + &text_under(&module.with_extension("rs"));
        assert!(!source.is_empty(), "no module {name}");
        for above in &layers[..depth] {
            assert!(!source.contains(&format!("crate::{above}")), "{name} uses {above}");
        }
        for impure in ["std::fs", "std::env", "std::net", "std::process", "libc::"]
            .iter()
            .filter(|_| depth >= first_pure)
        {
            assert!(!source.contains(impure), "{name} uses {impure}");
        }
    }
}

#[test]
fn every_link_in_the_manual_leads_to_a_file() {
    let pages = fs::read_dir(in_repo("docs")).unwrap().map(|entry| entry.unwrap().path());
    for page in pages.filter(|path| path.is_file()).chain([in_repo("README.md")]) {
        for after in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let target = after.split([')', '#']).next().unwrap();
            let is_there = target.starts_with("http") || page.with_file_name(target).exists();
            assert!(is_there, "{} links to {target}", page.display());
        }
    }
}
