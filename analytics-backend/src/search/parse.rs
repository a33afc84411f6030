//! Reads a search.
//!
//! ```text
//! any   = all { "or" all }
//! all   = one { ["and"] one }
//! one   = "not" one | "(" any ")" | words | NAME ":" ( "(" any ")" | words )
//!       | NAME [":"] ( "=" | "<" | "<=" | ">" | ">=" ) NUMBER | NAME "in" ( "[" | "(" ) NUMBER [","] NUMBER ( "]" | ")" )
//! words = "*" | TEXT | '"' PHRASE '"'
//! ```

use std::ops::Bound::{self, Excluded, Included, Unbounded};

use super::{Pattern, Search, Target, Test};
use crate::limits::{self, SEARCH_BYTES, SEARCH_DEPTH, SEARCH_WORDS};
use crate::rows::{SECONDS, TIME, folded};
use crate::{Error, Fields, Value};

struct Parser<'a> {
    text: &'a str,
    rest: &'a str,
    fields: &'a Fields,
    depth: usize,
    words: usize,
}

pub fn parse(text: &str, fields: &Fields) -> Result<Search, Error> {
    limits::check("the length of the search", text.len(), SEARCH_BYTES)?;
    let mut parser = Parser { text, rest: text.trim_start(), fields, depth: 0, words: 0 };
    let search = if parser.rest.is_empty() { Search::All(Vec::new()) } else { parser.any(&None)? };
    if parser.rest.is_empty() { Ok(search) } else { Err(parser.mistake("this bracket closes nothing")) }
}

fn ends_text(letter: char) -> bool {
    letter.is_whitespace() || "()\"".contains(letter)
}

fn ends_name(letter: char) -> bool {
    ends_text(letter) || ":<>=!".contains(letter)
}

fn joined(mut parts: Vec<Search>, join: fn(Vec<Search>) -> Search) -> Search {
    if parts.len() == 1 { parts.remove(0) } else { join(parts) }
}

impl<'a> Parser<'a> {
    fn mistake(&self, problem: &str) -> Error {
        let place = self.text[..self.text.len() - self.rest.len()].chars().count() + 1;
        Error::Invalid(format!("the search goes wrong at character {place}: {problem}"))
    }

    fn advance(&mut self, bytes: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(bytes);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.rest.starts_with(symbol) && !self.advance(symbol.len()).is_empty()
    }

