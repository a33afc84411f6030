//! What stands for the logstores in a build without the feature `logs`, where no tenant has the route.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use fairgate_config::LogstoreSettings;

use crate::error::Refusal;
use crate::gateway::LogUsage;
use crate::route::description::TableInfo;

pub struct Logstores;

impl Logstores {
    pub fn new(_: PathBuf, _: &LogstoreSettings, _: usize) -> std::io::Result<Arc<Self>> {
        Ok(Arc::new(Self))
    }

    pub async fn open(&self) -> anyhow::Result<()> {
        Ok(())
    }

    pub async fn inherit(self: Arc<Self>) {}

    pub async fn close(&self) {}

    pub fn usage(&self, _: u64) -> Option<LogUsage> {
        None
    }

    pub fn tenants(&self) -> Option<BTreeSet<u64>> {
        Some(BTreeSet::new())
    }

    pub async fn erase(&self, _: u64) -> Result<(), Refusal> {
        Ok(())
    }

    pub async fn describe(&self, _: u64) -> Result<Vec<TableInfo>, Refusal> {
        Ok(Vec::new())
    }

    pub fn metrics(&self) -> String {
        String::new()
    }
}
