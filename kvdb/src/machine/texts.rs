//! Writes to text items, counters among them.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::writer::Slot;
use super::{Fault, Writer};
use crate::limits::{self, VALUE_BYTES};
use crate::number::add_decimals;
use crate::record::{Body, INLINE_BYTES};
use crate::{Action, Condition, Error, Reply, Usage, When, parse_integer};

/// For each byte of a value that is changed in place: it is copied, held in the buffer and stored anew.
const REWRITE_TOIL: usize = 4;

pub fn incremented(old: Option<&[u8]>, by: i64) -> Result<(i64, Bytes), Error> {
    let old = old.map_or(Some(0), parse_integer).ok_or(Error::NotAnInteger)?;
    let sum = old.checked_add(by).ok_or(Error::Overflow)?;
    Ok((sum, Bytes::copy_from_slice(itoa::Buffer::new().format(sum).as_bytes())))
}

pub fn incremented_decimal(old: Option<&[u8]>, by: &[u8]) -> Result<Bytes, Error> {
    add_decimals(old.unwrap_or(b"0"), by).map(Bytes::from)
}

impl Writer<'_> {
    pub(super) fn write_text(&mut self, slot: &Slot<'_>, action: &Action) -> Result<Reply, Fault> {
        let old_text = || slot.live().map(|record| self.reader().text(&slot.space, record)).transpose();
        let (value, reply) = match action {
            Action::Set { value, when, expiry, returns_old } => {
                let version = slot.live().map(|record| record.head.version);
                let applied = match *when {
                    When::Always => true,
                    When::Absent => version.is_none(),
                    When::Present => version.is_some(),
                    When::Version(expected) => version.unwrap_or(0) == expected,
                };
                let old = if *returns_old { old_text()? } else { None };
                old.iter().try_for_each(|old| self.reader().charge(old.len()))?;
                if applied {
                    self.set_text(slot, value, self.expiry_time(slot, *expiry))?;
                }
                return Ok(Reply::Written { applied, existed: version.is_some(), old });
            }
            Action::Take | Action::GetAndExpire(_) => {
                let reply = self.reader().inspect(&slot.space, slot.live(), true)?;
                match action {
                    Action::GetAndExpire(crate::Expiry::Keep) => {}
                    Action::GetAndExpire(expiry) => _ = self.expire(slot, *expiry, Condition::default())?,
                    _ => self.delete(slot)?,
                }
                return Ok(reply);
            }
            Action::IncrementPresent(_) if slot.live().is_none() => return Ok(Reply::Nil),
            Action::Increment(by) | Action::IncrementPresent(by) => {
                let (sum, text) = incremented(old_text()?.as_deref(), *by)?;
                (text, Reply::Number(sum))
            }
            Action::IncrementDecimal(by) => {
                let sum = incremented_decimal(old_text()?.as_deref(), by)?;
                (sum.clone(), Reply::Text(sum))
            }
            Action::Append(bytes) => {
                let old = old_text()?.unwrap_or_default();
                overwritten(&old, old.len() as u64, bytes)?
            }
            Action::Overwrite { bytes, .. } if bytes.is_empty() => {
                return Ok(Reply::Count(slot.live().map_or(0, |record| record.content().bytes)));
            }
            Action::Overwrite { offset, bytes } => {
                overwritten(&old_text()?.unwrap_or_default(), *offset, bytes)?
            }
            _ => return Err(Error::WrongKind.into()),
        };
        self.toil.update(|toil| toil + value.len() * REWRITE_TOIL);
        self.set_text(slot, &value, slot.expires_at())?;
        Ok(reply)
    }

    pub(super) fn set_many(
        &mut self,
        db: u8,
        pairs: &[(Bytes, Bytes)],
        only_new: bool,
    ) -> Result<Reply, Fault> {
        // Of a key that comes twice, the last counts.
        let mut last = BTreeMap::new();
        last.extend(pairs.iter().map(|(key, value)| (key, value)));
        let slots = last.keys().map(|key| self.slot(db, key, None)).collect::<Result<Vec<_>, _>>()?;
        if only_new && slots.iter().any(|slot| slot.live().is_some()) {
            return Ok(Reply::Count(0));
        }
        let new = last.iter().map(|(key, value)| Usage::of_pair(key, value.len())).sum();
        self.afford(slots.iter().map(Slot::usage).sum(), new)?;
        slots.iter().zip(last.values()).try_for_each(|(slot, value)| self.put_text(slot, value, None))?;
        Ok(Reply::Count(1))
    }

    fn set_text(&mut self, slot: &Slot<'_>, value: &Bytes, expires_at: Option<u64>) -> Result<(), Fault> {
        if expires_at.is_some_and(|at| at <= self.now) {
            return self.replace(slot, None);
        }
        self.afford(slot.usage(), Usage::of_pair(slot.key, value.len()))?;
        self.put_text(slot, value, expires_at)
    }

    fn put_text(&mut self, slot: &Slot<'_>, value: &Bytes, expires_at: Option<u64>) -> Result<(), Fault> {
        let record = if value.len() <= INLINE_BYTES {
            self.new_record(Body::Text, value.clone(), expires_at)
        } else {
            let id = self.state.catalog.tick();
            self.state.buffer.put(slot.space.pieces(id), Some(value.clone().into()));
            self.new_record(Body::LongText { id, bytes: value.len() as u64 }, Bytes::new(), expires_at)
        };
        self.replace(slot, Some(&record))
    }
}

/// `old` with `bytes` at `offset`, and zeros in any gap.
fn overwritten(old: &[u8], offset: u64, bytes: &[u8]) -> Result<(Bytes, Reply), Error> {
    let end = (offset as usize).saturating_add(bytes.len());
    limits::check("a value", end, VALUE_BYTES)?;
    let mut value = vec![0; end.max(old.len())];
    value[..old.len()].copy_from_slice(old);
    value[offset as usize..end].copy_from_slice(bytes);
    let length = Reply::Count(value.len() as u64);
    Ok((value.into(), length))
}
