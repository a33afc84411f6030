//! Dates and times as microseconds on a wall clock, and the zone that ties one to real time.

use jiff::civil::DateTime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use crate::{Error, Fault};

pub const SECOND: i64 = 1_000_000;
pub const MINUTE: i64 = 60 * SECOND;
pub const HOUR: i64 = 60 * MINUTE;
pub const DAY: i64 = 24 * HOUR;
/// 838:59:59.
pub const LONGEST_TIME: i64 = 839 * HOUR - SECOND;
const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
/// From the year 0 to 9999.
const RANGE: std::ops::Range<i64> = -719_528 * DAY..2_932_897 * DAY;

#[derive(Debug, Clone)]
pub struct Zone {
    /// As `@@time_zone` has it.
    pub name: String,
    rules: TimeZone,
    /// Its offset, if that never changes.
    pub(crate) fixed: Option<i64>,
}

fn of_offset(offset: Offset) -> i64 {
    i64::from(offset.seconds()) * SECOND
}

fn parse_offset(text: &str) -> Option<i64> {
    let (sign, digits) = text.split_at_checked(1)?;
    let (hours, minutes) = digits.split_once(':').or_else(|| digits.split_at_checked(2))?;
    let (hours, minutes): (u8, u8) =
        (hours.parse().ok()?, if minutes.is_empty() { 0 } else { minutes.parse().ok()? });
    let size =
        (hours <= 14 && minutes < 60).then(|| i64::from(hours) * HOUR + i64::from(minutes) * MINUTE)?;
    [("+", size), ("-", -size)].into_iter().find(|(known, _)| *known == sign).map(|(_, offset)| offset)
}

impl Zone {
    /// `SYSTEM`, an offset such as `+08:00`, or a name such as `Europe/Oslo`.
    pub fn named(name: &str) -> Result<Self, Error> {
        let rules = match parse_offset(name)
            .and_then(|offset| Offset::from_seconds((offset / SECOND) as i32).ok())
        {
            Some(offset) => TimeZone::fixed(offset),
            None if name.eq_ignore_ascii_case("SYSTEM") => TimeZone::try_system().unwrap_or(TimeZone::UTC),
            None => TimeZone::get(name).map_err(|_| {
                Fault::WrongArgument.with(format!("Unknown or incorrect time zone: '{name}'"))
            })?,
        };
        let is_fixed = rules.following(Timestamp::MIN).next().is_none();
        let fixed = is_fixed.then(|| of_offset(rules.to_offset(Timestamp::UNIX_EPOCH)));
        Ok(Self { name: name.into(), rules, fixed })
    }

    pub(crate) fn local(&self, utc: i64) -> i64 {
        let offset =
            || of_offset(self.rules.to_offset(Timestamp::from_microsecond(utc).unwrap_or(Timestamp::MAX)));
        utc + self.fixed.unwrap_or_else(offset)
    }

    /// The earliest and the latest time that it can mean. They differ where the clocks change.
    pub(crate) fn utc_span(&self, local: i64) -> (i64, i64) {
        match self.rules.to_ambiguous_timestamp(civil(local)).offset() {
            AmbiguousOffset::Unambiguous { offset } => (local - of_offset(offset), local - of_offset(offset)),
            AmbiguousOffset::Gap { before, after } | AmbiguousOffset::Fold { before, after } => {
                (local - of_offset(before.max(after)), local - of_offset(before.min(after)))
            }
        }
    }

    /// A time that comes twice is the first, and one that is skipped is the moment of the change.
    pub(crate) fn utc(&self, local: i64) -> i64 {
        let (earliest, latest) =
            self.fixed.map_or_else(|| self.utc_span(local), |offset| (local - offset, local - offset));
        if earliest == latest || self.local(earliest) == local {
            return earliest;
        }
        let change =
            Timestamp::from_microsecond(earliest).ok().and_then(|start| self.rules.following(start).next());
        change.map_or(latest, |change| change.timestamp().as_microsecond())
    }
}

pub fn valid(moment: i64) -> Option<i64> {
    RANGE.contains(&moment).then_some(moment)
}

pub fn civil(moment: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_micros(moment))
}

pub fn moment(civil: DateTime) -> i64 {
    civil.duration_since(EPOCH).as_micros() as i64
}

