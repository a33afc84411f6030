//! Log queries over HTTP. An answer that a limit has cut short says so in a field.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::{Path, State};
use axum::{Extension, Json};
use fairgate_analytics_backend::sql::{
    Constant, Datum, Engine, Output, Request, Settings, Switches, Type, Zone,
};
use fairgate_analytics_backend::{Error, RecordBatch};
use fairgate_scorer::Syntax;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{Caller, admit, admit_despite_ban, counted};
use crate::admission::budget::{Budget, check_rule};
use crate::admission::ticket::{Ticket, over_budget};
use crate::admission::time_sum::NO_THREAD;
use crate::error::Refusal;
use crate::http::Api;
use crate::http::access::Visitor;
use crate::http::error::{Body, Checked};
use crate::http::request::{Answer, Name, Shared};
use crate::http::types::Failure;
use crate::http::types::{LogAnswer, LogColumn, LogQuery};
use crate::logs::query_limits;
use crate::route::piped;

const USUAL_ROWS: usize = 10_000;
const MOST_ROWS: usize = 100_000;
const MOST_BYTES: usize = 32 << 20;

/// Runs a query on the caller's logstores.
#[utoipa::path(post, path = "/api/query", request_body = LogQuery, security(("tenant" = [])),
    responses((status = OK, body = LogAnswer), (status = "default", body = Failure)))]
pub async fn query_own_logs(
    State(api): Shared,
    Caller { budget, .. }: Caller,
    Body(query): Body<LogQuery>,
) -> Answer<LogAnswer> {
    api.query_logs(&budget, query).await.map(Json).map_err(|refusal| counted(&budget, refusal))
}

/// Runs a query on a tenant's logstores, within that tenant's limits.
#[utoipa::path(post, path = "/api/tenants/{name}/query", params(("name" = String, Path)), request_body = LogQuery,
    responses((status = OK, body = LogAnswer), (status = "default", body = Failure)))]
pub async fn query_logs(
    State(api): Shared,
    Extension(visitor): Extension<Visitor>,
    Checked(Path(name)): Name,
    Body(query): Body<LogQuery>,
) -> Answer<LogAnswer> {
    let budget = api.budget(&name).await?;
    // Staff may have to read the logs to see why they banned their tenant.
    if visitor.tenant.is_some() { admit(&budget) } else { admit_despite_ban(&budget) }?;
    api.query_logs(&budget, query).await.map(Json).map_err(|refusal| counted(&budget, refusal))
}

fn parameter(value: Value) -> Result<Constant, Error> {
    match value {
        Value::Null => Ok(Constant::NULL),
        Value::Bool(truth) => Ok(Constant(Type::Bool, truth.into())),
        Value::Number(number) => Constant::number(&number.to_string()),
        Value::String(text) => Ok(Constant::text(text)),
        json => Ok(Constant::text(json.to_string())),
    }
}

fn kind(ty: Type) -> &'static str {
    match ty {
        Type::Bool | Type::Int | Type::Decimal { .. } | Type::Double => "number",
        Type::Null | Type::Text(_) => "text",
        Type::Date => "date",
        Type::DateTime(_) => "datetime",
        Type::Time(_) => "time",
    }
}

fn row(outputs: &[Output], batch: &RecordBatch, row: usize) -> Result<Box<RawValue>, Error> {
    let cells =
        outputs.iter().zip(batch.columns()).map(|(Output { ty, .. }, column)| match Datum::at(column, row) {
            Datum::Null => "null".to_owned(),
            number if kind(*ty) == "number" => ty.spell(&number).into_owned(),
            text => Value::from(ty.spell(&text)).to_string(),
        });
    Ok(RawValue::from_string(format!("[{}]", cells.collect::<Vec<_>>().join(",")))?)
}

async fn run(
    engine: Arc<Engine>,
    request: Request,
    ticket: &Ticket,
    most_rows: usize,
) -> Result<LogAnswer, Error> {
    let mut answer = engine.query(&request, || ticket.start(NO_THREAD, false, Instant::now())).await?;
    let (mut rows, mut bytes, mut truncated) = (Vec::new(), 0, false);
    while !truncated && let Some(batch) = answer.next().await? {
        for at in 0..batch.num_rows() {
            truncated = rows.len() == most_rows || bytes > MOST_BYTES;
            if truncated {
                break;
            }
            rows.push(row(&answer.columns, &batch, at).inspect(|row| bytes += row.get().len())?);
        }
    }
    let progress = answer.progress();
    Ok(LogAnswer {
        columns: answer
            .columns
            .iter()
            .map(|output| LogColumn { name: output.name.clone(), kind: kind(output.ty) })
            .collect(),
        rows,
        complete: progress.is_complete(),
        truncated,
        total_rows: progress.rows,
        skipped_rows: progress.skipped_rows,
        scanned_bytes: progress.scanned_bytes,
        work_seconds: answer.work().as_secs_f64(),
    })
}

impl Api {
    async fn query_logs(&self, budget: &Arc<Budget>, query: LogQuery) -> Result<LogAnswer, Refusal> {
        let (tenant, logs, syntax) = (budget.tenant(), &self.gateway.logs, Syntax::default());
        let (limits, (search, sql)) = (
            &tenant.limits,
            piped::split(query.sql.as_bytes(), syntax)
                .map_or((None, &*query.sql), |at| (Some(&query.sql[..at]), &query.sql[at + 1..])),
        );
        let shape = budget.shape_of(sql.as_bytes(), syntax, Some(&limits.logs_schema.as_str().into())).await;
        check_rule(&tenant, &shape)?;
        let (zone, switches) = (
            Zone::named(query.time_zone.as_deref().unwrap_or("+00:00"))?,
            Switches { partial_results: true, ..Switches::default() },
        );
        let request = Request {
            tenant: tenant.store_id,
            schema: limits.logs_schema.as_str().into(),
            sql: sql.into(),
            search: search.map(Into::into),
            parameters: query.parameters.into_iter().map(parameter).collect::<Result<_, _>>()?,
            settings: Settings { syntax, pipes_concat: false, zone, select_limit: None, switches },
            limits: query_limits(limits),
        };
        let mut ticket = Ticket::request(budget, limits, shape.predicted(), false, Instant::now())?;
        tokio::time::timeout(limits.max_wait, ticket.admitted())
            .await
            .map_err(|_| over_budget(limits, "this one waited too long for its turn"))?;
        let (engine, most_rows, tenant) =
            (logs.engine().await?, query.max_rows.unwrap_or(USUAL_ROWS).min(MOST_ROWS), tenant.clone());
        let work = async move {
            let answer = run(engine, request, &ticket, most_rows).await;
            let work = ticket.finish(&tenant.limits, Instant::now());
            shape.record_work(work);
            ticket.budget().metrics.work.inc_by(work.as_secs_f64());
            ticket.budget().metrics.statements.inc();
            Ok(answer?)
        };
        logs.spawn(work).outcome().await
    }
}
