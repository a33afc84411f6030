//! Functions of dates and times.

use jiff::Span;
use jiff::civil::DateTime;

use super::arithmetic::Arithmetic;
use super::date_format::{self, DAYS, MONTHS, week};
use super::{Plain, exactly, fitted};
use crate::Error;
use crate::sql::values::calendar::{self, DAY, HOUR, LONGEST_TIME, MINUTE, SECOND, valid};
use crate::sql::values::{Datum, Function, Term, Type, Zone};

/// The functions that turn microseconds since the epoch into the wall clock's, and into seconds.
pub const LOCAL: &str = "local";
pub const UNIX_SECONDS: &str = "unix_seconds";

const INT: Type = Type::Int;
/// TO_DAYS of the start of 1970.
const EPOCH_DAYS: i64 = 719_528;

#[derive(Debug, Clone, Copy)]
pub enum Unit {
    Fixed(i64),
    Months(i64),
}

impl Unit {
    pub fn named(name: &str) -> Result<Self, Error> {
        Ok(match name.to_ascii_lowercase().trim_start_matches("sql_tsi_") {
            "microsecond" => Self::Fixed(1),
            "second" => Self::Fixed(SECOND),
            "minute" => Self::Fixed(MINUTE),
            "hour" => Self::Fixed(HOUR),
            "day" => Self::Fixed(DAY),
            "week" => Self::Fixed(7 * DAY),
            "month" => Self::Months(1),
            "quarter" => Self::Months(3),
            "year" => Self::Months(12),
            _ => return Err(Error::unsupported(format!("the unit {name}"))),
        })
    }

    pub fn add(self, moment: Term, count: Term, is_subtracted: bool, zone: &Zone) -> Result<Term, Error> {
        let is_fractional = matches!(self, Self::Fixed(SECOND)) && count.ty.places() != Some((0, 0));
        let (unit, count) = match self {
            _ if is_fractional => (Self::Fixed(1), Arithmetic::Multiply.of(count, Term::int(SECOND))?),
            unit => (unit, count),
        };
        let is_days = !matches!(unit, Self::Fixed(..DAY));
        let returns = match (moment.ty, unit) {
            (Type::Time(_), _) => return Err(Error::unsupported("adding an INTERVAL to a TIME")),
            (Type::Date, _) if is_days => Type::Date,
            (Type::DateTime(places), Self::Fixed(SECOND..) | Self::Months(_)) => Type::DateTime(places),
            (Type::Text(_), _)
                if is_days && moment.constant().is_some_and(|date| date.text().len() <= 10) =>
            {
                Type::Date
            }
            _ => Type::MOMENT,
        };
        let function = Function::new(format!("add {unit:?} {is_subtracted}"), returns, move |a| {
            let count = if is_subtracted { a[1].int().saturating_neg() } else { a[1].int() };
            let sum = || match unit {
                Self::Fixed(length) => a[0].int().checked_add(count.checked_mul(length)?),
                Self::Months(months) => {
                    let span = Span::new().try_months(count.checked_mul(months)?).ok()?;
                    at(&a[0]).checked_add(span).ok().map(calendar::moment)
                }
            };
            Ok(sum().and_then(valid).into())
        });
        let count = count.to(INT)?;
        let whole = moment.whole.clone().filter(|_| !matches!(unit, Self::Fixed(1)));
        let mut sum =
            Term::call(function.clone(), vec![moment.into_any(Type::MOMENT, zone)?, count.clone()])?;
        sum.whole = whole.map(|whole| Term::call(function, vec![*whole, count])).transpose()?.map(Box::new);
        Ok(sum)
    }

    /// How many whole ones lie between two.
    pub fn between(self, arguments: Vec<Term>, zone: &Zone) -> Result<Term, Error> {
        let function = Function::new(format!("between {self:?}"), INT, move |a| {
            Ok(match self {
                Self::Fixed(length) => (a[1].int() - a[0].int()) / length,
                Self::Months(months) => {
                    let (from, to) = (at(&a[0]).min(at(&a[1])), at(&a[0]).max(at(&a[1])));
                    let begun =
                        i64::from(to.year() - from.year()) * 12 + i64::from(to.month() - from.month());
                    let whole = begun - i64::from((to.day(), to.time()) < (from.day(), from.time()));
                    (a[1].int() - a[0].int()).signum() * whole / months
                }
            }
            .into())
        });
        Term::call(function, fitted("timestampdiff", "dd", arguments, zone)?)
    }
}

fn at(moment: &Datum<'_>) -> DateTime {
    calendar::civil(moment.int())
}

fn int(number: impl Into<i64>) -> Result<Datum<'static>, Error> {
    Ok(Datum::Int(number.into()))
}

