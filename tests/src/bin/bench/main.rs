//! `make bench`: measures fairgate beside its peers in one run, and prints Markdown tables.
//!
//! Progress goes to standard error. `docs/testing.md` lists the settings.

mod compare;
mod connect;
mod isolation;
mod relay;
mod rig;
mod settings;
mod table;
mod tenants;

use std::process::ExitCode;

use settings::Settings;

type Benchmark = fn(&Settings);

const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("relay", relay::run),
    ("connect", connect::run),
    ("tenants", tenants::run),
    ("isolation", isolation::run),
];

fn main() -> ExitCode {
    let wanted = std::env::args().nth(1);
    let chosen: Vec<_> =
        BENCHMARKS.iter().filter(|(name, _)| wanted.as_ref().is_none_or(|w| w == name)).collect();
    if chosen.is_empty() {
        let names: Vec<_> = BENCHMARKS.iter().map(|(name, _)| *name).collect();
        eprintln!("no such benchmark; choose from: {}", names.join(", "));
        return ExitCode::FAILURE;
    }
    let settings = Settings::from_environment();
    println!("{settings}");
    for (name, run) in chosen {
        println!("\n### {name}\n");
        run(&settings);
    }
    ExitCode::SUCCESS
}
