//! The config and the handlers of docs/queues.md, run as they stand.

use super::Shop;
use super::server::Redis;
use crate::support::code_blocks;

const PAGE: &str = include_str!("../../../docs/queues.md");

fn block(kind: &str) -> &str {
    code_blocks(PAGE).find(|block| block.0 == kind).unwrap().1
}

#[test]
fn each_handler_works_on_the_config_that_is_shown() {
    for (kind, file, run) in [
        ("php", "worker.php", "run: [php, worker.php]\n    feed: lines"),
        ("python", "worker.py", "run: [python3, worker.py]\n    feed: lines"),
        ("sh", "worker.sh", "run: [sh, worker.sh]"),
    ] {
        let server = Redis::start(&[]);
        let config = block("yaml").replace("redis://127.0.0.1", &server.address());
        assert!(config.contains("run: [php, worker.php]\n    feed: lines"));
        let config = config.replace("run: [php, worker.php]\n    feed: lines", run);
        let shop = Shop::new("local", "", "true");
        shop.write("rota.yml", config.replace("  orders:", "  q:\n    backoff: 20ms"));
        shop.write(file, block(kind));
        server.ask("RPUSH orders 17 nonsense 18");
        let _runner = shop.start();
        shop.counts([0, 0, 1]);
        let mut shipped = shop.lines("shipped.txt", 2);
        shipped.sort();
        assert_eq!(shipped, ["17", "18"], "{kind}");
        assert_eq!(shop.dead_letters(), "nonsense\n");
    }
}

#[test]
fn the_commands_print_what_is_shown() {
    let shop = Shop::new("local", "", "true");
    for exchange in block("console").strip_prefix("$ ").unwrap().split("\n$ ") {
        let (typed, shown) = exchange.split_once('\n').unwrap_or((exchange, ""));
        let script = format!("PATH=${{0%/*}}:$PATH; {typed}");
        let output = crate::support::Output::of(&mut shop.wrapped(&["sh", "-c", &script], &[]));
        assert_eq!((output.code, output.stdout.trim_end()), (0, shown.trim_end()), "{typed}");
    }
    assert_eq!(shop.job("mail")["queue"]["waiting"], 3);
}
