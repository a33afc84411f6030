//! What clients ask about the server and their connection. They learn of their own tenant alone.

use std::fmt::Write;
use std::time::UNIX_EPOCH;

use bytes::Bytes;
use fairgate_kvdb::limits::{DATABASES, VALUE_BYTES};
use fairgate_kvdb::{Command, Op, Reply};

use super::{Call, Translation};
use crate::admission::budget::Budget;
use crate::door::Connection;
use crate::redis::arguments::Arguments;
use crate::redis::encode::Encoder;
use crate::redis::fault::{Fault, SYNTAX, UNEXPECTED, quoted};
use crate::redis::glob::Glob;
use crate::redis::render::{Answer, Form};

/// Clients choose their commands by it.
const REDIS_VERSION: &str = "7.0.0";
const NAME_BYTES: usize = 256;
const CONFIG_PATTERNS: usize = 64;
const SECTIONS: [&str; 6] = ["Server", "Memory", "Persistence", "Replication", "Cluster", "Keyspace"];

/// What `HELLO` and `CLIENT` set.
#[derive(Default)]
pub struct Client {
    pub id: u32,
    pub name: Bytes,
    pub is_resp3: bool,
}

/// What a command that needs no store has to hand.
pub struct Local<'a> {
    pub client: &'a mut Client,
    pub budget: &'a Budget,
    pub out: Encoder<'a>,
}

pub fn ping(arguments: &Arguments, local: &mut Local) -> Answer {
    match arguments.len() {
        1 => local.out.status("PONG"),
        2 => local.out.bulk(&arguments[1]),
        _ => return Err(Fault::arity("ping")),
    }
    Ok(())
}

pub fn echo(arguments: &Arguments, local: &mut Local) -> Answer {
    local.out.bulk(&arguments[1]);
    Ok(())
}

pub fn time(_: &Arguments, local: &mut Local) -> Answer {
    let now = UNIX_EPOCH.elapsed().unwrap_or_default();
    local.out.array(2);
    local.out.bulk(now.as_secs().to_string());
    local.out.bulk(now.subsec_micros().to_string());
    Ok(())
}

fn client_name(name: &[u8]) -> Result<Bytes, Fault> {
    if name.len() > NAME_BYTES {
        Err(Fault::over_limit("the name", NAME_BYTES, "bytes"))
    } else if name.iter().all(u8::is_ascii_graphic) {
        Ok(Bytes::copy_from_slice(name))
    } else {
        Err(Fault::fixed("ERR Client names cannot contain spaces, newlines or special characters."))
    }
}

pub fn set_name(arguments: &Arguments, local: &mut Local) -> Answer {
    local.client.name = client_name(&arguments[2])?;
    local.out.ok();
    Ok(())
}

pub fn get_name(_: &Arguments, local: &mut Local) -> Answer {
    local.out.optional(Some(local.client.name.clone()).filter(|name| !name.is_empty()));
    Ok(())
}

pub fn client_id(_: &Arguments, local: &mut Local) -> Answer {
    local.out.integer(local.client.id);
    Ok(())
}

/// A library's name and version, which nothing here shows.
pub fn set_info(arguments: &Arguments, local: &mut Local) -> Answer {
    if !arguments.is(2, "lib-name") && !arguments.is(2, "lib-ver") {
        return Err(Fault::new(format!("ERR Unrecognized option '{}'", quoted(&arguments[2]))));
    }
    local.out.ok();
    Ok(())
}

fn max_bytes(budget: &Budget) -> u64 {
    budget.tenant().limits.max_kv_bytes.as_u64()
}

pub fn get_config(arguments: &Arguments, local: &mut Local) -> Answer {
    if arguments.len() > 2 + CONFIG_PATTERNS {
        return Err(Fault::over_limit("CONFIG GET", CONFIG_PATTERNS, "patterns"));
    }
    let globs = arguments.from(2).map(|pattern| Glob::new(&pattern.to_ascii_lowercase()));
    let globs = globs.collect::<Result<Vec<_>, _>>()?;
    let mut settings = vec![
        ("appendfsync", "always".into()),
        ("appendonly", "yes".into()),
        ("databases", DATABASES.to_string()),
        ("maxmemory", max_bytes(local.budget).to_string()),
        ("maxmemory-policy", "noeviction".into()),
        ("notify-keyspace-events", String::new()),
        ("proto-max-bulk-len", VALUE_BYTES.to_string()),
        ("save", String::new()),
    ];
    settings.retain(|(name, _)| globs.iter().any(|glob| glob.matches(name.as_bytes())));
    local.out.map(settings.len());
    for (name, value) in settings {
        local.out.bulk(name);
        local.out.bulk(value);
    }
    Ok(())
}

/// Asks the store for the size of each database, if that is wanted.
pub fn info(call: &Call) -> Translation {
    let names = |name| (1..call.len()).any(|at| call.is(at, name));
    let wants_all = call.len() == 1 || ["all", "default", "everything"].into_iter().any(names);
    let wanted = SECTIONS.map(|section| wants_all || names(section));
    let [.., wants_sizes] = wanted;
    let ops = (0..DATABASES).filter(|_| wants_sizes).map(|db| Op { db, command: Command::Size }).collect();
    Ok((Command::Atomic { guards: Vec::new(), ops }, Form::Info(wanted)))
}

