//! Command lines of real client programs, logged in.

use std::process::Command;

use crate::{Login, program};

impl Login {
    /// `mariadb` or `mariadb-dump`, in this login's database.
    pub fn mariadb_tool(&self, name: &str) -> Command {
        let mut command = program(name);
        command.args(["--no-defaults", "--protocol=tcp", "--default-character-set=utf8mb4"]);
        command.args(self.options("")).args(&self.database);
        command
    }

    /// The caller adds a workload, its options and `prepare` or `run`.
    pub fn sysbench(&self) -> Command {
        let mut command = program("sysbench");
        command.arg("--db-driver=mysql").args(self.options("mysql-"));
        command.args(self.database.iter().map(|database| format!("--mysql-db={database}")));
        command
    }

    /// Runs a script that begins with `<?php` and finds this login in the variables `DB_HOST`, `DB_PORT`,
    /// `DB_USER`, `DB_PASSWORD` and `DB_NAME` of its environment.
    pub fn php(&self, script: &str) -> Command {
        let mut command = program("php");
        command.args(["-r", script.strip_prefix("<?php").expect("a PHP script"), "--"]);
        command
            .envs(["DB_HOST", "DB_PORT", "DB_USER", "DB_PASSWORD", "DB_NAME"].into_iter().zip(self.parts()));
        command
    }

    /// Host, port, user, password and database.
    pub fn parts(&self) -> [String; 5] {
        let (host, port) = (self.address.ip().to_string(), self.address.port().to_string());
        [host, port, self.user.clone(), self.password.clone(), self.database.clone().unwrap_or_default()]
    }

    fn options(&self, prefix: &str) -> impl Iterator<Item = String> {
        let names = ["host", "port", "user", "password"].into_iter();
        names.zip(self.parts()).map(move |(name, value)| format!("--{prefix}{name}={value}"))
    }
}
