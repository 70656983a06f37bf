//! Seeded property and mutation tests of the config, `.env` and registry formats.

use fastrand::Rng;
use rota::config::{
    Command, Config, Draft, Environment, JobSpec, Key, Reader, Registry, Timing, parse,
};
use rota::text::is_hazardous;
use rota::time::Span;

#[path = "../calendar/mutation.rs"]
mod mutation;
use mutation::{mutate, mutate_text, rounds};

const CONFIG: &str = r#"interval: 2s
state_dir: var
defaults: {timeout: 1h 30m, env: {A: b}}
jobs:
  backup:
    cron: "30 2 * * mon-fri" # nightly
    run: &copy [rsync, -a, '/srv/']
    needs: [mount:/mnt/usb, clock]
    jitter: 1.5h
    env: [B=c]
  worker:
    start: always
    max_memory: 64M
    on_failure: *copy
    run: |
      echo "a"
  mail:
    queue: redis://u:p@h:1/2
    list: l
    run: ./send
"#;

const TOKENS: &[&str] = &[
    "",
    " ",
    "  ",
    "\t",
    "\n",
    "\r",
    "\r\n",
    "\n  ",
    "\n    ",
    ":",
    ": ",
    "- ",
    "? ",
    ",",
    "[",
    "]",
    "{",
    "}",
    "\"",
    "'",
    "\\",
    "#",
    " #",
    "&",
    "&a ",
    "*a",
    "*copy",
    "!",
    "!!",
    "|",
    ">",
    "|2-",
    "%",
    "%TAG ",
    "@",
    "`",
    "---\n",
    "...\n",
    "<<",
    "~",
    "=",
    "$",
    "${",
    "-",
    ".",
    "/",
    "0",
    "007",
    "1e9",
    "99999999999999999999",
    "no",
    "null",
    "none",
    "a",
    "y",
    "ms",
    "é",
    "\u{a0}",
    "\u{85}",
    "\u{feff}",
    "\u{2028}",
    "\u{ffff}",
    "😀",
    "\x1b",
    "\x7f",
    "export ",
    "\\u",
    "\\x",
];

fn awkward_text(rng: &mut Rng) -> String {
    (0..rng.usize(..6)).map(|_| *rng.choice(TOKENS).unwrap()).collect()
}

#[track_caller]
fn assert_well_told(error: &rota::Error, file: &str) {
    let told = error.to_string();
    let is_sound = |line: &str| line.starts_with(file) && !line.contains(is_hazardous);
    assert!(!told.is_empty() && told.split('\n').all(is_sound), "{told:?}");
}

fn registered_jobs(registry: &Registry) -> Vec<JobSpec> {
    let mut config = Config::default();
    registry.admit_to(&mut config, &mut Reader::new("", &|_| Ok(())));
    config.jobs
}

#[test]
fn a_damaged_config_is_taken_or_refused_in_good_order() {
    let mut taken = 0;
    for seed in 0..rounds(3000) {
        let mut rng = Rng::with_seed(seed);
        let bytes = mutate(&mut rng, CONFIG.as_bytes(), TOKENS);
        let salvaged = Config::salvage(&bytes);
        match Config::read(&bytes, None, Reader::new("rota.yml", &|_| Ok(()))) {
            Ok(config) => {
                taken += 1;
                assert_eq!(salvaged.state_dir, config.state_dir, "seed {seed}");
                for job in config.jobs {
                    assert!(job.effective().any(|(key, _)| key == Key::Run), "seed {seed}");
                    let offset = job.jitter_offset(rng.u32(..));
                    assert!(offset >= Span::ZERO && offset <= job.jitter().unwrap_or_default());
                }
            }
            Err(error) => assert_well_told(&error, "rota.yml:"),
        }
    }
    assert!(taken > 100, "the mutations are too harsh to reach the later checks");
}

