//! LIKE and regular expressions. Both take time in proportion to the text, whatever the pattern.

use std::cell::RefCell;

use datafusion::logical_expr::Expr;
use datafusion::logical_expr::expr::Like;
use regex::{Regex, RegexBuilder};

pub use super::text::WEIGHTS;
use super::text::weights;
use super::{fitted, text_of};
use crate::sql::values::{Datum, Function, Outcome, Term, Type, Zone};
use crate::{Error, Fault, limits};

const COMPILED_BYTES: usize = 1 << 20;

thread_local! {
    /// The last pattern, whether it ignores case, and what it was compiled to.
    static LAST: RefCell<Option<(String, bool, Regex)>> = const { RefCell::new(None) };
}

pub fn like(text: Term, pattern: Term, escape: Option<char>, zone: &Zone) -> Result<Term, Error> {
    let mut parts = fitted("like", "ss", vec![text, pattern], zone)?;
    // Arrow knows no other escape than the backslash.
    let respell = Function::new(format!("pattern {escape:?}"), parts[1].ty, move |a| {
        limits::check("the length of a pattern", a[0].text().len(), limits::PATTERN_BYTES)?;
        let (mut letters, mut pattern) = (a[0].text().chars(), String::new());
        while let Some(letter) = letters.next() {
            let is_escape = Some(letter) == escape;
            let letter = if is_escape { letters.next().unwrap_or(letter) } else { letter };
            pattern.extend(
                (letter == '\\' || is_escape && "%_".contains(letter))
                    .then_some('\\')
                    .into_iter()
                    .chain([letter]),
            );
        }
        Ok(pattern.into())
    });
    let ty = text_of(&parts);
    let pattern = weights(Term::call(respell, parts.split_off(1))?, ty)?;
    let build = |mut parts: Vec<Expr>| {
        Expr::Like(Like::new(false, parts.remove(0).into(), parts.remove(0).into(), None, false))
    };
    Term::of_parts(vec![weights(parts.remove(0), ty)?, pattern], Type::Bool, build)
}

fn with_regex<'a>(
    pattern: &str,
    ignores_case: bool,
    apply: impl FnOnce(&Regex) -> Outcome<'a>,
) -> Outcome<'a> {
    LAST.with_borrow_mut(|last| {
        last.take_if(|(known, ignored, _)| (&**known, *ignored) != (pattern, ignores_case));
        let (.., regex) = match last {
            Some(last) => last,
            None => {
                limits::check("the length of a pattern", pattern.len(), limits::PATTERN_BYTES)?;
                // As they are, MySQL's word boundaries would pass for sets of letters.
                let respelt = pattern.replace("[[:<:]]", r"\b{start}").replace("[[:>:]]", r"\b{end}");
                let built = RegexBuilder::new(&respelt)
                    .case_insensitive(ignores_case)
                    .size_limit(COMPILED_BYTES)
                    .build();
                let cause = |error: regex::Error| {
                    error
                        .to_string()
                        .lines()
                        .last()
                        .unwrap_or_default()
                        .trim_start_matches("error: ")
                        .to_owned()
                };
                let regex = built.map_err(|error| {
                    Fault::WrongArgument
                        .with(format!("The regular expression cannot be used: {}", cause(error)))
                })?;
                last.insert((pattern.into(), ignores_case, regex))
            }
        };
        apply(regex)
    })
}

/// In `replacement`, MariaDB's `\1` and MySQL's `$1` both stand for a group.
fn replaced<'a>(regex: &Regex, text: &str, replacement: &str) -> Outcome<'a> {
    let (mut result, mut copied) = (String::new(), 0);
    for groups in regex.captures_iter(text) {
        let (found, mut letters) = (groups.get_match(), replacement.chars().peekable());
        result += &text[std::mem::replace(&mut copied, found.end())..found.start()];
        while let Some(letter) = letters.next() {
            match letters.next_if(|next| "\\$".contains(letter) && next.is_ascii_digit()) {
                Some(digit) => {
                    result += groups.get(digit as usize - '0' as usize).map_or("", |group| group.as_str())
                }
                None if letter == '\\' => result.extend(letters.next()),
                None => result.push(letter),
            }
            limits::check_text(result.len())?;
        }
    }
    Ok((result + &text[copied..]).into())
}

pub(super) fn call(name: &str, arguments: Vec<Term>, zone: &Zone) -> Result<Option<Term>, Error> {
    let text = text_of(&arguments);
    let (parameters, returns, body): (_, _, for<'a> fn(&Regex, &'a [Datum<'a>]) -> Outcome<'a>) = match name {
        "regexp_like" => ("ss", Type::Bool, |regex, a| Ok(regex.is_match(a[0].text()).into())),
        "regexp_substr" => {
            ("ss", text, |regex, a| Ok(regex.find(a[0].text()).map_or("", |found| found.as_str()).into()))
        }
        "regexp_replace" => ("sss", text, |regex, a| replaced(regex, a[0].text(), a[2].text())),
        "regexp_instr" => ("ss", Type::Int, |regex, a| {
            Ok(regex
                .find(a[0].text())
                .map_or(0, |found| a[0].text()[..found.start()].chars().count() + 1)
                .into())
        }),
        "regexp_extract" => ("ss|i", text, |regex, a| {
            let group = a.get(2).map_or(regex.captures_len().min(2) - 1, |group| group.int() as usize);
            let groups = regex.captures(a[0].text()).filter(|groups| group < groups.len());
            Ok(groups.and_then(|groups| groups.get(group)).map(|found| found.as_str()).into())
        }),
        _ => return Ok(None),
    };
    let (arguments, ignores_case) = (fitted(name, parameters, arguments, zone)?, text == Type::TEXT);
    // Compiling one for each row would hold a thread for minutes.
    if !arguments[1].is_fixed() {
        return Err(Error::unsupported("a regular expression that differs from row to row"));
    }
    let function = Function::new(format!("{name} {ignores_case}"), returns, move |a| {
        with_regex(a[1].text(), ignores_case, |regex| body(regex, a))
    });
    Term::call(function, arguments).map(Some)
}
