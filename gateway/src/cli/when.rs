//! Times as people type them.

use anyhow::{Context, anyhow};
use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ZonedDateTime};

const FORMS: &str =
    "write 03:10, \"yesterday 03:10\", \"2027-01-02 03:10\", 2027-01-02T03:10:00Z or \"20m ago\"";

/// A time with no offset and no `UTC` after it is in the zone of `now`. With no date it is the latest that has passed.
pub fn parse(text: &str, now: &ZonedDateTime) -> anyhow::Result<Timestamp> {
    let lower = text.trim().to_lowercase();
    if let Some(span) = lower.strip_suffix("ago").map(str::trim).or((lower == "now").then_some("0s")) {
        let span = fairgate_config::parse_duration(span).map_err(|problem| anyhow!("--at: {problem}"))?;
        return now.timestamp().checked_sub(span).context("--at is too long ago");
    }
    let exact = text.trim().parse().ok();
    exact
        .or_else(|| on_the_wall(&lower, now))
        .with_context(|| format!("cannot read the time `{text}`; {FORMS}"))
}

/// Takes `utc`, `z` or an offset off the end.
fn split_zone(text: &str) -> Option<(&str, Option<TimeZone>)> {
    if let Some(text) = text.strip_suffix("utc").or_else(|| text.strip_suffix('z')) {
        return Some((text, Some(TimeZone::UTC)));
    }
    let time = text.find(':')?;
    let Some(sign) = text[time..].find(['+', '-']) else { return Some((text, None)) };
    let (text, offset) = text.split_at(time + sign);
    let offset =
        jiff::fmt::strtime::parse("%z", format!("{:0<5}", offset.replace(':', ""))).ok()?.offset()?;
    Some((text, Some(TimeZone::fixed(offset))))
}

fn on_the_wall(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let (text, zone) = split_zone(text)?;
    let (text, now) = (text.trim(), zone.map_or_else(|| now.clone(), |zone| now.with_time_zone(zone)));
    let (day, time) = text.rsplit_once([' ', 't']).unwrap_or(("", text));
    // Not 3:10 but 03:10 is what the parser reads; and it would take a bare number for an hour.
    let time: Time = format!("{}{time}", if time.find(':')? == 1 { "0" } else { "" }).parse().ok()?;
    let date: Date = match day.trim() {
        "" if time > now.time() => now.date().yesterday().ok()?,
        "" | "today" => now.date(),
        "yesterday" => now.date().yesterday().ok()?,
        date => date.parse().ok()?,
    };
    now.time_zone().to_timestamp(date.to_datetime(time)).ok()
}

/// One of the API's times, in `zone`.
pub fn local(time: &str, zone: &TimeZone) -> String {
    let shown = time
        .parse::<Timestamp>()
        .map(|time| time.to_zoned_datetime(zone.clone()).strftime("%F %T %Z").to_string());
    shown.unwrap_or_else(|_| time.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> anyhow::Result<String> {
        let zone = TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3")?;
        Ok(parse(text, &"2027-01-02T11:00:00Z".parse::<Timestamp>()?.to_zoned_datetime(zone))?.to_string())
    }

    #[test]
    fn reads_the_usual_forms_in_the_local_zone() {
        for (text, expected) in [
            ("2027-01-02T03:10:00Z", "2027-01-02T03:10:00Z"),
            ("2027-01-02 03:10:00-05:00", "2027-01-02T08:10:00Z"),
            ("2027-01-02 03:10", "2027-01-02T02:10:00Z"),
            ("2026-07-02T03:10:30", "2026-07-02T01:10:30Z"),
            ("2027-01-02 03:10:05 UTC", "2027-01-02T03:10:05Z"),
            ("2027-01-02 03:10:00 +0100", "2027-01-02T02:10:00Z"),
            ("05:32-05:00", "2027-01-02T10:32:00Z"),
            ("today 05:32 -05", "2027-01-02T10:32:00Z"),
            ("10:32Z", "2027-01-02T10:32:00Z"),
            ("3:10", "2027-01-02T02:10:00Z"),
            ("23:30", "2027-01-01T22:30:00Z"),
            ("Yesterday 03:10", "2027-01-01T02:10:00Z"),
            ("20m ago", "2027-01-02T10:40:00Z"),
            ("2 hours ago", "2027-01-02T09:00:00Z"),
            ("now", "2027-01-02T11:00:00Z"),
        ] {
            assert_eq!(read(text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_time() {
        for text in
            ["", "20", "25:00", "2027-01-02", "2027-02-30 03:10", "3:10 pm", "ago", "99999years ago", "é:1"]
        {
            assert!(read(text).is_err(), "{text}");
        }
    }
}
