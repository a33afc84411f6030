//! Log queries' text and values in the MySQL protocol, and in the client's character sets.

use std::borrow::Cow;

use encoding_rs::{EncoderResult, Encoding as Charset};
use fairgate_analytics_backend::RecordBatch;
use fairgate_analytics_backend::sql::calendar::{self, DAY, HOUR, MINUTE, SECOND};
use fairgate_analytics_backend::sql::{Constant, Datum, Output, Type};
use mysql_common::Value;
use mysql_common::constants::ColumnType;

use crate::error::{self, Refusal};
use crate::kv_sql::Parameter;
use crate::protocol::frame;
use crate::protocol::rows::{Cell, Column, Encoding, Label, write_row};

/// What a definition says for a DOUBLE's places, and for a text's length.
const ANY_PLACES: u8 = 31;
const TEXT_CHARACTERS: u32 = 16_383;

/// By MySQL's name for it.
pub fn charset(name: &str) -> Result<&'static Charset, Refusal> {
    let label = match name {
        "utf8" | "utf8mb3" | "utf8mb4" | "binary" | "ascii" => "utf-8",
        "koi8r" => "koi8-r",
        "koi8u" => "koi8-u",
        "euckr" => "euc-kr",
        "ujis" | "eucjpms" => "euc-jp",
        "cp932" => "sjis",
        "utf16" | "utf16le" | "utf32" | "ucs2" => "",
        same => same,
    };
    Charset::for_label(label.as_bytes()).ok_or_else(|| {
        error::NOT_SUPPORTED
            .with(format!("Log SQL does not support the character set {name}. Use SET NAMES utf8mb4"))
    })
}

pub fn decode(bytes: &[u8], charset: &'static Charset) -> Result<String, Refusal> {
    let text = charset.decode_without_bom_handling_and_without_replacement(bytes);
    text.map(Cow::into_owned).ok_or_else(|| {
        error::WRONG_VALUE
            .with(format!("Incorrect string value: logstores hold text, and this is not {}", charset.name()))
    })
}

/// As in MySQL, a letter that the character set lacks becomes `?`.
pub fn encode<'a>(text: Cow<'a, str>, charset: &'static Charset) -> Cow<'a, [u8]> {
    if charset == encoding_rs::UTF_8 || text.is_ascii() {
        return match text {
            Cow::Borrowed(text) => text.as_bytes().into(),
            Cow::Owned(text) => text.into_bytes().into(),
        };
    }
    let (mut encoder, mut rest, mut bytes) =
        (charset.new_encoder(), &*text, Vec::with_capacity(2 * text.len() + 16));
    while let (EncoderResult::Unmappable(_), read) =
        encoder.encode_from_utf8_to_vec_without_replacement(rest, &mut bytes, true)
    {
        bytes.push(b'?');
        rest = &rest[read..];
    }
    bytes.into()
}

pub fn constant((kind, value): Parameter, charset: &'static Charset) -> Result<Constant, Refusal> {
    let clock = |hours: i64, minutes: u8, seconds: u8, micros: u32| {
        hours * HOUR + i64::from(minutes) * MINUTE + i64::from(seconds) * SECOND + i64::from(micros)
    };
    Ok(match value {
        Value::NULL => Constant::NULL,
        Value::Int(int) => Constant(Type::Int, int.into()),
        Value::UInt(int) => Constant::number(&int.to_string())?,
        Value::Float(float) => Constant::number(&format!("{float:e}"))?,
        Value::Double(double) => Constant::number(&format!("{double:e}"))?,
        Value::Bytes(digits)
            if matches!(kind, ColumnType::MYSQL_TYPE_NEWDECIMAL | ColumnType::MYSQL_TYPE_DECIMAL) =>
        {
            Constant::number(&decode(&digits, charset)?)?
        }
        Value::Bytes(text) => Constant::text(decode(&text, charset)?),
        Value::Date(year, month, day, hour, minute, second, micros) => {
            let date = calendar::of_parts([year.into(), month.into(), day.into(), 0, 0, 0]);
            let moment =
                date.and_then(|date| calendar::valid(date + clock(hour.into(), minute, second, micros)));
            let ty = if kind == ColumnType::MYSQL_TYPE_DATE { Type::Date } else { Type::MOMENT };
            Constant(
                ty,
                moment
                    .ok_or_else(|| error::WRONG_VALUE.with("Incorrect datetime value in a parameter"))?
                    .into(),
            )
        }
        Value::Time(is_negative, days, hours, minutes, seconds, micros) => {
            let size = clock(i64::from(days.min(35)) * 24 + i64::from(hours), minutes, seconds, micros)
                .min(calendar::LONGEST_TIME);
            Constant(Type::Time(None), if is_negative { -size } else { size }.into())
        }
    })
}

