//! A range of client addresses.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;

use crate::List;

/// Written as `10.0.0.0/8`, or as one address.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Network(IpNet);

impl FromStr for Network {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let network = text.parse().or_else(|_| text.parse::<IpAddr>().map(|ip| ip.to_canonical().into()));
        let network: IpNet = network.map_err(|_| "write an address, or a network such as 10.0.0.0/8")?;
        // `10.1.2.3/8` is more often a slip than a wish to let all of 10.0.0.0 in.
        if network == network.trunc() { Ok(Self(network)) } else { Err("has bits set beyond its prefix") }
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl List<Network> {
    pub fn covers(&self, address: IpAddr) -> bool {
        self.iter().any(|network| network.0.contains(&address.to_canonical()))
    }
}
