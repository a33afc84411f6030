//! One run of a program. Nothing is written before its first step.

use std::sync::Arc;

use fairgate_kvdb::{Action, Error, Index, JsonPath, Reply};
use fairgate_scorer::Reading;

use super::access::path_of;
use super::arguments::Arguments;
use super::compile::unindexable;
use super::expr::{Expr, Extraction};
use super::increment::increment;
use super::program::{Output, Program, Search, Select, Verb};
use super::query::{Query, Request, count_keys};
use super::source::PAGE_ROWS;
use super::store::{compute, on_key, or_nil};
use super::table::Table;
use super::unsupported;
use super::value::{Type, Value};
use super::write::{self, Writing, bind_change, bind_insert};
use crate::admission::budget::{Budget, Reservation};
use crate::error::{self, Refusal};

pub(super) const SUBQUERY: &str =
    "place >= (SELECT place FROM kv.ranks WHERE board = 'weekly' AND member = 'ann') - 2";
/// Binding may sort a statement's values, so it costs more than going over them.
const BIND_COST: usize = 8;
/// Arguments of more bytes count against the tenant's memory.
const SMALL_ARGUMENTS: usize = 64 << 10;

/// What the SQL session says of how statements run.
#[derive(Clone, Copy)]
pub struct Settings {
    /// `sql_select_limit`.
    pub select_limit: u64,
    /// CLIENT_FOUND_ROWS.
    pub counts_unchanged: bool,
}

/// What a statement did.
#[derive(Default)]
pub struct Tally {
    pub affected: u64,
    pub info: String,
    /// The rows that INSERT IGNORE passed over.
    pub duplicates: u64,
    /// For FOUND_ROWS(), after a SELECT.
    pub found: Option<u64>,
}

pub struct Run {
    /// Of the result's columns. Empty unless it is a SELECT.
    pub kinds: Vec<Type>,
    table: Option<Table>,
    work: Work,
    memory: Option<Reservation>,
}

pub(super) enum Work {
    Select(Query),
    /// The one row of a SELECT that calls `incr`.
    Increments(Vec<Output>),
    Write(Box<Writing>),
    /// Deletes neighbours on a board in one command. The query stands for them.
    Trim(Query, u64),
    EmptyCache,
    CreateIndex(String, JsonPath, bool),
    DropIndex(String, bool),
}

fn bind_select(select: &Select, arguments: &Arguments) -> Result<Request, Refusal> {
    let outputs = select.outputs.iter().map(|(output, _)| output.bind(arguments));
    Ok(Request { counts_all: select.counts_all, ..select.search.bind(outputs, arguments)? })
}

impl Run {
    /// Runs the subqueries, checks the values, and chooses what to read.
    pub async fn start(
        program: &Arc<Program>,
        mut arguments: Arguments,
        settings: Settings,
        budget: &Arc<Budget>,
    ) -> Result<Self, Refusal> {
        let bytes = arguments.weight();
        let memory =
            (bytes > SMALL_ARGUMENTS).then(|| budget.reserve(bytes, bytes.min(256 << 20))).transpose()?;
        let indexes = if program.reads_json { Box::pin(budget.kv.indexes()).await? } else { Vec::new() };
        for index in 0..program.subqueries.len() {
            arguments = Box::pin(run_subquery(program.clone(), index, arguments, &indexes, budget)).await?;
        }
        let program = program.clone();
        let work = (bytes + arguments.results.iter().map(Value::weight).sum::<usize>())
            * (BIND_COST + program.nodes);
        let run = compute(budget, work, move || Self::bind(&program, arguments, settings, &indexes)).await?;
        Ok(Self { memory, ..run })
    }

    fn bind(
        program: &Program,
        mut arguments: Arguments,
        settings: Settings,
        indexes: &[Index],
    ) -> Result<Self, Refusal> {
        let mut kinds = Vec::new();
        let (table, work) = match &program.verb {
            Verb::Select(select) => {
                let mut request = bind_select(select, &arguments)?;
                request.limit.get_or_insert(settings.select_limit);
                kinds.extend(request.outputs.iter().map(Output::kind));
                match program.writes() {
                    true => (None, Work::Increments(request.outputs)),
                    false => (request.table, Work::Select(Query::new(request, indexes))),
                }
            }
            Verb::Insert(insert) => (Some(insert.table), bind_insert(insert, &mut arguments)?),
            Verb::Update(search, assignments) => {
                (search.table, bind_change(search, write::Verb::Update, assignments, &arguments, indexes)?)
            }
            Verb::Delete(search) => {
                (search.table, bind_change(search, write::Verb::Delete, &[], &arguments, indexes)?)
            }
            Verb::Truncate(Table::Cache) => (None, Work::EmptyCache),
            Verb::Truncate(table) => {
                let table = Some(if *table == Table::Ranks { Table::Boards } else { *table });
                let mut work = bind_change(
                    &Search { table, ..Search::default() },
                    write::Verb::Delete,
                    &[],
                    &arguments,
                    &[],
                )?;
                if let Work::Write(writing) = &mut work {
                    writing.is_truncate = true;
                }
                (table, work)
            }
            Verb::CreateIndex { name, target, is_optional } => {
                let mut target = target.bind(&arguments)?;
                if let Expr::Json(extraction, ..) = &mut target {
                    *extraction = Extraction::Text;
                }
                let path = path_of(&target).cloned().ok_or_else(unindexable)?;
                (Some(Table::Items), Work::CreateIndex(name.clone(), path, *is_optional))
            }
            Verb::DropIndex { name, is_optional } => (None, Work::DropIndex(name.clone(), *is_optional)),
        };
        Ok(Self { kinds, table, work, memory: None })
    }

