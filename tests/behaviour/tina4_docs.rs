//! The PHP on the page about Tina4 works.

use std::path::Path;
use std::process::Command;

use crate::support::*;

fn blocks(language: &str) -> Vec<&'static str> {
    let blocks = code_blocks(include_str!("../../docs/moving-from-tina4.md"));
    blocks.filter(|block| block.0 == language).map(|block| block.1).collect()
}

#[test]
fn process_classes_run_and_the_application_adds_one() {
    let site = Site::new(blocks("yaml")[0]);
    site.write("bin/process", blocks("php")[0]);
    site.write("request.php", blocks("php")[1]);
    site.write(".env", "[Project Settings]\nTINA4_SERVICE_TIME=1\n");
    site.write(
        "vendor/autoload.php",
        "<?php class SendMail { function __construct(public $name) {} function canRun() { return file_exists('go'); }\n\
         function run() { echo $this->name, ' ran', getenv('ORDER'), \"\\n\"; } } class PollOrder extends SendMail {}",
    );
    let mut runner = site.start();
    runner.expect("Send Mail: skipped");
    site.write("go", "");
    runner.expect("Send Mail: Send Mail ran");

    let path = format!("{}:/usr/bin", Path::new(ROTA).parent().unwrap().display());
    let request = Output::of(Command::new("php").arg(site.path("request.php")).env("PATH", path));
    assert_eq!(request.code, 0, "{request:?}");
    assert_eq!(site.ok(&["trigger", "Order 7", "--wait"]).stdout, "Order 7 ran7\n");
}
