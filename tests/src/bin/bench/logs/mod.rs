//! The benchmarks of the `logs` route, on generated rows.

pub mod crowd;
pub mod isolation;
mod peers;
mod queries;
mod readers;
pub mod speed;
mod stage;
