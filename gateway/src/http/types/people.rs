//! Who is asking, the people who may, and what they changed.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::{IntoParams, ToSchema};

use super::Password;
use crate::control::{PersonRole, Via};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// May do everything.
    Admin,
    /// May see everything, tenants' logs and key-value data included, and change nothing.
    Viewer,
    /// The read token: may see figures, and no tenant's data.
    Monitor,
    /// One of a tenant's logins: may see that tenant alone.
    Tenant,
}

/// Either `link`, or both of the others.
#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LogIn {
    /// A person's, or that of a tenant's login.
    pub name: Option<String>,
    pub password: Option<Password>,
    /// What follows the `#` of a one-time link.
    pub link: Option<Password>,
}

#[derive(Serialize, ToSchema)]
pub struct SessionView {
    pub name: String,
    pub role: Role,
    /// For the role `tenant`.
    pub tenant: Option<String>,
    /// Whether it may kill statements and save dashboards: an admin, or a tenant's login that is not read-only.
    pub may_write: bool,
    /// A person who came by a link, and may set a password without the current one.
    pub needs_password: bool,
    /// Whether the gateway runs with `--demo`.
    pub demo: bool,
    pub version: String,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangePassword {
    /// May be left out while `needs_password` is true.
    pub current_password: Option<Password>,
    /// At least 12 characters.
    pub password: Password,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct AddPerson {
    pub name: String,
    pub role: PersonRole,
    /// At least 12 characters. With none, the answer has a one-time link.
    pub password: Option<Password>,
}

#[derive(Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct ChangePerson {
    pub role: Option<PersonRole>,
    /// Logs the person out everywhere.
    pub password: Option<Password>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct PersonView {
    pub name: String,
    pub role: PersonRole,
    pub has_password: bool,
    #[schema(format = DateTime)]
    pub created_at: String,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AddedPerson {
    pub person: PersonView,
    pub link: Option<LoginLink>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct LoginLink {
    /// Goes after the console's address. It works once, and cannot be read again.
    pub path: Password,
    #[schema(format = DateTime)]
    pub expires: String,
}

#[derive(Serialize, Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct AuditQuery {
    /// Only changes to this tenant.
    pub tenant: Option<String>,
    /// Only changes by this name.
    pub who: Option<String>,
    /// Only entries with a smaller id, for the next page.
    pub before: Option<u64>,
    /// From 1 to 1,000; 20 by default.
    pub limit: Option<u32>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditTrail {
    /// The latest first.
    pub entries: Vec<AuditView>,
    pub more: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct AuditView {
    pub id: u64,
    #[schema(format = DateTime)]
    pub time: String,
    /// A person, a tenant's login, or `admin.token`.
    pub who: String,
    pub role: Role,
    pub via: Via,
    /// The Unix user that the command line named. Nothing proves it.
    pub unix_user: Option<String>,
    pub address: String,
    /// The operation's id in this description, such as `ban_tenant`.
    pub action: String,
    pub tenant: Option<String>,
    /// The request's parameters and body, without passwords. Under `before` are the values that it replaced.
    #[schema(value_type = HashMap<String, Value>)]
    pub details: Value,
}

impl LoginLink {
    pub fn url(&self, console: &str) -> String {
        format!("{console}{}", secrecy::ExposeSecret::expose_secret(&self.path.0))
    }
}
