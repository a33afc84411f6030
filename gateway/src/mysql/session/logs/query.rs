//! A log query's result on its way to the client. The packets are made on the logstores' threads.

use std::sync::Arc;
use std::time::Instant;

use fairgate_analytics_backend::sql::{Engine, Progress, Request};
use mysql_common::io::BufMutExt;
use tokio::sync::mpsc;

use crate::admission::ticket::Ticket;
use crate::admission::time_sum::NO_THREAD;
use crate::error::{self, Refusal};
use crate::logs::results::Presentation;
use crate::mysql::Stop;
use crate::mysql::session::Session;
use crate::mysql::session::accounting::Sent;
use crate::mysql::session::leftovers::Condition;
use crate::mysql::session::own::{Ending, SEND_BYTES};
use crate::mysql::session::prejudge::Clearance;
use crate::mysql::session::routing::failed;
use crate::mysql::session::statement::Statement;
use crate::protocol::rows::write_columns;
use crate::protocol::{Capabilities, Status, frame};

/// Whole packets, and the sequence number of the one after them.
type Packets = (Vec<u8>, u8);

struct Producer {
    presentation: Presentation,
    capabilities: Capabilities,
    status: Status,
    sequence: u8,
    ticket: Option<Arc<Ticket>>,
    packets: mpsc::Sender<Packets>,
}

impl Producer {
    /// Returns the count of rows. The last packets go with that, so that a small result takes one wake-up.
    async fn run(
        mut self,
        engine: Arc<Engine>,
        request: Request,
    ) -> Result<(Packets, u64, Progress), Refusal> {
        let start = || self.ticket.iter().for_each(|ticket| ticket.start(NO_THREAD, false, Instant::now()));
        let (mut answer, mut out, mut rows) = (engine.query(&request, start).await?, Vec::new(), 0);
        self.presentation.with_columns(&answer.columns, |columns| {
            frame::put(&mut out, &mut self.sequence, |p| p.put_lenenc_int(columns.len() as u64));
            write_columns(columns, &mut out, &mut self.sequence, self.capabilities, self.status);
        });
        while let Some(batch) = answer.next().await? {
            for row in 0..batch.num_rows() {
                self.presentation.write_row(&answer.columns, &batch, row, (&mut out, &mut self.sequence));
                if out.len() >= SEND_BYTES {
                    _ = self.packets.send((std::mem::take(&mut out), self.sequence)).await;
                }
            }
            rows += batch.num_rows() as u64;
        }
        Ok(((out, self.sequence), rows, answer.progress()))
    }
}

impl Session {
    pub(super) async fn query_logs(
        &mut self,
        statement: &Statement<'_>,
        request: Request,
        clearance: &mut Clearance,
    ) -> Result<(), Stop> {
        let (logs, presentation) = (self.gateway.logs.clone(), self.presentation(statement.encoding())?);
        let engine = self.attend(logs.engine(), statement.sql, true).await?.map_err(failed)?;
        let mut turn = self.take_turn(statement.shape, clearance).await?;
        let (ticket, started, (sender, mut packets)) =
            (turn.ticket.take().map(Arc::new), Instant::now(), mpsc::channel(1));
        let producer = Producer {
            presentation,
            capabilities: self.capabilities,
            status: self.status,
            sequence: self.wire.sequence,
            ticket: ticket.clone(),
            packets: sender,
        };
        let task = logs.spawn(producer.run(engine, request));
        let relay = async {
            while let Some(more) = self.attend(packets.recv(), statement.sql, true).await? {
                self.put_packets(more);
                self.breathe(ticket.as_deref()).await?;
            }
            task.outcome().await.map_err(failed)
        };
        let outcome = relay.await;
        // A query that was stopped still has its ticket, and gives it up as it ends.
        (self.now, turn.ticket) = (Instant::now(), ticket.and_then(Arc::into_inner));
        let work = turn.finish(&self.tenant.limits, self.now).or(Some(self.now - started));
        self.account(
            statement.shape,
            clearance,
            Sent { at: started, work, rows: outcome.as_ref().ok().map(|(_, rows, _)| *rows) },
        );
        let (last, rows, progress) = outcome?;
        self.put_packets(last);
        let warning = (!progress.is_complete()).then(|| {
            Condition::warning(error::LOG_INCOMPLETE.number, &format!("The answer is incomplete. {progress}"))
        });
        self.end_own(Ending { found: Some(rows), ..Ending::default() }, warning);
        Ok(())
    }

    fn put_packets(&mut self, (bytes, sequence): Packets) {
        self.wire.output.extend_from_slice(&bytes);
        self.wire.sequence = sequence;
    }
}