pub(super) const PLAIN: &[Plain] = &[
    Plain("year", "w", INT, |a| int(at(&a[0]).year())),
    Plain("quarter", "w", INT, |a| int((at(&a[0]).month() + 2) / 3)),
    Plain("month", "w", INT, |a| int(at(&a[0]).month())),
    Plain("day dayofmonth", "w", INT, |a| int(at(&a[0]).day())),
    Plain("dayofyear", "w", INT, |a| int(at(&a[0]).day_of_year())),
    Plain("dayofweek", "w", INT, |a| int(at(&a[0]).weekday().to_sunday_one_offset())),
    Plain("weekday", "w", INT, |a| int(at(&a[0]).weekday().to_monday_zero_offset())),
    Plain("dayname", "w", Type::TEXT, |a| {
        Ok(DAYS[at(&a[0]).weekday().to_monday_zero_offset() as usize].into())
    }),
    Plain("monthname", "w", Type::TEXT, |a| Ok(MONTHS[at(&a[0]).month() as usize - 1].into())),
    Plain("week", "w|i", INT, |a| int(week(at(&a[0]).date(), a.get(1).map_or(0, Datum::int)).1)),
    Plain("weekofyear", "w", INT, |a| int(week(at(&a[0]).date(), 3).1)),
    Plain("yearweek", "w|i", INT, |a| {
        let (year, week) = week(at(&a[0]).date(), a.get(1).map_or(0, Datum::int) | 2);
        int(year * 100 + week)
    }),
    Plain("year_month", "w", INT, |a| int(i64::from(at(&a[0]).year()) * 100 + i64::from(at(&a[0]).month()))),
    Plain("microsecond", "t", INT, |a| int(a[0].int().abs() % SECOND)),
    Plain("last_day", "w", Type::Date, |a| int(calendar::moment(at(&a[0]).last_of_month().start_of_day()))),
    Plain("to_days", "w", INT, |a| int(a[0].int().div_euclid(DAY) + EPOCH_DAYS)),
    Plain("from_days", "i", Type::Date, |a| {
        Ok(valid(a[0].int().saturating_sub(EPOCH_DAYS).saturating_mul(DAY)).into())
    }),
    Plain("datediff", "ww", INT, |a| int(a[0].int().div_euclid(DAY) - a[1].int().div_euclid(DAY))),
    Plain("makedate", "ii", Type::Date, |a| {
        let year = if (0..100).contains(&a[0].int()) { calendar::full_year(a[0].int()) } else { a[0].int() };
        let start = calendar::of_parts([year, 1, 1, 0, 0, 0]).filter(|_| a[1].int() > 0);
        Ok(start.and_then(|start| valid(start.saturating_add((a[1].int() - 1).saturating_mul(DAY)))).into())
    }),
    Plain("time_to_sec", "t", Type::SECONDS, |a| Ok(Datum::Decimal(a[0].int().into()))),
    Plain("sec_to_time", "f", Type::Time(None), |a| {
        int(((a[0].double() * SECOND as f64).round() as i64).clamp(-LONGEST_TIME, LONGEST_TIME))
    }),
    Plain("convert_tz", "dss", Type::MOMENT, |a| {
        let (from, to) = (Zone::named(a[1].text())?, Zone::named(a[2].text())?);
        Ok(valid(to.local(from.utc(a[0].int()))).into())
    }),
];

/// The wall clock's time for microseconds since the epoch.
pub fn local(utc: Term, ty: Type, zone: &Zone) -> Result<Term, Error> {
    let zone = zone.clone();
    if zone.fixed == Some(0) {
        return Ok(utc.typed(ty));
    }
    Term::call(Function::new(LOCAL, ty, move |a| int(zone.local(a[0].int()))), vec![utc])
}

/// The reverse, which is exact for what [`local`] made, even in the hour that comes twice.
fn utc(moment: Term, zone: &Zone) -> Result<Term, Error> {
    let zone = zone.clone();
    match &moment.expr {
        _ if zone.fixed == Some(0) => Ok(moment.typed(INT)),
        datafusion::logical_expr::Expr::ScalarFunction(call) if call.name() == LOCAL => {
            let inner = call.args[0].clone();
            moment.wrapped(INT, |_| inner)
        }
        _ => Term::call(Function::new("utc", INT, move |a| int(zone.utc(a[0].int()))), vec![moment]),
    }
}

