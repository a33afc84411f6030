//! A tenant's data at one moment, for as long as an export takes.

use std::cell::Cell;
use std::sync::{Arc, Weak};

use tokio::sync::oneshot;

use super::Tenant;
use crate::machine::Fault;
use crate::node::{Frozen, Node, Placement};
use crate::pace::Pacer;
use crate::part::Catalog;
use crate::{Error, Index, Op, Outcome, Usage};

pub struct Snapshot {
    /// A task of the node holds the other end, so that a slow export cannot keep the node from closing.
    held: Weak<Held>,
    _release: oneshot::Sender<()>,
    catalogs: Vec<Catalog>,
    tenant: u64,
    pacer: Arc<Pacer>,
}

struct Held {
    frozen: Frozen,
    placement: Arc<Placement>,
    node: Arc<Node>,
}

impl Tenant {
    /// All of the tenant's data as it is now, for as long as the snapshot is kept.
    pub async fn snapshot(&self) -> Result<Snapshot, Error> {
        let node = self.store.node().await?;
        let placement = node.placement(self.id);
        let parts = placement.parts.clone();
        let frozen = node.blocking(move |node| node.freeze(&parts)).await??;
        let (catalogs, (_release, released)) = (frozen.catalogs.clone(), oneshot::channel());
        let kept = Arc::new(Held { frozen, placement, node: node.clone() });
        let held = Arc::downgrade(&kept);
        node.runtime.spawn(async move {
            tokio::select! {
                _ = released => {}
                () = kept.node.stopped() => {}
            }
        });
        Ok(Snapshot { held, _release, catalogs, tenant: self.id, pacer: self.long_reads.clone() })
    }
}

impl Snapshot {
    /// Any read but those that go by a board's order. It is paced as the tenant's other scans are.
    pub async fn run(&self, op: Op) -> Outcome {
        op.size()?;
        let held = self.held.upgrade().filter(|held| !held.node.is_stopping()).ok_or(Error::Unavailable)?;
        let node = held.node.clone();
        let turn = self.pacer.turn(&node.activity, self.tenant).await;
        let read = move |_: &_| (held.frozen.run(&held.placement, &op, &Cell::new(0)), turn).0;
        node.blocking(read).await?.map_err(Fault::into_error)
    }

    pub fn usage(&self) -> Usage {
        self.catalogs.iter().map(Catalog::usage).sum()
    }

    pub fn indexes(&self) -> Vec<Index> {
        Catalog::indexes_of(&self.catalogs)
    }
}
