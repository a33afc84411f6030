//! The server's accounts, and which of them the gateway can stand in for. No I/O.
//!
//! The server chooses among a user's rows by the address that it sees, which is the gateway's. So a row is
//! served only if the row chosen for the gateway gives its clients nothing that their own would not.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::Ipv4Addr;

use crate::control::names::is_system_database;
use crate::tenant::{HostPattern, Origin, Verifier};

pub struct Roster {
    /// Each with its most specific host first.
    pub users: BTreeMap<String, Vec<AccountRow>>,
    /// By user. The server matches their hosts against the connection, apart from the account's own.
    pub(super) grants: HashMap<String, Vec<(HostPattern, DatabaseGrant)>>,
    pub(super) databases: BTreeSet<String>,
    /// As the server names it.
    pub(super) gateway_host: String,
    pub(super) is_over_tcp: bool,
    pub skips_names: bool,
}

pub struct AccountRow {
    pub host: HostPattern,
    pub verifier: Verifier,
    pub by_unix_user: bool,
    pub other_method: Option<String>,
    pub is_role: bool,
    pub is_locked: bool,
    pub is_expired: bool,
    pub needs_tls: bool,
    /// Its own and its roles', in whatever form the server keeps them.
    pub(super) global: BTreeSet<String>,
    /// The exceptions to those that MySQL allows, as it stores them.
    pub(super) partial_revokes: String,
    pub(super) role_grants: Vec<DatabaseGrant>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct DatabaseGrant {
    /// A pattern, unless the grant is on one object.
    pub(super) database: String,
    pub(super) object: String,
    pub(super) privileges: String,
    pub(super) may_drop: bool,
    pub(super) may_write: bool,
}

impl DatabaseGrant {
    fn may_overlap(&self, other: &Self) -> bool {
        let [own, others] = [self, other].map(|grant| grant.database.replace('\\', ""));
        let are_both_patterns = own.contains('%') && others.contains('%');
        self.object == other.object
            && (are_both_patterns || HostPattern::like(&own, &others) || HostPattern::like(&others, &own))
    }
}

impl AccountRow {
    pub(super) fn new(host: HostPattern) -> Self {
        Self {
            host,
            verifier: Verifier::Unusable,
            by_unix_user: false,
            other_method: None,
            is_role: false,
            is_locked: false,
            is_expired: false,
            needs_tls: false,
            global: BTreeSet::new(),
            partial_revokes: String::new(),
            role_grants: Vec::new(),
        }
    }

    fn check_is_open(&self) -> Result<(), String> {
        refuse_if(self.is_locked, "is locked")?;
        refuse_if(self.is_expired, "has an expired password")?;
        refuse_if(self.needs_tls, "has a REQUIRE clause, which the server would apply to the gateway instead")
    }
}

/// Every reason here continues the words "the account".
impl Roster {
    /// The row that the server chooses when the gateway logs in as `user`.
    pub fn gateway_row(&self, user: &str) -> Result<&AccountRow, String> {
        let first = |user| self.users.get(user)?.iter().find(|row| self.covers_gateway(&row.host));
        match (first(user), first("")) {
            (Some(own), Some(anonymous)) if anonymous.host.precedence() < own.host.precedence() => {
                Err(format!(
                    "is hidden from the gateway by the anonymous account ''@'{}'; drop that one",
                    anonymous.host.0
                ))
            }
            (Some(own), _) => Ok(own),
            (None, _) => Err(format!(
                "may not log in from the gateway's address, which the server sees as '{}'",
                self.gateway_host
            )),
        }
    }

    /// The row through which the gateway logs in for the clients of `row`.
    pub fn route(&self, user: &str, row: &AccountRow) -> Result<&AccountRow, String> {
        row.check_is_open()?;
        let chosen = self.gateway_row(user)?;
        if chosen.host == row.host {
            return Ok(chosen);
        }
        let instead =
            |what: &str| format!("would reach the server as '{user}'@'{}', which {what}", chosen.host.0);
        chosen.check_is_open().map_err(|what| instead(&what))?;
        let own = self.own_grants(user, row);
        let has_more = !chosen.global.is_subset(&row.global)
            || !self.grants_of(user).is_subset(&own)
            || chosen.partial_revokes != row.partial_revokes;
        refuse_if(has_more, &instead("has other grants"))?;
        // Salted hashes cannot be compared. The server then checks the client's password against the other.
        let is_salted = matches!((&row.verifier, &chosen.verifier), (Verifier::Crypt(_), Verifier::Crypt(_)));
        refuse_if(!is_salted && row.verifier != chosen.verifier, &instead("has another password"))?;
        Ok(chosen)
    }

