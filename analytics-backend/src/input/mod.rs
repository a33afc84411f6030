//! Turns a stream of lines into rows. A bad line costs only itself.

mod apache;
mod csv;
mod json;
mod stamp;

use std::io::{self, BufRead, BufReader, Read};

use csv::Csv;
use encoding_rs_io::DecodeReaderBytesBuilder;
pub use json::members;

use crate::{Error, Rows, RowsBuilder, Time, Value, Values, limits, time};

/// A piece ends after so many lines, even if none of them made a row.
const PIECE_LINES: usize = 16 << 10;
const BUFFER_BYTES: usize = 64 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// One JSON object a line.
    Ndjson,
    /// The combined format of Apache and nginx.
    Apache,
    /// With a header. Commas, semicolons, tabs or bars separate the cells, and an empty one is NULL.
    Csv,
    /// Each line becomes the field `message`.
    Text,
}

/// What one line holds.
struct Line<'a> {
    time: Option<Time>,
    values: Values<'a>,
}

/// The next lines of the input.
pub struct Piece {
    pub rows: Rows,
    pub rejected: Vec<Rejection>,
    /// The rows that had no time of their own, and got that of their arrival.
    pub stamped: u64,
}

#[derive(Debug)]
pub struct Rejection {
    /// From 1.
    pub line: u64,
    pub reason: Error,
}

/// It blocks. An error is the input's own, such as a gzip stream that is cut off, or CSV with no header.
pub struct Reader<'a> {
    input: Box<dyn BufRead + Send + 'a>,
    format: Format,
    /// Made from the start of the input.
    csv: Option<Csv>,
    builder: RowsBuilder,
    lines: u64,
    /// Where the last record began. One of CSV can span lines.
    first_line: u64,
    has_ended: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(input: impl Read + Send + 'a, format: Format, builder: RowsBuilder) -> Self {
        // Bytes that are not UTF-8 pass as they are, so that their line is rejected and not altered.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let input = Box::new(BufReader::with_capacity(BUFFER_BYTES, text));
        Self { input, format, csv: None, builder, lines: 0, first_line: 0, has_ended: false }
    }

    fn read_piece(&mut self) -> io::Result<Piece> {
        if self.format == Format::Csv && self.csv.is_none() {
            let (mut rest, mut start) =
                (std::mem::replace(&mut self.input, Box::new(io::empty())), Vec::new());
            rest.by_ref().take(BUFFER_BYTES as u64).read_to_end(&mut start)?;
            self.csv = Some(Csv::new(&String::from_utf8_lossy(&start)));
            self.input = Box::new(io::Cursor::new(start).chain(rest));
        }
        if self.format == Format::Apache {
            apache::FIELDS.into_iter().for_each(|(name, kind)| self.builder.include(name, kind));
        }
        let (mut line, mut rejected) = (Vec::new(), Vec::new());
        for _ in 0..PIECE_LINES {
            self.has_ended = !self.read_line(&mut line)?;
            if self.has_ended {
                break;
            }
            if let Err(reason) = self.take_line(&line).map_err(|error| self.failure(error))? {
                rejected.push(Rejection { line: self.first_line, reason });
            }
            if self.builder.is_full() {
                break;
            }
        }
        if self.has_ended && self.is_in_quotes() {
            let reason = Error::Invalid("a quote is not closed, so no line from here on is stored".into());
            rejected.push(Rejection { line: self.first_line, reason });
        }
        Ok(Piece {
            rows: self.builder.finish(),
            rejected,
            stamped: std::mem::take(&mut self.builder.stamped),
        })
    }

    fn is_in_quotes(&self) -> bool {
        self.csv.as_ref().is_some_and(Csv::is_in_quotes)
    }

    fn failure(&self, error: Error) -> io::Error {
        io::Error::new(io::ErrorKind::InvalidData, format!("line {}: {error}", self.first_line))
    }

    /// Returns whether there was one. Of one that is too long, it keeps enough to tell.
    fn read_line(&mut self, line: &mut Vec<u8>) -> io::Result<bool> {
        line.clear();
        if self.input.by_ref().take(limits::LINE_BYTES as u64 + 1).read_until(b'\n', line)? == 0 {
            return Ok(false);
        }
        if line.pop_if(|last| *last == b'\n').is_none() && line.len() > limits::LINE_BYTES {
            self.input.skip_until(b'\n')?;
        }
        self.lines += 1;
        if !self.is_in_quotes() {
            self.first_line = self.lines;
        }
        Ok(true)
    }

    /// The outer error ends the input.
    fn take_line(&mut self, line: &[u8]) -> Result<Result<(), Error>, Error> {
        let text = limits::check("the length of the line", line.len(), limits::LINE_BYTES)
            .and_then(|()| str::from_utf8(line).map_err(|_| Error::Invalid("it is not UTF-8".into())));
        let text = match text {
            // Files that were joined each bring their byte order mark.
            Ok(text) => text.trim_start_matches('\u{feff}').trim_end_matches('\r'),
            // Without this line, the next ones could be taken for something else.
            Err(error) if self.csv.as_ref().is_some_and(|csv| csv.depends_on(line)) => return Err(error),
            Err(error) => return Ok(Err(error)),
        };
        let builder = &mut self.builder;
        Ok(match (&mut self.csv, self.format) {
            (Some(csv), _) => csv
                .parse(text)?
                .and_then(|row| row.map_or(Ok(()), |values| builder.push_dated(values, true, &time::parse))),
            _ if text.trim_ascii().is_empty() => Ok(()),
            (_, Format::Ndjson) => builder.push_json(text),
            (_, Format::Apache) => apache::parse(text.trim_ascii())
                .and_then(|mut line| builder.push(line.time, &mut line.values)),
            _ => builder.push(None, &mut [("message".into(), Value::Text(text.into()))]),
        })
    }
}

impl RowsBuilder {
    /// Adds a JSON object as a row.
    pub fn push_json(&mut self, text: &str) -> Result<(), Error> {
        self.push_dated(json::parse(text)?, false, &time::parse)
    }

    /// Takes the row's time from among its values, by `read`.
    pub(crate) fn push_dated(
        &mut self,
        values: Values<'_>,
        is_strict: bool,
        read: &dyn Fn(&str) -> Option<Time>,
    ) -> Result<(), Error> {
        let mut line = stamp::with_time(values, is_strict, self.time_name.as_deref(), read)?;
        self.push(line.time, &mut line.values)
    }
}

impl Iterator for Reader<'_> {
    type Item = io::Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.has_ended).then(|| self.read_piece().inspect_err(|_| self.has_ended = true))
    }
}
