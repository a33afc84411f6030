//! The configuration file as a user writes it, and the manual that describes it.

mod file;
mod reference;
