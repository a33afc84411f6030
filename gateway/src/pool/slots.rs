//! Who may hold a backend connection. A state machine over counts; it knows no connection.
//!
//! The more a tenant holds, the more must be free for it to take another, so a few greedy tenants never take
//! everything. A tenth of the pool goes only to tenants that hold almost none. A freed slot goes to the
//! waiting tenant that holds the fewest.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::tenant::TenantId;

const ALMOST_NONE: u32 = 2;
/// A tenant may hold this many times what is free outside the reserve: alone, about 80% of the pool.
const HELD_PER_FREE: u32 = 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

struct Holder<W> {
    held: u32,
    cap: u32,
    waiting: VecDeque<(Ticket, W)>,
}

pub struct Slots<W> {
    size: u32,
    lent: u32,
    waiting: u32,
    tickets: u64,
    holders: HashMap<TenantId, Holder<W>>,
    /// Waiting tenants under their own cap, by what they hold and then by age.
    line: BTreeSet<(u32, Ticket, TenantId)>,
}

impl<W> Slots<W> {
    pub fn new(size: u32) -> Self {
        Self { size, lent: 0, waiting: 0, tickets: 0, holders: HashMap::new(), line: BTreeSet::new() }
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    pub fn resize(&mut self, size: u32) {
        self.size = size;
    }

    pub fn lent(&self) -> u32 {
        self.lent
    }

    pub fn waiting(&self) -> u32 {
        self.waiting
    }

    pub fn held_by(&self, tenant: TenantId) -> u32 {
        self.holders.get(&tenant).map_or(0, |holder| holder.held)
    }

    /// Whether a tenant that holds nothing has to wait.
    pub fn is_starving(&self) -> bool {
        self.line.first().is_some_and(|(held, ..)| *held == 0)
    }

    pub fn holders(&self) -> Vec<TenantId> {
        self.holders.keys().copied().collect()
    }

    /// Grants a slot, or queues `waiter` and returns its ticket.
    pub fn request(&mut self, tenant: TenantId, cap: u32, waiter: impl FnOnce() -> W) -> Option<Ticket> {
        self.tickets += 1;
        let (ticket, size, lent) = (Ticket(self.tickets), self.size, self.lent);
        let ticket = self.update(tenant, |holder| {
            holder.cap = cap;
            if holder.waiting.is_empty() && holder.held < cap && has_room(size, lent, holder.held) {
                holder.held += 1;
                return None;
            }
            holder.waiting.push_back((ticket, waiter()));
            Some(ticket)
        });
        *if ticket.is_some() { &mut self.waiting } else { &mut self.lent } += 1;
        ticket
    }

    /// Grants a slot for a moment's use, from the reserve if need be, without queueing.
    pub fn request_spare(&mut self, tenant: TenantId, cap: u32) -> bool {
        let is_granted = self.lent < self.size && self.held_by(tenant) < cap;
        if is_granted {
            self.update(tenant, |holder| holder.held += 1);
            self.lent += 1;
        }
        is_granted
    }

    /// Gives back the slot, or the place in the queue if `ticket` is still waiting.
    pub fn release(&mut self, tenant: TenantId, ticket: Option<Ticket>) {
        let was_waiting = self.update(tenant, |holder| {
            let place =
                ticket.and_then(|ticket| holder.waiting.binary_search_by_key(&ticket, |(t, _)| *t).ok());
            match place {
                Some(place) => drop(holder.waiting.remove(place)),
                None => holder.held -= 1,
            }
            place.is_some()
        });
        *if was_waiting { &mut self.waiting } else { &mut self.lent } -= 1;
    }

    /// Grants a slot to the next waiter, if one may have it. Call until `None` after any change.
    pub fn grant_next(&mut self) -> Option<W> {
        let &(_, _, tenant) = self.line.first().filter(|(held, ..)| has_room(self.size, self.lent, *held))?;
        self.lent += 1;
        self.waiting -= 1;
        self.update(tenant, |holder| {
            holder.held += 1;
            holder.waiting.pop_front().map(|(_, waiter)| waiter)
        })
    }

    /// Changes a holder and keeps its place in the line right.
    fn update<T>(&mut self, tenant: TenantId, change: impl FnOnce(&mut Holder<W>) -> T) -> T {
        let holder =
            self.holders.entry(tenant).or_insert(Holder { held: 0, cap: 0, waiting: VecDeque::new() });
        let place = |holder: &Holder<W>| {
            holder
                .waiting
                .front()
                .filter(|_| holder.held < holder.cap)
                .map(|(ticket, _)| (holder.held, *ticket, tenant))
        };
        let before = place(holder);
        let result = change(holder);
        let after = place(holder);
        if holder.held == 0 && holder.waiting.is_empty() {
            self.holders.remove(&tenant);
        }
        if before != after {
            before.map(|place| self.line.remove(&place));
            self.line.extend(after);
        }
        result
    }
}

fn has_room(size: u32, lent: u32, held: u32) -> bool {
    let free = size.saturating_sub(lent);
    free > 0 && (held < ALMOST_NONE || held < HELD_PER_FREE * free.saturating_sub(size.div_ceil(10)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn take_all(slots: &mut Slots<u64>, tenant: u64) -> u32 {
        while slots.request(TenantId(tenant), 1000, || tenant).is_none() {}
        slots.held_by(TenantId(tenant))
    }

    #[test]
    fn greedy_tenants_leave_room_for_others() {
        let mut slots = Slots::new(100);
        assert_eq!([1, 2, 3, 4].map(|tenant| take_all(&mut slots, tenant)), [80, 9, 2, 2]);
        assert_eq!(slots.request(TenantId(5), 1000, || 5), None);
    }

    #[test]
    fn a_freed_slot_goes_to_the_tenant_that_holds_least() {
        let mut slots = Slots::new(2);
        assert_eq!([1, 2].map(|tenant| take_all(&mut slots, tenant)), [2, 0]);
        slots.release(TenantId(1), None);
        assert_eq!((slots.grant_next(), slots.grant_next()), (Some(2), None));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn no_slot_is_lost_and_no_cap_is_passed(steps in prop::collection::vec((0..4_u64, any::<Option<prop::sample::Index>>()), 0..200)) {
            let (mut slots, mut claims) = (Slots::new(8), Vec::new());
            for (tenant, release) in steps {
                match release.filter(|_| !claims.is_empty()) {
                    Some(which) => {
                        let (tenant, ticket) = claims.swap_remove(which.index(claims.len()));
                        slots.release(tenant, ticket);
                    }
                    None => claims.push((TenantId(tenant), slots.request(TenantId(tenant), 5, || ()))),
                }
                while slots.grant_next().is_some() {}
                prop_assert_eq!((slots.lent() + slots.waiting()) as usize, claims.len());
                prop_assert!(slots.lent() <= 8 && (0..4).all(|tenant| slots.held_by(TenantId(tenant)) <= 5));
                // While anything is free, nobody with a claim holds nothing.
                prop_assert!(slots.lent() == 8 || claims.iter().all(|(tenant, _)| slots.held_by(*tenant) > 0));
            }
        }
    }
}
