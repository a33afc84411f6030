//! The sections of the configuration file for the Redis and memcached ports. Their doc comments are the
//! reference manual.

use std::net::SocketAddr;

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::bounds::{InvalidValue, checked};
use crate::{List, Network};

/// A takeover passes on every listener in one message, which holds 253.
const MAX_ADDRESSES: usize = 16;
const MAX_TENANT_PORTS: usize = 128;

/// `[redis]`: the Redis port. It shares the TLS, PROXY and timeout settings of `[mysql]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct RedisSettings {
    /// The address to listen on, several, or `[]` for none. If the default is in use, the port stays off.
    #[schemars(with = "Vec<String>")]
    pub listen: List<SocketAddr>,
    /// Connections open at once, over all tenants. Further ones are refused.
    pub max_connections: u32,
}

impl Default for RedisSettings {
    fn default() -> Self {
        Self { listen: loopback(6307), max_connections: 20_000 }
    }
}

/// `[memcached]`: the memcached port and the cache. It shares the TLS, PROXY and timeout settings of `[mysql]`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct MemcachedSettings {
    /// The address to listen on, several, or `[]` for none. If the default is in use, the port stays off.
    #[schemars(with = "Vec<String>")]
    pub listen: List<SocketAddr>,
    /// Connections open at once, over all tenants. Past it, a login closes the longest-idle connection of the
    /// tenant that has most.
    pub max_connections: u32,
    /// Memory for all tenants' caches together. Past it, the largest gives way.
    #[serde(with = "crate::size")]
    #[schemars(with = "String")]
    pub memory: ByteSize,
    /// [Ports that need no login](kv-memcached.md#a-port-with-no-login), each for one tenant.
    #[schemars(with = "Vec<String>")]
    pub tenant_ports: Vec<TenantPort>,
}

impl Default for MemcachedSettings {
    fn default() -> Self {
        Self {
            listen: loopback(11307),
            max_connections: 20_000,
            memory: ByteSize::gib(1),
            tenant_ports: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TenantPort {
    pub listen: SocketAddr,
    pub tenant: String,
    /// Ids are never reused, so the port does not pass to a later tenant of the same name.
    pub tenant_id: u64,
    pub networks: List<Network>,
}

fn loopback(port: u16) -> List<SocketAddr> {
    List::from_iter([SocketAddr::from(([127, 0, 0, 1], port))])
}

fn validate_port(listen: &[SocketAddr], max_connections: u32) -> Result<(), InvalidValue> {
    if listen.len() > MAX_ADDRESSES {
        return Err(InvalidValue::new("listen", format!("must have at most {MAX_ADDRESSES} addresses")));
    }
    checked("max_connections", max_connections, 1)
}

impl RedisSettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        validate_port(&self.listen, self.max_connections)
    }
}

impl MemcachedSettings {
    pub(crate) fn validate(&self) -> Result<(), InvalidValue> {
        if self.tenant_ports.len() > MAX_TENANT_PORTS {
            return Err(InvalidValue::new("tenant_ports", format!("must be at most {MAX_TENANT_PORTS}")));
        }
        if let Some(port) = self.tenant_ports.iter().find(|port| port.networks.is_empty()) {
            let problem = format!("{} needs the networks that may connect to it", port.listen);
            return Err(InvalidValue::new("tenant_ports", problem));
        }
        checked("memory", self.memory, ByteSize::mib(1))?;
        validate_port(&self.listen, self.max_connections)
    }
}
