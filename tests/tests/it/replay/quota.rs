//! When layer 3 would have banned a tenant.

use std::time::Duration;

use serde_json::json;

use super::*;

#[test]
fn a_real_slow_log_foretells_a_ban() {
    let site = Site::start();
    let busy =
        format!("SELECT BENCHMARK({}, MD5('x'))", site.server.benchmark_count(Duration::from_millis(200)));
    site.record(|| site.shop.connect().run_all(&[&busy, "SELECT SLEEP(0.2)", &busy]));
    let bans = |allowed: u32| {
        site.gateway.set_limits("shop", &["slow_threshold=1ms", &format!("max_slow_statements={allowed}")]);
        site.section("slow", "shop")["bans"].take()
    };
    // On a busy machine, what the gateway sends of its own accord may be slow too.
    let log = String::from_utf8(site.bytes("slow")).unwrap();
    let own: Vec<_> = log
        .split("# User@Host")
        .filter(|entry| entry.contains("BENCHMARK") || entry.contains("SLEEP"))
        .collect();
    site.scratch.write("slow", own.iter().map(|entry| format!("# User@Host{entry}")).collect::<String>());
    assert_eq!(bans(2), json!([]));
    assert!(bans(1)[0]["statement"].as_str().unwrap().contains("BENCHMARK(?"));
}

#[test]
fn only_work_that_would_run_counts() {
    let site = Site::start();
    let user = site.backend_user();
    let hour = |hour: u64, sql: &str, locked| -> String {
        (0..15).map(|n| slow_entry(&user, sql, hour * 3600 + n, 2, locked)).collect()
    };
    let (point, dump) = ("SELECT v FROM t WHERE id = 1", "SELECT SQL_NO_CACHE * FROM orders");
    let log = [hour(5, point, 0), hour(1, point, 2), hour(2, dump, 0), hour(3, SCAN, 0), hour(4, point, 0)];
    site.scratch.write("slow", log.concat());
    let bans = |plan| -> Vec<_> {
        let bans = site.report("slow", &["--plan", plan])["tenants"][0]["bans"].take();
        bans.as_array()
            .unwrap()
            .iter()
            .map(|ban| {
                format!("{} {}", ban["outcome"].as_str().unwrap(), &ban["from"].as_str().unwrap()[11..19])
            })
            .collect()
    };
    assert_eq!(bans("default"), ["refused 04:00:12", "refused 05:00:12"]);
    // There the scan is not refused, so it runs.
    assert_eq!(bans("hosting"), ["slowed 03:00:12", "slowed 04:00:12", "slowed 05:00:12"]);
    let text = site.text("slow", &[]);
    assert!(text.contains("banned from 1970-01-01T04:00:12Z until 1970-01-01T04:05:12Z: 11 slow"), "{text}");
    assert_eq!(site.shop.connect().number("SELECT COUNT(*) FROM t"), 3);
}
