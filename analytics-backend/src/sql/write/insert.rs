//! INSERT.

use std::borrow::Cow;
use std::sync::Arc;

use fairgate_scorer::TokenKind;

use super::{Gatherer, Written, usual_columns};
use crate::sql::bind::bind_value;
use crate::sql::cursor::Cursor;
use crate::sql::leaf::constant;
use crate::sql::lexed::Lexed;
use crate::sql::run::fill_slots;
use crate::sql::{Constant, Datum, Engine, Request, Type};
use crate::{Error, Fault, Logstore, Time, Value, limits};

/// Whether it says IGNORE, and its logstore's name.
pub(super) fn head(cursor: &mut Cursor<'_>) -> Result<(bool, String), Error> {
    if !cursor.eat("INSERT") {
        return Err(Error::unsupported("REPLACE; a logstore has no unique key, so use INSERT"));
    }
    let _ = cursor.eat("LOW_PRIORITY") || cursor.eat("HIGH_PRIORITY") || cursor.eat("DELAYED");
    let ignores = cursor.eat("IGNORE");
    cursor.eat("INTO");
    Ok((ignores, cursor.logstore_name()?))
}

fn stored(Constant(ty, datum): Constant) -> Option<Value<'static>> {
    Some(match (ty, datum) {
        (_, Datum::Null) => return None,
        (Type::Bool, truth) => Value::Boolean(truth.int() != 0),
        (Type::Int, Datum::Int(int)) => Value::Integer(int),
        (_, Datum::Double(double)) => Value::Float(double),
        (_, Datum::Text(text)) => Value::Text(text),
        (_, digits @ Datum::Decimal(_)) => Value::of_number(&ty.spell(&digits))
            .unwrap_or_else(|| Value::Numeral(ty.spell(&digits).into_owned().into())),
        (_, time) => Value::Text(ty.spell(&time).into_owned().into()),
    })
}

struct Values<'a> {
    engine: &'a Engine,
    now: Time,
    bytes: usize,
    /// The last expression without parameters, which the next row often repeats.
    last: Option<(&'a str, Constant)>,
}

impl<'a> Values<'a> {
    fn next(&mut self, cursor: &mut Cursor<'a>) -> Result<Constant, Error> {
        let value = self.read(cursor)?;
        self.bytes += size_of::<Constant>() + value.1.text().len();
        limits::check("the size of the values of one statement", self.bytes, limits::WRITE_BYTES)
            .map(|()| value)
    }

    fn read(&mut self, cursor: &mut Cursor<'a>) -> Result<Constant, Error> {
        let is_over = |cursor: &Cursor<'_>| {
            cursor.ahead.is_none_or(|token| b",);".iter().any(|symbol| token.is_symbol(*symbol)))
                || cursor.is_at(&["ON"])
        };
        let start = cursor.clone();
        let plain = match cursor.ahead {
            _ if cursor.is_at(&["NULL", "DEFAULT"]) => cursor.take().map(|_| Constant::NULL),
            _ if cursor.eat_symbol(b'-') => cursor
                .take_if(|token| token.kind == TokenKind::Number)
                .map(|token| Constant::number(&format!("-{}", cursor.text(token))))
                .transpose()?,
            _ => cursor.literal()?,
        };
        if let Some(plain) = plain.filter(|_| is_over(cursor)) {
            return Ok(plain);
        }
        *cursor = start;
        let (first, mut depth, mut parameters) =
            (cursor.ahead.map_or(cursor.end, |token| token.start), 0, Vec::new());
        while (depth > 0 || !is_over(cursor))
            && let Some(token) = cursor.take()
        {
            match token.kind {
                TokenKind::Symbol(b'(') => depth += 1,
                TokenKind::Symbol(b')') => depth -= 1,
                TokenKind::Placeholder => parameters.extend(cursor.parameters.next().cloned()),
                _ => {}
            }
        }
        let text = cursor
            .request
            .sql
            .get(first..cursor.end)
            .filter(|text| !text.is_empty())
            .ok_or_else(|| cursor.mistake("a value"))?;
        if let Some((_, value)) = self.last.as_ref().filter(|(known, _)| *known == text) {
            return Ok(value.clone());
        }
        let Request { tenant, schema, settings, limits, .. } = cursor.request;
        let request = Request {
            tenant: *tenant,
            schema: schema.clone(),
            sql: format!("SELECT {text}"),
            search: None,
            parameters,
            settings: settings.clone(),
            limits: *limits,
        };
        let lexed = Lexed::new(Cursor::new(&request, &request.parameters), self.now)?;
        let term = bind_value(&lexed, &self.engine.logs)?;
        let is_repeatable = request.parameters.is_empty() && !term.expr.is_volatile();
        let value =
            Constant(term.ty, Datum::of(&constant(&fill_slots(term.expr, &lexed.slots, |_| {})?)?).owned());
        self.last = is_repeatable.then(|| (text, value.clone()));
        Ok(value)
    }
}