    fn peek(&self, ends: impl Fn(char) -> bool) -> &'a str {
        self.rest.split(ends).next().unwrap_or_default()
    }

    fn is_at(&self, keyword: &str) -> bool {
        self.peek(|letter| ends_text(letter) || letter == '[').eq_ignore_ascii_case(keyword)
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.is_at(keyword) && !self.advance(keyword.len()).is_empty()
    }

    /// `target` is that of the brackets around it.
    fn any(&mut self, target: &Option<Target>) -> Result<Search, Error> {
        let mut parts = vec![self.all(target)?];
        while self.eat_keyword("or") {
            parts.push(self.all(target)?);
        }
        Ok(joined(parts, Search::Any))
    }

    fn all(&mut self, target: &Option<Target>) -> Result<Search, Error> {
        let mut parts = vec![self.one(target)?];
        while !(self.rest.is_empty() || self.rest.starts_with(')') || self.is_at("or")) {
            self.eat_keyword("and");
            parts.push(self.one(target)?);
        }
        Ok(joined(parts, Search::All))
    }

    fn nested(&mut self, read: impl FnOnce(&mut Self) -> Result<Search, Error>) -> Result<Search, Error> {
        self.depth += 1;
        limits::check("the depth of the search", self.depth, SEARCH_DEPTH)?;
        read(self).inspect(|_| self.depth -= 1)
    }

    fn one(&mut self, target: &Option<Target>) -> Result<Search, Error> {
        if self.eat_keyword("not") {
            return self.nested(|parser| Ok(Search::Not(parser.one(target)?.into())));
        }
        if self.is_at("and") || self.is_at("or") {
            return Err(self.mistake("a word is missing; to search for `and` or `or`, put it in quotes"));
        }
        let start = self.rest;
        let name = if self.rest.starts_with('"') {
            self.phrase()?
        } else {
            self.advance(self.peek(ends_name).len()).into()
        };
        let is_compared = |rest: &str| rest.starts_with(['<', '>', '=']);
        if [TIME, SECONDS].contains(&&*folded(&name))
            && (is_compared(self.rest) || self.rest.starts_with(':'))
        {
            return Err(self.mistake("a search does not look at the time; compare that in the query's WHERE"));
        }
        if self.rest == start && is_compared(start) {
            return Err(self.mistake("a comparison looks like status >= 500"));
        }
        if self.eat(":") && !is_compared(self.rest) {
            return self.words(&Some(self.target(&name)?));
        }
        match self.bounds()? {
            Some((low, high)) => self.test(Some(self.target(&name)?), Test::Between(low, high)),
            None => {
                self.rest = start;
                self.words(target)
            }
        }
    }

    fn words(&mut self, target: &Option<Target>) -> Result<Search, Error> {
        if self.eat("(") {
            let search = self.nested(|parser| parser.any(target))?;
            return if self.eat(")") { Ok(search) } else { Err(self.mistake("a bracket is not closed")) };
        }
        let (start, is_phrase) = (self.rest, self.rest.starts_with('"'));
        let text = if is_phrase { self.phrase()? } else { self.advance(self.peek(ends_text).len()).into() };
        let patterns = Pattern::list(&text, !is_phrase);
        let problem = match target {
            None if !is_phrase && text == "*" => return Ok(Search::All(Vec::new())),
            Some(_) if !is_phrase && text == "*" => return self.test(target.clone(), Test::Present),
            // Other languages mean "not" by it, the opposite of what the word alone would find.
            _ if !is_phrase && (text.starts_with('!') || target.is_none() && text.starts_with('-')) => {
                "write `not` to leave something out, or put it in quotes"
            }
            _ if !is_phrase && text.starts_with(['[', '{']) && self.is_at("to") => {
                "a range looks like status in [200 300)"
            }
            _ if !is_phrase && text.contains([',', '|']) => {
                "write `or` between words, or put them in quotes for a phrase"
            }
            _ if !is_phrase
                && text.starts_with(['<', '>'])
                && Value::of_number(text.trim_start_matches(['<', '>', '='])).is_some() =>
            {
                "a comparison looks like status >= 500"
            }
            _ if patterns.is_empty() => "a word is missing; only letters and digits can be searched for",
            _ => return self.test(target.clone(), Test::Words(patterns)),
        };
        self.rest = start;
        Err(self.mistake(problem))
    }

    fn test(&mut self, target: Option<Target>, test: Test) -> Result<Search, Error> {
        let patterns = if let Test::Words(patterns) = &test { &patterns[..] } else { &[] };
        limits::check("the number of words in a phrase", patterns.len(), limits::PHRASE_WORDS)?;
        let longest = patterns.iter().map(Pattern::wildcard_length).max().unwrap_or(0);
        limits::check("the length of a word from its first wildcard on", longest, limits::WILDCARD_LENGTH)?;
        self.words += patterns.len().max(1);
        limits::check("the number of words in the search", self.words, SEARCH_WORDS)?;
        Ok(Search::Test(target, test.into()))
    }

    fn phrase(&mut self) -> Result<String, Error> {
        let (mut phrase, mut letters) = (String::new(), self.rest.char_indices().skip(1));
        while let Some((at, letter)) = letters.next() {
            match letter {
                '"' => {
                    self.advance(at + 1);
                    return Ok(phrase);
                }
                '\\' => phrase.extend(letters.next().map(|(_, escaped)| escaped)),
                _ => phrase.push(letter),
            }
        }
        Err(self.mistake("a quote is not closed"))
    }

    /// The longest start of `name` that is a field, and the rest as a path into it.
    fn target(&self, name: &str) -> Result<Target, Error> {
        let name = folded(name);
        let mut ends = [name.len()].into_iter().chain(name.rmatch_indices('.').map(|(dot, _)| dot));
        let Some(end) = ends.find(|end| self.fields.get(&name[..*end]).is_some()) else {
            let name = &name[..name.floor_char_boundary(limits::FIELD_NAME_BYTES)];
            return Err(Error::Invalid(format!(
                "the logstore has no field `{name}`; to search for that text, put it in quotes"
            )));
        };
        let path = name.get(end + 1..).unwrap_or_default();
        limits::check("the depth of a path", path.matches('.').count(), SEARCH_DEPTH)?;
        Ok(Target { field: name[..end].into(), path: path.into() })
    }

    fn number(&mut self) -> Result<Value<'static>, Error> {
        let text = self.peek(|letter| ends_text(letter) || ",]".contains(letter));
        let number = Value::of_number(text)
            .ok_or_else(|| self.mistake("a number is wanted; for text, write field:text"))?;
        self.advance(text.len());
        Ok(number)
    }

    /// What follows a name in a comparison or a range.
    fn bounds(&mut self) -> Result<Option<Bounds>, Error> {
        let start = self.rest;
        Ok(Some(if self.eat("<=") {
            (Unbounded, Included(self.number()?))
        } else if self.eat(">=") {
            (Included(self.number()?), Unbounded)
        } else if self.eat("<") {
            (Unbounded, Excluded(self.number()?))
        } else if self.eat(">") {
            (Excluded(self.number()?), Unbounded)
        } else if self.eat("=") {
            let number = self.number()?;
            (Included(number.clone()), Included(number))
        } else if self.rest.starts_with("!=") {
            return Err(self.mistake("write `not field = 1`, or `not field:text`"));
        } else if self.eat_keyword("in") && self.rest.starts_with(['[', '(']) {
            self.range()?
        } else {
            self.rest = start;
            return Ok(None);
        }))
    }

    fn range(&mut self) -> Result<Bounds, Error> {
        let is_closed = self.advance(1) == "[";
        let (low, has_comma, high) = (self.number()?, self.eat(","), self.number()?);
        let low = if is_closed { Included(low) } else { Excluded(low) };
        if self.eat("]") {
            Ok((low, Included(high)))
        } else if (is_closed || !has_comma) && self.eat(")") {
            Ok((low, Excluded(high)))
        } else {
            // `in (1, 2)` is a list in SQL, so it must not pass for the range between them.
            Err(self.mistake("a range looks like [200 300); for a list, write field:(200 or 300)"))
        }
    }
}

type Bounds = (Bound<Value<'static>>, Bound<Value<'static>>);
