//! The load that tenants put on the server, now and in the past.
//!
//! Every few seconds the [sampler] takes what each tenant has gathered in memory, and writes it as [frames](frame)
//! to a [file](store), where they are added up into longer steps. A [report] reads one page of each step, so its
//! cost does not grow with the number of tenants.
//!
//! A frame keeps only the heaviest statements, so a light one's sums over a range may be too low. Tenants' are exact.

mod figures;
mod frame;
mod meter;
pub mod report;
mod sampler;
mod store;

pub use figures::{Figures, Order, micros};
pub use meter::Reading;
pub use sampler::Load;
pub use store::{STEP, Store};
