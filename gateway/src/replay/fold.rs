//! Folds a stream of statements into counts, and the few samples that the gateway is to judge.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use fairgate_scorer::{Analysis, Scanner, Syntax};
use xxhash_rust::xxh3::xxh3_64;

use super::log::Statement;
use super::messages::{LoggedCost, LoggedShape, MAX_SAMPLES, Sample};
use crate::mysql::session::prejudge::RESTORE_BYTES;
use crate::sql::password::is_set_in;

/// The shapes of one fingerprint that are judged apart. Further ones join the last.
const MAX_VARIANTS: usize = 8;
/// Of longer statements, one sample is kept.
const SHORT_BYTES: usize = 16 << 10;
const MAX_BYTES: usize = 64 << 20;
/// About what a group and a key take beside their texts, with room for the maps to grow.
const GROUP_BYTES: usize = 1024;
const KEY_BYTES: usize = 96;

/// Statements of one account, database and fingerprint, whose literals are of the same types and magnitudes.
pub struct Group {
    pub owner: usize,
    pub fingerprint: u64,
    /// Without literals.
    pub text: String,
    pub count: u64,
    /// The sum of its runs' work, and the most rows that one examined.
    pub logged: Option<(Duration, u64)>,
    pub shape: LoggedShape,
}

pub struct Fold {
    syntax: Syntax,
    hasher: RandomState,
    scanner: Scanner,
    groups: Vec<Group>,
    by_key: HashMap<(u64, u128), usize>,
    /// How many groups each fingerprint has, and the last of them.
    by_fingerprint: HashMap<(u64, u64), (usize, usize)>,
    bytes: usize,
}

impl Fold {
    pub fn new(syntax: Syntax) -> Self {
        let hasher = RandomState::new();
        let (scanner, by_key, by_fingerprint) =
            (Scanner::new(hasher.hash_one(0)), HashMap::new(), HashMap::new());
        Self { syntax, hasher, scanner, groups: Vec::new(), by_key, by_fingerprint, bytes: 0 }
    }

    /// Whether it must be emptied before the next statement.
    pub fn is_full(&self) -> bool {
        self.bytes > MAX_BYTES
    }

    pub fn take(&mut self) -> Vec<Group> {
        std::mem::replace(self, Self::new(self.syntax)).groups
    }

    /// Returns the place of the statement's group.
    pub fn add(&mut self, owner: usize, statement: &Statement<'_>) -> usize {
        let Statement { user, database, sql, run } = *statement;
        let source = self.hasher.hash_one((owner, user, database, sql.len() >= RESTORE_BYTES));
        let key = (source, self.scanner.key(sql, self.syntax));
        let index = self.by_key.get(&key).copied().unwrap_or_else(|| {
            let index = self.group_for(owner, source, statement);
            self.by_key.insert(key, index);
            self.bytes += KEY_BYTES;
            index
        });
        let group = &mut self.groups[index];
        group.count += 1;
        if let Some(run) = run {
            let (work, rows) = group.logged.unwrap_or_default();
            group.logged = Some((work.saturating_add(run.work), rows.max(run.rows_examined)));
        }
        let cost = run.map(|run| LoggedCost {
            rows_examined: run.rows_examined,
            rows_sent: run.rows_sent,
            work_microseconds: run.work.as_micros() as u64,
        });
        let before = group.shape.bytes();
        group.offer(sql, cost, self.syntax);
        self.bytes = self.bytes + group.shape.bytes() - before;
        index
    }

    fn group_for(&mut self, owner: usize, source: u64, statement: &Statement<'_>) -> usize {
        let Analysis { fingerprint, text, .. } = Analysis::of(statement.sql, self.syntax);
        let (variants, last) = self.by_fingerprint.entry((source, fingerprint)).or_default();
        if *variants < MAX_VARIANTS {
            (*variants, *last) = (*variants + 1, self.groups.len());
            let (user, database) = (statement.user.map(String::from), statement.database.map(String::from));
            self.bytes += GROUP_BYTES + text.len();
            let shape = LoggedShape { user, database, samples: Vec::new() };
            self.groups.push(Group { owner, fingerprint, text, count: 0, logged: None, shape });
        }
        *last
    }
}

