//! A disk that fills up.

use std::path::PathBuf;
use std::time::Duration;
use std::{fs, io};

use fairgate_tests::resp::{Client, Value};
use fairgate_tests::{Gateway, Process, Scratch, Signal, Stack, eventually, program, run};

use super::{assert_has, config, noise, on_each_engine, redis};

on_each_engine!(
    filling_the_disk_refuses_writes_until_keys_are_deleted,
    a_disk_that_another_file_fills_loses_nothing,
);

const MIB: usize = 1 << 20;
/// Well above the log and the engine's journal, which do not shrink.
const DISK_BYTES: usize = 320 * MIB;

/// A small tmpfs in a namespace of its own, which other processes reach through the root of its holder.
struct Disk {
    path: PathBuf,
    _holder: Process,
    _scratch: Scratch,
}

impl Disk {
    /// `None` where users may not make namespaces.
    fn mount() -> Option<Self> {
        let scratch = Scratch::create();
        let folder = scratch.join("disk");
        fs::create_dir(&folder).unwrap();
        let in_namespace = |rest: &str| {
            let script = format!(r#"mount -t tmpfs -o size={DISK_BYTES} none "$0" && {rest}"#);
            let mut command = program("unshare");
            command.args(["-rm", "sh", "-c", &script]).arg(&folder);
            command
        };
        let trial = run(&mut in_namespace("true"), "");
        if !trial.status.success() {
            eprintln!("skipped, since no small disk can be mounted: {}", trial.stderr);
            return None;
        }
        let mut holder = in_namespace(r#"mkdir "$0/kv" && exec sleep 3600"#);
        let holder = Process::spawn(&mut holder, scratch.join("holder.log"), Duration::ZERO);
        let path = PathBuf::from(format!("/proc/{}/root{}", holder.id(), folder.display()));
        eventually("the disk is mounted", || path.join("kv").exists());
        Some(Self { path, _holder: holder, _scratch: scratch })
    }

    /// With the store on this disk, and the tenant `shop`.
    fn start(&self, engine: &str, reserve: usize) -> Stack {
        let mut stack = Stack::with(&[], &format!("{}disk_reserve = \"{reserve} B\"", config(engine)));
        let (gateway, store) = (&mut stack.gateway, self.path.join("kv"));
        gateway.stop(Signal::TERM);
        fs::remove_dir_all(gateway.data().join("kv")).unwrap();
        std::os::unix::fs::symlink(store, gateway.data().join("kv")).unwrap();
        gateway.restart();
        gateway.create_tenant("shop");
        stack
    }

    /// Takes every free byte, and returns the file that has them.
    fn fill(&self) -> PathBuf {
        let path = self.path.join("other");
        let error = io::copy(&mut io::repeat(1), &mut fs::File::create(&path).unwrap()).unwrap_err();
        assert_eq!(error.kind(), io::ErrorKind::StorageFull);
        path
    }
}

/// Items, of which it remembers those that were acknowledged.
#[derive(Default)]
struct Items {
    stored: Vec<(Vec<u8>, Vec<u8>)>,
    tried: usize,
}

impl Items {
    /// Returns the first error.
    fn add(&mut self, client: &mut Client, count: usize, bytes: usize) -> Option<String> {
        let new: Vec<_> =
            (self.tried..self.tried + count).map(|n| (format!("k{n}").into_bytes(), noise(bytes))).collect();
        self.tried += count;
        let replies = client.pipeline(new.iter().map(|(key, value)| vec![&b"SET"[..], key, value]));
        self.stored.extend(
            new.into_iter().zip(&replies).filter(|(_, reply)| !reply.is_error()).map(|(item, _)| item),
        );
        replies.iter().find(|reply| reply.is_error()).map(Value::to_string)
    }

    fn add_until_refused(&mut self, client: &mut Client, bytes: usize) -> String {
        (0..DISK_BYTES / MIB).find_map(|_| self.add(client, MIB / bytes, bytes)).expect("the disk fills up")
    }

    #[track_caller]
    fn check(&self, client: &mut Client) {
        let replies = client.pipeline(self.stored.iter().map(|(key, _)| vec![&b"GET"[..], key]));
        for ((key, value), reply) in self.stored.iter().zip(replies) {
            assert!(reply.bytes() == value, "{} has changed", key.escape_ascii());
        }
    }

    #[track_caller]
    fn delete_one(&mut self, client: &mut Client) -> Vec<u8> {
        let (key, _) = self.stored.swap_remove(0);
        assert_eq!(client.call(&[&b"DEL"[..], &key]).to_string(), "1");
        key
    }

    #[track_caller]
    fn check_recovery(&self, gateway: &mut Gateway, deleted: &[u8]) {
        let mut client = redis(gateway, "shop");
        eventually("writes work again", || client.line("SET after 1") == "OK");
        gateway.stop(Signal::KILL);
        gateway.restart();
        let mut client = redis(gateway, "shop");
        self.check(&mut client);
        assert_eq!(client.line("GET after"), r#""1""#);
        assert_eq!(client.call(&[b"GET", deleted]), Value::Nil);
    }
}

fn filling_the_disk_refuses_writes_until_keys_are_deleted(engine: &str) {
    let Some(disk) = Disk::mount() else { return };
    let mut stack = disk.start(engine, 96 * MIB);
    let (mut client, mut items) = (redis(&stack.gateway, "shop"), Items::default());
    assert_has(items.add_until_refused(&mut client, 32 << 10), "disk is full");
    assert!(items.stored.len() > 1000, "only {} fit", items.stored.len());
    items.check(&mut client);
    let deleted = items.delete_one(&mut client);

    assert_eq!(client.line("FLUSHALL"), "OK");
    items.stored.clear();
    eventually("there is room", || items.add(&mut client, 200, 1024).is_none());
    items.check_recovery(&mut stack.gateway, &deleted);
}

fn a_disk_that_another_file_fills_loses_nothing(engine: &str) {
    let Some(disk) = Disk::mount() else { return };
    let mut stack = disk.start(engine, 16 * MIB);
    let (mut client, mut items) = (redis(&stack.gateway, "shop"), Items::default());
    assert_eq!(items.add(&mut client, 2000, 1024), None);
    let other = disk.fill();
    items.add_until_refused(&mut client, 1024);
    eventually("the cause is known", || client.line("SET more 1").contains("disk is full"));
    items.check(&mut client);
    let deleted = items.delete_one(&mut client);

    fs::remove_file(other).unwrap();
    items.check_recovery(&mut stack.gateway, &deleted);
}
