//! A file of generated rows, and a gateway that has them in `logs.app`.

use std::fs::{self, File};
use std::io::BufWriter;
use std::path::{Path, PathBuf};
use std::time::Instant;

use fairgate_tests::{Client, Gateway, Scratch, Server, generated_logs};

use crate::rig::start_server;

pub const USUAL_ROWS: u64 = 2_000_000;
const TENANT: &str = "bench";
const SEED: u64 = 1;

pub fn generate(scratch: &Scratch, rows: u64) -> PathBuf {
    let (path, started) = (scratch.join("rows.ndjson"), Instant::now());
    let mut file = BufWriter::with_capacity(1 << 20, File::create(&path).expect("a new file"));
    generated_logs::write(&mut file, rows, SEED).expect("room for the rows");
    eprintln!("generated {rows} rows in {:.1?}", started.elapsed());
    // Or the first engine would share the disk with this file's writing.
    file.into_inner().expect("room for the rows").sync_all().expect("the rows reach the disk");
    path
}

pub struct Stage {
    pub gateway: Gateway,
    pub server: Server,
    /// Until every row is in an indexed segment.
    pub ingest_seconds: f64,
}

impl Stage {
    pub fn generated(rows: u64) -> Self {
        Self::load(&generate(&Scratch::create(), rows), rows)
    }

    pub fn load(file: &Path, rows: u64) -> Self {
        let server = start_server();
        let gateway = Gateway::setup().backend(&server.url()).start();
        let mut client = gateway.create_tenant(TENANT).connect();
        client.packets.socket().set_read_timeout(None).expect("an open socket");
        let (file, started) = (file.to_str().expect("a UTF-8 path"), Instant::now());
        gateway
            .cli(&["logs", "load", "--tenant", TENANT, "--store", "app", "--format", "ndjson", file])
            .success();
        client.run("ALTER TABLE logs.app FLUSH");
        let ingest = started.elapsed();
        client.run("OPTIMIZE TABLE logs.app");
        eprintln!("fairgate: loaded in {ingest:.1?}, merged in {:.1?}", started.elapsed() - ingest);
        assert_eq!(client.number("SELECT COUNT(*) FROM logs.app"), rows);
        Self { gateway, server, ingest_seconds: ingest.as_secs_f64() }
    }

    pub fn connect(&self, is_cached: bool) -> Client {
        let mut client = self.gateway.login(TENANT).connect();
        client.run("SET time_zone = '+00:00'");
        client.run(format!("SET log_result_cache = {}", if is_cached { "ON" } else { "OFF" }));
        client
    }

    pub fn disk_bytes(&self) -> u64 {
        size(&self.gateway.data().join("logs/segments"))
    }
}

/// A file that is deleted meanwhile counts for nothing.
fn size(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| size(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
