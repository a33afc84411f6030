//! The noisy tenants: clients that do one harmful thing over and over, and retry at once after any error.

use std::net::{Shutdown, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use fairgate_tests::wire::{Error, Result};
use fairgate_tests::{Client, Login};

pub const ROWS: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Scans,
    Aggregations,
    PointSelects,
    BulkWrites,
    Logins,
    Idlers,
}

impl Kind {
    fn clients(self) -> u64 {
        match self {
            Self::Scans | Self::Aggregations | Self::Logins => 64,
            Self::PointSelects | Self::Idlers => 128,
            Self::BulkWrites => 16,
        }
    }

    /// One operation of client `number`. `random` differs each time.
    fn act(self, client: &mut Client, number: u64, random: u64) -> Result<()> {
        let id = random % ROWS;
        let sql = match self {
            Self::Scans => format!("SELECT COUNT(*) FROM orders WHERE note LIKE '%{id}%'"),
            Self::Aggregations => {
                let from = id % (ROWS - 20_000);
                format!(
                    "SELECT COUNT(*), MAX(note) FROM orders WHERE id BETWEEN {from} AND {}",
                    from + 19_999
                )
            }
            Self::PointSelects => format!("SELECT note FROM orders WHERE id = {id}"),
            Self::BulkWrites if random.is_multiple_of(2) => {
                let from = id / 5_000 * 5_000;
                format!("UPDATE orders SET note = 'note {id}' WHERE id BETWEEN {from} AND {}", from + 4_999)
            }
            Self::BulkWrites => {
                let from = number * 100_000 + id % 100 * 1_000;
                let rows: Vec<_> = (from..from + 1_000).map(|row| format!("({row}, 'line {id}')")).collect();
                format!("REPLACE INTO imports VALUES {}", rows.join(","))
            }
            Self::Logins => return Ok(()),
            Self::Idlers if number.is_multiple_of(2) => "SELECT SLEEP(5)".to_owned(),
            Self::Idlers => {
                client.query("BEGIN")?;
                client.query(format!("SELECT note FROM orders WHERE id = {id} FOR UPDATE"))?;
                client.packets.stirs_within(std::time::Duration::from_secs(5));
                "COMMIT".to_owned()
            }
        };
        client.query(sql).map(drop)
    }
}

#[derive(Default)]
struct Shared {
    is_over: AtomicBool,
    finished: AtomicU64,
    /// The socket of each client that has one.
    sockets: Mutex<Vec<Option<TcpStream>>>,
}

/// Runs until dropped.
pub struct Noise {
    shared: Arc<Shared>,
    threads: Vec<JoinHandle<()>>,
}

impl Noise {
    pub fn start(tenants: &[(Kind, Login)]) -> Self {
        let shared = Arc::<Shared>::default();
        let clients =
            tenants.iter().flat_map(|(kind, login)| (0..kind.clients()).map(|_| (*kind, login.clone())));
        let clients: Vec<_> = clients.collect();
        shared.sockets.lock().unwrap().resize_with(clients.len(), || None);
        let spawn = |(number, (kind, login))| {
            let shared = shared.clone();
            thread::spawn(move || make_noise(kind, &login, number, &shared))
        };
        Self { threads: clients.into_iter().enumerate().map(spawn).collect(), shared }
    }

    /// Operations that ended without an error.
    pub fn finished(&self) -> u64 {
        self.shared.finished.load(Relaxed)
    }
}

fn make_noise(kind: Kind, login: &Login, number: usize, shared: &Shared) {
    let mut random = number as u64;
    while !shared.is_over.load(Relaxed) {
        let Ok(mut client) = login.try_connect() else { continue };
        if kind == Kind::Logins {
            shared.finished.fetch_add(1, Relaxed);
            client.quit();
            continue;
        }
        shared.sockets.lock().unwrap()[number] = client.packets.socket().try_clone().ok();
        while !shared.is_over.load(Relaxed) {
            random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            match kind.act(&mut client, number as u64, random >> 32) {
                Ok(()) => _ = shared.finished.fetch_add(1, Relaxed),
                Err(Error::Server(_)) => {}
                Err(_) => break,
            }
        }
        shared.sockets.lock().unwrap()[number] = None;
    }
}

impl Drop for Noise {
    fn drop(&mut self) {
        self.shared.is_over.store(true, Relaxed);
        for socket in self.shared.sockets.lock().unwrap().iter().flatten() {
            let _ = socket.shutdown(Shutdown::Both);
        }
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
