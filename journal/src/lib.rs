//! A sequence of files that makes writes durable before they are acknowledged. Each sync adds one frame to the newest.
//! What a frame holds, and who shares it, is the caller's business.
//!
//! A file starts with eight bytes that name its format, its number, a random salt, where the file before it ends,
//! and a checksum. A frame is the salt, a length, a
//! checksum and its bytes; numbers are 64 bits, little-endian. Files are used again, because overwriting syncs
//! faster than appending and needs no free space; the salt tells new frames from what was there.

use std::collections::VecDeque;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use xxhash_rust::xxh3::xxh3_64_with_seed;

const FILE_HEAD: usize = 40;
pub const FRAME_HEAD: usize = 24;
const FILE_BYTES: u64 = 8 << 20;
/// A new file is filled with zeros this far ahead, so that most of its frames overwrite too.
const GROWTH: usize = 256 << 10;
const MAX_SPARES: usize = 8;

pub struct Journal {
    directory: PathBuf,
    format: u64,
    /// Oldest first: the number of each file before the newest, and how many frames of the log it ends.
    full: VecDeque<(u64, u64)>,
    spares: Vec<PathBuf>,
    newest: Option<Newest>,
    next_number: u64,
    /// Where the last frame that counts as stored ends, in the last file.
    end: u64,
    /// Since the oldest file that was there at the start.
    pub frames: u64,
}

struct Newest {
    file: File,
    salt: u64,
    length: u64,
}

fn words<const N: usize>(bytes: &[u8]) -> Option<[u64; N]> {
    let (words, _) = bytes.as_chunks();
    Some(words.first_chunk()?.map(u64::from_le_bytes))
}

fn file_head(format: u64, number: u64, salt: u64, end_before: u64) -> [u64; 5] {
    let checksum = xxh3_64_with_seed([number, end_before].map(u64::to_le_bytes).as_flattened(), salt);
    [format, number, salt, end_before, checksum]
}

fn damaged(path: &Path, problem: &str) -> io::Error {
    io::Error::new(
        io::ErrorKind::InvalidData,
        format!("stored data is damaged: {} {problem}", path.display()),
    )
}

fn frame_at(file: &Bytes, start: usize, salt: u64) -> Option<Bytes> {
    let [_, length, checksum] = words::<3>(file.get(start..)?).filter(|head| head[0] == salt)?;
    let frame = file[start + FRAME_HEAD..].get(..length as usize)?;
    (xxh3_64_with_seed(frame, salt) == checksum).then(|| file.slice_ref(frame))
}

impl Newest {
    fn write(&mut self, frame: &mut [u8], start: u64) -> io::Result<()> {
        let (head, bytes) = frame.split_at_mut(FRAME_HEAD);
        let words = [self.salt, bytes.len() as u64, xxh3_64_with_seed(bytes, self.salt)];
        head.copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        self.file.write_all_at(frame, start)?;
        let end = start + frame.len() as u64;
        if end > self.length && end < FILE_BYTES && frame.len() < GROWTH / 4 {
            // On a full disk the journal goes on without.
            _ = self.file.write_all_at(&vec![0; GROWTH], end);
            self.length = end + GROWTH as u64;
        }
        self.file.sync_data()
    }
}

impl Journal {
    /// Gives `replay` each frame, with its count from 0.
    pub fn open(
        directory: &Path,
        format: [u8; 8],
        mut replay: impl FnMut(u64, Bytes) -> io::Result<()>,
    ) -> io::Result<Self> {
        fs::create_dir_all(directory)?;
        let (mut numbers, mut spares) = (Vec::<u64>::new(), Vec::new());
        for entry in fs::read_dir(directory)? {
            let path = entry?.path();
            let number = path.file_stem().and_then(|stem| stem.to_str()?.parse().ok());
            match (number, path.extension().and_then(|extension| extension.to_str())) {
                (Some(number), Some("log")) => numbers.push(number),
                (Some(_), Some("spare")) => spares.push(path),
                _ => {}
            }
        }
        numbers.sort_unstable();
        let next_number = numbers.last().map_or(0, |last| last + 1);
        let mut journal = Self {
            directory: directory.into(),
            format: u64::from_le_bytes(format),
            full: VecDeque::new(),
            spares,
            newest: None,
            next_number,
            end: 0,
            frames: 0,
        };
        for number in numbers {
            let path = journal.path(number, "log");
            // A process that was killed may have left a frame that is about to count as stored.
            File::open(&path)?.sync_data()?;
            let file = Bytes::from(fs::read(&path)?);
            let is_damaged = || damaged(&path, "has a wrong checksum, or another format");
            let is_whole = |head: &[u64; 5]| *head == file_head(journal.format, number, head[2], head[3]);
            let [_, _, salt, end_before, _] = words(&file).filter(is_whole).ok_or_else(is_damaged)?;
            if journal.full.back().is_some_and(|(before, _)| before + 1 != number || journal.end < end_before)
            {
                return Err(damaged(&path, "follows a file that is missing or cut short"));
            }
            let mut end = FILE_HEAD;
            while let Some(frame) = frame_at(&file, end, salt) {
                end += FRAME_HEAD + frame.len();
                replay(journal.frames, frame)?;
                journal.frames += 1;
            }
            // A crash can tear only the last frame, since each is synced before the next is written.
            let needle = salt.to_le_bytes();
            if memchr::memmem::find_iter(&file[end..], &needle)
                .any(|at| frame_at(&file, end + at, salt).is_some())
            {
                return Err(is_damaged());
            }
            journal.full.push_back((number, journal.frames));
            journal.end = end as u64;
        }
        Ok(journal)
    }

