//! Named sets of limits. Every plan builds on another, and in the end on `default`.

use std::collections::BTreeMap;
use std::time::Duration;

use crate::{LimitOverrides, Limits, Mode};

#[derive(Debug, Clone, PartialEq)]
pub struct Plans(BTreeMap<String, Limits>);

/// A plan whose `inherits` leads nowhere.
pub(crate) struct BrokenChain {
    pub plan: String,
    pub problem: String,
}

impl Plans {
    /// Enforces everything. Created tenants start on it.
    pub const DEFAULT: &str = "default";
    /// Enforces nothing. Adopted tenants start on it.
    pub const OBSERVE: &str = "observe";
    /// For tenants who cannot change their SQL: slows down what `default` refuses or bans.
    pub const HOSTING: &str = "hosting";

    pub fn get(&self, name: &str) -> Option<&Limits> {
        self.0.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Limits)> {
        self.0.iter().map(|(name, limits)| (name.as_str(), limits))
    }

    pub(crate) fn resolve(
        mut own: BTreeMap<String, LimitOverrides>,
        parents: &BTreeMap<String, String>,
    ) -> Result<Self, BrokenChain> {
        own.entry(Self::DEFAULT.into()).or_default();
        let observe = own.entry(Self::OBSERVE.into()).or_default();
        for mode in [
            &mut observe.prejudge_mode,
            &mut observe.time_sum_mode,
            &mut observe.slow_quota_mode,
            &mut observe.share_mode,
            &mut observe.size_mode,
            &mut observe.rate_mode,
        ] {
            mode.get_or_insert(Mode::Observe);
        }

        let hosting = own.entry(Self::HOSTING.into()).or_default();
        hosting.prejudge_mode.get_or_insert(Mode::Throttle);
        hosting.slow_quota_mode.get_or_insert(Mode::Throttle);
        hosting.size_mode.get_or_insert(Mode::Observe);
        hosting.max_wait.get_or_insert(Duration::from_secs(300));

        let mut plans = BTreeMap::new();
        for name in own.keys() {
            let chain = ancestry(name, &own, parents)?;
            let limits = chain.iter().rev().fold(Limits::default(), |limits, plan| limits.with(&own[*plan]));
            plans.insert(name.clone(), limits);
        }
        Ok(Self(plans))
    }
}

/// `name`, its parent, and so on up to `default`.
fn ancestry<'a>(
    name: &'a str,
    own: &BTreeMap<String, LimitOverrides>,
    parents: &'a BTreeMap<String, String>,
) -> Result<Vec<&'a str>, BrokenChain> {
    let mut chain = vec![name];
    loop {
        let plan = chain[chain.len() - 1];
        let parent = match parents.get(plan) {
            Some(parent) => parent,
            None if plan == Plans::DEFAULT => return Ok(chain),
            None => Plans::DEFAULT,
        };
        let problem = if plan == Plans::DEFAULT {
            "every other plan builds on `default`, so it cannot inherit".into()
        } else if !own.contains_key(parent) {
            format!("there is no plan `{parent}`")
        } else if chain.contains(&parent) {
            format!("plans inherit in a circle: {} > {parent}", chain.join(" > "))
        } else {
            chain.push(parent);
            continue;
        };
        return Err(BrokenChain { plan: plan.into(), problem });
    }
}
