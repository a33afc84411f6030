//! The servers that the store is compared with. All keep their data in the temporary folder, as fairgate does.

use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use fairgate_tests::resp::{Client, RedisServer};
use fairgate_tests::{Gateway, Process, Scratch, eventually, free_address, program, setting};

pub const TENANT: &str = "bench";

/// A server that speaks the Redis protocol.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub name: &'static str,
    pub address: SocketAddr,
    pub tenant: Option<&'a str>,
    pub process: &'a Process,
}

impl<'a> Target<'a> {
    pub fn fairgate(gateway: &'a Gateway, tenant: &'a str) -> Self {
        Self {
            name: "fairgate",
            address: gateway.redis_address(),
            tenant: Some(tenant),
            process: gateway.process(),
        }
    }

    pub fn redis(server: &'a RedisServer) -> Self {
        Self { name: "redis", address: server.address(), tenant: None, process: server.process() }
    }

    pub fn kvrocks(server: &'a Daemon) -> Self {
        Self { name: "kvrocks", address: server.address, tenant: None, process: &server.process }
    }

    pub fn client(&self) -> Client {
        self.tenant.map_or_else(|| Client::connect(self.address), |tenant| Client::of(self.address, tenant))
    }
}

pub fn start_redis() -> RedisServer {
    RedisServer::with_options(&["--appendonly", "yes", "--appendfsync", "always"])
}

/// Runs commands that must succeed.
pub fn fill(client: &mut Client, commands: impl IntoIterator<Item = Vec<String>>) {
    for reply in client.pipeline(commands) {
        assert!(!reply.is_error(), "{reply}");
    }
}

pub struct Daemon {
    pub process: Process,
    pub address: SocketAddr,
    _scratch: Scratch,
}

impl Daemon {
    pub fn kvrocks() -> Self {
        let usual = || Some(setting("HOME")? + "/.cache/fairgate/kvrocks");
        let prefix = PathBuf::from(setting("KVROCKS_PREFIX").or_else(usual).expect("KVROCKS_PREFIX is set"));
        let daemon = Self::start(Command::new(prefix.join("bin/kvrocks")), |port, scratch| {
            let folder = scratch.path().display();
            format!("--bind 127.0.0.1 --port {port} --dir {folder} --rocksdb.write_options.sync yes")
        });
        let sync = Client::connect(daemon.address).run("CONFIG GET rocksdb.write_options.sync");
        assert_eq!(sync.items()[1].text(), "yes");
        daemon
    }

    pub fn memcached() -> Self {
        // The user counts only for root.
        Self::start(program("memcached"), |port, _| format!("-l 127.0.0.1 -p {port} -u nobody"))
    }

    fn start(mut command: Command, options: impl FnOnce(u16, &Scratch) -> String) -> Self {
        let (scratch, address) = (Scratch::create(), free_address());
        command.args(options(address.port(), &scratch).split(' '));
        let mut process = Process::spawn(&mut command, scratch.join("server.log"), Duration::ZERO);
        eventually("the server listens", || {
            assert_eq!(process.exit_status(), None, "{command:?} ended while starting");
            TcpStream::connect(address).is_ok()
        });
        Self { process, address, _scratch: scratch }
    }
}
