//! Turns what the store answered into the reply that Redis would give.

use bytes::Bytes;
use fairgate_kvdb::{Error, Kind, Outcome, Page, Reply, Score};

use super::commands::keys::Clock;
use super::commands::scans::{self, Filter};
use super::commands::server::{self, Local};
use super::encode::Encoder;
use super::fault::{Fault, UNEXPECTED, WRONG_KIND};
use super::glob::Glob;

/// Nothing has been written if it is a fault.
pub type Answer = Result<(), Fault>;

/// How a command shows its outcome.
pub enum Form {
    /// The obvious way for each kind of reply.
    Plain,
    Ok,
    /// How many keys were found.
    Sum,
    /// 1 or 0, for a write with a condition.
    Applied,
    /// The value that a write replaced.
    Old,
    Length(Kind),
    Slice(i64, i64),
    Type,
    Expiry(Clock),
    Renamed {
        replace: bool,
    },
    /// The values of several keys, with nil for one of another kind.
    Texts,
    /// The one value or score of a list.
    First,
    FieldExists,
    FieldLength,
    Fields {
        names: bool,
        values: bool,
    },
    /// Plain, but for the errors of a field's increment.
    FieldSum,
    /// Plain, but for the error of a score's increment.
    ScoreSum,
    /// Members that were added or got another score.
    Changed,
    Rank,
    Around,
    Members(Scores),
    Page(Box<Filter>),
    Keys(Box<Glob>),
    /// Which of its sections `INFO` shows.
    Info([bool; 6]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scores {
    Without,
    /// Each after its member.
    Flat,
    /// In RESP3, each in an array with its member.
    Paired,
}

pub fn type_name(kind: Kind) -> &'static str {
    match kind {
        Kind::Text => "string",
        Kind::Hash => "hash",
        Kind::Board => "zset",
    }
}

/// About how much work it is to write these: one for each value. An entry of a page may be matched to a pattern too.
pub fn elements(outcomes: &[Outcome]) -> usize {
    const PAGE_ENTRY: usize = 8;
    let of_reply = |reply: &Reply| match reply {
        Reply::Values(values) => values.len(),
        Reply::Scores(scores) => scores.len(),
        Reply::Members { members, .. } => members.len(),
        Reply::Fields(page) => PAGE_ENTRY * page.entries.len(),
        Reply::MemberPage(page) => PAGE_ENTRY * page.entries.len(),
        Reply::Page(page) => PAGE_ENTRY * page.entries.len(),
        Reply::Each(outcomes) => elements(outcomes),
        _ => 1,
    };
    outcomes.iter().flatten().map(of_reply).sum()
}

impl Form {
    #[inline]
    pub fn render(&self, outcome: Outcome, local: &mut Local) -> Answer {
        let reply = outcome.map_err(|error| self.fault(error))?;
        let out = &mut local.out;
        match (self, reply) {
            (Self::Plain | Self::FieldSum | Self::ScoreSum, reply) => return plain(reply, out),
            (Self::Ok, _) | (Self::Renamed { replace: true }, Reply::Count(_)) => out.ok(),
            (Self::Sum, reply) => out.integer(sum(reply)?),
            (Self::Applied, Reply::Written { applied, .. }) => out.integer(u8::from(applied)),
            (Self::Old, Reply::Written { old, .. }) => out.optional(old),
            (Self::Length(_), Reply::Nil) => out.integer(0),
            (Self::Length(kind), Reply::Item(item)) if item.kind == *kind => out.integer(item.length),
            (Self::Length(_), Reply::Item(_)) => return Err(WRONG_KIND),
            (Self::Slice(..), Reply::Nil) => out.bulk(""),
            (Self::Slice(start, end), Reply::Item(item)) => {
                out.value(item.value.slice_ref(slice(&item.value, *start, *end)))
            }
            (Self::Type, Reply::Nil) => out.status("none"),
            (Self::Type, Reply::Item(item)) => out.status(type_name(item.kind)),
            (Self::Expiry(_), Reply::Nil) => out.integer(-2),
            (Self::Expiry(clock), Reply::Item(item)) => {
                out.integer(item.expires_at.map_or(-1, |time| clock.show(time) as i64));
            }
            (Self::Renamed { .. }, Reply::Nil) => return Err(Fault::fixed("ERR no such key")),
            (Self::Renamed { .. }, Reply::Count(count)) => out.integer(count),
            (Self::Texts, Reply::Each(outcomes)) => return texts(outcomes, out),
            (Self::First, Reply::Values(values)) => out.optional(first(values)),
            (Self::First, Reply::Scores(scores)) => optional_score(first(scores), out),
            (Self::FieldExists, Reply::Values(values)) => out.integer(u8::from(first(values).is_some())),
            (Self::FieldLength, Reply::Values(values)) => {
                out.integer(first(values).unwrap_or_default().len())
            }
            (Self::Fields { names, values }, Reply::Fields(page)) => {
                return fields(page, *names, *values, out);
            }
            (Self::Changed, Reply::Added { added, changed }) => out.integer(added + changed),
            (Self::Rank, Reply::Nil) => out.nil(),
            (Self::Rank, Reply::Members { first, .. }) => out.integer(first),
            (Self::Around, Reply::Nil) => out.nil_array(),
            (Self::Around, Reply::Members { first, members }) => {
                out.array(2);
                out.integer(first);
                list_members(&members, Scores::Paired, out);
            }
            (Self::Members(scores), Reply::Members { members, .. }) => list_members(&members, *scores, out),
            (Self::Page(filter), reply) => return filter.render(reply, &local.budget.redis_cursors, out),
            (Self::Keys(glob), reply) => return scans::render_keys(glob, reply, out),
            (Self::Info(sections), reply) => return server::render_info(*sections, reply, local),
            _ => return Err(UNEXPECTED),
        }
        Ok(())
    }

