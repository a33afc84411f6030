//! The routes that say how the server and the tenants stand now. They read what the sampler last found, and so take none
//! of the tenants' locks.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};
use std::time::SystemTime;

use axum::Json;
use axum::extract::{Query, State};

use super::Api;
use super::error::Checked;
use super::request::{Answer, Shared, checked_limit, timestamp};
use super::types::*;
use crate::admission::share::Class;
use crate::history::Measure;
use crate::load::Reading;
use crate::tenant::{Ban, Tenant};

const LISTED: usize = 10;

/// Of a tenant that has not been seen since the start.
static UNSEEN: LazyLock<Arc<Reading>> = LazyLock::new(Arc::default);

#[derive(Clone, Copy)]
struct Row<'a> {
    tenant: &'a Tenant,
    reading: &'a Reading,
    ban: Option<&'a Ban>,
}

impl Row<'_> {
    fn bytes(&self) -> u64 {
        let usage = &self.reading.usage;
        [usage.bytes, usage.kv_bytes, usage.logs.map(|logs| logs.bytes)].into_iter().flatten().sum()
    }

    fn figure(&self, order: StandingOrder) -> f64 {
        let Reading { load, statements, refused, usage, nearest, .. } = self.reading;
        match order {
            StandingOrder::Load => *load,
            StandingOrder::Name | StandingOrder::Plan => 0.0,
            StandingOrder::Statements => *statements,
            StandingOrder::Refused => *refused,
            StandingOrder::Connections => usage.client_connections.into(),
            StandingOrder::Queued => usage.queued.into(),
            StandingOrder::Bytes => self.bytes() as f64,
            StandingOrder::Nearest => nearest.as_ref().map_or(0.0, Measure::part),
        }
    }

    fn compare(&self, other: &Self, order: StandingOrder) -> Ordering {
        let first = match order {
            StandingOrder::Plan => self.tenant.plan.cmp(&other.tenant.plan),
            _ => other.figure(order).total_cmp(&self.figure(order)),
        };
        first.then_with(|| self.tenant.name.cmp(&other.tenant.name))
    }

    fn view(&self) -> Standing {
        let Reading { load, statements, refused, usage, nearest, .. } = self.reading;
        Standing {
            name: self.tenant.name.clone(),
            plan: self.tenant.plan.clone(),
            ban: self.ban.map(Into::into),
            load: *load,
            statements_per_second: *statements,
            refused_per_second: *refused,
            client_connections: usage.client_connections,
            running: usage.running,
            queued: usage.queued,
            bytes: self.bytes(),
            nearest: nearest.clone(),
        }
    }
}

/// Sorts no more of them than it has to.
fn page(
    mut rows: Vec<Row<'_>>,
    compare: impl Fn(&Row<'_>, &Row<'_>) -> Ordering,
    skip: usize,
    take: usize,
) -> Vec<Standing> {
    let end = skip.saturating_add(take);
    if end < rows.len() {
        rows.select_nth_unstable_by(end, &compare);
        rows.truncate(end);
    }
    rows.sort_unstable_by(compare);
    rows.iter().skip(skip).map(Row::view).collect()
}

impl Api {
    fn with_rows<T>(&self, read: impl FnOnce(Vec<Row<'_>>) -> T) -> T {
        let (directory, readings, now) =
            (self.gateway.directory(), self.load.readings.load_full(), SystemTime::now());
        let rows = directory.tenants.values().map(|tenant| Row {
            tenant,
            reading: readings.get(&tenant.id).unwrap_or(&UNSEEN),
            ban: tenant.ban.as_ref().filter(|ban| ban.is_active(now)),
        });
        read(rows.collect())
    }
}

/// Shows the server's health and load, and the tenants that stand out.
#[utoipa::path(get, path = "/api/overview", responses((status = OK, body = Overview), (status = "default", body = Failure)))]
pub async fn show_overview(State(api): Shared) -> Json<Overview> {
    let (gateway, pool) = (&api.gateway, api.gateway.pool.usage());
    Json(api.with_rows(|rows| {
        let first = |order, is_listed: &dyn Fn(&Row<'_>) -> bool| {
            page(rows.iter().copied().filter(is_listed).collect(), |a, b| a.compare(b, order), 0, LISTED)
        };
        let leading = |order| first(order, &|row| row.figure(order) > 0.0);
        let sum = |of: fn(&Reading) -> u32| rows.iter().map(|row| u64::from(of(row.reading))).sum();
        let backend = BackendView {
            address: gateway.backend.connector.address.to_string(),
            // MariaDB greets as 5.5.5 first, for the sake of old replicas.
            version: String::from_utf8_lossy(&gateway.backend.facts.load().greeting.version)
                .trim_start_matches("5.5.5-")
                .into(),
            up: gateway.backend.is_up(),
            cores: gateway.backend_cores(),
            load: rows.iter().map(|row| row.reading.load).fold(0.0, |sum, load| sum + load),
            contended: Class::ALL.into_iter().any(|class| gateway.share.usage(class).limit.is_some()),
            pool_size: pool.size,
            pool_lent: pool.lent,
            pool_waiting: pool.waiting,
        };
        Overview {
            backends: vec![backend],
            enforcement_off_until: gateway.directory().enforcement_off_until.map(timestamp),
            tenant_count: rows.len(),
            banned_count: rows.iter().filter(|row| row.ban.is_some()).count(),
            client_connections: sum(|reading| reading.usage.client_connections),
            running: sum(|reading| reading.usage.running),
            queued: sum(|reading| reading.usage.queued),
            busiest: leading(StandingOrder::Load),
            nearest_limits: leading(StandingOrder::Nearest),
            banned: first(StandingOrder::Refused, &|row| row.ban.is_some()),
            queueing: leading(StandingOrder::Queued),
        }
    }))
}

/// Lists a page of the tenants, with what each does now.
#[utoipa::path(get, path = "/api/standings", params(StandingQuery),
    responses((status = OK, body = Standings), (status = "default", body = Failure)))]
pub async fn list_standings(
    State(api): Shared,
    Checked(Query(query)): Checked<Query<StandingQuery>>,
) -> Answer<Standings> {
    let (limit, order) = (checked_limit(query.limit)? as usize, query.by.unwrap_or_default());
    let search = query.search.unwrap_or_default().trim().to_lowercase();
    let is_found = |Tenant { name, plan, databases, .. }: &Tenant| {
        search.is_empty()
            || [name, plan].into_iter().chain(databases).any(|text| text.to_lowercase().contains(&search))
    };
    let compare = |a: &Row<'_>, b: &Row<'_>| {
        if query.reverse == Some(true) { b.compare(a, order) } else { a.compare(b, order) }
    };
    Ok(Json(api.with_rows(|mut rows| {
        rows.retain(|row| {
            query.banned.is_none_or(|banned| banned == row.ban.is_some()) && is_found(row.tenant)
        });
        Standings { total: rows.len(), tenants: page(rows, compare, query.offset.unwrap_or(0), limit) }
    })))
}