/// How one client wants its results.
#[derive(Clone, Copy)]
pub struct Presentation {
    pub encoding: Encoding,
    pub label: Label,
    pub charset: &'static Charset,
}

fn binary_time(ty: Type, value: i64) -> Vec<u8> {
    let clock = if matches!(ty, Type::Time(_)) { value.abs() % DAY } else { value.rem_euclid(DAY) };
    let (date, fraction) = (calendar::civil(value), (clock % SECOND) as u32);
    let mut bytes = match ty {
        Type::Time(_) => [&[(value < 0).into()][..], &((value.abs() / DAY) as u32).to_le_bytes()].concat(),
        _ => [&date.year().to_le_bytes()[..], &[date.month() as u8, date.day() as u8]].concat(),
    };
    if ty != Type::Date {
        bytes.extend([clock / HOUR, clock / MINUTE % 60, clock / SECOND % 60].map(|part| part as u8));
        bytes.extend(fraction.to_le_bytes().into_iter().filter(|_| fraction != 0));
    }
    bytes
}

impl Presentation {
    pub fn with_columns<T>(self, outputs: &[Output], write: impl FnOnce(&[Column<'_>]) -> T) -> T {
        let names: Vec<_> =
            outputs.iter().map(|output| encode(output.name.as_str().into(), self.charset)).collect();
        let column = |ty: Type| match ty {
            Type::Null | Type::Text(_) => Column::text("", TEXT_CHARACTERS).labelled(self.label, 0),
            Type::Bool | Type::Int => Column::signed(""),
            Type::Decimal { shown, .. } => Column::of_kind(ColumnType::MYSQL_TYPE_NEWDECIMAL, 40, shown),
            Type::Double => Column::of_kind(ColumnType::MYSQL_TYPE_DOUBLE, 23, ANY_PLACES),
            Type::Date => Column::of_kind(ColumnType::MYSQL_TYPE_DATE, 10, 0),
            Type::DateTime(places) => {
                Column::of_kind(ColumnType::MYSQL_TYPE_DATETIME, 26, places.unwrap_or(6))
            }
            Type::Time(places) => Column::of_kind(ColumnType::MYSQL_TYPE_TIME, 17, places.unwrap_or(6)),
        };
        write(
            &outputs
                .iter()
                .zip(&names)
                .map(|(output, name)| column(output.ty).named(name))
                .collect::<Vec<_>>(),
        )
    }

    fn cell<'a>(self, ty: Type, datum: Datum<'a>) -> Cell<'a> {
        match (datum, ty, self.encoding) {
            (Datum::Null, ..) => Cell::Null,
            (Datum::Text(text), ..) => Cell::Text(encode(text, self.charset)),
            (Datum::Int(int), Type::Bool | Type::Int, _) => Cell::Signed(int),
            (Datum::Int(time), _, Encoding::Binary) => Cell::Text(binary_time(ty, time).into()),
            (Datum::Double(double), _, Encoding::Binary) => Cell::Unsigned(double.to_bits()),
            (datum, ..) => Cell::Text(ty.spell(&datum).into_owned().into_bytes().into()),
        }
    }

    pub fn write_row(
        self,
        outputs: &[Output],
        batch: &RecordBatch,
        row: usize,
        (out, sequence): (&mut Vec<u8>, &mut u8),
    ) {
        let cells = outputs
            .iter()
            .zip(batch.columns())
            .map(|(output, column)| self.cell(output.ty, Datum::at(column, row)));
        frame::put(out, sequence, |p| write_row(cells, p, self.encoding));
    }
}
