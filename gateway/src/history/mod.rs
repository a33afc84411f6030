//! What the gateway did to each tenant, kept so that a DBA can ask why.
//!
//! The relay only adds to a tenant's few [open incidents](folding) in memory. The [`History`] collects their
//! changes every second and writes them to a [file](store) of its own, so a crash loses the last second.

mod folding;
mod incident;
mod keeper;
mod recording;
mod store;

pub use folding::OpenIncidents;
pub use incident::{IncidentId, Kind, Measure, Quantity, Unit};
pub use keeper::History;
pub use recording::STATEMENT;
pub use store::{Filter, Store, Stored};
