//! What the gateway did to each tenant, kept so that a DBA can ask why.
//!
//! The relay only adds to a tenant's few [open incidents](folding) in memory.

mod folding;
mod incident;
mod recording;

pub use folding::OpenIncidents;
pub use incident::{IncidentId, Kind, Measure, Quantity};
pub use recording::STATEMENT;
