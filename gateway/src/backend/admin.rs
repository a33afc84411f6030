//! A connection as the admin, opened when needed and used by one caller at a time.

use std::sync::Arc;

use tokio::sync::Mutex;

use super::{BackendError, Connection, Connector};
use crate::protocol::handshake::Greeting;
use crate::protocol::rows::Row;
use crate::protocol::{Capabilities, Status};
use crate::tenant::Account;

/// Undoes server defaults that would cut answers short or hold locks, and asks MySQL for current table sizes.
const SET_UP: &str = "SET NAMES utf8mb4, autocommit=1, sql_mode='', lock_wait_timeout=1, sql_big_selects=1, \
                      sql_select_limit=18446744073709551615 /*!80000 , information_schema_stats_expiry=0 */";

pub struct AdminLink {
    connector: Arc<Connector>,
    account: Account,
    connection: Mutex<Option<Connection>>,
}

impl AdminLink {
    pub(super) fn new(connector: Arc<Connector>, account: Account) -> Self {
        Self { connector, account, connection: Mutex::new(None) }
    }

    /// Connects anew, and returns the greeting with the status that a new login has.
    pub(super) async fn reconnect(&self) -> Result<Greeting, BackendError> {
        let mut slot = self.connection.lock().await;
        *slot = None;
        let (connection, status) = self.open().await?;
        Ok(Greeting { status, ..slot.insert(connection).greeting.clone() })
    }

    async fn open(&self) -> Result<(Connection, Status), BackendError> {
        let mut connection = self.connector.connect(&self.account, Capabilities::empty()).await?;
        let status = connection.status;
        connection.query(SET_UP).await?.into_rows()?;
        Ok((connection, status))
    }

    pub fn is_over_tcp(&self) -> bool {
        matches!(self.connector.address, fairgate_config::BackendAddress::Tcp { .. })
    }

    pub async fn query(&self, sql: &str) -> Result<Vec<Row>, BackendError> {
        let [rows] = self.queries([sql]).await?;
        Ok(rows)
    }

    /// Runs several queries in one round trip.
    pub async fn queries<const N: usize>(&self, queries: [&str; N]) -> Result<[Vec<Row>; N], BackendError> {
        let mut slot = self.connection.lock().await;
        // A failed or cancelled caller leaves answers unread.
        slot.take_if(|connection| connection.unanswered > 0 || !connection.wire.is_quiet());
        let connection = match &mut *slot {
            Some(connection) => connection,
            empty => empty.insert(self.open().await?.0),
        };
        queries.iter().for_each(|sql| connection.put_query(sql));
        let mut results = std::array::from_fn(|_| Vec::new());
        for rows in &mut results {
            *rows = connection.read().await?.into_rows()?;
        }
        Ok(results)
    }
}
