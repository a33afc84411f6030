//! The routes through which the console looks at a tenant's key-value data.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use bytes::Bytes;
use fairgate_kvdb::limits::DATABASES;
use fairgate_kvdb::{Action, Command, Item, Kind, Op, Order, Reply, Scan, Score, Span, parse_integer};

use super::Api;
use super::error::{ApiError, Checked};
use super::request::*;
use super::types::*;
use crate::admission::budget::Budget;
use crate::error;

/// One request reads no more pages of the store than this.
const MAX_SCANS: usize = 20;
const SCAN_KEYS: u64 = 1_000;
const GLIMPSE_BYTES: usize = 256;
const VALUE_BYTES: usize = 64 << 10;
const ENTRIES: u64 = 100;

/// The first `most` bytes.
fn text(bytes: &[u8], most: usize) -> String {
    let mut text = String::new();
    for chunk in bytes[..bytes.len().min(most)].utf8_chunks() {
        for letter in chunk.valid().chars() {
            match letter.is_ascii_control() && !letter.is_ascii_whitespace() {
                true => text += &format!("\\x{:02x}", letter as u8),
                false => text.push(letter),
            }
        }
        chunk.invalid().iter().for_each(|byte| text += &format!("\\x{byte:02x}"));
    }
    text
}

fn number(score: Score) -> String {
    match score {
        Score::Integer(integer) => integer.to_string(),
        Score::Float(float) => float.to_string(),
    }
}

fn bytes(field: &str, id: &str) -> Result<Bytes, ApiError> {
    hex::decode(id)
        .map(Into::into)
        .map_err(|_| invalid(format!("{field}: is not what an earlier answer gave")))
}

fn database(db: Option<u8>) -> Result<u8, ApiError> {
    Some(db.unwrap_or(0))
        .filter(|db| *db < DATABASES)
        .ok_or_else(|| invalid(format!("db: must be under {DATABASES}")))
}

fn kind_of(item: &Item) -> KeyKind {
    match item.kind {
        Kind::Text if parse_integer(&item.value).is_some() => KeyKind::Counter,
        Kind::Text => KeyKind::Item,
        Kind::Hash => KeyKind::Hash,
        Kind::Board => KeyKind::Board,
    }
}

impl Api {
    async fn kv_budget(&self, name: &str) -> Result<Arc<Budget>, ApiError> {
        let disabled = || error::KV_DISABLED.with("This tenant has no key-value store (kv_enabled).").into();
        Some(self.budget(name).await?).filter(|budget| budget.tenant().limits.kv_enabled).ok_or_else(disabled)
    }
}

/// Shows the size of a tenant's key-value data, and how its cache does.
#[utoipa::path(get, path = "/api/tenants/{name}/kv", params(("name" = String, Path)),
    responses((status = OK, body = KvSummary), (status = "default", body = Failure)))]
pub async fn show_kv(State(api): Shared, Checked(Path(name)): Name) -> Answer<KvSummary> {
    let budget = api.kv_budget(&name).await?;
    let (usage, cache) = (budget.kv.usage(), budget.cache.statistics(fairgate_kvdb::now()));
    let cache = CacheSummary {
        bytes: cache.bytes,
        limit_bytes: cache.limit,
        entries: cache.entries,
        hits: cache.gets.hits,
        misses: cache.gets.misses,
        evictions: cache.evictions,
    };
    Ok(Json(KvSummary { bytes: usage.bytes, records: usage.records, cache }))
}

/// Lists a page of a tenant's keys.
#[utoipa::path(get, path = "/api/tenants/{name}/kv/keys", params(("name" = String, Path), KeyQuery),
    responses((status = OK, body = Keys), (status = "default", body = Failure)))]
