//! How clients and the server are reached: sockets, TLS, compression, networks and the PROXY protocol.

mod backend_tls;
mod layers;
mod networks;
mod sockets;
mod tls;

use std::path::Path;

use fairgate_tests::{Finished, Gateway, Login, program, run};

/// A login that trusts the gateway's generated certificate.
fn over_tls(gateway: &Gateway, login: &Login) -> Login {
    login.tls(&gateway.data().join("tls.crt"))
}

/// Runs `sql` with the `mariadb` client on a Unix socket.
fn on_socket(socket: &Path, login: &Login, sql: &str) -> Finished {
    let mut command = program("mariadb");
    command.args(["--no-defaults", "--skip-ssl", "-N", "-u", &login.user, &format!("-p{}", login.password)]);
    run(command.arg("-S").arg(socket), sql)
}

/// Why a gateway with the TOML `config` does not start.
fn refusal(backend: &str, config: &str) -> String {
    let scratch = fairgate_tests::Scratch::create();
    scratch.write(
        "fairgate.toml",
        format!("mysql.listen = '127.0.0.1:0'\nhttp.listen = '127.0.0.1:0'\n{config}"),
    );
    run(Gateway::command().args(["serve", "--backend", backend, "--data"]).arg(scratch.path()), "").failure()
}
