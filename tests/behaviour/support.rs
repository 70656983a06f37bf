//! A scratch folder with a config in it, the commands, and a runner whose log can be awaited.

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub const ROTA: &str = env!("CARGO_BIN_EXE_rota");

/// Bounds a wait for something that should already be on its way; never a measure of speed.
pub const PATIENCE: Duration = Duration::from_secs(60);

/// A shell loop that holds a job until the test writes the file `go`.
pub const UNTIL_GO: &str = "until [ -e go ] || [ ! -e rota.yml ]; do sleep 0.02; done";

/// Polls for a state that sends no event.
#[track_caller]
pub fn eventually<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// Sends a signal, named as `kill` names it.
#[track_caller]
pub fn signal(pid: u32, name: &str) {
    let sent = Command::new("sh").arg("-c").arg(format!("kill -{name} {pid}")).status().unwrap();
    assert!(sent.success(), "no process {pid} to send {name} to");
}

/// A zombie does not count.
pub fn is_alive(pid: u32) -> bool {
    fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|stat| !stat.contains(") Z "))
}

#[track_caller]
pub fn ends(pid: u32) {
    eventually(&format!("process {pid} to end"), || (!is_alive(pid)).then_some(()));
}

pub fn chmod(path: &Path, mode: u32) {
    fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
}

/// The language and the text of each code block on a page of the manual.
pub fn code_blocks(page: &str) -> impl Iterator<Item = (&str, &str)> {
    page.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap())
}

/// From a job's status.
pub fn pids(job: &Value) -> Vec<u32> {
    job["pids"].as_array().unwrap().iter().map(|pid| pid.as_u64().unwrap() as u32).collect()
}

#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Output {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        Self {
            code: output.status.code().unwrap_or(-1),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }
}

pub struct Site {
    folder: TempDir,
}

impl Site {
    /// On the build's disk, since `/tmp` may be RAM, where state counts as unsaved.
    pub fn empty() -> Self {
        Self::under(Path::new(env!("CARGO_TARGET_TMPDIR")))
    }

    pub fn under(parent: &Path) -> Self {
        Self { folder: tempfile::tempdir_in(parent).unwrap() }
    }

    pub fn new(config: &str) -> Self {
        let site = Self::empty();
        site.write("rota.yml", config);
        site
    }

    pub fn dir(&self) -> &Path {
        self.folder.path()
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    /// Empty if the file is not there.
    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// Waits until a file has at least `count` whole lines, and returns all it has.
    #[track_caller]
    pub fn lines(&self, name: &str, count: usize) -> Vec<String> {
        eventually(&format!("{count} lines in {name}"), || {
            let text = self.read(name);
            let complete = text.ends_with('\n') && text.lines().count() >= count;
            complete.then(|| text.lines().map(String::from).collect())
        })
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        self.wrapped(&[], arguments)
    }

    /// A command run through another, such as `unshare`.
    pub fn wrapped(&self, wrapper: &[&str], arguments: &[&str]) -> Command {
        self.program(&[wrapper, &[ROTA], arguments].concat())
    }

    fn program(&self, words: &[&str]) -> Command {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).current_dir(self.dir()).stdin(Stdio::null()).env("TZ", "UTC");
        for name in ["ROTA_CONFIG", "ROTA_INTERVAL", "TINA4_SERVICE_TIME", "NOTIFY_SOCKET"] {
            command.env_remove(name);
        }
        command
    }

    pub fn rota(&self, arguments: &[&str]) -> Output {
        Output::of(&mut self.command(arguments))
    }

    /// Runs a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &[&str]) -> Output {
        let output = self.rota(arguments);
        assert_eq!(output.code, 0, "rota {arguments:?}: {output:?}");
        output
    }

    #[track_caller]
    pub fn status(&self) -> Value {
        self.rota(&["status", "--json"]).json()
    }

    /// One job's entry in `status --json`.
    #[track_caller]
    pub fn job(&self, name: &str) -> Value {
        self.rota(&["status", name, "--json"]).json()["jobs"][0].clone()
    }

    /// Waits until a job's status satisfies `wanted`, and returns it.
    #[track_caller]
    pub fn job_when(&self, name: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("the status of {name}"), || Some(self.job(name)).filter(&wanted))
    }

    /// Starts `rota run` and waits until it is ready.
    #[track_caller]
    pub fn start(&self) -> Runner {
        Runner::start(&mut self.command(&["run"]))
    }
}

