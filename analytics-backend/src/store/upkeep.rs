//! The background work: one task flushes, and another merges and deletes, so that no write waits for a merge.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;

use super::{Logs, Logstore};
use crate::Error;

const TICK: Duration = Duration::from_secs(1);
/// At once. Each takes a thread, and memory for its index.
const FLUSHES: usize = 3;

/// `garbage` is what the last run left. It may be remote, so the start does not wait for it to go.
pub fn start(logs: &Arc<Logs>, garbage: Vec<String>) {
    let mut tasks = logs.tasks.lock();
    tasks.spawn(logs.clone().keep_flushing());
    tasks.spawn(logs.clone().keep_compacting(garbage));
}

fn report(what: &str, logstore: Option<&Logstore>, error: &Error) {
    let cause = std::error::Error::source(error).unwrap_or(error);
    tracing::error!(logstore = logstore.map(|logstore| logstore.id), error = cause, "cannot {what}");
}

impl Logs {
    /// Returns whether the work goes on.
    async fn rest_until(&self, woken: impl Future<Output = ()>) -> bool {
        let mut is_closing = self.is_closing.subscribe();
        tokio::select! {
            biased;
            _ = is_closing.wait_for(|is_closing| *is_closing) => false,
            _ = tokio::time::timeout(TICK, woken) => true,
        }
    }

    /// Lazily, so that it ends when the store closes.
    fn each(&self) -> impl Iterator<Item = Arc<Logstore>> {
        let all: Vec<_> = self.logstores.read().values().cloned().collect();
        all.into_iter().take_while(|_| !*self.is_closing.borrow())
    }

    fn is_due(&self, logstore: &Logstore) -> bool {
        let (options, state) = (&self.shared.options, logstore.state.lock());
        state.unflushed.chunks.first().is_some_and(|oldest| {
            oldest.since.elapsed() >= options.flush_time
                || state.unflushed.bytes() >= options.flush_bytes
                || self.shared.ledger.is_pressed(logstore.tenant, options)
        })
    }

    /// A tenant has one flush at a time, and the oldest rows go first.
    async fn keep_flushing(self: Arc<Self>) {
        let (mut flushes, mut busy) = (FuturesUnordered::new(), BTreeSet::new());
        let flush = async |logstore: Arc<Logstore>| {
            if let Err(error) = logstore.flush().await {
                report("flush", Some(&logstore), &error);
                self.rest_until(std::future::pending()).await;
            }
            logstore.tenant
        };
        let mut due = Vec::<Arc<Logstore>>::new();
        loop {
            while busy.len() < FLUSHES
                && let Some(next) = due.iter().position(|logstore| !busy.contains(&logstore.tenant))
            {
                busy.insert(due[next].tenant);
                flushes.push(flush(due.remove(next)));
            }
            let has_ended = tokio::select! {
                Some(tenant) = flushes.next() => busy.remove(&tenant),
                goes_on = self.rest_until(self.shared.filled.notified()) => if goes_on { false } else { break },
            };
            self.shared.check_disk();
            if has_ended && !due.is_empty() {
                continue;
            }
            let is_waiting =
                |logstore: &Arc<Logstore>| logstore.flushing.try_lock().is_ok() && self.is_due(logstore);
            due = self.each().filter(is_waiting).collect();
            due.sort_by_cached_key(|logstore| {
                logstore.state.lock().unflushed.chunks.first().map(|oldest| oldest.since)
            });
        }
        flushes.count().await;
    }

    /// Each logstore gets one merge a round.
    async fn keep_compacting(self: Arc<Self>, garbage: Vec<String>) {
        let mut has_more = false;
        _ = self.shared.delete(&garbage).await.inspect_err(|error| report("delete a segment", None, error));
        while has_more || self.rest_until(std::future::pending()).await {
            has_more = false;
            for logstore in self.each() {
                has_more |= logstore
                    .compact_once()
                    .await
                    .inspect_err(|error| report("merge", Some(&logstore), error))
                    .unwrap_or(false);
            }
            _ = self.delete_retired().await.inspect_err(|error| report("delete a segment", None, error));
        }
    }

    async fn delete_retired(&self) -> Result<(), Error> {
        let is_unread = |segment: &mut Arc<_>| Arc::strong_count(segment) == 1;
        let paths: Vec<_> = self
            .shared
            .retired
            .lock()
            .extract_if(.., is_unread)
            .map(|segment| segment.path.to_string())
            .collect();
        self.shared.delete(&paths).await
    }
}
