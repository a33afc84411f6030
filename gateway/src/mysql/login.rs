//! Greets a client as the server would, and takes it through its login. No backend connection is needed for that.

use bytes::{Buf, BytesMut};

use super::Stop;
use super::authenticate::{Attempt, Entry, authenticate};
use super::client::{Client, Signal};
use super::listener::Pass;
use super::passthrough::{self, Tunnel};
use super::session::Session;
use crate::error;
use crate::gateway::Gateway;
use crate::protocol::codec::Codec;
use crate::protocol::handshake::{
    CACHING_SHA2_PASSWORD, Credentials, Greeting, NATIVE_PASSWORD, fresh_scramble,
};
use crate::protocol::proxy_header::ProxyHeader;
use crate::protocol::{Capabilities, Malformed, Wire, frame};
use crate::tenant::Origin;

/// The server allows 64 KiB of connection attributes.
const MAX_LOGIN_PACKET: usize = 68 * 1024;

enum Admitted {
    Tenant(Entry),
    Through(Box<Tunnel>),
}

/// A client's whole life.
pub async fn serve(pass: Pass, wire: Wire) {
    pass.client.attach().await;
    // Boxed, so that an open connection does not carry the memory that its login needed.
    if let Some(mut session) = Box::pin(log_in(pass, wire)).await {
        session.run().await;
    }
}

async fn log_in(mut pass: Pass, mut wire: Wire) -> Option<Box<Session>> {
    see_through_proxy(&mut pass, &mut wire).await?;
    let (gateway, client) = (&pass.gateway, &pass.client);
    match in_time(&pass, handshake(gateway, client, &mut wire)).await {
        Ok((Admitted::Through(tunnel), codec)) => {
            pass.logged_in();
            wire.flush().await.ok()?;
            if let Some(codec) = codec {
                wire.compress(codec);
            }
            tunnel.run(&mut wire).await;
            None
        }
        Err(Stop::Failed(error)) => {
            wire.put(|p| error.write(p));
            let _ = in_time(&pass, async { Ok(wire.flush().await) }).await;
            None
        }
        Ok((Admitted::Tenant(entry), codec)) => {
            pass.logged_in();
            let mut session = Session::open(pass, wire, entry).await?;
            // The OK that ends a login is the last packet without it.
            if let Some(codec) = codec {
                session.wire().compress(codec);
            }
            Some(session)
        }
        Err(Stop::Refused(refusal) | Stop::Closing(refusal)) => {
            gateway.metrics.count_login_failure(refusal.code);
            wire.put(|p| refusal.packet().write(p));
            let _ = tokio::time::timeout(gateway.settings.load().login_timeout, wire.flush()).await;
            None
        }
        Err(_) => None,
    }
}

/// Takes the client's address from its PROXY header, if it comes from a load balancer.
pub async fn see_through_proxy(pass: &mut Pass, wire: &mut Wire) -> Option<()> {
    if let Origin::Address(address) = pass.client.origin
        && pass.gateway.settings.load().proxy_protocol_from.covers(address)
        && let Some(source) = in_time(pass, read_proxy_header(wire)).await.ok()?.source
    {
        pass.relocate(source.into())?;
        pass.client.attach().await;
    }
    Some(())
}

/// Gives up on a step of the login when the client is evicted or takes too long.
pub async fn in_time<T>(pass: &Pass, step: impl Future<Output = Result<T, Stop>>) -> Result<T, Stop> {
    tokio::select! {
        biased;
        outcome = step => outcome,
        () = pass.client.signalled(Signal::CLOSE) => Err(Stop::Closed),
        () = tokio::time::sleep(pass.gateway.settings.load().login_timeout) => Err(Stop::Closed),
    }
}

async fn read_proxy_header(wire: &mut Wire) -> Result<ProxyHeader, Stop> {
    loop {
        if let Some(header) = ProxyHeader::parse(&wire.input)? {
            wire.input.advance(header.length);
            return Ok(header);
        }
        wire.fill().await.map_err(|_| Stop::Closed)?;
    }
}

