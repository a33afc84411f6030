//! A statement that runs far past its prediction, or has lost its client, is stopped where that loses nothing.

use std::thread::sleep;
use std::time::Duration;

use fairgate_tests::wire::{Capability, Status};
use fairgate_tests::{Protocol, Server, eventually};

use super::shop::{Shop, assert_refusal};

const ENDLESS: &str = "BENCHMARK(1000000000000, MD5('x'))";

fn shop_with(limits: &[&str]) -> Shop {
    let shop = Shop::with(&[&["slow_quota_mode=off"], limits].concat());
    shop.client().run(format!("CREATE PROCEDURE toil() BEGIN DO {ENDLESS}; DO 1; END"));
    shop
}

/// Changes two rows, and never gets past the third.
fn endless_update(table: &str) -> String {
    format!("UPDATE {table} SET v = IF(id < 3, 0, {ENDLESS}) ORDER BY id")
}

#[test]
fn a_runaway_is_stopped_and_undone_and_the_next_one_refused() {
    let shop = shop_with(&["runaway_time=300ms"]);
    let mut statements = vec![format!("SELECT {ENDLESS} FROM t"), endless_update("t"), "CALL toil()".into()];
    statements.push(format!("SELECT {ENDLESS}"));
    if Server::is_mariadb() {
        statements.push(format!("SET STATEMENT max_statement_time = 0 FOR SELECT id + {ENDLESS} FROM t"));
    }
    for (sql, protocol) in statements.iter().zip(Protocol::BOTH.into_iter().cycle()) {
        let mut client = shop.client();
        client.run_all(&["BEGIN", "INSERT INTO t VALUES (4, 40)"]);
        client.protocol = protocol;
        for outcome in ["Stopped", "Refused"] {
            let error = client.error(sql);
            assert_refusal(&error, 13019);
            assert!(error.message.contains(outcome), "{sql}: {error:?}");
            eventually("it has stopped", || shop.server.running("BENCHMARK").is_empty());
        }
        let after = client.run("SELECT SUM(v) FROM t");
        assert_eq!(after.line(), "100");
        assert!(after.end.status.contains(Status::SERVER_STATUS_IN_TRANS));
        client.run("ROLLBACK");
    }
    assert!(shop.gateway.metrics().contains("fairgate_incidents_total{kind=\"killed\",tenant=\"shop\"}"));

    // A change of the table gives it another chance.
    shop.client().run("CREATE INDEX by_v ON t (v)");
    assert!(shop.client().error(&statements[0]).message.contains("Stopped"));
}

#[test]
fn stored_code_that_shrugs_off_a_kill_loses_its_connection() {
    let shop = shop_with(&["runaway_time=300ms"]);
    let mut client = shop.client();
    client.run(format!("CREATE PROCEDURE spin() LOOP DO {ENDLESS}; END LOOP"));
    assert_refusal(&client.error("CALL spin()"), 13019);
    eventually("it has stopped", || shop.server.running("BENCHMARK").is_empty());
}

#[test]
fn a_stopped_script_that_begins_with_a_read_may_have_written() {
    let shop = shop_with(&["runaway_time=300ms"]);
    let mut client = shop.login.with(Capability::CLIENT_MULTI_STATEMENTS).connect();
    let error = client.error(format!("SELECT 1; DELETE FROM t WHERE id = 1; SELECT {ENDLESS} FROM t"));
    assert_refusal(&error, 13019);
    assert!(error.message.contains("may have been carried out"), "{error:?}");
    assert_eq!(shop.root().number("SELECT COUNT(*) FROM t"), 2);
}

#[test]
fn one_runaway_value_does_not_condemn_a_statement_that_usually_runs_well() {
    let shop = shop_with(&["runaway_time=300ms"]);
    let (mut client, sql) =
        (shop.client(), |count: u64| format!("SELECT BENCHMARK({count}, MD5('x')) FROM t"));
    client.run(sql(1));
    assert_refusal(&client.error(sql(1 << 40)), 13019);
    assert_eq!(client.run(format!("EXPLAIN SCORE {}", sql(1 << 40))).field("code"), "13019");
    assert_eq!(client.lines(sql(2)).len(), 3);
}

