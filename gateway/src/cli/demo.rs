//! `fairgate demo`: the traffic of a gateway that runs with `--demo`.

use clap::{Args, ValueEnum};
use ureq::http::Method;

use super::client::{Client, present};
use crate::http::types::DemoTraffic;

#[derive(Args)]
pub struct Demo {
    traffic: Traffic,
    /// Prints the API's answer as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Traffic {
    /// Three tenants with light statements, key-value calls and logs
    Gentle,
    /// Those, and one with heavy statements on many connections
    Noisy,
    /// None
    Stop,
}

impl Demo {
    pub fn run(self, client: &Client) -> anyhow::Result<String> {
        let wanted =
            DemoTraffic { gentle: self.traffic != Traffic::Stop, noisy: self.traffic == Traffic::Noisy };
        present(client.send(Method::PUT, "/api/demo", &wanted)?, self.json, |_: DemoTraffic| {
            match self.traffic {
                Traffic::Gentle => format!(
                    "Gentle traffic is running. Watch it at {}, or with `fairgate top`.",
                    client.url()
                ),
                Traffic::Noisy => format!(
                    "The tenant demo-noisy is at work. Watch it at {}, or with `fairgate top`.",
                    client.url()
                ),
                Traffic::Stop => "The demo's traffic has stopped.".into(),
            }
        })
    }
}
