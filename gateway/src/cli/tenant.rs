//! `fairgate tenant`: each command is one call of the API.

use std::io::{self, BufRead, Read};
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, Subcommand};
use serde_json::Value;
use ureq::http::Method;

use super::client::{Client, encoded, present};
use super::load::Top;
use super::statements::{self, Kill, Running, Score};
use super::{mapping, render};
use crate::http::types::*;

/// More than the API accepts, so that a password is refused rather than cut short.
const MAX_PASSWORD_INPUT: u64 = 4096;

#[derive(Subcommand)]
pub enum TenantCommand {
    /// Creates a tenant with a new database, and prints its password unless one is given
    Create {
        name: String,
        /// The tenant's database [default: NAME]
        #[arg(long, value_name = "DB")]
        database: Option<String>,
        /// The plan whose limits apply [default: default]
        #[arg(long)]
        plan: Option<String>,
        /// Reads the password from standard input
        #[arg(long)]
        password_stdin: bool,
        /// Accepts a database that exists and belongs to no tenant, such as a dropped tenant's
        #[arg(long)]
        reuse_database: bool,
    },
    /// Makes tenants of accounts that exist, without changing them
    Adopt(Adopt),
    /// Manages a tenant's logins
    #[command(subcommand)]
    Login(LoginCommand),
    /// Lists the tenants
    List,
    /// Shows a tenant's limits, usage and ban
    Show { name: String },
    /// Lists the heaviest statements of a tenant, or of all
    Top(Top),
    /// Changes a tenant's plan, password or limits
    Set {
        name: String,
        #[command(flatten)]
        changes: Changes,
        /// Shows what the limits would have done in the last hour, and changes nothing
        #[arg(long, conflicts_with = "password_stdin")]
        dry_run: bool,
    },
    /// Lists the statements of a tenant, or of all, that run or wait
    Running(Running),
    /// Stops a statement that `running` lists
    Kill(Kill),
    /// Scores a statement and shows its plan, without running it
    Score(Score),
    /// Refuses a tenant's logins and statements
    Ban {
        name: String,
        /// How long, such as 10m [default: until it is lifted]
        #[arg(long = "for", value_name = "DURATION")]
        duration: Option<String>,
        /// Shown to the tenant
        #[arg(long, value_name = "TEXT")]
        reason: Option<String>,
    },
    /// Lifts a tenant's ban
    Unban { name: String },
    /// Lets a statement run whatever its score
    Allow(NewRule),
    /// Refuses a statement whatever its score
    Deny(NewRule),
    /// Undoes `allow` or `deny`
    Forget(RuleKey),
    /// Removes a tenant, keeping its data
    Drop {
        name: String,
        /// Drops the tenant's databases, key-value data and logs too
        #[arg(long)]
        drop_data: bool,
    },
}

#[derive(Args)]
pub struct Adopt {
    #[arg(required_unless_present = "all", conflicts_with = "all", requires = "password_stdin")]
    user: Option<String>,
    /// The tenant's database [default: all that the account has grants on]
    #[arg(long, value_name = "DB", conflicts_with = "all")]
    database: Option<String>,
    /// The plan whose limits apply [default: observe]
    #[arg(long)]
    plan: Option<String>,
    /// Reads the account's password from standard input
    #[arg(long, conflicts_with = "all")]
    password_stdin: bool,
    /// Adopts every account from its stored hash, and those that are made later
    #[arg(long)]
    all: bool,
    /// Groups users by what comes before SEPARATOR in their names
    #[arg(long, value_name = "SEPARATOR", num_args = 0..=1, default_missing_value = "_", conflicts_with = "user")]
    prefix: Option<String>,
    /// Groups users by a CSV file with lines of USER,TENANT
    #[arg(long, value_name = "FILE", conflicts_with = "user")]
    map: Option<PathBuf>,
    /// Shows what would happen, and changes nothing
    #[arg(long, conflicts_with = "user")]
    dry_run: bool,
}

#[derive(Subcommand)]
pub enum LoginCommand {
    /// Adds a login, and prints its password unless one is given
    Add {
        tenant: String,
        name: String,
        /// Lets it read the tenant's data and change nothing
        #[arg(long)]
        read_only: bool,
        /// Reads the password from standard input
        #[arg(long)]
        password_stdin: bool,
    },
    /// Removes a login and closes its connections
    Remove { tenant: String, name: String },
    /// Lists a tenant's logins
    List { tenant: String },
}

#[derive(Args)]
#[group(required = true, multiple = true)]
pub struct Changes {
    /// Limits of the tenant's own, such as time_sum=2s; `tenant show` lists the keys
    #[arg(value_name = "KEY=VALUE", value_parser = parse_limit)]
    limits: Vec<(String, Value)>,
    /// Moves the tenant to another plan
    #[arg(long)]
    plan: Option<String>,
    /// Reads a new password from standard input
    #[arg(long)]
    password_stdin: bool,
    /// The login whose password that is [default: the one with the tenant's name]
    #[arg(long, requires = "password_stdin")]
    login: Option<String>,
    /// Goes back to the plan's value for a limit
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
}

#[derive(Args)]
pub struct RuleKey {
    name: String,
    /// 16 hex digits, as EXPLAIN SCORE shows them
    fingerprint: String,
}

#[derive(Args)]
pub struct NewRule {
    #[command(flatten)]
    key: RuleKey,
    /// How long, such as 2h [default: until it is forgotten]
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<String>,
}

