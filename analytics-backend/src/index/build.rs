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
    hasher: ahash::RandomState,
    /// Positions in `words`.
    table: HashTable<u32>,
    words: Vec<Word>,
    letters: String,
    /// A word's position and a row that has it, in the order of the rows.
    finds: Vec<(u32, u32)>,
}

struct Word {
    letters: Range<u32>,
    last_row: u32,
    rows: u32,
}

impl Word {
    fn text<'a>(&self, letters: &'a str) -> &'a str {
        &letters[self.letters.start as usize..self.letters.end as usize]
    }
}

impl Words {
    fn note(&mut self, text: &str, row: u32) {
        let Self { hasher, table, words, letters, finds } = self;
        let text_of = |position: &u32| words[*position as usize].text(letters);
        let entry = table.entry(
            hasher.hash_one(text),
            |other| text_of(other) == text,
            |other| hasher.hash_one(text_of(other)),
        );
        let position = *entry.or_insert(words.len() as u32).get();
        if position as usize == words.len() {
            let start = letters.len() as u32;
            letters.push_str(text);
            words.push(Word { letters: start..letters.len() as u32, last_row: u32::MAX, rows: 0 });
        }
        let word = &mut words[position as usize];
        if std::mem::replace(&mut word.last_row, row) != row {
            word.rows += 1;
            finds.push((position, row));
        }
    }

    fn write(self, file: &mut File) -> Result<Vec<(String, Range<u64>)>, Error> {
        let Self { words, letters, finds, .. } = self;
        // A counting sort, after which each word's rows end at its entry of `ends`.
        let starts = words.iter().scan(0, |next, word| Some(std::mem::replace(next, *next + word.rows)));
        let (mut ends, mut rows): (Vec<u32>, _) = (starts.collect(), vec![0; finds.len()]);
        for (position, row) in finds {
            rows[ends[position as usize] as usize] = row;
            ends[position as usize] += 1;
        }
        let mut sorted: Vec<_> =
            words.iter().zip(ends).map(|(word, end)| (word.text(&letters), end - word.rows, end)).collect();
        sorted.sort_unstable_by_key(|(text, ..)| *text);
        let mut blocks = Vec::new();
        for entries in sorted.chunks(BLOCK_WORDS) {
            let mut block = Block::default();
            for (text, start, end) in entries {
                block.words.extend([text, " "]);
                block.rows.push(file.posting(&rows[*start as usize..*end as usize])?);
            }
            blocks.push((entries[0].0.to_owned(), file.put(&postcard::to_stdvec(&block)?)?));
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
        let place = file.put(&postcard::to_stdvec(&directory)?)?;
        Ok((file.bytes, place))
    }
}
