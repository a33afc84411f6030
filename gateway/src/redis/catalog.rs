//! Finds a command in the table, and describes the table to clients.

use std::sync::LazyLock;

use super::arguments::Arguments;
use super::commands::server::Local;
use super::commands::{Call, Translation};
use super::encode::Encoder;
use super::fault::{Fault, quoted};
use super::render::Answer;
use super::table::GROUPS;

const DESCRIBED_NAMES: usize = 1000;

pub type Translate = fn(&Call) -> Translation;
pub type Respond = fn(&Arguments, &mut Local) -> Answer;

pub struct Group {
    #[cfg_attr(not(test), expect(dead_code, reason = "only the manual shows it"))]
    pub title: &'static str,
    pub commands: &'static [Spec],
}

pub struct Spec {
    /// In lower case. A subcommand's is `family|name`.
    pub name: &'static str,
    /// The number of words, with the name. A negative one is a minimum.
    pub arity: i8,
    pub flag: Option<&'static str>,
    /// Which arguments are keys: the first, the last, and the step.
    pub keys: [i8; 3],
    pub handler: Handler,
}

#[derive(Clone, Copy)]
pub enum Handler {
    Store(Translate),
    /// Needs no store. It runs when its reply is due.
    Local(Respond),
    /// The session's own business.
    Control(Control),
    /// With no subcommand, it means the first one.
    Family(&'static [Spec]),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Control {
    Auth,
    Hello,
    Reset,
    Quit,
    Select,
    Multi,
    Exec,
    Discard,
    Watch,
    Unwatch,
    Keys,
    Eval,
}

impl Spec {
    /// WATCH stores a mark for a missing key, and both scripts write.
    pub fn writes(&self) -> bool {
        self.flag == Some("write") || matches!(self.handler, Handler::Control(Control::Watch | Control::Eval))
    }

    pub const fn with(self, keys: [i8; 3]) -> Self {
        Self { keys, ..self }
    }

    fn subcommands(&self) -> &'static [Self] {
        if let Handler::Family(subcommands) = self.handler { subcommands } else { &[] }
    }

    #[inline]
    fn check(&'static self, words: usize) -> Result<&'static Self, Fault> {
        let wanted = usize::from(self.arity.unsigned_abs());
        if words == wanted || (words > wanted && self.arity < 0) {
            Ok(self)
        } else {
            Err(Fault::arity(self.name))
        }
    }

    fn describe(&self, out: &mut Encoder) {
        out.array(10);
        out.bulk(self.name);
        out.integer(self.arity);
        out.set(self.flag.iter().len());
        self.flag.iter().for_each(|flag| out.status(flag));
        self.keys.iter().for_each(|&place| out.integer(place));
        // Access categories, tips and key specifications.
        (0..3).for_each(|_| out.set(0));
        out.array(self.subcommands().len());
        self.subcommands().iter().for_each(|subcommand| subcommand.describe(out));
    }
}

fn commands() -> impl Iterator<Item = &'static Spec> {
    GROUPS.iter().flat_map(|group| group.commands)
}

fn with_subcommands() -> impl Iterator<Item = &'static Spec> {
    commands().flat_map(|spec| std::iter::once(spec).chain(spec.subcommands()))
}

/// A name as one number, the same in either case. Only letters come out as letters.
#[inline]
fn packed(name: &[u8]) -> Option<u128> {
    (name.len() <= 16).then(|| name.iter().fold(0, |packed, byte| packed << 8 | u128::from(byte | 0x20)))
}

#[inline]
fn named(name: &[u8]) -> Option<&'static Spec> {
    static SORTED: LazyLock<Vec<(u128, &Spec)>> = LazyLock::new(|| {
        let mut all: Vec<_> =
            commands().filter_map(|spec| Some((packed(spec.name.as_bytes())?, spec))).collect();
        all.sort_by_key(|(name, _)| *name);
        all
    });
    let sorted = &*SORTED;
    Some(sorted[sorted.binary_search_by_key(&packed(name)?, |(name, _)| *name).ok()?].1)
}

/// The command or subcommand that `arguments` call, if there are enough of them. It is never a family.
#[inline]
pub fn find(arguments: &Arguments) -> Result<&'static Spec, Fault> {
    let spec = named(&arguments[0]).ok_or_else(|| lacking(&arguments[0]))?.check(arguments.len())?;
    let Handler::Family(family) = spec.handler else { return Ok(spec) };
    if arguments.len() == 1 {
        return Ok(&family[0]);
    }
    match family.iter().find(|member| arguments.is(1, &member.name[spec.name.len() + 1..])) {
        Some(member) => member.check(arguments.len()),
        None => {
            Err(Fault::new(format!("ERR unknown subcommand '{}': fairgate lacks it", quoted(&arguments[1]))))
        }
    }
}

#[cold]
fn lacking(name: &[u8]) -> Fault {
    Fault::new(format!(
        "ERR unknown command '{}': fairgate lacks it. It has strings, hashes and sorted sets, \
         but no lists, sets, streams, pub/sub or Lua",
        quoted(name)
    ))
}

pub fn describe(arguments: &Arguments, local: &mut Local) -> Answer {
    let wanted: Vec<_> = match arguments.len().saturating_sub(2) {
        0 => commands().map(Some).collect(),
        1..=DESCRIBED_NAMES => {
            let find = |at| with_subcommands().find(|spec| arguments.is(at, spec.name));
            (2..arguments.len()).map(find).collect()
        }
        _ => return Err(Fault::over_limit("COMMAND INFO", DESCRIBED_NAMES, "names")),
    };
    local.out.array(wanted.len());
    for spec in wanted {
        match spec {
            Some(spec) => spec.describe(&mut local.out),
            None => local.out.nil(),
        }
    }
    Ok(())
}

pub fn count(_: &Arguments, local: &mut Local) -> Answer {
    local.out.integer(commands().count());
    Ok(())
}

pub fn list(_: &Arguments, local: &mut Local) -> Answer {
    local.out.array(with_subcommands().count());
    with_subcommands().for_each(|spec| local.out.bulk(spec.name));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/kv-redis.md");
    const HEADER: &str = "| Group | Commands |\n| --- | --- |\n";

    #[test]
    fn every_command_is_found_in_any_case() {
        for spec in commands() {
            assert_eq!(named(spec.name.to_uppercase().as_bytes()).map(|found| found.name), Some(spec.name));
        }
        assert!([&b""[..], b"\0get", b"get ", b"ge"].into_iter().all(|name| named(name).is_none()));
    }

    #[test]
    fn the_manual_lists_every_command() {
        let row = |group: &Group| {
            let specs = group.commands.iter().flat_map(|spec| match spec.subcommands() {
                [] => std::slice::from_ref(spec),
                subcommands => subcommands,
            });
            let names: Vec<_> = specs.map(|spec| spec.name.to_uppercase().replace('|', " ")).collect();
            format!("| {} | `{}` |\n", group.title, names.join("`, `"))
        };
        let page = std::fs::read_to_string(PAGE).unwrap();
        let (before, rest) = page.split_once(HEADER).unwrap();
        let after = rest.split_once("\n\n").unwrap().1;
        let current = format!("{before}{HEADER}{}\n{after}", GROUPS.iter().map(row).collect::<String>());
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(PAGE, &current).unwrap();
        } else {
            assert!(page == current, "docs/kv-redis.md is stale: UPDATE_DOCS=1 cargo test -p fairgate");
        }
    }
}
