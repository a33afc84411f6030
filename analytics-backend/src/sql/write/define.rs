//! CREATE, ALTER, OPTIMIZE and DROP TABLE.

use std::time::Duration;

use crate::rows::folded;
use crate::sql::cursor::Cursor;
use crate::sql::functions::dates::Unit;
use crate::sql::{Constant, Datum, Engine, Request};
use crate::{Definition, Error, Fault, Kind, TIME, limits};

/// The types of each kind of field. Their sizes are not kept.
const TYPES: [(Kind, &[&str]); 3] = [
    (Kind::Integer, &["TINYINT", "SMALLINT", "MEDIUMINT", "INT", "INTEGER", "BIGINT", "BOOL", "BOOLEAN"]),
    (Kind::Float, &["FLOAT", "DOUBLE", "REAL"]),
    (Kind::Text, &["CHAR", "VARCHAR", "TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT", "JSON", "STRING"]),
];

fn skip_brackets(cursor: &mut Cursor<'_>) {
    let mut depth = usize::from(cursor.eat_symbol(b'('));
    while depth > 0
        && let Some(token) = cursor.take()
    {
        depth = depth + usize::from(token.is_symbol(b'(')) - usize::from(token.is_symbol(b')'));
    }
}

/// Its name, and its kind unless it is the time.
fn column(cursor: &mut Cursor<'_>) -> Result<(String, Option<Kind>), Error> {
    let name = cursor.name()?;
    let kind = TYPES.iter().find(|(_, names)| cursor.is_at(names)).map(|(kind, _)| *kind);
    if kind.is_none() && !cursor.is_at(&["DATETIME", "TIMESTAMP"]) {
        return Err(Error::unsupported(format!(
            "the type of `{name}`; there are BIGINT, DOUBLE, TEXT, JSON and one DATETIME"
        )));
    }
    cursor.take();
    skip_brackets(cursor);
    while cursor.ahead.is_some_and(|token| !b",);".iter().any(|symbol| token.is_symbol(*symbol))) {
        let is_implied =
            ["NULL", "DEFAULT NULL", "UNSIGNED", "PRECISION"].iter().any(|phrase| cursor.eat(phrase))
                || kind.is_none()
                    && ["NOT NULL", "DEFAULT CURRENT_TIMESTAMP", "DEFAULT NOW"]
                        .iter()
                        .any(|phrase| cursor.eat(phrase))
                || cursor.eat("COMMENT") && cursor.literal()?.is_some();
        if !is_implied {
            return Err(Error::unsupported(format!(
                "keys, defaults, collations or NOT NULL, as `{name}` has; any row may lack any field"
            )));
        }
        skip_brackets(cursor);
    }
    Ok((name, kind))
}

fn declare(definition: &mut Definition, (name, kind): (String, Option<Kind>)) -> Result<(), Error> {
    if definition.declared.get(&name).is_some()
        || definition.time_name.as_ref().is_some_and(|time| folded(time) == folded(&name))
    {
        return Err(Error::Invalid(format!("the column `{name}` is declared twice")));
    }
    if definition
        .fields
        .get(&name)
        .zip(kind)
        .is_some_and(|(known, kind)| known.kind.with(kind).data_type() != kind.data_type())
    {
        return Err(Error::Invalid(format!(
            "the field `{name}` has values already that this type cannot hold"
        )));
    }
    match kind {
        Some(kind) => [&mut definition.declared, &mut definition.fields]
            .into_iter()
            .for_each(|fields| _ = fields.add(&name, kind)),
        None if definition.time_name.is_some() => {
            return Err(Error::unsupported(format!(
                "a second DATETIME; make `{name}` a TEXT, which date functions read too"
            )));
        }
        None => (definition.time_name, definition.time_place) = (Some(name), definition.declared.len()),
    }
    Ok(())
}

