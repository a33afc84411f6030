//! A search as it applies to one part of a logstore: what the index knows, and which rows must be looked at.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::BooleanBufferBuilder;
use arrow::buffer::BooleanBuffer;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use roaring::RoaringBitmap;

use super::{Search, Test};
use crate::index::{Hits, Lookup};
use crate::scan::{Chunk, Selection, Source};
use crate::{Error, Field, Fields};

pub struct Matcher(Node);

enum Node {
    All(Vec<Node>),
    Any(Vec<Node>),
    Not(Box<Node>),
    Known(Arc<RoaringBitmap>),
    /// Among these rows, or among all.
    Doubtful(Option<Arc<RoaringBitmap>>, Check),
}

struct Check {
    field: Field,
    path: String,
    test: Arc<Test>,
}

fn bits(rows: &RoaringBitmap, span: Range<u32>) -> BooleanBuffer {
    let mut bits = BooleanBufferBuilder::new(span.len());
    bits.append_n(span.len(), false);
    rows.range(span.clone()).for_each(|row| bits.set_bit((row - span.start) as usize, true));
    bits.finish()
}

impl Matcher {
    /// `fields` are the part's.
    pub(crate) async fn new(
        search: &Search,
        fields: &Fields,
        index: Option<&Lookup<'_>>,
    ) -> Result<Self, Error> {
        Node::new(search, fields, index).await.map(Self)
    }

    /// If not, the chunk need not be read.
    pub fn may_find_in(&self, chunk: &Chunk) -> bool {
        self.0.may_find_in(&chunk.span())
    }

    /// Those of `rows` that it finds. Both have a bit for each row of the chunk.
    pub async fn among(&self, chunk: &Chunk, rows: BooleanBuffer) -> Result<BooleanBuffer, Error> {
        self.0.among(chunk, rows).await
    }
}

impl Node {
    fn new<'a>(
        search: &'a Search,
        fields: &'a Fields,
        index: Option<&'a Lookup<'a>>,
    ) -> BoxFuture<'a, Result<Self, Error>> {
        let build = async move {
            let mut nodes = Vec::new();
            match search {
                Search::Not(part) => return Ok(Self::Not(Self::new(part, fields, index).await?.into())),
                Search::Hint(field, words) => {
                    let rows =
                        match index.filter(|_| fields.get(field).is_some_and(|field| field.kind.is_text())) {
                            Some(index) => index.candidates(field, words).await?,
                            None => None,
                        };
                    return Ok(rows.map_or(Self::All(nodes), Self::Known));
                }
                Search::All(parts) | Search::Any(parts) => {
                    for part in parts {
                        nodes.push(Self::new(part, fields, index).await?);
                    }
                }
                Search::Test(target, test) => {
                    let is_read =
                        |field: &&Field| target.as_ref().is_none_or(|target| target.is(&field.name));
                    for field in fields
                        .iter()
                        .filter(is_read)
                        .filter(|field| field.kind.is_text() || !test.needs_text())
                    {
                        let path = target.as_ref().map(|target| target.path.clone()).unwrap_or_default();
                        let check = Check { field: field.clone(), path, test: test.clone() };
                        match (&**test, index) {
                            // A nested number may be spelt otherwise than in the JSON around it, as 1.50 is.
                            (Test::Words(words), Some(index))
                                if field.kind.is_text()
                                    && (check.path.is_empty()
                                        || words.iter().all(|word| word.needs_text)) =>
                            {
                                let Hits { sure, doubtful } = index.phrase(&field.name, words).await?;
                                if check.path.is_empty() {
                                    nodes.extend([Self::Known(sure), Self::Doubtful(Some(doubtful), check)]);
                                } else {
                                    nodes.push(Self::Doubtful(Some((&*sure | &*doubtful).into()), check));
                                }
                            }
                            _ => nodes.push(Self::Doubtful(None, check)),
                        }
                    }
                    nodes.retain(|node| node.may_find_in(&(0..u32::MAX)));
                }
            }
            nodes.sort_by_cached_key(Self::cost);
            Ok(if matches!(search, Search::All(_)) { Self::All(nodes) } else { Self::Any(nodes) })
        };
        build.boxed()
    }

    /// Cheap tests go first, and leave fewer rows to the others.
    fn cost(&self) -> u8 {
        match self {
            Self::All(nodes) | Self::Any(nodes) => nodes.iter().map(Self::cost).max().unwrap_or(0),
            Self::Not(node) => node.cost(),
            Self::Known(_) => 0,
            Self::Doubtful(_, check) => 1 + u8::from(check.field.kind.is_text()),
        }
    }

    fn may_find_in(&self, span: &Range<u32>) -> bool {
        match self {
            Self::All(nodes) => nodes.iter().all(|node| node.may_find_in(span)),
            Self::Any(nodes) => nodes.iter().any(|node| node.may_find_in(span)),
            Self::Known(rows) | Self::Doubtful(Some(rows), _) => rows.range_cardinality(span.clone()) > 0,
            Self::Not(_) | Self::Doubtful(None, _) => true,
        }
    }

    fn among<'a>(
        &'a self,
        chunk: &'a Chunk,
        mut rows: BooleanBuffer,
    ) -> BoxFuture<'a, Result<BooleanBuffer, Error>> {
        let find = async move {
            match self {
                Self::All(nodes) => {
                    for node in nodes {
                        rows = node.among(chunk, rows).await?;
                    }
                }
                Self::Any(nodes) => {
                    let mut missed = rows.clone();
                    for node in nodes {
                        missed = &missed ^ &node.among(chunk, missed.clone()).await?;
                    }
                    rows = &rows ^ &missed;
                }
                Self::Not(node) => rows = &rows ^ &node.among(chunk, rows.clone()).await?,
                Self::Known(known) => rows = &rows & &bits(known, chunk.span()),
                Self::Doubtful(None, check) => rows = check.among(chunk, rows).await?,
                Self::Doubtful(Some(doubtful), check) => {
                    rows = check.among(chunk, &rows & &bits(doubtful, chunk.span())).await?
                }
            }
            Ok(rows)
        };
        find.boxed()
    }
}

impl Check {
    async fn among(&self, chunk: &Chunk, rows: BooleanBuffer) -> Result<BooleanBuffer, Error> {
        let selection = Selection::of(&rows);
        if selection.is_empty() {
            return Ok(rows);
        }
        let column = chunk.column(&Source::Field(self.field.clone()), &selection).await?;
        let passed = column.spread(self.test.passed(column.values(), &self.path));
        // A search can have hundreds of these, and must end its time slice between them.
        tokio::task::yield_now().await;
        if passed.len() == rows.len() {
            return Ok(passed);
        }
        let mut found = BooleanBufferBuilder::new(rows.len());
        found.append_n(rows.len(), false);
        passed.set_indices().for_each(|at| found.set_bit(selection.row(at) as usize, true));
        Ok(found.finish())
    }
}
