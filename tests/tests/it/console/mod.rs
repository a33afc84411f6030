//! The API behind the console. The pages themselves have browser tests in `gateway/console`.

mod alarms;
mod data;
mod load;
mod people;
mod preview;
mod roles;
mod statements;
mod transport;

use fairgate_tests::{Gateway, Reply, Stack, eventually, wait_for};
use serde_json::{Value, json};

const PASSWORD: &str = "a long enough password";
const CONSOLE: (&str, &str) = ("x-fairgate-console", "1");

/// A session, as a browser holds it.
struct Browser<'a> {
    gateway: &'a Gateway,
    cookie: String,
}

fn try_log_in(gateway: &Gateway, body: Value) -> Reply {
    gateway.request("POST", "/api/session", vec![CONSOLE], Some(body.to_string().into()))
}

impl<'a> Browser<'a> {
    #[track_caller]
    fn of(gateway: &'a Gateway, reply: Reply) -> Self {
        Self { gateway, cookie: reply.success().header("set-cookie").split(';').next().unwrap().into() }
    }

    #[track_caller]
    fn log_in(gateway: &'a Gateway, name: &str, password: &str) -> Self {
        Self::of(gateway, try_log_in(gateway, json!({ "name": name, "password": password })))
    }

    #[track_caller]
    fn new_person(gateway: &'a Gateway, name: &str, role: &str) -> Self {
        gateway
            .http("POST", "/api/people", Some(json!({ "name": name, "role": role, "password": PASSWORD })))
            .success();
        Self::log_in(gateway, name, PASSWORD)
    }

    #[track_caller]
    fn tenant(gateway: &'a Gateway, name: &str) -> Self {
        Self::log_in(gateway, name, &gateway.login(name).password)
    }

    fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        let body = (method != "GET").then(|| body.to_string().into());
        self.gateway.request(method, path, vec![CONSOLE, ("cookie", &self.cookie)], body)
    }

    fn get(&self, path: &str) -> Reply {
        self.send("GET", path, Value::Null)
    }
}

#[track_caller]
fn get(gateway: &Gateway, path: &str) -> Value {
    gateway.http("GET", path, None).success().json()
}

/// One member of each.
#[track_caller]
fn each(list: &Value, pointer: &str) -> Value {
    list.as_array()
        .expect("a list")
        .iter()
        .map(|item| item.pointer(pointer).cloned().unwrap_or_default())
        .collect()
}

#[track_caller]
fn assert_has(text: &str, wanted: &str) {
    assert!(text.contains(wanted), "`{wanted}` is not in: {text}");
}
