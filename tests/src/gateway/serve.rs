//! Starts, stops and restarts `fairgate serve`.

use std::fs;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::process::{Command, ExitStatus};
use std::time::Duration;

use serde_json::Value;

use crate::process::build_folder;
use crate::{Process, Scratch, Signal, eventually, setting, wait_for};

/// The sections of the configuration that hold a `listen` address.
const LISTENERS: &[&str] = &["mysql", "redis", "memcached", "http"];

/// How to start a gateway.
#[derive(Default)]
pub struct GatewaySetup {
    arguments: Vec<String>,
    config: String,
}

impl GatewaySetup {
    /// Without one, the gateway starts a private server.
    pub fn backend(self, url: &str) -> Self {
        self.argument("--backend").argument(url)
    }

    pub fn argument(mut self, argument: &str) -> Self {
        self.arguments.push(argument.into());
        self
    }

    /// See [`Gateway::write_config`].
    pub fn config(mut self, toml: &str) -> Self {
        self.config = toml.into();
        self
    }

    /// Returns once logins work.
    pub fn start(self) -> Gateway {
        let scratch = Scratch::create();
        scratch.write("fairgate.toml", on_free_ports(&self.config));
        let process = spawn(&scratch, &self.arguments, "gateway.log");
        let mut gateway = Gateway { process, arguments: self.arguments, endpoints: Value::Null, scratch };
        gateway.wait_until_ready();
        gateway
    }
}

pub struct Gateway {
    process: Process,
    arguments: Vec<String>,
    endpoints: Value,
    scratch: Scratch,
}

impl Gateway {
    pub fn setup() -> GatewaySetup {
        GatewaySetup::default()
    }

    /// The binary with no arguments, shielded from the developer's own `FAIRGATE_` settings.
    pub fn command() -> Command {
        let binary = setting("FAIRGATE_BIN").map_or_else(|| build_folder().join("fairgate"), PathBuf::from);
        assert!(binary.exists(), "{} is missing; run `cargo build` first", binary.display());
        let mut command = Command::new(binary);
        for name in ["FAIRGATE_DATA", "FAIRGATE_BACKEND", "FAIRGATE_URL", "FAIRGATE_TOKEN"] {
            command.env_remove(name);
        }
        // With none, an S3 client would ask the cloud's metadata service.
        command
            .envs([("AWS_ACCESS_KEY_ID", "fairgate"), ("AWS_SECRET_ACCESS_KEY", "fairgate-tests")])
            .env_remove("AWS_SESSION_TOKEN");
        command
    }

    /// The MySQL port.
    pub fn address(&self) -> SocketAddr {
        self.endpoint("mysql").parse().expect("a socket address")
    }

    pub fn redis_address(&self) -> SocketAddr {
        self.endpoint("redis").parse().expect("a socket address")
    }

    pub fn memcached_address(&self) -> SocketAddr {
        self.endpoint("memcached").parse().expect("a socket address")
    }

    /// An entry of `endpoints.json`, such as `http`.
    pub fn endpoint(&self, name: &str) -> &str {
        self.endpoints[name].as_str().unwrap_or_else(|| panic!("no {name} in {}", self.endpoints))
    }

    pub fn data(&self) -> PathBuf {
        self.scratch.join("data")
    }

    pub fn config_file(&self) -> PathBuf {
        self.scratch.join("fairgate.toml")
    }

    /// Replaces the configuration file. Listeners that `toml` gives no address get a free port.
    pub fn write_config(&self, toml: &str) {
        self.scratch.write("fairgate.toml", on_free_ports(toml));
    }

    /// For its signals, log, memory and CPU time.
    pub fn process(&self) -> &Process {
        &self.process
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.process.wait()
    }

    pub fn stop(&mut self, signal: Signal) -> ExitStatus {
        self.process.signal(signal);
        self.wait()
    }

    /// Stops the gateway gracefully if it runs, and starts it on the same data. The ports change.
    pub fn restart(&mut self) {
        if self.process.exit_status().is_none() {
            self.stop(Signal::TERM);
        }
        let _ = fs::remove_file(self.data().join("endpoints.json"));
        self.process = spawn(&self.scratch, &self.arguments, "gateway.log");
        self.wait_until_ready();
    }

    /// Starts a successor and, once that serves, returns the process that it replaced.
    pub fn take_over(&mut self) -> Process {
        let mut arguments = self.arguments.clone();
        arguments.retain(|argument| argument != "--takeover");
        arguments.push("--takeover".into());
        let log = format!("after-{}.log", self.process.id());
        let old = std::mem::replace(&mut self.process, spawn(&self.scratch, &arguments, &log));
        eventually("the successor serves", || {
            assert_eq!(self.process.exit_status(), None, "the successor ended while starting");
            self.process.log().contains("fairgate is ready")
        });
        self.wait_until_ready();
        old
    }

    fn wait_until_ready(&mut self) {
        let file = self.data().join("endpoints.json");
        self.endpoints = wait_for("the gateway listens", || {
            assert_eq!(self.process.exit_status(), None, "the gateway ended while starting");
            serde_json::from_slice(&fs::read(&file).ok()?).ok()
        });
        eventually("the gateway is ready", || self.http_as(None, "GET", "/readyz", None).status == 200);
    }
}

fn spawn(scratch: &Scratch, arguments: &[String], log: &str) -> Process {
    let mut command = Gateway::command();
    command.arg("serve").arg("--data").arg(scratch.join("data"));
    command.arg("--config").arg(scratch.join("fairgate.toml")).args(arguments);
    // A gateway needs time to stop its private server.
    let grace = if arguments.iter().any(|argument| argument == "--backend") { 0 } else { 20 };
    Process::spawn(&mut command, scratch.join(log), Duration::from_secs(grace))
}

fn on_free_ports(toml: &str) -> String {
    let mut config: toml::Table = toml.parse().expect("valid TOML");
    for &name in LISTENERS {
        let section = config.entry(name).or_insert_with(|| toml::Table::new().into());
        section.as_table_mut().expect("a section").entry("listen").or_insert_with(|| "127.0.0.1:0".into());
    }
    config.to_string()
}
