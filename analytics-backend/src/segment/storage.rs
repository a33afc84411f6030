//! Where segments' files lie, and the caches in front. A path is never used again, so no entry goes stale.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::{ObjectStore, ObjectStoreExt};
use quick_cache::Weighter;
use quick_cache::sync::Cache;

use super::{Checksums, INDEX_FILE, Opened, ROWS_FILE, Segment};
use crate::Error;

/// What an entry of a cache takes beside its content.
const ENTRY_BYTES: usize = 256;

type Place = (Arc<Path>, Range<u64>);

pub struct Storage {
    folder: PathBuf,
    files: Arc<Files>,
    opened: Cache<String, Arc<Opened>, BySize>,
}

struct Files {
    objects: Box<dyn ObjectStore>,
    recent: Cache<Place, Bytes, BySize>,
}

/// One file.
#[derive(Clone)]
pub struct Object {
    files: Arc<Files>,
    path: Arc<Path>,
    checksums: Checksums,
}

#[derive(Clone)]
struct BySize;

impl Weighter<Place, Bytes> for BySize {
    fn weight(&self, _: &Place, bytes: &Bytes) -> u64 {
        (ENTRY_BYTES + bytes.len()) as u64
    }
}

impl Weighter<String, Arc<Opened>> for BySize {
    fn weight(&self, _: &String, opened: &Arc<Opened>) -> u64 {
        (ENTRY_BYTES + opened.weight()) as u64
    }
}

fn paths(path: &str) -> [Path; 2] {
    [ROWS_FILE, INDEX_FILE].map(|ending| format!("{path}.{ending}").into())
}

impl Storage {
    /// A quarter of `cache_bytes` is for metadata.
    pub fn open(folder: PathBuf, cache_bytes: u64) -> Result<Self, Error> {
        std::fs::create_dir_all(&folder)?;
        let entries = cache_bytes as usize >> 15;
        let objects = Box::new(LocalFileSystem::new_with_prefix(&folder)?);
        let files =
            Arc::new(Files { objects, recent: Cache::with_weighter(entries, cache_bytes / 4 * 3, BySize) });
        Ok(Self { folder, files, opened: Cache::with_weighter(entries, cache_bytes / 4, BySize) })
    }

    /// Returns once both files are durable.
    pub async fn put(&self, path: &str, contents: [Vec<u8>; 2]) -> Result<(), Error> {
        let paths = paths(path);
        for (path, content) in paths.iter().zip(contents) {
            self.files.objects.put(path, content.into()).await?;
        }
        // object_store syncs no local file.
        let (folder, [rows, index]) =
            (self.folder.clone(), paths.map(|path| self.folder.join(path.as_ref())));
        let sync = move || {
            let mut all =
                [&*rows].into_iter().chain(index.ancestors().take_while(|path| path.starts_with(&folder)));
            all.try_for_each(|path| File::open(path)?.sync_all())
        };
        Ok(tokio::task::spawn_blocking(sync).await??)
    }

    pub async fn delete(&self, path: &str) -> Result<(), Error> {
        self.opened.remove(path);
        for path in paths(path) {
            // A crash during a put leaves object_store's draft, which its own calls do not reach.
            _ = tokio::fs::remove_file(self.folder.join(format!("{path}#1"))).await;
            match self.files.objects.delete(&path).await {
                Err(object_store::Error::NotFound { .. }) => {}
                outcome => outcome?,
            }
        }
        Ok(())
    }

    pub async fn segment(&self, segment: &Segment) -> Result<Arc<Opened>, Error> {
        let open = async {
            let ([rows, index], [of_rows, of_index]) = (paths(&segment.path), segment.files.clone());
            let object =
                |path: Path, checksums| Object { files: self.files.clone(), path: path.into(), checksums };
            Opened::new(segment, object(rows, of_rows), object(index, of_index)).await.map(Arc::new)
        };
        self.opened.get_or_insert_async(&segment.path, open).await
    }
}

impl Object {
    pub async fn read(&self, place: Range<u64>) -> Result<Bytes, Error> {
        let read = async {
            let blocks = self.checksums.around(&place);
            let bytes = self.files.objects.get_range(&self.path, blocks.clone()).await?;
            let wanted =
                bytes.get((place.start - blocks.start) as usize..(place.end - blocks.start) as usize);
            let whole = wanted.filter(|_| self.checksums.hold(blocks.start, &bytes));
            // A copy, since a slice would keep all the blocks in the cache.
            whole
                .map(Bytes::copy_from_slice)
                .ok_or_else(|| Error::storage(format!("{} is damaged", self.path)))
        };
        self.files.recent.get_or_insert_async(&(self.path.clone(), place.clone()), read).await
    }
}
