//! The host part of an account.

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern(pub String);

/// Where a client connects from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    UnixSocket,
    Address(std::net::IpAddr),
}

impl HostPattern {
    pub fn matches(&self, _origin: Origin) -> bool {
        self.0 == "%"
    }
}
