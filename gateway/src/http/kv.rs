//! The routes behind `fairgate kv`. An export is a POST, since the read-only token must not reach tenants' data.

use std::io;
use std::time::Duration;

use axum::body::{self, BodyDataStream};
use axum::extract::{Path, Query, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Json};
use futures_util::{StreamExt, stream};
use tokio::sync::{OwnedSemaphorePermit, mpsc};
use tokio::time::timeout;
use tracing::{info, warn};

use super::Api;
use super::error::{ApiError, Body, Checked};
use super::listener::{Transfer, linger};
use super::request::{Answer, Name, Shared, timestamp};
use super::types::*;
use crate::control::{ControlError, KeptKv};
use crate::kv_transfer::{self, Contents, Import, Reader};

/// Exports, imports and loads at once. Each holds a few of its longest lines in memory.
pub const MAX_TRANSFERS: usize = 8;
/// How long an import waits for more of its file.
const STALL_TIMEOUT: Duration = Duration::from_secs(600);
const EXPORT_TYPE: &str = "application/x-ndjson";

/// Spreads a tenant that has stored nothing over the shards, by ranges of keys.
#[utoipa::path(post, path = "/api/tenants/{name}/kv/split", params(("name" = String, Path)), request_body = Split,
    responses((status = OK, body = SplitTenant), (status = "default", body = Failure)))]
pub async fn split_kv(
    State(api): Shared,
    Checked(Path(name)): Name,
    Body(Split { keys }): Body<Split>,
) -> Answer<SplitTenant> {
    let mut keys: Vec<_> = keys.into_iter().map(|key| key.0).collect();
    keys.sort();
    keys.dedup();
    if keys.first().is_none_or(|key| key.is_empty()) {
        return Err(ApiError::new(
            StatusCode::BAD_REQUEST,
            "give at least one key to split at, and no empty one",
        ));
    }
    let ranges = keys.len() + 1;
    api.budget(&name).await?.kv.split(keys).await?;
    info!(tenant = name, ranges, "split a tenant's keys");
    Ok(Json(SplitTenant { name, ranges }))
}

/// Streams a tenant's key-value data as it is at this moment. An export that fails lacks its end mark.
#[utoipa::path(post, path = "/api/tenants/{name}/kv/export", params(("name" = String, Path)),
    responses((status = OK, body = String, content_type = EXPORT_TYPE), (status = "default", body = Failure)))]
pub async fn export_kv(
    State(api): Shared,
    Extension(transfer): Extension<Transfer>,
    Checked(Path(name)): Name,
) -> Result<Response, ApiError> {
    let budget = api.budget(&name).await?;
    api.export(name, &budget.kv, transfer).await
}

/// Stores an export file of any size. After an error, the lines before the one that it names are stored.
#[utoipa::path(post, path = "/api/tenants/{name}/kv/import", params(("name" = String, Path), ImportOptions),
    request_body(content = String, content_type = EXPORT_TYPE),
    responses((status = OK, body = Contents), (status = "default", body = Failure)))]
pub async fn import_kv(
    State(api): Shared,
    Extension(transfer): Extension<Transfer>,
    Checked(Path(name)): Name,
    Checked(Query(options)): Checked<Query<ImportOptions>>,
    file: body::Body,
) -> Answer<Contents> {
    let mut file = file.into_data_stream();
    let result = api.import(&name, options, transfer, &mut file).await;
    if result.is_err() {
        linger(&mut file).await;
    }
    result.map(Json)
}

/// Lists the key-value data that belongs to no tenant.
#[utoipa::path(get, path = "/api/kv/kept",
    responses((status = OK, body = [KeptData]), (status = "default", body = Failure)))]
pub async fn list_kept(State(api): Shared) -> Answer<Vec<KeptData>> {
    let kept = api.control.kept_kv().await?;
    Ok(Json(kept.into_iter().map(|(id, note)| api.kept(id, note)).collect()))
}

/// Streams kept data, as a tenant's is exported.
#[utoipa::path(post, path = "/api/kv/kept/{id}/export", params(("id" = String, Path)),
    responses((status = OK, body = String, content_type = EXPORT_TYPE), (status = "default", body = Failure)))]
