//! The routes for statements that are under way, and for scoring one that is not.

use std::cmp::Reverse;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::{Extension, Json};
use fairgate_scorer::planned_tables;
use serde_json::Value;

use super::access::Visitor;
use super::access::audit::Details;
use super::error::{ApiError, Body, Checked};
use super::request::*;
use super::types::*;
use crate::control::Entry;
use crate::mysql::client::{Client, Signal, Underway};
use crate::mysql::session::{Inspection, Inspector, Score};
use crate::route::{Routing, Schema};
use crate::tenant::Tenant;

fn is_queued(client: &Client, underway: &Underway) -> bool {
    client.statement().0 == 0 && !matches!(underway.shape.routing.as_deref(), Some(Routing::Own(..)))
}

fn id_of(client: &Client, underway: &Underway) -> String {
    format!("{}-{:x}", client.id, underway.stamp())
}

fn view(tenant: &Tenant, client: &Client, underway: &Underway, queued: bool) -> RunningStatement {
    let identity = client.identity.lock().clone();
    RunningStatement {
        id: id_of(client, underway),
        tenant: tenant.name.clone(),
        login: identity.login.map(|login| login.name.clone()).unwrap_or_default(),
        host: client.host(),
        database: identity.database.as_deref().map(Into::into),
        queued,
        seconds: underway.arrived.elapsed().as_secs_f64(),
        fingerprint: format!("{:016x}", underway.shape.fingerprint),
        statement: underway.shape.outline.to_string(),
    }
}

/// Lists the statements of the MySQL port that run or wait.
#[utoipa::path(get, path = "/api/running", params(RunningQuery),
    responses((status = OK, body = RunningStatements), (status = "default", body = Failure)))]
pub async fn list_running(
    State(api): Shared,
    Checked(Query(query)): Checked<Query<RunningQuery>>,
) -> Answer<RunningStatements> {
    let (limit, mut found) = (checked_limit(query.limit)? as usize, Vec::new());
    for budget in api.budgets(query.tenant.as_deref()).await? {
        for client in budget.clients.lock().values().filter(|client| !client.is_idle()) {
            let underway = client.underway.lock().clone();
            found.extend(
                underway.map(|underway| {
                    (is_queued(client, &underway), underway, client.clone(), budget.tenant())
                }),
            );
        }
    }
    found.sort_unstable_by_key(|(queued, underway, ..)| (*queued, underway.arrived));
    let running = found.partition_point(|(queued, ..)| !queued);
    let statements = found
        .iter()
        .take(limit)
        .map(|(queued, underway, client, tenant)| view(tenant, client, underway, *queued));
    Ok(Json(RunningStatements { running, queued: found.len() - running, statements: statements.collect() }))
}

/// Stops a statement, as KILL does. A tenant's login reaches only its own.
#[utoipa::path(delete, path = "/api/tenants/{name}/running/{id}",
    params(("name" = String, Path), ("id" = String, Path), KillOptions),
    responses((status = OK, body = RunningStatement), (status = "default", body = Failure)))]
pub async fn kill_statement(
    State(api): Shared,
    Extension(visitor): Extension<Visitor>,
    Extension(details): Extension<Details>,
    Checked(Path((name, id))): NameAnd,
    Checked(Query(options)): Checked<Query<KillOptions>>,
) -> Answer<RunningStatement> {
    let budget = api.budget(&name).await?;
    let ended = || ApiError::new(StatusCode::NOT_FOUND, "there is no such statement; it may have ended");
    let client =
        id.split('-').next().and_then(|number| budget.clients.lock().get(&number.parse().ok()?).cloned());
    let client = client.ok_or_else(ended)?;
    // While this is held, the client cannot go on to its next statement.
    let held = client.underway.lock();
    let underway = held.as_ref().filter(|underway| id_of(&client, underway) == id).ok_or_else(ended)?;
    let killed = view(&budget.tenant(), &client, underway, is_queued(&client, underway));
    if visitor.login().is_some_and(|own| own.name != killed.login) {
        return Err(ApiError::new(StatusCode::FORBIDDEN, "this statement is another login's"));
    }
    client.signal(if options.connection == Some(true) { Signal::CLOSE } else { Signal::KILL_QUERY });
    details.add("statement", killed.statement.as_str().into());
    Ok(Json(killed))
}

