//! Who is logged in at each port, and who gives way when one is full.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::Protocol;
use crate::gateway::Gateway;
use crate::mysql::client::{Client, Signal};

/// How many may wait to log in at a memcached port that is full.
const LOBBY: usize = 256;

/// One tenant's clients.
#[derive(Default)]
pub struct Seats([Mutex<HashMap<u32, Arc<Client>>>; Protocol::ALL.len()]);

impl Seats {
    pub fn at(&self, protocol: Protocol) -> &Mutex<HashMap<u32, Arc<Client>>> {
        &self.0[protocol as usize]
    }

    pub fn for_each(&self, mut visit: impl FnMut(&Client)) {
        self.0.iter().for_each(|clients| clients.lock().values().for_each(|client| visit(client)));
    }
}

impl Gateway {
    /// Each port has at most a quarter of the file descriptors, so that MySQL clients keep half.
    fn max_seats(&self, protocol: Protocol) -> usize {
        (self.door(protocol).max_connections.load(Relaxed) as usize).min(self.client_descriptors() / 4)
    }

    /// How many connections the port may have now, with those that are logging in.
    pub(super) fn capacity(&self, protocol: Protocol) -> usize {
        let lobby =
            if protocol == Protocol::Memcached { LOBBY.min(self.client_descriptors() / 16) } else { 0 };
        let elsewhere = self.doorway.count() + self.door_client_count();
        let free = self.client_descriptors().saturating_sub(elsewhere);
        (self.max_seats(protocol) + lobby).min(self.door(protocol).doorway.count() + free)
    }

    /// If `newcomer` is one too many, closes the longest-idle connection of the tenant that has most.
    pub(super) fn make_room(&self, protocol: Protocol, newcomer: &Client) {
        let limit = self.max_seats(protocol);
        if protocol == Protocol::Redis || self.door(protocol).doorway.count() <= limit {
            return;
        }
        let budgets = self.all_budgets();
        let held: Vec<_> = budgets.iter().map(|budget| budget.seats.at(protocol).lock().len()).collect();
        if held.iter().sum::<usize>() <= limit {
            return;
        }
        let most = held.iter().max();
        let rank = |client: &Client| (!client.is_idle(), client.since());
        let candidates = budgets.iter().zip(&held).filter(|(_, held)| Some(*held) == most);
        let candidates = candidates.filter_map(|(budget, _)| {
            let clients = budget.seats.at(protocol).lock();
            let others = clients.values().filter(|client| client.id != newcomer.id);
            Some((budget, others.min_by_key(|client| rank(client))?.clone()))
        });
        if let Some((budget, client)) = candidates.min_by_key(|(_, client)| rank(client)) {
            // At once, or the next newcomer would choose it too.
            budget.seats.at(protocol).lock().remove(&client.id);
            budget.metrics.displaced.inc();
            client.signal(Signal::CLOSE);
        }
    }
}
