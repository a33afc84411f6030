//! Reads the slow logs and general logs of MariaDB and MySQL as a stream of statements.
//!
//! The parsers do no I/O: each step is shown the next [`REACH`] bytes, and says how many it has used.

mod boundary;
mod general;
mod slow;
#[cfg(test)]
mod tests;

use std::io::{Cursor, Read};
use std::time::Duration;

use anyhow::{bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use fairgate_scorer::Syntax;
use flate2::read::MultiGzDecoder;

use boundary::{LOOKAHEAD, first_line, is_banner};

pub const MAX_STATEMENT_BYTES: usize = 4 << 20;
const REACH: usize = MAX_STATEMENT_BYTES + 2 * LOOKAHEAD;
/// A file may begin in the middle of an entry, but one that shows none in this many bytes is something else.
const MAX_PREAMBLE_BYTES: usize = 2 * MAX_STATEMENT_BYTES;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const OTHER_MAGICS: [(&[u8], &str); 5] = [
    (b"\xfebin", "a binary log; replay needs a slow log or a general log"),
    (b"\x28\xb5\x2f\xfd", "compressed with zstd; pipe it through zstdcat"),
    (b"\xfd7zX", "compressed with xz; pipe it through xzcat"),
    (b"BZh", "compressed with bzip2; pipe it through bzcat"),
    (b"PK\x03\x04", "a zip archive; pipe it through unzip -p"),
];

#[derive(Debug, Clone, Copy)]
pub struct Statement<'a> {
    /// `None` on a connection that was opened before a general log began.
    pub user: Option<&'a str>,
    pub database: Option<&'a str>,
    pub sql: &'a [u8],
    /// Only a slow log has it.
    pub run: Option<Run>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Run {
    /// Since the Unix epoch.
    pub ended: Duration,
    /// Without the wait for locks.
    pub work: Duration,
    pub rows_examined: u64,
    pub rows_sent: u64,
}

pub enum Event<'a> {
    Statement(Statement<'a>),
    /// An entry without its beginning or its end.
    CutOff,
    TooLong,
}

type Sink<'s> = &'s mut dyn FnMut(Event<'_>) -> anyhow::Result<()>;

#[derive(Clone, Copy)]
enum Format {
    Slow,
    General,
}

/// What a connection said in one file still holds in the next, so rotated logs are given oldest first.
pub struct Reader {
    slow: slow::Parser,
    general: general::Parser,
}

impl Reader {
    pub fn new(syntax: Syntax) -> Self {
        Self { slow: slow::Parser::new(syntax), general: general::Parser::new(syntax) }
    }

    pub fn read(&mut self, source: impl Read, sink: Sink<'_>) -> anyhow::Result<()> {
        let mut source = decoded(source)?;
        let (mut buffer, mut start, mut is_exhausted) = (Vec::with_capacity(2 * REACH), 0, false);
        let (mut format, mut is_log, mut preamble) = (None, false, 0);
        loop {
            if !is_exhausted && buffer.len() - start < REACH {
                buffer.drain(..std::mem::take(&mut start));
                let wanted = 2 * REACH - buffer.len();
                is_exhausted = source.by_ref().take(wanted as u64).read_to_end(&mut buffer)? < wanted;
            }
            let text = &buffer[start..buffer.len().min(start + REACH)];
            let line = first_line(text);
            if line.is_empty() || preamble > MAX_PREAMBLE_BYTES {
                break;
            }
            if is_banner(line) {
                self.slow.interrupt(sink)?;
                (format, is_log) = (None, true);
            } else if format.is_none() {
                format = Format::of(line);
                is_log |= format.is_some();
            }
            if is_log && std::mem::take(&mut preamble) > 0 {
                sink(Event::CutOff)?;
            }
            start += match format {
                Some(Format::Slow) => self.slow.step(text, sink)?,
                Some(Format::General) => self.general.step(text, sink)?,
                None => {
                    preamble += if is_log || line.trim_ascii().is_empty() { 0 } else { line.len() };
                    line.len()
                }
            };
        }
        ensure!(
            preamble == 0,
            "it is neither a slow log nor a general log of MariaDB or MySQL; give the file that \
             slow_query_log_file or general_log_file names, written with log_output=FILE"
        );
        self.slow.interrupt(sink)
    }
}

impl Format {
    fn of(line: &[u8]) -> Option<Self> {
        if slow::begins_entry(line) {
            return Some(Self::Slow);
        }
        general::begins_entry(line).then_some(Self::General)
    }
}

/// Undoes gzip, and the encoding that a byte order mark names. Other bytes stay as the clients sent them.
fn decoded<'a>(mut source: impl Read + 'a) -> anyhow::Result<impl Read + 'a> {
    let mut magic = Vec::new();
    source.by_ref().take(4).read_to_end(&mut magic)?;
    if let Some((_, what)) = OTHER_MAGICS.iter().find(|(known, _)| magic.starts_with(known)) {
        bail!("it is {what}");
    }
    let is_gzip = magic.starts_with(GZIP_MAGIC);
    let source = Cursor::new(magic).chain(source);
    let plain: Box<dyn Read + 'a> =
        if is_gzip { Box::new(MultiGzDecoder::new(source)) } else { Box::new(source) };
    Ok(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(plain))
}

/// A user or a database. No server has a longer name, so a damaged line cannot fill the memory.
fn name(bytes: &[u8]) -> Option<String> {
    (1..=512).contains(&bytes.len()).then(|| String::from_utf8_lossy(bytes).into_owned())
}

fn split_once<'a>(text: &'a [u8], separator: &str) -> Option<(&'a [u8], &'a [u8])> {
    let at = memchr::memmem::find(text, separator.as_bytes())?;
    Some((&text[..at], &text[at + separator.len()..]))
}