/// From the year down to the second.
pub fn of_parts([year, month, day, hour, minute, second]: [i64; 6]) -> Option<i64> {
    let small = |part: i64| i8::try_from(part).ok();
    let civil = DateTime::new(
        year.try_into().ok()?,
        small(month)?,
        small(day)?,
        small(hour)?,
        small(minute)?,
        small(second)?,
        0,
    );
    valid(moment(civil.ok()?))
}

pub fn full_year(short: i64) -> i64 {
    short + if short < 70 { 2000 } else { 1900 }
}

pub fn spell_time(time: i64, places: Option<u8>) -> String {
    let (sign, size) = (if time < 0 { "-" } else { "" }, time.abs());
    let mut text = format!("{sign}{:02}:{:02}:{:02}", size / HOUR, size / MINUTE % 60, size / SECOND % 60);
    let places = places.unwrap_or(if size % SECOND == 0 { 0 } else { 6 });
    if places > 0 {
        text += &format!(".{:06}", size % SECOND)[..=places.into()];
    }
    text
}

/// The digits at the start, at most so many of them.
pub fn take_digits<'a>(text: &mut &'a str, most: usize) -> &'a str {
    let (digits, rest) = text.split_at(text.bytes().take(most).take_while(u8::is_ascii_digit).count());
    *text = rest;
    digits
}

pub fn take_fraction(text: &mut &str) -> i64 {
    let digits = take_digits(text, usize::MAX).bytes().chain(std::iter::repeat(b'0')).take(6);
    digits.fold(0, |fraction, digit| fraction * 10 + i64::from(digit - b'0'))
}

fn fraction_after_point(text: &mut &str) -> i64 {
    text.strip_prefix('.').map_or(0, |rest| {
        *text = rest;
        take_fraction(text)
    })
}

/// A date with or without a time, in any of the forms that MySQL reads. An offset at its end is heeded.
pub fn parse(text: &str, zone: &Zone) -> Option<i64> {
    let (mut rest, mut parts) = (text.trim_ascii(), [0; 6]);
    let packed = rest.bytes().take_while(u8::is_ascii_digit).count();
    let is_packed = matches!(packed, 6 | 8 | 12 | 14);
    for (at, part) in parts.iter_mut().enumerate() {
        if at > 0 && !is_packed {
            let is_separator = |letter: char| {
                if at == 3 {
                    " T".contains(letter)
                } else if at > 3 {
                    letter == ':'
                } else {
                    letter.is_ascii_punctuation()
                }
            };
            let Some(after) = rest.strip_prefix(is_separator) else { break };
            rest = after.trim_ascii_start();
        }
        let digits = take_digits(&mut rest, if at == 0 && !matches!(packed, 6 | 12) { 4 } else { 2 });
        let Ok(number) = digits.parse() else { break };
        *part = if at == 0 && digits.len() == 2 { full_year(number) } else { number };
    }
    let local = of_parts(parts)? + fraction_after_point(&mut rest);
    match rest.trim_ascii_start() {
        "" => Some(local),
        "Z" | "z" | "UTC" => valid(zone.local(local)),
        offset => valid(zone.local(local - parse_offset(offset)?)),
    }
}

/// As in `-120:30:00.5`, `12:30` or `123000`.
pub fn parse_time(text: &str) -> Option<i64> {
    let text = text.trim_ascii();
    let (mut rest, mut parts) = (text.strip_prefix('-').unwrap_or(text), Vec::new());
    loop {
        parts.push(take_digits(&mut rest, 9).parse::<i64>().ok()?);
        let Some(after) = rest.strip_prefix(':').filter(|_| parts.len() < 3) else { break };
        rest = after;
    }
    let [hours, minutes, seconds] = match parts[..] {
        [packed] => [packed / 10_000, packed / 100 % 100, packed % 100],
        _ => [parts[0], parts[1], parts.get(2).copied().unwrap_or(0)],
    };
    let size = (hours * HOUR + minutes * MINUTE + seconds * SECOND + fraction_after_point(&mut rest))
        .min(LONGEST_TIME);
    (rest.is_empty() && minutes < 60 && seconds < 60).then_some(if text.starts_with('-') {
        -size
    } else {
        size
    })
}