    fn path(&self, number: u64, extension: &str) -> PathBuf {
        self.directory.join(format!("{number:012}.{extension}"))
    }

    /// Whether the next frame is the first of a file.
    pub fn is_turning(&self) -> bool {
        self.newest.is_none() || self.end >= FILE_BYTES
    }

    /// Stores `frame`, which starts with room for its head. After a failure the next one starts a file, and the one
    /// that failed may or may not be replayed.
    pub fn append(&mut self, frame: &mut [u8]) -> io::Result<()> {
        let is_turning = self.is_turning();
        let mut newest = match self.newest.take() {
            Some(newest) if !is_turning => newest,
            full => {
                self.full.extend(full.map(|_| (self.next_number - 1, self.frames)));
                self.start_file()?
            }
        };
        newest
            .write(frame, self.end)
            .inspect_err(|_| self.full.push_back((self.next_number - 1, self.frames)))?;
        (self.newest, self.frames, self.end) = (Some(newest), self.frames + 1, self.end + frame.len() as u64);
        Ok(())
    }

    /// A file gets its name only once its head is stored.
    fn start_file(&mut self) -> io::Result<Newest> {
        let (number, salt) = (self.next_number, rand::random());
        let spare = self.spares.pop().unwrap_or_else(|| self.path(number, "spare"));
        let file = OpenOptions::new().write(true).create(true).truncate(false).open(&spare)?;
        file.write_all_at(
            file_head(self.format, number, salt, self.end).map(u64::to_le_bytes).as_flattened(),
            0,
        )?;
        file.sync_data()?;
        fs::rename(spare, self.path(number, "log"))?;
        File::open(&self.directory)?.sync_all()?;
        let length = file.metadata()?.len();
        (self.next_number, self.end) = (number + 1, FILE_HEAD as u64);
        Ok(Newest { file, salt, length })
    }

    /// Retires the full files that hold only frames before `needed`.
    pub fn retire_before(&mut self, needed: u64) -> io::Result<()> {
        while let Some(&(number, _)) = self.full.front().filter(|(_, frames)| *frames <= needed) {
            let (path, spare) = (self.path(number, "log"), self.path(number, "spare"));
            if self.spares.len() < MAX_SPARES {
                fs::rename(path, &spare)?;
                self.spares.push(spare);
            } else {
                fs::remove_file(path)?;
            }
            self.full.pop_front();
            // Under its old name, it must never come back with a new head, or after a later file has gone.
            File::open(&self.directory)?.sync_all()?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn append(journal: &mut Journal, bytes: &[u8]) {
        journal.append(&mut [&[0; FRAME_HEAD], bytes].concat()).unwrap();
    }

    fn open(directory: &Path) -> io::Result<(Journal, Vec<Bytes>)> {
        let mut frames = Vec::new();
        let journal = Journal::open(directory, *b"FGTEST01", |_, frame| {
            frames.push(frame);
            Ok(())
        })?;
        Ok((journal, frames))
    }

    #[test]
    fn a_torn_last_frame_is_dropped_and_any_other_damage_is_an_error() {
        let directory = tempfile::tempdir().unwrap();
        let (mut journal, _) = open(directory.path()).unwrap();
        append(&mut journal, b"first");
        append(&mut journal, b"second");
        let path = journal.path(0, "log");
        let mut whole = fs::read(&path).unwrap();
        whole.truncate(FILE_HEAD + 2 * FRAME_HEAD + b"firstsecond".len());
        let second = whole.len() - FRAME_HEAD - b"second".len();
        for at in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[at] ^= 1;
            fs::write(&path, flipped).unwrap();
            let frames = open(directory.path()).ok().map(|(_, frames)| frames);
            assert_eq!(frames, (at >= second).then(|| vec![Bytes::from("first")]), "byte {at}");
        }
        for end in second..whole.len() {
            fs::write(&path, &whole[..end]).unwrap();
            assert_eq!(open(directory.path()).unwrap().1, ["first"]);
        }
    }

    #[test]
    fn an_older_file_that_is_cut_short_or_missing_is_an_error() {
        let directory = tempfile::tempdir().unwrap();
        (0..3).for_each(|_| append(&mut open(directory.path()).unwrap().0, b"frame"));
        let middle = open(directory.path()).unwrap().0.path(1, "log");
        File::options().write(true).open(&middle).unwrap().set_len(FILE_HEAD as u64 + 1).unwrap();
        assert!(open(directory.path()).is_err());
        fs::remove_file(middle).unwrap();
        assert!(open(directory.path()).is_err());
    }

    #[test]
    fn a_file_that_is_used_again_shows_none_of_its_old_frames() {
        let directory = tempfile::tempdir().unwrap();
        let (mut journal, _) = open(directory.path()).unwrap();
        (0..3).for_each(|_| append(&mut journal, b"old"));
        let (mut journal, _) = open(directory.path()).unwrap();
        append(&mut journal, b"one");
        journal.retire_before(3).unwrap();
        let (mut journal, _) = open(directory.path()).unwrap();
        append(&mut journal, b"two");
        assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 2);
        assert_eq!(open(directory.path()).unwrap().1, ["one", "two"]);
    }
}
