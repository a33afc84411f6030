//! Which rows an index knows for a word.

use std::ops::Range;
use std::sync::Arc;

use roaring::RoaringBitmap;

use super::{Block, Directory, ESCAPED, Posting, WORD_BYTES, cut};
use crate::Error;
use crate::rows::folded;
use crate::search::Pattern;
use crate::segment::{Object, Segment, Storage};

/// A hint that leaves more than one row in so many costs more than it saves.
const SELECTIVE: u64 = 8;

pub struct Index {
    object: Object,
    directory: Directory,
}

pub struct Lookup<'a> {
    index: &'a Index,
    segment: &'a Segment,
    storage: &'a Storage,
}

/// A part of an index, in the cache.
#[derive(Clone)]
pub enum Unpacked {
    Block(Arc<Block>),
    Rows(Arc<RoaringBitmap>),
}

/// The rows that match, and those that may.
pub struct Hits {
    pub sure: Arc<RoaringBitmap>,
    pub doubtful: Arc<RoaringBitmap>,
}

/// Bitmaps to be joined. A lone one is not copied.
#[derive(Default)]
struct Union {
    few: Vec<u32>,
    many: Vec<Arc<RoaringBitmap>>,
}

impl Union {
    fn finish(mut self) -> Arc<RoaringBitmap> {
        if self.few.is_empty() && self.many.len() == 1 {
            return self.many.remove(0);
        }
        self.few.sort_unstable();
        let few: RoaringBitmap = self.few.into_iter().collect();
        self.many.iter().fold(few, |all, rows| all | &**rows).into()
    }
}

impl Hits {
    fn possible(self) -> Arc<RoaringBitmap> {
        if self.doubtful.is_empty() { self.sure } else { (&*self.sure | &*self.doubtful).into() }
    }
}

async fn unpack(object: &Object, place: Range<u64>) -> Result<Vec<u8>, Error> {
    let packed = object.read(place).await?;
    let size = zstd::zstd_safe::get_frame_content_size(&packed).ok().flatten();
    Ok(zstd::bulk::decompress(&packed, size.unwrap_or(0) as usize)?)
}

impl Index {
    pub async fn open(object: Object, directory: Range<u64>) -> Result<Self, Error> {
        Ok(Self { directory: postcard::from_bytes(&unpack(&object, directory).await?)?, object })
    }

    /// About what it takes in memory.
    pub fn weight(&self) -> usize {
        self.directory.values().flatten().map(|entry| size_of_val(entry) + entry.0.len()).sum()
    }

    pub fn lookup<'a>(&'a self, segment: &'a Segment, storage: &'a Storage) -> Lookup<'a> {
        Lookup { index: self, segment, storage }
    }
}

impl Lookup<'_> {
    pub async fn phrase(&self, field: &str, words: &[Pattern]) -> Result<Hits, Error> {
        match words {
            [word] => self.word(field, word).await,
            _ => Ok(Hits { sure: Arc::default(), doubtful: self.with_all(field, words).await? }),
        }
    }

    /// The rows whose text, as it is stored, may have all these words. `None` unless they are few.
    pub async fn candidates(
        &self,
        field: &str,
        words: &[Pattern],
    ) -> Result<Option<Arc<RoaringBitmap>>, Error> {
        let escaped = self.word(field, &Pattern::new(ESCAPED)).await?.sure;
        let rows = Hits { sure: self.with_all(field, words).await?, doubtful: escaped }.possible();
        Ok((rows.len() * SELECTIVE <= self.segment.rows.into()).then_some(rows))
    }

    async fn with_all(&self, field: &str, words: &[Pattern]) -> Result<Arc<RoaringBitmap>, Error> {
        let mut rows = None::<Arc<RoaringBitmap>>;
        for word in words {
            if rows.as_ref().is_none_or(|rows| !rows.is_empty()) {
                let more = self.word(field, word).await?.possible();
                rows = Some(rows.map_or_else(|| more.clone(), |rows| (&*rows & &*more).into()));
            }
        }
        Ok(rows.unwrap_or_default())
    }

    async fn part(&self, place: &Range<u64>, is_block: bool) -> Result<Unpacked, Error> {
        // A cache hit never waits, and a wildcard can meet thousands.
        tokio::task::consume_budget().await;
        let load = Box::pin(async {
            let bytes = unpack(&self.index.object, place.clone()).await?;
            Ok(if is_block {
                let block: Block = postcard::from_bytes(&bytes)?;
                let size = 2 * bytes.len() + size_of_val(&block.rows[..]);
                (Unpacked::Block(block.into()), size)
            } else {
                (Unpacked::Rows(RoaringBitmap::deserialize_from(&*bytes)?.into()), bytes.len())
            })
        });
        self.storage.index_parts.get_or(&(self.segment.path.clone(), place.start), load).await
    }

    async fn word(&self, field: &str, pattern: &Pattern) -> Result<Hits, Error> {
        let blocks = self.index.directory.get(&*folded(field)).map_or(&[][..], Vec::as_slice);
        let start = cut(&pattern.start);
        let is_near = |word: &str| if pattern.is_plain() { word == start } else { word.starts_with(start) };
        let first = blocks.partition_point(|(word, _)| **word <= *start).saturating_sub(1);
        let end = blocks.partition_point(|(word, _)| **word <= *start || is_near(word));
        let (mut sure, mut doubtful) = (Union::default(), Union::default());
        for (_, place) in &blocks[first..end] {
            let Unpacked::Block(block) = self.part(place, true).await? else { continue };
            for (word, posting) in block.words.split(' ').zip(&block.rows) {
                let union = match word.len() {
                    _ if !is_near(word) => continue,
                    WORD_BYTES.. => &mut doubtful,
                    _ if pattern.matches(word) => &mut sure,
                    _ => continue,
                };
                match posting {
                    Posting::One(row) => union.few.push(*row),
                    Posting::Few(steps) => union.few.extend(steps.iter().scan(0, |row, step| {
                        *row += step;
                        Some(*row)
                    })),
                    Posting::Many(place) => {
                        if let Unpacked::Rows(rows) = self.part(place, false).await? {
                            union.many.push(rows);
                        }
                    }
                }
            }
        }
        Ok(Hits { sure: sure.finish(), doubtful: doubtful.finish() })
    }
}
