//! Unions and intersections of boards.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{Fault, Writer};
use crate::board::SCORE_BYTES;
use crate::limits::COMBINED_MEMBERS;
use crate::{Action, Aggregate, Combine, Condition, Error, Kind, Op, Order, Reply, Score, Span, Usage};

const ZERO: Score = Score::Integer(0);

type Members = Vec<(Bytes, Score)>;

impl Writer<'_> {
    pub(super) fn combine(&mut self, db: u8, combine: &Combine) -> Result<Reply, Fault> {
        let members = merge(self.weighted_boards(db, combine)?, combine)?;
        let slot = self.slot(db, &combine.to, None)?;
        let count = members.len() as u64;
        if count == 0 {
            return self.delete(&slot).map(|()| Reply::Count(0));
        }
        let content = members.iter().map(|(member, _)| Usage::of_pair(member, SCORE_BYTES)).sum();
        self.afford(slot.usage(), Usage::of_key(slot.key) + content)?;
        self.delete(&slot)?;
        // The old value is gone, so the new one may not be refused any more.
        let quota = self.quota.take();
        let add = Action::Add { members, condition: Condition::default() };
        let added = self.run(&Op::on_key(db, combine.to.clone(), add));
        self.quota = quota;
        added.map(|_| Reply::Count(count))
    }

    /// The smallest first, which is the order in which Redis adds them up.
    fn weighted_boards(&mut self, db: u8, combine: &Combine) -> Result<Vec<(Members, Score)>, Fault> {
        let (mut boards, mut total) = (Vec::new(), 0);
        for (key, weight) in &combine.sources {
            total += self.slot(db, key, Some(Kind::Board))?.live().map_or(0, |board| board.content().records);
            if total > COMBINED_MEMBERS {
                let what = "the input of a union or intersection";
                return Err(Error::TooLarge { what, limit: COMBINED_MEMBERS, unit: "members" }.into());
            }
            let (span, order) = (Box::new(Span::Ranks(0, -1)), Order::Ascending);
            let all = Action::Range { span, order, offset: 0, limit: u64::MAX };
            if let Reply::Members { members, .. } = self.run(&Op::on_key(db, key.clone(), all))? {
                boards.push((members, *weight));
            }
        }
        boards.sort_by_key(|(members, _)| members.len());
        Ok(boards)
    }
}

/// What would not be a number, such as 0 times infinity, becomes 0 at the same steps as in Redis.
fn merge(boards: Vec<(Members, Score)>, combine: &Combine) -> Result<Members, Error> {
    let needed = if combine.intersects { boards.len() } else { 1 };
    let mut merged = BTreeMap::<Bytes, (Score, usize)>::new();
    for (members, weight) in boards {
        for (member, score) in members {
            let score = defined(score.times(weight))?;
            let Some((total, count)) = merged.get_mut(&member) else {
                merged.insert(member, (score.unwrap_or(ZERO), 1));
                continue;
            };
            *count += 1;
            *total = match (combine.aggregate, score.or((!combine.intersects).then_some(ZERO))) {
                (Aggregate::Sum, Some(score)) => defined(total.plus(score))?.unwrap_or(ZERO),
                (Aggregate::Min, Some(score)) => score.min(*total),
                (Aggregate::Max, Some(score)) => score.max(*total),
                (Aggregate::Sum, None) => ZERO,
                (_, None) => *total,
            };
        }
    }
    let kept = merged.into_iter().filter(|(_, (_, count))| *count >= needed);
    Ok(kept.map(|(member, (score, _))| (member, score)).collect())
}

fn defined(result: Result<Score, Error>) -> Result<Option<Score>, Error> {
    if result == Err(Error::Undefined) { Ok(None) } else { result.map(Some) }
}
