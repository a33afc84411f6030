//! The thread that makes writes durable. Those that arrive during one sync, of any logstore, share the next.
//!
//! A frame of the journal holds any number of writes: each a [`Head`] in postcard, and its rows as an Arrow stream.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Instant;

use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};
use fairgate_journal::{FRAME_HEAD, Journal};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::Logstore;
use super::unflushed::{Charge, Chunk, Ledger};
use crate::{Error, Fields, Rows};

const FORMAT: [u8; 8] = *b"FGLOGS01";
/// A frame takes no further write once it is this long.
const FRAME_BYTES: usize = 8 << 20;

#[derive(Serialize, Deserialize)]
struct Head {
    logstore: u64,
    /// Counts the writes of all logstores.
    position: u64,
    fields: Arc<Fields>,
    bytes: usize,
}

pub struct Request {
    logstore: Arc<Logstore>,
    rows: Rows,
    encoded: Vec<u8>,
    charge: Charge,
    done: oneshot::Sender<Result<(), Error>>,
}

pub type Outcome = oneshot::Receiver<Result<(), Error>>;

pub struct Writer {
    /// The ledger bounds it.
    queue: Mutex<Option<mpsc::Sender<Request>>>,
    thread: Mutex<Option<JoinHandle<()>>>,
}

impl Writer {
    pub fn new() -> (Self, mpsc::Receiver<Request>) {
        let (sender, receiver) = mpsc::channel();
        (Self { queue: Mutex::new(Some(sender)), thread: Mutex::default() }, receiver)
    }

    /// Blocks while it gives `logstores` the writes that their segments lack.
    pub fn start(
        &self,
        folder: &Path,
        logstores: &[Arc<Logstore>],
        ledger: Arc<Ledger>,
        requests: mpsc::Receiver<Request>,
    ) -> Result<(), Error> {
        let by_id: BTreeMap<_, _> = logstores.iter().map(|logstore| (logstore.id, logstore)).collect();
        let mut position = logstores.iter().map(|logstore| logstore.flushed()).max().unwrap_or(0);
        let mut replay = |frame: u64, mut rest: &[u8]| {
            while !rest.is_empty() {
                let (head, after): (Head, _) = postcard::take_from_bytes(rest)?;
                let (encoded, after) =
                    after.split_at_checked(head.bytes).ok_or_else(|| Error::storage("a write is cut off"))?;
                (rest, position) = (after, position.max(head.position));
                let Some(logstore) =
                    by_id.get(&head.logstore).filter(|logstore| logstore.flushed() < head.position)
                else {
                    continue;
                };
                let batch = StreamReader::try_new(encoded, None)?
                    .next()
                    .ok_or_else(|| Error::storage("a write has no rows"))??;
                let rows = Rows::new(batch, head.fields);
                let mut charge = ledger.charge(logstore.tenant, &rows, None)?;
                charge.keep_frame(frame);
                logstore.show(Chunk { rows, position: head.position, charge, since: Instant::now() });
            }
            Ok::<_, Error>(())
        };
        let journal = Journal::open(folder, FORMAT, |frame, bytes| {
            replay(frame, &bytes).map_err(std::io::Error::other)
        })?;
        let thread = std::thread::Builder::new().name("logs-journal".into());
        *self.thread.lock() =
            Some(thread.spawn(move || keep_writing(journal, position, &ledger, &requests))?);
        Ok(())
    }

    /// Blocks until all that waits is written.
    pub fn stop(&self) {
        self.queue.lock().take();
        self.thread.lock().take().map(JoinHandle::join);
    }

    /// The rows are stored whether or not anyone waits for the outcome.
    pub fn send(&self, logstore: Arc<Logstore>, rows: Rows, charge: Charge) -> Result<Outcome, Error> {
        let options = IpcWriteOptions::try_new(8, false, arrow_ipc::MetadataVersion::V5)?;
        let mut stream = StreamWriter::try_new_with_options(
            Vec::with_capacity(rows.bytes()),
            rows.batch.schema_ref(),
            options,
        )?;
        stream.write(&rows.batch)?;
        let (encoded, (done, outcome)) = (stream.into_inner()?, oneshot::channel());
        let request = Request { logstore, rows, encoded, charge, done };
        self.queue.lock().as_ref().and_then(|queue| queue.send(request).ok()).ok_or(Error::Closed)?;
        Ok(outcome)
    }
}

/// After a failure the journal starts another file. No write depends on an earlier one, so it can go on.
fn keep_writing(
    mut journal: Journal,
    mut position: u64,
    ledger: &Ledger,
    requests: &mpsc::Receiver<Request>,
) {
    while let Ok(first) = requests.recv() {
        let (mut frame, mut taken, mut next) = (vec![0; FRAME_HEAD], Vec::new(), Some(first));
        while let Some(mut request) = next {
            position += 1;
            let (fields, encoded) = (request.rows.fields.clone(), std::mem::take(&mut request.encoded));
            let head = Head { logstore: request.logstore.id, position, fields, bytes: encoded.len() };
            postcard::to_extend(&head, &mut frame).expect("plain data can be encoded");
            frame.extend_from_slice(&encoded);
            taken.push((position, request));
            next = (frame.len() < FRAME_BYTES).then(|| requests.try_recv().ok()).flatten();
        }
        let number = journal.frames;
        if let Err(error) = journal.append(&mut frame) {
            tracing::error!(%error, "cannot write the logstores' journal");
            taken.drain(..).for_each(|(_, request)| _ = request.done.send(Err(Error::OutcomeUnknown)));
        }
        for (position, Request { logstore, rows, mut charge, done, .. }) in taken {
            charge.keep_frame(number);
            let is_shown = logstore.show(Chunk { rows, position, charge, since: Instant::now() });
            _ = done.send(if is_shown { Ok(()) } else { Err(Error::NoSuchLogstore) });
        }
        if let Err(error) = journal.retire_before(ledger.oldest_frame().unwrap_or(journal.frames)) {
            tracing::warn!(%error, "cannot retire a file of the logstores' journal");
        }
    }
}
