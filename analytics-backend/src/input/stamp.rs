//! Which of a row's fields holds its time.

use super::Line;
use crate::rows::SECONDS;
use crate::time::SECOND;
use crate::{Error, TIME, Time, Values};

/// Where it is looked for, in this order, after the name that the logstore has for it.
const TIME_FIELDS: [&str; 6] = [TIME, SECONDS, "@timestamp", "timestamp", "time", "ts"];
/// The first so many of them are not kept as fields.
const RESERVED: usize = 3;
/// The first so many must hold a time. The others often hold a duration.
const CERTAIN: usize = 5;
/// A smaller number is a duration or a spreadsheet's count of days, and not a time in 1970.
const EARLIEST_LIKELY: Time = 946_684_800 * SECOND;

/// Such as 03/05/2026, which is a day in March or one in May.
fn is_date(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit()) && text.matches(['/', '.', '-']).count() >= 2
}

/// If it `is_strict`, each of those fields must hold a time. That suits a table, in which a row of units or of totals
/// looks like any other.
pub(super) fn with_time<'a>(
    mut values: Values<'a>,
    is_strict: bool,
    own_name: Option<&str>,
    read: &dyn Fn(&str) -> Option<Time>,
) -> Result<Line<'a>, Error> {
    let mut found = None;
    for (rank, wanted) in [own_name.unwrap_or(TIME)].into_iter().chain(TIME_FIELDS).enumerate() {
        let Some(at) = values.iter().position(|(name, _)| name.eq_ignore_ascii_case(wanted)) else {
            continue;
        };
        if found.is_none() {
            let text = values[at].1.text();
            let is_likely = |time: &Time| rank < RESERVED || *time >= EARLIEST_LIKELY || is_date(&text);
            found = read(text.trim_ascii()).filter(is_likely);
            if found.is_none() && (is_strict || rank < CERTAIN || is_date(&text)) {
                let forms = "a Unix time, or a time such as 2026-03-05T14:07:09Z";
                return Err(Error::Invalid(format!("its `{wanted}` is not {forms}")));
            }
        }
        if rank < RESERVED {
            values.remove(at);
        }
    }
    Ok(Line { time: found, values })
}
