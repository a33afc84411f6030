//! The words of one command, as slices of the bytes that arrived.

use std::ops::{Index, Range};

use bytes::Bytes;
use fairgate_kvdb::parse_integer;

use super::fault::{Fault, NOT_AN_INTEGER, SYNTAX};

/// The command's name is at 0.
#[derive(Debug, Clone, Default)]
pub struct Arguments {
    pub(super) frame: Bytes,
    pub(super) spans: Vec<Range<u32>>,
}

impl Arguments {
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// How many bytes the command took on the wire.
    pub fn size(&self) -> usize {
        self.frame.len()
    }

    /// A copy that does not keep the connection's input buffer alive.
    pub fn detached(&self) -> Self {
        Self { frame: Bytes::copy_from_slice(&self.frame), spans: self.spans.clone() }
    }

    fn span(&self, at: usize) -> Range<usize> {
        self.spans[at].start as usize..self.spans[at].end as usize
    }

    pub fn shared(&self, at: usize) -> Bytes {
        self.frame.slice(self.span(at))
    }

    pub fn shared_from(&self, first: usize) -> impl Iterator<Item = Bytes> {
        (first..self.len()).map(|at| self.shared(at))
    }

    pub fn from(&self, first: usize) -> impl Iterator<Item = &[u8]> {
        (first..self.len()).map(|at| &self[at])
    }

    /// `None` if one is left over.
    pub fn pairs(&self, first: usize) -> Option<Vec<(Bytes, Bytes)>> {
        let pairs = (first..self.len()).step_by(2).map(|at| (self.shared(at), self.shared(at + 1)));
        (self.len() - first).is_multiple_of(2).then(|| pairs.collect())
    }

    /// Whether there is such an argument, and it is this keyword.
    pub fn is(&self, at: usize, keyword: &str) -> bool {
        at < self.len() && self[at].eq_ignore_ascii_case(keyword.as_bytes())
    }

    /// An option's value, which must be there.
    pub fn value(&self, at: usize) -> Result<&[u8], Fault> {
        if at < self.len() { Ok(&self[at]) } else { Err(SYNTAX) }
    }

    pub fn integer(&self, at: usize) -> Result<i64, Fault> {
        parse_integer(self.value(at)?).ok_or(NOT_AN_INTEGER)
    }

    /// The command's name, as errors spell it.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(&self[0]).to_ascii_lowercase()
    }
}

impl Index<usize> for Arguments {
    type Output = [u8];

    fn index(&self, at: usize) -> &[u8] {
        &self.frame[self.span(at)]
    }
}
