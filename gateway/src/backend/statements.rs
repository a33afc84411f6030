//! The statements prepared on one backend connection, shared by the clients that use it in turn.

use std::collections::HashMap;

/// A full pool of the default size stays under the server's default `max_prepared_stmt_count` of 16,382.
const CAPACITY: usize = 128;

#[derive(Debug, Default)]
pub struct Statements {
    /// By the hash of the text and of all that decides how it parses: the server's id, and when it was last used.
    by_key: HashMap<u128, (u32, u64)>,
    uses: u64,
}

impl Statements {
    pub fn get(&mut self, key: u128) -> Option<u32> {
        let (id, last_use) = self.by_key.get_mut(&key)?;
        self.uses += 1;
        *last_use = self.uses;
        Some(*id)
    }

    /// Takes a statement out of sharing, for as long as it has a cursor.
    pub fn remove(&mut self, id: u32) {
        self.by_key.retain(|_, (shared, _)| *shared != id);
    }

    /// Returns the statement that this one displaces, which the caller must close.
    #[must_use]
    pub fn insert(&mut self, key: u128, id: u32) -> Option<u32> {
        self.uses += 1;
        if let Some((replaced, _)) = self.by_key.insert(key, (id, self.uses)) {
            return Some(replaced);
        }
        if self.by_key.len() <= CAPACITY {
            return None;
        }
        let (&oldest, _) = self.by_key.iter().min_by_key(|(_, (_, last_use))| last_use)?;
        self.by_key.remove(&oldest).map(|(id, _)| id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_recently_used_gives_way() {
        let mut statements = Statements::default();
        for id in 0..CAPACITY as u32 {
            assert_eq!(statements.insert(id.into(), id), None);
        }
        assert_eq!(statements.get(0), Some(0));
        assert_eq!(statements.insert(1000, 1000), Some(1));
        assert_eq!(statements.insert(1000, 1001), Some(1000));
    }
}
