//! What export and import share: the checked lines of a stream.

use std::io::{BufRead, BufReader, Read};

use crate::kv_transfer::{Line, MAX_LINE_BYTES, Reader};

pub const BUFFER_BYTES: usize = 256 << 10;

pub struct Lines<R> {
    input: BufReader<R>,
    pub reader: Reader,
    /// The line that was read last, with its ending.
    pub text: Vec<u8>,
    /// What it says, unless it is empty.
    pub line: Option<Line>,
}

impl<R: Read> Lines<R> {
    pub fn new(input: R) -> Self {
        let input = BufReader::with_capacity(BUFFER_BYTES, input);
        Self { input, reader: Reader::default(), text: Vec::new(), line: None }
    }

    /// False at the end of a whole export.
    pub fn advance(&mut self) -> anyhow::Result<bool> {
        self.text.clear();
        if (&mut self.input).take(MAX_LINE_BYTES as u64 + 1).read_until(b'\n', &mut self.text)? == 0 {
            self.reader.finish()?;
            return Ok(false);
        }
        self.line = self.reader.read(&self.text)?;
        Ok(true)
    }
}
