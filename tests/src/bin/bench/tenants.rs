//! What many tenants and idle clients cost, and the throughput with every tenant active.
//!
//! It has no peer: a plain proxy would need a server connection for each client.

use std::sync::Barrier;
use std::time::{Duration, Instant};

use fairgate_tests::{Client, Gateway, allow_connections};

use crate::compare::{Sample, Work};
use crate::settings::Settings;
use crate::{rig, table};

const TENANTS: usize = 1_000;
const CLIENTS: usize = 10_000;
const READ: &str = "SELECT v FROM t WHERE id = 2";

pub fn run(settings: &Settings) {
    let server = rig::start_server();
    let gateway = Gateway::setup().backend(&server.url()).start();
    let megabytes = || format!("{:.1}", gateway.process().resident_bytes() as f64 / 1e6);
    allow_connections(CLIENTS);

    eprintln!("creating {TENANTS} tenants");
    let logins: Vec<_> = (0..TENANTS).map(|n| gateway.create_tenant(&format!("shop{n}"))).collect();
    for login in &logins {
        server.create_small_table(&login.user);
    }
    eprintln!("connecting {CLIENTS} clients");
    let mut clients: Vec<_> = logins.iter().cycle().take(CLIENTS).map(|login| login.connect()).collect();
    for client in &mut clients {
        client.run_all(&["SET NAMES utf8mb4", READ]);
    }
    let idle_memory = megabytes();

    let round = |_| {
        let one_of_each_tenant = &mut clients[..TENANTS];
        Sample::take(|| gateway.process().cpu_time(), || read_at_once(one_of_each_tenant, settings.seconds))
    };
    let active = Sample::median(&(0..settings.rounds).map(round).collect::<Vec<_>>());
    let rows = [
        ("Tenants", TENANTS.to_string()),
        ("Clients", CLIENTS.to_string()),
        (
            "Most connections to the server, the benchmark's own included",
            server.status("Max_used_connections").to_string(),
        ),
        ("Gateway memory with all clients idle (MB)", idle_memory),
        ("Gateway memory after all tenants were active (MB)", megabytes()),
        ("Point selects/s with one active client for each tenant", format!("{:.0}", active.per_second)),
        ("Gateway CPU µs/statement", format!("{:.1}", active.cpu_micros)),
    ];
    table::print(
        &["Measure".into(), "fairgate".into()],
        &rows.map(|(label, value)| vec![label.into(), value]),
    );
}

fn read_at_once(clients: &mut [Client], seconds: u64) -> Work {
    let start = Barrier::new(clients.len());
    Work::in_parallel(clients, |client| {
        start.wait();
        let (started, mut operations) = (Instant::now(), 0.0);
        while started.elapsed() < Duration::from_secs(seconds) {
            assert_eq!(client.line(READ), "20");
            operations += 1.0;
        }
        Work { operations, seconds: started.elapsed().as_secs_f64() }
    })
}
