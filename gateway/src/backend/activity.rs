//! Asks the server which statements are working and which only wait, since a response does not say.

use std::collections::{HashMap, HashSet};

use super::{AdminLink, BackendError};

const LOCK_WAITS: &str =
    "SELECT trx_mysql_thread_id FROM information_schema.innodb_trx WHERE trx_state = 'LOCK WAIT'";

/// A backend connection at one moment.
#[derive(Debug, Clone, Default)]
pub struct Thread {
    pub is_working: bool,
    pub state: String,
    pub sql: Option<Vec<u8>>,
}

/// Every connection of the server, by its id. With `full`, statements are not cut at 100 characters.
pub async fn threads(admin: &AdminLink, full: bool) -> Result<HashMap<u32, Thread>, BackendError> {
    let list = if full { "SHOW FULL PROCESSLIST" } else { "SHOW PROCESSLIST" };
    let [threads, lock_waits] = admin.queries([list, LOCK_WAITS]).await?;
    // A wait for an InnoDB row lock looks like work in the process list.
    let lock_waits: HashSet<u64> = lock_waits.iter().filter_map(|row| row.number(0)).collect();
    let threads = threads.iter().filter_map(|row| {
        let (id, state, sql) = (row.number(0)?, row.text(6), row.bytes(7));
        let is_working =
            sql.is_some_and(|sql| sql != list.as_bytes()) && !is_wait(&state) && !lock_waits.contains(&id);
        Some((id as u32, Thread { is_working, state, sql: sql.map(<[u8]>::to_vec) }))
    });
    Ok(threads.collect())
}

fn is_wait(state: &str) -> bool {
    const WAITS: [&str; 8] = [
        "user sleep",
        "user lock",
        "table lock",
        "waiting ",
        "writing to net",
        "sending to client",
        "reading from net",
        "receiving from client",
    ];
    let state = state.to_lowercase();
    WAITS.iter().any(|wait| state.starts_with(wait))
}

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
