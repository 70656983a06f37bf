//! Every guarantee names tests, and they exist.

use crate::markdown::{Block, blocks};
use crate::{in_repo, read, text_under};

#[test]
fn every_guarantee_names_tests_that_exist() {
    let (page, tests) = (read("docs/guarantees.md"), text_under(&in_repo("tests")));
    let (board, script) = (read("tests/board/clocks"), read("scripts/test"));
    let exists = |name: &str| {
        tests.contains(&format!("#[test]\nfn {name}()"))
            || (tests.contains(&format!("\n{name}() {{")) && board.contains(name))
            || (in_repo(name).is_file() && script.contains(name))
    };
    let mut promises = 0;
    for block in blocks(&page) {
        let Block::Table(rows) = block else { continue };
        for row in &rows[1..] {
            promises += 1;
            for name in row[1].split(", ") {
                assert!(exists(name.trim_matches('`')), "no test {name} for: {}", row[0]);
            }
        }
    }
    assert!(promises > 0);
}
