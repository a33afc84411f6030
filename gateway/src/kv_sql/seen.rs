//! The rows that a scan has given, for orders in which a change can move a row into its way again.

use std::collections::BTreeSet;
use std::sync::Arc;

use xxhash_rust::xxh3::xxh3_128;

use super::store::hold;
use super::table::Row;
use crate::admission::budget::{Budget, Reservation};
use crate::error::Refusal;

/// A hash, and its share of the tree.
const ENTRY_BYTES: usize = 24;

#[derive(Default)]
pub struct Seen {
    /// A tree, since growing a large table would hold up the relay.
    names: BTreeSet<u128>,
    memory: Option<Reservation>,
}

impl Seen {
    /// Drops the rows of `page` whose `column` an earlier page had.
    pub fn sift(
        &mut self,
        budget: &Arc<Budget>,
        page: &mut Vec<Row>,
        column: usize,
        is_last: bool,
    ) -> Result<(), Refusal> {
        let name = |row: &Row| row[column].as_text().map_or(0, |name| xxh3_128(name));
        if is_last {
            page.retain(|row| self.names.is_empty() || !self.names.contains(&name(row)));
            *self = Self::default();
            return Ok(());
        }
        page.retain(|row| self.names.insert(name(row)));
        hold(budget, &mut self.memory, page.len() * ENTRY_BYTES)
    }
}