fn number(cursor: &mut Cursor<'_>) -> Result<usize, Error> {
    cursor.eat_symbol(b'=');
    match cursor.literal()? {
        Some(Constant(_, Datum::Int(number @ 0..))) => Ok(number as usize),
        _ => Err(cursor.mistake("a number")),
    }
}

/// What follows the word TTL: NULL, or as in `7 DAY`.
fn ttl(cursor: &mut Cursor<'_>) -> Result<Option<Duration>, Error> {
    cursor.eat_symbol(b'=');
    if cursor.eat("NULL") {
        return Ok(None);
    }
    cursor.eat("INTERVAL");
    let span = number(cursor)
        .and_then(|count| Ok((count as u64, Unit::named(cursor.name()?.trim_end_matches(['s', 'S']))?)));
    match span {
        Ok((count, Unit::Fixed(unit @ 1_000_000..))) => {
            Ok(Some(Duration::from_secs(count.saturating_mul(unit as u64 / 1_000_000))))
        }
        _ => Err(Fault::WrongArgument
            .with("A TTL is NULL, or a number of SECOND, MINUTE, HOUR, DAY or WEEK, as in TTL = 7 DAY")),
    }
}

fn definition(cursor: &mut Cursor<'_>) -> Result<Definition, Error> {
    let mut definition = Definition::default();
    if cursor.eat_symbol(b'(') {
        cursor.list(|cursor| match () {
            () if cursor.is_at(&["PRIMARY", "UNIQUE", "FOREIGN", "CONSTRAINT", "CHECK"]) => {
                Err(Error::unsupported("keys or constraints; a logstore takes every row"))
            }
            // Every field has an index anyway.
            () if cursor.is_at(&["KEY", "INDEX", "FULLTEXT"]) => {
                while !cursor.is_at_symbol(b'(') && cursor.take().is_some() {}
                skip_brackets(cursor);
                Ok(())
            }
            () => declare(&mut definition, column(cursor)?),
        })?;
        cursor.expect_symbol(b')')?;
    }
    while !cursor.is_at_end() {
        if cursor.eat("TTL") {
            definition.ttl = ttl(cursor)?;
        } else if cursor.eat("SHARDS") {
            let count = number(cursor)?;
            limits::check("the number of shards", count, limits::SHARDS)?;
            definition.splits =
                (1..count as u128).map(|shard| ((shard << 64) / count as u128) as u64).collect();
        } else if cursor.eat("SHARD KEY") {
            definition.key = cursor.expect_symbol(b'(').and_then(|()| cursor.name()).map(Some)?;
            cursor.expect_symbol(b')')?;
        } else if ["ENGINE", "CHARSET", "DEFAULT CHARSET", "COMMENT"].iter().any(|option| cursor.eat(option))
        {
            cursor.eat_symbol(b'=');
            cursor.take();
        } else if !cursor.eat_symbol(b',') {
            return Err(cursor.mistake("TTL, SHARDS or SHARD KEY"));
        }
    }
    Ok(definition)
}

/// The statement that makes a logstore like this one, but for the fields that it has discovered.
pub fn create_statement(name: &str, definition: &Definition) -> String {
    let quoted = |name: &str| format!("`{}`", name.replace('`', "``"));
    let type_name = |kind: Kind| {
        if kind.is_text() {
            "longtext"
        } else if kind == Kind::Float {
            "double"
        } else {
            "bigint"
        }
    };
    let mut columns: Vec<_> = definition
        .declared
        .iter()
        .map(|field| format!("{} {}", quoted(&field.name), type_name(field.kind)))
        .collect();
    if definition.time_name.is_some() || columns.is_empty() {
        columns.insert(
            definition.time_place,
            format!("{} datetime(6) NOT NULL", quoted(definition.time_name.as_deref().unwrap_or(TIME))),
        );
    }
    let ttl = definition.ttl.map(|ttl| {
        let mut units = [(86_400, "DAY"), (3600, "HOUR"), (60, "MINUTE")].into_iter();
        let (length, unit) = units.find(|(length, _)| ttl.as_secs() % length == 0).unwrap_or((1, "SECOND"));
        format!(" TTL={} {unit}", ttl.as_secs() / length)
    });
    let key = definition.key.as_ref().map(|key| format!(" SHARD KEY ({})", quoted(key)));
    let (ttl, shards, key) = (ttl.unwrap_or_default(), definition.splits.len() + 1, key.unwrap_or_default());
    format!(
        "CREATE TABLE {} (\n  {}\n) ENGINE=fairgate{ttl} SHARDS={shards}{key}",
        quoted(name),
        columns.join(",\n  ")
    )
}

