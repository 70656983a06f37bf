//! The value of a job's `queue` key. No message from here holds any part of an address,
//! since a mistyped one may have its password anywhere.

use std::fmt::{self, Display};

const DEFAULT_PORT: u16 = 6379;
const TCP_SCHEME: &str = "redis://";
const UNIX_SCHEME: &str = "redis+unix://";

/// Finds a variable in `.env` or the environment.
pub type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

#[cfg_attr(test, derive(Debug, PartialEq))]
pub enum Address {
    Local,
    /// As written, so perhaps relative to the config's folder.
    Dir(String),
    Redis(Server),
}

#[cfg_attr(test, derive(Debug, PartialEq))]
pub struct Server {
    pub endpoint: Endpoint,
    pub login: Option<Login>,
    pub database: u32,
}

#[cfg_attr(test, derive(Debug, PartialEq))]
pub enum Endpoint {
    Tcp { host: String, port: u16 },
    Unix(String),
}

#[cfg_attr(test, derive(Debug, PartialEq))]
pub struct Login {
    /// Empty for the default user.
    pub user: Vec<u8>,
    pub password: Vec<u8>,
}

/// What can be told of an address before its variables are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Local,
    Dir,
    Redis,
    /// It starts with `${`, so it may be any of the others.
    Variable,
}

/// Validates as much as does not depend on variables, which only the runner may have.
pub fn check(written: &str) -> Result<Kind, String> {
    let kind = kind_of(written)?;
    if written.contains("${") {
        expand(written, &|_| Some(String::new()), false)?;
    } else {
        parse(written, &|_| None)?;
    }
    Ok(kind)
}

/// A variable that stands for the user or the password is taken byte for byte; `%40` and the
/// like are decoded only where they are part of a URL.
pub fn parse(written: &str, lookup: Lookup<'_>) -> Result<Address, String> {
    let (scheme, written_login, place) = split(written);
    let expanded = format!("{scheme}{}", expand_text(place, lookup)?);
    let (scheme, expanded_login, place) = split(&expanded);
    let login = match (written_login, expanded_login) {
        (Some(login), _) => Some(parse_login(login, &|part| expand(part, lookup, true))?),
        (None, Some(login)) => Some(parse_login(login, &|part| Ok(percent_decode(part)))?),
        (None, None) => None,
    };
    // `redis://:${PASSWORD}@host` also serves a server that has none.
    let login = login.filter(|login| !(login.user.is_empty() && login.password.is_empty()));
    match kind_of(&expanded)? {
        Kind::Local => Ok(Address::Local),
        Kind::Dir => match expanded.strip_prefix("dir:") {
            Some("") | None => Err("`dir:` needs a folder, as in `dir:/var/spool/uploads`".into()),
            Some(path) => Ok(Address::Dir(path.into())),
        },
        Kind::Redis => {
            let (endpoint, database) =
                if scheme == UNIX_SCHEME { parse_unix(place)? } else { parse_tcp(place)? };
            Ok(Address::Redis(Server { endpoint, login, database }))
        }
        Kind::Variable => Err("a variable in the queue address holds another variable".into()),
    }
}

/// Shows an address as written, with `***` for its password.
pub struct WithoutPassword<'a>(pub &'a str);

impl Display for WithoutPassword<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (scheme, login, place) = match self.0.rsplit_once('@') {
            // The scheme, or more, comes from a variable.
            Some((before, place)) if before.starts_with("${") => {
                let login = before.find("://").map_or(0, |scheme| scheme + "://".len());
                let (scheme, login) = before.split_at(login);
                (scheme, Some(login), place)
            }
            _ => split(self.0),
        };
        out.write_str(scheme)?;
        match login.map(split_login) {
            Some(("", _)) => out.write_str(":***@")?,
            Some((user, _)) => write!(out, "{user}:***@")?,
            None => {}
        }
        out.write_str(place)
    }
}

fn kind_of(address: &str) -> Result<Kind, String> {
    let problem = match address.split_once(':').map(|(scheme, _)| scheme) {
        _ if address == "local" => return Ok(Kind::Local),
        _ if address.starts_with("${") => return Ok(Kind::Variable),
        _ if !split(address).0.is_empty() => return Ok(Kind::Redis),
        Some("dir") => return Ok(Kind::Dir),
        Some("rediss" | "valkeys") => {
            "rota does not speak TLS: reach the server through a tunnel (stunnel, WireGuard, ssh) \
             and use redis://"
        }
        _ => "a queue is `local`, `dir:PATH`, `redis://HOST` or `redis+unix:///PATH`",
    };
    Err(problem.into())
}

