use std::time::Duration;

use fairgate_config::{BackendTls, BackendUrl, Config, Limits, Mode};

const SAMPLE: &str = r#"[mysql]
listen = "0.0.0.0:3307"

[plans.default]
time_sum = "4s"

[plans.trial]
inherits = "observe"
size_mode = "enforce"
max_bytes = "100MB"
"#;

#[test]
fn plans_build_on_each_other() {
    let plans = Config::parse(SAMPLE, 0).unwrap().plans;
    let default = Limits { time_sum: Duration::from_secs(4), ..Limits::default() };
    assert_eq!(plans.get("default"), Some(&default));
    let trial = plans.get("trial").unwrap();
    assert_eq!((trial.time_sum, trial.max_bytes.0), (default.time_sum, 100_000_000));
    assert_eq!((trial.prejudge_mode, trial.size_mode), (Mode::Observe, Mode::Enforce));
}

#[test]
fn the_observe_plan_enforces_nothing() {
    let limits = Config::parse("", 0).unwrap().plans.get("observe").unwrap().to_map();
    let modes: Vec<_> = limits.iter().filter(|(key, _)| key.ends_with("_mode")).collect();
    assert!(!modes.is_empty() && modes.iter().all(|(_, mode)| *mode == "observe"), "{modes:?}");
}

#[test]
fn a_file_saved_on_windows_reads_the_same() {
    let windows = format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"));
    assert_eq!(Config::parse(&windows, 0).unwrap(), Config::parse(SAMPLE, 0).unwrap());
    assert_eq!(Config::parse(&(windows + "max_tables = -1\r\n"), 0).unwrap_err().line, Some(11));
}

#[test]
fn the_port_offset_moves_only_default_ports() {
    let config = Config::parse(SAMPLE, 10).unwrap();
    assert_eq!((config.mysql.listen[0].port(), config.http.listen.port()), (3307, 8317));
    assert_eq!((config.redis.listen[0].port(), config.memcached.listen[0].port()), (6317, 11317));
    assert!(Config::parse("", 55_000).unwrap().memcached.listen.is_empty());
    assert!(Config::parse("", 60_000).unwrap_err().to_string().contains("past 65535"));
}

#[test]
fn a_mistake_is_reported_with_its_line_and_key() {
    for (text, expected) in [
        ("\n[mysqld]", "line 2: mysqld: unknown field"),
        ("[mysql]\nlisten = 3307", "line 2: mysql.listen: invalid type"),
        ("[mysql]\nlisten = []", "line 2: mysql.listen: must have 1 to"),
        ("[mysql]\nlisten = ['[::1]:1', 'db']", "line 2: mysql.listen: `db`: write an IP address"),
        ("[mysql]\n\nthreads = 0", "line 3: mysql.threads: must be at least 1"),
        ("[mysql]\nmax_packet = '2GiB'", "line 2: mysql.max_packet: must be at most"),
        ("backend.max_connections = 5", "line 1: backend.max_connections: must be at least 6"),
        ("[backend]\nidle_timeout = '60'", "line 2: backend.idle_timeout: write a duration"),
        ("[backend]\nidle_timeout = 60s", "line 2: idle_timeout: "),
        ("[backend]\nurl = 'mysql://a:hunter2@db/x'", "line 2: backend.url: the backend URL has"),
        ("[backend]\nurl = mysql://a:hunter2@db", "line 2: url: "),
        ("[log]\nlevel = 'info'\nlevel = 'warn'", "line 3: level: duplicate key"),
        (
            "[[memcached.tenant_ports]]\nlisten = '[::]:3'\ntenant = 'a'\ntenant_id = 1\nnetworks = []",
            "line 1: memcached.tenant_ports: [::]:3 needs the networks",
        ),
        ("[log]\nlevel = 'loud'", "line 2: log.level: unknown variant"),
        ("[plans.a]\ntime_summ = '1s'", "line 2: plans.a.time_summ: unknown field"),
        ("[plans.a]\ntime_sum = '0s'", "line 2: plans.a.time_sum: must be at least 1ms"),
        ("[plans.'a.b']\nmax_wait = '9y'", "line 2: plans.a.b.max_wait: must be at most 365 days"),
        ("[plans.a]\ninherits = 1", "line 2: plans.a.inherits: must be a plan's name"),
        ("[plans.a]\ninherits = 'b'", "line 2: plans.a.inherits: there is no plan `b`"),
        (
            "plans.a.inherits = 'b'\nplans.b.inherits = 'a'",
            "line 2: plans.b.inherits: plans inherit in a circle",
        ),
        ("[plans.default]\ninherits = 'observe'", "line 2: plans.default.inherits: every other plan"),
    ] {
        let mistake = Config::parse(text, 0).unwrap_err().to_string();
        assert!(mistake.starts_with(expected) && !mistake.contains("hunter2"), "{text}\n{mistake}");
    }
}

#[test]
fn only_a_backend_on_this_machine_is_plain_by_default() {
    let backend = Config::parse("", 0).unwrap().backend;
    let tls = |host| backend.tls_towards(&format!("mysql://a@{host}").parse::<BackendUrl>().unwrap().address);
    assert_eq!(["localhost", "127.0.0.2", "[::1]", "db?socket=/s"].map(tls), [BackendTls::Off; 4]);
    assert_eq!(["db", "10.0.0.1", "localhost.example"].map(tls), [BackendTls::Verify; 3]);
}

#[test]
fn a_reload_keeps_what_needs_a_restart() {
    let running = Config::parse("", 0).unwrap();
    let text = "mysql = { listen = '[::]:1', socket = '/s', threads = 2 }\n\
                backend = { url = 'mysql://a@b', tls = 'verify', tls_ca = 'ca' }\n\
                kv = { engine = 'redb', threads = 2, read_cache = '1GiB' }\n\
                logstores.threads = 1\n\
                redis.listen = []\nmemcached.listen = []\n\
                memcached.tenant_ports = [{ listen = '[::]:3', tenant = 'a', tenant_id = 1, networks = '::1' }]\n\
                http.listen = '[::]:2'\nlog.format = 'json'";
    let mut new = Config::parse(text, 0).unwrap();
    assert_eq!(new.keep_restart_keys(&running), Config::RESTART_KEYS);
    assert_eq!(new, running);
}
