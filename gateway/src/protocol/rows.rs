//! Result sets that the gateway makes itself, and the text rows of its own queries.

use std::borrow::Cow;

use bytes::BufMut;
use mysql_common::Value;
use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::{BufMutExt, ParseBuf};

use super::ending::{EOF, OK};
use super::{Capabilities, Malformed, OkPacket, Status, frame};

pub const UTF8MB4_COLLATION: u8 = 45;
const BINARY_COLLATION: u8 = 63;
const NULL: u8 = 0xfb;

/// How rows travel: as text for COM_QUERY, in binary for a prepared statement.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    Text,
    Binary,
}

/// How a text column's definition names its character set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Label {
    pub collation: u16,
    /// The most bytes that a character takes.
    pub width: u32,
}

impl Label {
    pub const UTF8MB4: Self = Self { collation: UTF8MB4_COLLATION as u16, width: 4 };
    const BINARY: Self = Self { collation: BINARY_COLLATION as u16, width: 1 };

    /// Of a column of that many characters.
    pub fn of(definition: &[u8], characters: u32) -> Option<Self> {
        // The fixed fields are the last twelve bytes.
        let mut fields = ParseBuf(definition.last_chunk::<12>()?);
        Some(Self { collation: fields.eat_u16_le(), width: fields.eat_u32_le() / characters })
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Column<'a> {
    name: &'a [u8],
    /// The schema, the table as the statement names it, the table itself and its column.
    origin: [&'a str; 4],
    kind: ColumnType,
    characters: u32,
    label: Label,
    flags: ColumnFlags,
    decimals: u8,
}

impl<'a> Column<'a> {
    pub const fn text(name: &'a str, characters: u32) -> Self {
        let kind = ColumnType::MYSQL_TYPE_VAR_STRING;
        Self {
            name: name.as_bytes(),
            origin: [""; 4],
            kind,
            characters,
            label: Label::UTF8MB4,
            flags: ColumnFlags::empty(),
            decimals: 0,
        }
    }

    /// A VARBINARY, or a BLOB if it is too long for one.
    pub const fn bytes(name: &'a str, length: u32) -> Self {
        let short =
            Self { label: Label::BINARY, flags: ColumnFlags::BINARY_FLAG, ..Self::text(name, length) };
        if length <= u16::MAX as u32 {
            return short;
        }
        Self { kind: ColumnType::MYSQL_TYPE_BLOB, flags: short.flags.union(ColumnFlags::BLOB_FLAG), ..short }
    }

    /// A BIGINT.
    pub const fn signed(name: &'a str) -> Self {
        Self { kind: ColumnType::MYSQL_TYPE_LONGLONG, ..Self::bytes(name, 20) }
    }

    /// The widest DECIMAL, whose values travel as their digits.
    pub const fn decimal(name: &'a str) -> Self {
        Self { kind: ColumnType::MYSQL_TYPE_NEWDECIMAL, decimals: 30, ..Self::bytes(name, 67) }
    }

    /// A number or a time.
    pub const fn of_kind(kind: ColumnType, length: u32, decimals: u8) -> Self {
        Self { kind, decimals, ..Self::bytes("", length) }
    }

    /// In the client's character set.
    pub fn named(self, name: &'a [u8]) -> Self {
        Self { name, ..self }
    }

    pub fn of_table(self, origin: [&'a str; 4], flags: ColumnFlags) -> Self {
        Self { origin, flags: self.flags | flags, ..self }
    }

    /// An INT UNSIGNED.
    pub const fn small_number(name: &'a str, digits: u32) -> Self {
        let flags = ColumnFlags::UNSIGNED_FLAG.union(ColumnFlags::BINARY_FLAG);
        Self { kind: ColumnType::MYSQL_TYPE_LONG, label: Label::BINARY, flags, ..Self::text(name, digits) }
    }

    /// A BIGINT UNSIGNED.
    pub const fn number(name: &'a str) -> Self {
        Self { kind: ColumnType::MYSQL_TYPE_LONGLONG, ..Self::small_number(name, 21) }
    }

    pub fn not_null(self) -> Self {
        Self { flags: self.flags | ColumnFlags::NOT_NULL_FLAG, ..self }
    }

    /// Text as the server describes its own. `decimals` is that server's mark for "not a number".
    pub fn labelled(self, label: Label, decimals: u8) -> Self {
        Self { label, decimals, ..self }
    }

    fn write(&self, out: &mut Vec<u8>, capabilities: Capabilities) {
        let [schema, alias, table, column] = self.origin;
        for field in
            [b"def", schema.as_bytes(), alias.as_bytes(), table.as_bytes(), self.name, column.as_bytes()]
        {
            out.put_lenenc_str(field);
        }
        if capabilities.contains(Capabilities::EXTENDED_METADATA) {
            out.put_u8(0);
        }
        out.put_u8(0x0c);
        out.put_u16_le(self.label.collation);
        out.put_u32_le(self.characters * self.label.width);
        out.put_u8(self.kind as u8);
        out.put_u16_le(self.flags.bits());
        out.put_slice(&[self.decimals, 0, 0]);
    }
}

/// Appends column definitions, with the EOF packet that older clients expect after them.
pub fn write_columns(
    columns: &[Column<'_>],
    out: &mut Vec<u8>,
    sequence: &mut u8,
    capabilities: Capabilities,
    status: Status,
) {
    for column in columns {
        frame::put(out, sequence, |p| column.write(p, capabilities));
    }
    if !columns.is_empty() && !capabilities.contains(Capabilities::DEPRECATE_EOF) {
        frame::put(out, sequence, |p| {
            OkPacket { status, ..OkPacket::default() }.write(p, EOF, capabilities, false)
        });
    }
}

/// Text columns hold `Value::Bytes`, number columns `Value::UInt`, and either may hold `Value::NULL`.
#[derive(Debug)]
pub struct ResultSet<'a> {
    pub columns: &'a [Column<'a>],
    pub rows: Vec<Vec<Value>>,
}

impl ResultSet<'_> {
    pub fn write(
        &self,
        out: &mut Vec<u8>,
        sequence: &mut u8,
        capabilities: Capabilities,
        encoding: Encoding,
        status: Status,
    ) {
        frame::put(out, sequence, |p| p.put_lenenc_int(self.columns.len() as u64));
        write_columns(self.columns, out, sequence, capabilities, status);
        for row in &self.rows {
            frame::put(out, sequence, |p| write_row(row.iter().zip(self.columns).map(Cell::of), p, encoding));
        }
        frame::put(out, sequence, |p| {
            OkPacket { status, ..OkPacket::default() }.write(p, EOF, capabilities, false)
        });
    }
}

/// A value as its column sends it.
pub enum Cell<'a> {
    Null,
    Text(Cow<'a, [u8]>),
    Small(u32),
    Unsigned(u64),
    Signed(i64),
}

impl<'a> Cell<'a> {
    fn of((value, column): (&'a Value, &Column<'_>)) -> Self {
        match value {
            Value::Bytes(text) => Self::Text(text.into()),
            Value::UInt(n) if column.kind == ColumnType::MYSQL_TYPE_LONG => Self::Small(*n as u32),
            Value::UInt(n) => Self::Unsigned(*n),
            _ => Self::Null,
        }
    }
}

pub fn write_row<'a>(cells: impl ExactSizeIterator<Item = Cell<'a>>, out: &mut Vec<u8>, encoding: Encoding) {
    // A binary row's NULL bitmap follows its header byte, and skips two bits.
    let (bitmap, mut digits) = (out.len() + 1, itoa::Buffer::new());
    if encoding == Encoding::Binary {
        out.put_u8(OK);
        out.put_bytes(0, (cells.len() + 2).div_ceil(8));
    }
    for (index, cell) in cells.enumerate() {
        match (cell, encoding) {
            (Cell::Text(text), _) => out.put_lenenc_str(&text),
            (Cell::Small(n), Encoding::Text) => out.put_lenenc_str(digits.format(n).as_bytes()),
            (Cell::Unsigned(n), Encoding::Text) => out.put_lenenc_str(digits.format(n).as_bytes()),
            (Cell::Signed(n), Encoding::Text) => out.put_lenenc_str(digits.format(n).as_bytes()),
            (Cell::Null, Encoding::Text) => out.put_u8(NULL),
            (Cell::Small(n), Encoding::Binary) => out.put_u32_le(n),
            (Cell::Unsigned(n), Encoding::Binary) => out.put_u64_le(n),
            (Cell::Signed(n), Encoding::Binary) => out.put_i64_le(n),
            (Cell::Null, Encoding::Binary) => out[bitmap + (index + 2) / 8] |= 1 << ((index + 2) % 8),
        }
    }
}

