//! The tenant `demo`, with enough data for a statement to be refused, and commands to try on it.

use std::io::Write;

use anyhow::{Context, ensure};

use super::shop;
use crate::control::Control;
use crate::control::server::Server;
use crate::gateway::Gateway;
use crate::serve::{DataDirectory, Endpoints};

const NAME: &str = "demo";
const PASSWORD_FILE: &str = "demo.password";

pub struct Demo {
    pub(super) password: String,
    /// Whether the tenant still has it.
    is_current: bool,
}

impl Demo {
    pub async fn set_up(
        data: &DataDirectory,
        control: &Control,
        server: &Server,
        gateway: &Gateway,
    ) -> anyhow::Result<Self> {
        let ours = data.file(PASSWORD_FILE).exists();
        ensure!(
            ours || control.tenant(NAME).await.is_err(),
            "a tenant `{NAME}` exists that --demo did not make; leave out --demo"
        );
        let password = data.secret(PASSWORD_FILE)?;
        let entry = shop::set_up(control, server, NAME, &password, 300_000).await?;
        #[cfg(feature = "logs")]
        gateway.logs.load_demo(entry.tenant.store_id).await.context("cannot load the demo's logs")?;
        let is_current = entry.logins[0].verifier.accepts_password(password.as_bytes());
        Ok(Self { password, is_current })
    }

    /// Goes to standard output, apart from the log, since it holds the password.
    pub fn print(&self, data: &DataDirectory, endpoints: &Endpoints) {
        let mysql = endpoints.mysql;
        let password = if self.is_current { &self.password } else { "" };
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

{stores}  # A noisy neighbour, to watch in the console or in `fairgate top`. `demo stop` ends it.
  {program} demo noisy --data {data}

  # A tenant of your own.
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