    /// For a program that [`Program::only_adds_rows`].
    pub fn absorb(&mut self, next: Self) {
        if let (Work::Write(own), Work::Write(more)) = (&mut self.work, next.work) {
            own.write.rows.extend(more.write.rows);
        }
    }

    fn query(&self) -> Option<&Query> {
        match &self.work {
            Work::Select(query) | Work::Trim(query, _) => Some(query),
            Work::Write(writing) => writing.search.as_ref().filter(|_| !writing.is_truncate),
            _ => None,
        }
    }

    pub fn table(&self) -> &'static str {
        self.table.map_or("", Table::name)
    }

    /// The CREATE INDEX that would serve its filter.
    pub fn advice(&self, schema: &str) -> Option<String> {
        self.query()?.advice(schema)
    }

    pub async fn estimate(&self, budget: &Budget) -> Result<Reading, Refusal> {
        match (&self.work, self.query()) {
            (Work::CreateIndex(..), _) => {
                Ok(Reading { examined: Box::pin(count_keys(budget)).await?, ..Reading::default() })
            }
            (_, Some(query)) => query.estimate(budget).await,
            _ => Ok(Reading::default()),
        }
    }

    /// Whether it may read more than the estimate says.
    pub fn is_open_ended(&self) -> bool {
        self.query().is_some_and(Query::is_open_ended)
    }

    /// What it has read so far.
    pub fn reading(&self) -> Reading {
        self.query().map(Query::reading).unwrap_or_default()
    }

    /// Whether its next step may be dropped halfway, after which [`Self::abandon`] is due.
    pub fn may_stop(&self) -> bool {
        match &self.work {
            Work::Select(_) | Work::CreateIndex(..) => true,
            Work::Write(writing) => !writing.has_found_all && !writing.is_truncate,
            _ => false,
        }
    }

    /// The store would go on building an index that nobody waits for.
    pub async fn abandon(&self, budget: &Budget) {
        if let Work::CreateIndex(name, path, _) = &self.work {
            let indexes = budget.kv.indexes().await.unwrap_or_default();
            if indexes.iter().any(|index| index.name == *name && index.path == *path && !index.is_ready) {
                let _ = budget.kv.drop_index(name.clone()).await;
            }
        }
    }

    /// Appends the values of some rows of the result, and returns whether the statement has ended.
    pub async fn step(&mut self, budget: &Arc<Budget>, out: &mut Vec<Value>) -> Result<bool, Refusal> {
        match &mut self.work {
            Work::Select(query) => query.step(budget, out).await,
            _ => Box::pin(self.write(budget, out)).await,
        }
    }

    async fn write(&mut self, budget: &Arc<Budget>, out: &mut Vec<Value>) -> Result<bool, Refusal> {
        match &mut self.work {
            Work::Select(_) => {}
            Work::Write(writing) => return writing.step(budget, &mut self.memory).await,
            Work::Increments(outputs) => increment(outputs, budget, out).await?,
            Work::Trim(query, removed) => {
                if let Some((board, span)) = query.source.as_ref().and_then(|source| source.one_span())
                    && let Reply::Count(count) =
                        or_nil(budget.kv.run(on_key(board, Action::RemoveRange(span))).await)?
                {
                    *removed = count;
                }
            }
            Work::EmptyCache => budget.cache.flush(fairgate_kvdb::now(), fairgate_kvdb::now()),
            Work::CreateIndex(name, path, is_optional) => {
                match budget.kv.create_index(name.clone(), path.clone()).await {
                    Err(Error::IndexExists) if *is_optional => {}
                    outcome => outcome?,
                }
            }
            Work::DropIndex(name, is_optional) => match budget.kv.drop_index(name.clone()).await {
                Err(Error::NoSuchIndex) if *is_optional => {}
                outcome => outcome?,
            },
        }
        Ok(true)
    }

    pub fn tally(&self, settings: Settings) -> Tally {
        match &self.work {
            Work::Select(query) => Tally { found: Some(query.found()), ..Tally::default() },
            Work::Increments(_) => Tally { found: Some(1), ..Tally::default() },
            Work::Write(writing) if !writing.is_truncate => writing.write.tally(settings.counts_unchanged),
            Work::Trim(_, removed) => Tally { affected: *removed, ..Tally::default() },
            _ => Tally::default(),
        }
    }
}

/// Returns the arguments with its result.
async fn run_subquery(
    program: Arc<Program>,
    index: usize,
    arguments: Arguments,
    indexes: &[Index],
    budget: &Arc<Budget>,
) -> Result<Arguments, Refusal> {
    let (is_exists, indexes) = (program.subqueries[index].is_exists, indexes.to_vec());
    let work = arguments.weight() * (BIND_COST + program.nodes);
    let bind = move || {
        let mut request = bind_select(&program.subqueries[index].select, &arguments)?;
        request.limit = Some(request.limit.unwrap_or(2).min(if is_exists { 1 } else { 2 }));
        Ok::<_, Refusal>((Query::new(request, &indexes), arguments))
    };
    let (mut query, mut arguments) = compute(budget, work, bind).await?;
    let mut values = Vec::new();
    // It runs before the statement is admitted, so it must be small.
    while !query.step(budget, &mut values).await? {
        if query.reading().examined > PAGE_ROWS {
            return Err(unsupported(&format!("a subquery that reads over {PAGE_ROWS} rows"), SUBQUERY));
        }
        tokio::task::yield_now().await;
    }
    arguments.results.push(match values.len() {
        count if is_exists => Some(count > 0).into(),
        0 | 1 => values.pop().unwrap_or_default(),
        _ => return Err(error::SEVERAL_ROWS.with("Subquery returns more than 1 row")),
    });
    Ok(arguments)
}
