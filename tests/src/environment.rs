//! What the environment asks of a run: its settings and its size.

use rustix::process::{Resource, getrlimit, setrlimit};

/// An environment variable, unless it is empty.
pub fn setting(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// `full` when `FAIRGATE_TEST_LONG` is set, as it is by `make long`; otherwise `scaled`.
pub fn sized<T>(scaled: T, full: T) -> T {
    if setting("FAIRGATE_TEST_LONG").is_some() { full } else { scaled }
}

/// Lets this process open `count` connections, which the usual soft limit of 1,024 files may not.
pub fn allow_connections(count: usize) {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.current.map(|current| current.max(count as u64 + 256));
    setrlimit(Resource::Nofile, limit).expect("the hard limit on open files (ulimit -Hn) is high enough");
}
