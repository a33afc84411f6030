//! Asks the server which statements are working and which only wait, since a response does not say.

use std::collections::{HashMap, HashSet};

use fairgate_scorer::{Kind, Syntax};

use super::{AdminLink, BackendError};

const LOCK_WAITS: &str =
    "SELECT trx_mysql_thread_id FROM information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'";

const LIST: &str = "SHOW PROCESSLIST";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Activity {
    Working,
    /// At work on a change of the schema, even one inside a script or a procedure.
    Altering,
    /// On a lock of any kind.
    Blocked,
    /// Idle, asleep, or waiting for its client.
    Resting,
}

impl Activity {
    pub fn is_work(self) -> bool {
        matches!(self, Self::Working | Self::Altering)
    }
}

pub fn changes_schema(kind: Kind) -> bool {
    matches!(kind, Kind::Alter | Kind::CreateIndex | Kind::Maintenance | Kind::OtherDdl)
}

/// What every connection of the server is doing, by its id. Only the monitor may call this: InnoDB refreshes
/// its list of transactions only when nobody has read it for 100 ms.
pub async fn sample(admin: &AdminLink, syntax: Syntax) -> Result<HashMap<u32, Activity>, BackendError> {
    let [threads, lock_waits] = admin.queries([LIST, LOCK_WAITS]).await?;
    // A wait for an InnoDB row lock looks like work in the process list.
    let lock_waits: HashSet<u64> = lock_waits.iter().filter_map(|row| row.number(0)).collect();
    let threads = threads.iter().filter_map(|row| {
        let (id, state) = (row.number(0)?, row.text(6).to_lowercase());
        let is_any = |states: &[&str]| states.iter().any(|known| state.starts_with(known));
        let activity = match row.bytes(7) {
            _ if is_any(BLOCKED) || lock_waits.contains(&id) => Activity::Blocked,
            Some(sql) if sql != LIST.as_bytes() && !is_any(RESTING) => {
                match changes_schema(Kind::of(sql, syntax)) {
                    true => Activity::Altering,
                    false => Activity::Working,
                }
            }
            _ => Activity::Resting,
        };
        Some((id as u32, activity))
    });
    Ok(threads.collect())
}

/// The state and the statement of every connection. Unless `full`, statements are cut at 100 characters.
pub async fn statements(
    admin: &AdminLink,
    full: bool,
) -> Result<HashMap<u32, (String, Option<Vec<u8>>)>, BackendError> {
    let threads = admin.query(if full { "SHOW FULL PROCESSLIST" } else { LIST }).await?;
    Ok(threads
        .iter()
        .filter_map(|row| Some((row.number(0)? as u32, (row.text(6), row.bytes(7).map(<[u8]>::to_vec)))))
        .collect())
}

/// A connection of a user of the server.
#[derive(Debug)]
pub struct Thread {
    pub id: u32,
    pub user: String,
    /// Without the port.
    pub host: String,
    /// The server's event scheduler started it.
    pub is_event: bool,
    /// A wait for a row lock looks like work too.
    pub is_working: bool,
}

/// Every connection that has logged in, except the one that asks.
pub async fn others(admin: &AdminLink) -> Result<Vec<Thread>, BackendError> {
    let [own, threads] = admin.queries(["SELECT CONNECTION_ID()", LIST]).await?;
    let own = own.first().and_then(|row| row.number(0));
    let threads = threads.iter().filter_map(|row| {
        let (id, user, host, command) = (row.number(0)?, row.text(1), row.text(2), row.text(4));
        let state = row.text(6).to_lowercase();
        let is_working =
            row.bytes(7).is_some() && !BLOCKED.iter().chain(RESTING).any(|known| state.starts_with(known));
        let is_the_servers_own = command == "Daemon" || user == "system user" && !is_working;
        if Some(id) == own || is_the_servers_own || user == "unauthenticated user" {
            return None;
        }
        let host = host.rsplit_once(':').map_or(&*host, |(host, _port)| host).to_owned();
        Some(Thread {
            id: id as u32,
            user,
            host,
            is_event: command == "Connect" && row.bytes(7).is_some(),
            is_working,
        })
    });
    Ok(threads.collect())
}

const BLOCKED: &[&str] = &["user lock", "table lock", "waiting "];
const RESTING: &[&str] =
    &["user sleep", "writing to net", "sending to client", "reading from net", "receiving from client"];

/// The part of a working statement's time that counts as its own: all of it, less what others' load took.
pub fn own_share(cores: usize, own_working: usize, all_working: usize) -> f32 {
    cores.max(own_working) as f32 / cores.max(all_working).max(own_working) as f32
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_load_of_others_excuses_time() {
        assert_eq!(own_share(2, 1, 2), 1.0);
        assert_eq!(own_share(2, 64, 64), 1.0);
        assert_eq!(own_share(2, 1, 64), 1.0 / 32.0);
    }
}
