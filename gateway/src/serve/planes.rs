//! The parts of a running gateway, and the two ways in which they end: a stop, or a successor's takeover.

use std::sync::Arc;

use arc_swap::ArcSwap;
use axum::Router;
use rustls::ServerConfig;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::JoinSet;

use super::listeners::Listeners;
use super::takeover::{Estate, Successor};
use crate::control::Control;
use crate::gateway::Gateway;
use crate::http::{self, Records};
use crate::tenant::{Ban, TenantId};

pub struct Planes {
    pub gateway: Arc<Gateway>,
    pub control: Arc<Control>,
    pub records: Records,
    pub http_tls: Arc<ArcSwap<ServerConfig>>,
    pub bans: mpsc::UnboundedReceiver<(TenantId, Ban)>,
    pub listeners: Listeners,
    pub router: Router,
    pub stop_http: watch::Sender<()>,
    /// Holds a task for as long as the previous process drains.
    pub predecessor: JoinSet<()>,
}

impl Planes {
    pub fn serve_http(&self) -> anyhow::Result<()> {
        // A failed handover may not have got as far as pausing it.
        self.stop_http.send_replace(());
        tokio::spawn(http::serve(
            self.listeners.http()?,
            self.router.clone(),
            self.http_tls.clone(),
            self.stop_http.subscribe(),
        ));
        Ok(())
    }

    /// Only one process may write the control database, so HTTP stays paused even if this fails.
    pub async fn hand_over(&self, successor: &mut Successor, estate: Estate) -> anyhow::Result<()> {
        self.stop_http.send_replace(());
        self.stop_http.closed().await;
        let frozen = self.control.freeze().await;
        successor.offer(estate).await?;
        std::mem::forget(frozen);
        Ok(())
    }

    /// Bans that are earned meanwhile go to the `successor`, if there is one.
    pub async fn drain(self, successor: Option<Successor>, impatience: impl Future) {
        let Self {
            gateway, control, records, mut bans, listeners, mut predecessor, stop_http: _serving, ..
        } = self;
        gateway.stop_accepting().await;
        drop(listeners);
        let has_successor = successor.is_some();
        let doors =
            async { if has_successor { gateway.release_store().await } else { gateway.drain_doors().await } };
        let drained = async {
            tokio::select! {
                // The predecessor's transactions need the private server, which stops with this process.
                _ = async { tokio::join!(gateway.drain(), doors, predecessor.join_next()) } => {}
                _ = impatience => {}
            }
        };
        match successor {
            Some(successor) => successor.attend(&gateway, &mut bans, drained).await,
            None => storing_bans(&control, &mut bans, drained).await,
        }
        records.history.write().await;
        _ = records
            .load
            .write()
            .await
            .inspect_err(|error| tracing::error!(%error, "cannot write the last of the load"));
        tokio::join!(gateway.kv.close(), gateway.logs.close());
    }
}

/// Stores the data plane's bans for as long as `work` runs.
pub async fn storing_bans<T>(
    control: &Control,
    bans: &mut mpsc::UnboundedReceiver<(TenantId, Ban)>,
    work: impl Future<Output = T>,
) -> T {
    let (done, is_done) = oneshot::channel();
    let work = async {
        let result = work.await;
        _ = done.send(());
        result
    };
    tokio::join!(work, control.store_bans(bans, is_done)).0
}