    /// Like [`Self::route`], for an account that is to be kept apart from other tenants.
    pub fn tenant_route(&self, user: &str, row: &AccountRow) -> Result<&AccountRow, String> {
        refuse_if(user.is_empty(), "is anonymous")?;
        refuse_if(!row.global.is_empty(), "has global privileges, itself or through a role")?;
        let chosen = self.route(user, row)?;
        refuse_if(row.by_unix_user || chosen.by_unix_user, "logs in by Unix user")?;
        if row.verifier == Verifier::Unusable {
            let method = row.other_method.as_deref().unwrap_or("a hash of unknown form");
            return Err(format!("logs in with {method}, not mysql_native_password or caching_sha2_password"));
        }
        refuse_if(matches!(row.verifier, Verifier::Both { .. }), "has no password")?;
        match self.databases_of(user).into_keys().find(|database| is_system_database(database)) {
            Some(database) => Err(format!("has privileges on the server's own database `{database}`")),
            None => Ok(chosen),
        }
    }

    /// What `user` may do when the gateway logs in as it.
    pub fn grants_of(&self, user: &str) -> BTreeSet<&DatabaseGrant> {
        let grants = |row| self.grants_where(user, row, |host| self.covers_gateway(host));
        self.gateway_row(user).map(grants).unwrap_or_default()
    }

    /// Whether those grants let it change no row anywhere.
    pub fn is_read_only(&self, user: &str) -> bool {
        !self.grants_of(user).iter().any(|grant| grant.may_write)
    }

    /// The databases that those grants are about, each with whether the user may drop it.
    pub fn databases_of(&self, user: &str) -> BTreeMap<String, bool> {
        self.reach(self.grants_of(user))
    }

    /// The same from any address.
    pub fn all_databases_of(&self, user: &str) -> BTreeMap<String, bool> {
        let rows = self.users.get(user).into_iter().flatten();
        self.reach(rows.flat_map(|row| self.grants_where(user, row, |_| true)).collect())
    }

    fn reach(&self, grants: BTreeSet<&DatabaseGrant>) -> BTreeMap<String, bool> {
        let mut databases = BTreeMap::new();
        for grant in grants {
            let mut add = |name: &String| *databases.entry(name.clone()).or_default() |= grant.may_drop;
            if !grant.object.is_empty() {
                add(&grant.database);
                continue;
            }
            // Only names that begin as the pattern does are tried, which keeps thousands of each quick.
            let plain = grant.database.replace(r"\_", "\0");
            let start = plain.split(['%', '_', '\\']).next().unwrap_or_default().replace('\0', "_");
            let candidates =
                self.databases.range(start.clone()..).take_while(|name| name.starts_with(&start));
            candidates
                .filter(|name| *name != "information_schema" && HostPattern::like(&grant.database, name))
                .for_each(&mut add);
            if !grant.database.replace(r"\%", "").contains('%') {
                add(&grant.database.replace('\\', ""));
            }
        }
        databases
    }

    /// What the clients of `row` surely have. Of several grants on one thing the server takes only that for
    /// the most specific host, so one for `%` counts only where the row has none of its own.
    fn own_grants<'a>(&'a self, user: &str, row: &'a AccountRow) -> BTreeSet<&'a DatabaseGrant> {
        let mut own = self.grants_where(user, row, |host| *host == row.host);
        let for_any_host = self.grants.get(user).into_iter().flatten().filter(|(host, _)| host.0 == "%");
        let unhidden: Vec<_> = for_any_host
            .map(|(_, grant)| grant)
            .filter(|grant| !own.iter().any(|own| own.may_overlap(grant)))
            .collect();
        own.extend(unhidden);
        own
    }

    fn grants_where<'a>(
        &'a self,
        user: &str,
        row: &'a AccountRow,
        applies: impl Fn(&HostPattern) -> bool,
    ) -> BTreeSet<&'a DatabaseGrant> {
        let direct = self.grants.get(user).into_iter().flatten().filter(|(host, _)| applies(host));
        direct.map(|(_, grant)| grant).chain(&row.role_grants).collect()
    }

    fn covers_gateway(&self, host: &HostPattern) -> bool {
        let by_address = |address| host.0 != "localhost" && host.matches(Origin::Address(address));
        match self.gateway_host.parse() {
            Ok(address) => by_address(address),
            Err(_) if host.0.is_empty() || HostPattern::like(&host.0, &self.gateway_host) => true,
            Err(_) => {
                self.is_over_tcp && self.gateway_host == "localhost" && by_address(Ipv4Addr::LOCALHOST.into())
            }
        }
    }
}

fn refuse_if(condition: bool, reason: &str) -> Result<(), String> {
    if condition { Err(reason.into()) } else { Ok(()) }
}
