//! The hot path: a statement's cache key, in one pass and with no allocation.
//!
//! The key is a seeded hash of the statement's shape. It is not cryptographic, so give it a seed that clients
//! cannot know, and do not store it: the stable name of a statement is its fingerprint.

use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::shape::{self, Piece};
use crate::{Lexer, Syntax, TokenKind};

const BUFFER_BYTES: usize = 4096;

/// Makes cache keys. Keep one for each thread or connection; scanners with one seed give the same keys.
#[derive(Debug, Clone)]
pub struct Scanner {
    seed: u64,
    buffer: Vec<u8>,
}

/// Begins each piece in the hashed bytes. No word holds such a byte, so words need no length.
#[repr(u8)]
enum Tag {
    Word,
    Symbol,
    Text,
    Literal,
    Count,
    List,
    Rows,
    Hints,
    Digest,
}

impl Scanner {
    pub fn new(seed: u64) -> Self {
        Self { seed, buffer: Vec::new() }
    }

    /// Equal for two statements only if they differ in nothing but comments, white space and literal values.
    ///
    /// What can change a plan stays in the key: literals' types, optimizer hints, column positions, and the
    /// magnitudes of LIMIT, OFFSET and IN lists.
    pub fn key(&mut self, sql: &[u8], syntax: Syntax) -> u128 {
        self.buffer.clear();
        let Syntax { flavor, version, charset, backslash_escapes, ansi_quotes } = syntax;
        let [a, b, c, d] = version.to_le_bytes();
        self.put(&[a, b, c, d, flavor as u8, charset as u8, backslash_escapes.into(), ansi_quotes.into()]);
        let mut lexer = Lexer::new(sql, syntax);
        shape::walk(sql, &mut lexer, |piece| self.piece(sql, piece));
        if lexer.hints() != 0 {
            self.put(&[Tag::Hints as u8]);
            self.put(&lexer.hints().to_le_bytes());
        }
        xxh3_128_with_seed(&self.buffer, self.seed)
    }

    #[inline(always)]
    fn piece(&mut self, sql: &[u8], piece: Piece) {
        match piece {
            Piece::Token(token) => match token.kind {
                TokenKind::Symbol(symbol) => self.put(&[Tag::Symbol as u8, symbol]),
                TokenKind::Word => {
                    self.put(&[Tag::Word as u8]);
                    self.put_span(&sql[token.start..], token.end - token.start);
                }
                _ => {
                    let [a, b, c, d] = ((token.end - token.start) as u32).to_le_bytes();
                    self.put(&[Tag::Text as u8, a, b, c, d]);
                    self.put(token.text(sql));
                }
            },
            Piece::Literal(literal) => self.put(&[Tag::Literal as u8, literal as u8]),
            Piece::Count(count) => self.put(&[Tag::Count as u8, magnitude(count)]),
            Piece::List(list) => self.put(&[Tag::List as u8, list.types, magnitude(list.length)]),
            Piece::Rows { placeholders } => self.put(&[Tag::Rows as u8, placeholders.into()]),
        }
    }

    #[inline(always)]
    fn put(&mut self, bytes: &[u8]) {
        if bytes.len() <= self.buffer.capacity() - self.buffer.len() {
            self.buffer.extend_from_slice(bytes);
        } else {
            self.put_slowly(bytes);
        }
    }

    /// Puts the first `length` of `bytes`. Copying a fixed size and trimming it avoids a call to `memcpy`.
    #[inline(always)]
    fn put_span(&mut self, bytes: &[u8], length: usize) {
        let used = self.buffer.len();
        match bytes.first_chunk::<8>() {
            Some(chunk) if length <= chunk.len() && chunk.len() <= self.buffer.capacity() - used => {
                self.buffer.extend_from_slice(chunk);
                self.buffer.truncate(used + length);
            }
            _ => self.put(&bytes[..length]),
        }
    }

    /// Grows the buffer up to its bound; after that, replaces a full buffer with its digest.
    #[cold]
    fn put_slowly(&mut self, mut bytes: &[u8]) {
        let capacity = (self.buffer.len() + bytes.len()).next_power_of_two().clamp(128, BUFFER_BYTES);
        self.buffer.reserve_exact(capacity - self.buffer.len());
        while let Some((head, tail)) = bytes.split_at_checked(BUFFER_BYTES - self.buffer.len())
            && !tail.is_empty()
        {
            self.buffer.extend_from_slice(head);
            let digest = xxh3_128_with_seed(&self.buffer, self.seed);
            self.buffer.clear();
            self.buffer.push(Tag::Digest as u8);
            self.buffer.extend_from_slice(&digest.to_le_bytes());
            bytes = tail;
        }
        self.buffer.extend_from_slice(bytes);
    }
}

/// The number of bits in `count`, so zero has a bucket of its own.
fn magnitude(count: u64) -> u8 {
    (u64::BITS - count.leading_zeros()) as u8
}
