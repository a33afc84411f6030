//! Chooses what to read for a filter and an order. No I/O.
//!
//! A condition is dropped only when the chosen keys say exactly the same; all others are tested on each row.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::Bound::{self, Excluded, Included, Unbounded};

use bytes::Bytes;
use fairgate_kvdb::{Index, IndexRange, JsonPath, Order, Scan, Score, limits};

use super::expr::{Expr, Extraction, Function};
use super::table::{KEY, MEMBER, PLACE, SCORE, Table, VALUE};
use super::value::{Number, Type, Value};

pub type Bounds<T> = (Bound<T>, Bound<T>);

pub enum Keys {
    /// In order, without repeats.
    Points(Vec<Bytes>),
    Range(Bounds<Bytes>),
    Index(JsonPath, Vec<IndexRange>),
}

impl Keys {
    /// Whether the rows come in the order of an indexed value, and not of their keys.
    pub fn follow_values(&self) -> bool {
        let Self::Index(_, ranges) = self else { return false };
        match &ranges[..] {
            [IndexRange::Text(low, high)] => low != high,
            [IndexRange::Number(low, high)] => low != high,
            _ => true,
        }
    }
}

/// Which members of each board.
pub enum Members {
    Named(Vec<Bytes>),
    /// Inclusive, from 1.
    Places(i64, i64),
    Scores(Bounds<Score>),
}

pub struct Access {
    pub table: Table,
    pub keys: Keys,
    pub members: Members,
    pub key_order: Order,
    pub score_order: Order,
    /// The rows come in the order that was asked for.
    pub is_ordered: bool,
    /// A board's members may come in any order, and without their places.
    pub needs_no_places: bool,
    /// The conditions that are left to test.
    pub residue: Vec<Expr>,
}

/// What a condition says of one subject.
enum Test {
    Among(Vec<Value>),
    /// With whether all within the bounds meet it.
    Within(Bounds<Value>, bool),
}

/// The expression of an index on `path`.
pub fn indexed(path: &JsonPath) -> String {
    format!("v->>'{}'", path.to_string().replace('\\', r"\\").replace('\'', "''"))
}

/// The path, if `expr` is something that an index on it serves.
pub fn path_of(expr: &Expr) -> Option<&JsonPath> {
    match expr {
        Expr::Json(Extraction::Text | Extraction::Scalar, document, path) => {
            matches!(**document, Expr::Column(VALUE, _)).then_some(path)
        }
        _ => None,
    }
}

/// The paths whose indexes could serve `conditions`, those with equalities first.
pub fn wanted_paths(conditions: &[Expr]) -> Vec<&JsonPath> {
    let terms = conditions.iter().filter(|condition| condition.columns() == 1 << VALUE).filter_map(term);
    let mut paths: Vec<_> = terms
        .filter_map(|(subject, test)| Some((matches!(test, Test::Within(..)), path_of(subject)?)))
        .collect();
    paths.sort_by_key(|(is_range, _)| *is_range);
    paths.into_iter().map(|(_, path)| path).collect()
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    matches!((a, b), (Expr::Column(a, _), Expr::Column(b, _)) if a == b)
        || path_of(a).is_some_and(|a| Some(a) == path_of(b))
}

