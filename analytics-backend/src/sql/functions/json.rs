//! Functions of JSON. They read the text in place, so numbers keep their digits and keys their order.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::Plain;
use crate::input::members;
use crate::sql::values::{Collation, Datum, Function, Outcome, Term, Type};
use crate::{Error, Fault};

const JSON: Type = Type::Text(Collation::Json);
const PATH_STEPS: usize = 32;

/// NULL stands for what is not JSON.
fn document<'a>(text: &'a Datum<'_>) -> Option<&'a str> {
    serde_json::from_str::<&RawValue>(text.text()).ok().map(RawValue::get)
}

fn items(json: &str) -> Vec<&str> {
    serde_json::from_str::<Vec<&RawValue>>(json).unwrap_or_default().into_iter().map(RawValue::get).collect()
}

/// The values at `path`, and whether it has a wildcard.
fn follow<'a>(json: Option<&'a str>, path: &str) -> Result<(Vec<&'a str>, bool), Error> {
    let invalid = || {
        Fault::WrongArgument
            .with("Invalid JSON path expression. One looks like $.a.\"b c\"[0], with * for any key or place")
    };
    let (mut rest, mut found, mut is_wild) =
        (path.trim().strip_prefix('$').ok_or_else(invalid)?, Vec::from_iter(json), false);
    for _ in 0..PATH_STEPS {
        if let Some((place, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let place: Option<usize> =
                if place == "*" { None } else { Some(place.trim().parse().map_err(|_| invalid())?) };
            let step = |json: &'a str| match place {
                // To a path, anything else is an array of one.
                Some(0) if !json.starts_with('[') => vec![json],
                Some(place) => items(json).into_iter().skip(place).take(1).collect(),
                None => items(json),
            };
            (rest, found, is_wild) =
                (after, found.into_iter().flat_map(step).collect(), is_wild || place.is_none());
        } else if let Some(after) = rest.strip_prefix('.') {
            let (key, after) = match after.strip_prefix('"') {
                Some(quoted) => {
                    quoted.split_once('"').map(|(key, after)| (Some(key), after)).ok_or_else(invalid)?
                }
                None => match after.split_at(after.find(['.', '[']).unwrap_or(after.len())) {
                    ("*", after) => (None, after),
                    (key, _) if key.is_empty() || key.contains('*') => return Err(invalid()),
                    (key, after) => (Some(key), after),
                },
            };
            let all = found.into_iter().flat_map(|json| members(json).unwrap_or_default());
            let chosen = all.filter(|(name, _)| key.is_none_or(|key| key == name)).map(|(_, json)| json);
            (rest, found, is_wild) = (after, chosen.collect(), is_wild || key.is_none());
        }
    }
    if rest.is_empty() { Ok((found, is_wild)) } else { Err(invalid()) }
}

/// The value at the path that is the argument `at` that place, or else the whole.
fn first<'a>(a: &'a [Datum<'a>], at: usize) -> Result<Option<&'a str>, Error> {
    Ok(follow(document(&a[0]), a.get(at).map_or("$", Datum::text))?.0.first().copied())
}

/// With a space after each comma and colon, and no other.
fn spaced(json: &str) -> String {
    let (mut text, mut is_quoted, mut is_escaped) = (String::with_capacity(json.len()), false, false);
    for letter in json.chars() {
        text.extend((is_quoted || !letter.is_ascii_whitespace()).then_some(letter));
        text.extend((!is_quoted && ",:".contains(letter)).then_some(' '));
        is_quoted ^= letter == '"' && !is_escaped;
        is_escaped = letter == '\\' && !is_escaped;
    }
    text
}

fn unquote(json: &str) -> Cow<'_, str> {
    json.starts_with('"')
        .then(|| serde_json::from_str::<String>(json).ok())
        .flatten()
        .map_or(json.into(), Into::into)
}

fn scalar(json: &str) -> Cow<'_, str> {
    match json {
        "true" => "1".into(),
        "false" => "0".into(),
        _ => unquote(json),
    }
}

pub fn unquoted(json: Term) -> Result<Term, Error> {
    Term::call(Function::new("json_unquote", Type::TEXT, |a| Ok(unquote(a[0].text()).into())), vec![json])
}

