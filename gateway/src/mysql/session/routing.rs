//! Sends a statement that is not simply the server's on its way: see [`crate::route`].

use std::sync::Arc;
use std::time::{Duration, Instant};

use fairgate_scorer::{Kind, Lexer, split_statements};
use tokio::task::JoinHandle;
use tokio::time::timeout;

use super::Session;
use super::leftovers::{Condition, Conditions, Kept};
use super::statement::{Form, Statement};
use crate::admission::shape::Shape;
use crate::backend::BackendError;
use crate::error::{self, Refusal};
use crate::kv_sql;
use crate::mysql::Stop;
use crate::pool::Need;
use crate::protocol::ending::OK;
use crate::protocol::rows::ResultSet;
use crate::protocol::{OkPacket, Status};
use crate::route::description::TableInfo;
use crate::route::real::Recalled;
use crate::route::rewrite::{View, lists_schemas_of_tables, mentions};
use crate::route::show::{Filter, Listing, Show};
use crate::route::{Claim, Route, Routing, STAND_IN, Schema, piped, real};
use crate::sql::Tokens;
use crate::sql::arguments::used_database;
use crate::sql::effects::{Action, Traits};
use crate::sql::pins::Pins;
use crate::sql::settings::Context;
use crate::sql::substitute::Substituted;

/// How long a statement waits to hear again whether a real database has a schema's name.
const PATIENCE: Duration = Duration::from_millis(250);
const NOT_ROLLED_BACK: (u16, &str) = (1196, "Some non-transactional changed tables couldn't be rolled back");

impl Session {
    /// As the client sees it.
    pub(super) fn database(&self) -> Option<&Arc<str>> {
        self.own_database.as_ref().or(self.context.database.as_ref())
    }

    /// In the `logs` schema, a search may stand in front of a query.
    pub(super) async fn shape_of(&self, text: &[u8]) -> Arc<Shape> {
        let is_in_logs =
            self.own_database.as_deref().is_some_and(|name| *name == self.tenant.limits.logs_schema);
        let bar = is_in_logs.then(|| piped::split(text, self.syntax)).flatten();
        self.budget
            .shape_under(
                bar.map_or(text, |bar| &text[bar + 1..]),
                self.syntax,
                self.database(),
                bar.is_some(),
            )
            .await
    }

    pub(super) async fn route(&mut self, statement: &Statement<'_>) -> Result<Option<u32>, Stop> {
        if self.run_if_own(statement).await? {
            return Ok(None);
        }
        Box::pin(self.run_on_server(statement)).await
    }

