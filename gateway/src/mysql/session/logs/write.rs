//! INSERT, LOAD DATA LOCAL and the statements that define logstores.

use std::sync::Arc;

use fairgate_analytics_backend::sql::{Constant, Loader, Request, Written};
use fairgate_analytics_backend::{Logstore, Rejection};
use fairgate_scorer::Kind;

use crate::error::{self, Refusal};
use crate::mysql::Stop;
use crate::mysql::session::Session;
use crate::mysql::session::leftovers::Condition;
use crate::mysql::session::own::Ending;
use crate::mysql::session::routing::failed;
use crate::mysql::session::statement::Statement;
use crate::protocol::{Capabilities, frame};

const FILE_REQUEST: u8 = 0xfb;
/// So much of a file is gathered before it is read.
const PIECE_BYTES: usize = 2 << 20;
/// Further rejected rows are only counted.
const WARNINGS: usize = 1000;
/// A shorter INSERT is read in less time than a hand-over to another thread takes.
const SHORT_INSERT: usize = 4 << 10;

#[derive(Default)]
struct Tally {
    stored: u64,
    rejected: u64,
    warnings: Vec<Rejection>,
}

impl Session {
    /// Returns the count of rows that were stored. Once it has begun, a KILL does not stop it.
    pub(super) async fn write_logs(
        &mut self,
        statement: &Statement<'_>,
        mut request: Request,
        sets: Vec<Vec<Constant>>,
    ) -> Result<u64, Stop> {
        self.check_own_write()?;
        let (logs, kind, mut tally) = (self.gateway.logs.clone(), statement.shape.kind, Tally::default());
        let engine = self.attend(logs.engine(), statement.sql, true).await?.map_err(failed)?;
        self.client.set_own_statement(Some(statement.sql));
        if !matches!(kind, Kind::Insert | Kind::Load) {
            request.parameters = sets.concat();
            logs.spawn(async move { Ok(engine.define(&request).await?) }).outcome().await.map_err(failed)?;
            self.end_own(Ending::default(), None);
            return Ok(0);
        }
        self.has_written_for_good |= self.may_roll_back();
        let (own, budget) = (logs.clone(), self.budget.clone());
        if kind == Kind::Load {
            let open = async move { Ok(Loader::new(&request, engine.target(&request).await?)?) };
            self.load_file(logs.spawn(open).outcome().await.map_err(failed)?, &mut tally).await?;
        } else {
            let read = async move {
                let (logstore, is_short): (Arc<Logstore>, _) =
                    (engine.target(&request).await?, request.sql.len() * sets.len() <= SHORT_INSERT);
                let read = move || engine.read_insert(&request, logstore, &sets);
                Ok(if is_short { read() } else { own.parse(&budget, read).await? }?)
            };
            self.store_logs(logs.spawn(read).outcome().await.map_err(failed)?, &mut tally)
                .await
                .map_err(failed)?;
        }
        let Tally { stored, rejected, warnings } = tally;
        let (records, unit) = (stored + rejected, if kind == Kind::Load { "Line" } else { "Row" });
        let info = match kind {
            Kind::Load => {
                format!("Records: {records}  Deleted: 0  Skipped: {rejected}  Warnings: {rejected}")
            }
            _ if records > 1 => format!("Records: {records}  Duplicates: 0  Warnings: {rejected}"),
            _ => String::new(),
        };
        let warning = |Rejection { line, reason }| {
            Condition::warning(
                error::WRONG_VALUE.number,
                &format!("{unit} {line} is rejected, since {reason}"),
            )
        };
        self.end_own(Ending { affected: stored, info, found: None }, warnings.into_iter().map(warning));
        Ok(stored)
    }

    async fn store_logs(
        &self,
        Written { logstore, rows, rejected }: Written,
        tally: &mut Tally,
    ) -> Result<(), Refusal> {
        let count: u64 = rows.iter().map(|rows| rows.len() as u64).sum();
        let writes = rows.into_iter().map(|rows| (logstore.clone(), rows)).collect();
        self.gateway.logs.store(&self.budget, writes, self.tenant.limits.max_log_wait).await?;
        self.budget.metrics.rejected_log_rows.inc_by(rejected.len() as u64);
        (tally.stored, tally.rejected) = (tally.stored + count, tally.rejected + rejected.len() as u64);
        tally.warnings.extend(rejected.into_iter().take(WARNINGS - tally.warnings.len()));
        Ok(())
    }

    /// The client sends its whole file whatever happens, so an error waits for the end.
    async fn load_file(&mut self, loader: Loader, tally: &mut Tally) -> Result<(), Stop> {
        if !self.capabilities.contains(Capabilities::LOCAL_FILES) {
            return Err(failed(
                error::NOT_SUPPORTED
                    .with("This client does not allow LOAD DATA LOCAL. Connect with local_infile on"),
            ));
        }
        let name =
            crate::logs::results::encode(loader.file.as_str().into(), self.client_charset()?).into_owned();
        self.wire.put(|p| p.extend([&[FILE_REQUEST], &name[..]].concat()));
        self.flush().await?;
        let (mut loader, mut piece, mut is_continued) = (Ok(loader), Vec::new(), false);
        loop {
            let payload = loop {
                match self.wire.take_frame() {
                    Some(payload) => break payload,
                    None => self.read_more().await?,
                }
            };
            let is_last = payload.is_empty() && !is_continued;
            is_continued = payload.len() == frame::MAX_PAYLOAD;
            piece.extend_from_slice(&payload);
            if piece.len() >= PIECE_BYTES || is_last {
                let piece = std::mem::take(&mut piece);
                let feed = async {
                    let mut loader: Loader = loader?;
                    let (written, loader) = self
                        .gateway
                        .logs
                        .parse(&self.budget, move || (loader.feed(&piece, is_last), loader))
                        .await?;
                    self.store_logs(written?, tally).await.map(|()| loader)
                };
                loader = feed.await;
            }
            if is_last {
                let so_far = |refusal: Refusal| {
                    refusal
                        .code
                        .with(format!("{}. The first {} rows are stored", refusal.message, tally.stored))
                };
                return loader.map(drop).map_err(so_far).map_err(failed);
            }
        }
    }
}