pub async fn export_kept(
    State(api): Shared,
    Extension(transfer): Extension<Transfer>,
    Checked(Path(text)): Name,
) -> Result<Response, ApiError> {
    let id = parse_id(&text)?;
    api.control.find_kept_kv(id).await?;
    api.export(text, &api.gateway.kv.tenant(id), transfer).await
}

/// Erases kept data for good.
#[utoipa::path(delete, path = "/api/kv/kept/{id}", params(("id" = String, Path)),
    responses((status = OK, body = KeptData), (status = "default", body = Failure)))]
pub async fn erase_kept(State(api): Shared, Checked(Path(id)): Name) -> Answer<KeptData> {
    let id = parse_id(&id)?;
    let erased = api.kept(id, api.control.find_kept_kv(id).await?);
    api.control.erase_kv(id).await?;
    Ok(Json(erased))
}

fn parse_id(text: &str) -> Result<u64, ApiError> {
    hex::FromHex::from_hex(text).map(u64::from_be_bytes).map_err(|_| {
        ApiError::new(StatusCode::BAD_REQUEST, "an id is 16 hex digits, as `fairgate kv kept list` shows it")
    })
}

impl Api {
    fn kept(&self, id: u64, note: Option<KeptKv>) -> KeptData {
        let (tenant, dropped_at) = note.map(|note| (note.tenant, timestamp(note.dropped_at))).unzip();
        let usage = self.gateway.kv.tenant(id).usage();
        KeptData { id: format!("{id:016x}"), tenant, dropped_at, bytes: usage.bytes, records: usage.records }
    }

    pub(super) fn start_transfer(&self, transfer: Transfer) -> Result<OwnedSemaphorePermit, ApiError> {
        transfer.begin();
        self.transfers.clone().try_acquire_owned().map_err(|_| {
            let message =
                format!("{MAX_TRANSFERS} exports, imports and loads are running; retry when one has ended");
            ApiError::new(StatusCode::SERVICE_UNAVAILABLE, message)
        })
    }

    async fn export(
        &self,
        name: String,
        data: &fairgate_kvdb::Tenant,
        transfer: Transfer,
    ) -> Result<Response, ApiError> {
        let (slot, snapshot) = (self.start_transfer(transfer)?, data.snapshot().await?);
        let (sender, mut chunks) = mpsc::channel(1);
        let export = tokio::spawn(async move {
            let result = kv_transfer::export(snapshot, sender).await;
            drop(slot);
            match &result {
                Ok(()) => info!(tenant = name, "exported key-value data"),
                Err(error) => warn!(tenant = name, %error, "an export was cut off"),
            }
            result.is_ok()
        });
        // An error breaks the connection, so that no HTTP client takes what it has for the whole.
        let failure = stream::once(export).filter_map(async |is_whole| match is_whole {
            Ok(true) => None,
            _ => Some(Err(io::Error::other("the export was cut off"))),
        });
        let chunks = stream::poll_fn(move |context| chunks.poll_recv(context)).map(Ok);
        Ok(([(header::CONTENT_TYPE, EXPORT_TYPE)], body::Body::from_stream(chunks.chain(failure)))
            .into_response())
    }

    async fn import(
        &self,
        name: &str,
        ImportOptions { overwrite, line_offset }: ImportOptions,
        transfer: Transfer,
        file: &mut BodyDataStream,
    ) -> Result<Contents, ApiError> {
        let (_slot, budget) = (self.start_transfer(transfer)?, self.budget(name).await?);
        // It waits for a store that is opening, whose usage would read as none.
        budget.kv.indexes().await?;
        if !overwrite && budget.kv.usage().records > 0 {
            let message = format!(
                "tenant `{name}` has keys already; --overwrite replaces those that the file has too, and keeps the rest"
            );
            return Err(ApiError::new(StatusCode::CONFLICT, message));
        }
        let stalled =
            |_| ApiError::new(StatusCode::REQUEST_TIMEOUT, "the rest of the file did not arrive in time");
        let mut import = Import::new(budget.kv.clone(), Reader::after(line_offset.min(u64::MAX / 2)));
        // A broken connection ends the file, which then lacks its end mark.
        while let Some(Ok(bytes)) = timeout(STALL_TIMEOUT, file.next()).await.map_err(stalled)? {
            self.gateway.budget(budget.id).ok_or_else(|| ControlError::NoSuchTenant(name.into()))?;
            import.feed(&bytes).await?;
        }
        Ok(import.finish().await?)
    }
}
