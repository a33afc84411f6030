//! Bystanders that decide which backend connection a test's next command gets, by holding all the others.
//!
//! Before each command they fill the tenant's pool with transactions, which makes the gateway take back
//! every connection that is not pinned. They dirty each one, and then free exactly one.

use std::collections::VecDeque;
use std::time::Duration;

use fairgate_tests::{Client, Login};

/// The tenant's backend connections: enough for three pinned clients and one more.
pub const POOL: usize = 4;

/// A BEGIN unanswered for this long is taken to wait for a pinned connection. Mistaking a slow answer for
/// that only weakens the test, by leaving a second connection free.
const POOL_IS_FULL: Duration = Duration::from_millis(60);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Way {
    /// Each command gets the connection of the command before it, whoever sent that.
    Shared,
    /// Each command gets a different one.
    Moved,
}

pub struct Crowd {
    way: Way,
    /// In a transaction, oldest first.
    holding: VecDeque<Client>,
    spare: Vec<Client>,
}

impl Crowd {
    pub fn gather(login: &Login, way: Way) -> Self {
        login
            .connect()
            .run("CREATE TABLE noise (id INT AUTO_INCREMENT PRIMARY KEY, v INT) AUTO_INCREMENT=900");
        let bystander = |_| {
            let mut client = login.connect();
            client.run("SET NAMES latin2, time_zone = '-11:00', sql_mode = 'PIPES_AS_CONCAT'");
            client
        };
        Self { way, holding: VecDeque::new(), spare: (0..POOL).map(bystander).collect() }
    }

    pub fn take_turn(&mut self) {
        let first_taken = self.holding.len();
        let waiting = self.fill_pool();
        let shares = self.way == Way::Shared && first_taken < self.holding.len();
        self.release(if shares { first_taken } else { 0 });
        if let Some(mut bystander) = waiting {
            while !self.holding.is_empty() && !bystander.packets.stirs_within(POOL_IS_FULL * 10) {
                self.release(0);
            }
            self.hold(bystander);
            self.release(self.holding.len() - 1);
        }
    }

    /// Returns the bystander whose BEGIN found no connection, if one did.
    fn fill_pool(&mut self) -> Option<Client> {
        while let Some(mut bystander) = self.spare.pop() {
            bystander.start("BEGIN");
            if !bystander.packets.stirs_within(POOL_IS_FULL) {
                return Some(bystander);
            }
            self.hold(bystander);
        }
        None
    }

    /// Overwrites the connection's found rows, row count, insert id and warnings.
    fn hold(&mut self, mut bystander: Client) {
        bystander.finish().expect("a bystander's BEGIN");
        assert_eq!(bystander.line("SELECT @@time_zone, @@sql_mode"), "-11:00|PIPES_AS_CONCAT");
        bystander.run("INSERT INTO noise (v) VALUES ('not a number')");
        self.holding.push_back(bystander);
    }

    fn release(&mut self, index: usize) {
        if let Some(mut bystander) = self.holding.remove(index) {
            bystander.run("ROLLBACK");
            self.spare.push(bystander);
        }
    }
}