    /// The claim of a schema that this client reaches.
    pub(super) async fn claim_of<'a>(
        &mut self,
        shape: &'a Shape,
    ) -> Result<Option<(&'a Schema, &'a Claim)>, Stop> {
        let Some(Routing::Own(schema, claim)) = shape.routing.as_deref() else { return Ok(None) };
        match (self.reaches(schema).await?, claim) {
            // Its shape is only that of its end, so the server must never get it.
            (false, Claim::Logs { follows_search: true }) => Err(failed(
                error::SYNTAX.with("A search in front of a query needs the schema of the logstores"),
            )),
            (reaches, _) => Ok(reaches.then_some((schema, claim))),
        }
    }

    /// Returns whether it was the gateway's.
    async fn run_if_own(&mut self, statement: &Statement<'_>) -> Result<bool, Stop> {
        if matches!(statement.shape.routing.as_deref(), Some(Routing::Use)) {
            return Box::pin(self.use_if_own(statement)).await;
        }
        let Some((schema, claim)) = self.claim_of(statement.shape).await? else { return Ok(false) };
        match claim {
            Claim::Kv(program) => self.run_kv(statement, schema, program).await?,
            #[cfg(feature = "logs")]
            Claim::Logs { .. } => Box::pin(self.run_logs(statement, schema)).await?,
            #[cfg(not(feature = "logs"))]
            Claim::Logs { .. } => return Ok(false),
            Claim::Show => Box::pin(self.show(statement, schema)).await?,
            Claim::Script => Box::pin(self.run_script(statement)).await?,
            Claim::Refused(refusal) => {
                self.check_own_ban_and_rate()?;
                return Err(failed(refusal.clone()));
            }
        }
        Ok(true)
    }

    /// Whether the name stands for the gateway's schema, and not for a database of the server.
    pub(super) async fn reaches(&mut self, schema: &Schema) -> Result<bool, Stop> {
        let name = &schema.name;
        if !schema.is_served(&self.tenant.limits) {
            return Ok(false);
        }
        if self.own_database.as_ref() == Some(name) {
            return Ok(true);
        }
        if self.context.database.as_ref() == Some(name)
            || self.tenant.databases.iter().any(|real| **real == **name)
        {
            return Ok(false);
        }
        Ok(!(self.is_real((name.clone(), None)).await?
            && self.is_real((name.clone(), Some(self.login.id))).await?))
    }

    async fn is_real(&mut self, question: real::Question) -> Result<bool, Stop> {
        match self.gateway.real_databases.recall(&question, self.now) {
            // A role gives one client rights that its login's others lack.
            _ if question.1.is_some() && self.pins.contains(Pins::ROLE) => {
                Box::pin(self.can_see(&question.0)).await
            }
            Recalled::Fresh(answer) => Ok(answer),
            Recalled::Due(answer) | Recalled::Old(Some(answer)) if !self.gateway.backend.is_up() => {
                Ok(answer)
            }
            Recalled::Due(answer) if question.1.is_none() => {
                self.ask_as_admin(question);
                Ok(answer)
            }
            Recalled::Due(answer) => Box::pin(self.ask_if_real(question, Some(answer))).await,
            Recalled::Old(known) => Box::pin(self.ask_if_real(question, known)).await,
        }
    }

    /// In a task, which goes on if nobody waits for it.
    fn ask_as_admin(&self, question: real::Question) -> JoinHandle<Result<bool, BackendError>> {
        let gateway = self.gateway.clone();
        tokio::spawn(async move {
            let rows = gateway.backend.catalogs.query(&real::query(&question.0)).await?;
            gateway.real_databases.remember(question, !rows.is_empty(), Instant::now());
            Ok(!rows.is_empty())
        })
    }

    async fn ask_if_real(&mut self, question: real::Question, known: Option<bool>) -> Result<bool, Stop> {
        let answer = if question.1.is_some() {
            self.can_see(&question.0).await
        } else {
            let patience = known.map_or(self.tenant.limits.max_wait, |_| PATIENCE);
            let answer = timeout(patience, self.ask_as_admin(question.clone())).await;
            let answer = answer.ok().and_then(Result::ok).unwrap_or(Err(BackendError::TimedOut));
            answer.map_err(|error| error.refusal().into())
        };
        self.now = Instant::now();
        match (answer, known) {
            (Ok(answer), _) => {
                self.gateway.real_databases.remember(question, answer, self.now);
                Ok(answer)
            }
            (Err(Stop::Refused(_)), Some(known)) => Ok(known),
            // An account that fairgate made has its tenant's databases, unless a DBA has given it more by hand.
            (Err(Stop::Refused(_)), None) if !self.login.adopted => Ok(false),
            (Err(stop), _) => Err(stop),
        }
    }

    async fn can_see(&mut self, database: &str) -> Result<bool, Stop> {
        self.borrow(Need::Usual).await?;
        self.save_leftovers().await?;
        let reply = self.held()?.query(real::query(database)).await?;
        Ok(!reply.into_rows().map_err(Stop::Failed)?.is_empty())
    }

    async fn use_if_own(&mut self, statement: &Statement<'_>) -> Result<bool, Stop> {
        let name = match statement.form {
            Form::SelectDatabase { name } => Some(String::from_utf8_lossy(name).into_owned()),
            _ if Tokens::new(statement.sql, statement.syntax).skip(2).any(|token| !token.is_symbol(b';')) => {
                None
            }
            _ => used_database(statement.sql, statement.syntax),
        };
        let name = name.unwrap_or_default();
        let schema = Schema::all(&self.tenant.limits).into_iter().find(|schema| *schema.name == *name);
        let schema = match schema {
            Some(schema) if self.reaches(&schema).await? => schema,
            _ => {
                if name.eq_ignore_ascii_case(STAND_IN) {
                    self.own_database = None;
                }
                return Ok(false);
            }
        };
        self.check_own_ban_and_rate()?;
        self.own_database = Some(schema.name);
        self.set_context(Context { database: Some(STAND_IN.into()), ..self.context.clone() });
        let ok = OkPacket {
            status: self.status,
            tracked: &OkPacket::database_report(&name),
            ..OkPacket::default()
        };
        self.wire.put(|p| ok.write(p, OK, self.capabilities, false));
        self.leftovers.answered_locally(None);
        Ok(true)
    }

    async fn run_script(&mut self, script: &Statement<'_>) -> Result<(), Stop> {
        if !self.context.multi_statements || matches!(script.form, Form::Execute(_)) {
            return Err(failed(several_statements()));
        }
        self.check_rule(script.shape)?;
        let syntax = script.syntax;
        let parts = self.budget.read_tokens(script.sql, move |sql| split_statements(sql, syntax)).await;
        let count = parts.len();
        for (index, part) in parts.into_iter().enumerate() {
            let sql = &script.sql[part];
            let shape = self.budget.shape_of(sql, syntax, self.database()).await;
            let form = Form::Text { attributes: &[] };
            self.arrived = Some(self.now);
            self.status.set(Status::MORE_RESULTS, index + 1 < count);
            let statement = Statement { sql, syntax, shape: &shape, form, rewritten: None };
            let outcome = Box::pin(self.run_if_own(&statement)).await;
            self.status -= Status::MORE_RESULTS;
            if !outcome? {
                return Err(failed(error::MIXED_ROUTES.with("The schema changed while the command ran")));
            }
            self.breathe(None).await?;
        }
        Ok(())
    }

    async fn tables_of(&self, schema: &Schema) -> Result<Vec<TableInfo>, Stop> {
        match schema.route {
            Route::Kv => kv_sql::describe(&self.budget).await.map_err(failed),
            Route::Logs => self.gateway.logs.describe(self.tenant.store_id).await.map_err(failed),
        }
    }

    /// What a SHOW lists, and where its WHERE starts, if it has one.
    pub(super) async fn listing(
        &self,
        sql: &[u8],
        schema: &Schema,
    ) -> Result<(Listing, Option<usize>), Stop> {
        let syntax = self.syntax;
        let show = self.budget.read_tokens(sql, move |sql| Show::read(sql, syntax)).await;
        let show = show.ok_or_else(|| failed(error::SYNTAX.with("You have an error in your SQL syntax")))?;
        let listing = show.list(&schema.name, &self.tables_of(schema).await?).map_err(failed)?;
        Ok((listing, if let Filter::Where(start) = show.filter { Some(start) } else { None }))
    }

    async fn show(&mut self, statement: &Statement<'_>, schema: &Schema) -> Result<(), Stop> {
        let (listing, filter) = self.listing(&statement.text(), schema).await?;
        // No parameter can come before a WHERE, so it starts at the same byte with them or without.
        if let Some(start) = filter {
            if self.status.contains(Status::MORE_RESULTS) {
                return Err(failed(
                    error::MIXED_ROUTES.with("SHOW ... WHERE needs the server. Send it apart."),
                ));
            }
            let rewritten =
                Substituted { sql: listing.query(&statement.sql[start..]), ..Substituted::default() };
            return self
                .pass_layers(&Statement { rewritten: Some(&rewritten), ..*statement })
                .await
                .map(drop);
        }
        self.check_own_ban_and_rate()?;
        let result = ResultSet { columns: &listing.columns(), rows: listing.rows.clone() };
        self.answer_rows(&result, statement.encoding());
        self.leftovers.found_rows = Kept::Saved(result.rows.len() as u64);
        self.leftovers.conditions = Kept::default();
        Ok(())
    }

    /// Dump tools copy all that they are shown, and no server could restore the gateway's schemas. They are known
    /// by a setting that they make first.
    fn may_be_dump_tool(&self) -> bool {
        let settings = &self.context.settings;
        settings.assigned("sql_mode") == Some(&crate::sql::literal(b""))
            || settings.assigned("character_set_client") == Some("'binary'")
    }

    async fn rewrite(&mut self, statement: &Statement<'_>) -> Result<Option<Substituted>, Stop> {
        let (syntax, mut schemas) = (statement.syntax, Vec::new());
        for schema in Schema::all(&self.tenant.limits) {
            let name = schema.name.clone();
            let is_wanted = self.own_database.as_ref() == Some(&name)
                || self
                    .budget
                    .read_tokens(&statement.text(), move |sql| {
                        mentions(sql, syntax, &name) || lists_schemas_of_tables(sql, syntax)
                    })
                    .await;
            if (is_wanted || !self.may_be_dump_tool()) && self.reaches(&schema).await? {
                let has_tables = is_wanted && !statement.shape.tables.is_empty();
                let tables = if has_tables { self.tables_of(&schema).await? } else { Vec::new() };
                schemas.push((schema.name.to_string(), tables));
            }
        }
        let view = View {
            schemas,
            database: self.database().map(|name| (name.to_string(), self.own_database.is_some())),
            catalogs: self.gateway.backend.facts.load().catalog_columns.clone(),
        };
        Ok(self.budget.read_tokens(statement.sql, move |sql| view.rewrite(sql, syntax)).await)
    }

    /// Also follows a transaction that has written to a schema of the gateway, to its end.
    async fn run_on_server(&mut self, statement: &Statement<'_>) -> Result<Option<u32>, Stop> {
        let rewritten = match statement.shape.routing.as_deref() {
            Some(Routing::Rewritten) => self.rewrite(statement).await?,
            _ => None,
        };
        let (effects, first) = (&statement.shape.effects, Lexer::new(statement.sql, statement.syntax).next());
        let begins_with = |words| first.is_some_and(|first| first.is_any(statement.sql, words));
        let warns =
            self.has_written_for_good && effects.action != Action::Batch && begins_with(&["ROLLBACK"]);
        let repeated = self.repeated_warnings;
        self.repeated_warnings = warns.then_some(1).or(repeated);
        let outcome = self.pass_layers(&Statement { rewritten: rewritten.as_ref(), ..*statement }).await;
        self.repeated_warnings = repeated;
        if warns && outcome.is_ok() && self.leftovers.raised != u16::MAX {
            let mut conditions = Conditions::default();
            conditions.add(Condition::warning(NOT_ROLLED_BACK.0, NOT_ROLLED_BACK.1), &self.context.settings);
            (self.leftovers.conditions, self.leftovers.raised) = (Kept::Saved(conditions), 1);
        }
        let has_ended = matches!(effects.action, Action::EndTransaction | Action::EndXa)
            || begins_with(&["BEGIN", "START"])
            || effects.has(Traits::CHANGES_SCHEMA) && statement.shape.kind != Kind::Other;
        self.has_written_for_good &= self.may_roll_back() && !(has_ended && outcome.is_ok());
        outcome
    }

    pub(super) fn may_roll_back(&self) -> bool {
        self.status.contains(Status::IN_TRANSACTION) || !self.status.contains(Status::AUTOCOMMIT)
    }
}

pub(super) fn several_statements() -> Refusal {
    error::SYNTAX.with("You have an error in your SQL syntax: only one statement may be sent at a time here")
}

/// A statement's own fault is an error like the server's, and no refusal by the gateway.
pub(super) fn failed(refusal: Refusal) -> Stop {
    if refusal.code.blame == error::Blame::User { Stop::Failed(refusal.packet()) } else { refusal.into() }
}
