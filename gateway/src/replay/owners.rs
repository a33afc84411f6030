//! Whose a logged statement is: a tenant's, or that of an account which belongs to none.

use std::collections::HashMap;

use super::messages::{PlanTerms, ReplayTerms};

/// Accounts that belong to no tenant.
const MAX_STRANGERS: usize = 10_000;

pub struct Owner {
    pub name: String,
    pub is_tenant: bool,
    pub terms: PlanTerms,
    /// A tenant's database, if it has just one. A log that begins in mid-stream may name none.
    pub only_database: Option<String>,
}

/// Owners are known by their place in `all`.
pub struct Owners {
    pub all: Vec<Owner>,
    by_user: HashMap<String, usize>,
    by_database: HashMap<String, usize>,
    others: PlanTerms,
    capacity: usize,
}

impl Owners {
    pub fn new(ReplayTerms { tenants, others, .. }: ReplayTerms) -> Self {
        let (mut all, mut by_user, mut by_database) = (Vec::new(), HashMap::new(), HashMap::new());
        for (index, tenant) in tenants.into_iter().enumerate() {
            let only_database = tenant.databases.first().filter(|_| tenant.databases.len() == 1).cloned();
            by_user.extend(tenant.users.into_iter().map(|user| (user, index)));
            by_database.extend(tenant.databases.into_iter().map(|database| (database, index)));
            all.push(Owner { name: tenant.name, is_tenant: true, terms: tenant.terms, only_database });
        }
        Self { capacity: all.len() + MAX_STRANGERS, all, by_user, by_database, others }
    }

    /// The user decides, since root is not a tenant for working in a tenant's database.
    pub fn find(&mut self, user: Option<&str>, database: Option<&str>) -> Option<usize> {
        let Some(user) = user else { return self.by_database.get(database?).copied() };
        let known = self.by_user.get(user).copied();
        if known.is_some() || self.all.len() == self.capacity {
            return known;
        }
        self.by_user.insert(user.into(), self.all.len());
        self.all.push(Owner {
            name: user.into(),
            is_tenant: false,
            terms: self.others.clone(),
            only_database: None,
        });
        Some(self.all.len() - 1)
    }
}
