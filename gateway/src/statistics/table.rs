//! A bounded table that keeps its heaviest entries whatever else passes through it.
//!
//! Once it is full, a hand goes round looking for an entry to replace. It passes over the [`PROTECTED`] heaviest,
//! and over any that was used again since it last came by, so a frequent newcomer has time to gain weight.

use std::collections::HashMap;

pub const CAPACITY: usize = 200;
const PROTECTED: usize = 150;

pub struct Table<T> {
    index: HashMap<u64, usize>,
    slots: Vec<Slot<T>>,
    hand: usize,
    /// Heavier entries are protected. It is worked out at the start of each round.
    floor: u64,
}

struct Slot<T> {
    key: u64,
    weight: u64,
    is_in_use: bool,
    value: T,
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self { index: HashMap::new(), slots: Vec::new(), hand: 0, floor: 0 }
    }
}

impl<T> Table<T> {
    /// Adds `weight` to the entry for `key`, which is made if need be.
    pub fn charge(&mut self, key: u64, weight: u64, make: impl FnOnce() -> T) -> &mut T {
        if let Some(&place) = self.index.get(&key) {
            let slot = &mut self.slots[place];
            (slot.weight, slot.is_in_use) = (slot.weight.saturating_add(weight), true);
            return &mut slot.value;
        }
        let slot = Slot { key, weight, is_in_use: false, value: make() };
        let place = if self.slots.len() < CAPACITY {
            self.slots.push(slot);
            self.slots.len() - 1
        } else {
            let place = self.next_victim();
            self.index.remove(&std::mem::replace(&mut self.slots[place], slot).key);
            place
        };
        self.index.insert(key, place);
        &mut self.slots[place].value
    }

    fn next_victim(&mut self) -> usize {
        loop {
            if self.hand == 0 {
                let mut weights: [u64; CAPACITY] = std::array::from_fn(|place| self.slots[place].weight);
                self.floor = *weights.select_nth_unstable(CAPACITY - PROTECTED - 1).1;
            }
            let (place, slot) = (self.hand, &mut self.slots[self.hand]);
            self.hand = (place + 1) % CAPACITY;
            if !std::mem::take(&mut slot.is_in_use) && slot.weight <= self.floor {
                return place;
            }
        }
    }

    /// Lets what was heavy long ago make way in the end.
    pub fn halve_weights(&mut self) {
        self.slots.iter_mut().for_each(|slot| slot.weight /= 2);
        self.floor /= 2;
    }

    pub fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.slots.iter().map(|slot| (slot.key, &slot.value))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_frequent_newcomer_stays_amid_churn() {
        let mut table = Table::default();
        for key in 0..CAPACITY as u64 {
            table.charge(key, 1_000_000, || 0);
        }
        for round in 0..10_000 {
            table.charge(1_000 + round, 5, || 0);
            if round % 10 == 0 {
                *table.charge(999, 1, || 0) += 1;
            }
        }
        assert!(table.iter().any(|(key, calls)| key == 999 && *calls > 990));
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn churn_neither_grows_it_nor_displaces_the_heavy(
            steps in prop::collection::vec((0..PROTECTED as u64, 0..20_u64, 0..1_000_u64), 1..300),
        ) {
            let (mut table, mut fresh, mut heavy) = (Table::default(), 1_000.., HashMap::<u64, u32>::new());
            for (key, churn, weight) in steps {
                *table.charge(key, 1_000 + weight, || 0) += 1;
                *heavy.entry(key).or_default() += 1;
                fresh.by_ref().take(churn as usize).for_each(|key| _ = table.charge(key, weight, || 0));
            }
            prop_assert!(table.slots.len() <= CAPACITY && table.index.len() == table.slots.len());
            let kept = table.iter().filter(|(key, _)| *key < 1_000).map(|(key, calls)| (key, *calls));
            prop_assert_eq!(kept.collect::<HashMap<_, _>>(), heavy);
        }
    }
}
