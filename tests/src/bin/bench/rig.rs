//! One server, and the peers through which clients reach the same database on it, all over TCP.

use std::net::SocketAddr;
use std::path::Path;
use std::time::Duration;

use fairgate_tests::{
    Certificate, Gateway, Login, Process, Scratch, Server, eventually, free_address, program,
};

use crate::settings::Settings;

pub const DATABASE: &str = "bench";

/// Room for a connection for each client of a plain proxy, and for all the data in memory.
const SERVER_OPTIONS: &[&str] =
    &["--max-connections=1000", "--innodb-buffer-pool-size=512M", "--loose-innodb-log-file-size=512M"];

enum Proxy {
    Fairgate(Box<Gateway>),
    Haproxy(Process),
    None,
}

pub struct Peer {
    pub name: String,
    pub login: Login,
    proxy: Proxy,
}

impl Peer {
    /// Zero for a direct connection.
    pub fn cpu_time(&self) -> Duration {
        match &self.proxy {
            Proxy::Fairgate(gateway) => gateway.process().cpu_time(),
            Proxy::Haproxy(process) => process.cpu_time(),
            Proxy::None => Duration::ZERO,
        }
    }
}

pub struct Rig {
    pub peers: Vec<Peer>,
    /// Reaches the database with no proxy, to load data.
    pub direct: Login,
    pub server: Server,
    scratch: Scratch,
    _certificate: Certificate,
}

impl Rig {
    pub fn start(settings: &Settings) -> Self {
        let (certificate, scratch) = (Certificate::issue("127.0.0.1"), Scratch::create());
        let Certificate { ca, file, key, .. } = &certificate;
        for (from, name) in [(ca, "cacert.pem"), (file, "client-cert.pem"), (key, "client-key.pem")] {
            std::fs::copy(from, scratch.join(name)).expect("a copy of the certificate");
        }
        let tls = certificate.server_options();
        let server = Server::with_options(&[SERVER_OPTIONS, &tls.each_ref().map(String::as_str)].concat());
        let config = format!("[mysql]\ntls_certificate = {file:?}\ntls_key = {key:?}");
        let direct = server.create_account("direct").database(Some(DATABASE));
        let start_peer = |name: &String| {
            let (login, proxy) = match name.as_str() {
                "fairgate" => {
                    let gateway = Gateway::setup().backend(&server.url()).config(&config).start();
                    (gateway.create_tenant(DATABASE), Proxy::Fairgate(Box::new(gateway)))
                }
                "haproxy" => {
                    let (addresses, process) = start_haproxy(&direct, &[None], &scratch);
                    (direct.at(addresses[0]), Proxy::Haproxy(process))
                }
                "direct" => (direct.clone(), Proxy::None),
                _ => panic!("BENCH_PEERS: {name} is none of fairgate, haproxy and direct"),
            };
            Peer { name: name.clone(), login, proxy }
        };
        let peers = settings.peers("fairgate,haproxy").iter().map(start_peer).collect();
        // Only now, because fairgate refuses to create a tenant whose database exists.
        server.root().run_all(&[
            &format!("CREATE DATABASE IF NOT EXISTS {DATABASE}"),
            &format!("GRANT ALL ON {DATABASE}.* TO direct"),
        ]);
        Self { peers, direct, server, scratch, _certificate: certificate }
    }

    /// Holds the certificates under the names that sysbench insists on.
    pub fn folder(&self) -> &Path {
        self.scratch.path()
    }
}

pub fn start_server() -> Server {
    Server::with_options(SERVER_OPTIONS)
}

/// TCP mode with no logging and no health checks, on its default of one thread for each core. It has a port for
/// each of `caps`, which limits that port's connections to the server.
pub fn start_haproxy(direct: &Login, caps: &[Option<u32>], scratch: &Scratch) -> (Vec<SocketAddr>, Process) {
    let (addresses, server): (Vec<_>, _) = (caps.iter().map(|_| free_address()).collect(), direct.address);
    let mut config = "global\n maxconn 1000\n".to_owned();
    for (address, cap) in addresses.iter().zip(caps) {
        let (port, cap) = (address.port(), cap.map_or(String::new(), |cap| format!("maxconn {cap}")));
        config += &format!(
            "listen mysql{port}
                mode tcp
                bind {address}
                timeout connect 10s
                timeout queue 1h
                timeout client 1h
                timeout server 1h
                server mariadb {server} {cap}\n"
        );
    }
    let mut command = program("haproxy");
    command.args(["-db", "-f"]).arg(scratch.write("haproxy.cfg", config));
    let process = Process::spawn(&mut command, scratch.join("haproxy.log"), Duration::ZERO);
    eventually("HAProxy relays", || direct.at(addresses[0]).database(None).try_connect().is_ok());
    (addresses, process)
}