fn term(condition: &Expr) -> Option<(&Expr, Test)> {
    Some(match condition {
        Expr::Among(subject, set) => (subject, Test::Among([&set.texts[..], &set.numbers].concat())),
        // A number's text says nothing of its order.
        Expr::Like(subject, _) if subject.kind().is_some_and(Type::is_numeric) => return None,
        Expr::Like(subject, pattern) => {
            let (prefix, is_enough) =
                Some(pattern.prefix()).filter(|(prefix, is_all)| *is_all || !prefix.is_empty())?;
            let (low, high) = Scan::of_prefix(&prefix, 0).range;
            (subject, Test::Within((low.map(Value::Text), high.map(Value::Text)), is_enough))
        }
        Expr::Apply(Function::Compare(order, is_so), parts) => {
            let (subject, order, value) = match &parts[..] {
                [subject, Expr::Value(value)] => (subject, *order, value.clone()),
                [Expr::Value(value), subject] => (subject, order.reverse(), value.clone()),
                _ => return None,
            };
            let bounds = match (order, is_so) {
                _ if value.is_null() => return Some((subject, Test::Among(Vec::new()))),
                (Equal, true) => return Some((subject, Test::Among(vec![value]))),
                (Equal, false) => return None,
                (Less, true) => (Unbounded, Excluded(value)),
                (Greater, false) => (Unbounded, Included(value)),
                (Greater, true) => (Excluded(value), Unbounded),
                (Less, false) => (Included(value), Unbounded),
            };
            (subject, Test::Within(bounds, true))
        }
        Expr::Apply(Function::Or, parts) => {
            let (subject, mut all) = (term(parts.first()?)?.0, Vec::new());
            for part in parts {
                let (same, Test::Among(values)) = term(part)? else { return None };
                is_same(subject, same).then(|| all.extend(values))?;
            }
            (subject, Test::Among(all))
        }
        _ => return None,
    })
}

fn term_on(condition: &Expr, column: usize) -> Option<Test> {
    let term = (condition.columns() == 1 << column).then(|| term(condition))?;
    term.filter(|(subject, _)| matches!(subject, Expr::Column(..))).map(|(_, test)| test)
}

fn texts(values: &[Value]) -> Option<Vec<Bytes>> {
    let mut texts: Vec<_> = values.iter().map(|value| value.as_text().cloned()).collect::<Option<_>>()?;
    texts.sort_unstable();
    texts.dedup();
    Some(texts)
}

/// Takes the condition that lists the values of a text column.
fn take_points(conditions: &mut Vec<Expr>, column: usize) -> Option<Vec<Bytes>> {
    let (at, mut points) =
        conditions.iter().enumerate().find_map(|(at, condition)| match term_on(condition, column)? {
            Test::Among(values) => Some((at, texts(&values)?)),
            Test::Within(..) => None,
        })?;
    conditions.remove(at);
    points.retain(|point| point.len() <= limits::KEY_BYTES);
    Some(points)
}

fn edge<T>(bound: &Bound<T>) -> Option<&T> {
    if let Included(value) | Excluded(value) = bound { Some(value) } else { None }
}

/// Narrows `all` to `more`, unless `convert` cannot say the same of its values.
fn narrow<T: PartialOrd>(
    all: &mut Bounds<T>,
    more: Bounds<Value>,
    convert: impl Fn(&Value) -> Option<T>,
) -> Option<()> {
    let converted = |bound: Bound<Value>| match &bound {
        Included(value) => convert(value).map(Included),
        Excluded(value) => convert(value).map(Excluded),
        Unbounded => Some(Unbounded),
    };
    let tighten = |kept: &mut Bound<T>, new: Bound<T>, inward: Ordering| {
        let is_tighter =
            edge(&new).is_some_and(|value| match edge(kept).and_then(|kept| value.partial_cmp(kept)) {
                Some(Equal) => matches!(new, Excluded(_)),
                order => order.is_none_or(|order| order == inward),
            });
        if is_tighter {
            *kept = new;
        }
    };
    let (low, high) = (converted(more.0)?, converted(more.1)?);
    tighten(&mut all.0, low, Greater);
    tighten(&mut all.1, high, Less);
    Some(())
}

fn is_empty<T: PartialOrd>(bounds: &Bounds<T>) -> bool {
    match bounds {
        (Included(low), Included(high)) => low > high,
        (low, high) => edge(low).zip(edge(high)).is_some_and(|(low, high)| low >= high),
    }
}

/// Takes the conditions that bound a column. `None` if there is none.
fn take_bounds<T: PartialOrd>(
    conditions: &mut Vec<Expr>,
    column: usize,
    convert: impl Fn(&Value) -> Option<T>,
) -> Option<Bounds<T>> {
    let (mut all, mut is_bounded) = ((Unbounded, Unbounded), false);
    conditions.retain(|condition| {
        let (bounds, is_exact) = match term_on(condition, column) {
            Some(Test::Within(bounds, is_exact)) => (bounds, is_exact),
            Some(Test::Among(values)) if column != KEY => {
                let numbers = || values.iter().map(Value::as_number);
                let Some((low, high)) = numbers().min_by(Value::order).zip(numbers().max_by(Value::order))
                else {
                    return true;
                };
                ((Included(low), Included(high)), values.len() == 1)
            }
            _ => return true,
        };
        let is_taken = narrow(&mut all, bounds, &convert).is_some();
        is_bounded |= is_taken;
        !(is_taken && is_exact)
    });
    is_bounded.then_some(all)
}

