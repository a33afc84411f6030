//! `SCAN`, `HSCAN`, `ZSCAN` and `KEYS`.

use std::sync::Arc;

use bytes::Bytes;
use fairgate_kvdb::limits::COMMAND_BYTES;
use fairgate_kvdb::{Action, Command, Kind, Op, Page, Reply, Scan};
use parking_lot::Mutex;
use tokio::task::yield_now;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::{Call, Translation};
use crate::admission::budget::Budget;
use crate::redis::cursors::{Cursors, Scope};
use crate::redis::encode::Encoder;
use crate::redis::fault::{Fault, SYNTAX, UNEXPECTED};
use crate::redis::glob::Glob;
use crate::redis::render::{Form, type_name};

/// `COUNT` is only a hint, so a larger one is cut to this.
const PAGE_ENTRIES: u64 = 1000;

/// What is shown of a page.
pub struct Filter {
    scope: Scope,
    glob: Glob,
    type_name: Option<Bytes>,
}

/// Scans the keys, or the entries of the key of this kind.
pub fn scan(call: &Call, within: Option<Kind>) -> Translation {
    let (cursor_at, scope) = match within {
        None => (1, call.db.into()),
        Some(kind) => (2, xxh3_64_with_seed(&call[1], u64::from(call.db) << 8 | kind as u64)),
    };
    let cursor = str::from_utf8(&call[cursor_at]).ok().and_then(|digits| digits.parse().ok());
    let cursor: u64 = cursor.ok_or(Fault::fixed("ERR invalid cursor"))?;
    let (mut pattern, mut limit, mut type_name) = (&b"*"[..], 10, None);
    for at in (cursor_at + 1..call.len()).step_by(2) {
        let value = call.value(at + 1)?;
        if call.is(at, "match") {
            pattern = value;
        } else if call.is(at, "count") && call.integer(at + 1)? > 0 {
            limit = PAGE_ENTRIES.min(call.integer(at + 1)? as u64);
        } else if call.is(at, "type") && within.is_none() {
            type_name = Some(call.shared(at + 1));
        } else {
            return Err(SYNTAX);
        }
    }
    let glob = Glob::new(pattern)?;
    let after = (cursor != 0).then(|| call.cursors.lock().follow(scope, cursor)).transpose()?;
    let command = match within {
        None => Command::Scan(Box::new(Scan { after, ..Scan::of_prefix(glob.prefix(), limit) })),
        Some(Kind::Hash) => Command::Key(call.shared(1), Action::HashPage { after, limit }),
        Some(_) => Command::Key(call.shared(1), Action::MemberPage { after, limit }),
    };
    Ok((command, Form::Page(Box::new(Filter { scope, glob, type_name }))))
}

impl Filter {
    pub fn render(&self, reply: Reply, cursors: &Mutex<Cursors>, out: &mut Encoder) -> Result<(), Fault> {
        match reply {
            Reply::Page(mut page) => {
                if let Some(wanted) = &self.type_name {
                    page.entries
                        .retain(|(_, item)| wanted.eq_ignore_ascii_case(type_name(item.kind).as_bytes()));
                }
                self.page(page, 1, cursors, out, |_, _| {});
            }
            Reply::Fields(page) => self.page(page, 2, cursors, out, |out, value| out.value(value)),
            Reply::MemberPage(page) => {
                self.page(page, 2, cursors, out, |out, score| out.score_as_text(score))
            }
            _ => return Err(UNEXPECTED),
        }
        Ok(())
    }

    /// Each entry takes `width` places: its name, and what `rest` writes.
    fn page<T>(
        &self,
        mut page: Page<T>,
        width: usize,
        cursors: &Mutex<Cursors>,
        out: &mut Encoder,
        rest: impl Fn(&mut Encoder, T),
    ) {
        page.entries.retain(|(name, _)| self.glob.matches(name));
        let cursor = page.resume.map_or(0, |after| cursors.lock().issue(self.scope, &after));
        out.array(2);
        out.bulk(itoa::Buffer::new().format(cursor));
        out.array(width * page.entries.len());
        for (name, value) in page.entries {
            out.bulk(name);
            rest(out, value);
        }
    }
}

fn page_of_keys(glob: &Glob, after: Option<Bytes>) -> Command {
    Command::Scan(Box::new(Scan { after, ..Scan::of_prefix(glob.prefix(), PAGE_ENTRIES) }))
}

/// `KEYS` inside a transaction, where it has only one page.
pub fn keys_at_once(call: &Call) -> Translation {
    let glob = Glob::new(&call[1])?;
    Ok((page_of_keys(&glob, None), Form::Keys(Box::new(glob))))
}

pub fn render_keys(glob: &Glob, reply: Reply, out: &mut Encoder) -> Result<(), Fault> {
    let Reply::Page(Page { mut entries, resume: None }) = reply else {
        return Err(Fault::over_limit("KEYS inside a transaction", PAGE_ENTRIES as usize, "keys to look at"));
    };
    entries.retain(|(key, _)| glob.matches(key));
    out.array(entries.len());
    entries.iter().for_each(|(key, _)| out.bulk(key));
    Ok(())
}

/// `KEYS`, page by page, so that other clients are served meanwhile.
pub async fn keys(budget: &Arc<Budget>, db: u8, glob: &Glob, out: &mut Encoder<'_>) -> Result<(), Fault> {
    let (mut found, mut bytes, mut after) = (Vec::new(), 0, None);
    let mut memory = Vec::new();
    loop {
        let Reply::Page(page) = budget.kv.run(Op { db, command: page_of_keys(glob, after) }).await? else {
            return Err(UNEXPECTED);
        };
        let before = bytes;
        for (key, _) in page.entries.iter().filter(|(key, _)| glob.matches(key)) {
            bytes += key.len() + size_of::<Vec<u8>>();
            found.push(key.to_vec());
        }
        if bytes > COMMAND_BYTES {
            return Err(Fault::over_limit("the reply of KEYS", COMMAND_BYTES, "bytes; use SCAN"));
        }
        if bytes > before {
            let more = budget.reserve(bytes - before, COMMAND_BYTES).map_err(|mut refusal| {
                budget.count_refusal(&mut refusal);
                refusal
            });
            memory.push(more?);
        }
        after = page.resume;
        if after.is_none() {
            out.array(found.len());
            let mut found = found.into_iter();
            while found.len() > 0 {
                found.by_ref().take(PAGE_ENTRIES as usize).for_each(|key| out.bulk(key));
                yield_now().await;
            }
            return Ok(());
        }
    }
}
