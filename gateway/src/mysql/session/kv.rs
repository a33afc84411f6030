//! A statement of the `kv` route: its way through the layers, and its result on the way to the client.
//!
//! It takes no backend connection and no seat in layer 4, and it earns no ban, since it costs the server nothing.

use std::sync::Arc;
use std::time::Instant;

use fairgate_config::Mode;
use fairgate_scorer::{Kind, Reading, Verdict};
use mysql_common::io::BufMutExt;

use super::Session;
use super::accounting::Sent;
use super::leftovers::Condition;
use super::own::Ending;
use super::prejudge::Clearance;
use super::routing::failed;
use super::statement::{Form, Statement};
use crate::admission::ruling::{Basis, Finding};
use crate::admission::shape::{Shape, Standing};
use crate::admission::ticket::Ticket;
use crate::admission::time_sum::NO_THREAD;
use crate::error;
use crate::kv_sql::{Arguments, Parameter, Program, Run, Settings, Tally};
use crate::mysql::Stop;
use crate::protocol::Capabilities;
use crate::protocol::rows::{write_columns, write_row};
use crate::route::Schema;

/// As many rows of a bulk run as one as would make this much text.
const BULK_BYTES: usize = 32 << 10;
/// A statement that examines no more is not worth a verdict.
const FEW_ROWS: u64 = 1;

/// A statement on its way.
struct Underway<'a> {
    statement: &'a Statement<'a>,
    schema: &'a Schema,
    program: &'a Arc<Program>,
    clearance: Clearance,
    /// Layer 1 has yet to say that it is too much.
    is_judged: bool,
    /// Those sent or changed.
    rows: u64,
}

impl Session {
    fn kv_settings(&self) -> Settings {
        let counts_unchanged = self.capabilities.contains(Capabilities::FOUND_ROWS);
        Settings { select_limit: self.context.settings.select_limit as u64, counts_unchanged }
    }

    async fn start_kv(
        &self,
        statement: &Statement<'_>,
        program: &Arc<Program>,
        parameters: Vec<Parameter>,
    ) -> Result<Run, Stop> {
        let syntax = statement.syntax;
        let arguments =
            self.budget.read_tokens(statement.sql, move |sql| Arguments::of(sql, syntax, parameters)).await;
        Run::start(program, arguments.map_err(failed)?, self.kv_settings(), &self.budget)
            .await
            .map_err(failed)
    }

    pub(super) async fn run_kv(
        &mut self,
        statement: &Statement<'_>,
        schema: &Schema,
        program: &Arc<Program>,
    ) -> Result<(), Stop> {
        self.check_own_ban_and_rate()?;
        let shape = statement.shape;
        let is_allowed = self.check_rule(shape)?;
        if program.writes() {
            self.check_own_write()?;
        }
        let clearance =
            Clearance { predicted: shape.predicted(), is_allowed, is_own: true, ..Clearance::default() };
        let is_judged = self.is_judged(shape, is_allowed);
        let mut underway = Underway { statement, schema, program, clearance, is_judged, rows: 0 };
        let outcome = async {
            let parameters = match &statement.form {
                Form::Execute(execution) => match execution.bulk_rows() {
                    Some(rows) => return Box::pin(self.run_bulk(&mut underway, rows)).await,
                    None => execution.parameters()?,
                },
                _ => Vec::new(),
            };
            let mut run = self.start_kv(statement, program, parameters).await?;
            self.admit_and_run(&mut underway, &mut run).await
        }
        .await;
        if matches!(outcome, Err(Stop::Failed(_))) && self.arrived.is_some() {
            self.account(shape, &underway.clearance, Sent { at: self.now, work: None, rows: None });
        }
        self.client.set_own_statement(None);
        self.end_kv(outcome?);
        Ok(())
    }

    /// Each row of MariaDB's bulk is a statement of its own, but neighbouring inserts run as one.
    async fn run_bulk(
        &mut self,
        underway: &mut Underway<'_>,
        rows: impl Iterator<Item = Option<Vec<Parameter>>>,
    ) -> Result<Tally, Stop> {
        let Underway { statement, program, .. } = *underway;
        let checked = |row: Option<_>| {
            let message = "A bulk is for INSERT, UPDATE or DELETE, with a value or NULL for each ?";
            row.filter(|_| statement.shape.kind != Kind::Select)
                .ok_or_else(|| failed(error::NOT_SUPPORTED.with(message)))
        };
        let joined = if program.only_adds_rows() { BULK_BYTES / statement.sql.len() } else { 0 };
        let (mut rows, mut all) = (rows.map(checked), Tally::default());
        while let Some(row) = rows.next() {
            self.arrived = Some(self.now);
            let mut run = self.start_kv(statement, program, row?).await?;
            for row in rows.by_ref().take(joined) {
                run.absorb(self.start_kv(statement, program, row?).await?);
            }
            let Tally { affected, duplicates, .. } = self.admit_and_run(underway, &mut run).await?;
            (all.affected, all.duplicates) = (all.affected + affected, all.duplicates + duplicates);
            self.breathe(None).await?;
        }
        Ok(all)
    }