async fn handshake(
    gateway: &Gateway,
    client: &Client,
    wire: &mut Wire,
) -> Result<(Admitted, Option<Codec>), Stop> {
    let tls = gateway.tls.load_full();
    let mut transport = Capabilities::empty();
    transport.set(Capabilities::SSL, tls.is_some());
    transport.set(Capabilities::COMPRESS | Capabilities::ZSTD, gateway.settings.load().compression);
    let server = gateway.backend.facts.load().greeting.clone();
    let greeting = Greeting {
        connection_id: client.id,
        scramble: fresh_scramble(),
        capabilities: (server.capabilities - Capabilities::TRANSPORT) | transport,
        method: default_method(&server).to_vec(),
        ..server
    };
    wire.put(|p| greeting.write(p));
    let mut packet = exchange(wire).await?;
    if Credentials::capabilities(&packet).map_err(bad_handshake)?.contains(Capabilities::SSL) {
        let tls = tls.ok_or_else(|| bad_handshake(Malformed("login packet: TLS is not on offer")))?;
        // Boxed, so that a plain login does not carry its memory.
        Box::pin(wire.accept_tls(tls.config.clone())).await.map_err(|error| {
            tracing::debug!(%error, client = client.host(), "a TLS handshake failed");
            gateway.metrics.count_login_failure(&error::BAD_HANDSHAKE);
            Stop::Closed
        })?;
        packet = exchange(wire).await?;
    }
    let mut credentials = Credentials::parse_login(&packet, greeting.capabilities).map_err(bad_handshake)?;
    let codec = chosen_codec(credentials.capabilities, &packet);
    credentials.capabilities -= Capabilities::TRANSPORT;
    // A client that opens with another method than the greeting's may not have answered its scramble.
    let is_answered = credentials.method == greeting.method
        || credentials.method == NATIVE_PASSWORD && !credentials.answer.is_empty();
    let (credentials, scramble) = (&credentials, greeting.scramble);
    if gateway.settings.load().pass_through.iter().any(|user| user.as_bytes() == credentials.user) {
        let attempt = Attempt { gateway, client, wire, credentials, scramble, is_answered };
        return Ok((Admitted::Through(Box::pin(passthrough::open(attempt)).await?.into()), codec));
    }
    Ok((
        Admitted::Tenant(authenticate(gateway, client, wire, credentials, scramble, is_answered).await?),
        codec,
    ))
}

/// As on MySQL, zlib wins if a client takes both. The zstd level is the last byte of the login packet.
fn chosen_codec(capabilities: Capabilities, packet: &[u8]) -> Option<Codec> {
    if capabilities.contains(Capabilities::COMPRESS) {
        return Some(Codec::Zlib);
    }
    packet.last().filter(|_| capabilities.contains(Capabilities::ZSTD)).map(|&level| Codec::Zstd { level })
}

pub fn default_method(server: &Greeting) -> &'static [u8] {
    if server.method == CACHING_SHA2_PASSWORD { CACHING_SHA2_PASSWORD } else { NATIVE_PASSWORD }
}

fn bad_handshake(malformed: Malformed) -> Stop {
    Stop::Closing(error::BAD_HANDSHAKE.with(format!("Bad handshake: {malformed}")))
}

/// Sends what is queued and reads the client's reply.
pub async fn exchange(wire: &mut Wire) -> Result<BytesMut, Stop> {
    wire.flush().await.map_err(|_| Stop::Closed)?;
    loop {
        if let Some((length, sequence)) = frame::header(&wire.input) {
            if sequence != wire.sequence && !wire.is_compressed() {
                return Err(Stop::Closing(error::OUT_OF_ORDER.with("Got packets out of order")));
            }
            if length > MAX_LOGIN_PACKET {
                wire.sequence = sequence.wrapping_add(1);
                return Err(bad_handshake(Malformed("login packet: it is too long")));
            }
        }
        if let Some(packet) = wire.take_frame() {
            return Ok(packet);
        }
        wire.fill().await.map_err(|_| Stop::Closed)?;
    }
}
