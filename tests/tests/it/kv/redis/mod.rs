//! The Redis port.

mod boards;
mod clients;
mod connections;
mod differential;
mod keys;

use fairgate_tests::Stack;
use fairgate_tests::resp::{Client, Value, words};

const TENANT: &str = "shop";

fn start(config: &str) -> Stack {
    let stack = Stack::with(&[], config);
    stack.gateway.create_tenant(TENANT);
    stack
}

fn connect(stack: &Stack) -> Client {
    Client::of(stack.gateway.redis_address(), TENANT)
}

/// Each line is `COMMAND => REPLY`, where a reply that ends with `...` is only how it starts.
#[track_caller]
fn check(client: &mut Client, transcript: &str) {
    for line in transcript.lines().map(str::trim).filter(|line| !line.is_empty()) {
        let (command, expected) = line.split_once(" => ").expect("a command and a reply");
        let reply = client.line(command);
        let start = expected.strip_suffix("...");
        assert!(start.map_or(reply == expected, |start| reply.starts_with(start)), "{line}, not {reply}");
    }
}

/// Follows a scan to its end, and returns what all pages held. `CURSOR` stands for the cursor in `command`.
fn scan(command: &str, mut call: impl FnMut(&[Vec<u8>]) -> Value) -> Result<Vec<Value>, Value> {
    let (mut cursor, mut found) = (0u64, Vec::new());
    loop {
        let page = call(&words(&command.replace("CURSOR", &cursor.to_string())));
        if page.is_error() {
            return Err(page);
        }
        cursor = page.items()[0].text().parse().expect("a decimal cursor");
        assert!(cursor < 1 << 53);
        found.extend_from_slice(page.items()[1].items());
        if cursor == 0 {
            return Ok(found);
        }
    }
}
