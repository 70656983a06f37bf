//! Queues: what holds for every source, and what is particular to each.

mod chaos;
mod delivery;
mod dir;
mod docs;
mod lines;
mod local;
mod redis;
mod server;

use std::fs::File;
use std::ops::Deref;

use serde_json::Value;

use crate::support::{Output, Site};
use server::Redis;

/// The start of a `feed: once` handler that notes its message in `seen`.
const NOTE: &str = "m=$(cat); echo $m >> seen";
/// Shell that waits until the test creates `go`.
const AWAIT_GO: &str = "until [ -e go ]; do sleep 0.02; done";

/// A config whose job `q` has a queue.
struct Shop {
    site: Site,
    _server: Option<Redis>,
}

impl Deref for Shop {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Shop {
    /// `keys` are further lines of the job, parted by commas. Failures wait only a moment.
    fn new(address: &str, keys: &str, handler: &str) -> Self {
        let list = if address.starts_with("redis") { "list: work" } else { "" };
        let backoff = if keys.contains("backoff") { "" } else { "backoff: 20ms" };
        let mut config = format!("jobs:\n  q:\n    queue: '{address}'\n");
        for line in [list, backoff].into_iter().chain(keys.split(", ")) {
            config += &format!("    {line}\n");
        }
        config += &format!("    run: |\n      {handler}\n");
        Self { site: Site::new(&config), _server: None }
    }

    fn with_setting(self, line: &str) -> Self {
        self.write("rota.yml", format!("{line}\n{}", self.read("rota.yml")));
        self
    }

    #[track_caller]
    fn push(&self, lines: &str) {
        let output = self.push_input(&["--lines"], lines.replace(' ', "\n").as_bytes());
        assert_eq!(output.code, 0, "{output:?}");
    }

    fn push_input(&self, flags: &[&str], input: &[u8]) -> Output {
        self.write("input", input);
        let mut command = self.command(&[&["push", "q"], flags].concat());
        Output::of(command.stdin(File::open(self.path("input")).unwrap()))
    }

    /// Waits for these numbers of waiting, held and dead messages, and returns the job's status.
    #[track_caller]
    fn counts(&self, wanted: [u64; 3]) -> Value {
        self.job_when("q", |job| {
            ["waiting", "held", "dead"].map(|name| job["queue"][name].as_u64()) == wanted.map(Some)
        })
    }

    #[track_caller]
    fn pid_in(&self, name: &str) -> u32 {
        self.lines(name, 1).last().unwrap().parse().unwrap()
    }

    /// Waits for `count` messages in `seen`, and returns all that are there.
    #[track_caller]
    fn seen(&self, count: usize) -> String {
        self.lines("seen", count).join(" ")
    }

    fn dead_letters(&self) -> String {
        self.ok(&["dead", "q"]).stdout
    }
}

/// The same job on a local queue, a folder and Redis.
fn every_source(keys: &str, handler: &str) -> impl Iterator<Item = Shop> {
    ["local", "dir:inbox", "redis"].into_iter().map(move |source| {
        println!("on {source}");
        let server = (source == "redis").then(|| Redis::start(&[]));
        let address = server.as_ref().map_or(source.into(), Redis::address);
        Shop { _server: server, ..Shop::new(&address, keys, handler) }
    })
}

/// "1 2 ... count".
fn numbers(count: usize) -> String {
    (1..=count).map(|number| number.to_string()).collect::<Vec<_>>().join(" ")
}
