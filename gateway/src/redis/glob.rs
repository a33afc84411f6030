//! The patterns of `KEYS` and `MATCH`: `*`, `?`, `[a-c]`, `[^a]` and `\`.
//!
//! Every way to match is followed at once, one bit for each step of the pattern, so nothing is ever tried again:
//! a key costs its length times a 64th of the pattern's.

use smallvec::SmallVec;

use super::fault::Fault;

const PATTERN_BYTES: usize = 2 << 10;

enum Step {
    Star,
    Byte(u8),
    OneOf(Box<[bool; 256]>),
}

/// 64 states. State `n` means that `n` bytes of the pattern are matched, not counting stars and the prefix.
struct States {
    /// For each byte, the states that it leads on from.
    advancing: [u64; 256],
    /// The states that any byte stays in.
    starred: u64,
}

pub struct Glob {
    prefix: Vec<u8>,
    /// Empty if anything may follow the prefix.
    states: Vec<States>,
    last: usize,
    /// In Redis only these two patterns match an empty key: `*`, and the empty one.
    matches_empty: bool,
}

impl Glob {
    pub fn new(pattern: &[u8]) -> Result<Self, Fault> {
        if pattern.len() > PATTERN_BYTES {
            return Err(Fault::over_limit("the pattern", PATTERN_BYTES, "bytes"));
        }
        let steps = steps(pattern);
        let prefix: Vec<_> = steps
            .iter()
            .map_while(|step| if let Step::Byte(byte) = step { Some(*byte) } else { None })
            .collect();
        let rest = &steps[prefix.len()..];
        let mut glob = Self { prefix, states: vec![], last: 0, matches_empty: matches!(pattern, b"" | b"*") };
        if !matches!(rest, [Step::Star]) {
            glob.states.resize_with(rest.len() / 64 + 1, || States { advancing: [0; 256], starred: 0 });
            rest.iter().for_each(|step| glob.push(step));
        }
        Ok(glob)
    }

    fn push(&mut self, step: &Step) {
        let (states, bit) = (&mut self.states[self.last / 64], 1 << (self.last % 64));
        match step {
            Step::Star => return states.starred |= bit,
            Step::Byte(byte) => states.advancing[usize::from(*byte)] |= bit,
            Step::OneOf(set) => {
                (0..256).filter(|&byte| set[byte]).for_each(|byte| states.advancing[byte] |= bit);
            }
        }
        self.last += 1;
    }

    /// What every match starts with.
    pub fn prefix(&self) -> &[u8] {
        &self.prefix
    }

    pub fn matches(&self, text: &[u8]) -> bool {
        if text.is_empty() {
            return self.matches_empty;
        }
        let Some(rest) = text.strip_prefix(self.prefix()) else { return false };
        if self.states.is_empty() {
            return true;
        }
        let mut reached: SmallVec<u64, 4> = SmallVec::from_elem(0, self.states.len());
        reached[0] = 1;
        for &byte in rest {
            let mut carry = 0;
            for (reached, states) in reached.iter_mut().zip(&self.states) {
                let advancing = *reached & states.advancing[usize::from(byte)];
                *reached = (advancing << 1) | carry | (*reached & states.starred);
                carry = advancing >> 63;
            }
        }
        (reached[self.last / 64] >> (self.last % 64)) & 1 == 1
    }
}

fn steps(mut pattern: &[u8]) -> Vec<Step> {
    let mut steps = Vec::new();
    loop {
        let (step, rest) = match pattern {
            [] => return steps,
            [b'*', rest @ ..] => (Step::Star, rest),
            [b'?', rest @ ..] => (Step::OneOf(Box::new([true; 256])), rest),
            [b'[', b'^', rest @ ..] => class(rest, false),
            [b'[', rest @ ..] => class(rest, true),
            [b'\\', byte, rest @ ..] | [byte, rest @ ..] => (Step::Byte(*byte), rest),
        };
        steps.push(step);
        pattern = rest;
    }
}

/// Reads up to a `]`, or to the end.
fn class(mut pattern: &[u8], listed_match: bool) -> (Step, &[u8]) {
    let mut set = Box::new([!listed_match; 256]);
    loop {
        let (a, b, rest) = match pattern {
            [b']', rest @ ..] | rest @ [] => return (Step::OneOf(set), rest),
            [b'\\', byte, rest @ ..] => (byte, byte, rest),
            [a, b'-', b, rest @ ..] => (a, b, rest),
            [byte, rest @ ..] => (byte, byte, rest),
        };
        set[usize::from(*a.min(b))..=usize::from(*a.max(b))].fill(listed_match);
        pattern = rest;
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn matches(pattern: &str, text: &str) -> bool {
        Glob::new(pattern.as_bytes()).unwrap().matches(text.as_bytes())
    }

    fn by_backtracking(steps: &[Step], text: &[u8]) -> bool {
        match (steps, text) {
            ([], _) => text.is_empty(),
            ([Step::Star, rest @ ..], _) => (0..=text.len()).any(|at| by_backtracking(rest, &text[at..])),
            ([Step::Byte(wanted), rest @ ..], [byte, text @ ..]) => {
                wanted == byte && by_backtracking(rest, text)
            }
            ([Step::OneOf(set), rest @ ..], [byte, text @ ..]) => {
                set[usize::from(*byte)] && by_backtracking(rest, text)
            }
            (_, []) => false,
        }
    }

    #[test]
    fn each_kind_of_step_matches_its_bytes() {
        for (pattern, hit, miss) in [
            ("h?llo", "hallo", "hllo"),
            ("h*o", "ho", "hop"),
            ("[ae]x", "ex", "ix"),
            ("[^e]x", "ax", "ex"),
            ("[c-a]", "b", "d"),
            (r"a\*[\]]", "a*]", "ab]"),
            ("a[bc", "ac", "a["),
        ] {
            assert!(matches(pattern, hit) && !matches(pattern, miss), "{pattern}");
        }
        assert_eq!(Glob::new(br"user\*:?x").unwrap().prefix(), b"user*:");
    }

    #[test]
    fn many_stars_do_not_multiply_the_work() {
        let pattern = "*a".repeat(1000) + "b";
        assert!(!matches(&pattern, &"a".repeat(1024)));
        assert!(matches(&pattern, &("a".repeat(1023) + "b")));
    }

    proptest! {
        #![proptest_config(proptest::test_runner::Config { cases: 4000, ..crate::seeded_cases() })]

        #[test]
        fn it_agrees_with_backtracking(pattern in r"([ab*?]|[ab*?]|[\[\]^\\-]){0,7}", text in "[ab]{1,6}") {
            let expected = by_backtracking(&steps(pattern.as_bytes()), text.as_bytes());
            prop_assert_eq!(matches(&pattern, &text), expected);
        }
    }
}
