//! Turns a stream of lines into rows. A bad line costs only itself.

mod apache;
mod json;

use std::borrow::Cow;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::{Error, Rows, RowsBuilder, Time, Value, limits};

/// A piece ends after so many lines, even if none of them made a row.
const PIECE_LINES: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// One JSON object a line.
    Ndjson,
    /// The combined format of Apache and nginx.
    Apache,
    /// Each line becomes the field `message`.
    Text,
}

/// What one line holds.
#[derive(Default)]
struct Line<'a> {
    time: Option<Time>,
    values: Vec<(Cow<'a, str>, Value<'a>)>,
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

/// It blocks. An error is the input's own, such as a gzip stream that is cut off.
pub struct Reader<'a> {
    input: Box<dyn BufRead + Send + 'a>,
    format: Format,
    builder: RowsBuilder,
    clock: Box<dyn Fn() -> Time + Send + 'a>,
    lines: u64,
    has_ended: bool,
}

impl<'a> Reader<'a> {
    pub(crate) fn new(
        input: impl Read + Send + 'a,
        format: Format,
        builder: RowsBuilder,
        clock: impl Fn() -> Time + Send + 'a,
    ) -> Self {
        // Bytes that are not UTF-8 pass as they are, so that their line is rejected and not altered.
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input);
        let input = Box::new(BufReader::with_capacity(64 << 10, text));
        Self { input, format, builder, clock: Box::new(clock), lines: 0, has_ended: false }
    }

    fn read_piece(&mut self) -> io::Result<Piece> {
        let (mut line, mut rejected, mut stamped) = (Vec::new(), Vec::new(), 0);
        for _ in 0..PIECE_LINES {
            line.clear();
            self.has_ended =
                self.input.by_ref().take(limits::LINE_BYTES as u64 + 1).read_until(b'\n', &mut line)? == 0;
            if self.has_ended {
                break;
            }
            self.lines += 1;
            if line.pop_if(|last| *last == b'\n').is_none() && line.len() > limits::LINE_BYTES {
                self.input.skip_until(b'\n')?;
            }
            match self.take_line(&line) {
                Ok(is_stamped) => stamped += u64::from(is_stamped),
                Err(reason) => rejected.push(Rejection { line: self.lines, reason }),
            }
            if self.builder.is_full() {
                break;
            }
        }
        Ok(Piece { rows: self.builder.finish(), rejected, stamped })
    }

    /// Returns whether it made a row that had no time.
    fn take_line(&mut self, line: &[u8]) -> Result<bool, Error> {
        limits::check("the length of the line", line.len(), limits::LINE_BYTES)?;
        let text = str::from_utf8(line).map_err(|_| Error::Invalid("it is not UTF-8".into()))?;
        // Files that were joined each bring their byte order mark.
        let text = text.trim_start_matches('\u{feff}').trim_end_matches('\r');
        let Line { time, values } = match self.format {
            _ if text.trim_ascii().is_empty() => return Ok(false),
            Format::Ndjson => json::parse(text)?,
            Format::Apache => apache::parse(text.trim_ascii())?,
            Format::Text => Line { time: None, values: vec![("message".into(), Value::Text(text.into()))] },
        };
        self.builder.push(time.unwrap_or_else(&self.clock), &values)?;
        Ok(time.is_none())
    }
}

impl Iterator for Reader<'_> {
    type Item = io::Result<Piece>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.has_ended).then(|| self.read_piece().inspect_err(|_| self.has_ended = true))
    }
}
