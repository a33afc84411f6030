//! The changes that concern the console's users, and nothing that the data plane sees.

use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use sqlx::{SqliteConnection, query};

use super::audit::AuditEntry;
use super::command::Command;
use super::error::Result;
use super::people::{Person, PersonRole};
use super::registry::Registry;
use super::sessions::{Holder, Session};
use crate::sqlite::nanos;

/// A holder's next one ends its oldest.
const MAX_SESSIONS: u32 = 20;
const MAX_AUDIT_ENTRIES: u32 = 100_000;
/// Of those that one tenant made, which count apart.
const MAX_TENANTS_AUDIT_ENTRIES: u32 = 1_000;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ConsoleCommand {
    /// Adds or replaces.
    SetPerson(Person),
    RemovePerson {
        name: String,
    },
    /// Also removes those that have expired by `now`.
    AddSession {
        digest: String,
        session: Session,
        expires: SystemTime,
        now: SystemTime,
    },
    EndSession {
        digest: String,
    },
    EndSessions(Holder),
    /// `None` removes it.
    SetDashboard {
        tenant: u64,
        name: String,
        panels: Option<String>,
    },
    Audit(AuditEntry),
}

impl ConsoleCommand {
    pub(super) async fn apply(&self, db: &mut SqliteConnection) -> sqlx::Result<()> {
        let statement = match self {
            Self::SetPerson(Person { name, role, password_hash, created_at }) => {
                let insert = query("REPLACE INTO people VALUES (?, ?, ?, ?)").bind(name);
                insert.bind(*role == PersonRole::Admin).bind(password_hash).bind(nanos(*created_at))
            }
            Self::RemovePerson { name } => query("DELETE FROM people WHERE name = ?").bind(name),
            Self::AddSession { digest, session, expires, now } => {
                let make_room = query(
                    "DELETE FROM sessions WHERE expires < ? OR digest IN (
                         SELECT digest FROM sessions WHERE holder = ? ORDER BY expires DESC, digest LIMIT -1 OFFSET ?)",
                );
                make_room
                    .bind(nanos(*now))
                    .bind(session.holder.key())
                    .bind(MAX_SESSIONS - 1)
                    .execute(&mut *db)
                    .await?;
                let insert = query("INSERT INTO sessions VALUES (?, ?, ?, ?)").bind(digest);
                insert.bind(session.holder.key()).bind(to_json(session)?).bind(nanos(*expires))
            }
            Self::EndSession { digest } => query("DELETE FROM sessions WHERE digest = ?").bind(digest),
            Self::EndSessions(holder) => query("DELETE FROM sessions WHERE holder = ?").bind(holder.key()),
            Self::SetDashboard { tenant, name, panels } => {
                let sql = match panels {
                    Some(_) => {
                        "INSERT INTO dashboards VALUES (?1, ?2, 1, ?3)
                         ON CONFLICT DO UPDATE SET revision = revision + 1, panels = ?3"
                    }
                    None => "DELETE FROM dashboards WHERE tenant = ?1 AND name = ?2",
                };
                query(sql).bind(tenant.cast_signed()).bind(name).bind(panels)
            }
            Self::Audit(entry) => {
                let make_room = query(
                    "DELETE FROM audit WHERE author = ?1
                        AND number <= (SELECT max(number) FROM audit WHERE author = ?1) - ?2",
                );
                let (author, kept) = entry
                    .by_tenant()
                    .map_or(("", MAX_AUDIT_ENTRIES), |tenant| (tenant, MAX_TENANTS_AUDIT_ENTRIES));
                make_room.bind(author).bind(kept - 1).execute(&mut *db).await?;
                let insert = query(
                    "INSERT INTO audit
                     VALUES (NULL, ?1, (SELECT coalesce(max(number), 0) + 1 FROM audit WHERE author = ?1), ?2, ?3, ?4)",
                );
                insert.bind(author).bind(&entry.who).bind(&entry.tenant).bind(to_json(entry)?)
            }
        };
        statement.execute(db).await.map(drop)
    }
}

impl Registry {
    /// All of them or none.
    pub(super) async fn apply_console(
        &mut self,
        commands: impl IntoIterator<Item = ConsoleCommand>,
    ) -> Result<()> {
        self.apply(&Vec::from_iter(commands.into_iter().map(Command::Console))).await
    }
}

fn to_json(value: &impl Serialize) -> sqlx::Result<String> {
    serde_json::to_string(value).map_err(|error| sqlx::Error::Encode(error.into()))
}

pub(super) fn from_json<T: serde::de::DeserializeOwned>(text: &str) -> sqlx::Result<T> {
    serde_json::from_str(text).map_err(|error| sqlx::Error::Decode(error.into()))
}
