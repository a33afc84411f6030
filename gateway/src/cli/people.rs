//! `fairgate people`: who may use the console.

use clap::Subcommand;
use jiff::tz::TimeZone;
use ureq::http::Method;

use super::client::{Client, encoded, present};
use super::render::table;
use super::tenant::read_password;
use super::when;
use crate::control::PersonRole;
use crate::http::types::*;

const PEOPLE: &str = "/api/people";

#[derive(Subcommand)]
pub enum PeopleCommand {
    /// Adds a person, and prints a one-time link unless a password is given
    Add {
        name: String,
        #[arg(long, default_value = "viewer")]
        role: PersonRole,
        /// Reads the password from standard input
        #[arg(long)]
        password_stdin: bool,
    },
    /// Lists the people
    List,
    /// Changes a person's role or password
    Set {
        name: String,
        #[arg(long, required_unless_present = "password_stdin")]
        role: Option<PersonRole>,
        /// Reads a new password from standard input
        #[arg(long)]
        password_stdin: bool,
    },
    /// Prints a link that logs a person in once, and lets them set a password
    Link { name: String },
    /// Removes a person, and ends their sessions
    Remove { name: String },
}

fn role(person: &PersonView) -> &'static str {
    if person.role == PersonRole::Admin { "admin" } else { "viewer" }
}

impl PeopleCommand {
    pub fn run(self, client: &Client, json: bool) -> anyhow::Result<String> {
        let path = |name: &str| format!("{PEOPLE}/{}", encoded(name));
        let link = |link: LoginLink| {
            format!(
                "This link works once, until {}:\n{}",
                when::local(&link.expires, &TimeZone::system()),
                link.url(client.url())
            )
        };
        match self {
            Self::Add { name, role: given, password_stdin } => {
                let request = AddPerson {
                    name,
                    role: given,
                    password: password_stdin.then(read_password).transpose()?,
                };
                present(client.send(Method::POST, PEOPLE, &request)?, json, |added: AddedPerson| {
                    let link = added.link.map(|made| format!(" {}", link(made))).unwrap_or_default();
                    format!("Added {} as {}.{link}", added.person.name, role(&added.person))
                })
            }
            Self::List => present(client.call(Method::GET, PEOPLE)?, json, |people: Vec<PersonView>| {
                let row = |person: &PersonView| {
                    [&*person.name, role(person), if person.has_password { "set" } else { "none" }]
                        .map(String::from)
                };
                table(
                    [["NAME", "ROLE", "PASSWORD"].map(String::from)]
                        .into_iter()
                        .chain(people.iter().map(row)),
                )
            }),
            Self::Set { name, role: given, password_stdin } => {
                let request =
                    ChangePerson { role: given, password: password_stdin.then(read_password).transpose()? };
                let note = if password_stdin { ", with a new password" } else { "" };
                present(client.send(Method::PATCH, &path(&name), &request)?, json, |person| {
                    format!("{name} is {}{note}.", role(&person))
                })
            }
            Self::Link { name } => present(client.call(Method::POST, &(path(&name) + "/link"))?, json, link),
            Self::Remove { name } => {
                present(client.call(Method::DELETE, &path(&name))?, json, |_: PersonView| {
                    format!("Removed {name}.")
                })
            }
        }
    }
}
