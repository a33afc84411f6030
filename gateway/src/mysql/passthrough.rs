//! Clients of the users in `mysql.pass_through`: each gets a backend connection of its own, and bytes are
//! copied both ways.
//!
//! The server sees the gateway's address and Unix user, not the client's. So the gateway first checks that the
//! client could have logged in directly, and then the server checks the same password. COM_CHANGE_USER would
//! skip the first check, and closes the connection.

use std::collections::HashMap;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Context, Poll};

use super::Stop;
use super::authenticate::Attempt;
use crate::backend::{BackendError, Connection};
use crate::error;
use crate::protocol::ending::OK;
use crate::protocol::handshake::Credentials;
use crate::protocol::{Capabilities, OkPacket, Wire, command, frame};
use crate::tenant::{Account, HostPattern, Key, Mirror, Origin, Verifier};

/// By user, with the most specific host first.
#[derive(Default)]
pub struct Passages {
    pub by_user: HashMap<String, Vec<Passage>>,
    /// The server does not take a TCP client on loopback for `localhost`.
    pub skips_names: bool,
}

impl Passages {
    /// Whether the server would take a client from `origin` for `host`.
    pub fn admit(&self, host: &HostPattern, origin: Origin) -> bool {
        host.matches(origin) && !(self.skips_names && origin != Origin::UnixSocket && host.0 == "localhost")
    }
}

/// One of the server's rows for a listed user.
pub struct Passage {
    pub host: HostPattern,
    pub verifier: Verifier,
    /// The host of the row that the server chooses for the gateway, or why this row's clients cannot use that.
    pub route: Result<String, String>,
    pub by_unix_user: bool,
}

pub struct Tunnel {
    server: Connection,
    _place: Arc<()>,
}

/// Logs in to the server for the client, and queues the OK.
pub async fn open(mut attempt: Attempt<'_>) -> Result<Tunnel, Stop> {
    let Attempt { gateway, client, credentials, .. } = attempt;
    let Credentials { capabilities, collation, database, .. } = *credentials;
    let (passages, user) = (gateway.logins.passages.load_full(), String::from_utf8_lossy(credentials.user));
    let passage = passages
        .by_user
        .get(&*user)
        .into_iter()
        .flatten()
        .find(|passage| passages.admit(&passage.host, client.origin));
    let Some(passage) = passage else { return Err(attempt.fail().await) };

    let mirror = Mirror { host: passage.route.clone().unwrap_or_default(), ..Mirror::default() };
    // The server would see the same Unix user in this client as in the gateway.
    let is_same_user = passage.by_unix_user && client.uid == Some(rustix::process::geteuid().as_raw());
    let trusts_unix_user = is_same_user && credentials.answer.len() <= 1;
    if trusts_unix_user || is_same_user && passage.verifier == Verifier::Unusable {
        mirror.key.get_or_init(|| Key::password(b""));
    }
    let account = Account::mirrored(user.into(), mirror);
    if account.key().is_none() {
        attempt.prove(&passage.verifier, &account).await?;
    }
    if let Err(reason) = &passage.route {
        return Err(attempt.denial(&format!(": the account {reason}")));
    }

    let place = gateway.logins.passing.clone();
    if Arc::strong_count(&place) - 1 > gateway.settings.load().max_pass_through as usize {
        return Err(error::TOO_MANY_CONNECTIONS
            .with("Too many connections: see mysql.max_pass_through")
            .into());
    }
    let connect = async {
        // These shape only the login packet, which is the gateway's own.
        let wanted = (capabilities | Capabilities::PLUGIN_AUTH)
            - Capabilities::CONNECT_ATTRS
            - Capabilities::CONNECT_WITH_DB;
        let mut server = gateway.backend.connector.connect_like(&account, wanted, collation).await?;
        if !database.is_empty() {
            server.put_command(command::INIT_DB, database);
            server.read().await?.into_rows()?;
        }
        Ok(server)
    };
    let server = connect.await.map_err(|error| match error {
        // Its text would name the gateway's address.
        BackendError::Server(error) if error.sqlstate == *error::ACCESS_DENIED.sqlstate => attempt.denial(""),
        BackendError::Server(error) => Stop::Failed(error),
        error => error.refusal().into(),
    })?;
    let ok = OkPacket { status: server.status, ..OkPacket::default() };
    attempt.wire.put(|p| ok.write(p, OK, capabilities, false));
    tracing::info!(
        user = account.user,
        from = client.host(),
        thread = server.thread(),
        "passing a client through"
    );
    Ok(Tunnel { server, _place: place })
}

impl Tunnel {
    /// Until either side closes.
    pub async fn run(mut self, client: &mut Wire) {
        // What the gateway might say on leaving could land in the middle of a packet.
        self.server.unanswered += 1;
        let server = &mut self.server.wire;
        let mut commands = Commands::default();
        poll_fn(|cx| {
            let is_open = copy(cx, client, server, |input| commands.allowed(input)).is_pending()
                && copy(cx, server, client, |input| Some(input.len())).is_pending();
            if is_open { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }
}

/// Reads only once all that was read before is written. `passable` says how much may go now, or `None` to stop.
fn copy(
    cx: &mut Context<'_>,
    from: &mut Wire,
    to: &mut Wire,
    mut passable: impl FnMut(&[u8]) -> Option<usize>,
) -> Poll<Option<()>> {
    loop {
        let progress = match std::task::ready!(to.poll_flush(cx)).ok().and_then(|()| passable(&from.input)) {
            Some(0) => std::task::ready!(from.poll_fill(cx)).ok(),
            Some(length) => {
                to.output.extend_from_slice(&from.input.split_to(length));
                Some(())
            }
            None => None,
        };
        if progress.is_none() {
            return Poll::Ready(None);
        }
    }
}

/// Follows a client's frames, to see where its commands begin.
#[derive(Default)]
struct Commands {
    /// Of the frame under way.
    remaining: usize,
    /// The next frame belongs to an upload even if its number is zero.
    wraps: bool,
}

impl Commands {
    fn allowed(&mut self, input: &[u8]) -> Option<usize> {
        if self.remaining == 0 {
            let Some((length, sequence)) = frame::header(input) else { return Some(0) };
            match input.get(frame::HEADER) {
                _ if length == 0 => {}
                None => return Some(0),
                Some(&command::CHANGE_USER) if sequence == 0 && !self.wraps => return None,
                Some(_) => {}
            }
            (self.remaining, self.wraps) = (frame::HEADER + length, sequence == u8::MAX && length > 0);
        }
        let length = self.remaining.min(input.len());
        self.remaining -= length;
        Some(length)
    }
}
