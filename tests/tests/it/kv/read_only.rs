//! A login that may not write on the server may not write in the store, by any port.

use fairgate_tests::memcached::{self, set};
use fairgate_tests::{Gateway, Stack, resp};

use crate::tenants::{answer, tenant};

fn assert_only_reads(gateway: &Gateway, writer: &str, reader: &str) {
    let [writer, reader] = [writer, reader].map(|name| gateway.login(name).database(None));
    let mut owner = writer.connect();
    owner.run_all(&["REPLACE INTO kv.items VALUES ('k', '1')", "REPLACE INTO kv.cache VALUES ('k', '1')"]);

    let mut sql = reader.connect();
    assert_eq!(sql.line("SELECT v FROM kv.items WHERE k = 'k'"), "1");
    for write in [
        "TRUNCATE kv.items",
        "DELETE FROM kv.cache WHERE k = 'k'",
        "SELECT kv.incr('k', 1)",
        "CREATE INDEX i ON kv.items ((v->>'$.a'))",
    ] {
        assert_eq!(sql.error(write).code, 1142, "{write}");
    }

    let mut redis = resp::Client::connect(gateway.redis_address());
    let log_in = |redis: &mut resp::Client, login: &fairgate_tests::Login| {
        assert_eq!(redis.call(&["AUTH", &login.user, &login.password]).text(), "OK");
    };
    log_in(&mut redis, &reader);
    assert_eq!(redis.run("GET k").text(), "1");
    for write in ["SET k 2", "GETEX k PX 1", "FLUSHALL", "WATCH new", "EVAL x 0"] {
        assert!(redis.run(write).error().starts_with("NOPERM"), "{write}");
    }
    redis.run("MULTI");
    assert!(redis.run("DEL k").is_error() && redis.run("EXEC").error().starts_with("EXECABORT"));
    log_in(&mut redis, &writer);
    assert_eq!(redis.line("SET other 1"), "OK");

    let mut cache = memcached::Client::connect(gateway.memcached_address());
    assert_eq!(cache.log_in(&reader.user, &reader.password), "STORED");
    for write in [&*set("k", "2"), "delete k", "incr k 1", "touch k -1", "gat -1 k", "flush_all"] {
        assert!(cache.say(write).contains("read-only"), "{write}");
    }
    assert_eq!(cache.say("get k"), "VALUE k 0 1|1|END");
    assert_eq!(owner.line("SELECT v FROM kv.items WHERE k = 'k'"), "1");
}

#[test]
fn a_read_only_login_changes_nothing() {
    let stack = Stack::start();
    stack.gateway.create_tenant("shop");
    tenant(&stack.gateway, "login add shop reader --read-only --password-stdin", "reader-secret").success();
    assert_only_reads(&stack.gateway, "shop", "reader");
}

#[test]
fn an_adopted_account_with_no_grant_to_write_changes_nothing() {
    let stack = Stack::start();
    stack.server.root().run_all(&[
        "CREATE DATABASE shop",
        "CREATE TABLE shop.t (a INT)",
        "CREATE USER shop_app IDENTIFIED BY 'shop_app-secret', shop_bi IDENTIFIED BY 'shop_bi-secret'",
        "GRANT SELECT, UPDATE (a) ON shop.t TO shop_app",
        "GRANT SELECT, SHOW VIEW ON shop.* TO shop_bi",
    ]);
    answer(&stack.gateway, "adopt --all --prefix");
    assert_only_reads(&stack.gateway, "shop_app", "shop_bi");
}
