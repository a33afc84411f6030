//! The store's folder: its lock, its format, and the free space of its disk.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use fairgate_config::KvEngine;
use rustix::fs::{Advice, FallocateFlags, fadvise, fallocate, statvfs};
use serde::{Deserialize, Serialize};

use crate::record::damaged;

/// Of the keys, records, catalogs and log entries.
const VERSION: u32 = 1;
const SHARDS: u64 = 4;

/// `format.json`.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Format {
    version: u32,
    pub engine: KvEngine,
    /// A tenant's first shard is its id modulo this.
    pub shards: u64,
}

impl Format {
    /// Of the store in `folder`. It never changes while a process has that open, so this needs no lock.
    pub fn read(folder: &Path) -> io::Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let path = folder.join("data/format.json");
        let text = fs::read(&path)
            .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", path.display())))?;
        match serde_json::from_slice::<Versioned>(&text).map_err(damaged)?.version {
            VERSION => serde_json::from_slice(&text).map_err(damaged),
            version => Err(io::Error::other(format!(
                "{} has format {version}, from a newer fairgate; this one reads format {VERSION}",
                folder.display()
            ))),
        }
    }
}

pub struct Directory {
    path: PathBuf,
    _lock: File,
}

impl Directory {
    /// `None` while another process has it.
    pub fn lock(path: &Path) -> io::Result<Option<Self>> {
        std::os::unix::fs::DirBuilderExt::mode(fs::DirBuilder::new().recursive(true), 0o700).create(path)?;
        let lock = File::create(path.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Self { path: path.into(), _lock: lock })),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }

    fn data(&self) -> PathBuf {
        self.path.join("data")
    }

    pub fn engine(&self) -> PathBuf {
        self.data().join("engine")
    }

    pub fn log(&self) -> PathBuf {
        self.data().join("log")
    }

    /// Makes an empty store with `engine` if there is none.
    pub fn format(&self, engine: KvEngine) -> io::Result<Format> {
        if !self.data().try_exists()? {
            self.create(engine)?;
        }
        Format::read(&self.path)
    }

    /// It appears whole or not at all.
    fn create(&self, engine: KvEngine) -> io::Result<()> {
        let draft = self.path.join("draft");
        if draft.try_exists()? {
            fs::remove_dir_all(&draft)?;
        }
        crate::engine::open(engine, &draft.join("engine"), 1 << 20)?.sync()?;
        fs::create_dir(draft.join("log"))?;
        let mut file = File::create(draft.join("format.json"))?;
        file.write_all(&serde_json::to_vec(&Format { version: VERSION, engine, shards: SHARDS })?)?;
        file.sync_all()?;
        File::open(&draft)?.sync_all()?;
        fs::rename(draft, self.data())?;
        self.path.ancestors().take(2).try_for_each(|folder| File::open(folder)?.sync_all())
    }

    /// For a store that is closed and holds nothing. The next one clears the draft away.
    pub fn discard(&self) -> io::Result<()> {
        fs::rename(self.data(), self.path.join("draft"))
    }

    /// Linux keeps the pages that a failed sync has lost, and counts them as written. The next start must see
    /// what the disk really has.
    pub fn forget_cached_pages(&self) {
        for_each_file(&self.data(), &mut |path, _| {
            _ = File::open(path).map(|file| (file.sync_data(), fadvise(&file, 0, None, Advice::DontNeed)));
        });
    }

    pub fn free_bytes(&self) -> io::Result<u64> {
        let disk = statvfs(&self.path)?;
        Ok(disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    fn ballast(&self) -> PathBuf {
        self.path.join("ballast")
    }

    /// Holds `bytes` of the disk, so that the store can open again after something else has filled it.
    pub fn keep_ballast(&self, bytes: u64) -> io::Result<()> {
        if bytes == 0 || self.ballast().try_exists()? {
            return Ok(());
        }
        Ok(fallocate(File::create(self.ballast())?, FallocateFlags::empty(), 0, bytes)?)
    }

    pub fn drop_ballast(&self) {
        _ = fs::remove_file(self.ballast());
    }

    /// Of the engine's files. They come and go, so one that cannot be measured counts for nothing.
    pub fn engine_bytes(&self) -> u64 {
        allocated(&self.engine())
    }

    pub fn data_bytes(&self) -> u64 {
        allocated(&self.data())
    }
}

fn for_each_file(path: &Path, visit: &mut impl FnMut(&Path, &Metadata)) {
    match path.symlink_metadata() {
        Ok(file) if file.is_dir() => fs::read_dir(path)
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| for_each_file(&entry.path(), visit)),
        Ok(file) => visit(path, &file),
        Err(_) => {}
    }
}

fn allocated(folder: &Path) -> u64 {
    let mut bytes = 0;
    for_each_file(folder, &mut |_, file| bytes += file.blocks() * 512);
    bytes
}
