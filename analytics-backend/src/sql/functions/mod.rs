//! MySQL's operators and functions. None of DataFusion's own can be called: too many mean something else.

pub mod arithmetic;
pub mod compare;
mod date_format;
pub mod dates;
pub mod json;
mod math;
pub mod patterns;
pub mod percentile;
mod text;

use super::values::{Collation, Datum, Function, Outcome, Term, Type, Zone};
use crate::{Error, Fault};

/// A function whose types do not depend on its arguments: its names, a letter for each parameter, and its result.
///
/// The letters are `s` for text, `i` for an integer, `f` for a double, `d` for a date and time, `w` for one whose
/// fraction does not matter, and `t` for a time. Those after `|` may be left out, and `*` repeats the last.
struct Plain(&'static str, &'static str, Type, for<'a> fn(&'a [Datum<'a>]) -> Outcome<'a>);

pub fn wrong_count(name: &str) -> Error {
    Fault::WrongArgument.with(format!("Incorrect parameter count in the call to function '{name}'"))
}

pub fn exactly<const N: usize>(name: &str, arguments: Vec<Term>) -> Result<[Term; N], Error> {
    arguments.try_into().map_err(|_| wrong_count(name))
}

/// `name` is in lower case.
pub fn call(name: &str, arguments: Vec<Term>, zone: &Zone) -> Result<Term, Error> {
    let mut plain = [text::PLAIN, math::PLAIN, dates::PLAIN, json::PLAIN].into_iter().flatten();
    if let Some(plain) = plain.find(|Plain(names, ..)| names.split(' ').any(|known| known == name)) {
        return plain.call(name, arguments, zone);
    }
    let families = [compare::call, math::call, text::call, patterns::call, dates::call];
    for family in families {
        if let Some(term) = family(name, arguments.clone(), zone)? {
            return Ok(term);
        }
    }
    Err(Fault::UnknownFunction.with(format!("FUNCTION {name} does not exist in log SQL")))
}

fn fitted(name: &str, parameters: &str, arguments: Vec<Term>, zone: &Zone) -> Result<Vec<Term>, Error> {
    let letters: Vec<_> = parameters.chars().filter(char::is_ascii_alphabetic).collect();
    let least = parameters.find(['|', '*']).unwrap_or(parameters.len());
    if arguments.len() < least || arguments.len() > letters.len() && !parameters.ends_with('*') {
        return Err(wrong_count(name));
    }
    let fit = |(at, argument): (usize, Term)| match letters[at.min(letters.len() - 1)] {
        's' if argument.ty.is_text() => Ok(argument),
        's' => argument.to(Type::TEXT),
        'i' => argument.to(Type::Int),
        'f' => argument.to(Type::Double),
        'd' => argument.into_any(Type::MOMENT, zone),
        'w' if argument.ty.has_date() => Ok(argument.in_whole_seconds()),
        'w' => argument.into_any(Type::MOMENT, zone),
        _ => argument.into_any(Type::Time(None), zone),
    };
    arguments.into_iter().enumerate().map(fit).collect()
}

/// What a function of text makes is compared as strictly as its arguments are.
fn text_of(arguments: &[Term]) -> Type {
    let strict = arguments.iter().filter_map(|argument| match argument.ty {
        Type::Text(strict @ (Collation::Padded | Collation::Exact)) => Some(strict),
        _ => None,
    });
    strict.max().map_or(Type::TEXT, Type::Text)
}

impl Plain {
    fn call(&self, name: &str, arguments: Vec<Term>, zone: &Zone) -> Result<Term, Error> {
        let Self(names, parameters, returns, body) = *self;
        let arguments = fitted(name, parameters, arguments, zone)?;
        let returns = if returns == Type::TEXT { text_of(&arguments) } else { returns };
        Term::call(Function::new(names.split(' ').next().unwrap_or(name), returns, body), arguments)
    }
}
