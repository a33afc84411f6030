//! The host part of an account, matched as the server does with `skip_name_resolve`.
//!
//! Nothing is looked up in DNS, so a host name other than `localhost` matches no client.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HostPattern(pub String);

/// Where a client connects from.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Origin {
    UnixSocket,
    Address(IpAddr),
}

impl HostPattern {
    pub fn matches(&self, origin: Origin) -> bool {
        if matches!(self.0.as_str(), "%" | "") {
            return true;
        }
        let pattern = self.0.to_ascii_lowercase();
        let Origin::Address(address) = origin else { return Self::like(&pattern, "localhost") };
        // A listener on `::` sees IPv4 clients as `::ffff:a.b.c.d`.
        let address = address.to_canonical();
        match network(&pattern) {
            Some(network) => network.contains(&address),
            None => {
                Self::like(&pattern, &address.to_string())
                    || address.is_loopback() && Self::like(&pattern, "localhost")
            }
        }
    }

    /// Sorts patterns in the order in which the server tries them: single hosts, networks from small
    /// to large, then wildcards from late to early.
    pub fn precedence(&self) -> impl Ord + use<> {
        let wildcard = if self.0.is_empty() { Some(0) } else { self.0.find(['%', '_']) };
        let (class, fixed) = match (wildcard, network(&self.0)) {
            (Some(position), _) => (2, position),
            (None, Some(network)) if self.0.contains('/') => (1, network.prefix_len().into()),
            (None, _) => (0, 0),
        };
        // A server that resolves names takes a loopback client for `localhost` before its address.
        (class, std::cmp::Reverse(fixed), self.0 != "localhost")
    }

    /// The wildcards of the grant tables, for hosts and databases alike: `%`, `_`, and `\` to escape.
    pub fn like(pattern: &str, text: &str) -> bool {
        let (mut pattern, mut text) = (pattern.chars(), text.chars());
        // Only the latest `%` ever needs to take more, which keeps this from going exponential.
        let mut retry = None;
        loop {
            let matched = match pattern.next() {
                Some('%') => {
                    retry = Some((pattern.clone(), text.clone()));
                    true
                }
                Some('_') => text.next().is_some(),
                Some('\\') => text.next() == pattern.next().or(Some('\\')),
                Some(literal) => text.next() == Some(literal),
                None if text.as_str().is_empty() => return true,
                None => false,
            };
            if !matched {
                let Some((after_percent, rest)) = &mut retry else { return false };
                if rest.next().is_none() {
                    return false;
                }
                (pattern, text) = (after_percent.clone(), rest.clone());
            }
        }
    }
}

/// Reads `10.0.0.5`, `10.0.0.0/8` and `10.0.0.0/255.0.0.0`.
fn network(pattern: &str) -> Option<IpNet> {
    let Some((base, mask)) = pattern.split_once('/') else {
        return pattern.parse::<IpAddr>().ok().map(|address| address.to_canonical().into());
    };
    let network = match mask.parse::<Ipv4Addr>() {
        Ok(mask) => Ipv4Net::with_netmask(base.parse().ok()?, mask).ok()?.into(),
        Err(_) => pattern.parse::<IpNet>().ok()?,
    };
    // The server compares the masked client address with the base as written.
    (network == network.trunc()).then_some(network)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn matches_as_the_server_does() {
        for (pattern, origin, expected) in [
            ("%", "socket", true),
            ("", "10.1.2.3", true),
            ("LocalHost", "socket", true),
            ("localhost", "::1", true),
            ("localhost", "::ffff:127.0.0.1", true),
            ("localhost", "10.1.2.3", false),
            ("127.0.0.1", "socket", false),
            ("10.1.%", "10.1.2.3", true),
            ("10.1.%", "10.11.2.3", false),
            ("10.%.3", "10.3.3.3", true),
            ("10.1.2._", "10.1.2.3", true),
            ("10.1.2._", "10.1.2.30", false),
            ("10.1.0.0/255.255.0.0", "::ffff:10.1.2.3", true),
            ("10.1.0.0/255.255.0.0", "10.2.0.1", false),
            ("10.1.0.0/16", "10.1.2.3", true),
            ("10.1.0.1/16", "10.1.0.1", false),
            ("2001:DB8:0::1", "2001:db8::1", true),
            ("%.example.com", "10.1.2.3", false),
        ] {
            let from = origin.parse().map_or(Origin::UnixSocket, Origin::Address);
            assert_eq!(HostPattern(pattern.into()).matches(from), expected, "{pattern} from {origin}");
        }
    }

    #[test]
    fn an_escaped_wildcard_is_a_letter() {
        assert!(HostPattern::like("a_b", "axb") && HostPattern::like(r"a\_b%", "a_b"));
        assert!(!HostPattern::like(r"a\_b", "axb") && !HostPattern::like(r"a\%", "ab"));
    }

    #[test]
    fn the_most_specific_pattern_comes_first() {
        let expected = ["10.1.2.3", "10.1.0.0/16", "10.0.0.0/255.0.0.0", "10.1.%", "10.%", "%"];
        let mut patterns = expected;
        patterns.reverse();
        patterns.sort_by_key(|pattern| HostPattern(pattern.to_string()).precedence());
        assert_eq!(patterns, expected);
    }
}
