//! The people who may use the console, and their passwords.

use std::time::SystemTime;

use argon2::{Argon2, PasswordHasher, PasswordVerifier};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use sqlx::query_as;
use tokio::sync::Semaphore;
use utoipa::ToSchema;

use super::console_command::ConsoleCommand::{EndSessions, RemovePerson, SetPerson};
use super::error::{ControlError, Result};
use super::registry::Registry;
use super::{Control, Holder, names};
use crate::sqlite::time;

const MAX_PEOPLE: usize = 1_000;

/// A hash takes 19 MiB and a core for a moment, so one is made at a time.
static HASHING: Semaphore = Semaphore::const_new(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum PersonRole {
    /// May do everything
    Admin,
    /// May see everything, and change nothing
    Viewer,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Person {
    pub name: String,
    pub role: PersonRole,
    pub password_hash: Option<String>,
    pub created_at: SystemTime,
}

async fn in_turn<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    let turn = HASHING.acquire().await;
    let outcome = tokio::task::spawn_blocking(move || (work(), turn).0).await;
    outcome.map_err(|error| ControlError::Internal(error.to_string()))
}

async fn hash(password: Option<SecretString>) -> Result<Option<String>> {
    let Some(password) = password else { return Ok(None) };
    names::check_persons_password(password.expose_secret())?;
    let hash = in_turn(move || Argon2::default().hash_password(password.expose_secret().as_bytes())).await?;
    hash.map(|hash| Some(hash.to_string())).map_err(|error| ControlError::Internal(error.to_string()))
}

impl Person {
    pub async fn accepts(&self, password: &SecretString) -> bool {
        let (Some(hash), password) = (self.password_hash.clone(), password.clone()) else { return false };
        let verify =
            move || Argon2::default().verify_password(password.expose_secret().as_bytes(), &*hash).is_ok();
        in_turn(verify).await.unwrap_or(false)
    }
}

impl Registry {
    /// By name. One, if it exists, or with `None` all.
    pub(super) async fn people(&mut self, only: Option<&str>) -> Result<Vec<Person>> {
        let select = query_as("SELECT * FROM people WHERE ?1 IS NULL OR name = ?1 ORDER BY name").bind(only);
        let read = |(name, is_admin, password_hash, created_at)| {
            let role = if is_admin { PersonRole::Admin } else { PersonRole::Viewer };
            Person { name, role, password_hash, created_at: time(created_at) }
        };
        Ok(select.fetch_all(&mut self.store.0).await?.into_iter().map(read).collect())
    }

    pub(super) async fn person(&mut self, name: &str) -> Result<Person> {
        let missing = || {
            ControlError::Missing(format!(
                "there is no person `{name}`; `fairgate people list` shows them all"
            ))
        };
        self.people(Some(name)).await?.pop().ok_or_else(missing)
    }

    async fn check_other_admin(&mut self, name: &str) -> Result<()> {
        if self
            .people(None)
            .await?
            .iter()
            .any(|person| person.role == PersonRole::Admin && person.name != name)
        {
            return Ok(());
        }
        Err(ControlError::Conflict(format!("`{name}` is the last admin; add another first")))
    }
}

impl Control {
    pub async fn people(&self) -> Result<Vec<Person>> {
        self.registry.lock().await.people(None).await
    }

    pub async fn person(&self, name: &str) -> Result<Person> {
        self.registry.lock().await.person(name).await
    }

    pub async fn add_person(
        &self,
        name: String,
        role: PersonRole,
        password: Option<SecretString>,
    ) -> Result<Person> {
        names::check_person(&name)?;
        let person =
            Person { name, role, password_hash: hash(password).await?, created_at: SystemTime::now() };
        let mut registry = self.registry.lock().await;
        let people = registry.people(None).await?;
        if people.iter().any(|other| other.name == person.name) {
            return Err(ControlError::Conflict(format!("there is a person `{}` already", person.name)));
        }
        if people.len() >= MAX_PEOPLE {
            return Err(ControlError::Conflict(format!("there are {MAX_PEOPLE} people; remove some")));
        }
        registry.apply_console([SetPerson(person.clone())]).await?;
        Ok(person)
    }

    /// A new password ends the person's sessions and links.
    pub async fn change_person(
        &self,
        name: &str,
        role: Option<PersonRole>,
        password: Option<SecretString>,
    ) -> Result<Person> {
        let new_hash = hash(password).await?;
        let mut registry = self.registry.lock().await;
        let mut person = registry.person(name).await?;
        if role == Some(PersonRole::Viewer) {
            registry.check_other_admin(name).await?;
        }
        let logout = new_hash.is_some().then(|| EndSessions(Holder::Person(name.into())));
        (person.role, person.password_hash) =
            (role.unwrap_or(person.role), new_hash.or(person.password_hash));
        registry.apply_console([SetPerson(person.clone())].into_iter().chain(logout)).await?;
        Ok(person)
    }

    pub async fn remove_person(&self, name: &str) -> Result<Person> {
        let mut registry = self.registry.lock().await;
        let person = registry.person(name).await?;
        registry.check_other_admin(name).await?;
        registry
            .apply_console([RemovePerson { name: name.into() }, EndSessions(Holder::Person(name.into()))])
            .await?;
        Ok(person)
    }
}
