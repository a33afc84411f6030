//! The top-level commands, and how the process ends.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use super::audit::Audit;
use super::client::Client;
use super::demo::Demo;
use super::enforce::EnforceCommand;
use super::kv::KvCommand;
use super::load;
use super::logs::LogsCommand;
use super::people::PeopleCommand;
use super::replay::ReplayOptions;
use super::tenant::TenantCommand;
use super::top::Top;
use super::why::Why;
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
    /// Exports, imports and splits tenants' key-value data
    Kv {
        /// Prints the outcome as JSON
        #[arg(long, global = true)]
        json: bool,
        #[command(subcommand)]
        command: KvCommand,
    },
    /// Loads files into tenants' logstores
    Logs {
        /// Prints a line of JSON for each file
        #[arg(long, global = true)]
        json: bool,
        #[command(subcommand)]
        command: LogsCommand,
    },
    /// Watches the server, the busiest tenants and their statements
    Top(Top),
    /// Manages the people who may use the console
    People {
        /// Prints the API's answer as JSON
        #[arg(long, global = true)]
        json: bool,
        #[command(subcommand)]
        command: PeopleCommand,
    },
    /// Shows who changed what
    Audit(Audit),
    /// Starts and stops the traffic of a gateway that runs with --demo
    Demo(Demo),
    /// Prints a script that completes fairgate's commands in a shell
    #[command(
        after_help = "For bash: fairgate completions bash > ~/.local/share/bash-completion/completions/fairgate"
    )]
    Completions { shell: clap_complete::Shell },
    /// Shows refusals, kills, bans and long waits of the last 30 days
    Why(Why),
    /// Switches every layer of isolation off for a while, or on again
    Enforce {
        /// Prints the API's answer as JSON
        #[arg(long, global = true)]
        json: bool,
        #[command(subcommand)]
        command: EnforceCommand,
    },
    /// Lists the accounts that load the server without passing through the gateway
    Bypass {
        /// Prints the API's answer as JSON
        #[arg(long)]
        json: bool,
    },
}

pub fn run() -> ExitCode {
    let Arguments { data, command } = Arguments::parse();
    let result = match command {
        Command::Serve(options) => serve::run(&data, options),
        Command::Replay(options) => call(&data, |client| options.run(client)),
        Command::Tenant { json, command } => call(&data, |client| command.run(client, json)),
        Command::Kv { json, command } => Client::find(&data)
            .and_then(|client| command.run(&client, json))
            .and_then(|text| text.map_or(Ok(()), |text| print(&text))),
        Command::Logs { json, command } => {
            Client::find(&data).and_then(|client| command.run(&client, json, print))
        }
        Command::Top(top) => Client::find(&data).and_then(|client| top.run(&client, print)),
        Command::People { json, command } => call(&data, |client| command.run(client, json)),
        Command::Audit(audit) => call(&data, |client| audit.run(client)),
        Command::Demo(demo) => call(&data, |client| demo.run(client)),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "fairgate", &mut script);
            print(&String::from_utf8_lossy(&script))
        }
        Command::Why(why) => call(&data, |client| why.run(client)),
        Command::Enforce { json, command } => call(&data, |client| command.run(client, json)),
        Command::Bypass { json } => call(&data, |client| load::bypass(client, json)),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("fairgate: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn call(data: &Path, command: impl FnOnce(&Client) -> anyhow::Result<String>) -> anyhow::Result<()> {
    print(&command(&Client::find(data)?)?)
}

fn print(text: &str) -> anyhow::Result<()> {
    match writeln!(io::stdout(), "{text}") {
        // The reader, such as `head`, has seen enough.
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}
