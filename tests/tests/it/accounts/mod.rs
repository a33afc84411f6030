//! A server's own accounts behind the gateway, passwords, further logins and failed logins.

mod adoption;
mod failures;
mod logins;
mod passthrough;
mod passwords;

use std::path::Path;

use fairgate_tests::{Finished, Gateway, Login, eventually, program, run};
use serde_json::Value;

use crate::tenants::{answer, assert_refused, tenant};

/// Makes `user@host` with the password `USER-secret`, and a database of its name.
fn account(user: &str, host: &str) -> [String; 3] {
    [
        format!("CREATE DATABASE IF NOT EXISTS {user}"),
        format!("CREATE USER {user}@'{host}' IDENTIFIED BY '{user}-secret'"),
        format!("GRANT ALL ON `{}`.* TO {user}@'{host}'", user.replace('_', r"\_")),
    ]
}

fn run_each(server: &fairgate_tests::Server, statements: impl IntoIterator<Item: AsRef<[u8]>>) {
    let mut root = server.root();
    statements.into_iter().for_each(|sql| _ = root.run(sql));
}

fn adopt_all(gateway: &Gateway) -> Value {
    answer(gateway, "adopt --all --prefix")
}

#[track_caller]
fn becomes(login: &Login, is_served: bool) {
    eventually(&format!("{} is served: {is_served}", login.user), || {
        login.try_connect().is_ok() == is_served
    });
}

/// The `mariadb` client on a Unix socket.
fn on_socket(socket: &Path, options: &[&str], sql: &str) -> Finished {
    run(program("mariadb").args(["--no-defaults", "-N", "-S"]).arg(socket).args(options), sql)
}
