//! Reads a logstore as it was at one moment.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::SchemaRef;
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use crate::rows::{conform, times};
use crate::segment::{Segment, Storage};
use crate::{Error, Field, Fields, Search, Time};

type Batches = BoxStream<'static, Result<RecordBatch, Error>>;

/// It keeps its segments' files from being deleted.
pub struct Snapshot {
    pub fields: Arc<Fields>,
    /// Rows before this have expired.
    pub(crate) earliest: Time,
    pub(crate) segments: Arc<[Arc<Segment>]>,
    pub(crate) unflushed: Vec<RecordBatch>,
    pub(crate) storage: Arc<Storage>,
}

pub struct Scan {
    /// The fields to return after the time, or `None` for all.
    pub fields: Option<Vec<String>>,
    pub times: RangeInclusive<Time>,
    pub search: Option<Search>,
    /// Without, every row is looked at. The rows found are the same.
    pub uses_index: bool,
}

impl Default for Scan {
    fn default() -> Self {
        Self { fields: None, times: Time::MIN..=Time::MAX, search: None, uses_index: true }
    }
}

/// A scan, settled for a snapshot.
struct Plan {
    scan: Scan,
    wanted: Fields,
    schema: SchemaRef,
    storage: Arc<Storage>,
}

impl Snapshot {
    pub fn segments(&self) -> usize {
        self.segments.len()
    }

    pub fn stored_bytes(&self) -> u64 {
        self.segments.iter().map(|segment| segment.stored_bytes()).sum()
    }

    /// The rows come in no set order. The stream does its work on the thread that polls it.
    pub fn scan(&self, mut scan: Scan) -> Result<Batches, Error> {
        let field = |name: &String| {
            self.fields
                .get(name)
                .cloned()
                .ok_or_else(|| Error::Invalid(format!("the logstore has no field `{name}`")))
        };
        let wanted: Fields = match &scan.fields {
            Some(names) => names.iter().map(field).collect::<Result<Vec<_>, _>>()?.into(),
            None => Fields::clone(&self.fields),
        };
        scan.times = self.earliest.max(*scan.times.start())..=*scan.times.end();
        let is_in_time = |segment: &&Arc<Segment>| {
            segment.times.start() <= scan.times.end() && scan.times.start() <= segment.times.end()
        };
        let segments: Vec<_> = self.segments.iter().filter(is_in_time).cloned().collect();
        let plan = Arc::new(Plan { scan, schema: wanted.schema(), wanted, storage: self.storage.clone() });
        let own = plan.clone();
        let stored = stream::iter(segments).then(move |segment| own.clone().read(segment)).try_flatten();
        let unflushed = stream::iter(self.unflushed.clone()).map(move |batch| plan.finish(&batch, true));
        Ok(stored.chain(unflushed).try_filter(|batch| std::future::ready(batch.num_rows() > 0)).boxed())
    }
}

impl Plan {
    async fn read(self: Arc<Self>, segment: Arc<Segment>) -> Result<Batches, Error> {
        let opened = self.storage.segment(&segment).await?;
        let (rows, is_doubtful) = match &self.scan.search {
            Some(search) if self.scan.uses_index => {
                let hits = opened.index.hits(search, &segment.fields).await?;
                let is_doubtful = hits.sure.len() < hits.possible.len();
                (Some(hits.possible).filter(|rows| rows.len() < segment.rows.into()), is_doubtful)
            }
            search => (None, search.is_some()),
        };
        if rows.as_ref().is_some_and(|rows| rows.is_empty()) {
            return Ok(stream::empty().boxed());
        }
        let search = self.scan.search.as_ref().filter(|_| is_doubtful);
        let is_read = |field: &Field| {
            self.wanted.get(&field.name).is_some() || search.is_some_and(|search| search.reads(field))
        };
        let fields = segment.fields.iter().enumerate().filter(|(_, field)| is_read(field)).map(|(at, _)| at);
        let batches = opened.read(fields, rows.as_ref())?;
        let finish = move |batch: Result<RecordBatch, Error>| {
            let _kept_from_deletion = &segment;
            self.finish(&batch?, is_doubtful)
        };
        Ok(batches.map(finish).boxed())
    }

    /// Keeps the rows that are wanted, in the columns that are. Unless `is_doubtful`, the search has found them all.
    fn finish(&self, batch: &RecordBatch, is_doubtful: bool) -> Result<RecordBatch, Error> {
        let times = times(batch);
        let mut kept = BooleanBuffer::collect_bool(times.len(), |row| self.scan.times.contains(&times[row]));
        if let Some(search) = self.scan.search.as_ref().filter(|_| is_doubtful) {
            kept = search.among(batch, &kept);
        }
        let names = batch.schema_ref().fields().iter().map(|field| field.name()).enumerate();
        let columns: Vec<_> = names
            .filter(|(at, name)| *at == 0 || self.wanted.get(name).is_some())
            .map(|(at, _)| at)
            .collect();
        let rows = arrow_select::filter::filter_record_batch(
            &batch.project(&columns)?,
            &BooleanArray::new(kept, None),
        )?;
        conform(&rows, &self.schema)
    }
}
