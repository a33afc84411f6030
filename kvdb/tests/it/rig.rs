use std::ops::Bound;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;
use fairgate_config::{KvEngine, KvSettings};
use fairgate_kvdb::*;
use tempfile::TempDir;

pub const ENGINES: [KvEngine; 2] = [KvEngine::Fjall, KvEngine::Redb];

pub struct Rig {
    pub directory: TempDir,
    pub settings: KvSettings,
    pub store: Arc<Store>,
    pub tenant: Arc<Tenant>,
}

pub fn bytes(text: impl AsRef<[u8]>) -> Bytes {
    Bytes::copy_from_slice(text.as_ref())
}

pub fn set(key: impl AsRef<[u8]>, value: impl AsRef<[u8]>, expiry: Expiry) -> Op {
    Op::on_key(
        0,
        bytes(key),
        Action::Set { value: bytes(value), when: When::Always, expiry, returns_old: false },
    )
}

pub async fn open(path: &Path, settings: &KvSettings) -> std::io::Result<Arc<Store>> {
    let store = Store::new(path.into(), settings, tokio::runtime::Handle::current());
    store.open().await.map(|()| store)
}

pub async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < Duration::from_secs(60), "never true: {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

impl Rig {
    pub async fn new(engine: KvEngine) -> Self {
        Self::with(KvSettings { engine, ..KvSettings::default() }).await
    }

    pub async fn with(settings: KvSettings) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let store = open(directory.path(), &settings).await.unwrap();
        Self { directory, settings, tenant: store.tenant(1), store }
    }

    pub async fn restart(&mut self) {
        self.store.close().await;
        self.store = open(self.directory.path(), &self.settings).await.unwrap();
        self.tenant = self.store.tenant(1);
    }

    pub async fn act(&self, key: impl AsRef<[u8]>, action: Action) -> Outcome {
        self.tenant.run(Op::on_key(0, bytes(key), action)).await
    }

    pub async fn run(&self, command: Command) -> Outcome {
        self.tenant.run(Op { db: 0, command }).await
    }

    pub async fn run_all(&self, ops: impl IntoIterator<Item = Op>) -> Vec<Reply> {
        let (mut queue, mut outcomes) = (ops.into_iter().collect(), Vec::new());
        while !std::collections::VecDeque::is_empty(&queue) {
            self.tenant.run_some(&mut queue, &mut outcomes).await;
        }
        outcomes.into_iter().map(Result::unwrap).collect()
    }

    pub async fn get(&self, key: impl AsRef<[u8]>) -> Option<Bytes> {
        match self.act(key, Action::Get).await.unwrap() {
            Reply::Item(item) => Some(item.value),
            _ => None,
        }
    }

    /// The keys of all pages.
    pub async fn keys(&self, command: impl Fn(Option<Bytes>) -> Command) -> Vec<Bytes> {
        let (mut keys, mut after) = (Vec::new(), None);
        loop {
            let Reply::Page(page) = self.run(command(after)).await.unwrap() else { panic!("no page") };
            keys.extend(page.entries.into_iter().map(|(key, _)| key));
            after = page.resume;
            if after.is_none() {
                return keys;
            }
        }
    }

    pub async fn scan(&self, prefix: &[u8], order: Order) -> Vec<Bytes> {
        self.keys(|after| Command::Scan(Box::new(Scan { after, order, ..Scan::of_prefix(prefix, 7) }))).await
    }

    pub async fn look_up(&self, path: &str, range: IndexRange, order: Order) -> Vec<Bytes> {
        let (path, limit) = (JsonPath::parse(path).unwrap(), 7);
        let lookup = |after| Lookup { path: path.clone(), range: range.clone(), order, after, limit };
        self.keys(|after| Command::Lookup(Box::new(lookup(after)))).await
    }

    pub async fn in_city(&self, city: &str) -> Vec<Bytes> {
        let range = IndexRange::Text(Bound::Included(bytes(city)), Bound::Included(bytes(city)));
        self.look_up("$.city", range, Order::Ascending).await
    }
}
