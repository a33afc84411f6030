//! Bound values: the parameters of a prepared statement, and the attributes in front of a query.

use bytes::BufMut;
use mysql_common::Value;
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;
use mysql_common::value::{BinValue, ValueDeserializer};

use super::{Capabilities, Malformed, command};

const CURSOR_FLAGS: u8 = 0x07;
const COUNT_FOLLOWS: u8 = 0x08;
const BULK_TYPES_FOLLOW: u8 = 0x80;
const UNSIGNED: u8 = 0x80;

/// A block of bound values.
#[derive(Debug, Clone, Copy, Default)]
pub struct Bound<'a> {
    count: usize,
    null_bitmap: &'a [u8],
    /// Two bytes a value, each followed by a name if `named`. Empty when the client leaves them out.
    pub types: &'a [u8],
    named: bool,
    values: &'a [u8],
}

impl<'a> Bound<'a> {
    fn parse(mut fields: ParseBuf<'a>, count: usize, named: bool) -> Option<Self> {
        if count == 0 {
            return Some(Self { values: fields.0, ..Self::default() });
        }
        let null_bitmap = fields.checked_eat(count.div_ceil(8))?;
        let types = if fields.checked_eat_u8()? == 0 { &[] } else { eat_types(&mut fields, count, named)? };
        Some(Self { count, null_bitmap, types, named, values: fields.0 })
    }

    /// Decodes the values and returns what follows them. Those for which `sent_apart` holds take no room here.
    fn walk(
        &self,
        sent_apart: impl Fn(usize) -> bool,
        mut visit: impl FnMut(ColumnType, Value),
    ) -> Option<&'a [u8]> {
        let (mut types, mut values) = (ParseBuf(self.types), ParseBuf(self.values));
        for index in 0..self.count {
            let kind = ColumnType::try_from(types.checked_eat_u8()?).ok()?;
            let unsigned = types.checked_eat_u8()? & UNSIGNED != 0;
            if self.named {
                types.checked_eat_lenenc_str()?;
            }
            let is_null = self.null_bitmap.get(index / 8)? >> (index % 8) & 1 == 1;
            visit(
                kind,
                if is_null || sent_apart(index) { Value::NULL } else { decode(kind, unsigned, &mut values)? },
            );
        }
        Some(values.0)
    }
}

fn eat_types<'a>(fields: &mut ParseBuf<'a>, count: usize, named: bool) -> Option<&'a [u8]> {
    let start = fields.0;
    for _ in 0..count {
        fields.checked_eat(2)?;
        if named {
            fields.checked_eat_lenenc_str()?;
        }
    }
    Some(&start[..start.len() - fields.len()])
}

fn decode(kind: ColumnType, unsigned: bool, values: &mut ParseBuf<'_>) -> Option<Value> {
    use ColumnType::*;
    // The library panics on types that only replication uses; the server reads those as strings.
    let kind = match kind {
        MYSQL_TYPE_TINY | MYSQL_TYPE_SHORT | MYSQL_TYPE_YEAR | MYSQL_TYPE_LONG | MYSQL_TYPE_INT24
        | MYSQL_TYPE_LONGLONG | MYSQL_TYPE_FLOAT | MYSQL_TYPE_DOUBLE | MYSQL_TYPE_TIMESTAMP
        | MYSQL_TYPE_DATE | MYSQL_TYPE_DATETIME | MYSQL_TYPE_TIME | MYSQL_TYPE_NULL => kind,
        _ => MYSQL_TYPE_VAR_STRING,
    };
    let flags = if unsigned { ColumnFlags::UNSIGNED_FLAG } else { ColumnFlags::empty() };
    values.parse::<ValueDeserializer<BinValue>>((kind, flags)).ok().map(|value| value.0)
}

/// Splits what follows COM_QUERY's command byte into its attributes and its SQL.
pub fn split_query(body: &[u8], capabilities: Capabilities) -> Result<(&[u8], &[u8]), Malformed> {
    if !capabilities.contains(Capabilities::QUERY_ATTRIBUTES) {
        return Ok((&[], body));
    }
    let sql = || {
        let mut fields = ParseBuf(body);
        let count = usize::try_from(fields.checked_eat_lenenc_int()?).ok()?;
        fields.checked_eat_lenenc_int()?;
        Bound::parse(fields, count, true)?.walk(|_| false, |_, _| ())
    };
    let sql = sql().ok_or(Malformed("query attributes"))?;
    Ok((&body[..body.len() - sql.len()], sql))
}

/// What stands in front of the SQL of a COM_QUERY that has no attributes.
pub fn no_attributes(capabilities: Capabilities) -> &'static [u8] {
    if capabilities.contains(Capabilities::QUERY_ATTRIBUTES) { &[0, 1] } else { &[] }
}

/// COM_STMT_EXECUTE, or MariaDB's COM_STMT_BULK_EXECUTE, after the statement id.
#[derive(Debug, Clone, Copy)]
pub struct Execute<'a> {
    is_bulk: bool,
    /// The flags, up to the NULL bitmap.
    head: &'a [u8],
    pub bound: Bound<'a>,
}