pub async fn list_keys(
    State(api): Shared,
    Checked(Path(name)): Name,
    Checked(Query(query)): Checked<Query<KeyQuery>>,
) -> Answer<Keys> {
    let (budget, limit, db) =
        (api.kv_budget(&name).await?, checked_limit(query.limit)? as usize, database(query.db)?);
    let (mut after, mut keys) = (query.after.map(|after| bytes("after", &after)).transpose()?, Vec::new());
    let with_values = !matches!(query.kind, Some(KeyKind::Hash | KeyKind::Board));
    let page_keys = if query.kind.is_some() { SCAN_KEYS } else { limit as u64 };
    let first =
        Scan { with_values, ..Scan::of_prefix(query.prefix.unwrap_or_default().as_bytes(), page_keys) };
    for _ in 0..MAX_SCANS {
        let command = Command::Scan(Scan { after: after.take(), ..first.clone() }.into());
        let Reply::Page(page) = budget.kv.run(Op { db, command }).await? else { break };
        after = page.resume;
        let mut wanted =
            page.entries.into_iter().filter(|(_, item)| query.kind.is_none_or(|kind| kind == kind_of(item)));
        let mut last = None;
        for (key, item) in wanted.by_ref().take(limit - keys.len()) {
            let (value, Item { length, expires_at, .. }) =
                ((item.kind == Kind::Text).then(|| text(&item.value, GLIMPSE_BYTES)), &item);
            keys.push(KeyView {
                id: hex::encode(&key),
                key: text(&key, usize::MAX),
                kind: kind_of(&item),
                value,
                length: *length,
                expires_at: *expires_at,
            });
            last = Some(key);
        }
        after = wanted.next().and(last).or(after);
        if after.is_none() || keys.len() == limit {
            break;
        }
    }
    Ok(Json(Keys { keys, next: after.map(hex::encode) }))
}

/// Shows an item, or a page of a hash or a board.
#[utoipa::path(get, path = "/api/tenants/{name}/kv/content", params(("name" = String, Path), ContentQuery),
    responses((status = OK, body = KeyContent), (status = "default", body = Failure)))]
pub async fn show_key(
    State(api): Shared,
    Checked(Path(name)): Name,
    Checked(Query(query)): Checked<Query<ContentQuery>>,
) -> Answer<KeyContent> {
    let (budget, key, db) = (api.kv_budget(&name).await?, bytes("id", &query.id)?, database(query.db)?);
    let run = |action| budget.kv.run(Op::on_key(db, key.clone(), action));
    let gone = || ApiError::new(StatusCode::NOT_FOUND, "there is no such key; it may have expired");
    let Reply::Item(item) = run(Action::Inspect { with_value: true }).await? else { return Err(gone()) };
    let action = match item.kind {
        Kind::Text => {
            return Ok(Json(KeyContent {
                value: Some(text(&item.value, VALUE_BYTES)),
                ..KeyContent::default()
            }));
        }
        Kind::Hash => Action::HashPage {
            after: query.after.map(|after| bytes("after", &after)).transpose()?,
            limit: ENTRIES,
        },
        Kind::Board => {
            let offset = query
                .after
                .map_or(Ok(0_u32), |after| after.parse())
                .map_err(|_| invalid("after: must be a number"))?;
            Action::Range {
                span: Span::Ranks(0, -1).into(),
                order: Order::Descending,
                offset: offset.into(),
                limit: ENTRIES,
            }
        }
    };
    let entry = |place, name: &[u8], value| KeyEntry { place, name: text(name, GLIMPSE_BYTES), value };
    let (entries, next) = match run(action).await? {
        Reply::Fields(page) => {
            let fields =
                page.entries.iter().map(|(name, value)| entry(None, name, text(value, GLIMPSE_BYTES)));
            (fields.collect(), page.resume.map(hex::encode))
        }
        Reply::Members { first, members } => {
            let end = first + members.len() as u64;
            let places = (first + 1..)
                .zip(&members)
                .map(|(place, (name, score))| entry(Some(place), name, number(*score)));
            (places.collect(), (end < item.length && !members.is_empty()).then(|| end.to_string()))
        }
        _ => return Err(gone()),
    };
    Ok(Json(KeyContent { value: None, entries, next }))
}
