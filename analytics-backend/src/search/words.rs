//! Splits text into words, in one way for rows, indexes and searches.
//!
//! A word is a run of letters and digits, in lower case and without accents. Scripts without spaces have a word for each character, so a
//! longer search in them is a phrase.

use wildmatch::WildMatch;

use crate::collation::weight;

const WILDCARDS: [char; 2] = ['*', '?'];

fn stands_alone(letter: char) -> bool {
    matches!(letter,
        '\u{e00}'..='\u{eff}' // Thai and Lao
        | '\u{3005}'..='\u{9fff}' // Kana and Han
        | '\u{ac00}'..='\u{d7af}' // Hangul
        | '\u{f900}'..='\u{faff}' | '\u{ff66}'..='\u{ff9f}' | '\u{20000}'..='\u{3ffff}')
}

/// `scratch` saves an allocation for each text.
pub fn for_each_word(text: &str, scratch: &mut String, visit: impl FnMut(&str)) {
    split(
        may_have_escapes(text).then(|| unescaped(text)).flatten().as_deref().unwrap_or(text),
        &[],
        scratch,
        visit,
    );
}

#[inline]
pub fn may_have_escapes(text: &str) -> bool {
    text.starts_with(['{', '[']) && text.contains('\\')
}

/// Nested JSON with its escapes undone, since they would hide words. Its quotes become spaces.
fn unescaped(json: &str) -> Option<String> {
    serde_json::from_str::<serde::de::IgnoredAny>(json).ok()?;
    let (mut string, mut is_escaped) = (String::from('"'), false);
    for letter in json.chars() {
        string.push(if letter == '"' && !is_escaped || letter.is_ascii_control() { ' ' } else { letter });
        is_escaped = letter == '\\' && !is_escaped;
    }
    serde_json::from_str(&(string + "\"")).ok()
}

#[inline]
fn split(text: &str, also: &[char], word: &mut String, mut visit: impl FnMut(&str)) {
    if also.is_empty() && text.is_ascii() {
        return split_ascii(text, word, visit);
    }
    let mut end = |word: &mut String| {
        if !word.is_empty() {
            visit(word);
            word.clear();
        }
    };
    // Texts that SQL takes for equal thus have the same words.
    for letter in text.chars().map(weight) {
        if letter.is_ascii_alphanumeric() || also.contains(&letter) {
            word.push(letter.to_ascii_lowercase());
        } else if letter.is_ascii() || !letter.is_alphanumeric() {
            end(word);
        } else if stands_alone(letter) {
            end(word);
            word.push(letter);
            end(word);
        } else {
            word.extend(letter.to_lowercase());
        }
    }
    end(word);
}

#[inline]
fn split_ascii(text: &str, lower: &mut String, mut visit: impl FnMut(&str)) {
    lower.push_str(text);
    lower.make_ascii_lowercase();
    lower.push(' ');
    let mut start = 0;
    for (at, byte) in lower.bytes().enumerate() {
        if !(byte.is_ascii_lowercase() || byte.is_ascii_digit()) {
            if start < at {
                visit(&lower[start..at]);
            }
            start = at + 1;
        }
    }
    lower.clear();
}

/// One word of a search.
#[derive(Debug, Clone)]
pub struct Pattern {
    /// All of it, or what comes before the first wildcard.
    pub(crate) start: String,
    wildcards: Option<WildMatch>,
    /// It has a letter that the text of no number or truth value has.
    pub(crate) needs_text: bool,
}

impl Pattern {
    pub(crate) fn list(text: &str, has_wildcards: bool) -> Vec<Self> {
        let mut words = Vec::new();
        let also = if has_wildcards { &WILDCARDS[..] } else { &[] };
        split(text, also, &mut String::new(), |word| words.push(word.to_owned()));
        // A phrase is open at both ends anyway, and `/api/*` is to find `/api/` too.
        let is_more = |word: &String| !word.trim_matches('*').is_empty();
        let (first, last) = (words.iter().position(is_more), words.iter().rposition(is_more));
        first
            .zip(last)
            .map_or(&[][..], |(first, last)| &words[first..=last])
            .iter()
            .map(|word| Self::new(word))
            .collect()
    }

    pub(crate) fn new(word: &str) -> Self {
        let start = word.split(WILDCARDS).next().unwrap_or_default().to_owned();
        let wildcards = (start.len() < word.len()).then(|| WildMatch::new(word));
        let mut pattern = Self { start, wildcards, needs_text: false };
        let may_be_digits = word.chars().all(|letter| letter.is_ascii_digit() || "e*?".contains(letter));
        pattern.needs_text = !(may_be_digits || pattern.matches("true") || pattern.matches("false"));
        pattern
    }

    /// From the first wildcard on. A match may go over a word that many times.
    pub(crate) fn wildcard_length(&self) -> usize {
        self.wildcards
            .as_ref()
            .map_or(0, |wildcards| wildcards.pattern_chars().len() - self.start.chars().count())
    }

    pub(crate) fn is_plain(&self) -> bool {
        self.wildcards.is_none()
    }

    pub(crate) fn matches(&self, word: &str) -> bool {
        match &self.wildcards {
            None => word == self.start,
            Some(wildcards) => word.starts_with(&self.start) && wildcards.matches(word),
        }
    }
}