impl<'a> Execute<'a> {
    pub fn parse(body: &'a [u8], parameters: u16, capabilities: Capabilities) -> Result<Self, Malformed> {
        let read = || {
            let mut fields = ParseBuf(body);
            let flags = fields.checked_eat(5)?[0];
            let named = capabilities.contains(Capabilities::QUERY_ATTRIBUTES);
            let mut count = usize::from(parameters);
            if named && (count > 0 || flags & COUNT_FOLLOWS != 0) && !fields.is_empty() {
                count = usize::try_from(fields.checked_eat_lenenc_int()?).ok()?;
            }
            let head = &body[..body.len() - fields.len()];
            Some(Self { is_bulk: false, head, bound: Bound::parse(fields, count, named)? })
        };
        read().ok_or(Malformed("COM_STMT_EXECUTE"))
    }

    /// The rows of a bulk are relayed undecoded.
    pub fn parse_bulk(body: &'a [u8], parameters: u16) -> Result<Self, Malformed> {
        let read = || {
            let mut fields = ParseBuf(body);
            let head = fields.checked_eat(2)?;
            let count = usize::from(parameters);
            let types =
                if head[0] & BULK_TYPES_FOLLOW == 0 { &[] } else { eat_types(&mut fields, count, false)? };
            Some(Self {
                is_bulk: true,
                head,
                bound: Bound { count, types, values: fields.0, ..Bound::default() },
            })
        };
        read().ok_or(Malformed("COM_STMT_BULK_EXECUTE"))
    }

    pub fn wants_cursor(&self) -> bool {
        !self.is_bulk && self.head[0] & CURSOR_FLAGS != 0
    }

    /// About its length, unless it is a bulk or opens a cursor.
    pub fn plain_length(&self) -> Option<usize> {
        (!self.is_bulk && !self.wants_cursor()).then_some(self.bound.types.len() + self.bound.values.len())
    }

    /// Whether the client relies on the types of an earlier execution.
    pub fn lacks_types(&self) -> bool {
        self.bound.count > 0 && self.bound.types.is_empty()
    }

    /// The values with their types. `None` for a bulk, and if they are malformed, which the server will say better.
    pub fn decode(&self, sent_apart: impl Fn(usize) -> bool) -> Option<Vec<(ColumnType, Value)>> {
        let mut values = Vec::new();
        self.bound.walk(sent_apart, |kind, value| values.push((kind, value)))?;
        Some(values)
    }

    /// The rows of a bulk, or `None` if it is none. A row is `None` if it is malformed or asks for a default.
    pub fn bulk_rows(&self) -> Option<impl Iterator<Item = Option<Vec<(ColumnType, Value)>>> + use<'a>> {
        let (types, mut values) = (self.bound.types, ParseBuf(self.bound.values));
        let row = move || {
            let is_there = !values.is_empty() && !types.is_empty();
            let value = |[kind, flags]: &[u8; 2]| {
                let kind = ColumnType::try_from(*kind).ok()?;
                match values.checked_eat_u8()? {
                    0 => Some((kind, decode(kind, flags & UNSIGNED != 0, &mut values)?)),
                    1 => Some((kind, Value::NULL)),
                    _ => None,
                }
            };
            is_there.then(|| types.as_chunks().0.iter().map(value).collect())
        };
        self.is_bulk.then(|| std::iter::from_fn(row))
    }

    /// Always sends the types: the backend's statement may have last run for another client.
    pub fn write(&self, out: &mut Vec<u8>, statement: u32) {
        out.put_u8(if self.is_bulk { command::STMT_BULK_EXECUTE } else { command::STMT_EXECUTE });
        out.put_u32_le(statement);
        if self.is_bulk {
            out.put_slice(&[self.head[0] | BULK_TYPES_FOLLOW, self.head[1]]);
        } else {
            out.put_slice(self.head);
            if self.bound.count > 0 {
                out.put_slice(self.bound.null_bitmap);
                out.put_u8(1);
            }
        }
        out.put_slice(self.bound.types);
        out.put_slice(self.bound.values);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn attributes_are_not_read_as_sql() {
        let body = b"\x01\x01\x00\x01\xfe\x00\x05trace\x03abcSELECT 5";
        assert_eq!(split_query(body, Capabilities::QUERY_ATTRIBUTES).unwrap().1, b"SELECT 5");
        assert_eq!(split_query(b"\0\x01DO 1", Capabilities::QUERY_ATTRIBUTES).unwrap().1, b"DO 1");
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn an_execution_with_types_is_relayed_unchanged(null: u8, types: [u8; 4], values: Vec<u8>) {
            let body = [&[0, 1, 0, 0, 0, null, 1][..], &types, &values].concat();
            let execute = Execute::parse(&body, 2, Capabilities::empty()).unwrap();
            prop_assert!(execute.decode(|_| false).is_none_or(|values| values.len() == 2));
            let mut relayed = Vec::new();
            execute.write(&mut relayed, 7);
            prop_assert_eq!(&relayed[5..], &body[..]);
        }

        #[test]
        fn a_query_splits_without_loss(body: Vec<u8>) {
            if let Ok((attributes, sql)) = split_query(&body, Capabilities::QUERY_ATTRIBUTES) {
                prop_assert_eq!([attributes, sql].concat(), body);
            }
        }
    }
}