fn extract<'a>(a: &'a [Datum<'a>]) -> Outcome<'a> {
    let (mut all, mut is_list) = (Vec::new(), a.len() > 2);
    for path in &a[1..] {
        let (found, is_wild) = follow(document(&a[0]), path.text())?;
        all.extend(found);
        is_list |= is_wild;
        crate::limits::check_text(all.iter().map(|json| json.len()).sum())?;
    }
    Ok(all
        .first()
        .map(|first| if is_list { spaced(&format!("[{}]", all.join(","))) } else { spaced(first) })
        .into())
}

fn kind(json: &str) -> &'static str {
    match json.as_bytes()[0] {
        b'{' => "OBJECT",
        b'[' => "ARRAY",
        b'"' => "STRING",
        b't' | b'f' => "BOOLEAN",
        b'n' => "NULL",
        _ if json.contains(['.', 'e', 'E']) => "DOUBLE",
        _ => "INTEGER",
    }
}

fn contains(whole: &serde_json::Value, part: &serde_json::Value) -> bool {
    use serde_json::Value::{Array, Number, Object};
    match (whole, part) {
        (Array(_), Array(parts)) => parts.iter().all(|part| contains(whole, part)),
        (Array(items), _) => items.iter().any(|item| contains(item, part)),
        (Object(own), Object(wanted)) => {
            wanted.iter().all(|(key, part)| own.get(key).is_some_and(|own| contains(own, part)))
        }
        (Number(a), Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        _ => whole == part,
    }
}

/// What `field.a.b` reads: the value that a search for it would look at.
pub fn nested(json: Term, path: String) -> Result<Term, Error> {
    let function = Function::new(format!("nested {path}"), Type::Text(Collation::Mixed), move |a| {
        let mut found = None;
        crate::search::any_at(a[0].text(), &path, &mut |value| {
            !found.insert(value.text().into_owned()).is_empty()
        });
        Ok(found.into())
    });
    Term::call(function, vec![json])
}

pub(super) const PLAIN: &[Plain] = &[
    Plain("json_extract", "ss*", JSON, extract),
    Plain("json_unquote", "s", Type::TEXT, |a| Ok(unquote(a[0].text()).into())),
    Plain("json_quote", "s", Type::TEXT, |a| Ok(serde_json::to_string(a[0].text())?.into())),
    Plain("json_value", "ss", Type::TEXT, |a| {
        Ok(first(a, 1)?.filter(|json| !json.starts_with(['{', '[', 'n'])).map(scalar).into())
    }),
    Plain("json_valid", "s", Type::Bool, |a| Ok(document(&a[0]).is_some().into())),
    Plain("json_type", "s", Type::TEXT, |a| Ok(document(&a[0]).map(kind).into())),
    Plain("json_length", "s|s", Type::Int, |a| {
        let length = |json: &str| {
            if json.starts_with('[') {
                items(json).len()
            } else {
                members(json).map_or(1, |members| members.len())
            }
        };
        Ok(first(a, 1)?.map(length).into())
    }),
    Plain("json_keys", "s|s", JSON, |a| {
        let Some(members) = first(a, 1)?.and_then(|json| members(json).ok()) else { return Ok(Datum::Null) };
        Ok(spaced(&serde_json::to_string(&members.into_iter().map(|(key, _)| key).collect::<Vec<_>>())?)
            .into())
    }),
    Plain("json_contains", "ss|s", Type::Bool, |a| {
        let parsed = |json: &str| serde_json::from_str(json).ok();
        Ok(first(a, 2)?
            .and_then(parsed)
            .zip(parsed(a[1].text()))
            .map(|(whole, part)| contains(&whole, &part))
            .into())
    }),
    Plain("json_contains_path", "sss*", Type::Bool, |a| {
        let found = (2..a.len()).map(|at| Ok(first(a, at)?.is_some())).collect::<Result<Vec<_>, Error>>()?;
        let has = if a[1].text().eq_ignore_ascii_case("all") {
            !found.contains(&false)
        } else {
            found.contains(&true)
        };
        Ok(document(&a[0]).map(|_| has).into())
    }),
];
