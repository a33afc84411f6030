//! What a tenant demands of a client's connection, beyond the password: its network, and TLS.

use std::net::{Ipv4Addr, Ipv6Addr};

use fairgate_config::Limits;

use crate::error::{self, Refusal};
use crate::protocol::Wire;
use crate::tenant::Origin;

/// The Unix socket counts as loopback.
pub fn is_allowed_from(limits: &Limits, origin: Origin) -> bool {
    let networks = &limits.allowed_networks;
    networks.is_empty()
        || match origin {
            Origin::Address(address) => networks.covers(address),
            Origin::UnixSocket => {
                networks.covers(Ipv4Addr::LOCALHOST.into()) || networks.covers(Ipv6Addr::LOCALHOST.into())
            }
        }
}

pub fn check_transport(limits: &Limits, origin: Origin, wire: &Wire) -> Result<(), Refusal> {
    if limits.require_tls && !wire.is_encrypted() && origin != Origin::UnixSocket {
        return Err(error::TLS_REQUIRED.with("This tenant takes only secure connections. Connect with TLS."));
    }
    Ok(())
}
