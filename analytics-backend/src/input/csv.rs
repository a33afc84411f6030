//! CSV with a header. A cell is a number only if that keeps its spelling, so `007` and `1.10` stay as they are.

use std::borrow::Cow;

use csv_core::{ReadRecordResult, ReaderBuilder, Terminator};

use crate::{Error, Value, Values, limits, time};

/// Of those that fit the start of a file equally well, the last is taken.
const SEPARATORS: [u8; 4] = *b"|,;\t";
const SAMPLED_RECORDS: usize = 20;

pub struct Csv {
    splitter: Splitter,
    /// If so, a record with one cell before the header is a title.
    has_columns: bool,
    names: Vec<String>,
    /// The header has spaces after its separators, so the rows are taken to have them too.
    is_padded: bool,
}

struct Splitter {
    parser: csv_core::Reader,
    cells: Vec<u8>,
    ends: Vec<usize>,
    /// How much of both the record so far takes.
    used: (usize, usize),
    is_in_quotes: bool,
}

impl Splitter {
    fn new(separator: u8) -> Self {
        let parser = ReaderBuilder::new().delimiter(separator).terminator(Terminator::Any(b'\n')).build();
        Self { parser, cells: Vec::new(), ends: Vec::new(), used: (0, 0), is_in_quotes: false }
    }

    /// The record that `line` ends, if any.
    fn split(&mut self, line: &str) -> Option<Vec<&str>> {
        if !self.is_in_quotes {
            self.used = (0, 0);
        }
        self.cells.resize(self.used.0 + line.len() + 2, 0);
        self.ends.resize(self.used.1 + line.len() + 2, 0);
        // To the parser, no input means the end of the file.
        for input in [line.as_bytes(), b"\n"].into_iter().filter(|input| !input.is_empty()) {
            let (result, _, bytes, ends) =
                self.parser.read_record(input, &mut self.cells[self.used.0..], &mut self.ends[self.used.1..]);
            self.used = (self.used.0 + bytes, self.used.1 + ends);
            self.is_in_quotes = result != ReadRecordResult::Record && self.used != (0, 0);
        }
        let cells = str::from_utf8(&self.cells[..self.used.0]).ok().filter(|_| !self.is_in_quotes)?;
        let ends = &self.ends[..self.used.1];
        Some([0].iter().chain(ends).zip(ends).map(|(start, end)| &cells[*start..*end]).collect())
    }
}

fn is_filled(cell: &&&str) -> bool {
    !cell.trim_ascii().is_empty()
}

impl Csv {
    /// The separator is the one that gives the most records of `start` the same number of cells.
    pub fn new(start: &str) -> Self {
        let fit = |separator| {
            let mut splitter = Splitter::new(separator);
            let widths =
                start.lines().filter_map(|line| Some(splitter.split(line)?.len()).filter(|width| *width > 0));
            let widths: Vec<_> = widths.take(SAMPLED_RECORDS).collect();
            let alike = |width: &usize| (widths.iter().filter(|other| *other == width).count(), *width);
            let best = widths.iter().filter(|width| **width > 1).map(alike).max();
            (best.filter(|(count, _)| 2 * count > widths.len()), separator)
        };
        let (best, separator) =
            SEPARATORS.map(fit).into_iter().max_by_key(|(best, _)| *best).unwrap_or_default();
        let splitter = Splitter::new(if best.is_some() { separator } else { b',' });
        Self { splitter, has_columns: best.is_some(), names: Vec::new(), is_padded: false }
    }

    pub fn is_in_quotes(&self) -> bool {
        self.splitter.is_in_quotes
    }

    /// Whether the lines after `line` would be misread if it were left out.
    pub fn depends_on(&self, line: &[u8]) -> bool {
        self.names.is_empty() || self.is_in_quotes() || memchr::memchr_iter(b'"', line).count() % 2 == 1
    }

    /// The outer error ends the file. A title is rejected like a bad row.
    pub fn parse(&mut self, line: &str) -> Result<Result<Option<Values<'_>>, Error>, Error> {
        if self.is_in_quotes() && self.splitter.used.0 > limits::LINE_BYTES {
            return Err(Error::Invalid("a quote is not closed".into()));
        }
        let Some(cells) = self.splitter.split(line).filter(|cells| cells.iter().any(|cell| is_filled(&cell)))
        else {
            return Ok(Ok(None));
        };
        if !self.names.is_empty() {
            return Ok(row(&self.names, &cells, self.is_padded).map(Some));
        }
        if self.has_columns && cells.iter().filter(is_filled).count() == 1 {
            return Ok(Err(Error::Invalid("it stands before the header, so it is taken for a title".into())));
        }
        if cells.iter().any(|cell| {
            Value::of_number(cell).is_some() || time::parse(cell).is_some() || cell.contains('\r')
        }) {
            return Err(Error::Invalid(
                "it is not a header; the first line of CSV must name the fields".into(),
            ));
        }
        self.is_padded =
            cells.iter().skip(1).filter(is_filled).all(|cell| cell.starts_with(' ')) && self.has_columns;
        self.names = cells.iter().map(|cell| cell.trim().to_owned()).collect();
        Ok(Ok(None))
    }
}

fn row<'a>(names: &'a [String], cells: &[&'a str], is_padded: bool) -> Result<Values<'a>, Error> {
    let named = names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
    if cells.len() < named || cells[named..].iter().any(|cell| is_filled(&cell)) {
        return Err(Error::Invalid(format!("it has {} cells, and the header has {named}", cells.len())));
    }
    let cells = cells.iter().map(|cell| if is_padded { cell.trim_ascii() } else { cell });
    let values = names[..named].iter().zip(cells).filter(|(_, cell)| !cell.is_empty());
    Ok(values.map(|(name, cell)| (Cow::from(name), Value::of_cell(cell))).collect())
}