impl Group {
    /// Keeps the runs that examined the most rows. Among equals a hash decides, which picks evenly from the
    /// distinct texts, and the same ones every time.
    fn offer(&mut self, sql: &[u8], cost: Option<LoggedCost>, syntax: Syntax) {
        let rank = |sql: &[u8], cost: Option<LoggedCost>| (cost.map(|cost| cost.rows_examined), xxh3_64(sql));
        let (samples, own) = (&mut self.shape.samples, rank(sql, cost));
        let is_behind = |sample: &Sample| rank(&sample.sql, sample.cost) < own;
        if samples.len() == MAX_SAMPLES && !samples.last().is_some_and(is_behind) {
            return;
        }
        let place = samples.iter().position(is_behind).unwrap_or(samples.len());
        if samples[..place].iter().any(|sample| sample.sql == sql) || place > 0 && sql.len() > SHORT_BYTES {
            return;
        }
        samples.retain(|sample| sample.sql != sql);
        // A password has no business in a request, and changes no verdict.
        let sql = if is_set_in(sql, syntax) { self.text.as_bytes() } else { sql };
        samples.insert(place, Sample { sql: sql.to_vec(), cost });
        let short = samples[1..].iter().take_while(|sample| sample.sql.len() <= SHORT_BYTES).count();
        samples.truncate(MAX_SAMPLES.min(1 + short));
    }
}

impl LoggedShape {
    pub fn bytes(&self) -> usize {
        self.samples.iter().map(|sample| sample.sql.len()).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::replay::log::Run;
    use crate::sql::TEST_SYNTAX;

    fn add(fold: &mut Fold, sql: &str, rows_examined: u64) {
        let run = Some(Run { rows_examined, ..Run::default() });
        fold.add(0, &Statement { user: Some("u"), database: None, sql: sql.as_bytes(), run });
    }

    #[test]
    fn keeps_the_dearest_distinct_runs() {
        let mut fold = Fold::new(TEST_SYNTAX);
        for (id, rows) in [(1, 5), (2, 90), (2, 91), (3, 70), (4, 1), (5, 80), (2, 89)] {
            add(&mut fold, &format!("SELECT {id}"), rows);
        }
        let [group] = &fold.take()[..] else { panic!("one group") };
        let kept: Vec<_> = group.shape.samples.iter().map(|sample| sample.sql.as_slice()).collect();
        assert_eq!((group.count, kept), (7, vec![b"SELECT 2".as_slice(), b"SELECT 5", b"SELECT 3"]));
    }

    #[test]
    fn a_fingerprint_has_few_groups_and_the_fold_fills_up() {
        let mut fold = Fold::new(TEST_SYNTAX);
        (0..40).for_each(|bits| add(&mut fold, &format!("SELECT * FROM t LIMIT {}", 1u64 << bits), 0));
        let groups = fold.take();
        assert_eq!((groups.len(), groups.iter().map(|group| group.count).sum()), (MAX_VARIANTS, 40u64));

        let padding = "x".repeat(1 << 20);
        for table in 0..=MAX_BYTES >> 20 {
            add(&mut fold, &format!("INSERT INTO t{table} VALUES ('{padding}')"), 0);
        }
        assert!(fold.is_full());
    }

    #[test]
    fn keeps_no_password() {
        let mut fold = Fold::new(TEST_SYNTAX);
        add(&mut fold, "SET PASSWORD = PASSWORD('secret')", 0);
        assert_eq!(fold.take()[0].shape.samples[0].sql, b"SET PASSWORD = PASSWORD(?)");
    }
}
