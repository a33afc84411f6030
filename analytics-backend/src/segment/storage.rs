//! Reads and writes segments' files, and keeps the caches in front. A path is never used again, so no entry goes stale.

use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

use super::disk_cache::DiskCache;
use super::places::{Place, Places};
use super::{Checksums, INDEX_FILE, Opened, ROWS_FILE, Segment};
use crate::cache::{Cache, CacheUse};
use crate::index::Unpacked;
use crate::scan::Column;
use crate::{Error, Options};

pub struct Storage {
    places: Places,
    disk: Arc<DiskCache>,
    opened: Cache<Arc<str>, Arc<Opened>>,
    /// By segment, and by where the part starts in its index.
    pub index_parts: Cache<(Arc<str>, u64), Unpacked>,
    /// By segment, group and column.
    pub columns: Cache<(Arc<str>, usize, usize), Column>,
}

/// One file.
#[derive(Clone)]
pub struct Object {
    place: Place,
    disk: Arc<DiskCache>,
    checksums: Checksums,
}

impl Storage {
    pub fn open(folder: &Path, options: &Options) -> Result<Self, Error> {
        let places = Places::new(folder.join("segments"), options.s3.clone())?;
        for location in [&options.storage, &options.cold_storage].into_iter().flatten() {
            places.find(&format!("{location}/x"))?;
        }
        Ok(Self {
            places,
            disk: DiskCache::open(folder.join("cache"), options.disk_cache_bytes)?.into(),
            opened: Cache::new("metadata", options.cache_bytes / 16),
            index_parts: Cache::new("index", options.cache_bytes / 8),
            columns: Cache::new("data", options.cache_bytes / 16 * 11),
        })
    }

    pub fn caches(&self) -> [CacheUse; 4] {
        [self.opened.usage(), self.index_parts.usage(), self.columns.usage(), self.disk.usage()]
    }

    fn files(&self, path: &str) -> Result<[Place; 2], Error> {
        let [rows, index] =
            [ROWS_FILE, INDEX_FILE].map(|ending| self.places.find(&format!("{path}.{ending}")));
        Ok([rows?, index?])
    }

    fn objects(&self, segment: &Segment) -> Result<[Object; 2], Error> {
        let ([rows, index], [of_rows, of_index]) = (self.files(&segment.path)?, segment.files.clone());
        let object = |place, checksums| Object { place, disk: self.disk.clone(), checksums };
        Ok([object(rows, of_rows), object(index, of_index)])
    }

    /// Returns once both files are durable.
    pub async fn put(&self, path: &str, [rows, index]: [Bytes; 2]) -> Result<(), Error> {
        let [rows_file, index_file] = self.files(path)?;
        tokio::try_join!(rows_file.put(rows), index_file.put(index)).map(drop)
    }

    /// Both files whole, past the caches.
    pub async fn contents(&self, segment: &Segment) -> Result<[Bytes; 2], Error> {
        let [rows, index] = self.objects(segment)?;
        Ok([rows.fetch(0..rows.checksums.bytes).await?, index.fetch(0..index.checksums.bytes).await?])
    }

    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        self.opened.forget(&path.into());
        for file in self.files(path)? {
            file.delete().await?;
        }
        Ok(())
    }

    pub async fn segment(&self, segment: &Segment) -> Result<Arc<Opened>, Error> {
        let open = async {
            let opened = Opened::new(segment, self.objects(segment)?).await?;
            let bytes = opened.weight();
            Ok((Arc::new(opened), bytes))
        };
        self.opened.get_or(&segment.path, Box::pin(open)).await
    }
}

impl Object {
    /// For whole blocks.
    async fn fetch(&self, blocks: Range<u64>) -> Result<Bytes, Error> {
        let bytes = self.place.read(blocks.clone()).await?;
        if self.holds(&blocks, &bytes) {
            Ok(bytes)
        } else {
            Err(Error::storage(format!("{} is damaged", self.place.name)))
        }
    }

    fn holds(&self, blocks: &Range<u64>, bytes: &[u8]) -> bool {
        bytes.len() as u64 == blocks.end - blocks.start && self.checksums.hold(blocks.start, bytes)
    }

    pub async fn read(&self, wanted: Range<u64>) -> Result<Bytes, Error> {
        let blocks = self.checksums.around(&wanted);
        let bytes = if self.place.is_remote() {
            self.read_through_disk(&blocks).await?
        } else {
            self.fetch(blocks.clone()).await?
        };
        Ok(bytes.slice((wanted.start - blocks.start) as usize..(wanted.end - blocks.start) as usize))
    }

    async fn read_through_disk(&self, blocks: &Range<u64>) -> Result<Bytes, Error> {
        let mut all = Vec::new();
        for page in DiskCache::pages(blocks, self.checksums.bytes) {
            let (key, wanted) = (
                (self.place.name.clone(), page.start),
                blocks.start.max(page.start)..blocks.end.min(page.end),
            );
            let within = (wanted.start - page.start) as usize..(wanted.end - page.start) as usize;
            match self.disk.read(&key, within.clone()).await.filter(|bytes| self.holds(&wanted, bytes)) {
                Some(bytes) => all.extend(bytes),
                None => {
                    let bytes = self.fetch(page).await?;
                    all.extend_from_slice(&bytes[within]);
                    self.disk.keep(key, bytes).await;
                }
            }
        }
        Ok(all.into())
    }
}