impl TenantCommand {
    /// Returns what to print.
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        let rule = |NewRule { key, duration }, rule| {
            client.send(Method::PUT, &key.path(), &SetRule { rule, duration })
        };
        match self {
            Self::Create { name, database, plan, password_stdin, reuse_database } => {
                let password = password_stdin.then(read_password).transpose()?;
                let request = CreateTenant { name, database, plan, password, reuse_database };
                present(client.send(Method::POST, "/api/tenants", &request)?, json, render::added)
            }
            Self::Login(command) => command.run(client, json),
            Self::Adopt(Adopt { user: None, plan, prefix, map, dry_run, .. }) => {
                let mapping = map.as_deref().map(mapping::read).transpose()?.unwrap_or_default();
                let request = AdoptAll { mapping, prefix_separator: prefix, plan, dry_run };
                present(client.send(Method::POST, "/api/adoptions/all", &request)?, json, render::adoptions)
            }
            Self::Adopt(Adopt { user: Some(user), database, plan, .. }) => {
                let request = AdoptAccount { name: user, password: read_password()?, database, plan };
                present(client.send(Method::POST, "/api/adoptions", &request)?, json, render::added)
            }
            Self::List => present(client.call(Method::GET, "/api/tenants")?, json, render::list),
            Self::Show { name } => present(client.call(Method::GET, &path(&name))?, json, render::tenant),
            Self::Top(top) => top.run(client, json),
            Self::Running(running) => running.run(client, json),
            Self::Kill(kill) => kill.run(client, json),
            Self::Score(score) => score.run(client, json),
            Self::Set { name, changes, dry_run: true } => {
                let ChangeTenant { plan, limits, .. } = changes.into_request()?;
                let answer = client.send(
                    Method::POST,
                    &(path(&name) + "/preview"),
                    &ProposeLimits { plan, limits },
                )?;
                present(answer, json, statements::preview)
            }
            Self::Set { name, changes, dry_run: false } => {
                let render =
                    if changes.password_stdin { render::changed_with_password } else { render::changed };
                present(client.send(Method::PATCH, &path(&name), &changes.into_request()?)?, json, render)
            }
            Self::Ban { name, duration, reason } => {
                let request = BanTenant { duration, reason };
                present(client.send(Method::PUT, &(path(&name) + "/ban"), &request)?, json, render::ban)
            }
            Self::Unban { name } => {
                present(client.call(Method::DELETE, &(path(&name) + "/ban"))?, json, render::unbanned)
            }
            Self::Allow(new) => present(rule(new, Verdict::Allow)?, json, render::rules),
            Self::Deny(new) => present(rule(new, Verdict::Deny)?, json, render::rules),
            Self::Forget(key) => present(client.call(Method::DELETE, &key.path())?, json, render::rules),
            Self::Drop { name, drop_data } => {
                let path = format!("{}?drop_data={drop_data}", path(&name));
                present(client.call(Method::DELETE, &path)?, json, render::dropped)
            }
        }
    }
}

impl LoginCommand {
    fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        let logins = |tenant: &str| path(tenant) + "/logins";
        match self {
            Self::Add { tenant, name, read_only, password_stdin } => {
                let request =
                    AddLogin { name, read_only, password: password_stdin.then(read_password).transpose()? };
                present(client.send(Method::POST, &logins(&tenant), &request)?, json, render::added_login)
            }
            Self::Remove { tenant, name } => {
                let path = format!("{}/{}", logins(&tenant), encoded(&name));
                present(client.call(Method::DELETE, &path)?, json, render::logins)
            }
            Self::List { tenant } => {
                present(client.call(Method::GET, &logins(&tenant))?, json, render::logins)
            }
        }
    }
}

impl Changes {
    fn into_request(self) -> anyhow::Result<ChangeTenant> {
        let mut limits = serde_json::Map::new();
        for (key, value) in
            self.limits.into_iter().chain(self.unset.into_iter().map(|key| (key, Value::Null)))
        {
            ensure!(limits.insert(key.clone(), value).is_none(), "{key} is given twice");
        }
        Ok(ChangeTenant {
            plan: self.plan,
            password: self.password_stdin.then(read_password).transpose()?,
            login: self.login,
            limits,
        })
    }
}

impl RuleKey {
    fn path(&self) -> String {
        format!("{}/rules/{}", path(&self.name), encoded(&self.fingerprint))
    }
}

pub fn path(tenant: &str) -> String {
    format!("/api/tenants/{}", encoded(tenant))
}

/// Values are spelt as in the configuration file, without the quotes.
fn parse_limit(text: &str) -> Result<(String, Value), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, such as time_sum=2s")?;
    let value = value.trim();
    let number = value.replace('_', "").parse::<u64>().map(Value::from);
    let value = number.or_else(|_| value.parse::<bool>().map(Value::from)).unwrap_or_else(|_| value.into());
    Ok((key.trim().into(), value))
}

/// The first line, without its ending or the byte order mark that Windows tools put in front.
pub fn read_password() -> anyhow::Result<Password> {
    let line = io::stdin().lock().take(MAX_PASSWORD_INPUT).lines().next().transpose();
    let line = line.context("cannot read the password from standard input")?.unwrap_or_default();
    let password = line.trim_start_matches('\u{feff}');
    ensure!(!password.is_empty(), "standard input holds no password; pipe one in");
    Ok(Password(password.into()))
}
