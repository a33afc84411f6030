//! Clients that repeat statements in the background, and a server that a neighbour keeps busy.

use std::net::{Shutdown, TcpStream};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use fairgate_tests::wire::{Capability, Error, Result};
use fairgate_tests::{Client, Gateway, Login, Server, Stack, eventually};

#[derive(Default)]
struct Tally {
    is_over: AtomicBool,
    rounds: AtomicU64,
    errors: Mutex<Vec<Error>>,
}

/// Runs until dropped.
pub struct Crowd {
    tally: Arc<Tally>,
    clients: Vec<(TcpStream, JoinHandle<()>)>,
}

impl Crowd {
    /// Each client calls `round` over and over, with a number that no other call gets.
    pub fn of(
        size: u64,
        login: &Login,
        round: impl Fn(&mut Client, u64) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        let (tally, round) = (Arc::<Tally>::default(), Arc::new(round));
        let start = |first: u64| {
            let mut client = login.with(Capability::CLIENT_MULTI_STATEMENTS).connect();
            let (tally, round, socket) =
                (tally.clone(), round.clone(), client.packets.socket().try_clone().unwrap());
            let repeat = move || {
                for number in (first..).step_by(size as usize) {
                    match round(&mut client, number) {
                        _ if tally.is_over.load(Relaxed) => return,
                        Ok(()) => _ = tally.rounds.fetch_add(1, Relaxed),
                        Err(Error::Closed) => return tally.errors.lock().unwrap().push(Error::Closed),
                        Err(error) => tally.errors.lock().unwrap().push(error),
                    }
                }
            };
            (socket, thread::spawn(repeat))
        };
        Self { clients: (0..size).map(start).collect(), tally }
    }

    pub fn repeating(size: u64, login: &Login, sql: &str) -> Self {
        let sql = sql.to_owned();
        Self::of(size, login, move |client, _| client.query(&sql).map(drop))
    }

    pub fn rounds(&self) -> u64 {
        self.tally.rounds.load(Relaxed)
    }

    pub fn errors(&self) -> Vec<Error> {
        self.tally.errors.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn finishes(&self, more: u64) {
        let goal = self.rounds() + more;
        eventually("the crowd's statements finish", || self.rounds() >= goal || !self.errors().is_empty());
        assert_eq!(self.errors(), []);
    }
}

impl Drop for Crowd {
    fn drop(&mut self) {
        self.tally.is_over.store(true, Relaxed);
        for (socket, thread) in self.clients.drain(..) {
            let _ = socket.shutdown(Shutdown::Both);
            let _ = thread.join();
        }
    }
}

/// The tenant `noisy`, beside a neighbour whose eight clients never pause.
pub struct Contest {
    pub neighbour: Crowd,
    pub noisy: Login,
    /// An expression that takes 20 ms of CPU.
    pub work: String,
    pub gateway: Gateway,
    pub server: Server,
}

impl Contest {
    pub fn with(limits: &[&str]) -> Self {
        let Stack { gateway, server } =
            Stack::with(&[], "[backend]\ncores = 2\n[plans.default]\nmax_wait = '10m'");
        let noisy = gateway.create_tenant_with("noisy", limits);
        let neighbour = gateway.create_tenant("neighbour");
        ["noisy", "neighbour"].into_iter().for_each(|name| server.create_small_table(name));
        let work = format!("BENCHMARK({}, MD5('x'))", server.benchmark_count(Duration::from_millis(20)));
        let neighbour = Crowd::repeating(8, &neighbour, "SELECT v FROM t WHERE id = 1");
        neighbour.finishes(100);
        Self { neighbour, noisy, work, gateway, server }
    }

    pub fn queued(&self) -> u64 {
        self.gateway.usage("noisy")["queued"].as_u64().unwrap()
    }

    /// Whether the metrics have a line that starts like this, with a value above zero.
    pub fn counts(&self, metric: &str) -> bool {
        self.gateway.metrics().lines().any(|line| line.starts_with(metric) && !line.ends_with(" 0"))
    }
}
