//! Servers of the tests' own, on loopback.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use crate::support::{Output, Site, eventually};

/// No port is given twice, so a worker whose server is down never reaches another test's.
fn next_port() -> u16 {
    static GIVEN: AtomicU32 = AtomicU32::new(0);
    let offset =
        std::process::id().wrapping_mul(997) % 10_000 + GIVEN.fetch_add(1, Ordering::Relaxed);
    // Below the kernel's own range, as is a cluster's second port, 10,000 higher.
    12_000 + (offset % 10_000) as u16
}

pub struct Redis {
    pub port: u16,
    process: Child,
    options: Vec<String>,
    folder: Site,
}

impl Redis {
    pub fn start(options: &[&str]) -> Self {
        let options: Vec<String> = options.iter().map(|&option| option.into()).collect();
        // A socket's path must be short.
        let folder = Site::under("/var/tmp".as_ref());
        // Another program may take the port between our finding it and the server's binding it.
        let (port, process) = eventually("a free port", || {
            let port = next_port();
            TcpListener::bind(("127.0.0.1", port)).ok()?;
            Self::launch(&folder, port, &options).map(|process| (port, process))
        });
        Self { port, process, options, folder }
    }

    fn launch(folder: &Site, port: u16, options: &[String]) -> Option<Child> {
        folder.write("log", "");
        let mut process = Command::new("redis-server")
            .args(["--bind", "127.0.0.1", "--port", &port.to_string(), "--save", ""])
            .args(["--logfile", "log", "--unixsocket", "socket"])
            .args(options)
            .current_dir(folder.dir())
            .stdin(Stdio::null())
            .spawn()
            .expect("scripts/setup installs redis-server");
        let is_up = eventually("Redis to start", || match process.try_wait().unwrap() {
            Some(_) => Some(false),
            None => folder.read("log").contains("eady to accept").then_some(true),
        });
        is_up.then_some(process)
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill();
        self.process.wait().unwrap();
    }

    pub fn start_again(&mut self) {
        self.process =
            eventually("the port", || Self::launch(&self.folder, self.port, &self.options));
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn address(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn socket(&self) -> PathBuf {
        self.folder.path("socket")
    }

    /// The words are parted by spaces.
    pub fn ask(&self, words: &str) -> String {
        self.ask_words(&words.split(' ').collect::<Vec<_>>())
    }

    pub fn ask_words(&self, words: &[&str]) -> String {
        let mut client = Command::new("redis-cli");
        Output::of(client.arg("-s").arg(self.socket()).args(words)).stdout.trim_end().into()
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A server that answers every request with the same bytes. Returns its address, and a channel
/// that tells of each connection.
pub fn impostor(reply: Vec<u8>) -> (String, Receiver<()>) {
    listen(move |mut client| {
        while client.read(&mut [0; 65536]).is_ok_and(|count| count > 0) {
            let _ = client.write_all(&reply);
        }
    })
}

/// The address of a server that sends a long reply a byte at a time.
pub fn dripping() -> String {
    let serve = |mut client: TcpStream| {
        let _ = client.write_all(b"$1000000\r\n");
        while client.write_all(b"x").is_ok() {
            std::thread::sleep(Duration::from_millis(50));
        }
    };
    listen(serve).0
}

fn listen(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> (String, Receiver<()>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("redis://{}", listener.local_addr().unwrap());
    let (sender, connections) = channel();
    std::thread::spawn(move || {
        for client in listener.incoming().map_while(Result::ok) {
            let _ = sender.send(());
            let serve = serve.clone();
            std::thread::spawn(move || serve(client));
        }
    });
    (address, connections)
}
