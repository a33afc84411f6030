//! Random commands from several clients get the same bytes through a pool of two connections as directly.
//!
//! Two servers hold the same data: one behind the gateway, one not. Every packet of every answer is compared,
//! apart from what two plain servers need not agree on: statement ids, the order of tracked changes, and
//! FOUND_ROWS() where it is undefined. `FAIRGATE_TEST_SEED` runs one seed alone.

mod peer;
mod script;
mod statements;

use std::fmt::Write;

use fairgate_tests::{Front, Login, Server, setting, sized};
use peer::Peer;
use script::{CLIENTS, Script};

const STEPS: usize = 250;
/// Failing seeds that are reported before the test gives up.
const MAX_FAILURES: usize = 10;

#[test]
fn random_commands_get_a_direct_connections_answers_at_scale() {
    // The gateway keeps four of the six connections for itself.
    // A reused thread of MariaDB starts with its previous connection's warning count.
    let options = ["--thread-cache-size=0"];
    let (front, plain) =
        (Front::with(&options, "[backend]\nmax_connections = 6"), Server::with_options(&options));
    // Only one client is ever pinned, so a wait for the pool means a pin that nothing called for.
    let limits = ["max_backend_connections=2", "max_wait=5s"];
    let sides =
        [(&plain, plain.create_account("shop")), (&front.server, front.create_tenant("shop", &limits))];
    for (server, login) in &sides {
        create_schema(server, login);
    }
    let seeds = match setting("FAIRGATE_TEST_SEED").map(|seed| seed.parse().expect("a number")) {
        Some(seed) => seed..=seed,
        None => 1..=sized(40, 200),
    };
    let run_seed = |seed| {
        sides.iter().for_each(|(server, _)| refill(server));
        let transcript = compare(seed, [&sides[0].1, &sides[1].1], &front).err()?;
        eprintln!("== seed {seed}\n{transcript}");
        Some(seed)
    };
    let failed: Vec<u64> = seeds.filter_map(run_seed).take(MAX_FAILURES).collect();
    assert!(failed.is_empty(), "these seeds differ: {failed:?}");
}

/// The error is the transcript up to the first difference.
fn compare(seed: u64, logins: [&Login; 2], front: &Front) -> Result<(), String> {
    let mut peers: [_; CLIENTS] = std::array::from_fn(|_| logins.map(Peer::new));
    let mut transcript = String::new();
    let mut outcome = Ok(());
    for (client, step) in Script::new(seed).take(STEPS) {
        let _ = writeln!(transcript, "{client}: {step:?}");
        let [direct, pooled] = peers[client].each_mut().map(|peer| peer.take(&step));
        if direct != pooled {
            for (side, answer, other) in [("direct", &direct, &pooled), ("pooled", &pooled, &direct)] {
                for (index, packet) in answer.iter().enumerate() {
                    let mark = if other.get(index) == Some(packet) { ' ' } else { '!' };
                    let _ = writeln!(transcript, "{mark} {side} {packet}");
                }
            }
            if let Some(gateway) = &front.gateway {
                let _ = writeln!(transcript, "usage: {}", gateway.usage("shop"));
            }
            outcome = Err(transcript);
            break;
        }
    }
    peers.iter_mut().flatten().for_each(Peer::leave);
    outcome
}

/// Each client writes only to tables of its own, so that none waits for another's locks.
fn create_schema(server: &Server, login: &Login) {
    let mut root = server.root();
    let accounts = root.lines("SELECT CONCAT(QUOTE(user), '@', QUOTE(host)) FROM mysql.db WHERE db = 'shop'");
    root.run("CREATE DATABASE annex");
    for database in ["annex", "absent"] {
        root.run(format!("GRANT ALL ON {database}.* TO {}", accounts.join(", ")));
    }
    let mut owner = login.connect();
    for database in ["annex", "shop"] {
        owner.run_all(&[
            &format!("USE {database}"),
            "CREATE TABLE fixed (id INT PRIMARY KEY, word VARCHAR(20))",
            &format!("INSERT INTO fixed VALUES (1, 'café'), (2, '7up'), (3, NULL), (4, '{database}')"),
        ]);
        for client in 0..CLIENTS {
            for sql in statements::SCHEMA {
                owner.run(sql.replace('#', &client.to_string()));
            }
        }
    }
    owner.quit();
}

/// Makes each seed independent of those before it.
fn refill(server: &Server) {
    let mut root = server.root();
    for database in ["annex", "shop"] {
        for client in 0..CLIENTS {
            for table in ["t", "watched", "trail"] {
                root.run(format!("TRUNCATE {database}.{table}{client}"));
            }
            root.run(format!("INSERT INTO {database}.t{client} (v) VALUES (10), (20), (30)"));
        }
    }
}