impl Engine {
    /// Reads an INSERT once for each set of parameters. It blocks, and stores nothing.
    pub fn read_insert(
        &self,
        request: &Request,
        logstore: Arc<Logstore>,
        sets: &[Vec<Constant>],
    ) -> Result<Written, Error> {
        let (usual, mut ignores) = (usual_columns(&logstore.definition()), false);
        let mut gatherer = Gatherer::new(logstore, request.settings.zone.clone());
        let mut values = Values { engine: self, now: (self.logs.options().clock)(), bytes: 0, last: None };
        let mut add = |names: &[String], row: Vec<Constant>| {
            if row.len() != names.len() {
                return Err(Fault::ValueCount
                    .with(format!("Column count doesn't match value count at row {}", gatherer.count + 1)));
            }
            gatherer.add(Ok(names
                .iter()
                .zip(row)
                .filter_map(|(name, value)| Some((Cow::from(name), stored(value)?)))
                .collect()));
            limits::check(
                "the size of the rows of one statement",
                gatherer.written.rows.iter().map(|rows| rows.bytes()).sum(),
                limits::WRITE_BYTES,
            )
        };
        for parameters in sets {
            let cursor = &mut Cursor::new(request, parameters);
            ignores = head(cursor)?.0;
            if cursor.eat("SET") {
                let assignment = |cursor: &mut _| {
                    Ok((
                        Cursor::name(cursor)?,
                        Cursor::expect_symbol(cursor, b'=').and_then(|()| values.next(cursor))?,
                    ))
                };
                let (names, row): (Vec<_>, _) = cursor.list(assignment)?.into_iter().unzip();
                add(&names, row)?;
            } else {
                let names = if cursor.eat_symbol(b'(') {
                    cursor.list(Cursor::name).and_then(|names| cursor.expect_symbol(b')').map(|()| names))?
                } else {
                    usual.clone()
                };
                if !(cursor.eat("VALUES") || cursor.eat("VALUE")) {
                    return Err(if cursor.is_at(&["SELECT", "WITH"]) {
                        Error::unsupported("INSERT ... SELECT")
                    } else {
                        cursor.mistake("VALUES")
                    });
                }
                cursor.list(|cursor| {
                    cursor.expect_symbol(b'(')?;
                    let row = cursor.list(|cursor| values.next(cursor))?;
                    cursor.expect_symbol(b')').and_then(|()| add(&names, row))
                })?;
            }
            if cursor.is_at(&["ON"]) {
                return Err(Error::unsupported("ON DUPLICATE KEY UPDATE; a logstore has no unique key"));
            }
            cursor.finish()?;
        }
        let written = gatherer.take();
        match written.rejected.first() {
            Some(first) if !ignores => Err(Fault::WrongValue.with(format!(
                "Row {} is rejected, since {}. No row was stored; INSERT IGNORE stores the others",
                first.line, first.reason
            ))),
            _ => Ok(written),
        }
    }
}
