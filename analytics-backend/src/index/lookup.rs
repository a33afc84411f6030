//! What an index knows of a search.

use std::ops::Range;

use roaring::RoaringBitmap;

use super::{Block, Directory, Posting, WORD_BYTES, cut};
use crate::rows::folded;
use crate::search::{Pattern, Search, Test};
use crate::segment::Object;
use crate::{Error, Fields, Kind};

pub struct Index {
    object: Object,
    directory: Directory,
    rows: u32,
}

/// The rows that a search finds are between the two.
#[derive(Default)]
pub struct Hits {
    pub sure: RoaringBitmap,
    pub possible: RoaringBitmap,
}

impl Hits {
    fn and(self, other: Self) -> Self {
        Self { sure: self.sure & other.sure, possible: self.possible & other.possible }
    }

    fn or(self, other: Self) -> Self {
        Self { sure: self.sure | other.sure, possible: self.possible | other.possible }
    }

    fn unsure(possible: RoaringBitmap) -> Self {
        Self { sure: RoaringBitmap::new(), possible }
    }
}

async fn unpack(object: &Object, place: Range<u64>) -> Result<Vec<u8>, Error> {
    // A cache hit never waits, and a wildcard can meet thousands.
    tokio::task::consume_budget().await;
    Ok(zstd::decode_all(&*object.read(place).await?)?)
}

impl Index {
    pub async fn open(object: Object, directory: Range<u64>, rows: u32) -> Result<Self, Error> {
        Ok(Self { directory: postcard::from_bytes(&unpack(&object, directory).await?)?, object, rows })
    }

    /// About what it takes in memory.
    pub fn weight(&self) -> usize {
        self.directory.values().flatten().map(|entry| size_of_val(entry) + entry.0.len()).sum()
    }

    fn every_row(&self) -> RoaringBitmap {
        let mut rows = RoaringBitmap::new();
        rows.insert_range(0..self.rows);
        rows
    }

    /// `fields` are the segment's.
    pub async fn hits(&self, search: &Search, fields: &Fields) -> Result<Hits, Error> {
        let mut hits = Hits::default();
        match search {
            Search::All(parts) => {
                hits = Hits { sure: self.every_row(), possible: self.every_row() };
                for part in parts {
                    if !hits.possible.is_empty() {
                        hits = hits.and(Box::pin(self.hits(part, fields)).await?);
                    }
                }
            }
            Search::Any(parts) => {
                for part in parts {
                    hits = hits.or(Box::pin(self.hits(part, fields)).await?);
                }
            }
            Search::Not(part) => {
                let Hits { sure, possible } = Box::pin(self.hits(part, fields)).await?;
                hits = Hits { sure: self.every_row() - possible, possible: self.every_row() - sure };
            }
            Search::Test(target, test) => {
                // A nested value may be spelt otherwise than in the JSON around it, as 1.50 is.
                let is_whole = target.as_ref().is_none_or(|target| target.path.is_empty());
                for field in fields.iter().filter(|field| search.reads(field)) {
                    hits = hits.or(match (test, field.kind) {
                        (Test::Words(patterns), Kind::Text) if is_whole => {
                            self.phrase(&field.name, patterns).await?
                        }
                        (_, kind) if kind != Kind::Text && test.needs_text() => Hits::default(),
                        _ => Hits::unsure(self.every_row()),
                    });
                }
            }
        }
        Ok(hits)
    }

    async fn phrase(&self, field: &str, patterns: &[Pattern]) -> Result<Hits, Error> {
        let blocks = self.directory.get(&*folded(field)).map_or(&[][..], Vec::as_slice);
        if let [pattern] = patterns {
            return self.word(blocks, pattern).await;
        }
        let mut possible = self.every_row();
        for pattern in patterns {
            if !possible.is_empty() {
                possible &= self.word(blocks, pattern).await?.possible;
            }
        }
        Ok(Hits::unsure(possible))
    }

    async fn word(&self, blocks: &[(String, Range<u64>)], pattern: &Pattern) -> Result<Hits, Error> {
        let start = cut(&pattern.start);
        let is_near = |word: &str| if pattern.is_plain() { word == start } else { word.starts_with(start) };
        let first = blocks.partition_point(|(word, _)| **word <= *start).saturating_sub(1);
        let end = blocks.partition_point(|(word, _)| **word <= *start || is_near(word));
        let (mut sure, mut doubtful) = (RoaringBitmap::new(), RoaringBitmap::new());
        for (_, place) in &blocks[first..end] {
            let block: Block = postcard::from_bytes(&unpack(&self.object, place.clone()).await?)?;
            for (word, posting) in block.words.split(' ').zip(block.rows).filter(|(word, _)| is_near(word)) {
                let rows = match word.len() {
                    WORD_BYTES.. => &mut doubtful,
                    _ if pattern.matches(word) => &mut sure,
                    _ => continue,
                };
                match posting {
                    Posting::One(row) => _ = rows.insert(row),
                    Posting::Few(steps) => rows.extend(steps.into_iter().scan(0, |row, step| {
                        *row += step;
                        Some(*row)
                    })),
                    Posting::Many(place) => {
                        *rows |= RoaringBitmap::deserialize_from(&*unpack(&self.object, place).await?)?
                    }
                }
            }
        }
        Ok(Hits { possible: doubtful | &sure, sure })
    }
}
