//! Three runners share 10,000 messages while everything is killed at random.

use std::collections::BTreeSet;
use std::process::Command;

use super::server::Redis;
use super::{Shop, numbers};
use crate::support::{eventually, pids};

const MESSAGES: usize = 10_000;
/// Messages handled between one blow and the next.
const STRIDE: usize = 250;

/// Slow enough, with its occasional pause, for blows to land in the middle of batches.
const HANDLER: &str = "while read -r m; do \
    case $m in *[05]0) sleep 0.03;; esac; echo $m >> seen; echo ok; done";

/// It may have ended by itself.
fn kill(pid: u32) {
    Command::new("sh").args(["-c", &format!("kill -KILL {pid}")]).output().unwrap();
}

fn children(shop: &Shop, pid: u32) -> Vec<u32> {
    let listed = shop.read(&format!("/proc/{pid}/task/{pid}/children"));
    listed.split_whitespace().map(|child| child.parse().unwrap()).collect()
}

#[test]
fn nothing_is_lost() {
    let seed = std::env::var("SEED").map_or(1, |seed| seed.parse().unwrap());
    let mut random = fastrand::Rng::with_seed(seed);
    let mut server = Redis::start(&["--appendonly", "yes", "--appendfsync", "always"]);
    let keys = "feed: lines, workers: 2, retries: 50";
    let shops = [(); 3].map(|()| Shop::new(&server.address(), keys, HANDLER));
    let mut runners = shops.each_ref().map(|shop| shop.start());
    let handled = || shops.iter().map(|shop| shop.read("seen")).collect::<String>();

    // Fed in steps, so that every blow falls on a busy fleet however fast the machine is.
    let all = numbers(MESSAGES);
    for (step, messages) in all.split(' ').collect::<Vec<_>>().chunks(STRIDE).enumerate() {
        let which = random.usize(..shops.len());
        let shop = &shops[which];
        let feeders = pids(&shop.job("q"));
        let handlers: Vec<u32> = feeders.iter().flat_map(|&pid| children(shop, pid)).collect();
        shop.push(&messages.join(" "));
        let progress = step * STRIDE + random.usize(1..STRIDE / 2);
        eventually("progress", || (handled().lines().count() >= progress).then_some(()));
        match step % 6 {
            0 => handlers.into_iter().for_each(kill),
            1 => feeders.into_iter().for_each(kill),
            2 => drop(server.ask("CLIENT KILL TYPE normal")),
            3 => {
                server.kill();
                server.start_again();
            }
            blow => {
                runners[which].kill();
                if blow == 5 {
                    feeders.into_iter().chain(handlers).for_each(kill);
                }
                runners[which] = shop.start();
            }
        }
    }

    shops[0].counts([0, 0, 0]);
    let handled = handled();
    let distinct: BTreeSet<usize> = handled.lines().map(|line| line.parse().unwrap()).collect();
    assert!(distinct.into_iter().eq(1..=MESSAGES), "seed {seed} lost a message");
    println!("{MESSAGES} messages, none lost, {} repeats", handled.lines().count() - MESSAGES);
}
