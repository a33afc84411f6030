//! The top-level commands, and how the process ends.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use super::client::Client;
use super::replay::ReplayOptions;
use super::tenant::TenantCommand;
use crate::serve::{self, ServeOptions};

#[derive(Parser)]
#[command(name = "fairgate", version, about)]
struct Arguments {
    /// The data directory
    #[arg(long, global = true, value_name = "DIR", env = "FAIRGATE_DATA", default_value = "fairgate-data")]
    data: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Runs the gateway
    Serve(ServeOptions),
    /// Reports what a plan would refuse in a slow log or a general log, without running any statement
    Replay(ReplayOptions),
    /// Manages the tenants of a running gateway
    #[command(
        after_help = "The gateway is found through the data directory, or FAIRGATE_URL and FAIRGATE_TOKEN."
    )]
    Tenant {
        /// Prints the API's answer as JSON
        #[arg(long, global = true)]
        json: bool,
        #[command(subcommand)]
        command: TenantCommand,
    },
}

pub fn run() -> ExitCode {
    let Arguments { data, command } = Arguments::parse();
    let result = match command {
        Command::Serve(options) => serve::run(&data, options),
        Command::Replay(options) => {
            Client::find(&data).and_then(|client| options.run(&client)).and_then(|text| print(&text))
        }
        Command::Tenant { json, command } => {
            Client::find(&data).and_then(|client| command.run(&client, json)).and_then(|text| print(&text))
        }
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fairgate: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        // The reader, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}