/// A row in the text protocol.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Row(Vec<Option<Vec<u8>>>);

impl Row {
    pub fn parse(payload: &[u8]) -> Result<Self, Malformed> {
        let (mut fields, mut values) = (ParseBuf(payload), Vec::new());
        while let Some(&first) = fields.0.first() {
            let value = fields.checked_eat_lenenc_str().ok_or(Malformed("row"))?;
            values.push((first != NULL).then(|| value.to_vec()));
        }
        Ok(Self(values))
    }

    pub fn bytes(&self, column: usize) -> Option<&[u8]> {
        self.0.get(column)?.as_deref()
    }

    /// NULL reads as empty.
    pub fn text(&self, column: usize) -> String {
        String::from_utf8_lossy(self.bytes(column).unwrap_or_default()).into_owned()
    }

    /// Skips the zero bytes of a client's UTF-16 or UTF-32 results.
    pub fn number(&self, column: usize) -> Option<u64> {
        self.text(column).replace('\0', "").parse().ok()
    }
}

/// Rewrites a column definition with `rename` applied to the column's name.
pub fn rename_column(definition: &[u8], out: &mut Vec<u8>, rename: impl Fn(&[u8]) -> Vec<u8>) {
    let mut fields = ParseBuf(definition);
    // The catalog, the database, the table and its original name come first.
    for _ in 0..4 {
        out.put_lenenc_str(fields.checked_eat_lenenc_str().unwrap_or_default());
    }
    // A cursor's columns have the expression as their original name too.
    for _ in 0..2 {
        out.put_lenenc_str(&rename(fields.checked_eat_lenenc_str().unwrap_or_default()));
    }
    out.put_slice(fields.0);
}
