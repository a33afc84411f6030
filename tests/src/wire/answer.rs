//! Decodes what a server answers: OK packets, column definitions and rows.

use mysql_common::constants::{ColumnFlags, ColumnType};
use mysql_common::io::ParseBuf;
use mysql_common::proto::MyDeserialize;
use mysql_common::value::{BinValue, Value, ValueDeserializer};

use super::{Protocol, Status};

/// Values as the text protocol spells them; `None` is NULL.
pub type Row = Vec<Option<Vec<u8>>>;

/// An OK or EOF packet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct End {
    /// 0x00 or 0xFE.
    pub header: u8,
    /// Whether it has the layout of an EOF packet rather than that of an OK packet.
    pub is_eof: bool,
    pub affected_rows: u64,
    pub insert_id: u64,
    pub status: Status,
    pub warnings: u16,
    /// The message and the session state changes, undecoded.
    pub rest: Vec<u8>,
}

impl End {
    pub(super) fn parse(payload: &[u8]) -> Self {
        let mut buffer = ParseBuf(payload);
        let header = buffer.eat_u8();
        assert!(matches!(header, 0x00 | 0xFE), "expected OK or EOF, got {}", payload.escape_ascii());
        let is_eof = header == 0xFE && payload.len() == 5;
        let (affected_rows, insert_id) =
            if is_eof { (0, 0) } else { (buffer.eat_lenenc_int(), buffer.eat_lenenc_int()) };
        let (first, second) = (buffer.eat_u16_le(), buffer.eat_u16_le());
        let (status, warnings) = if is_eof { (second, first) } else { (first, second) };
        let (status, rest) = (Status::from_bits_retain(status), buffer.eat_all().to_vec());
        Self { header, is_eof, affected_rows, insert_id, status, warnings, rest }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub collation: u16,
    pub length: u32,
    pub kind: ColumnType,
    pub flags: ColumnFlags,
}

impl Column {
    pub(super) fn parse(payload: &[u8]) -> Self {
        let mut buffer = ParseBuf(payload);
        let [catalog, _, _, _, name, _] = std::array::from_fn(|_| buffer.eat_lenenc_str());
        assert_eq!(catalog, b"def", "expected a column, got {}", payload.escape_ascii());
        buffer.skip(1);
        Self {
            name: String::from_utf8_lossy(name).into_owned(),
            collation: buffer.eat_u16_le(),
            length: buffer.eat_u32_le(),
            kind: ColumnType::try_from(buffer.eat_u8()).expect("a column type"),
            flags: ColumnFlags::from_bits_retain(buffer.eat_u16_le()),
        }
    }
}

/// A result set, or an OK packet (which has no columns).
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Answer {
    pub columns: Vec<Column>,
    /// The EOF packet between the columns and the rows, if one is due.
    pub after_columns: Option<End>,
    pub rows: Vec<Row>,
    pub end: End,
}

impl Answer {
    /// Each row as its values joined by `|`.
    pub fn lines(&self) -> Vec<String> {
        self.rows.iter().map(|row| row.iter().map(text).collect::<Vec<_>>().join("|")).collect()
    }

    /// The only row, as in [`Self::lines`].
    #[track_caller]
    pub fn line(&self) -> String {
        let mut lines = self.lines();
        assert_eq!(lines.len(), 1, "expected one row, got {lines:?}");
        lines.remove(0)
    }

    /// The first row's value in the named column.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let index = self.columns.iter().position(|column| column.name == name);
        text(&self.rows[0][index.unwrap_or_else(|| panic!("no column {name} in {:?}", self.columns))])
    }
}

fn text(value: &Option<Vec<u8>>) -> String {
    String::from_utf8_lossy(value.as_deref().unwrap_or(b"NULL")).into_owned()
}

pub(super) fn parse_row(payload: &[u8], columns: &[Column], protocol: Protocol) -> Row {
    let mut buffer = ParseBuf(payload);
    let row = match protocol {
        Protocol::Text => columns.iter().map(|_| text_value(&mut buffer)).collect(),
        Protocol::Prepared => {
            // The bitmap follows a header byte, and its first two bits are unused.
            let nulls = &buffer.eat(1 + (columns.len() + 2).div_ceil(8))[1..];
            let present = |bit: usize| nulls[bit / 8] & (1 << (bit % 8)) == 0;
            (2..).zip(columns).map(|(bit, c)| present(bit).then(|| binary_value(&mut buffer, c))).collect()
        }
    };
    assert!(buffer.is_empty(), "{} bytes follow a row's last value", buffer.len());
    row
}

fn text_value(buffer: &mut ParseBuf) -> Option<Vec<u8>> {
    if buffer.0[0] == 0xFB {
        buffer.skip(1);
        return None;
    }
    Some(buffer.eat_lenenc_str().to_vec())
}

fn binary_value(buffer: &mut ParseBuf, column: &Column) -> Vec<u8> {
    let value = ValueDeserializer::<BinValue>::deserialize((column.kind, column.flags), buffer);
    match value.expect("a binary value").0 {
        Value::Bytes(bytes) => bytes,
        other => other.as_sql(true).trim_matches('\'').into(),
    }
}
