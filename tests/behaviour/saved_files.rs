//! Files as editors save them mean what a clean file means.

use rota::config::Environment;

use crate::support::Site;

fn as_saved(clean: &str) -> Vec<String> {
    vec![
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        format!("\u{feff}{}", clean.replace('\n', "\r\n").trim_end()),
        clean.trim_end().into(),
        format!("\n\n# title\n{clean}\n  \n\n"),
    ]
}

#[test]
fn a_config_reads_the_same_however_it_is_saved() {
    let clean = "jobs:\n  a:\n    run: |\n      echo é\n      echo two\n    start: manual\n  \
                 b:\n    cron: \"0 0 29 2 *\" # leap\n    run: [ls, -l]\n";
    let jobs = |config: &str| Site::new(config).ok(&["check", "--json"]).json()["jobs"].take();
    let expected = jobs(clean);
    assert_eq!(expected[0]["run"], "echo é\necho two\n");
    let mut saved = as_saved(clean);
    saved.extend([
        format!("---\n{clean}...\n"),
        format!("{clean}---\n"),
        clean.replace("  ", "    "),
    ]);
    saved.push(clean.replace(":\n", ": \t\n").replace("manual", "manual  "));
    for config in saved {
        assert_eq!(jobs(&config), expected, "{config:?}");
    }
}

#[test]
fn dotenv_reads_as_php_projects_write_it() {
    let clean = r#"[Project Settings]
; as in an ini file
VERSION=1.0.0
APP_NAME=My Little Shop
export EXPORTED = spaced
PASSWORD=pa$$w0rd#1${X}
COLOUR=#fff
COMMENTED=value # why
EMPTY=
BLANK= # nothing
LONE_NAME
SINGLE='a "b" \n # c'
DOUBLE="a \"b\" \\ \$ \d # c\nline" # why
KEY="-----BEGIN-----
abc=
-----END-----"
LIST=[DEBUG_ALL]
QUERY=a=b&c=d
database.default.hostname = localhost
VERSION=2
"#;
    let expected = [
        "APP_NAME=My Little Shop",
        "EXPORTED=spaced",
        "PASSWORD=pa$$w0rd#1${X}",
        "COLOUR=#fff",
        "COMMENTED=value",
        "EMPTY=",
        "BLANK=",
        r#"SINGLE=a "b" \n # c"#,
        "DOUBLE=a \"b\" \\ $ \\d # c\nline",
        "KEY=-----BEGIN-----\nabc=\n-----END-----",
        "LIST=[DEBUG_ALL]",
        "QUERY=a=b&c=d",
        "database.default.hostname=localhost",
        "VERSION=2",
    ];
    for text in as_saved(clean).iter().map(String::as_str).chain([clean]) {
        let env = Environment::parse(".env", text.as_bytes()).unwrap();
        assert_eq!(env.entries().collect::<Vec<_>>(), expected, "{text:?}");
    }
}

#[test]
fn a_broken_dotenv_gives_its_lines() {
    let text = b"A=\"two\nlines\"\njust words\nB='x' y\nC=\"open\n";
    let told = Environment::parse(".env", text).err().unwrap().to_string();
    let places: Vec<&str> = told.lines().map(|line| line.split(' ').next().unwrap()).collect();
    assert_eq!(places, [".env:3:", ".env:4:", ".env:5:"]);
}

#[test]
fn a_python_environment_named_dotenv_is_ignored() {
    let site = Site::new("jobs: {}");
    site.write(".env/pyvenv.cfg", "home = /usr/bin");
    site.ok(&["check"]);
}
