//! Accepts clients, gives each an id, and bounds how many there are.

use std::collections::{BTreeMap, HashSet};
use std::io;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rustix::net::sockopt;
use tokio::net::{TcpListener, UnixListener};

use super::client::{Client, Peer, Signal};
use super::login;
use crate::error;
use crate::gateway::Gateway;
use crate::protocol::{Stream, Wire};
use crate::tenant::Origin;

/// Far above the server's own ids, so that a KILL which reaches the server with one of these hits nothing,
/// and below 2^31, which some drivers take for negative.
const IDS: std::ops::Range<u32> = 0x4000_0000..0x8000_0000;

/// Past this many unfinished logins the oldest is closed, so stalled clients cannot keep others out.
const MAX_LOGGING_IN: usize = 4096;

/// Enough for a usual command and its answer. It is what an idle client costs, twice.
const BUFFER: usize = 2048;

pub struct Doorway(Mutex<Inside>);

impl Default for Doorway {
    /// Ids start anywhere, so that a KILL meant for a client of the previous process hits nobody here.
    fn default() -> Self {
        Self(Mutex::new(Inside { arrivals: rand::random::<u32>().into(), ..Inside::default() }))
    }
}

#[derive(Default)]
struct Inside {
    arrivals: u64,
    ids: HashSet<u32>,
    logging_in: BTreeMap<u64, Arc<Client>>,
}

/// A client's place among all of its port's, until it is dropped.
pub struct Pass {
    pub gateway: Arc<Gateway>,
    pub client: Arc<Client>,
    doorway: Arc<Doorway>,
    arrival: u64,
}

impl Doorway {
    pub fn count(&self) -> usize {
        self.0.lock().ids.len()
    }

    pub fn for_each_logging_in(&self, mut visit: impl FnMut(&Client)) {
        self.0.lock().logging_in.values().for_each(|client| visit(client));
    }
}

impl Pass {
    pub fn issue(
        gateway: &Arc<Gateway>,
        doorway: &Arc<Doorway>,
        capacity: usize,
        peer: Peer,
    ) -> Option<Self> {
        let mut inside = doorway.0.lock();
        let is_full = inside.ids.len() >= capacity;
        if is_full || inside.logging_in.len() >= MAX_LOGGING_IN {
            // A flood evicts its own before others' slow logins.
            let own = inside.logging_in.iter().take(64).find(|(_, client)| client.origin == peer.origin);
            let (&arrival, _) = own.or(inside.logging_in.first_key_value())?;
            inside.logging_in.remove(&arrival)?.signal(Signal::CLOSE);
        }
        let id = loop {
            inside.arrivals += 1;
            let id = IDS.start + (inside.arrivals % IDS.len() as u64) as u32;
            if inside.ids.insert(id) {
                break id;
            }
        };
        let (client, arrival) = (Arc::new(Client::new(id, peer)), inside.arrivals);
        inside.logging_in.insert(arrival, client.clone());
        Some(Self { gateway: gateway.clone(), client, doorway: doorway.clone(), arrival })
    }

    /// Puts the client behind a load balancer in the balancer's place, unless that has been evicted.
    pub fn relocate(&mut self, peer: Peer) -> Option<()> {
        self.client = Arc::new(Client::new(self.client.id, peer));
        *self.doorway.0.lock().logging_in.get_mut(&self.arrival)? = self.client.clone();
        Some(())
    }

    pub fn logged_in(&self) {
        self.doorway.0.lock().logging_in.remove(&self.arrival);
    }
}

impl Drop for Pass {
    fn drop(&mut self) {
        let mut inside = self.doorway.0.lock();
        inside.logging_in.remove(&self.arrival);
        inside.ids.remove(&self.client.id);
    }
}

pub enum Listener {
    Port(TcpListener),
    Socket(UnixListener),
}

impl Listener {
    /// Belongs to the runtime that it is called in.
    pub fn port(listener: std::net::TcpListener) -> io::Result<Self> {
        // Accepted sockets inherit these, which saves two system calls a login.
        sockopt::set_tcp_nodelay(&listener, true)?;
        sockopt::set_socket_keepalive(&listener, true)?;
        listener.try_into().map(Self::Port)
    }

    async fn accept(&self) -> io::Result<(Stream, Peer)> {
        Ok(match self {
            Self::Port(listener) => {
                let (stream, address) = listener.accept().await?;
                (Box::new(stream), address.into())
            }
            Self::Socket(listener) => {
                let (stream, _) = listener.accept().await?;
                let uid = stream.peer_cred().ok().map(|credentials| credentials.uid());
                (Box::new(stream), Peer { origin: Origin::UnixSocket, port: 0, uid })
            }
        })
    }

    pub async fn accept_all(self, admit: impl Fn(Stream, Peer)) {
        loop {
            match self.accept().await {
                Ok((stream, peer)) => admit(stream, peer),
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a client");
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }
}

pub fn admit(gateway: &Arc<Gateway>, stream: Stream, peer: Peer) {
    let mut wire = Wire::new(stream, BUFFER);
    if let Some(pass) = Pass::issue(gateway, &gateway.doorway, gateway.max_clients(), peer) {
        tokio::spawn(login::serve(pass, wire));
        return;
    }
    let refusal = error::TOO_MANY_CONNECTIONS.with("Too many connections");
    gateway.metrics.count_login_failure(refusal.code);
    wire.put(|p| refusal.packet().write_before_greeting(p));
    tokio::spawn(async move { wire.flush().await });
}
