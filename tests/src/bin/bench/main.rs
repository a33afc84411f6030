//! `make bench`: measures fairgate beside its peers in one run, and prints Markdown tables.
//!
//! Progress goes to standard error. `docs/testing.md` lists the settings.

mod compare;
mod connect;
mod console;
mod isolation;
mod kv;
mod logs;
mod relay;
mod rig;
mod settings;
mod table;
mod tenants;

use std::process::ExitCode;

use settings::Settings;

type Benchmark = fn(&Settings);

/// The seconds of one measurement, and the rounds, unless the environment says otherwise.
type Length = (u64, u64);
const USUAL: Length = (5, 3);

const BENCHMARKS: &[(&str, Benchmark, Length)] = &[
    ("relay", relay::run, USUAL),
    ("connect", connect::run, USUAL),
    ("tenants", tenants::run, USUAL),
    ("isolation", isolation::run, USUAL),
    ("console", console::run, (3, 9)),
    ("kv", kv::speed::run, (1, 3)),
    ("kv-scale", kv::scale::run, (10, 1)),
    ("kv-isolation", kv::isolation::run, USUAL),
    ("logs", logs::speed::run, (1, 5)),
    ("logs-crowd", logs::crowd::run, (1, 1)),
    ("logs-isolation", logs::isolation::run, USUAL),
];

fn main() -> ExitCode {
    let wanted = std::env::args().nth(1);
    let chosen: Vec<_> =
        BENCHMARKS.iter().filter(|(name, ..)| wanted.as_ref().is_none_or(|w| w == name)).collect();
    if chosen.is_empty() {
        let names: Vec<_> = BENCHMARKS.iter().map(|(name, ..)| *name).collect();
        eprintln!("no such benchmark; choose from: {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    for (name, run, (seconds, rounds)) in chosen {
        let settings = Settings::from_environment(*seconds, *rounds);
        println!("\n### {name}\n\n{settings}\n");
        run(&settings);
    }
    ExitCode::SUCCESS
}
