//! Stores an export file as it arrives, many lines to a flush.

use std::collections::VecDeque;
use std::sync::Arc;

use fairgate_kvdb::{Action, Command, Condition, Error, Expiry, JsonPath, Op, Outcome, Reply, Tenant, When};

use super::format::{Line, MAX_LINE_BYTES, Part};
use super::reader::{Contents, Mistake, Reader};

/// Of the file, between two waits for the store.
const BATCH_BYTES: usize = 1 << 20;

pub struct Import {
    tenant: Arc<Tenant>,
    reader: Reader,
    /// The start of a line whose end has not arrived.
    partial: Vec<u8>,
    ops: VecDeque<Op>,
    /// The line of each of `ops`.
    lines: VecDeque<u64>,
    batch_bytes: usize,
}

impl Import {
    pub fn new(tenant: Arc<Tenant>, reader: Reader) -> Self {
        Self {
            tenant,
            reader,
            partial: Vec::new(),
            ops: VecDeque::new(),
            lines: VecDeque::new(),
            batch_bytes: 0,
        }
    }

    /// Takes the next bytes of the file. After a mistake, all lines before it are stored.
    pub async fn feed(&mut self, bytes: &[u8]) -> Result<(), Mistake> {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial.extend_from_slice(piece);
            if piece.ends_with(b"\n") || self.partial.len() > MAX_LINE_BYTES {
                self.end_line().await?;
            }
        }
        Ok(())
    }

    pub async fn finish(mut self) -> Result<Contents, Mistake> {
        if !self.partial.is_empty() {
            self.end_line().await?;
        }
        self.flush().await?;
        self.reader.finish()
    }

    async fn end_line(&mut self) -> Result<(), Mistake> {
        let line = self.reader.read(&self.partial);
        self.batch_bytes += self.partial.len();
        self.partial.clear();
        let op = match line {
            Ok(None | Some(Line::FairgateKv { .. } | Line::End { .. })) => return Ok(()),
            Ok(Some(Line::Index { name, path })) => {
                self.flush().await?;
                return self.create_index(name, &path).await;
            }
            Ok(Some(Line::Item { db, key, value, expires_at })) => {
                let (value, expiry) = (value.0, expires_at.map_or(Expiry::Never, Expiry::At));
                Op::on_key(db, key.0, Action::Set { value, when: When::Always, expiry, returns_old: false })
            }
            Ok(Some(Line::Hash(mut part))) => {
                let pairs = part.entries.drain(..).map(|(field, value)| (field.0, value.0)).collect();
                store_part(part, Action::HashSet { pairs, only_new: false })
            }
            Ok(Some(Line::Board(mut part))) => {
                let members = part.entries.drain(..).map(|(member, score)| (member.0, score.0)).collect();
                store_part(part, Action::Add { members, condition: Condition::default() })
            }
            Err(mistake) => return self.flush().await.and(Err(mistake)),
        };
        self.ops.push_back(op);
        self.lines.push_back(self.reader.line);
        if self.batch_bytes >= BATCH_BYTES { self.flush().await } else { Ok(()) }
    }

    /// One that is on that path already will do, so that an import can be repeated.
    async fn create_index(&self, name: String, path: &str) -> Result<(), Mistake> {
        let path = JsonPath::parse(path).expect("the reader has checked the path");
        let refused = |error| refused(self.reader.line, error);
        if self.tenant.indexes().await.map_err(refused)?.iter().any(|index| index.path == path) {
            return Ok(());
        }
        self.tenant.create_index(name.clone(), path).await.map_err(|error| match error {
            Error::IndexExists => {
                let problem =
                    format!("the tenant's index `{name}` is on another path; remove it with DROP INDEX");
                Mistake { problem, ..refused(error) }
            }
            error => refused(error),
        })
    }

    async fn flush(&mut self) -> Result<(), Mistake> {
        self.batch_bytes = 0;
        let mut outcomes = Vec::new();
        while !self.ops.is_empty() {
            self.tenant.run_some(&mut self.ops, &mut outcomes).await;
            let lines = self.lines.drain(..outcomes.len());
            for (outcome, line) in outcomes.drain(..).zip(lines) {
                succeeded(outcome).map_err(|error| refused(line, error))?;
            }
        }
        Ok(())
    }
}

/// In one step, so that no crash leaves a key without its expiry.
fn store_part<T>(Part { db, key, continued, expires_at, cap, .. }: Part<T>, fill: Action) -> Op {
    let actions = [
        (!continued).then_some(Action::Delete),
        Some(fill),
        (cap > 0).then_some(Action::Cap(cap)),
        expires_at.map(|time| Action::Expire(Expiry::At(time), Condition::default())),
    ];
    let ops = actions.into_iter().flatten().map(|action| Op::on_key(db, key.0.clone(), action)).collect();
    Op { db, command: Command::Atomic { guards: Vec::new(), ops } }
}

fn succeeded(outcome: Outcome) -> Result<(), Error> {
    match outcome? {
        Reply::Each(outcomes) => outcomes.into_iter().try_for_each(succeeded),
        _ => Ok(()),
    }
}

fn refused(line: u64, error: Error) -> Mistake {
    Mistake { line, problem: error.to_string(), refusal: Some(error) }
}
