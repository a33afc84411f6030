//! The fairgate gateway.
//!
//! The data plane ([`gateway`]) relays tenants' statements on threads of its own. The control plane
//! ([`control`], behind [`http`] and [`cli`]) decides who the tenants are, and hands the data plane a
//! snapshot of them ([`tenant`]). [`serve`] starts and stops both.

pub mod cli;
pub mod control;
pub mod gateway;
pub mod http;
pub mod serve;
pub mod tenant;
