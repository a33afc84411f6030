//! Builds an index. Words and their rows lie in flat arrays, since most words of a log come only once.

use std::collections::BTreeMap;
use std::ops::Range;

use arrow::array::AsArray;
use arrow::array::RecordBatch;
use hashbrown::HashTable;
use roaring::RoaringBitmap;
use zstd::bulk::Compressor;

use super::{Block, Directory, ESCAPED, Posting, cut};
use crate::Error;
use crate::rows::folded;
use crate::search::{for_each_word, may_have_escapes};

const BLOCK_WORDS: usize = 512;
const FEW_ROWS: usize = 32;

#[derive(Default)]
pub struct IndexBuilder {
    fields: BTreeMap<String, Words>,
    rows: u32,
}

#[derive(Default)]
struct Words {
    table: HashTable<Entry>,
    /// Where each word is in `letters`.
    words: Vec<Range<u32>>,
    letters: String,
    /// A word's position and a row that has it, in the order of the rows.
    finds: Vec<(u32, u32)>,
    hasher: ahash::RandomState,
}

struct Entry {
    /// A word of under eight bytes is its own key, so that finding it touches nothing else. A longer one's is a hash.
    key: u64,
    position: u32,
    last_row: u32,
}

/// The first eight bytes, in a number that sorts as they do. No word has a zero byte.
fn head(text: &str) -> u64 {
    let bytes = text.as_bytes();
    bytes.first_chunk().map_or_else(
        || (0..).zip(bytes).fold(0, |head, (at, byte)| head | u64::from(*byte) << (56 - 8 * at)),
        |first| u64::from_be_bytes(*first),
    )
}

fn text_at<'a>(letters: &'a str, place: &Range<u32>) -> &'a str {
    &letters[place.start as usize..place.end as usize]
}

impl Words {
    #[inline]
    fn note(&mut self, text: &str, row: u32) {
        let Self { table, words, letters, finds, hasher } = self;
        let is_short = text.len() < size_of::<u64>();
        let key = if is_short { head(text) } else { hasher.hash_one(text) | 1 };
        let is_it = |entry: &Entry| {
            entry.key == key && (is_short || text_at(letters, &words[entry.position as usize]) == text)
        };
        match table.find_mut(hasher.hash_one(key), is_it) {
            Some(entry) if entry.last_row == row => {}
            Some(entry) => {
                entry.last_row = row;
                finds.push((entry.position, row));
            }
            None => {
                let (position, start) = (words.len() as u32, letters.len() as u32);
                table.insert_unique(hasher.hash_one(key), Entry { key, position, last_row: row }, |entry| {
                    hasher.hash_one(entry.key)
                });
                letters.push_str(text);
                words.push(start..letters.len() as u32);
                finds.push((position, row));
            }
        }
    }

    fn write(self, file: &mut File) -> Result<Vec<(String, Range<u64>)>, Error> {
        let Self { words, letters, finds, .. } = self;
        // A counting sort, after which each word's rows end at its entry of `ends`.
        let (mut ends, mut rows, mut next) = (vec![0_u32; words.len()], vec![0; finds.len()], 0);
        finds.iter().for_each(|(position, _)| ends[*position as usize] += 1);
        ends.iter_mut().for_each(|count| next += std::mem::replace(count, next));
        for (position, row) in finds {
            rows[ends[position as usize] as usize] = row;
            ends[position as usize] += 1;
        }
        let entry = |((place, start), end): ((_, &u32), &u32)| {
            (head(text_at(&letters, place)), text_at(&letters, place), *start, *end)
        };
        let mut sorted: Vec<_> = words.iter().zip([0].iter().chain(&ends)).zip(&ends).map(entry).collect();
        sorted.sort_unstable_by_key(|(head, text, ..)| (*head, *text));
        let mut blocks = Vec::new();
        for entries in sorted.chunks(BLOCK_WORDS) {
            let mut block = Block::default();
            for (_, text, start, end) in entries {
                block.words.extend([text, " "]);
                block.rows.push(file.posting(&rows[*start as usize..*end as usize])?);
            }
            blocks.push((entries[0].1.to_owned(), file.put(&postcard::to_vec(&block)?)?));
        }
        Ok(blocks)
    }
}

struct File {
    bytes: Vec<u8>,
    compressor: Compressor<'static>,
}

impl File {
    fn put(&mut self, part: &[u8]) -> Result<Range<u64>, Error> {
        let start = self.bytes.len() as u64;
        self.bytes.extend(self.compressor.compress(part)?);
        Ok(start..self.bytes.len() as u64)
    }

    fn posting(&mut self, rows: &[u32]) -> Result<Posting, Error> {
        Ok(match rows {
            [row] => Posting::One(*row),
            _ if rows.len() <= FEW_ROWS => Posting::Few(
                rows.iter().scan(0, |last, row| Some(row - std::mem::replace(last, *row))).collect(),
            ),
            _ => {
                let mut bitmap =
                    RoaringBitmap::from_sorted_iter(rows.iter().copied()).map_err(Error::storage)?;
                bitmap.optimize();
                let mut bytes = Vec::with_capacity(bitmap.serialized_size());
                bitmap.serialize_into(&mut bytes)?;
                Posting::Many(self.put(&bytes)?)
            }
        })
    }
}

impl IndexBuilder {
    pub fn add(&mut self, batch: &RecordBatch) {
        let mut scratch = String::new();
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let Some(texts) = array.as_string_opt::<i32>() else { continue };
            let words = self.fields.entry(folded(field.name()).into()).or_default();
            for (row, text) in (self.rows..).zip(texts) {
                let text = text.unwrap_or_default();
                for_each_word(text, &mut scratch, |word| words.note(cut(word), row));
                if may_have_escapes(text) {
                    words.note(ESCAPED, row);
                }
            }
        }
        self.rows += batch.num_rows() as u32;
    }

    /// Different ones, field by field. Building takes some 60 bytes for each.
    pub fn words(&self) -> usize {
        self.fields.values().map(|field| field.words.len()).sum()
    }

    /// The file, and where its directory is.
    pub fn finish(self) -> Result<(Vec<u8>, Range<u64>), Error> {
        let mut file = File { bytes: Vec::new(), compressor: Compressor::new(1)? };
        let fields = self.fields.into_iter().map(|(name, words)| Ok((name, words.write(&mut file)?)));
        let directory = fields.collect::<Result<Directory, Error>>()?;
        let place = file.put(&postcard::to_vec(&directory)?)?;
        Ok((file.bytes, place))
    }
}
