//! DATE_FORMAT and STR_TO_DATE, with English names, and MySQL's ways to count weeks.

use std::fmt::Write;

use jiff::civil::Date;

use crate::sql::values::calendar::{self, SECOND, take_digits, take_fraction};

#[rustfmt::skip]
pub const MONTHS: [&str; 12] = [
    "January", "February", "March", "April", "May", "June", "July", "August", "September", "October", "November", "December",
];
pub const DAYS: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];

/// The year and the week, in one of WEEK's modes.
pub fn week(date: Date, mode: i64) -> (i64, i64) {
    let (starts_on_monday, spans_years) = (mode & 1 != 0, mode & 2 != 0);
    let needs_four_days = starts_on_monday == (mode & 4 == 0);
    // The day of the year, from 0, on which its first week starts.
    let first_start = |year: i16| {
        let weekday = Date::new(year, 1, 1).unwrap_or(date).weekday();
        let gone = i64::from(if starts_on_monday {
            weekday.to_monday_zero_offset()
        } else {
            weekday.to_sunday_zero_offset()
        });
        if gone == 0 || needs_four_days && gone < 4 { -gone } else { 7 - gone }
    };
    let days = |year: i16| i64::from(Date::new(year, 1, 1).unwrap_or(date).days_in_year());
    let (year, day) = (date.year(), i64::from(date.day_of_year()) - 1);
    let (year, day) = match () {
        () if spans_years && day < first_start(year) => (year - 1, day + days(year - 1)),
        () if spans_years && day - days(year) >= first_start(year + 1) => (year + 1, day - days(year)),
        () => (year, day),
    };
    (year.into(), (day - first_start(year)).div_euclid(7) + 1)
}

fn expanded(format: &str) -> std::borrow::Cow<'_, str> {
    if !format.contains(['T', 'r']) {
        return format.into();
    }
    let expand = |part: &str| part.replace("%T", "%H:%i:%s").replace("%r", "%h:%i:%s %p");
    format.split("%%").map(expand).collect::<Vec<_>>().join("%%").into()
}

pub fn format(moment: i64, format: &str) -> String {
    let (at, format, mut text) = (calendar::civil(moment), expanded(format), String::new());
    let (mut letters, month) = (format.chars(), MONTHS[at.month() as usize - 1]);
    let weekday = || DAYS[at.weekday().to_monday_zero_offset() as usize];
    while let Some(letter) = letters.next() {
        let Some(code) = (letter == '%').then(|| letters.next()).flatten() else {
            text.push(letter);
            continue;
        };
        let (number, width): (i64, usize) = match code {
            'Y' => (at.year().into(), 4),
            'y' => ((at.year() % 100).into(), 2),
            'm' | 'c' => (at.month().into(), if code == 'm' { 2 } else { 1 }),
            'd' | 'e' | 'D' => (at.day().into(), if code == 'd' { 2 } else { 1 }),
            'H' | 'k' => (at.hour().into(), if code == 'H' { 2 } else { 1 }),
            'h' | 'I' | 'l' => (((at.hour() + 11) % 12 + 1).into(), if code == 'l' { 1 } else { 2 }),
            'i' => (at.minute().into(), 2),
            's' | 'S' => (at.second().into(), 2),
            'f' => (moment.rem_euclid(SECOND), 6),
            'j' => (at.day_of_year().into(), 3),
            'w' => (at.weekday().to_sunday_zero_offset().into(), 1),
            'U' | 'u' | 'V' | 'v' => (week(at.date(), "UuVv".find(code).unwrap_or(0) as i64).1, 2),
            'X' | 'x' => (week(at.date(), if code == 'X' { 2 } else { 3 }).0, 4),
            _ => {
                match code {
                    'M' => text += month,
                    'b' => text += &month[..3],
                    'W' => text += weekday(),
                    'a' => text += &weekday()[..3],
                    'p' => text += if at.hour() < 12 { "AM" } else { "PM" },
                    other => text.push(other),
                }
                continue;
            }
        };
        _ = write!(text, "{number:0width$}");
        if code == 'D' {
            text += ["st", "nd", "rd"]
                .get((number % 10 - 1) as usize)
                .filter(|_| number / 10 != 1)
                .unwrap_or(&"th");
        }
    }
    text
}

/// Takes one of `names`, or its first so many letters, and returns its place from 1.
fn take_name(text: &mut &str, names: &[&str], letters: usize) -> Option<i64> {
    let length = |name: &str| name.len().min(letters);
    let starts = |name: &&str| {
        text.get(..length(name)).is_some_and(|start| start.eq_ignore_ascii_case(&name[..length(name)]))
    };
    let place = names.iter().position(starts)?;
    *text = &text[length(names[place])..];
    Some(place as i64 + 1)
}

pub fn parse(mut text: &str, format: &str) -> Option<i64> {
    let (format, mut parts, mut fraction) = (expanded(format), [0; 6], 0);
    let mut letters = format.chars().filter(|letter| !letter.is_whitespace());
    while let Some(letter) = letters.next() {
        text = text.trim_start();
        if text.is_empty() {
            break;
        }
        let mut number = |most| take_digits(&mut text, most).parse::<i64>().ok();
        match (letter == '%').then(|| letters.next()).flatten() {
            Some('Y') => {
                parts[0] = number(4).map(|year| if year < 100 { calendar::full_year(year) } else { year })?
            }
            Some('y') => parts[0] = calendar::full_year(number(2)?),
            Some('m' | 'c') => parts[1] = number(2)?,
            Some('d' | 'e') => parts[2] = number(2)?,
            Some('H' | 'k') => parts[3] = number(2)?,
            Some('h' | 'I' | 'l') => parts[3] = number(2).filter(|hour| (1..=12).contains(hour))? % 12,
            Some('i') => parts[4] = number(2)?,
            Some('s' | 'S') => parts[5] = number(2)?,
            Some('f') => fraction = take_fraction(&mut text),
            Some('p') => parts[3] += 12 * (take_name(&mut text, &["AM", "PM"], 2)? - 1),
            Some(code @ ('M' | 'b')) => {
                parts[1] = take_name(&mut text, &MONTHS, if code == 'b' { 3 } else { 9 })?
            }
            Some(code @ ('W' | 'a')) => _ = take_name(&mut text, &DAYS, if code == 'a' { 3 } else { 9 })?,
            other => text = text.strip_prefix(other.unwrap_or(letter))?,
        }
    }
    Some(calendar::of_parts(parts)? + fraction)
}

#[test]
fn mode_three_counts_weeks_as_iso_does() {
    for date in Date::constant(2019, 12, 1).series(jiff::Span::new().days(1)).take(3000) {
        let iso = date.iso_week_date();
        assert_eq!(week(date, 3), (iso.year().into(), iso.week().into()), "{date}");
    }
}