#[test]
fn any_value_of_any_key_is_taken_or_refused() {
    let values =
        ["1h 30m", "0.5", "64MiB", "-20", "true", "mount:/a", "A=b", "always", "@reboot", "dir:a"];
    let timings = [(Key::Cron, "@daily"), (Key::Queue, "local"), (Key::Start, "always")];
    for seed in 0..rounds(3000) {
        let mut rng = Rng::with_seed(seed);
        let (key, (timing, when)) = (*rng.choice(Key::ALL).unwrap(), rng.choice(timings).unwrap());
        let mut draft = Draft::new("a");
        draft.set(Key::Run, "ls");
        if !key.is_timing() {
            draft.set(timing, when);
        }
        draft.set(key, &mutate_text(&mut rng, &values, TOKENS));
        let reread = parse(&format!("jobs:\n{draft}")).map(|mut config| config.jobs.remove(0));
        assert_eq!(built(&draft).ok(), reread.ok(), "seed {seed}:\n{draft}");
    }
}

#[test]
fn any_text_survives_the_registry() {
    for seed in 0..rounds(3000) {
        let mut rng = Rng::with_seed(seed);
        let [name, word, input, value] = [(); 4].map(|()| awkward_text(&mut rng));
        let mut draft = Draft::new(&name);
        if draft_with_run(&draft).is_err() {
            draft = Draft::new("a");
        }
        draft.set_command(Key::Run, &["ls", &word]);
        draft.set(Key::Stdin, &input);
        draft.set(Key::Env, &format!("A={value}"));
        let name = draft.name().to_owned();
        let text = Registry { jobs: vec![draft] }.to_string();
        let reread = Registry::read("registry", text.as_bytes());
        let reread = reread.unwrap_or_else(|error| panic!("seed {seed}: {error}\n{text}"));
        let job = registered_jobs(&reread).remove(0);
        let Command::Exec(words) = job.run() else { panic!("seed {seed}: not a list") };
        assert_eq!((job.name(), words.last(), job.stdin()), (&*name, Some(&*word), Some(&*input)));
        assert_eq!(job.env().collect::<Vec<_>>(), [format!("A={value}")], "seed {seed}");
    }
}

/// In a config with no defaults.
fn built(draft: &Draft) -> Result<JobSpec, rota::Error> {
    draft.build(Config::default(), &|_| Ok(())).map(|(job, _)| job)
}

fn draft_with_run(draft: &Draft) -> Result<JobSpec, rota::Error> {
    let mut draft = draft.clone();
    draft.set(Key::Run, "ls");
    built(&draft)
}

#[test]
fn rewriting_a_damaged_registry_changes_no_job() {
    for seed in 0..rounds(3000) {
        let bytes =
            mutate(&mut Rng::with_seed(seed), include_bytes!("../data/registry-v1.yml"), TOKENS);
        match Registry::read("registry", &bytes) {
            Ok(registry) => {
                let reread = Registry::read("registry", registry.to_string().as_bytes());
                let reread = reread.unwrap_or_else(|error| panic!("seed {seed}: {error}"));
                let (before, after) = (registered_jobs(&registry), registered_jobs(&reread));
                assert_eq!(before, after, "seed {seed}:\n{registry}");
            }
            Err(error) => assert_well_told(&error, "registry:"),
        }
    }
}

#[test]
fn a_damaged_dotenv_never_shows_its_text() {
    let sample = b"[zzz]\nexport A = zzz # zzz\nB=\"zzz\\n\nzzz\"\nC='zzz'\nROTA_INTERVAL=5\n";
    for seed in 0..rounds(3000) {
        let read = Environment::parse(".env", &mutate(&mut Rng::with_seed(seed), sample, TOKENS));
        let interval = read.and_then(|env| {
            for (name, value) in env.entries().map(|entry| entry.split_once('=').unwrap()) {
                assert_eq!(env.get(name), Some(value), "seed {seed}");
            }
            env.interval(&|_| None)
        });
        assert!(!interval.is_err_and(|error| error.to_string().contains("zz")), "seed {seed}");
    }
}

#[test]
fn an_embedded_job_runs_a_function() {
    let mut draft = Draft::with_keys("a", &[("every", "1h"), ("max-age", "1")]).unwrap();
    draft.set_function(Key::Run, 7);
    assert!(built(&draft).unwrap_err().to_string().contains("`max_age` is only for"));

    let mut draft = Draft::with_keys("a", &[("every", "1h")]).unwrap();
    draft.set_function(Key::Run, 7);
    let job = built(&draft).unwrap();
    assert!(job.run() == Command::Function(7) && job.timing() == Timing::Every(Span::HOUR));
}
