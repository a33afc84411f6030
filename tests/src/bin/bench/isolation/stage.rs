//! One server with the victim's database and the noisy tenants', and each peer's way to them.

use fairgate_tests::{Gateway, Login, Process, Scratch, Server, eventually};

use super::{noise, victim};
use crate::rig::{start_haproxy, start_server};

pub const TENANTS: [&str; 6] = ["victim", "noisy1", "noisy2", "noisy3", "noisy4", "noisy5"];

pub struct Peer {
    pub name: String,
    pub caption: &'static str,
    /// In the order of [`TENANTS`].
    pub logins: Vec<Login>,
}

pub struct Stage {
    pub peers: Vec<Peer>,
    pub gateway: Gateway,
    _haproxy: Process,
    pub server: Server,
    _scratch: Scratch,
}

impl Stage {
    pub fn start(peers: Vec<String>) -> Self {
        let (server, scratch) = (start_server(), Scratch::create());
        let gateway = Gateway::setup().backend(&server.url()).start();
        let direct = server.create_account("direct");
        for tenant in TENANTS {
            gateway.create_tenant(tenant);
            server.root().run(format!("GRANT ALL ON {tenant}.* TO direct"));
        }
        victim::prepare(&direct.database(Some(TENANTS[0])));
        TENANTS[1..].iter().for_each(|tenant| server.create_orders(tenant, noise::ROWS));
        server.root_in(TENANTS[1]).run("CREATE TABLE imports (id INT PRIMARY KEY, line VARCHAR(40))");
        let (ports, haproxy) =
            start_haproxy(&direct, &TENANTS.map(|name| (name != "victim").then_some(1)), &scratch);
        let peer = |name: String| {
            let login = |(tenant, port)| match name.as_str() {
                "fairgate" => gateway.login(tenant),
                "haproxy" => direct.database(Some(tenant)).at(port),
                _ => direct.database(Some(tenant)),
            };
            let caption = match name.as_str() {
                "fairgate" => "fairgate, default settings",
                "haproxy" => "HAProxy, noisy tenants capped by hand",
                "direct" => "Direct connection",
                _ => panic!("BENCH_PEERS: {name} is none of fairgate, haproxy and direct"),
            };
            Peer { logins: TENANTS.into_iter().zip(ports.clone()).map(login).collect(), caption, name }
        };
        Self {
            peers: peers.into_iter().map(peer).collect(),
            gateway,
            _haproxy: haproxy,
            server,
            _scratch: scratch,
        }
    }

    /// Ends what one measurement left behind, so that the next starts on a quiet server.
    pub fn calm_down(&self) {
        eventually("the server is idle", || {
            let running = self.server.running("");
            running.iter().for_each(|id| drop(self.server.root().query(format!("KILL QUERY {id}"))));
            running.is_empty() && self.server.status("Innodb_history_list_length") < 10
        });
        self.lift_bans();
    }

    pub fn lift_bans(&self) {
        for tenant in &TENANTS[1..] {
            self.gateway.cli(&["tenant", "unban", tenant]).success();
        }
    }
}
