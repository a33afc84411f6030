//! Splits the file of a LOAD DATA into rows and cells as MySQL does, in whatever pieces it comes.

use crate::{Error, limits};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// `None` is NULL.
pub type Cells = Vec<Option<Vec<u8>>>;

#[derive(Debug, Clone)]
pub struct Layout {
    pub separator: Vec<u8>,
    pub line_end: Vec<u8>,
    pub quote: Option<u8>,
    pub escape: Option<u8>,
}

pub struct Splitter {
    layout: Layout,
    /// The start of a row that has not ended.
    pending: Vec<u8>,
    /// It is not tried again before it is this long, so that a row in many pieces is not read for each.
    next_try: usize,
    is_at_start: bool,
}

impl Layout {
    /// The length of the line end that `rest` starts with. A file from Windows needs no other LINES clause.
    fn line_end_in(&self, rest: &[u8]) -> Option<usize> {
        let own = rest.starts_with(&self.line_end).then_some(self.line_end.len());
        own.or((self.line_end == b"\n" && rest.starts_with(b"\r\n")).then_some(2))
    }

    /// The first row of `rest` and what follows it. `None` if it may go on in what is yet to come.
    fn row<'a>(&self, mut rest: &'a [u8], is_last: bool) -> Option<(Result<Cells, Error>, &'a [u8])> {
        let mut cells = Vec::new();
        loop {
            let mut is_quoted = self.quote.is_some() && rest.first() == self.quote.as_ref();
            let (start, was_quoted, mut cell) = (rest, is_quoted, Vec::new());
            rest = &rest[usize::from(is_quoted)..];
            let is_over = |rest: &[u8]| {
                rest.is_empty() || rest.starts_with(&self.separator) || self.line_end_in(rest).is_some()
            };
            while !rest.is_empty() && (is_quoted || !is_over(rest)) {
                let (byte, next) = (Some(rest[0]), rest.get(1).copied());
                let width = match next {
                    _ if is_quoted && byte == self.quote && next != self.quote && is_over(&rest[1..]) => {
                        is_quoted = false;
                        1
                    }
                    Some(next)
                        if is_quoted && byte == self.quote && Some(next) == self.quote
                            || byte == self.escape && self.escape != self.quote =>
                    {
                        cell.push(
                            b"0bnrtZ"
                                .iter()
                                .position(|code| *code == next)
                                .map_or(next, |at| b"\0\x08\n\r\t\x1a"[at]),
                        );
                        2
                    }
                    _ => {
                        cell.push(rest[0]);
                        1
                    }
                };
                rest = &rest[width..];
            }
            let raw = &start[..start.len() - rest.len()];
            let is_null = !was_quoted
                && (self.escape.is_some_and(|escape| raw == [escape, b'N'])
                    || self.quote.is_some() && raw == b"NULL");
            cells.push((!is_null).then_some(cell));
            match self.line_end_in(rest) {
                Some(length) => return Some((Ok(cells), &rest[length..])),
                None if rest.is_empty() && is_quoted => {
                    return is_last.then(|| {
                        (
                            Err(Error::Invalid(
                                "a quote is not closed, so no line from here on is stored".into(),
                            )),
                            rest,
                        )
                    });
                }
                None if rest.is_empty() => return is_last.then_some((Ok(cells), rest)),
                None => rest = &rest[self.separator.len()..],
            }
        }
    }
}

impl Splitter {
    pub fn new(layout: Layout) -> Self {
        Self { layout, pending: Vec::new(), next_try: BYTE_ORDER_MARK.len(), is_at_start: true }
    }

    pub fn feed(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        mut take: impl FnMut(Result<Cells, Error>),
    ) -> Result<(), Error> {
        self.pending.extend_from_slice(bytes);
        if self.pending.len() < self.next_try && !is_last {
            return Ok(());
        }
        let mut rest = &self.pending[..];
        if std::mem::take(&mut self.is_at_start) {
            rest = rest.strip_prefix(BYTE_ORDER_MARK).unwrap_or(rest);
        }
        while !rest.is_empty()
            && let Some((row, after)) = self.layout.row(rest, is_last)
        {
            take(row);
            rest = after;
        }
        self.pending.drain(..self.pending.len() - rest.len());
        self.next_try = 2 * self.pending.len();
        limits::check("the length of a line", self.pending.len(), limits::LINE_BYTES)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    fn rows(file: &[u8], piece: usize) -> Vec<Option<Cells>> {
        let layout =
            Layout { separator: b",".into(), line_end: b"\n".into(), quote: Some(b'"'), escape: Some(b'\\') };
        let (mut splitter, mut rows) = (Splitter::new(layout), Vec::new());
        file.chunks(piece).for_each(|piece| splitter.feed(piece, false, |row| rows.push(row.ok())).unwrap());
        splitter.feed(&[], true, |row| rows.push(row.ok())).unwrap();
        rows
    }

    #[test]
    fn quotes_escapes_and_nulls_are_read() {
        let text = |text: &str| Some(text.as_bytes().to_vec());
        let expected = [vec![text("a,\"b\"\n"), None, text("\t")], vec![None, text("NULL"), text("")]];
        assert_eq!(rows(b"\xef\xbb\xbf\"a,\"\"b\"\"\n\",\\N,\\t\r\nNULL,\"NULL\",", 99), expected.map(Some));
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn the_rows_do_not_depend_on_the_pieces(file in "[a,\"\\\\\r\nN]{0,30}", piece in 1..5_usize) {
            prop_assert_eq!(rows(file.as_bytes(), piece), rows(file.as_bytes(), 99));
        }
    }
}
