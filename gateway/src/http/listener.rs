//! Accepts HTTP connections. `axum::serve` bounds neither their number nor their idle time, and these
//! connections draw on the same file descriptors as the tenants' do.

use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use axum::{Extension, Router};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};

/// Further connections wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 512;
/// Also how long a connection may idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// How long a connection that was accepted just before a stop has to send its request.
const STOP_GRACE: Duration = Duration::from_millis(250);

/// Tells a request of unbounded length to end, since a takeover waits for every request.
#[derive(Clone)]
pub(super) struct Stop(watch::Receiver<()>);

impl Stop {
    pub const REASON: &str = "fairgate is stopping or being replaced";
    /// Lets one that is nearly done finish.
    const PATIENCE: Duration = Duration::from_secs(5);

    pub async fn is_overdue(mut self) {
        _ = self.0.changed().await;
        tokio::time::sleep(Self::PATIENCE).await;
    }
}

/// Runs until `stop` changes or loses its sender. A connection keeps a copy of `stop` until it has ended.
pub async fn serve(mut listener: TcpListener, router: Router, mut stop: watch::Receiver<()>) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    let router = router.layer(Extension(Stop(stop.clone())));
    loop {
        // The trait's `accept` waits out errors such as a lack of descriptors.
        let accept = async { (slots.clone().acquire_owned().await, Listener::accept(&mut listener).await) };
        let (slot, (stream, peer)) = tokio::select! {
            accepted = accept => accepted,
            _ = stop.changed() => return,
        };
        _ = stream.set_nodelay(true);
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), TowerToHyperService::new(router.clone()));
        let mut stop = stop.clone();
        tokio::spawn(async move {
            let mut connection = std::pin::pin!(connection);
            let stopped = async {
                _ = stop.changed().await;
                tokio::time::sleep(STOP_GRACE).await;
            };
            let result = tokio::select! {
                result = &mut connection => result,
                () = stopped => {
                    connection.as_mut().graceful_shutdown();
                    connection.await
                }
            };
            if let Err(error) = result {
                tracing::debug!(%peer, %error, "an HTTP connection failed");
            }
            drop(slot);
        });
    }
}