    #[cold]
    fn fault(&self, error: Error) -> Fault {
        match (self, error) {
            (Self::FieldSum, Error::NotAnInteger) => Fault::fixed("ERR hash value is not an integer"),
            (Self::FieldSum, Error::NotANumber) => Fault::fixed("ERR hash value is not a float"),
            (Self::ScoreSum, Error::Undefined) => Fault::fixed("ERR resulting score is not a number (NaN)"),
            (_, error) => error.into(),
        }
    }
}

#[inline]
fn plain(reply: Reply, out: &mut Encoder) -> Answer {
    match reply {
        Reply::Written { applied: true, .. } => out.ok(),
        Reply::Nil | Reply::Written { .. } => out.nil(),
        Reply::Count(count) | Reply::Added { added: count, .. } => out.integer(count),
        Reply::Number(number) => out.integer(number),
        Reply::Text(text) => out.bulk(text),
        Reply::Item(item) => out.value(item.value),
        Reply::Score(score) => out.score(score),
        Reply::Values(values) => {
            out.array(values.len());
            values.into_iter().for_each(|value| out.optional(value));
        }
        Reply::Scores(scores) => {
            out.array(scores.len());
            scores.into_iter().for_each(|score| optional_score(score, out));
        }
        _ => return Err(UNEXPECTED),
    }
    Ok(())
}

fn first<T>(list: Vec<Option<T>>) -> Option<T> {
    list.into_iter().next().flatten()
}

fn optional_score(score: Option<Score>, out: &mut Encoder) {
    match score {
        Some(score) => out.score(score),
        None => out.nil(),
    }
}

fn sum(reply: Reply) -> Result<u64, Fault> {
    match reply {
        Reply::Nil => Ok(0),
        Reply::Item(_) => Ok(1),
        Reply::Count(count) => Ok(count),
        Reply::Each(outcomes) => outcomes.into_iter().map(|outcome| sum(outcome?)).sum(),
        _ => Err(UNEXPECTED),
    }
}

/// From `start` to `end` inclusive, where negative ones count from the end.
fn slice(text: &[u8], start: i64, end: i64) -> &[u8] {
    let place = |at: i64| if at < 0 { (text.len() as i64 + at).max(0) as usize } else { at as usize };
    let is_inverted = end < start && start < 0;
    text.get(place(start)..text.len().min(place(end) + 1)).filter(|_| !is_inverted).unwrap_or_default()
}

fn texts(outcomes: Vec<Outcome>, out: &mut Encoder) -> Answer {
    let values = outcomes.into_iter().map(|outcome| match outcome {
        Ok(Reply::Item(item)) => Ok(Some(item.value)),
        Ok(_) | Err(Error::WrongKind) => Ok(None),
        Err(error) => Err(error),
    });
    plain(Reply::Values(values.collect::<Result<_, _>>()?), out)
}

fn fields(page: Page<Bytes>, names: bool, values: bool, out: &mut Encoder) -> Answer {
    if page.resume.is_some() {
        return Err(Fault::fixed("ERR the hash is too large for one reply; use HSCAN"));
    }
    if names && values {
        out.map(page.entries.len())
    } else {
        out.array(page.entries.len())
    }
    for (name, value) in page.entries {
        [names.then_some(name), values.then_some(value)]
            .into_iter()
            .flatten()
            .for_each(|text| out.value(text));
    }
    Ok(())
}

fn list_members(members: &[(Bytes, Score)], scores: Scores, out: &mut Encoder) {
    let is_nested = scores == Scores::Paired && out.is_resp3;
    out.array(members.len() * if scores == Scores::Without || is_nested { 1 } else { 2 });
    for (member, score) in members {
        if is_nested {
            out.array(2);
        }
        out.bulk(member);
        if scores != Scores::Without {
            out.score(*score);
        }
    }
}
