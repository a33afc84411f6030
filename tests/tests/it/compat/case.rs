//! Runs one test once for each way in which its clients can be given backend connections.

use std::sync::{Arc, Mutex};

use fairgate_tests::{Client, Front, Login, Protocol, Server};

use super::crowd::{Crowd, POOL, Way};

/// One run of a test, with a tenant of its own.
pub struct Case<'a> {
    pub front: &'a Front,
    pub login: Login,
    protocol: Protocol,
    crowd: Option<Arc<Mutex<Crowd>>>,
}

pub fn each_way(test: impl Fn(&Case)) {
    run(&[Protocol::Text], test);
}

/// The clients send their SQL as text in some runs, and prepared in the others.
pub fn each_way_and_protocol(test: impl Fn(&Case)) {
    run(&Protocol::BOTH, test);
}

fn run(protocols: &[Protocol], test: impl Fn(&Case)) {
    let front = Front::with(&["--max-allowed-packet=64M"], "");
    let ways = if front.gateway.is_some() { vec![Some(Way::Shared), Some(Way::Moved)] } else { vec![None] };
    let runs = ways.into_iter().flat_map(|way| protocols.iter().map(move |&protocol| (way, protocol)));
    for (index, (way, protocol)) in runs.enumerate() {
        eprintln!("-- way: {way:?}, protocol: {protocol:?}");
        let login =
            front.create_tenant(&format!("shop{index}"), &[&format!("max_backend_connections={POOL}")]);
        front.server.create_small_table(&login.user);
        let crowd = way.map(|way| Arc::new(Mutex::new(Crowd::gather(&login, way))));
        test(&Case { front: &front, login, protocol, crowd });
    }
}

impl Case<'_> {
    #[track_caller]
    pub fn client(&self) -> Client {
        self.connect(&self.login)
    }

    #[track_caller]
    pub fn pair(&self) -> (Client, Client) {
        (self.client(), self.client())
    }

    /// A client before each of whose commands the crowd takes a turn.
    #[track_caller]
    pub fn connect(&self, login: &Login) -> Client {
        let crowd = self.crowd.clone();
        let take_turn = move || {
            if let Some(crowd) = &crowd {
                crowd.lock().expect("the crowd has not failed").take_turn();
            }
        };
        take_turn();
        login.connect().using(self.protocol).before_each_command(take_turn)
    }

    pub fn database(&self) -> &str {
        &self.login.user
    }

    pub fn server(&self) -> &Server {
        &self.front.server
    }

    /// A direct connection to the tenant's database.
    pub fn root(&self) -> Client {
        self.server().root_in(self.database())
    }

    /// Lets the tenant's account on the server use one more database, which does not exist yet.
    pub fn grant_database(&self, suffix: &str) -> String {
        let (name, mut root) = (format!("{}{suffix}", self.database()), self.root());
        let accounts = root.lines(format!(
            "SELECT CONCAT(QUOTE(user), '@', QUOTE(host)) FROM mysql.db WHERE db = '{}'",
            self.database()
        ));
        root.run(format!("GRANT ALL ON {name}.* TO {}", accounts.join(", ")));
        name
    }

    pub fn other_tenant(&self) -> Login {
        self.front.create_tenant(&format!("{}rival", self.database()), &[])
    }
}
