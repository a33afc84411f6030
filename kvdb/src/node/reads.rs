//! Reads that block: from the disk under a part's lock, or from a frozen view of a tenant under none.

use std::cell::Cell;
use std::sync::Arc;

use super::{Node, Place, Placement};
use crate::engine::View;
use crate::machine::{Effort, Fault, Reader, Source, position_in_index, settle};
use crate::part::{self, Catalog, Part};
use crate::{Command, Error, Item, Op, Order, Page, Reply};

impl Node {
    /// Runs `work` on a thread that may block.
    pub async fn blocking<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce(&Self) -> T + Send + 'static,
    ) -> Result<T, Error> {
        let (permit, node) = (self.readers.clone().acquire_owned().await, self.clone());
        let work = move || (work(&node), permit).0;
        self.runtime.spawn_blocking(work).await.map_err(|_| Error::Unavailable)
    }

    /// Blocks. All of `parts` as they are now.
    pub fn freeze(&self, parts: &[Arc<Part>]) -> Result<Frozen, Error> {
        let frozen = |catalogs| {
            Ok(Frozen { view: self.disk.engine.view()?, catalogs, parts: parts.into(), now: crate::now() })
        };
        part::store(&self.disk, parts, frozen).map_err(|error| self.fail(&error))
    }
}

/// Parts of a tenant at one moment.
pub struct Frozen {
    view: Box<dyn View>,
    pub catalogs: Vec<Catalog>,
    parts: Vec<Arc<Part>>,
    now: u64,
}

impl Frozen {
    pub fn reader<'a>(&'a self, part: usize, work: &'a Cell<usize>) -> Reader<'a> {
        let source = Source::Stored(&self.catalogs[part], &*self.view);
        Reader { source, spaces: &self.parts[part].spaces, effort: Effort::Any, now: self.now, work }
    }

    /// For a view of all of `placement`.
    pub fn run(&self, placement: &Placement, op: &Op, work: &Cell<usize>) -> Result<Reply, Fault> {
        if let Place::Part(part) = placement.of(op) {
            return self.reader(part, work).run(op);
        }
        let pages = || {
            let page = |part| match self.reader(part, work).run(op)? {
                Reply::Page(page) => Ok(page),
                _ => Ok(Page::default()),
            };
            (0..self.parts.len()).map(page).collect::<Result<Vec<_>, Fault>>()
        };
        match &op.command {
            Command::Atomic { guards, ops } if guards.is_empty() => ops
                .iter()
                .map(|op| settle(self.run(placement, op, work)))
                .collect::<Result<_, _>>()
                .map(Reply::Each),
            Command::Size => {
                Ok(Reply::Count(self.catalogs.iter().map(|catalog| catalog.database(op.db).keys).sum()))
            }
            Command::Scan(scan) => Ok(merged(pages()?, scan.order, scan.limit, |key, _| key.clone())),
            Command::Lookup(lookup) => Ok(merged(pages()?, lookup.order, lookup.limit, |key, item| {
                position_in_index(lookup, key, item)
            })),
            _ => Err(Error::CrossShard.into()),
        }
    }
}

/// One page from a page of each part: as far as all of them have got.
fn merged(
    pages: Vec<Page<Item>>,
    order: Order,
    limit: u64,
    position: impl Fn(&bytes::Bytes, &Item) -> bytes::Bytes,
) -> Reply {
    let mut resume = pages.iter().filter_map(|page| page.resume.clone()).min_by(|a, b| order.compare(a, b));
    let entries = pages.into_iter().flat_map(|page| page.entries);
    let mut entries: Vec<_> = entries.map(|entry| (position(&entry.0, &entry.1), entry)).collect();
    entries
        .retain(|(position, _)| resume.as_ref().is_none_or(|resume| order.compare(position, resume).is_le()));
    entries.sort_by(|(a, _), (b, _)| order.compare(a, b));
    if entries.len() as u64 > limit.max(1) {
        entries.truncate(limit.max(1) as usize);
        resume = entries.last().map(|(position, _)| position.clone());
    }
    Reply::Page(Page { entries: entries.into_iter().map(|(_, entry)| entry).collect(), resume })
}
