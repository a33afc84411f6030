//! The limits that a replay holds each tenant to.

use fairgate_config::{Mode, Plans};
use fairgate_scorer::Syntax;

use super::messages::{PlanTerms, ReplayScope, ReplayTerms, TenantTerms};
use crate::backend::Backend;
use crate::control::{Control, ControlError, Entry};
use crate::protocol::Capabilities;
use crate::protocol::rows::UTF8MB4_COLLATION;

/// Lists every tenant even if the scope names one, so that the others' accounts are not taken for strangers.
pub async fn all(
    control: &Control,
    backend: &Backend,
    scope: &ReplayScope,
) -> Result<ReplayTerms, ControlError> {
    if let Some(name) = &scope.tenant {
        control.tenant(name).await?;
    }
    let (plans, plan) = (control.plans().await, scope.plan.as_deref());
    let tenant = |entry: &Entry| {
        Ok(TenantTerms {
            name: entry.tenant.name.clone(),
            users: entry.logins.iter().map(|login| login.account.user.clone()).collect(),
            databases: entry.tenant.databases.clone(),
            terms: of(Some(entry), &plans, plan)?,
        })
    };
    Ok(ReplayTerms {
        dialect: default_syntax(backend).into(),
        others: of(None, &plans, plan)?,
        tenants: control.tenants().await.iter().map(tenant).collect::<Result<_, ControlError>>()?,
    })
}

/// The tenant's limits as they would be on `plan`, with its own overrides, once it no longer only observes.
pub fn of(entry: Option<&Entry>, plans: &Plans, plan: Option<&str>) -> Result<PlanTerms, ControlError> {
    let plan = plan.or(entry.map(|entry| entry.record.plan.as_str())).unwrap_or(Plans::DEFAULT);
    let limits = plans.get(plan).ok_or_else(|| {
        let names: Vec<_> = plans.iter().map(|(name, _)| name).collect();
        ControlError::Invalid(format!("there is no plan `{plan}`; choose one of {}", names.join(", ")))
    })?;
    let mut limits = entry.map_or_else(|| limits.clone(), |entry| limits.with(&entry.record.overrides));
    // Where layer 1 acts already, size limits that observe are meant as an alarm.
    let sizes = (limits.prejudge_mode == Mode::Observe).then_some(&mut limits.size_mode);
    for mode in [&mut limits.prejudge_mode, &mut limits.slow_quota_mode].into_iter().chain(sizes) {
        if *mode == Mode::Observe {
            *mode = Mode::Enforce;
        }
    }
    Ok(PlanTerms { plan: plan.into(), limits })
}

pub fn default_syntax(backend: &Backend) -> Syntax {
    let facts = backend.facts.load();
    let settings = facts.initial_settings(UTF8MB4_COLLATION.into(), Capabilities::empty());
    facts.syntax(&settings, facts.greeting.status)
}
