//! The console's sessions and one-time links. Only a digest of each secret is stored, so a copy of the control
//! database lets nobody in.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use sqlx::query_scalar;

use super::console_command::ConsoleCommand::{self, AddSession, EndSession};
use super::console_command::from_json;
use super::error::{ControlError, Result};
use super::registry::Registry;
use super::secret::random_text;
use super::{Control, Person};
use crate::sqlite::nanos;
use crate::tenant::{Login, TenantId};

const SESSION_LIFE: Duration = Duration::from_secs(7 * 86_400);
const LINK_LIFE: Duration = Duration::from_secs(86_400);
const SECRET_CHARS: usize = 40;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Holder {
    Person(String),
    Login {
        tenant: u64,
        login: u64,
        /// A digest of its sealed secrets, so that a new password ends the session.
        stamp: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
enum Kind {
    Link,
    ByLink,
    ByPassword,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Session {
    pub holder: Holder,
    kind: Kind,
}

/// A session's holder, as it is now.
#[derive(Clone)]
pub enum Identity {
    Person { person: Person, came_by_link: bool },
    Login(Arc<Login>),
}

pub struct Secret {
    pub text: String,
    pub expires: SystemTime,
}

fn digest(text: &str) -> String {
    hex::encode(Sha256::digest(text))
}

impl Holder {
    pub(super) fn key(&self) -> String {
        match self {
            Self::Person(name) => format!("person:{name}"),
            Self::Login { login, .. } => format!("login:{login}"),
        }
    }
}

fn issue(holder: Holder, kind: Kind) -> (Secret, ConsoleCommand) {
    let (text, now) = (random_text(SECRET_CHARS), SystemTime::now());
    let expires = now + if kind == Kind::Link { LINK_LIFE } else { SESSION_LIFE };
    let command = AddSession { digest: digest(&text), session: Session { holder, kind }, expires, now };
    (Secret { text, expires }, command)
}

impl Registry {
    async fn session(&mut self, secret: &str) -> Result<Option<Session>> {
        let select = query_scalar("SELECT session FROM sessions WHERE digest = ? AND expires > ?");
        let select = select.bind(digest(secret)).bind(nanos(SystemTime::now()));
        let session: Option<String> = select.fetch_optional(&mut self.store.0).await?;
        Ok(session.as_deref().map(from_json).transpose()?)
    }

    fn login(&self, tenant: u64, id: u64) -> Option<(Holder, &Arc<Login>)> {
        let entry = self.entry_of(TenantId(tenant))?;
        let (record, login) =
            entry.record.logins.iter().zip(&entry.logins).find(|(record, _)| record.id == id)?;
        login
            .suspended
            .is_none()
            .then(|| (Holder::Login { tenant, login: id, stamp: digest(&record.secrets.0) }, login))
    }
}

impl Control {
    /// For one whose password has just been checked. It fails if that has changed since.
    pub async fn open_session(&self, identity: &Identity) -> Result<Secret> {
        let mut registry = self.registry.lock().await;
        let holder = match identity {
            Identity::Person { person, .. } => {
                let is_same = registry.person(&person.name).await?.password_hash == person.password_hash;
                is_same.then(|| Holder::Person(person.name.clone()))
            }
            Identity::Login(login) => {
                let current = registry.login(login.tenant.0, login.id.0);
                current.filter(|(_, now)| now.verifier == login.verifier).map(|(holder, _)| holder)
            }
        };
        let holder = holder
            .ok_or_else(|| ControlError::Conflict("the password has just changed; log in again".into()))?;
        let (secret, add) = issue(holder, Kind::ByPassword);
        registry.apply_console([add]).await.map(|()| secret)
    }

    pub async fn make_link(&self, name: &str) -> Result<Secret> {
        let mut registry = self.registry.lock().await;
        let (secret, add) = issue(Holder::Person(registry.person(name).await?.name), Kind::Link);
        registry.apply_console([add]).await.map(|()| secret)
    }

    /// Trades a link for a session.
    pub async fn use_link(&self, link: &str) -> Result<Option<Secret>> {
        let mut registry = self.registry.lock().await;
        let Some(Session { holder, kind: Kind::Link }) = registry.session(link).await? else {
            return Ok(None);
        };
        let (secret, add) = issue(holder, Kind::ByLink);
        registry.apply_console([EndSession { digest: digest(link) }, add]).await.map(|()| Some(secret))
    }

    pub async fn identify(&self, secret: &str) -> Result<Option<Identity>> {
        let mut registry = self.registry.lock().await;
        Ok(match registry.session(secret).await? {
            None | Some(Session { kind: Kind::Link, .. }) => None,
            Some(Session { holder: Holder::Person(name), kind }) => {
                let person = registry.people(Some(&name)).await?.pop();
                person.map(|person| Identity::Person { person, came_by_link: kind == Kind::ByLink })
            }
            Some(Session { holder: ref holder @ Holder::Login { tenant, login, .. }, .. }) => {
                let current = registry.login(tenant, login).filter(|(now, _)| now == holder);
                current.map(|(_, login)| Identity::Login(login.clone()))
            }
        })
    }

    pub async fn end_session(&self, secret: &str) -> Result<()> {
        self.registry.lock().await.apply_console([EndSession { digest: digest(secret) }]).await
    }
}