    async fn admit_and_run(&mut self, underway: &mut Underway<'_>, run: &mut Run) -> Result<Tally, Stop> {
        let shape = underway.statement.shape;
        if underway.is_judged {
            let reading = run.estimate(&self.budget).await.map_err(failed)?;
            if reading.examined > FEW_ROWS {
                self.judge_kv(underway, run, reading, Basis::Estimate)?;
            }
        }
        let mut turn = self.take_turn(shape, &mut underway.clearance).await?;
        let started = Instant::now();
        turn.ticket.as_ref().inspect(|ticket| ticket.start(NO_THREAD, false, started));
        self.has_written_for_good |= underway.program.writes() && self.may_roll_back();
        let outcome = self.drive(underway, run, turn.ticket.as_ref()).await;
        self.now = Instant::now();
        let tally = outcome.map(|()| run.tally(self.kv_settings()));
        let rows = tally.as_ref().ok().map(|tally| underway.rows + tally.affected);
        let work = turn.finish(&self.tenant.limits, self.now);
        self.account(shape, &underway.clearance, Sent { at: started, work, rows });
        tally
    }

    fn verdict_on(&self, run: &Run, reading: Reading, kind: Kind, schema: &Schema) -> Verdict {
        let table = format!("{}.{}", schema.name, run.table());
        reading.judge(kind, table, run.advice(&schema.name), &self.tenant.limits)
    }

    fn judge_kv(
        &self,
        underway: &mut Underway<'_>,
        run: &Run,
        reading: Reading,
        basis: Basis,
    ) -> Result<(), Stop> {
        let Underway { statement: Statement { shape, .. }, schema, clearance, .. } = underway;
        let verdict = self.verdict_on(run, reading, shape.kind, schema);
        let decision = shape.rulings.lock().record(&verdict, shape.fingerprint, 0, basis, self.now);
        clearance.judged = Some(Arc::clone(shape));
        underway.is_judged = verdict.outcome == fairgate_scorer::Outcome::Pass;
        match self.apply(
            Finding { decision, predicted: verdict.predicted },
            shape,
            Standing::default(),
            clearance,
        )? {
            Some(predicted) if !shape.has_run() => clearance.predicted = clearance.predicted.max(predicted),
            Some(_) => {}
            None => clearance.is_job = true,
        }
        Ok(())
    }

    /// For EXPLAIN SCORE.
    pub(super) async fn assess_kv(
        &self,
        text: &[u8],
        shape: &Arc<Shape>,
        schema: &Schema,
        program: &Arc<Program>,
    ) -> Result<Verdict, Stop> {
        let form = Form::Text { attributes: &[] };
        let statement = Statement { sql: text, syntax: self.syntax, shape, form, rewritten: None };
        let run = self.start_kv(&statement, program, Vec::new()).await?;
        let reading = run.estimate(&self.budget).await.map_err(failed)?;
        let mut verdict = self.verdict_on(&run, reading, shape.kind, schema);
        if run.is_open_ended() && self.tenant.limits.prejudge_mode != Mode::Off {
            verdict.reasons.push("may examine more, which are counted as it runs".to_owned());
        }
        Ok(verdict)
    }

    /// Runs the statement to its end, and sends all of its result but the last packet.
    async fn drive(
        &mut self,
        underway: &mut Underway<'_>,
        run: &mut Run,
        ticket: Option<&Ticket>,
    ) -> Result<(), Stop> {
        let (statement, budget) = (underway.statement, self.budget.clone());
        let (mut values, mut has_head) = (Vec::new(), false);
        loop {
            let may_stop = run.may_stop();
            let is_done = match self.attend(run.step(&budget, &mut values), statement.sql, may_stop).await {
                Ok(stepped) => stepped.map_err(failed)?,
                Err(stop) => {
                    Box::pin(run.abandon(&budget)).await;
                    return Err(stop);
                }
            };
            // A write that has begun is not stopped halfway for its size.
            let is_counted = underway.is_judged && may_stop;
            if is_counted && run.reading().breach(statement.shape.kind, &self.tenant.limits).is_some() {
                self.judge_kv(underway, run, run.reading(), Basis::Count)?;
            }
            if !run.kinds.is_empty() && (is_done || !values.is_empty()) {
                if !std::mem::replace(&mut has_head, true) {
                    underway.program.with_columns(
                        (statement.sql, statement.syntax),
                        Some(&run.kinds),
                        |columns| {
                            self.wire.put(|p| p.put_lenenc_int(columns.len() as u64));
                            write_columns(
                                columns,
                                &mut self.wire.output,
                                &mut self.wire.sequence,
                                self.capabilities,
                                self.status,
                            );
                        },
                    );
                }
                for row in values.chunks(run.kinds.len()) {
                    let cells = row.iter().zip(&run.kinds).map(|(value, kind)| value.cell(*kind));
                    self.wire.put(|p| write_row(cells, p, statement.encoding()));
                    underway.rows += 1;
                }
                values.clear();
            }
            if is_done {
                return Ok(());
            }
            self.client.set_own_statement(Some(statement.sql));
            Box::pin(self.breathe(ticket)).await?;
        }
    }

    fn end_kv(&mut self, Tally { affected, info, duplicates, found }: Tally) {
        let duplicate = |_| Condition::warning(error::DUPLICATE.number, "Duplicate entry for key 'PRIMARY'");
        self.end_own(Ending { affected, info, found }, (0..duplicates.min(u16::MAX.into())).map(duplicate));
    }
}