pub fn render_info(wanted: [bool; SECTIONS.len()], reply: Reply, local: &mut Local) -> Answer {
    let Reply::Each(sizes) = reply else { return Err(UNEXPECTED) };
    let mut keyspace = String::new();
    for (db, size) in sizes.into_iter().enumerate() {
        if let Reply::Count(keys @ 1..) = size? {
            // Clients split the line only if it has a comma. An average of 0 is Redis's "not measured".
            let _ = writeln!(keyspace, "db{db}:keys={keys},avg_ttl=0");
        }
    }
    let (version, used) = (env!("CARGO_PKG_VERSION"), local.budget.kv.usage().bytes);
    let bodies = [
        format!("redis_version:{REDIS_VERSION}\nredis_mode:standalone\nfairgate_version:{version}\n"),
        format!("used_memory:{used}\nmaxmemory:{}\nmaxmemory_policy:noeviction\n", max_bytes(local.budget)),
        "loading:0\naof_enabled:1\n".into(),
        "role:master\nconnected_slaves:0\n".into(),
        "cluster_enabled:0\n".into(),
        keyspace,
    ];
    let shown = (0..SECTIONS.len()).filter(|&at| wanted[at]);
    let sections: Vec<_> = shown.map(|at| format!("# {}\n{}", SECTIONS[at], bodies[at])).collect();
    local.out.verbatim(&sections.join("\n").replace('\n', "\r\n"));
    Ok(())
}

#[derive(Default, PartialEq, Eq)]
enum Verb {
    #[default]
    Auth,
    Hello,
    Reset,
}

/// What `AUTH`, `HELLO` or `RESET` asks for. None of it is done if the login fails.
#[derive(Default)]
pub struct Greeting {
    /// The user and the password.
    pub login: Option<(Vec<u8>, Vec<u8>)>,
    verb: Verb,
    is_resp3: Option<bool>,
    name: Option<Bytes>,
}

/// Clients that can be given only a password send it alone, or with the user `default`.
fn login(user: &[u8], password: &[u8]) -> (Vec<u8>, Vec<u8>) {
    match password.iter().position(|&byte| byte == b':') {
        Some(colon) if user == b"default" => (password[..colon].into(), password[colon + 1..].into()),
        _ => (user.into(), password.into()),
    }
}

impl Greeting {
    pub fn reset() -> Self {
        Self { verb: Verb::Reset, ..Self::default() }
    }

    pub fn is_reset(&self) -> bool {
        self.verb == Verb::Reset
    }

    pub fn of_auth(arguments: &Arguments) -> Result<Self, Fault> {
        let login = match arguments.len() {
            2 if arguments[1].contains(&b':') => login(b"default", &arguments[1]),
            2 => {
                return Err(Fault::fixed(
                    "WRONGPASS name the tenant: AUTH tenant password, or AUTH tenant:password",
                ));
            }
            3 => login(&arguments[1], &arguments[2]),
            _ => return Err(SYNTAX),
        };
        Ok(Self { login: Some(login), ..Self::default() })
    }

    pub fn of_hello(arguments: &Arguments) -> Result<Self, Fault> {
        let is_resp3 = match (arguments.len() > 1).then(|| arguments.integer(1)) {
            None => None,
            Some(Ok(version @ (2 | 3))) => Some(version == 3),
            Some(Ok(_)) => return Err(Fault::fixed("NOPROTO unsupported protocol version")),
            Some(Err(_)) => {
                return Err(Fault::fixed("ERR Protocol version is not an integer or out of range"));
            }
        };
        let (mut greeting, mut at) = (Self { verb: Verb::Hello, is_resp3, ..Self::default() }, 2);
        while at < arguments.len() {
            if arguments.is(at, "auth") && at + 2 < arguments.len() {
                greeting.login = Some(login(&arguments[at + 1], &arguments[at + 2]));
                at += 3;
            } else if arguments.is(at, "setname") && at + 1 < arguments.len() {
                greeting.name = Some(client_name(&arguments[at + 1])?);
                at += 2;
            } else {
                // The word is not repeated, since it may be a password in the wrong place.
                return Err(Fault::fixed("ERR Syntax error in HELLO option"));
            }
        }
        Ok(greeting)
    }

    pub fn grant(self, client: &mut Client, connection: &mut Connection) {
        client.is_resp3 = self.is_resp3.unwrap_or(client.is_resp3);
        let mut out = Encoder { connection, is_resp3: client.is_resp3 };
        if self.verb != Verb::Hello {
            return out.status(if self.is_reset() { "RESET" } else { "OK" });
        }
        if let Some(name) = self.name {
            client.name = name;
        }
        out.map(7);
        ["server", "redis", "version", REDIS_VERSION, "proto"].iter().for_each(|text| out.bulk(text));
        out.integer(2 + u8::from(client.is_resp3));
        out.bulk("id");
        out.integer(client.id);
        ["mode", "standalone", "role", "master", "modules"].iter().for_each(|text| out.bulk(text));
        out.array(0);
    }
}