impl Engine {
    /// Carries out a statement that is neither a query nor a write of rows.
    pub async fn define(&self, request: &Request) -> Result<(), Error> {
        let cursor = &mut Cursor::new(request, &request.parameters);
        if cursor.eat("CREATE TABLE") {
            let (may_exist, name) = (cursor.eat("IF NOT EXISTS"), cursor.logstore_name()?);
            match self.logs.create(request.tenant, &name, definition(cursor)?).await {
                Err(Error::Exists) if may_exist => Ok(()),
                outcome => outcome.map(drop),
            }
        } else if cursor.eat("ALTER TABLE") {
            self.alter(request, cursor).await
        } else if cursor.is_at(&["DROP", "OPTIMIZE"]) {
            let is_dropped = cursor.eat("DROP TABLE");
            if !is_dropped {
                cursor.expect("OPTIMIZE TABLE")?;
            }
            let (may_lack, names) = (cursor.eat("IF EXISTS"), cursor.list(Cursor::logstore_name)?);
            cursor.finish()?;
            let found = names
                .iter()
                .map(|name| request.logstore(&self.logs, name))
                .filter(|found| found.is_ok() || !may_lack);
            for logstore in found.collect::<Result<Vec<_>, _>>()? {
                if is_dropped {
                    self.logs.remove(request.tenant, &logstore.name).await?;
                } else {
                    logstore.flush().await?;
                    logstore.compact().await?;
                }
            }
            Ok(())
        } else {
            Err(Error::unsupported(
                "this statement. Rows are only added, and go by their TTL or by DROP TABLE",
            ))
        }
    }

    async fn alter(&self, request: &Request, cursor: &mut Cursor<'_>) -> Result<(), Error> {
        type Change = Box<dyn FnOnce(&mut Definition) -> Result<(), Error> + Send>;
        let logstore = request.logstore(&self.logs, &cursor.logstore_name()?)?;
        if cursor.eat("FLUSH") {
            cursor.finish()?;
            return logstore.flush().await;
        }
        let changes = cursor.list(|cursor| -> Result<Change, Error> {
            if cursor.eat("TTL") {
                ttl(cursor).map(|ttl| {
                    Box::new(move |definition: &mut Definition| {
                        definition.ttl = ttl;
                        Ok(())
                    }) as Change
                })
            } else if cursor.eat("SPLIT SHARD") {
                number(cursor).map(|shard| {
                    Box::new(move |definition: &mut Definition| definition.split(shard)) as Change
                })
            } else if cursor.eat("MERGE SHARD") {
                number(cursor).map(|shard| {
                    Box::new(move |definition: &mut Definition| definition.join(shard)) as Change
                })
            } else if cursor.eat("ADD COLUMN") || cursor.eat("ADD") {
                match column(cursor)? {
                    (_, None) => Err(Error::unsupported("adding a DATETIME; every logstore has its time")),
                    column => Ok(Box::new(move |definition: &mut Definition| declare(definition, column))),
                }
            } else {
                Err(cursor.mistake("TTL, ADD COLUMN, SPLIT SHARD, MERGE SHARD or FLUSH"))
            }
        })?;
        cursor.finish()?;
        logstore.alter(|definition| changes.into_iter().try_for_each(|change| change(definition))).await
    }
}
