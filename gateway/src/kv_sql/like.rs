//! LIKE, byte by byte or character by character, and always case-sensitive.

use crate::error::{self, Refusal};

/// Twice the longest key, so that every byte of one can be escaped. A match costs up to this for each byte.
const MAX_BYTES: usize = 2 * fairgate_kvdb::limits::KEY_BYTES + 2;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Part {
    Byte(u8),
    One,
    Any,
}

#[derive(Debug, Clone)]
pub struct Pattern(Vec<Part>);

impl Pattern {
    pub fn new(pattern: &[u8], escape: Option<u8>) -> Result<Self, Refusal> {
        if pattern.len() > MAX_BYTES {
            return Err(
                error::TOO_LONG.with(format!("A LIKE pattern is over the limit of {MAX_BYTES} bytes"))
            );
        }
        let (mut bytes, mut parts) = (pattern.iter().copied(), Vec::with_capacity(pattern.len()));
        while let Some(byte) = bytes.next() {
            parts.push(match byte {
                b'%' => Part::Any,
                _ if Some(byte) == escape => Part::Byte(bytes.next().unwrap_or(byte)),
                b'_' => Part::One,
                _ => Part::Byte(byte),
            });
        }
        Ok(Self(parts))
    }

    /// The bytes that all matches start with, and whether all that start with them match.
    pub(super) fn prefix(&self) -> (Vec<u8>, bool) {
        let bytes =
            self.0.iter().map_while(|part| if let Part::Byte(byte) = part { Some(*byte) } else { None });
        let prefix: Vec<_> = bytes.collect();
        let rest = &self.0[prefix.len()..];
        (prefix, !rest.is_empty() && rest.iter().all(|part| *part == Part::Any))
    }

    /// The most steps for each byte of a text.
    pub(super) fn cost(&self) -> usize {
        self.0.iter().skip_while(|part| **part != Part::Any).count()
    }

    /// With `is_utf8`, `_` stands for a whole character.
    pub fn matches(&self, text: &[u8], is_utf8: bool) -> bool {
        let after =
            |at: usize| at + 1 + text[at + 1..].iter().take_while(|b| is_utf8 && *b & 0xc0 == 0x80).count();
        // Only the last `%` ever needs to take more.
        let (mut part, mut at, mut retry) = (0, 0, None);
        while at < text.len() {
            (part, at) = match (self.0.get(part), retry) {
                (Some(Part::Any), _) if part + 1 == self.0.len() => return true,
                (Some(Part::Any), _) => *retry.insert((part + 1, at)),
                (Some(Part::One), _) => (part + 1, after(at)),
                (Some(Part::Byte(byte)), _) if *byte == text[at] => (part + 1, at + 1),
                (_, Some((part, at))) => *retry.insert((part, after(at))),
                (_, None) => return false,
            };
        }
        self.0[part..].iter().all(|part| *part == Part::Any)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn by_definition(pattern: &[char], text: &[char]) -> bool {
        match (pattern, text) {
            ([], _) => text.is_empty(),
            (['%', rest @ ..], _) => (0..=text.len()).any(|skip| by_definition(rest, &text[skip..])),
            ([wanted, rest @ ..], [next, more @ ..]) => {
                [*next, '_'].contains(wanted) && by_definition(rest, more)
            }
            _ => false,
        }
    }

    proptest! {
        #![proptest_config(crate::seeded_cases())]

        #[test]
        fn it_matches_as_defined(pattern in "[aé%_]{0,6}", text in "[aé]{0,6}") {
            let compiled = Pattern::new(pattern.as_bytes(), None).unwrap();
            let letters = |text: &str| text.chars().collect::<Vec<_>>();
            let matches = compiled.matches(text.as_bytes(), true);
            prop_assert_eq!(matches, by_definition(&letters(&pattern), &letters(&text)));
            let (prefix, is_enough) = compiled.prefix();
            let has_prefix = text.as_bytes().starts_with(&prefix);
            prop_assert!(matches <= has_prefix && (has_prefix && is_enough) <= matches);
        }
    }
}
