//! Why an administrator's request failed. The text is for that administrator and holds no secret.

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    /// The request can never succeed as it is.
    #[error("{0}")]
    Invalid(String),
    #[error("there is no tenant `{0}`; `fairgate tenant list` shows them all")]
    NoSuchTenant(String),
    /// Something of a tenant that does exist.
    #[error("{0}")]
    Missing(String),
    /// The request clashes with what exists.
    #[error("{0}")]
    Conflict(String),
    /// The shared server refused or failed, with its error number if it sent one.
    #[error("{message}")]
    Backend { code: Option<u16>, message: String },
    #[error(transparent)]
    Kv(#[from] fairgate_kvdb::Error),
    #[error("the control database failed: {0}")]
    Store(sqlx::Error),
    #[error("{0}")]
    Internal(String),
}

impl From<sqlx::Error> for ControlError {
    fn from(error: sqlx::Error) -> Self {
        Self::Store(error)
    }
}

pub(super) type Result<T> = std::result::Result<T, ControlError>;

impl ControlError {
    /// Puts what was being done in front of the server's own words.
    pub(super) fn during(self, what: impl std::fmt::Display) -> Self {
        match self {
            Self::Backend { code, message } => Self::Backend { code, message: format!("{what}: {message}") },
            other => other,
        }
    }
}
