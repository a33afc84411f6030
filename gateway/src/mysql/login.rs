//! Greets a client as the server would, and takes it through its login. No backend connection is needed for that.

use std::future::poll_fn;
use std::task::Poll;

use bytes::BytesMut;

use super::Stop;
use super::authenticate::{Entry, authenticate};
use super::client::{Client, Signal};
use super::listener::Pass;
use super::session::Session;
use crate::error;
use crate::gateway::Gateway;
use crate::protocol::handshake::{
    CACHING_SHA2_PASSWORD, Credentials, Greeting, NATIVE_PASSWORD, fresh_scramble,
};
use crate::protocol::{Capabilities, Malformed, Wire, frame};

/// The server allows 64 KiB of connection attributes.
const MAX_LOGIN_PACKET: usize = 68 * 1024;

/// A client's whole life.
pub async fn serve(pass: Pass, wire: Wire) {
    pass.client.attach().await;
    // Boxed, so that an open connection does not carry the memory that its login needed.
    if let Some(mut session) = Box::pin(log_in(pass, wire)).await {
        session.run().await;
    }
}

async fn log_in(pass: Pass, mut wire: Wire) -> Option<Box<Session>> {
    let (gateway, client) = (&pass.gateway, &pass.client);
    let evicted = poll_fn(|_| if client.is_marked(Signal::CLOSE) { Poll::Ready(()) } else { Poll::Pending });
    let outcome = tokio::select! {
        biased;
        outcome = handshake(gateway, client, &mut wire) => outcome,
        () = evicted => Err(Stop::Closed),
        () = tokio::time::sleep(gateway.settings.load().login_timeout) => Err(Stop::Closed),
    };
    match outcome {
        Ok(entry) => {
            pass.logged_in();
            Session::open(pass, wire, entry).await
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

async fn handshake(gateway: &Gateway, client: &Client, wire: &mut Wire) -> Result<Entry, Stop> {
    let server = gateway.backend.facts.load().greeting.clone();
    let greeting = Greeting {
        connection_id: client.id,
        scramble: fresh_scramble(),
        capabilities: server.capabilities - Capabilities::TRANSPORT,
        method: default_method(&server).to_vec(),
        ..server
    };
    wire.put(|p| greeting.write(p));
    let packet = exchange(wire).await?;
    let credentials = Credentials::parse_login(&packet, greeting.capabilities).map_err(bad_handshake)?;
    // A client that opens with another method than the greeting's may not have answered its scramble.
    let is_answered = credentials.method == greeting.method
        || credentials.method == NATIVE_PASSWORD && !credentials.answer.is_empty();
    authenticate(gateway, client, wire, &credentials, greeting.scramble, is_answered).await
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
            if sequence != wire.sequence {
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
