//! What administrators may call things. SQL is made safe by quoting, not by these rules.

use super::error::{ControlError, Result};
use super::secret::random_text;

const MAX_NAME_CHARS: usize = 64;
const MAX_PASSWORD_BYTES: usize = 256;
const MIN_PERSONS_PASSWORD: usize = 12;
/// A ban's reason goes into an error message of at most 512 bytes.
const MAX_REASON_BYTES: usize = 200;
const SYSTEM_DATABASES: [&str; 4] = ["mysql", "information_schema", "performance_schema", "sys"];

pub fn is_system_database(name: &str) -> bool {
    SYSTEM_DATABASES.iter().any(|system| system.eq_ignore_ascii_case(name))
}

/// Recognisable in a process list, and within MySQL's 32 characters.
pub fn backend_user(login: &str) -> String {
    format!("fg_{login:.18}_{}", random_text(10).to_ascii_lowercase())
}

pub fn is_backend_user(user: &str) -> bool {
    user.strip_prefix("fg_")
        .and_then(|rest| rest.rsplit_once('_'))
        .is_some_and(|(_, random)| random.len() == 10)
}

/// The name of a created tenant or login, which has to be easy to put into a shell, a URL or HTTP Basic.
pub fn check_tenant(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-.".contains(c));
    require(plain && has_length(name) && !name.starts_with(['-', '.']), || {
        format!(
            "a tenant's name is 1 to {MAX_NAME_CHARS} ASCII letters, digits, `_`, `-` and `.`, \
             and does not start with the last two"
        )
    })
}

/// The name of an account that exists, so nearly anything goes.
pub fn check_account(name: &str) -> Result<()> {
    require(has_length(name) && is_printable(name) && !matches!(name, "." | ".."), || {
        format!("an account's name is 1 to {MAX_NAME_CHARS} printable characters")
    })
}

pub fn check_person(name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_alphanumeric() || "_-.@".contains(c));
    require(plain && has_length(name) && !name.starts_with(['-', '.']) && !name.ends_with(".token"), || {
        format!(
            "a person's name is 1 to {MAX_NAME_CHARS} letters, digits, `_`, `-`, `.` and `@`, and no token's name"
        )
    })
}

pub fn check_persons_password(password: &str) -> Result<()> {
    check_password(password)?;
    require(password.chars().count() >= MIN_PERSONS_PASSWORD, || {
        format!("a person's password has at least {MIN_PERSONS_PASSWORD} characters")
    })
}

pub fn check_dashboard(name: &str) -> Result<()> {
    check_account(name).map_err(|_| {
        ControlError::Invalid(format!("a dashboard's name is 1 to {MAX_NAME_CHARS} printable characters"))
    })
}

pub fn check_database(name: &str) -> Result<()> {
    require(!is_system_database(name), || {
        format!("`{name}` is one of the server's own databases; choose another with --database")
    })?;
    require(has_length(name) && is_printable(name) && !name.ends_with(' ') && !name.contains('\\'), || {
        format!(
            "a database's name is 1 to {MAX_NAME_CHARS} printable characters, with no `\\` or final space"
        )
    })
}

pub fn check_password(password: &str) -> Result<()> {
    require((1..=MAX_PASSWORD_BYTES).contains(&password.len()) && is_printable(password), || {
        format!("a password is one line of 1 to {MAX_PASSWORD_BYTES} bytes")
    })
}

pub fn check_reason(reason: &str) -> Result<()> {
    require(reason.len() <= MAX_REASON_BYTES && is_printable(reason), || {
        format!("a ban's reason is one line of at most {MAX_REASON_BYTES} bytes")
    })
}

fn has_length(name: &str) -> bool {
    (1..=MAX_NAME_CHARS).contains(&name.chars().count())
}

fn is_printable(text: &str) -> bool {
    !text.chars().any(char::is_control)
}

fn require(holds: bool, rule: impl FnOnce() -> String) -> Result<()> {
    if holds { Ok(()) } else { Err(ControlError::Invalid(rule())) }
}
