//! Accepts HTTP connections. `axum::serve` bounds neither their number nor their idle time, and these
//! connections draw on the same file descriptors as the tenants' do.

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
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
use rustls::ServerConfig;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Notify, Semaphore, watch};
use tokio_rustls::TlsAcceptor;

use super::access::Remote;
use crate::protocol::Stream;

/// Further connections wait in the kernel's backlog.
const MAX_CONNECTIONS: usize = 512;
/// Also how long a connection may idle between requests.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_HEADER_BYTES: usize = 32 * 1024;
/// How long a connection that was accepted just before a stop has to send its request.
const STOP_GRACE: Duration = Duration::from_millis(250);
/// How long an export or import may go on after a stop. A takeover waits for every connection.
const TRANSFER_GRACE: Duration = Duration::from_secs(5);

const TLS_HANDSHAKE: u8 = 22;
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
pub async fn serve(
    mut listener: TcpListener,
    router: Router,
    tls: Arc<ArcSwap<ServerConfig>>,
    mut stop: watch::Receiver<()>,
) {
    let slots = Arc::new(Semaphore::new(MAX_CONNECTIONS));
    loop {
        // The trait's `accept` waits out errors such as a lack of descriptors.
        let accept = async { (slots.clone().acquire_owned().await, Listener::accept(&mut listener).await) };
        let (slot, (stream, peer)) = tokio::select! {
            accepted = accept => accepted,
            _ = stop.changed() => return,
        };
        let served = serve_one(stream, peer, router.clone(), tls.load_full(), stop.clone());
        tokio::spawn(async move {
            if let Err(error) = served.await {
                tracing::debug!(%peer, %error, "an HTTP connection failed");
            }
            drop(slot);
        });
    }
}

/// Shakes hands if the client begins with that, which no HTTP method does.
async fn open(stream: TcpStream, tls: Arc<ServerConfig>) -> std::io::Result<(Stream, bool)> {
    let mut first = [0];
    stream.peek(&mut first).await?;
    Ok(match first {
        [TLS_HANDSHAKE] => (Box::new(TlsAcceptor::from(tls).accept(stream).await?), true),
        _ => (Box::new(stream), false),
    })
}

async fn serve_one(
    stream: TcpStream,
    address: SocketAddr,
    router: Router,
    tls: Arc<ServerConfig>,
    mut stop: watch::Receiver<()>,
) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let (port, transfer) = (stream.local_addr()?.port(), Transfer::default());
    let mut stopped = pin!(async {
        _ = stop.changed().await;
        tokio::time::sleep(STOP_GRACE).await;
    });
    let (stream, has_tls) = tokio::select! {
        opened = tokio::time::timeout(HEADER_TIMEOUT, open(stream, tls)) => opened??,
        () = &mut stopped => return Ok(()),
    };
    let router = TowerToHyperService::new(router);
    let service = service_fn(|mut request: Request<Incoming>| {
        let is_encrypted =
            has_tls || request.headers().get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
        request.extensions_mut().insert(transfer.clone());
        request.extensions_mut().insert(Remote { address, port, is_encrypted, has_tls });
        router.call(request)
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT)
            .max_buf_size(MAX_HEADER_BYTES)
            .serve_connection(TokioIo::new(stream), service)
    );
    tokio::select! {
        result = &mut connection => return Ok(result?),
        () = stopped => connection.as_mut().graceful_shutdown(),
    }
    tokio::select! {
        result = connection => Ok(result?),
        () = transfer.outlasts_grace() => Ok(()),
    }
}
