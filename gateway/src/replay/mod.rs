//! What a plan would have done to the statements in a server's log, found without running them.
//!
//! | In the command line | In the gateway |
//! | --- | --- |
//! | [`log`] reads statements, and [`owners`] says whose they are | [`terms`] gives the tenants and their limits |
//! | [`fold`] keeps a few samples of each fingerprint | [`judge`] puts the samples before layer 1 |
//! | [`report`] and [`bans`] add up the verdicts | [`probe`] asks for the plans of those that are [`harmless`] |
//!
//! [`Replay`] drives the left column, and [`messages`] is what passes between the two. Tables are taken as they
//! are now, not as they were when the log was written. Layers 2 and 4 depend on timing, and are not replayed.

pub(crate) mod bans;
mod fold;
pub mod judge;
mod log;
pub mod messages;
mod owners;
mod probe;
pub mod report;
mod run;
pub mod terms;

pub use run::Replay;