fn key_range((low, high): Bounds<Bytes>) -> Keys {
    // No key is longer, so these say the same.
    let cut = |bound: &Bound<Bytes>| {
        edge(bound).filter(|key| key.len() > limits::KEY_BYTES).map(|key| key.slice(..limits::KEY_BYTES))
    };
    let range = (cut(&low).map_or(low, Excluded), cut(&high).map_or(high, Included));
    if is_empty(&range) { Keys::Points(Vec::new()) } else { Keys::Range(range) }
}

/// Parts of the index on `path` that hold every row that meets `conditions`, each once, and whether they are points.
fn index_ranges(conditions: &[Expr], path: &JsonPath) -> Option<(Vec<IndexRange>, bool)> {
    let float =
        |value: &Value| value.as_text().is_none().then(|| value.number().map(|n| n.to_float() + 0.0))?;
    let (mut text, mut number) = ((Unbounded, Unbounded), (Unbounded, Unbounded));
    for (_, test) in conditions.iter().filter_map(term).filter(|(subject, _)| path_of(subject) == Some(path))
    {
        match test {
            Test::Among(values) => {
                if let Some(texts) = texts(&values) {
                    let point = |text: Bytes| IndexRange::Text(Included(text.clone()), Included(text));
                    return Some((texts.into_iter().map(point).collect(), true));
                } else if let Some(mut numbers) = values.iter().map(float).collect::<Option<Vec<_>>>() {
                    numbers.sort_unstable_by(f64::total_cmp);
                    numbers.dedup();
                    return Some((
                        numbers.iter().map(|n| IndexRange::Number(Included(*n), Included(*n))).collect(),
                        true,
                    ));
                }
            }
            Test::Within(bounds, _) => {
                narrow(&mut text, bounds.clone(), |value| value.as_text().cloned());
                // The index rounds big integers, so a bound's own value is let in.
                let wide = |bound| edge(bound).cloned().map_or(Unbounded, Included);
                narrow(&mut number, (wide(&bounds.0), wide(&bounds.1)), float);
            }
        }
    }
    let range = match (text, number) {
        (text, number) if is_empty(&text) || is_empty(&number) => return Some((Vec::new(), true)),
        ((Unbounded, Unbounded), (Unbounded, Unbounded)) => return None,
        ((Unbounded, Unbounded), (low, high)) => IndexRange::Number(low, high),
        ((low, high), _) => IndexRange::Text(low, high),
    };
    Some((vec![range], false))
}

fn keys(table: Table, conditions: &mut Vec<Expr>, indexes: &[Index]) -> Keys {
    if let Some(points) = take_points(conditions, KEY) {
        return Keys::Points(points);
    }
    let is_ready = |path: &&JsonPath| indexes.iter().any(|index| index.is_ready && index.path == **path);
    let index = wanted_paths(conditions).into_iter().find(is_ready);
    let index = index.and_then(|path| Some((path.clone(), index_ranges(conditions, path)?)));
    let mut rest = conditions.clone();
    match (take_bounds(&mut rest, KEY, |value| value.as_text().cloned()), index) {
        (range, Some((path, (ranges, are_points)))) if are_points || range.is_none() => {
            Keys::Index(path, ranges)
        }
        (range, _) => {
            // The cache has no order, and so no ranges.
            if table != Table::Cache {
                *conditions = rest;
            }
            key_range(range.unwrap_or((Unbounded, Unbounded)))
        }
    }
}

