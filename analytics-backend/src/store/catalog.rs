//! Which logstores and segments there are, in SQLite. A file is named here before it is written and until it is
//! deleted, so that a crash leaves none that nobody knows.

use std::collections::BTreeMap;
use std::path::Path;

use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::{SqlitePool, query, query_as, query_scalar};

use super::Definition;
use crate::Error;
use crate::segment::Segment;

/// Of these tables, of the JSON in them, and of segments' files.
const VERSION: i64 = 1;
const TABLES: &str = "
    BEGIN;
    CREATE TABLE logstores (
        id INTEGER PRIMARY KEY AUTOINCREMENT, tenant INTEGER NOT NULL, name TEXT NOT NULL, definition TEXT NOT NULL,
        flushed INTEGER NOT NULL, UNIQUE (tenant, name));
    CREATE TABLE files (path TEXT PRIMARY KEY, logstore INTEGER, segment TEXT);
    CREATE INDEX files_by_logstore ON files (logstore);
    PRAGMA user_version = 1;
    COMMIT";

pub struct Catalog(SqlitePool);

pub struct Stored {
    /// It is never used again.
    pub id: u64,
    pub tenant: u64,
    pub name: String,
    pub definition: Definition,
    /// The journal's position of the last write that its segments hold.
    pub flushed: u64,
    pub segments: Vec<Segment>,
}

pub enum Change<'a> {
    Define(u64, &'a Definition),
    /// It fails unless the logstore is still at `from`, so that no write is ever flushed twice.
    Flushed {
        logstore: u64,
        from: u64,
        to: u64,
    },
    Remove(u64),
    /// Until it is added, the file counts as garbage.
    Writing(&'a str),
    Add(u64, &'a Segment),
    Retire(&'a str),
    Deleted(&'a str),
}

impl Catalog {
    pub async fn open(path: &Path) -> Result<Self, Error> {
        let options = SqliteConnectOptions::new()
            .filename(path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        let pool = SqlitePoolOptions::new().max_connections(1).connect_with(options).await?;
        match query_scalar("PRAGMA user_version").fetch_one(&pool).await? {
            0 => _ = sqlx::raw_sql(TABLES).execute(&pool).await?,
            VERSION => {}
            version => {
                let path = path.display();
                return Err(Error::storage(format!(
                    "{path} has format {version}, from a newer fairgate; this one reads {VERSION}"
                )));
            }
        }
        Ok(Self(pool))
    }

    pub async fn close(&self) {
        self.0.close().await;
    }

    pub async fn garbage(&self) -> Result<Vec<String>, Error> {
        Ok(query_scalar("SELECT path FROM files WHERE logstore IS NULL").fetch_all(&self.0).await?)
    }

    pub async fn logstores(&self) -> Result<Vec<Stored>, Error> {
        let files = query_as("SELECT logstore, segment FROM files WHERE logstore IS NOT NULL ORDER BY rowid");
        let files: Vec<(i64, String)> = files.fetch_all(&self.0).await?;
        let mut segments = BTreeMap::<i64, Vec<Segment>>::new();
        for (logstore, segment) in files {
            segments.entry(logstore).or_default().push(serde_json::from_str(&segment)?);
        }
        let rows = query_as("SELECT id, tenant, name, definition, flushed FROM logstores")
            .fetch_all(&self.0)
            .await?;
        let stored = |(id, tenant, name, definition, flushed): (i64, i64, String, String, i64)| {
            let (definition, segments) =
                (serde_json::from_str(&definition)?, segments.remove(&id).unwrap_or_default());
            Ok(Stored {
                id: id as u64,
                tenant: tenant as u64,
                name,
                definition,
                flushed: flushed as u64,
                segments,
            })
        };
        rows.into_iter().map(stored).collect()
    }

    pub async fn create(&self, tenant: u64, name: String, definition: Definition) -> Result<Stored, Error> {
        let insert = query("INSERT INTO logstores (tenant, name, definition, flushed) VALUES (?, ?, ?, 0)");
        let done = insert
            .bind(tenant as i64)
            .bind(&name)
            .bind(serde_json::to_string(&definition)?)
            .execute(&self.0)
            .await?;
        Ok(Stored {
            id: done.last_insert_rowid() as u64,
            tenant,
            name,
            definition,
            flushed: 0,
            segments: Vec::new(),
        })
    }

    /// All or none. Each must meet the one row that it is about.
    pub async fn apply(&self, changes: &[Change<'_>]) -> Result<(), Error> {
        let mut transaction = self.0.begin().await?;
        for change in changes {
            let statement = match *change {
                Change::Define(id, definition) => query("UPDATE logstores SET definition = ? WHERE id = ?")
                    .bind(serde_json::to_string(definition)?)
                    .bind(id as i64),
                Change::Flushed { logstore, from, to } => query("UPDATE logstores SET flushed = ? WHERE id = ? AND flushed = ?")
                    .bind(to as i64)
                    .bind(logstore as i64)
                    .bind(from as i64),
                Change::Remove(id) => query("DELETE FROM logstores WHERE id = ?").bind(id as i64),
                Change::Writing(path) => query("INSERT INTO files (path) VALUES (?)").bind(path),
                Change::Add(id, segment) => query("UPDATE files SET logstore = ?, segment = ? WHERE path = ?")
                    .bind(id as i64)
                    .bind(serde_json::to_string(segment)?)
                    .bind(&*segment.path),
                Change::Retire(path) => {
                    query("UPDATE files SET logstore = NULL, segment = NULL WHERE path = ? AND logstore IS NOT NULL").bind(path)
                }
                Change::Deleted(path) => query("DELETE FROM files WHERE path = ? AND logstore IS NULL").bind(path),
            };
            if statement.execute(&mut *transaction).await?.rows_affected() != 1 {
                return Err(Error::storage("the catalog is not as this process remembers it"));
            }
        }
        Ok(transaction.commit().await?)
    }
}
