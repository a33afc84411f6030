//! Pages of remote files on the local disk. It starts empty, and whatever fails here is fetched again.

use std::fs::{self, File};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use tokio::task::spawn_blocking;

use crate::Error;
use crate::cache::{Cache, CacheUse};

/// A multiple of what a checksum covers.
const PAGE_BYTES: u64 = 1 << 20;

/// A file's name, and where the page starts in it.
type Key = (Arc<str>, u64);

pub struct DiskCache {
    folder: PathBuf,
    pages: Cache<Key, Arc<Page>>,
}

/// Its file goes with it.
struct Page(PathBuf);

impl Drop for Page {
    fn drop(&mut self) {
        _ = fs::remove_file(&self.0);
    }
}

impl DiskCache {
    pub fn open(folder: PathBuf, bytes: u64) -> Result<Self, Error> {
        _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        Ok(Self { folder, pages: Cache::new("disk", bytes) })
    }

    pub fn usage(&self) -> CacheUse {
        self.pages.usage()
    }

    /// Those that hold `wanted`, of a file of that many `bytes`.
    pub fn pages(wanted: &Range<u64>, bytes: u64) -> impl Iterator<Item = Range<u64>> + use<> {
        let numbers = wanted.start / PAGE_BYTES..wanted.end.div_ceil(PAGE_BYTES);
        numbers.map(move |number| number * PAGE_BYTES..bytes.min((number + 1) * PAGE_BYTES))
    }

    pub async fn read(&self, key: &Key, within: Range<usize>) -> Option<Vec<u8>> {
        let (page, mut bytes) = (self.pages.get(key)?, vec![0; within.len()]);
        let read =
            move || File::open(&page.0)?.read_exact_at(&mut bytes, within.start as u64).map(|()| bytes);
        spawn_blocking(read).await.ok()?.ok()
    }

    pub async fn keep(&self, key: Key, bytes: Bytes) {
        let (page, size) = (Page(self.folder.join(format!("{:032x}", rand::random::<u128>()))), bytes.len());
        if let Ok(Ok(page)) = spawn_blocking(move || fs::write(&page.0, bytes).map(|()| page)).await {
            self.pages.put(key, page.into(), size);
        }
    }
}
