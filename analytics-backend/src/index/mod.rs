//! A segment's inverted index: for each text field, the rows that have each word.
//!
//! The file is a sequence of parts, each in zstd: roaring bitmaps and, in postcard, blocks of a
//! field's words in order, and last a directory of the blocks. So a look-up reads one block and one bitmap.

mod build;
mod lookup;

use std::collections::BTreeMap;
use std::ops::Range;

pub use build::IndexBuilder;
pub use lookup::{Hits, Index, Lookup, Unpacked};
use serde::{Deserialize, Serialize};

/// A longer word is cut to this many bytes or just over, and its rows are then looked at.
const WORD_BYTES: usize = 64;

/// Stands for rows of JSON with escapes, whose words are not those of their text as it is stored.
const ESCAPED: &str = "";

/// By folded name: the first word and the place of each block.
type Directory = BTreeMap<String, Vec<(String, Range<u64>)>>;

/// Words and rows lie apart, which compresses better.
#[derive(Default, Serialize, Deserialize)]
pub struct Block {
    /// Each ends with a space.
    words: String,
    rows: Vec<Posting>,
}

#[derive(Serialize, Deserialize)]
enum Posting {
    One(u32),
    /// Each as its distance from the one before.
    Few(Vec<u32>),
    /// Where its bitmap is.
    Many(Range<u64>),
}

fn cut(word: &str) -> &str {
    &word[..word.ceil_char_boundary(WORD_BYTES)]
}
