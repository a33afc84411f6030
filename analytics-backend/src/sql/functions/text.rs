//! Functions of text. Positions count characters, from 1.

use std::net::Ipv4Addr;

use base64::Engine;
use sha2::Digest;

use super::{Plain, exactly, fitted, text_of};
use crate::collation::{push_weights, weight};
use crate::sql::values::decimal::spell;
use crate::sql::values::{Datum, Function, Outcome, Term, Type, Zone, rewritten};
use crate::{Error, limits};

const TEXT: Type = Type::TEXT;
const INT: Type = Type::Int;

/// Where the character after so many starts.
pub(super) fn offset(text: &str, characters: i64) -> usize {
    text.char_indices().nth(characters.max(0) as usize).map_or(text.len(), |(at, _)| at)
}

fn length(text: &str) -> i64 {
    text.chars().count() as i64
}

fn substring<'a>(a: &'a [Datum<'a>]) -> Outcome<'a> {
    let (text, start) = (a[0].text(), a[1].int());
    let skipped = if start < 0 { length(text) + start } else { start - 1 };
    let rest = if skipped < 0 { "" } else { &text[offset(text, skipped)..] };
    Ok(a.get(2).map_or(rest, |count| &rest[..offset(rest, count.int())]).into())
}

fn substring_index<'a>(a: &'a [Datum<'a>]) -> Outcome<'a> {
    let (text, mark, count) = (a[0].text(), a[1].text(), a[2].int());
    Ok(match count.unsigned_abs() as usize {
        _ if count == 0 || mark.is_empty() => "",
        nth if count > 0 => text.match_indices(mark).nth(nth - 1).map_or(text, |(at, _)| &text[..at]),
        nth => text.rmatch_indices(mark).nth(nth - 1).map_or(text, |(at, _)| &text[at + mark.len()..]),
    }
    .into())
}

fn pad<'a>(a: &'a [Datum<'a>], is_left: bool) -> Outcome<'a> {
    let (text, wanted, filler) = (a[0].text(), a[1].int(), a.get(2).map_or(" ", Datum::text));
    let missing = wanted.saturating_sub(length(text));
    if wanted < 0 || missing > 0 && filler.is_empty() {
        return Ok(Datum::Null);
    }
    limits::check_text(wanted as usize)?;
    let (filling, text) = (
        filler.chars().cycle().take(missing.max(0) as usize).collect::<String>(),
        &text[..offset(text, wanted)],
    );
    Ok(if is_left { filling + text } else { text.to_owned() + &filling }.into())
}

fn repeat(text: &str, times: i64) -> Outcome<'static> {
    limits::check_text(text.len().saturating_mul(times.max(0) as usize))?;
    Ok(if text.is_empty() { String::new() } else { text.repeat(times.max(0) as usize) }.into())
}

fn replace<'a>(a: &'a [Datum<'a>]) -> Outcome<'a> {
    let (text, old, new) = (a[0].text(), a[1].text(), a[2].text());
    if old.is_empty() {
        return Ok(text.into());
    }
    limits::check_text(text.matches(old).count() * new.len())?;
    Ok(text.replace(old, new).into())
}

fn joined<'a>(parts: impl Iterator<Item = &'a Datum<'a>>, separator: &str) -> Outcome<'static> {
    let parts: Vec<_> = parts.filter(|part| **part != Datum::Null).map(Datum::text).collect();
    limits::check_text(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(parts.join(separator).into())
}

/// A letter that would become several stays.
fn recased<I: ExactSizeIterator<Item = char>>(text: &str, recase: fn(char) -> I) -> Outcome<'static> {
    let single = |letter| {
        Some(recase(letter)).filter(|new| new.len() == 1).and_then(|mut new| new.next()).unwrap_or(letter)
    };
    Ok(text.chars().map(single).collect::<String>().into())
}

fn mark<'a>(a: &'a [Datum<'a>]) -> &'a str {
    a.get(1).map_or(" ", Datum::text)
}

fn with_commas(digits: i128, places: u8) -> String {
    let mut text = spell(digits, places);
    let (first, end) = (usize::from(digits < 0), text.find('.').unwrap_or(text.len()));
    (first + 1..end).rev().filter(|at| (end - at) % 3 == 0).for_each(|at| text.insert(at, ','));
    text
}

pub(super) const PLAIN: &[Plain] = &[
    Plain("length octet_length", "s", INT, |a| Ok(a[0].text().len().into())),
    Plain("char_length character_length", "s", INT, |a| Ok(length(a[0].text()).into())),
    Plain("lower lcase", "s", TEXT, |a| recased(a[0].text(), char::to_lowercase)),
    Plain("upper ucase", "s", TEXT, |a| recased(a[0].text(), char::to_uppercase)),
    Plain("concat", "s*", TEXT, |a| joined(a.iter(), "")),
    Plain("substring substr mid", "si|i", TEXT, substring),
    Plain("substring_index", "ssi", TEXT, substring_index),
    Plain("left", "si", TEXT, |a| Ok(a[0].text()[..offset(a[0].text(), a[1].int())].into())),
    Plain("right", "si", TEXT, |a| {
        Ok(a[0].text()[offset(a[0].text(), length(a[0].text()).saturating_sub(a[1].int()))..].into())
    }),
    Plain("ltrim", "s|s", TEXT, |a| Ok(a[0].text().trim_start_matches(mark(a)).into())),
    Plain("rtrim", "s|s", TEXT, |a| Ok(a[0].text().trim_end_matches(mark(a)).into())),
    Plain("trim", "s|s", TEXT, |a| {
        Ok(a[0].text().trim_start_matches(mark(a)).trim_end_matches(mark(a)).into())
    }),
    Plain("lpad", "si|s", TEXT, |a| pad(a, true)),
    Plain("rpad", "si|s", TEXT, |a| pad(a, false)),
    Plain("repeat", "si", TEXT, |a| repeat(a[0].text(), a[1].int())),
    Plain("space", "i", TEXT, |a| repeat(" ", a[0].int())),
    Plain("replace", "sss", TEXT, replace),
    Plain("reverse", "s", TEXT, |a| Ok(a[0].text().chars().rev().collect::<String>().into())),
    Plain("ascii", "s", INT, |a| Ok(a[0].text().bytes().next().map_or(0, i64::from).into())),
    Plain("md5", "s", TEXT, |a| Ok(hex::encode(md5::Md5::digest(a[0].text())).into())),
    Plain("sha1 sha", "s", TEXT, |a| Ok(hex::encode(sha1::Sha1::digest(a[0].text())).into())),
    Plain("sha2", "si", TEXT, |a| {
        Ok(match a[1].int() {
            0 | 256 => Some(hex::encode(sha2::Sha256::digest(a[0].text()))),
            224 => Some(hex::encode(sha2::Sha224::digest(a[0].text()))),
            384 => Some(hex::encode(sha2::Sha384::digest(a[0].text()))),
            512 => Some(hex::encode(sha2::Sha512::digest(a[0].text()))),
            _ => None,
        }
        .into())
    }),
    Plain("crc32", "s", INT, |a| Ok(i64::from(crc32fast::hash(a[0].text().as_bytes())).into())),
    Plain("from_base64", "s", TEXT, |a| {
        let bytes = base64::engine::general_purpose::STANDARD
            .decode(a[0].text().split_ascii_whitespace().collect::<String>());
        bytes.map_or(Ok(Datum::Null), |bytes| {
            String::from_utf8(bytes)
                .map(Into::into)
                .map_err(|_| Error::unsupported("values that are not UTF-8"))
        })
    }),
    Plain("url_decode", "s", TEXT, |a| {
        Ok(percent_encoding::percent_decode_str(&a[0].text().replace('+', " "))
            .decode_utf8_lossy()
            .into_owned()
            .into())
    }),
    Plain("inet_aton", "s", INT, |a| {
        let parts: Option<Vec<u8>> = a[0].text().split('.').map(|part| part.parse().ok()).collect();
        // In a short form, the last number is still the last byte.
        let number = |(last, first): (&u8, &[u8])| {
            (0..).zip(first).map(|(at, part)| i64::from(*part) << (24 - 8 * at)).sum::<i64>()
                + i64::from(*last)
        };
        Ok(parts.filter(|parts| parts.len() <= 4).and_then(|parts| parts.split_last().map(number)).into())
    }),
    Plain("inet_ntoa", "i", TEXT, |a| {
        Ok(u32::try_from(a[0].int()).ok().map(|bits| Ipv4Addr::from(bits).to_string()).into())
    }),
];

/// The function that [`weights`] calls.
pub const WEIGHTS: &str = "weights";

/// With each letter as the collation of `ty` sees it.
pub(super) fn weights(text: Term, ty: Type) -> Result<Term, Error> {
    let function = Function::new(WEIGHTS, TEXT, |a| {
        let mut weights = String::new();
        push_weights(a[0].text(), &mut weights);
        Ok(weights.into())
    })
    .with_shortcut(|texts| rewritten(texts, push_weights));
    if ty == TEXT { Term::call(function, vec![text]) } else { Ok(text) }
}

/// LOCATE takes letters for equal only if they also have as many bytes, so it does not find `e` in `é`.
fn sized_weights<'a>(a: &'a [Datum<'a>]) -> Outcome<'a> {
    const PRIVATE_PLANE: u32 = 0xf_0000;
    let sized = |letter: char| match weight(letter) {
        weight if weight.len_utf8() == letter.len_utf8() => weight,
        weight => char::from_u32(PRIVATE_PLANE + u32::from(weight)).unwrap_or(letter),
    };
    Ok(a[0].text().chars().map(sized).collect::<String>().into())
}

pub(super) fn call(name: &str, arguments: Vec<Term>, zone: &Zone) -> Result<Option<Term>, Error> {
    let ty = text_of(&arguments);
    match name {
        "concat_ws" => {
            let function = Function::new(name, ty, |a| {
                if a[0] == Datum::Null { Ok(Datum::Null) } else { joined(a[1..].iter(), a[0].text()) }
            });
            Term::call(function.taking_nulls(), fitted(name, "ss*", arguments, zone)?)
        }
        "locate" | "instr" | "find_in_set" => {
            let mut arguments = fitted(name, if name == "locate" { "ss|i" } else { "ss" }, arguments, zone)?;
            for argument in &mut arguments[..2] {
                *argument = if name == "find_in_set" || ty != TEXT {
                    weights(argument.clone(), ty)
                } else {
                    Term::call(Function::new("sized_weights", TEXT, sized_weights), vec![argument.clone()])
                }?;
            }
            arguments.swap(0, (name == "instr").into());
            let function = match name {
                "find_in_set" => Function::new(name, INT, |a| {
                    let place = a[1].text().split(',').position(|item| item == a[0].text());
                    Ok(place.filter(|_| !a[1].text().is_empty()).map_or(0, |place| place + 1).into())
                }),
                _ => Function::new("locate", INT, |a| {
                    let (text, start) = (a[1].text(), a.get(2).map_or(1, Datum::int));
                    let rest =
                        (1..=length(text) + 1).contains(&start).then(|| &text[offset(text, start - 1)..]);
                    Ok(rest
                        .and_then(|rest| Some(start + length(&rest[..rest.find(a[0].text())?])))
                        .unwrap_or(0)
                        .into())
                }),
            };
            Term::call(function, arguments)
        }
        "hex" => match exactly(name, arguments)? {
            [text] if text.ty.is_text() => Term::call(
                Function::new(name, TEXT, |a| Ok(hex::encode_upper(a[0].text()).into())),
                vec![text],
            ),
            [number] => Term::call(
                Function::new("hex of number", TEXT, |a| Ok(format!("{:X}", a[0].int()).into())),
                vec![number.to(INT)?],
            ),
        },
        "format" => {
            let rounded = super::call("round", arguments.clone(), zone)?;
            let [_, places] = exactly(name, arguments)?;
            let places = places.to(INT)?.constant().map_or(0, |places| places.int().clamp(0, 18)) as u8;
            let function = Function::new(format!("format {places}"), TEXT, move |a| {
                Ok(with_commas(a[0].digits(), places).into())
            });
            Term::call(function, vec![rounded.to(Type::decimal(places))?])
        }
        _ => return Ok(None),
    }
    .map(Some)
}
