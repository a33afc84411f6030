//! What shippers post, as rows. Each protocol reads a whole request, and nothing is stored before it has.

pub mod bulk;
pub mod loki;
pub mod otlp;

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Arc;

use fairgate_analytics_backend::sql::Engine;
use fairgate_analytics_backend::{Error, Format, Logstore, Piece, RowsBuilder, limits};
use tokio::runtime::Handle;

use super::Writes;
use crate::http::types::{Loaded, RejectedLine};

/// Of a request's body, as it is sent and once it is unpacked.
pub const BODY_BYTES: usize = 64 << 20;
/// For Loki and OTLP, whose lists take many times their bytes once they are decoded.
const NESTED_BODY_BYTES: usize = 20 << 20;
/// Of a request that is not plain lines.
const ENTRIES: usize = 500_000;
/// Further rejected lines are only counted.
const LISTED_REJECTIONS: usize = 1000;

/// Gathers one request's rows. It blocks.
pub struct Intake {
    engine: Arc<Engine>,
    tenant: u64,
    builders: BTreeMap<String, (Arc<Logstore>, RowsBuilder)>,
    writes: Writes,
    /// Of both.
    bytes: usize,
    entries: usize,
    pub loaded: Loaded,
}

fn too_big(what: &'static str, limit: usize) -> Error {
    Error::OverLimit { what, limit }
}

fn check_nested(bytes: usize) -> Result<(), Error> {
    if bytes > NESTED_BODY_BYTES {
        Err(too_big("the size of the unpacked body", NESTED_BODY_BYTES))
    } else {
        Ok(())
    }
}

pub fn unpacked(body: Vec<u8>, encoding: &str) -> Result<Vec<u8>, Error> {
    let broken = |error: std::io::Error| {
        Error::Invalid(format!("the body is not whole {encoding} data ({error}), so none of it was stored"))
    };
    let reader: Box<dyn Read> = match encoding {
        "" | "identity" | "snappy" => return Ok(body),
        "gzip" | "x-gzip" => Box::new(flate2::read::MultiGzDecoder::new(&*body)),
        "deflate" => Box::new(flate2::read::ZlibDecoder::new(&*body)),
        "zstd" => Box::new(zstd::Decoder::new(&*body).map_err(broken)?),
        _ => return Err(Error::Invalid("the Content-Encoding must be gzip, deflate or zstd".into())),
    };
    let mut plain = Vec::new();
    reader.take(BODY_BYTES as u64 + 1).read_to_end(&mut plain).map_err(broken)?;
    if plain.len() > BODY_BYTES {
        Err(too_big("the size of the unpacked body", BODY_BYTES))
    } else {
        Ok(plain)
    }
}

impl Loaded {
    pub fn reject(&mut self, line: u64, reason: &Error) {
        self.rejected += 1;
        if self.rejections.len() < LISTED_REJECTIONS {
            self.rejections.push(RejectedLine { line, reason: reason.to_string() });
        }
    }

    pub fn count(&mut self, piece: &Piece) {
        (self.stored, self.stamped) = (self.stored + piece.rows.len() as u64, self.stamped + piece.stamped);
        piece.rejected.iter().for_each(|rejection| self.reject(rejection.line, &rejection.reason));
    }

    /// For protocols that have room for only a sentence. `None` if all was stored.
    pub fn complaint(&self) -> Option<String> {
        let RejectedLine { line, reason } = self.rejections.first()?;
        Some(format!(
            "{} entries were stored and {} rejected; the first is number {line}, since {reason}",
            self.stored, self.rejected
        ))
    }
}

impl Intake {
    pub fn new(engine: Arc<Engine>, tenant: u64) -> Self {
        Self {
            engine,
            tenant,
            builders: BTreeMap::new(),
            writes: Vec::new(),
            bytes: 0,
            entries: 0,
            loaded: Loaded::default(),
        }
    }

    fn logstore(&self, name: &str) -> Result<Arc<Logstore>, Error> {
        Handle::current().block_on(self.engine.logs.get_or_create(self.tenant, name))
    }

    fn keep(&mut self, logstore: Arc<Logstore>, rows: fairgate_analytics_backend::Rows) -> Result<(), Error> {
        self.bytes += rows.bytes();
        self.writes.push((logstore, rows));
        self.check_size()
    }

    fn check_size(&self) -> Result<(), Error> {
        if self.entries > ENTRIES {
            return Err(too_big("the number of entries", ENTRIES));
        }
        if self.bytes > limits::WRITE_BYTES {
            Err(too_big("the size of the rows of one request", limits::WRITE_BYTES))
        } else {
            Ok(())
        }
    }

    pub fn add_lines(&mut self, name: &str, body: &[u8], format: Format) -> Result<(), Error> {
        let logstore = self.logstore(name)?;
        for piece in logstore.reader(body, format) {
            let piece = piece.map_err(|error| Error::Invalid(error.to_string()))?;
            self.loaded.count(&piece);
            self.keep(logstore.clone(), piece.rows)?;
        }
        Ok(())
    }

    /// Adds the request's next entry. The inner error is only that entry's.
    pub fn add(
        &mut self,
        name: &str,
        push: impl FnOnce(&mut RowsBuilder) -> Result<(), Error>,
    ) -> Result<Result<(), Error>, Error> {
        self.check_size()?;
        let (logstore, mut builder) = match self
            .builders
            .remove(name)
            .map_or_else(|| self.logstore(name).map(|new| (new.clone(), new.builder())), Ok)
        {
            Ok(known) => known,
            Err(error @ (Error::Invalid(_) | Error::OverLimit { .. })) => return Ok(self.note(Err(error))),
            Err(error) => return Err(error),
        };
        self.bytes -= builder.bytes();
        let outcome = self.note(push(&mut builder));
        if builder.is_full() {
            self.keep(logstore.clone(), builder.finish())?;
        }
        self.bytes += builder.bytes();
        self.builders.insert(name.into(), (logstore, builder));
        self.check_size().map(|()| outcome)
    }

    fn note(&mut self, outcome: Result<(), Error>) -> Result<(), Error> {
        self.entries += 1;
        let number = self.entries as u64;
        outcome.inspect(|()| self.loaded.stored += 1).inspect_err(|reason| self.loaded.reject(number, reason))
    }

    pub fn finish(mut self) -> Result<(Writes, Loaded), Error> {
        for (logstore, mut builder) in std::mem::take(&mut self.builders).into_values() {
            self.bytes -= builder.bytes();
            self.keep(logstore, builder.finish())?;
        }
        Ok((self.writes, self.loaded))
    }
}
