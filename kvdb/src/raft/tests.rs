use std::sync::Arc;

use fairgate_config::KvEngine;
use openraft::StorageError;
use openraft::testing::log::{StoreBuilder, Suite};
use tempfile::TempDir;

use super::{Replica, StateMachine, Types};
use crate::log::{Log, ShardLog};
use crate::part::Disk;

struct Builder(KvEngine);

impl StoreBuilder<Types, ShardLog, StateMachine, TempDir> for Builder {
    async fn build(&self) -> Result<(TempDir, ShardLog, StateMachine), StorageError<Types>> {
        let directory = tempfile::tempdir().unwrap();
        let engine = crate::engine::open(self.0, &directory.path().join("engine"), 1 << 20).unwrap();
        let log = Log::open(&directory.path().join("log")).unwrap().of_shard(0);
        Ok((directory, log, StateMachine(Replica::open(0, Arc::new(Disk::new(engine, 1 << 20))).unwrap())))
    }
}

#[tokio::test]
async fn openrafts_storage_suite_passes_on_fjall() {
    Suite::test_all(Builder(KvEngine::Fjall)).await.unwrap();
}

#[tokio::test]
async fn openrafts_storage_suite_passes_on_redb() {
    Suite::test_all(Builder(KvEngine::Redb)).await.unwrap();
}
