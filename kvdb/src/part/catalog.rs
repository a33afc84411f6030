//! What a part knows about itself. It is stored with each write of the part's records.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use crate::{JsonPath, Usage};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Catalog {
    /// The last log entry in it, which a replay skips with all before it.
    pub applied: u64,
    /// The last version or id that was given out.
    pub clock: u64,
    databases: Vec<Database>,
    pub indexes: Vec<IndexState>,
    /// In the tenant's first shard: the keys at which each further one starts.
    pub splits: Vec<Bytes>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Database {
    pub generation: u64,
    pub keys: u64,
    pub usage: Usage,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct IndexState {
    pub id: u64,
    pub name: String,
    pub path: JsonPath,
    pub is_ready: bool,
    /// The last key that the build has entered.
    pub built_to: Option<Bytes>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Index {
    pub name: String,
    pub path: JsonPath,
    pub is_ready: bool,
}

impl Catalog {
    pub fn tick(&mut self) -> u64 {
        self.clock += 1;
        self.clock
    }

    pub fn database(&self, db: u8) -> Database {
        self.databases.get(usize::from(db)).copied().unwrap_or_default()
    }

    pub fn database_mut(&mut self, db: u8) -> &mut Database {
        let db = usize::from(db);
        self.databases.resize(self.databases.len().max(db + 1), Database::default());
        &mut self.databases[db]
    }

    /// The numbers of the databases that have ever been written to, and those between them.
    pub fn used_databases(&self) -> std::ops::Range<u8> {
        0..self.databases.len() as u8
    }

    pub fn usage(&self) -> Usage {
        self.databases.iter().map(|database| database.usage).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.usage().records == 0 && self.indexes.is_empty()
    }

    /// The indexes of a tenant with these parts. One is ready once it is in all of them.
    pub fn indexes_of(catalogs: &[Self]) -> Vec<Index> {
        let is_ready =
            |name: &str, catalog: &Self| catalog.indexes.iter().any(|own| own.name == name && own.is_ready);
        let mut indexes = Vec::<Index>::new();
        for IndexState { name, path, .. } in catalogs.iter().flat_map(|catalog| &catalog.indexes) {
            if indexes.iter().all(|known| known.name != *name) {
                let is_ready = catalogs.iter().all(|catalog| is_ready(name, catalog));
                indexes.push(Index { name: name.clone(), path: path.clone(), is_ready });
            }
        }
        indexes
    }
}
