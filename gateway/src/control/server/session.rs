//! Connections to the shared server: bounded in number, with a time limit on everything.

use std::sync::Arc;
use std::time::Duration;

use fairgate_config::{BackendAddress, BackendSettings, BackendTls};
use secrecy::ExposeSecret;
use sqlx::mysql::{MySqlConnectOptions, MySqlDatabaseError, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, Connection, Executor, MySqlConnection, Row};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::sha2_cache;
use crate::bypass::OwnThreads;
use crate::control::error::{ControlError, Result};
use crate::gateway::CONTROL_CONNECTIONS;
use crate::tenant::Account;

const ACCESS_DENIED: u16 = 1045;
/// Long enough to drop a big database.
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(120);
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// Fixes how quotes are read and written, whatever the server's defaults are.
const SESSION_SETTINGS: &str = "SET NAMES utf8mb4, sql_mode = 'NO_ENGINE_SUBSTITUTION', \
                                sql_quote_show_create = 1, autocommit = 1, lock_wait_timeout = 30";

#[derive(Clone)]
pub struct Server {
    address: BackendAddress,
    admin: Account,
    connect_timeout: Duration,
    tls: BackendTls,
    tls_ca: Option<std::path::PathBuf>,
    slots: Arc<Semaphore>,
    pub(crate) own_threads: Arc<OwnThreads>,
}

impl Server {
    pub fn new(address: BackendAddress, admin: Account, settings: &BackendSettings) -> Self {
        Self {
            tls: settings.tls_towards(&address),
            tls_ca: settings.tls_ca.clone(),
            address,
            admin,
            connect_timeout: settings.connect_timeout,
            slots: Arc::new(Semaphore::new(CONTROL_CONNECTIONS as usize)),
            own_threads: Arc::default(),
        }
    }

    pub async fn admin(&self) -> Result<Session> {
        let session = self.log_in(&self.admin).await;
        let how = if self.tls == BackendTls::Off { "" } else { " over TLS (see backend.tls)" };
        session.map_err(|error| error.during(format!("cannot use the backend at {}{how}", self.address)))
    }

    pub async fn log_in(&self, account: &Account) -> Result<Session> {
        let mut options = match &self.address {
            BackendAddress::Tcp { host, port } => MySqlConnectOptions::new().host(host).port(*port),
            BackendAddress::Unix(path) => MySqlConnectOptions::new().socket(path),
        };
        options = options.ssl_mode(match self.tls {
            BackendTls::Off => MySqlSslMode::Disabled,
            BackendTls::Unverified => MySqlSslMode::Required,
            BackendTls::Auto | BackendTls::Verify => MySqlSslMode::VerifyIdentity,
        });
        if let Some(file) = &self.tls_ca {
            options = options.ssl_ca(file);
        }
        if !account.password.expose_secret().is_empty() {
            options = options.password(account.password.expose_secret());
        }
        let options = options.username(&account.user).disable_statement_logging();

        let slot = self.slots.clone().acquire_owned().await.expect("the semaphore is never closed");
        let connect = async {
            match (options.connect().await, &self.address) {
                (Err(error), BackendAddress::Unix(path))
                    if server_error(&error).is_some_and(|error| error.number() == ACCESS_DENIED)
                        && sha2_cache::prime(path, account).await.unwrap_or(false) =>
                {
                    options.connect().await
                }
                (result, _) => result,
            }
        };
        let mut session = Session(Some((within(self.connect_timeout, connect).await?, slot)));
        session.run(SESSION_SETTINGS).await?;
        self.own_threads.note(session.text("SELECT CONNECTION_ID()").await?.parse().unwrap_or_default());
        Ok(session)
    }
}

/// Empty once a statement has timed out, since its answer may still arrive.
pub struct Session(Option<(MySqlConnection, OwnedSemaphorePermit)>);

impl Session {
    /// The first column of each row. Anything from outside goes into `sql` through [`identifier`] or [`literal`].
    pub async fn texts(&mut self, sql: impl Into<String>) -> Result<Vec<String>> {
        let (mut connection, slot) = self.0.take().ok_or_else(|| failure("the connection was lost"))?;
        let rows = within(STATEMENT_TIMEOUT, connection.fetch_all(AssertSqlSafe(sql.into()))).await;
        if matches!(rows, Ok(_) | Err(ControlError::Backend { code: Some(_), .. })) {
            self.0 = Some((connection, slot));
        }
        // Unchecked, because the text protocol sends numbers and binary strings as text too.
        rows?.iter().map(|row| row.try_get_unchecked(0).map_err(failure)).collect()
    }

    pub async fn text(&mut self, sql: impl Into<String>) -> Result<String> {
        self.texts(sql).await?.pop().ok_or_else(|| failure("the server sent no row"))
    }

    pub async fn run(&mut self, sql: impl Into<String>) -> Result<()> {
        self.texts(sql).await.map(drop)
    }

    /// Like [`Self::texts`], with `None` if the server refuses.
    pub(super) async fn texts_if_allowed(&mut self, sql: impl Into<String>) -> Result<Option<Vec<String>>> {
        match self.texts(sql).await {
            Err(ControlError::Backend { code: Some(_), .. }) => Ok(None),
            result => result.map(Some),
        }
    }

    pub(super) async fn is_mariadb(&mut self) -> Result<bool> {
        Ok(self.text("SELECT VERSION()").await?.contains("MariaDB"))
    }
}

impl Drop for Session {
    /// Says goodbye, or the server would log an aborted connection.
    fn drop(&mut self) {
        if let Some((connection, slot)) = self.0.take() {
            tokio::spawn(async move {
                _ = timeout(CLOSE_TIMEOUT, connection.close()).await;
                drop(slot);
            });
        }
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = sqlx::Result<T>>) -> Result<T> {
    let result = timeout(limit, work).await.map_err(|_| failure(format!("no answer in {limit:?}")))?;
    result.map_err(|error| match server_error(&error) {
        Some(error) => ControlError::Backend {
            code: Some(error.number()),
            message: format!("{} (error {})", error.message(), error.number()),
        },
        None => failure(error),
    })
}

fn server_error(error: &sqlx::Error) -> Option<&MySqlDatabaseError> {
    error.as_database_error()?.try_downcast_ref()
}

fn failure(message: impl ToString) -> ControlError {
    ControlError::Backend { code: None, message: message.to_string() }
}

pub fn identifier(name: &str) -> String {
    format!("`{}`", name.replace('`', "``"))
}

pub fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\\', r"\\").replace('\'', "''"))
}
