//! The fairgate gateway.

pub mod gateway;
pub mod tenant;
