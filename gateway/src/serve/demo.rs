//! `--demo`: a tenant with enough data for a statement to be refused, and commands to try on it.
//!
//! Each step is skipped if it was done before, so a restart keeps what the user has changed since.

use std::io::Write;

use anyhow::{Context, ensure};

use super::DataDirectory;
use super::data_directory::Endpoints;
use crate::control::server::Server;
use crate::control::{Control, NewTenant};
use crate::gateway::Gateway;

const NAME: &str = "demo";
const PASSWORD_FILE: &str = "demo.password";

/// 300,000 orders. They get their name last, so that a table called `orders` is always complete.
const SAMPLE_DATA: [&str; 6] = [
    "USE demo",
    "DROP TABLE IF EXISTS orders_loading",
    "CREATE TABLE orders_loading (
         id INT PRIMARY KEY,
         customer_id INT NOT NULL,
         status VARCHAR(10) NOT NULL,
         total DECIMAL(8, 2) NOT NULL,
         note VARCHAR(40) NOT NULL,
         KEY by_customer (customer_id)
     ) ENGINE = InnoDB",
    "INSERT INTO orders_loading
     WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 599)
     SELECT id, 1 + id DIV 6, ELT(1 + id % 4, 'new', 'paid', 'shipped', 'returned'),
            5 + id * 7919 % 20000 / 100, CONCAT('gift ', id * 31 % 100000)
       FROM (SELECT 1 + a.i * 600 + b.i AS id FROM n a, n b WHERE a.i < 500) ids ORDER BY id",
    "RENAME TABLE orders_loading TO orders",
    "ANALYZE TABLE orders",
];

pub struct Demo {
    /// `None` if it has been changed since.
    password: Option<String>,
}

impl Demo {
    pub async fn set_up(
        data: &DataDirectory,
        control: &Control,
        server: &Server,
        gateway: &Gateway,
    ) -> anyhow::Result<Self> {
        let ours = data.file(PASSWORD_FILE).exists();
        let existing = control.tenant(NAME).await.ok();
        ensure!(
            ours || existing.is_none(),
            "a tenant `{NAME}` exists that --demo did not make; leave out --demo"
        );
        let password = data.secret(PASSWORD_FILE)?;
        let entry = match existing {
            Some(entry) => entry,
            None => {
                let reuse_database = control.has_kept(NAME).await?;
                let password = password.as_str().into();
                let new =
                    NewTenant { name: NAME.into(), database: None, plan: None, password, reuse_database };
                control.create(new).await.context("cannot set up --demo")?
            }
        };
        ensure!(entry.tenant.databases == [NAME], "tenant `{NAME}` has another database; leave out --demo");

        let mut admin = server.admin().await?;
        if admin.texts("SHOW TABLES FROM demo LIKE 'orders'").await?.is_empty() {
            tracing::info!("loading the demo's sample data");
            for statement in SAMPLE_DATA {
                admin.run(statement).await.context("cannot load the demo's sample data")?;
            }
        }
        #[cfg(feature = "logs")]
        gateway.logs.load_demo(entry.tenant.store_id).await.context("cannot load the demo's logs")?;
        let current = entry.logins[0].verifier.accepts_password(password.as_bytes());
        Ok(Self { password: current.then_some(password) })
    }

    /// Goes to standard output, apart from the log, since it holds the password.
    pub fn print(&self, data: &DataDirectory, endpoints: &Endpoints) {
        let mysql = endpoints.mysql;
        let password = self.password.as_deref().unwrap_or_default();
        let client =
            format!("mariadb -h {} -P {} -u {NAME} -p{password} {NAME} -e", mysql.ip(), mysql.port());
        let program = std::env::current_exe().unwrap_or_else(|_| "fairgate".into());
        let [program, data] = [&program, data.path()].map(|path| shell_word(&path.to_string_lossy()));
        let redis = endpoints.redis.map(|at| {
            let client = format!("redis-cli -h {} -p {} --user {NAME} --pass {password}", at.ip(), at.port());
            format!(
                "  # The key-value store, with the same login.\n  {client} --no-auth-warning INCR visits\n\n"
            )
        });
        let memcached = endpoints.memcached.map(|at| {
            let login = format!("{NAME} {password}");
            let lines = format!(r"set login 0 0 {}\r\n{login}\r\nstats\r\nquit\r\n", login.len());
            format!("  # The cache, in memcached's protocol.\n  printf '{lines}' | curl -s telnet://{at}\n\n")
        });
        let search =
            "SELECT path, COUNT(*) FROM logs.nginx WHERE search('status >= 500 and timeout') GROUP BY path";
        let logs = cfg!(feature = "logs")
            .then(|| format!("  # A search in a day of generated logs.\n  {client} \"{search}\"\n\n"));
        let stores = logs.unwrap_or_default() + &redis.unwrap_or_default() + &memcached.unwrap_or_default();
        let text = format!(
            r#"
The tenant `{NAME}` has a table of 300,000 orders. Try these in another terminal.

  # Passes: an index finds the rows.
  {client} "SELECT * FROM orders WHERE customer_id = 42"

  # Refused before it runs: it would read every row. The error names the index that fixes it.
  {client} "SELECT * FROM orders WHERE note = 'gift 42'"

  # The score and its reasons. Nothing runs.
  {client} "EXPLAIN SCORE SELECT * FROM orders WHERE note = 'gift 42'\G"

  # The tenant's limits, and how much of them it uses.
  {client} "SHOW QUOTA"

{stores}  # A tenant of your own.
  {program} tenant create shop --data {data}
"#
        );
        _ = writeln!(std::io::stdout(), "{text}");
    }
}

fn shell_word(text: &str) -> String {
    let plain = text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c));
    if plain { text.into() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
