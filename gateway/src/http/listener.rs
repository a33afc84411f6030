//! Accepts HTTP connections. `axum::serve` bounds neither their number nor their idle time, and these
//! connections draw on the same file descriptors as the tenants' do.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::BodyDataStream;
use axum::serve::Listener;
use futures_util::StreamExt;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::{Notify, Semaphore, watch};

/// Further connections wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 512;
/// Also how long a connection may idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// How long a connection that was accepted just before a stop has to send its request.
const STOP_GRACE: Duration = Duration::from_millis(250);
/// How long an export or import may go on after a stop. A takeover waits for every connection.
const TRANSFER_GRACE: Duration = Duration::from_secs(5);

const LINGER: Duration = Duration::from_secs(5);

/// Lets a request say that it may take any length of time, so that a stop cuts its connection off.
#[derive(Clone, Default)]
pub(super) struct Transfer(Arc<Notify>);

impl Transfer {
    pub fn begin(&self) {
        self.0.notify_one();
    }

    async fn outlasts_grace(&self) {
        self.0.notified().await;
        tokio::time::sleep(TRANSFER_GRACE).await;
        tracing::warn!("cutting off an export, import or load, since fairgate is being replaced");
    }
}

/// Reads the rest of a body that was refused, for a while, since many clients miss an answer that comes as they send.
pub(super) async fn linger(body: &mut BodyDataStream) {
    _ = tokio::time::timeout(LINGER, async { while let Some(Ok(_)) = body.next().await {} }).await;
}

/// Runs until `stop` changes or loses its sender. A connection keeps a copy of `stop` until it has ended.
pub async fn serve(mut listener: TcpListener, router: Router, mut stop: watch::Receiver<()>) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        // The trait's `accept` waits out errors such as a lack of descriptors.
        let accept = async { (slots.clone().acquire_owned().await, Listener::accept(&mut listener).await) };
        let (slot, (stream, peer)) = tokio::select! {
            accepted = accept => accepted,
            _ = stop.changed() => return,
        };
        _ = stream.set_nodelay(true);
        let transfer = Transfer::default();
        let service = {
            let (router, transfer) = (TowerToHyperService::new(router.clone()), transfer.clone());
            service_fn(move |mut request: Request<Incoming>| {
                request.extensions_mut().insert(transfer.clone());
                request.extensions_mut().insert(peer);
                router.call(request)
            })
        };
        let connection = http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service);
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
                    tokio::select! {
                        result = connection => result,
                        () = transfer.outlasts_grace() => Ok(()),
                    }
                }
            };
            if let Err(error) = result {
                tracing::debug!(%peer, %error, "an HTTP connection failed");
            }
            drop(slot);
        });
    }
}
