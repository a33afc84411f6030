//! The demo's own clients. They are ordinary ones, on the gateway's port, under the plan `default`.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::ensure;
use rand::random_range;
use sqlx::mysql::{MySqlConnectOptions, MySqlSslMode};
use sqlx::{AssertSqlSafe, ConnectOptions, raw_sql};
use tokio::sync::Mutex;
use tokio::task::JoinSet;

use super::{Demo, shop};
use crate::control::Control;
use crate::control::server::Server;
use crate::gateway::Gateway;
use crate::http::types::DemoTraffic;
use crate::serve::reachable;

const RETRY_EVERY: Duration = Duration::from_secs(1);

#[derive(Clone, Copy)]
struct Part {
    tenant: &'static str,
    orders: u32,
    clients: usize,
    /// On average, between a client's statements.
    pause_millis: u64,
    statement: fn() -> String,
}

const fn gentle(tenant: &'static str, pause_millis: u64) -> Part {
    Part { tenant, orders: 6_000, clients: 2, pause_millis, statement: light }
}

const GENTLE: [Part; 3] = [gentle("demo-store", 40), gentle("demo-blog", 90), gentle("demo-crm", 200)];
/// Its table is small enough for a scan to pass layer 1, so that the other layers have something to do.
const NOISY: [Part; 1] =
    [Part { tenant: "demo-noisy", orders: 120_000, clients: 24, pause_millis: 20, statement: heavy }];

fn light() -> String {
    let (id, customer) = (random_range(1..6_000), random_range(1..1_000));
    match random_range(0..100) {
        0..35 => format!("SELECT * FROM orders WHERE id = {id}"),
        35..60 => {
            format!("SELECT id, status, total FROM orders WHERE customer_id = {customer} ORDER BY id DESC")
        }
        60..68 => format!("SELECT status, COUNT(*), SUM(total) FROM orders WHERE id > {id} GROUP BY status"),
        68..74 => format!("UPDATE orders SET status = 'paid' WHERE id = {id}"),
        74..78 => format!("SELECT kv.incr('views:{}', 1)", customer % 20),
        78..81 => format!(
            "REPLACE INTO kv.ranks (board, member, score) VALUES ('spenders', 'customer {}', {id})",
            customer % 200
        ),
        81..83 => {
            format!(r#"REPLACE INTO kv.items (k, v) VALUES ('cart:{}', '{{"order":{id}}}')"#, customer % 200)
        }
        83..85 => format!("REPLACE INTO kv.cache (k, v) VALUES ('page:{}', 'order {id}')", customer % 50),
        85..92 => format!("SELECT v FROM kv.cache WHERE k = 'page:{}'", customer % 60),
        92 => format!(
            "INSERT INTO logs.app (level, ms, message) VALUES ('error', {id}, 'payment timeout for customer {customer}')"
        ),
        _ => format!(
            "INSERT INTO logs.app (level, ms, message) VALUES ('info', {}, 'showed order {id}')",
            id % 90
        ),
    }
}

fn heavy() -> String {
    let word = random_range(10..100);
    match random_range(0..4) {
        0 => format!(
            "SELECT COUNT(*) FROM orders a JOIN orders b ON a.total < b.total WHERE a.note LIKE '%{word}%'"
        ),
        _ => format!(
            "SELECT status, COUNT(*), SUM(total) FROM orders WHERE note LIKE '%{word}%' GROUP BY status"
        ),
    }
}

pub struct Traffic {
    control: Arc<Control>,
    server: Server,
    gateway: Arc<Gateway>,
    port: SocketAddr,
    password: String,
    /// The gentle ones and the noisy ones. Dropping a set ends it.
    clients: Mutex<[JoinSet<()>; 2]>,
}

impl Traffic {
    pub fn new(
        demo: &Demo,
        control: Arc<Control>,
        server: Server,
        gateway: Arc<Gateway>,
        port: SocketAddr,
    ) -> Self {
        Self {
            control,
            server,
            gateway,
            port: reachable(port),
            password: demo.password.clone(),
            clients: Mutex::default(),
        }
    }

    pub async fn state(&self) -> DemoTraffic {
        let [gentle, noisy] = self.clients.lock().await.each_ref().map(|clients| !clients.is_empty());
        DemoTraffic { gentle, noisy }
    }

    pub async fn set(&self, DemoTraffic { gentle, noisy }: DemoTraffic) -> anyhow::Result<()> {
        let mut all = self.clients.lock().await;
        for (clients, (is_wanted, parts)) in all.iter_mut().zip([(gentle, &GENTLE[..]), (noisy, &NOISY)]) {
            if !is_wanted {
                *clients = JoinSet::new();
            } else if clients.is_empty() {
                *clients = self.start(parts).await?;
            }
        }
        Ok(())
    }

    async fn start(&self, parts: &[Part]) -> anyhow::Result<JoinSet<()>> {
        let mut clients = JoinSet::new();
        for part @ Part { tenant, .. } in parts {
            let logins = self.control.tenant(tenant).await.map(|entry| entry.logins);
            let is_ours = |logins: Vec<Arc<crate::tenant::Login>>| {
                logins.iter().any(|login| login.verifier.accepts_password(self.password.as_bytes()))
            };
            ensure!(
                logins.map_or(true, is_ours),
                "tenant `{tenant}` does not have the demo's password; drop it to get this traffic"
            );
            shop::set_up(&self.control, &self.server, tenant, &self.password, part.orders).await?;
            let options = MySqlConnectOptions::new().host(&self.port.ip().to_string()).port(self.port.port());
            let options = options
                .username(tenant)
                .password(&self.password)
                .database(tenant)
                .ssl_mode(MySqlSslMode::Disabled);
            for _ in 0..part.clients {
                let (client, mut is_stopping) = (
                    keep_sending(*part, options.clone().disable_statement_logging()),
                    self.gateway.is_stopping.subscribe(),
                );
                clients.spawn(async move {
                    tokio::select! {
                        () = client => {}
                        _ = is_stopping.wait_for(|is_stopping| *is_stopping) => {}
                    }
                });
            }
        }
        Ok(clients)
    }
}

/// Like an application, it goes on after a refusal, and connects again after a ban.
async fn keep_sending(part: Part, options: MySqlConnectOptions) {
    loop {
        if let Ok(mut connection) = options.connect().await {
            let mut next =
                "CREATE TABLE IF NOT EXISTS logs.app (level TEXT, ms BIGINT, message TEXT) TTL = 7 DAY"
                    .to_owned();
            while let Ok(_) | Err(sqlx::Error::Database(_)) =
                raw_sql(AssertSqlSafe(next)).execute(&mut connection).await
            {
                tokio::time::sleep(Duration::from_millis(random_range(0..=2 * part.pause_millis))).await;
                next = (part.statement)();
            }
        }
        tokio::time::sleep(RETRY_EVERY).await;
    }
}
