//! What the control database and the history share: a versioned SQLite file, and how times are kept in it.

use std::path::Path;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use anyhow::bail;
use sqlx::migrate::{MigrateError, Migration, MigrationType, Migrator};
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqliteSynchronous};
use sqlx::{ConnectOptions, SqlSafeStr, SqliteConnection};

/// Names and SQL. A migration's version is its position. A released one never changes: its checksum is stored.
pub type Migrations = &'static [(&'static str, &'static str)];

pub async fn open(
    path: &Path,
    migrations: Migrations,
    sync: SqliteSynchronous,
) -> anyhow::Result<SqliteConnection> {
    let options = SqliteConnectOptions::new()
        .filename(path)
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(sync)
        .disable_statement_logging();
    let mut db = options.connect().await?;
    let known = migrations.iter().zip(1..).map(|((name, sql), version)| {
        Migration::new(version, (*name).into(), MigrationType::Simple, sql.into_sql_str(), false)
    });
    match Migrator::with_migrations(known.collect()).run(&mut db).await {
        Err(MigrateError::VersionMissing(version)) => bail!(
            "it was written by a newer fairgate (schema {version}; this one knows {}): \
             run that version, or restore a backup from before the upgrade",
            migrations.len()
        ),
        result => result?,
    }
    Ok(db)
}

pub fn nanos(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos().try_into().unwrap_or(i64::MAX)
}

pub fn time(nanos: u64) -> SystemTime {
    UNIX_EPOCH + Duration::from_nanos(nanos)
}
