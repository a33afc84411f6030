//! Runs the server's `init_connect` for each client, as the server does for each connection.
//!
//! Its statements go the way of the client's own, so their settings are replayed and their variables pin.

use fairgate_scorer::split_statements;

use super::Session;
use super::statement::Form;
use crate::error;
use crate::mysql::Stop;
use crate::protocol::parameters::no_attributes;

impl Session {
    /// The client has been told that it is in, and gets none of the answers.
    pub(super) async fn run_init_connect(&mut self) -> Result<(), Stop> {
        let facts = self.gateway.backend.facts.load_full();
        let form = || Form::Text { attributes: no_attributes(self.capabilities) };
        let parts: Vec<_> = split_statements(&facts.init_connect, self.syntax)
            .into_iter()
            .map(|part| (part, form()))
            .collect();
        for (part, form) in parts {
            self.is_muted = true;
            let outcome = self.run_text(&facts.init_connect[part], form).await;
            self.is_muted = false;
            self.wire.discard_output();
            let outcome =
                outcome.and_then(|()| match self.leftovers.last_error.as_ref().map(|error| error.code) {
                    Some(code) => Err(error::BACKEND_FAILED
                        .with(format!("The server's init_connect failed with error {code}. Ask the DBA."))
                        .into()),
                    None => Ok(()),
                });
            if let Err(Stop::Refused(refusal) | Stop::Closing(refusal)) = outcome {
                // Only an answer can carry the error.
                self.abandon_connection();
                self.next_command().await?;
                return Err(Stop::Closing(refusal));
            }
            outcome?;
            self.conclude(Ok(())).await?;
        }
        Ok(())
    }
}
