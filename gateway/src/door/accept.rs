//! Takes a client from its connect to its first command: a pass, a PROXY header, and TLS.

use std::io;
use std::sync::Arc;

use fairgate_config::TenantPort;
use tokio::io::AsyncWriteExt;

use super::login::is_listed;
use super::{Connection, Protocol};
use crate::error;
use crate::gateway::Gateway;
use crate::mysql::Stop;
use crate::mysql::client::{Peer, Signal};
use crate::mysql::listener::{Listener, Pass};
use crate::mysql::login::{in_time, see_through_proxy};
use crate::protocol::{Stream, Wire};

/// A TLS handshake starts with it, and no command of either protocol does.
const TLS_HANDSHAKE: u8 = 0x16;
const FIRST_READ: usize = 2048;

impl Gateway {
    /// Starts accepting clients. Those of a tenant's `own` port need no login.
    pub(crate) fn open_door(
        self: &Arc<Self>,
        listener: std::net::TcpListener,
        protocol: Protocol,
        own: Option<TenantPort>,
    ) -> io::Result<()> {
        let _runtime = self.kv_runtime.enter();
        let (gateway, listener, own) = (self.clone(), Listener::port(listener)?, own.map(Arc::new));
        let admit = move |stream, peer| admit(&gateway, protocol, own.clone(), stream, peer);
        self.acceptors.lock().spawn(listener.accept_all(admit));
        Ok(())
    }
}

fn admit(
    gateway: &Arc<Gateway>,
    protocol: Protocol,
    own: Option<Arc<TenantPort>>,
    mut stream: Stream,
    peer: Peer,
) {
    let doorway = &gateway.door(protocol).doorway;
    if let Some(pass) = Pass::issue(gateway, doorway, gateway.capacity(protocol), peer) {
        tokio::spawn(serve(pass, protocol, own, Wire::new(stream, FIRST_READ)));
        return;
    }
    gateway.metrics.count_login_failure(&error::TOO_MANY_CONNECTIONS);
    // In the words of the real servers, which some clients look for.
    let refusal: &[u8] = match protocol {
        Protocol::Redis => b"-ERR max number of clients reached\r\n",
        Protocol::Memcached => b"ERROR Too many open connections\r\n",
    };
    tokio::spawn(async move { stream.write_all(refusal).await });
}

async fn serve(mut pass: Pass, protocol: Protocol, own: Option<Arc<TenantPort>>, mut wire: Wire) {
    pass.client.attach().await;
    // Boxed, so that an open connection does not carry the memory that its handshake needed.
    if Box::pin(greet(&mut pass, &mut wire, own.as_deref())).await.is_none() {
        return;
    }
    let connection = Connection::new(pass, protocol, wire);
    match protocol {
        Protocol::Redis => Box::pin(crate::redis::serve(connection)).await,
        Protocol::Memcached => Box::pin(crate::memcached::serve(connection, own)).await,
    }
}

async fn greet(pass: &mut Pass, wire: &mut Wire, own: Option<&TenantPort>) -> Option<()> {
    see_through_proxy(pass, wire).await?;
    let gateway = &pass.gateway;
    let handshake = async {
        if wire.input.is_empty() {
            wire.fill().await.map_err(|_| Stop::Closed)?;
        }
        if wire.input.first() != Some(&TLS_HANDSHAKE) {
            return Ok(());
        }
        let certificate = gateway.tls.load_full().ok_or(Stop::Closed)?;
        wire.accept_tls(certificate.config.clone()).await.map_err(|error| {
            tracing::debug!(%error, client = pass.client.host(), "a TLS handshake failed");
            gateway.metrics.count_login_failure(&error::BAD_HANDSHAKE);
            Stop::Closed
        })
    };
    if !own.is_some_and(|port| is_listed(port, pass.client.origin)) {
        return in_time(pass, handshake).await.ok();
    }
    // With no login to send, a pool of connections stays silent until it is needed.
    tokio::select! {
        outcome = handshake => outcome.ok(),
        () = pass.client.signalled(Signal::CLOSE) => None,
    }
}