impl Drop for Site {
    fn drop(&mut self) {
        let dir = self.dir().canonicalize().unwrap_or_default();
        for folder in ["", "current", "releases/1", "releases/2"] {
            let name = rota::site::run_dir::name(&dir.join(folder).join("rota.yml"));
            for parent in ["/run", "/run/lock", "/dev/shm"] {
                let _ = fs::remove_dir_all(Path::new(parent).join(&name));
            }
        }
    }
}

/// Ids that no other test, and no real user, has.
pub struct Account {
    pub user: u32,
    pub group: u32,
}

impl Account {
    pub fn unlisted() -> Self {
        let id = fastrand::u32(1_000_000..2_000_000);
        Self { user: id, group: id }
    }

    /// A config that this account owns, with a copy of the binary, where everyone can reach them.
    pub fn site(&self, config: &str) -> Site {
        let site = Site::under(Path::new("/var/tmp"));
        site.write("rota.yml", config);
        // By another process: a file that this one has open for writing cannot be executed.
        assert!(site.program(&["cp", ROTA, "rota"]).status().unwrap().success());
        chmod(site.dir(), 0o755);
        for path in [site.dir(), &site.path("rota.yml")] {
            chown(path, Some(self.user), Some(self.group)).expect("these tests need root");
        }
        site
    }

    pub fn rota(&self, site: &Site, wrapper: &[&str], arguments: &[&str]) -> Command {
        let (user, group) = (format!("--reuid={}", self.user), format!("--regid={}", self.group));
        site.program(
            &[&["setpriv", &user, &group, "--clear-groups"], wrapper, &["./rota"], arguments]
                .concat(),
        )
    }
}

pub struct Runner {
    child: Child,
    lines: Receiver<String>,
    /// Every log line that a wait has passed over or matched.
    pub seen: Vec<String>,
}

impl Runner {
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
        let log = BufReader::new(child.stderr.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            log.lines().map_while(Result::ok).try_for_each(|l| sender.send(l))
        });
        let mut runner = Self { child, lines, seen: Vec::new() };
        runner.expect("rota: running");
        runner
    }

    /// With its log going elsewhere, and no wait.
    pub fn spawn(command: &mut Command) -> Self {
        Self { child: command.spawn().unwrap(), lines: channel().1, seen: Vec::new() }
    }

    /// With its log going to `log`; waits until it answers.
    pub fn start_unheard(site: &Site, log: Stdio) -> Self {
        let runner = Self::spawn(site.command(&["run"]).stderr(log));
        eventually("the runner to answer", || (site.rota(&["status"]).code == 0).then_some(()));
        runner
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Waits for the next log line that contains `text`, and returns it.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.lines.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
                Ok(line) => {
                    self.seen.push(line.clone());
                    if line.contains(text) {
                        return line;
                    }
                }
                Err(error) => panic!("no {text:?} in the log ({error}):\n{}", self.seen.join("\n")),
            }
        }
    }

    /// How many of the lines in `seen` contain `text`.
    pub fn count(&self, text: &str) -> usize {
        self.seen.iter().filter(|line| line.contains(text)).count()
    }

    /// Waits for the runner to exit by itself, and moves the rest of its log to `seen`.
    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        let status = eventually("the runner to exit", || self.child.try_wait().unwrap());
        while let Ok(line) = self.lines.recv_timeout(PATIENCE) {
            self.seen.push(line);
        }
        status
    }

    /// SIGTERM, and a clean exit.
    #[track_caller]
    pub fn stop(&mut self) {
        signal(self.pid(), "TERM");
        assert!(self.wait().success(), "{}", self.seen.join("\n"));
    }

    /// SIGKILL: the jobs live on.
    pub fn kill(&mut self) {
        self.child.kill().unwrap();
        self.child.wait().unwrap();
    }
}

impl Drop for Runner {
    /// A second SIGINT makes the runner kill its jobs, so that a test leaves none behind.
    fn drop(&mut self) {
        let deadline = Instant::now() + PATIENCE;
        while self.child.try_wait().is_ok_and(|exit| exit.is_none()) && Instant::now() < deadline {
            signal(self.pid(), "INT");
            std::thread::sleep(Duration::from_millis(20));
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