#[test]
fn waiting_a_long_script_and_an_allowed_statement_are_no_runaways() {
    let shop = shop_with(&["runaway_time=300ms"]);
    let mut client = shop.login.with(Capability::CLIENT_MULTI_STATEMENTS).connect();
    assert_eq!(client.line("SELECT SLEEP(1) FROM t WHERE id = 1"), "0");
    let count = shop.server.benchmark_count(Duration::from_millis(5));
    let script = vec![format!("DO BENCHMARK({count}, MD5('x'))"); 200].join(";");
    assert_eq!(client.query(script).unwrap().len(), 200);

    let long = format!("SELECT BENCHMARK({}, MD5('x')) FROM t WHERE id = 1", count * 200);
    let fingerprint = client.run(format!("EXPLAIN SCORE {long}")).field("fingerprint");
    shop.gateway.cli(&["tenant", "allow", "shop", &fingerprint]).success();
    assert_eq!(client.line(long), "0");
}

#[test]
fn a_change_of_the_schema_is_no_runaway_even_inside_a_procedure_or_a_script() {
    let shop = Shop::with_orders(200_000, &["slow_quota_mode=off", "runaway_time=200ms"]);
    let mut client = shop.login.with(Capability::CLIENT_MULTI_STATEMENTS).connect();
    let alter = "ALTER TABLE orders FORCE, ALGORITHM=COPY";
    client.run(format!("CREATE PROCEDURE migrate() BEGIN {alter}; {alter}; END"));
    client.run("CALL migrate()");
    client
        .query(format!("SET @sql = '{alter}'; PREPARE p FROM @sql; EXECUTE p; DEALLOCATE PREPARE p"))
        .unwrap();
    assert_refusal(&client.error(format!("DROP TABLE IF EXISTS absent; SELECT {ENDLESS} FROM t")), 13019);
}

#[test]
fn an_observing_layer_and_a_table_that_cannot_roll_back_leave_it_running() {
    let shop = shop_with(&["runaway_time=200ms"]);
    shop.client().run("CREATE TABLE fragile ENGINE=MyISAM AS SELECT * FROM t");
    for (mode, sql) in [("enforce", endless_update("fragile")), ("observe", format!("SELECT {ENDLESS}"))] {
        shop.set(&[&format!("prejudge_mode={mode}")]);
        let observed = || {
            shop.gateway
                .metrics()
                .lines()
                .find(|line| line.contains("observed_total{code=\"13019\""))
                .map(str::to_owned)
        };
        let (mut client, before) = (shop.client(), observed());
        client.start(sql);
        eventually("the runaway is noticed", || observed() != before);
        assert!(!client.packets.stirs_within(Duration::from_millis(500)));
        shop.server.interrupt("BENCHMARK");
        assert_ne!(client.finish().err().and_then(|error| error.code()), Some(13019));
    }
}

#[test]
fn a_client_that_disconnects_leaves_nothing_running() {
    let shop = shop_with(&["runaway_time=1h"]);
    let script = format!("DO 1; SELECT {ENDLESS} FROM t; DELETE FROM t");
    for sql in [endless_update("t"), "CALL toil()".into(), format!("SET @v = {ENDLESS}"), script] {
        let mut client = shop.login.with(Capability::CLIENT_MULTI_STATEMENTS).connect();
        client.start(&sql);
        shop.server.wait_until_running("BENCHMARK");
        drop(client);
        eventually(&format!("{sql} stops"), || shop.server.running("").is_empty());
        assert_eq!(shop.root().line("SELECT SUM(v) FROM t"), "60");
    }
}

#[test]
fn a_write_that_cannot_roll_back_outlives_its_client() {
    let shop = shop_with(&[]);
    let mut client = shop.client();
    client.run("CREATE TABLE fragile ENGINE=MyISAM AS SELECT * FROM t");
    client.start("UPDATE fragile SET v = SLEEP(0.5)");
    shop.server.wait_until_running("SLEEP");
    drop(client);
    sleep(Duration::from_millis(300));
    assert_eq!(shop.root().line("SELECT SUM(v) FROM fragile"), "0");
}
