//! The route behind `fairgate logs load`: a file of any size, stored as it arrives.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::extract::{Path, Query, State};
use axum::{Extension, Json};
use fairgate_analytics_backend::Format;
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use tokio::task::spawn_blocking;
use tokio::time::timeout;
use tokio_util::io::{StreamReader, SyncIoBridge};

use super::{admit, counted};
use crate::admission::budget::Budget;
use crate::error::{self, Refusal};
use crate::http::Api;
use crate::http::error::Checked;
use crate::http::listener::{Transfer, linger};
use crate::http::request::{Answer, Shared};
use crate::http::types::Failure;
use crate::http::types::{LoadOptions, Loaded};

/// How long it waits for more of the file, or for room for its rows.
const PATIENCE: Duration = Duration::from_secs(600);

/// Stores a log of any size. After an error, the rows that it counts are stored.
#[utoipa::path(post, path = "/api/tenants/{name}/logs/{store}", params(("name" = String, Path), ("store" = String, Path), LoadOptions),
    request_body(content = String, content_type = "text/plain"),
    responses((status = OK, body = Loaded), (status = "default", body = Failure)))]
pub async fn load_logs(
    State(api): Shared,
    Extension(transfer): Extension<Transfer>,
    Checked(Path((name, store))): Checked<Path<(String, String)>>,
    Checked(Query(options)): Checked<Query<LoadOptions>>,
    file: Body,
) -> Answer<Loaded> {
    let (mut file, mut loaded) = (file.into_data_stream(), Loaded::default());
    let load = async {
        let (_slot, budget) = (api.start_transfer(transfer)?, api.budget(&name).await?);
        admit(&budget)?;
        api.load(&budget, store, options.format.into(), &mut file, &mut loaded).await.map_err(
            |mut refusal| {
                let lines = loaded.stored + loaded.rejected;
                refusal.message += &format!(
                    ". The load stopped after {lines} records, of which {} are stored",
                    loaded.stored
                );
                counted(&budget, refusal)
            },
        )
    };
    let outcome = load.await;
    linger(&mut file).await;
    outcome.map(|()| Json(loaded))
}

impl Api {
    async fn load(
        &self,
        budget: &Arc<Budget>,
        name: String,
        format: Format,
        file: &mut BodyDataStream,
        loaded: &mut Loaded,
    ) -> Result<(), Refusal> {
        let (logs, tenant) = (&self.gateway.logs, budget.tenant().store_id);
        let engine = logs.engine().await?;
        let logstore =
            logs.spawn(async move { Ok(engine.logs.get_or_create(tenant, &name).await?) }).outcome().await?;
        let ((feed, mut parts), (give, mut pieces), own) =
            (mpsc::channel(16), mpsc::channel(2), logstore.clone());
        let reader = logs.spawn(async move {
            let input = SyncIoBridge::new(StreamReader::new(stream::poll_fn(move |context| {
                parts.poll_recv(context)
            })));
            spawn_blocking(move || {
                own.reader(input, format).try_for_each(|piece| give.blocking_send(piece).ok())
            })
            .await
            .map_err(fairgate_analytics_backend::Error::from)?;
            Ok(())
        });
        let receive = async move {
            let cut_off = || io::Error::other("the file did not arrive whole");
            while let Some(part) = timeout(PATIENCE, file.next())
                .await
                .map_or_else(|_| Some(Err(cut_off())), |part| part.map(|part| part.map_err(|_| cut_off())))
            {
                if feed.send(part).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let store = async {
            while let Some(piece) = pieces.recv().await {
                let piece = piece.map_err(|error| error::WRONG_VALUE.with(error.to_string()))?;
                logs.store(budget, vec![(logstore.clone(), piece.rows.clone())], PATIENCE).await?;
                budget.metrics.rejected_log_rows.inc_by(piece.rejected.len() as u64);
                loaded.count(&piece);
            }
            Ok(())
        };
        tokio::try_join!(receive, store, reader.outcome()).map(drop)
    }
}
