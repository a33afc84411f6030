//! The MySQL route: the port that applications connect to, and one task for each of their connections.

pub mod access;
mod authenticate;
pub mod batch;
pub mod certificate;
pub mod client;
pub mod forward;
pub mod listener;
pub mod login;
pub mod logins;
pub mod passthrough;
mod relay;
pub mod session;
pub mod sha2_exchange;
pub mod throttle;

use crate::backend::BackendError;
use crate::error::Refusal;
use crate::protocol::{ErrorPacket, Malformed};

/// Why a command did not end with the server's own answer.
#[derive(Debug)]
pub enum Stop {
    /// The client is told, and goes on.
    Refused(Refusal),
    /// The server refused a step that the gateway took for the client. The client is told, and goes on.
    Failed(ErrorPacket),
    /// The client is told, and disconnected.
    Closing(Refusal),
    /// There is nobody to tell, or no way to.
    Closed,
}

impl From<Refusal> for Stop {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<Malformed> for Stop {
    fn from(malformed: Malformed) -> Self {
        Self::Refused(malformed.into())
    }
}

/// A connection that fails while a client holds it takes that client's state with it.
impl From<BackendError> for Stop {
    fn from(error: BackendError) -> Self {
        tracing::debug!(%error, "a client lost its backend connection");
        Self::Closing(error.refusal())
    }
}