/// Scores a statement as EXPLAIN SCORE does, and shows its plan. Nothing runs, and a ban is no obstacle.
#[utoipa::path(post, path = "/api/tenants/{name}/score", params(("name" = String, Path)), request_body = ScoreStatement,
    responses((status = OK, body = ScoreView), (status = "default", body = Failure)))]
pub async fn score_statement(
    State(api): Shared,
    Extension(visitor): Extension<Visitor>,
    Checked(Path(name)): Name,
    Body(request): Body<ScoreStatement>,
) -> Answer<ScoreView> {
    let (entry, budget) = (api.control.tenant(&name).await?, api.budget(&name).await?);
    let inspection = match request {
        ScoreStatement { sql: Some(sql), database, fingerprint: None } => {
            typed(&entry, &visitor, &sql, database)?
        }
        ScoreStatement { sql: None, database: None, fingerprint: Some(fingerprint) } => {
            let fingerprint = parse_fingerprint(&fingerprint)?;
            let tally = budget.statistics.tallies().into_iter().find(|(known, _)| *known == fingerprint);
            let message = "no call of this statement is at hand: one is kept, in memory, of each recent SELECT, UPDATE, \
                           DELETE and INSERT ... SELECT of up to 8 KiB";
            let example = tally.and_then(|(_, tally)| tally.example);
            let example = example.ok_or_else(|| ApiError::new(StatusCode::NOT_FOUND, message))?;
            // Another login of the tenant may have wider grants.
            Inspection { login: visitor.login().unwrap_or(&example.login).clone(), ..(&*example).into() }
        }
        _ => return Err(invalid("send either `sql`, with a `database` if you like, or `fingerprint`")),
    };
    let Score { verdict, word, code, fingerprint, plan } =
        Inspector::score(&api.gateway, &budget, inspection, visitor.tenant.is_some()).await?;
    Ok(Json(ScoreView {
        score: verdict.score,
        verdict: word.into(),
        code,
        rows_examined: verdict.rows_examined,
        reasons: verdict.reasons,
        advice: verdict.advice,
        fingerprint: format!("{fingerprint:016x}"),
        plan: planned_tables(&plan.unwrap_or_default()).iter().map(step).collect(),
    }))
}

fn typed(
    entry: &Entry,
    visitor: &Visitor,
    sql: &str,
    database: Option<String>,
) -> Result<Inspection, ApiError> {
    let Tenant { databases, limits, name, .. } = &*entry.tenant;
    let is_known = |given: &String| {
        databases.contains(given) || Schema::all(limits).iter().any(|own| *own.name == **given)
    };
    if sql.trim().is_empty() {
        return Err(invalid("sql: is empty"));
    }
    if let Some(other) = database.as_ref().filter(|given| !is_known(given)) {
        return Err(invalid(format!("tenant `{name}` has no database `{other}`")));
    }
    let usable =
        entry.logins.iter().filter(|login| login.suspended.is_none() && login.account.key().is_some());
    let login =
        visitor.login().or(usable.min_by_key(|login| (login.read_only, Reverse(login.name == *name))));
    let unusable = || {
        ApiError::new(
            StatusCode::CONFLICT,
            format!(
                "no client of tenant `{name}` has logged in since the start, so fairgate cannot ask for a plan as one"
            ),
        )
    };
    Ok(Inspection {
        sql: sql.as_bytes().into(),
        syntax: None,
        database: database.as_ref().or(databases.first()).map(|name| name.as_str().into()),
        login: login.ok_or_else(unusable)?.clone(),
    })
}

/// Without the conditions, which hold literals. MySQL names the rows otherwise, and quotes the percentage.
fn step(table: &Value) -> PlanStep {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    PlanStep {
        table: text(&table["table_name"]).unwrap_or_default(),
        access: text(&table["access_type"]).unwrap_or_default(),
        key: text(&table["key"]),
        possible_keys: table["possible_keys"].as_array().into_iter().flatten().filter_map(text).collect(),
        rows: table["rows"].as_u64().or(table["rows_examined_per_scan"].as_u64()),
        filtered: table["filtered"].as_f64().or_else(|| table["filtered"].as_str()?.parse().ok()),
    }
}
