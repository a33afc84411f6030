//! Random commands, which a seed decides.

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

use super::templates::{JUNK, POOLS};

/// The start of 2100.
const FAR_FUTURE: usize = 4_102_444_800;

pub struct Script {
    random: StdRng,
    times: usize,
}

impl Script {
    pub fn new(seed: u64) -> Self {
        Self { random: StdRng::seed_from_u64(seed), times: 0 }
    }

    pub fn below(&mut self, bound: usize) -> usize {
        self.random.random_range(0..bound)
    }

    fn pick<'a>(&mut self, choices: impl Iterator<Item = &'a str>) -> &'a str {
        let choices: Vec<_> = choices.filter(|choice| !choice.is_empty()).collect();
        choices[self.below(choices.len())]
    }

    /// One of `templates` as it stands.
    pub fn exact(&mut self, templates: &str) -> String {
        let template = self.pick(templates.lines());
        self.fill(template).join(" ")
    }

    /// One of `templates`, now and then with a word missing, wrong or too many.
    pub fn command(&mut self, templates: &str) -> String {
        let template = self.pick(templates.lines());
        let mut words = self.fill(template.trim_start_matches('!'));
        if !template.starts_with('!') && words.len() > 1 {
            let junk = self.pick(JUNK.split(' '));
            let (junk, at) = (self.word(junk), 1 + self.below(words.len() - 1));
            match self.below(24) {
                0 => _ = words.pop(),
                1 => words.push(junk),
                2 | 3 => words[at] = junk,
                4 => words[1] = self.word("%k"),
                _ => {}
            }
        }
        words.join(" ")
    }

    fn fill(&mut self, template: &str) -> Vec<String> {
        let mut words = Vec::new();
        for part in template.split(' ') {
            let count = match part.chars().last() {
                Some('?') => self.below(2),
                Some('*') => self.below(4),
                _ => 1,
            };
            for _ in 0..count {
                let choice = self.pick(part.trim_end_matches(['?', '*']).split('|'));
                words.push(self.word(choice));
            }
        }
        words
    }

    /// No two are close, so that the servers' clocks never decide which is later.
    fn seconds(&mut self) -> usize {
        self.times += 1;
        1000 * (1 + self.times * 7919 % 10_007)
    }

    fn word(&mut self, word: &str) -> String {
        match word.strip_prefix('%').and_then(|name| name.chars().next()) {
            None => word.into(),
            Some('t') => self.seconds().to_string(),
            Some('T') => format!("{}123", self.seconds()),
            Some('e') => (FAR_FUTURE + self.seconds()).to_string(),
            Some('E') => format!("{}789", FAR_FUTURE + self.seconds()),
            Some('L') => "long".repeat(self.below(6000) + 1),
            Some('B') => {
                let numbers = (0..2 * self.below(400) + 2).map(|_| self.below(1000).to_string());
                numbers.collect::<Vec<_>>().join(" ")
            }
            Some(name) => {
                let (_, pool) = POOLS.iter().find(|(own, _)| *own == name).expect("a pool");
                self.pick(pool.split(' ')).into()
            }
        }
    }
}
