//! Checks who a client is, and whether its tenant may run commands now.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use fairgate_config::TenantPort;
use secrecy::ExposeSecret;

use super::{Connection, Protocol};
use crate::admission::budget::{Budget, check_dba_ban};
use crate::error::{self, Refusal};
use crate::gateway::Gateway;
use crate::mysql::access::{check_transport, is_allowed_from};
use crate::mysql::client::{Client, Signal};
use crate::mysql::sha2_exchange::in_turn;
use crate::tenant::{Key, Login, Origin, Tenant, TenantId, Verifier};

/// A client's place among its tenant's, until it is dropped.
pub(super) struct Seat {
    pub budget: Arc<Budget>,
    protocol: Protocol,
    client: u32,
}

/// A batch that may not run to its end.
#[derive(Debug)]
pub struct Cut {
    /// How many of its first commands may run.
    pub admitted: usize,
    /// The answer to each of the others.
    pub refusal: Refusal,
}

impl Connection {
    /// A client may log in again, as any tenant. After a failure it stays who it was.
    /// A wrong name or password is [`error::ACCESS_DENIED`].
    pub async fn log_in(&mut self, user: &[u8], password: &[u8]) -> Result<(), Refusal> {
        // Boxed, so that an open connection does not carry the memory that its login needed.
        let login = Box::pin(self.gateway().authenticate(self.client(), user, password)).await;
        let outcome = login.and_then(|login| self.take_seat(login.tenant, Some(login)));
        self.count_login(outcome)
    }

    /// Lets in a client of a tenant's own port.
    pub fn enter(&mut self, port: &TenantPort) -> Result<(), Refusal> {
        let (origin, directory) = (self.client().origin, self.gateway().directory());
        let tenant = directory.tenants.get(&TenantId(port.tenant_id));
        let tenant =
            tenant.filter(|tenant| tenant.name == port.tenant && is_allowed_from(&tenant.limits, origin));
        let outcome = match tenant {
            Some(tenant) if is_listed(port, origin) => self.take_seat(tenant.id, None),
            _ => Err(error::ACCESS_DENIED
                .with("This port is not open to this address, or its tenant and tenant_id name no tenant.")),
        };
        self.count_login(outcome)
    }

    /// What a write is answered with, if the client's login is read-only.
    pub fn write_refusal(&self) -> Option<Refusal> {
        self.client().identity.lock().login.as_ref()?.check_may_write().err()
    }

    /// Once for each batch, before it runs. After a refusal that waiting does not cure, the next `fill` ends.
    pub fn admit(&self, commands: usize) -> Result<(), Cut> {
        let Some(seat) = &self.seat else { return Ok(()) };
        let (budget, tenant) = (&seat.budget, seat.budget.tenant());
        let mut outcome = match self.check_access(&tenant) {
            Ok(()) => budget.check_command_rate(&tenant.limits, commands),
            Err(refusal) => {
                self.client().mark(Signal::CLOSE);
                Err(Cut { admitted: 0, refusal })
            }
        };
        let admitted = outcome.as_ref().map_or_else(|cut| cut.admitted, |()| commands);
        budget.metrics.commands[self.protocol as usize].inc_by(admitted as u64);
        budget.statistics.commands.fetch_add(admitted as u64, Relaxed);
        if let Err(cut) = &mut outcome {
            budget.count_refusal(&mut cut.refusal);
        }
        outcome
    }

    fn take_seat(&mut self, tenant: TenantId, login: Option<Arc<Login>>) -> Result<(), Refusal> {
        let (gateway, client, protocol) = (&self.pass.gateway, &self.pass.client, self.protocol);
        let budget = gateway.budget(tenant).ok_or_else(denial)?;
        self.check_access(&budget.tenant())
            .and_then(|()| budget.seat_among(budget.seats.at(protocol), client))
            .map_err(|mut refusal| {
                budget.count_refusal(&mut refusal);
                refusal
            })?;
        if self.budget().is_none_or(|old| old.id != tenant) {
            self.seat = Some(Seat { budget, protocol, client: client.id });
        }
        client.identity.lock().login.clone_from(&login);
        client.set_busy(Instant::now());
        self.pass.logged_in();
        // The login or the tenant may have gone before the client could be found and closed.
        let is_current = match login {
            Some(login) => gateway.current_login(&login).is_some_and(|now| now.verifier == login.verifier),
            None => gateway.directory().tenants.contains_key(&tenant),
        };
        if !is_current {
            self.seat = None;
            client.mark(Signal::CLOSE);
            return Err(denial());
        }
        gateway.make_room(protocol, client);
        Ok(())
    }

    fn check_access(&self, tenant: &Tenant) -> Result<(), Refusal> {
        check_transport(&tenant.limits, self.client().origin, &self.wire)?;
        check_dba_ban(tenant)?;
        if !tenant.limits.kv_enabled {
            return Err(
                error::KV_DISABLED.with("This tenant has no key-value store (kv_enabled). Ask the DBA.")
            );
        }
        Ok(())
    }

    fn count_login(&self, outcome: Result<(), Refusal>) -> Result<(), Refusal> {
        let metrics = &self.gateway().metrics;
        outcome
            .inspect(|()| metrics.logins.inc())
            .inspect_err(|refusal| metrics.count_login_failure(refusal.code))
    }
}

impl Gateway {
    /// For a password that comes as it is.
    pub(crate) async fn authenticate(
        &self,
        client: &Client,
        user: &[u8],
        password: &[u8],
    ) -> Result<Arc<Login>, Refusal> {
        let throttle = &self.logins.throttle;
        // Guesses that were sent ahead do not outlast the login timeout.
        if client.is_marked(Signal::CLOSE) {
            return Err(denial());
        }
        let login = str::from_utf8(user).ok().and_then(|name| self.find_login(name, client.origin));
        let is_held = throttle.hold_stranger(client, user).await?;
        let login = match login {
            Some(login) if accepts(&login, client, password).await => login,
            _ => {
                throttle.fail(client, is_held).await;
                return Err(denial());
            }
        };
        throttle.succeed(client, user);
        match &login.suspended {
            Some(reason) => Err(error::ACCESS_DENIED.with(format!("Access denied: the account {reason}"))),
            None => Ok(login),
        }
    }
}

async fn accepts(login: &Login, client: &Client, password: &[u8]) -> bool {
    let Verifier::Crypt(hash) = &login.verifier else { return login.verifier.accepts_password(password) };
    let mirror = login.account.mirror.as_ref();
    if let Some(Key::Password(known)) = mirror.and_then(|mirror| mirror.key.get()) {
        return Verifier::of(known.expose_secret()).accepts_password(password);
    }
    let (hash, offered) = (hash.clone(), password.to_vec());
    let is_right = in_turn(client, move || hash.accepts(&offered)).await.unwrap_or(false);
    if is_right && let Some(mirror) = mirror {
        mirror.key.get_or_init(|| Key::password(password));
    }
    is_right
}

pub(super) fn is_listed(port: &TenantPort, origin: Origin) -> bool {
    matches!(origin, Origin::Address(address) if port.networks.covers(address))
}

fn denial() -> Refusal {
    error::ACCESS_DENIED.with("Access denied: the name, password or client address is wrong.")
}

impl Seat {
    pub fn counted(&self, mut refusal: Refusal) -> Refusal {
        self.budget.count_refusal(&mut refusal);
        refusal
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        self.budget.seats.at(self.protocol).lock().remove(&self.client);
    }
}
