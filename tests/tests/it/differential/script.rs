//! The steps that a seed stands for.
//!
//! One client at a time is the holder, and may do what pins it. The others must share the second connection.

use std::collections::VecDeque;

use fairgate_tests::wire::{Capability, Command};

use super::statements::{PINNING, READS, SETTINGS, WITH_PARAMETERS, WORK};

pub const CLIENTS: usize = 3;
/// The prepared statements that a client keeps.
pub const SLOTS: usize = 3;

const FLAGS: [Capability; 7] = [
    Capability::CLIENT_FOUND_ROWS,
    Capability::CLIENT_DEPRECATE_EOF,
    Capability::CLIENT_QUERY_ATTRIBUTES,
    Capability::CLIENT_IGNORE_SPACE,
    Capability::CLIENT_INTERACTIVE,
    Capability::CLIENT_MULTI_STATEMENTS,
    Capability::CLIENT_SESSION_TRACK,
];
/// The first of [`FLAGS`], which keep clients on separate connections unless they agree.
const SEPARATING: usize = 3;
/// Of latin1, gbk, utf8mb3, utf8mb4 twice, and binary.
const COLLATIONS: &[u8] = &[8, 28, 33, 45, 224, 63];
const DATABASES: &[Option<&str>] = &[Some("shop"), Some("shop"), Some("shop"), Some("annex"), None];

const COMMANDS: &[(Command, &str)] = &[
    (Command::COM_PING, ""),
    (Command::COM_INIT_DB, "shop"),
    (Command::COM_INIT_DB, "annex"),
    (Command::COM_INIT_DB, "absent"),
    (Command::COM_SET_OPTION, "\0\0"),
    (Command::COM_SET_OPTION, "\x01\0"),
    (Command::COM_FIELD_LIST, "fixed\0"),
];

#[derive(Debug)]
pub enum Step {
    Connect { flags: u32, collation: u8, database: Option<&'static str> },
    ChangeUser { collation: u8, database: Option<&'static str> },
    Command(Command, &'static str),
    Query(String),
    Prepare { slot: usize, sql: String },
    Execute { slot: usize, value: i32, cursor: bool, may_pin: bool },
    LongData { slot: usize },
    Fetch { slot: usize, rows: u32 },
    ResetStatement { slot: usize },
    Close { slot: usize },
}

pub struct Script {
    state: u64,
    usual_flags: u32,
    holder: usize,
    /// Each client's next steps. Other clients' steps come between them.
    planned: [VecDeque<Step>; CLIENTS],
}

impl Script {
    pub fn new(seed: u64) -> Self {
        let mut script = Self { state: seed, usual_flags: 0, holder: 0, planned: Default::default() };
        script.usual_flags = script.flags(&FLAGS[..SEPARATING]);
        script.planned = std::array::from_fn(|_| [script.connect()].into());
        script
    }

    /// A linear congruential generator, so that a seed means the same with every version of every crate.
    fn below(&mut self, bound: usize) -> usize {
        self.state =
            self.state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % bound
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn flags(&mut self, choices: &[Capability]) -> u32 {
        choices.iter().filter(|_| self.below(2) == 0).map(Capability::bits).sum()
    }

    fn connect(&mut self) -> Step {
        let separating = if self.below(5) == 0 { self.flags(&FLAGS[..SEPARATING]) } else { self.usual_flags };
        let flags = separating | self.flags(&FLAGS[SEPARATING..]);
        Step::Connect { flags, collation: self.pick(COLLATIONS), database: self.pick(DATABASES) }
    }

    fn start_afresh(&mut self) -> Step {
        match self.below(3) {
            0 => self.connect(),
            1 => Step::Command(Command::COM_RESET_CONNECTION, ""),
            _ => Step::ChangeUser { collation: self.pick(COLLATIONS), database: self.pick(DATABASES) },
        }
    }

    fn sql(&mut self, client: usize, choices: &[&str]) -> String {
        self.pick(choices).replace('#', &client.to_string()).replace('$', &self.below(6).to_string())
    }

    fn execute(&mut self, slot: usize, may_pin: bool) -> Step {
        Step::Execute { slot, value: self.below(6) as i32, cursor: may_pin && self.below(3) == 0, may_pin }
    }

    fn plan(&mut self, client: usize) -> Vec<Step> {
        let (is_holder, slot) = (client == self.holder, self.below(SLOTS));
        let choices = match self.below(100) {
            0..3 => {
                if is_holder {
                    self.holder = self.below(CLIENTS);
                }
                return vec![self.start_afresh()];
            }
            3..9 => {
                let (command, body) = self.pick(COMMANDS);
                return vec![Step::Command(command, body)];
            }
            9..14 => {
                let sql = self.sql(client, WITH_PARAMETERS);
                return vec![Step::Prepare { slot, sql }, self.execute(slot, false)];
            }
            14..22 => return vec![self.execute(slot, is_holder)],
            22..24 => return vec![Step::LongData { slot }],
            24..27 => return vec![Step::Fetch { slot, rows: 1 + self.below(3) as u32 }],
            27 => return vec![Step::ResetStatement { slot }],
            28 => return vec![Step::Close { slot }],
            29..41 => SETTINGS,
            41..60 if is_holder => PINNING,
            41..75 => WORK,
            _ => READS,
        };
        let sql = self.sql(client, choices);
        if self.below(4) == 0 {
            vec![Step::Prepare { slot, sql }, self.execute(slot, false)]
        } else {
            vec![Step::Query(sql)]
        }
    }
}

impl Iterator for Script {
    type Item = (usize, Step);

    fn next(&mut self) -> Option<Self::Item> {
        let client = self.below(CLIENTS);
        if self.planned[client].is_empty() {
            self.planned[client] = self.plan(client).into();
        }
        Some((client, self.planned[client].pop_front()?))
    }
}