fn unix_timestamp(moment: Term, zone: &Zone) -> Result<Term, Error> {
    let whole = moment
        .whole
        .clone()
        .map(|whole| unix_timestamp(whole.typed(Type::DateTime(Some(0))), zone))
        .transpose()?;
    let is_whole = matches!(moment.ty, Type::Date | Type::DateTime(Some(0)))
        || moment.constant().is_some_and(|text| moment.ty.is_text() && !text.text().contains('.'));
    let since = |a: &[Datum<'_>]| Some(a[0].int()).filter(|since| *since >= 0);
    let function = match is_whole {
        true => Function::new(UNIX_SECONDS, INT, move |a| Ok(since(a).map(|since| since / SECOND).into())),
        false => Function::new(UNIX_SECONDS, Type::SECONDS, move |a| {
            Ok(since(a).map(|since| Datum::Decimal(since.into())).into())
        }),
    };
    let mut seconds = Term::call(function, vec![utc(moment.into_any(Type::MOMENT, zone)?, zone)?])?;
    seconds.whole = whole.map(Box::new);
    Ok(seconds)
}

pub fn from_unix_time(seconds: Term, zone: &Zone) -> Result<Term, Error> {
    let seconds = seconds.numeric()?;
    let ty = Type::DateTime(
        seconds.ty.places().filter(|_| seconds.ty != Type::SECONDS).map(|(_, shown)| shown.min(6)),
    );
    let function = Function::new("from_unixtime", INT, |a| {
        let since = if let Datum::Int(seconds) = a[0] {
            seconds.checked_mul(SECOND)
        } else {
            a[0].digits().try_into().ok()
        };
        Ok(since.filter(|since| *since >= 0 && valid(since.saturating_add(DAY)).is_some()).into())
    });
    let seconds = if seconds.ty == INT { seconds } else { seconds.to(Type::decimal(6))? };
    local(Term::call(function, vec![seconds])?, ty, zone)
}

pub(super) fn call(name: &str, mut arguments: Vec<Term>, zone: &Zone) -> Result<Option<Term>, Error> {
    let format = |arguments: &[Term]| arguments.get(1)?.constant().map(|format| format.text().to_owned());
    match name {
        "date" => exactly(name, arguments).and_then(|[moment]| moment.into_any(Type::Date, zone)),
        "timestamp" => exactly(name, arguments).and_then(|[moment]| moment.into_any(Type::MOMENT, zone)),
        "time" => exactly(name, arguments).and_then(|[moment]| moment.into_any(Type::Time(None), zone)),
        "hour" | "minute" | "second" => {
            let [time] = exactly(name, arguments)?;
            let (unit, limit) = [("hour", (HOUR, i64::MAX)), ("minute", (MINUTE, 60))]
                .into_iter()
                .find(|(known, _)| *known == name)
                .map_or((SECOND, 60), |(_, part)| part);
            Term::call(
                Function::new(name, INT, move |a| int(a[0].int().abs() / unit % limit)),
                vec![time.into_any(Type::Time(Some(0)), zone)?],
            )
        }
        "timediff" => {
            let parameters = if arguments.iter().any(|argument| {
                argument.ty.has_date() || argument.constant().is_some_and(|text| text.text().contains(' '))
            }) {
                "dd"
            } else {
                "tt"
            };
            let function = Function::new(name, Type::Time(None), |a| {
                int((a[0].int() - a[1].int()).clamp(-LONGEST_TIME, LONGEST_TIME))
            });
            Term::call(function, fitted(name, parameters, arguments, zone)?)
        }
        "unix_timestamp" => exactly(name, arguments).and_then(|[moment]| unix_timestamp(moment, zone)),
        "from_unixtime" if arguments.len() == 2 => {
            arguments[0] = from_unix_time(arguments[0].clone(), zone)?;
            super::call("date_format", arguments, zone)
        }
        "from_unixtime" => exactly(name, arguments).and_then(|[seconds]| from_unix_time(seconds, zone)),
        "date_format" => {
            let parameters =
                if format(&arguments).is_some_and(|format| !format.contains("%f")) { "ws" } else { "ds" };
            let function = Function::new(name, Type::TEXT, |a| {
                Ok((!a[1].text().is_empty()).then(|| date_format::format(a[0].int(), a[1].text())).into())
            });
            Term::call(function, fitted(name, parameters, arguments, zone)?)
        }
        "str_to_date" => {
            let has = |format: &str, codes: &str| {
                format.split('%').skip(1).any(|code| code.starts_with(|code| codes.contains(code)))
            };
            let returns = match format(&arguments) {
                Some(format) if has(&format, "DjUuVvXxw") || !has(&format, "de") => {
                    return Err(Error::unsupported("STR_TO_DATE without a year, a month and %d or %e"));
                }
                Some(format) if !has(&format, "HkhIlisSfTr") => Type::Date,
                Some(format) => Type::DateTime(Some(if has(&format, "f") { 6 } else { 0 })),
                None => Type::MOMENT,
            };
            Term::call(
                Function::new(name, returns, |a| Ok(date_format::parse(a[0].text(), a[1].text()).into())),
                fitted(name, "ss", arguments, zone)?,
            )
        }
        _ => return Ok(None),
    }
    .map(Some)
}