fn members(conditions: &mut Vec<Expr>) -> Members {
    if let Some(names) = take_points(conditions, MEMBER) {
        return Members::Named(names);
    }
    let place = |value: &Value| match value.number()? {
        Number::Exact(exact) => Some(exact.clamp(0, i64::MAX.into()) as i64),
        Number::Near(_) => None,
    };
    if let Some((low, high)) = take_bounds(conditions, PLACE, place) {
        let inner = |bound, step, end| match bound {
            Included(place) => place,
            Excluded(place) => i64::saturating_add(place, step),
            Unbounded => end,
        };
        let (low, high) = (inner(low, 1, 1).max(1), inner(high, -1, i64::MAX));
        return if low > high { Members::Named(Vec::new()) } else { Members::Places(low, high) };
    }
    match take_bounds(conditions, SCORE, |value| value.number()?.to_score()) {
        Some(bounds) if is_empty(&bounds) => Members::Named(Vec::new()),
        bounds => bounds.map_or(Members::Places(1, i64::MAX), Members::Scores),
    }
}

impl Access {
    /// `conditions` and `order` are bound.
    pub fn choose(
        table: Table,
        mut conditions: Vec<Expr>,
        order: &[(Expr, bool)],
        indexes: &[Index],
    ) -> Self {
        conditions.retain(|condition| condition.constant().is_none_or(|value| value.truth() != Some(true)));
        let keys = match conditions.iter().any(|condition| condition.constant().is_some()) {
            true => Keys::Points(Vec::new()),
            false => keys(table, &mut conditions, indexes),
        };
        let members =
            if table == Table::Ranks { members(&mut conditions) } else { Members::Named(Vec::new()) };
        let (key_order, score_order) = (Order::Ascending, Order::Descending);
        let mut access = Self {
            table,
            keys,
            members,
            key_order,
            score_order,
            is_ordered: false,
            needs_no_places: false,
            residue: conditions,
        };
        access.is_ordered = access.follow(order).is_some();
        access
    }

    /// Reads in `order`, if it can.
    fn follow(&mut self, order: &[(Expr, bool)]) -> Option<()> {
        let direction = |descends| if descends { Order::Descending } else { Order::Ascending };
        let is_one_key = matches!(&self.keys, Keys::Points(keys) if keys.len() <= 1);
        let column = |expr: &Expr| if let Expr::Column(column, _) = expr { Some(*column) } else { None };
        let mut order = order
            .iter()
            .filter(|(key, _)| key.constant().is_none())
            .map(|(key, descends)| (column(key), *descends))
            .peekable();
        if let Some((_, descends)) = order.next_if(|(column, _)| *column == Some(KEY)) {
            self.key_order = direction(descends);
            match &self.keys {
                Keys::Points(_) => {}
                Keys::Range(_) => (self.table != Table::Cache).then_some(())?,
                Keys::Index(..) => (!self.keys.follow_values()).then_some(())?,
            }
        } else if !is_one_key {
            return order.peek().is_none().then_some(());
        }
        self.score_order = match (&self.members, order.next(), order.next()) {
            (Members::Named(names), ..) if names.len() <= 1 => return Some(()),
            (_, None, _) => return Some(()),
            (Members::Named(_), ..) => return None,
            (_, Some((Some(PLACE), descends)), _) => direction(!descends),
            (_, Some((Some(SCORE), descends)), None) => direction(descends),
            (_, Some((Some(SCORE), descends)), Some((Some(MEMBER), too))) if too == descends => {
                direction(descends)
            }
            _ => return None,
        };
        Some(())
    }

    /// How many rows it reads at most, if it names each.
    pub fn named_rows(&self) -> Option<usize> {
        match (&self.keys, &self.members) {
            (Keys::Points(keys), _) if self.table != Table::Ranks || keys.is_empty() => Some(keys.len()),
            (Keys::Points(keys), Members::Named(names)) => Some(keys.len().saturating_mul(names.len())),
            _ => None,
        }
    }

    /// Whether it goes through all keys.
    pub fn is_whole(&self) -> bool {
        matches!(&self.keys, Keys::Range((low, Unbounded)) if edge(low).is_none_or(Bytes::is_empty))
    }

    /// Whether it reads all keys, or whole boards, to find the rows that a filter wants.
    pub fn is_unindexed(&self) -> bool {
        !self.residue.is_empty() && (self.is_whole() || matches!(self.members, Members::Places(1, i64::MAX)))
    }
}