/// The scheme (empty unless it is one of Redis's), the login and the rest.
fn split(address: &str) -> (&str, Option<&str>, &str) {
    let (scheme, rest, at) = if let Some(rest) = address.strip_prefix(TCP_SCHEME) {
        (TCP_SCHEME, rest, rest.rfind('@'))
    } else if let Some(rest) = address.strip_prefix(UNIX_SCHEME) {
        // A socket's path may hold an `@` of its own.
        let at = rest.rfind("@/").or_else(|| rest.rfind('@'));
        (UNIX_SCHEME, rest, at.filter(|_| !rest.starts_with('/')))
    } else {
        ("", address, None)
    };
    match at.and_then(|at| rest.get(..at).zip(rest.get(at + 1..))) {
        Some((login, place)) => (scheme, Some(login), place),
        None => (scheme, None, rest),
    }
}

/// A lone word is the password, as it is to redis-cli.
fn split_login(login: &str) -> (&str, &str) {
    login.split_once(':').unwrap_or(("", login))
}

fn parse_login(
    login: &str,
    decode: &dyn Fn(&str) -> Result<Vec<u8>, String>,
) -> Result<Login, String> {
    let (user, password) = split_login(login);
    Ok(Login { user: decode(user)?, password: decode(password)? })
}

fn parse_tcp(place: &str) -> Result<(Endpoint, u32), String> {
    if place.contains('?') {
        return Err("a redis:// address takes no `?` options: \
                    write redis://USER:PASSWORD@HOST:PORT/DB"
            .into());
    }
    let (authority, database) = place.split_once('/').unwrap_or((place, ""));
    let (host, port) = match authority.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((host, rest)) => (host, rest.strip_prefix(':').unwrap_or(rest)),
        None => authority.split_once(':').unwrap_or((authority, "")),
    };
    let is_host_byte = |byte: u8| byte.is_ascii_alphanumeric() || b"-._:%".contains(&byte);
    if host.is_empty() || !host.bytes().all(is_host_byte) {
        return Err("the Redis address needs one host, as in redis://127.0.0.1".into());
    }
    let port = match port {
        "" => DEFAULT_PORT,
        digits => (digits.parse().ok().filter(|&port| port != 0))
            .ok_or("the Redis port must be a number from 1 to 65535")?,
    };
    Ok((Endpoint::Tcp { host: host.into(), port }, parse_database(database)?))
}

fn parse_unix(place: &str) -> Result<(Endpoint, u32), String> {
    let (path, database) = place.split_once("?db=").unwrap_or((place, ""));
    if !path.starts_with('/') || path.contains('?') {
        return Err("write a Redis socket as redis+unix://USER:PASSWORD@/PATH?db=N, \
                    where only the path is needed"
            .into());
    }
    Ok((Endpoint::Unix(path.into()), parse_database(database)?))
}

fn parse_database(digits: &str) -> Result<u32, String> {
    match digits {
        "" => Ok(0),
        _ => digits.parse().map_err(|_| {
            "the Redis database must be a number; the list's name goes in `list`".into()
        }),
    }
}

fn expand_text(text: &str, lookup: Lookup<'_>) -> Result<String, String> {
    Ok(String::from_utf8_lossy(&expand(text, lookup, false)?).into_owned())
}

