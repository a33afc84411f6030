//! Each command's arguments, turned into a command of the store and the [`Form`] of its reply.

pub mod boards;
pub mod hashes;
pub mod keys;
pub mod ranges;
pub mod scans;
pub mod scripts;
pub mod server;
pub mod strings;

use std::ops::Deref;

use fairgate_kvdb::{Action, Command, Op};
use parking_lot::Mutex;

use super::arguments::Arguments;
use super::cursors::Cursors;
use super::fault::Fault;
use super::render::Form;

pub type Translation = Result<(Command, Form), Fault>;

pub struct Call<'a> {
    pub arguments: &'a Arguments,
    pub db: u8,
    pub cursors: &'a Mutex<Cursors>,
}

impl Call<'_> {
    /// For the key that is the first argument.
    #[inline]
    pub fn on_key(&self, action: Action, form: Form) -> Translation {
        Ok((Command::Key(self.shared(1), action), form))
    }

    /// For all of the arguments at once. The reply is `Each`.
    pub fn on_every_key(&self, action: &Action) -> Command {
        let ops = self.shared_from(1).map(|key| Op::on_key(self.db, key, action.clone()));
        Command::Atomic { guards: Vec::new(), ops: ops.collect() }
    }
}

impl Deref for Call<'_> {
    type Target = Arguments;

    fn deref(&self) -> &Arguments {
        self.arguments
    }
}
