//! The routes for the people who may use the console.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use serde_json::json;

use super::access::audit::Details;
use super::error::{ApiError, Body, Checked};
use super::request::{Answer, Name, Shared, timestamp};
use super::types::*;
use crate::control::{Person, Secret};

impl From<Person> for PersonView {
    fn from(Person { name, role, password_hash, created_at }: Person) -> Self {
        Self { name, role, has_password: password_hash.is_some(), created_at: timestamp(created_at) }
    }
}

impl From<Secret> for LoginLink {
    /// A browser sends no fragment, so no proxy logs the secret and no preview of the link spends it.
    fn from(Secret { text, expires }: Secret) -> Self {
        Self { path: Password(format!("/welcome#{text}").into()), expires: timestamp(expires) }
    }
}

/// Lists the people by name.
#[utoipa::path(get, path = "/api/people", responses((status = OK, body = [PersonView]), (status = "default", body = Failure)))]
pub async fn list_people(State(api): Shared) -> Answer<Vec<PersonView>> {
    Ok(Json(api.control.people().await?.into_iter().map(Into::into).collect()))
}

/// Adds a person.
#[utoipa::path(post, path = "/api/people", request_body = AddPerson,
    responses((status = CREATED, body = AddedPerson), (status = "default", body = Failure)))]
pub async fn add_person(
    State(api): Shared,
    Body(AddPerson { name, role, password }): Body<AddPerson>,
) -> Result<(StatusCode, Json<AddedPerson>), ApiError> {
    let person = api.control.add_person(name, role, password.map(|password| password.0)).await?;
    let link = if person.password_hash.is_none() {
        Some(api.control.make_link(&person.name).await?.into())
    } else {
        None
    };
    Ok((StatusCode::CREATED, Json(AddedPerson { person: person.into(), link })))
}

/// Changes a person's role or password. One admin always stays.
#[utoipa::path(patch, path = "/api/people/{person}", params(("person" = String, Path)), request_body = ChangePerson,
    responses((status = OK, body = PersonView), (status = "default", body = Failure)))]
pub async fn change_person(
    State(api): Shared,
    Extension(details): Extension<Details>,
    Checked(Path(name)): Name,
    Body(ChangePerson { role, password }): Body<ChangePerson>,
) -> Answer<PersonView> {
    let before = api.control.person(&name).await?.role;
    details.add("before", json!(role.map(|_| json!({ "role": before }))));
    Ok(Json(api.control.change_person(&name, role, password.map(|password| password.0)).await?.into()))
}

/// Removes a person, and ends their sessions.
#[utoipa::path(delete, path = "/api/people/{person}", params(("person" = String, Path)),
    responses((status = OK, body = PersonView), (status = "default", body = Failure)))]
pub async fn remove_person(State(api): Shared, Checked(Path(name)): Name) -> Answer<PersonView> {
    Ok(Json(api.control.remove_person(&name).await?.into()))
}

/// Makes a link that logs a person in once, within a day, and lets them set a password.
#[utoipa::path(post, path = "/api/people/{person}/link", params(("person" = String, Path)),
    responses((status = OK, body = LoginLink), (status = "default", body = Failure)))]
pub async fn make_login_link(State(api): Shared, Checked(Path(name)): Name) -> Answer<LoginLink> {
    Ok(Json(api.control.make_link(&name).await?.into()))
}