fn expand(text: &str, lookup: Lookup<'_>, decode_literals: bool) -> Result<Vec<u8>, String> {
    let literal = |part: &str| if decode_literals { percent_decode(part) } else { part.into() };
    let is_name = |name: &str| {
        !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    let mut expanded = Vec::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${") {
        let (name, after) = (after.split_once('}').filter(|(name, _)| is_name(name)))
            .ok_or("write a variable in the queue address as ${NAME}")?;
        let value = lookup(name).ok_or_else(|| {
            format!("the queue address needs {name}: set it in .env or the environment")
        })?;
        expanded.extend_from_slice(&literal(before));
        expanded.extend_from_slice(value.as_bytes());
        rest = after;
    }
    expanded.extend_from_slice(&literal(rest));
    Ok(expanded)
}

/// A `%` that starts no escape stands for itself.
fn percent_decode(text: &str) -> Vec<u8> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let mut decoded = Vec::new();
    let mut rest = text.as_bytes();
    while let [first, after @ ..] = rest {
        rest = after;
        if let (b'%', [high, low, after @ ..]) = (first, after)
            && let Some((high, low)) = digit(high).zip(digit(low))
        {
            decoded.push((high * 16 + low) as u8);
            rest = after;
        } else {
            decoded.push(*first);
        }
    }
    decoded
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lookup(name: &str) -> Option<String> {
        let value = match name {
            "AWKWARD" => "p@ss:/w%40rd?${X}",
            "URL" => "redis://app:s%40cret@cache:7000/3",
            "PLACE" => "cache:7000",
            "EMPTY" => "",
            _ => return None,
        };
        Some(value.into())
    }

    fn redis(endpoint: Endpoint, login: Option<(&str, &str)>, database: u32) -> Address {
        let login =
            login.map(|(user, password)| Login { user: user.into(), password: password.into() });
        Address::Redis(Server { endpoint, login, database })
    }

    #[test]
    fn reads_every_form() {
        let tcp = |host: &str, port| Endpoint::Tcp { host: host.into(), port };
        let unix = |path: &str| Endpoint::Unix(path.into());
        for (written, expected) in [
            ("local", Address::Local),
            ("dir:in/${PLACE}", Address::Dir("in/cache:7000".into())),
            ("redis://h", redis(tcp("h", 6379), None, 0)),
            ("redis://[::1]:7/2", redis(tcp("::1", 7), None, 2)),
            ("redis://word@h/", redis(tcp("h", 6379), Some(("", "word")), 0)),
            ("redis://u:a@b/%2f%zz@h", redis(tcp("h", 6379), Some(("u", "a@b//%zz")), 0)),
            ("redis://:${EMPTY}@h", redis(tcp("h", 6379), None, 0)),
            (
                "redis://:${AWKWARD}@${PLACE}",
                redis(tcp("cache", 7000), Some(("", "p@ss:/w%40rd?${X}")), 0),
            ),
            ("${URL}", redis(tcp("cache", 7000), Some(("app", "s@cret")), 3)),
            ("redis+unix:///run/r@1.sock", redis(unix("/run/r@1.sock"), None, 0)),
            ("redis+unix://u:p@/r@1?db=4", redis(unix("/r@1"), Some(("u", "p")), 4)),
        ] {
            assert_eq!(parse(written, &lookup), Ok(expected), "{written}");
            assert!(check(written).is_ok(), "{written}");
        }
    }

    #[test]
    fn refusals_name_the_cause_and_never_the_password() {
        for (written, cause) in [
            ("rediss://:hunter2@h", "TLS"),
            ("http://:hunter2@h", "a queue is"),
            ("redis://:hunter2", "host"),
            ("redis://u:hunter2", "port"),
            ("redis://a,b", "one host"),
            ("redis://h/hunter2", "`list`"),
            ("redis://h?password=hunter2", "options"),
            ("redis+unix:///s?pass=hunter2", "socket"),
            ("redis://:${hunter2@h", "${NAME}"),
            ("redis://:${UNSET}@h", "UNSET"),
            ("dir:", "folder"),
        ] {
            let problem = parse(written, &lookup).unwrap_err();
            assert!(problem.contains(cause) && !problem.contains("hunter2"), "{problem}");
        }
    }

    #[test]
    fn no_password_is_shown() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let noise: String = (0..random.usize(..8))
                .filter_map(|_| random.choice(['@', ':', '/', '%', '$', '{', '}', '?', 'é', '4']))
                .collect();
            for (scheme, place) in [(TCP_SCHEME, "h/1"), (UNIX_SCHEME, "/run/s"), ("${S}://", "h")]
            {
                let written = format!("{scheme}u:{noise}hunter2@{place}");
                assert_eq!(WithoutPassword(&written).to_string(), format!("{scheme}u:***@{place}"));
                assert!(!check(&written).is_err_and(|problem| problem.contains("hunter2")));
            }
        }
    }
}
