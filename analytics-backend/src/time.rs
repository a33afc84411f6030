//! Times as shippers write them.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::Offset;

/// Nanoseconds since the Unix epoch.
pub type Time = i64;

pub const SECOND: Time = 1_000_000_000;

pub fn now() -> Time {
    of_timestamp(Timestamp::now()).unwrap_or(Time::MAX)
}

fn of_timestamp(timestamp: Timestamp) -> Option<Time> {
    timestamp.as_nanosecond().try_into().ok()
}

/// A Unix time in any unit, or a date and a time, which is in UTC unless it has an offset.
pub fn parse(text: &str) -> Option<Time> {
    let in_utc = |civil: DateTime| Offset::UTC.to_timestamp(civil).ok();
    let spelt = || text.parse().ok().or_else(|| in_utc(text.parse().ok()?)).and_then(of_timestamp);
    let in_form = |form| in_utc(DateTime::strptime(form, text).ok()?).and_then(of_timestamp);
    // With a year of two digits, the order would be a guess.
    let with_slashes = || in_form("%Y/%m/%d %H:%M:%S%.f").filter(|_| text.find('/') == Some(4));
    let with_month = || in_form("%d %b %Y %H:%M:%S%.f");
    // Go puts the zone's name after its offset.
    let as_in_go = || {
        Timestamp::strptime("%Y-%m-%d %H:%M:%S%.f %z", text.split(' ').take(3).collect::<Vec<_>>().join(" "))
            .ok()
            .and_then(of_timestamp)
    };
    of_digits(text)
        .or_else(spelt)
        .or_else(as_in_go)
        .or_else(|| of_apache(text))
        .or_else(with_slashes)
        .or_else(with_month)
}

/// As in `10/Oct/2026:13:55:36 -0700`.
pub fn of_apache(text: &str) -> Option<Time> {
    Timestamp::strptime("%d/%b/%Y:%H:%M:%S %z", text).ok().and_then(of_timestamp)
}

/// The size tells the unit, which is right for every time from 1974 on. No digit passes through a double.
fn of_digits(text: &str) -> Option<Time> {
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !whole.bytes().chain(fraction.bytes()).all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let whole: Time = whole.parse().ok()?;
    let places = match whole {
        ..100_000_000_000 => 9,
        100_000_000_000..100_000_000_000_000 => 6,
        100_000_000_000_000..100_000_000_000_000_000 => 3,
        _ => 0,
    };
    let mut digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(places);
    digits.try_fold(whole, |time, digit| time.checked_mul(10)?.checked_add((digit - b'0').into()))
}
