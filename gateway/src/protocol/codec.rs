//! zlib and zstd as the protocol uses them: each envelope is a stream of its own.
//!
//! Their working memory belongs to the thread, not to a client, so an idle client holds none of it.

use std::cell::RefCell;
use std::io;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use zstd::stream::raw::{DParameter, Decoder, Operation};

/// Compressing takes the time of a thread that all tenants share, so the slow levels are not on offer.
const MAX_ZSTD_LEVEL: u8 = 3;
/// No envelope holds more than 16 MB, so none needs a wider window.
const MAX_ZSTD_WINDOW_LOG: u32 = 24;
/// An inflater that has unpacked more than this may have grown, and is not kept.
const MAX_REUSED_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Codec {
    Zlib,
    Zstd { level: u8 },
}

#[derive(Default)]
struct Spares {
    zlib: Option<Compress>,
    zstd: Option<zstd::bulk::Compressor<'static>>,
    zlib_inflater: Option<Inflater>,
    zstd_inflater: Option<Inflater>,
}

thread_local! {
    static SPARES: RefCell<Spares> = RefCell::default();
}

impl Codec {
    /// Returns the length of the result, or `None` if that does not fit `packed`.
    pub fn compress(self, plain: &[u8], packed: &mut [u8]) -> Option<usize> {
        SPARES.with_borrow_mut(|spares| match self {
            Self::Zlib => {
                let zlib = spares.zlib.get_or_insert_with(|| Compress::new(Compression::new(2), true));
                zlib.reset();
                let status = zlib.compress(plain, packed, FlushCompress::Finish).ok()?;
                (status == Status::StreamEnd).then(|| zlib.total_out() as usize)
            }
            Self::Zstd { level } => {
                let zstd = spares.zstd.get_or_insert_default().context_mut();
                zstd.compress(packed, plain, level.clamp(1, MAX_ZSTD_LEVEL).into()).ok()
            }
        })
    }

    pub fn inflater(self) -> io::Result<Inflater> {
        let spare = SPARES.with_borrow_mut(|spares| match self {
            Self::Zlib => spares.zlib_inflater.take(),
            Self::Zstd { .. } => spares.zstd_inflater.take(),
        });
        Ok(match (spare, self) {
            (Some(inflater), _) => inflater,
            (None, Self::Zlib) => Inflater::Zlib(Decompress::new(true)),
            (None, Self::Zstd { .. }) => {
                let mut zstd = Decoder::new()?;
                zstd.set_parameter(DParameter::WindowLogMax(MAX_ZSTD_WINDOW_LOG))?;
                Inflater::Zstd(zstd)
            }
        })
    }
}

pub enum Inflater {
    Zlib(Decompress),
    Zstd(Decoder<'static>),
}

pub struct Progress {
    pub read: usize,
    pub written: usize,
    pub has_ended: bool,
}

impl Inflater {
    pub fn inflate(&mut self, packed: &[u8], plain: &mut [u8]) -> io::Result<Progress> {
        Ok(match self {
            Self::Zlib(zlib) => {
                let (read, written) = (zlib.total_in(), zlib.total_out());
                let status = zlib.decompress(packed, plain, FlushDecompress::None)?;
                Progress {
                    read: (zlib.total_in() - read) as usize,
                    written: (zlib.total_out() - written) as usize,
                    has_ended: status == Status::StreamEnd,
                }
            }
            Self::Zstd(zstd) => {
                let status = zstd.run_on_buffers(packed, plain)?;
                Progress {
                    read: status.bytes_read,
                    written: status.bytes_written,
                    has_ended: status.remaining == 0,
                }
            }
        })
    }

    /// Hands back an inflater whose stream of `length` plain bytes has ended.
    pub fn recycle(mut self, length: usize) {
        SPARES.with_borrow_mut(|spares| match &mut self {
            Self::Zlib(zlib) => {
                zlib.reset(true);
                spares.zlib_inflater = Some(self);
            }
            Self::Zstd(_) => spares.zstd_inflater = (length <= MAX_REUSED_BYTES).then_some(self),
        });
    }
}
