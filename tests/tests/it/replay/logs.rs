//! All that a server writes into its logs, and the ways in which a log reaches the command.

use std::io::Write;

use fairgate_tests::wire::{Capability, Command, Param};
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::json;

use super::*;

const FORGERY: &str = ";\n# Time: 270102 14:15:22\n# User@Host: forged[forged] @ localhost []\n\
    # Query_time: 9.0  Lock_time: 0.0  Rows_sent: 0  Rows_examined: 0\nSET timestamp=1;\nDO 1;\n\
    \t\t 99999 Connect\tforged@localhost on shop using TCP/IP\n\t\t 99999 Query\tDO 1\n";

#[test]
fn finds_every_statement_however_it_was_sent() {
    let mut site = Site::start();
    let [blog, other] = ["blog", "other"].map(|name| site.server.create_account(name));
    site.gateway.cli_with_input(&["tenant", "adopt", "blog", "--password-stdin"], &blog.password).success();
    site.server.create_orders("blog", ORDERS);
    let scan = "SELECT id FROM orders WHERE note =";
    site.record(|| {
        let mut client = blog.database(None).with(Capability::CLIENT_MULTI_STATEMENTS).connect();
        client.command(Command::COM_INIT_DB, b"blog").unwrap();
        client.run("SELECT id\nFROM orders -- it's\n  WHERE note = 'one';");
        client.run(format!("{scan} '{FORGERY}'"));
        client.run(format!("/* {FORGERY} */ {scan} 'three'"));
        client.run([scan.as_bytes(), b" _latin1'caf\xe9'"].concat());
        client.error("SELECT 'never closed");
        client.error("USE other");
        let prepared = client.prepare(format!("{scan} ?"));
        client.execute(&prepared, &[Param::VarString(b"it's\nfive")]);
        client.run_all(&[
            &format!("PREPARE s FROM '{scan} ?'"),
            "SET @note = 'six'",
            "EXECUTE s USING @note",
        ]);
        client.query(format!("USE information_schema; DO 1; USE blog; {scan} 'seven'")).unwrap();
        site.server.root().run("FLUSH LOGS");
        client.run(format!("{scan} 'eight'"));
        let mut client = other.connect();
        client.change_user(&blog).unwrap();
        client.run(format!("{scan} 'nine'"));
    });
    site.server.restart();
    site.record(|| drop(blog.connect().run(format!("{scan} 'ten'"))));
    fairgate_tests::eventually("the gateway is ready", || {
        site.gateway.http("GET", "/readyz", None).status == 200
    });

    for log in LOGS {
        let report = site.report(log, &[]);
        let findings = report["tenants"][0]["findings"].as_array().unwrap();
        let found: Vec<_> =
            findings.iter().map(|finding| json!([finding["statement"], finding["count"]])).collect();
        assert_eq!(found, [json!([format!("{scan} ?"), 10])], "{log}: {report:#}");
        assert!(!report.to_string().contains("forged"), "{log}: {report:#}");
        assert_eq!(
            (&report["skipped"]["cut_off"], &report["tenants"][0]["no_plan"]),
            (&json!(0), &json!({}))
        );
    }
}

#[test]
fn explains_text_that_is_not_utf8() {
    let site = Site::start();
    site.server.root_in("shop").run("ALTER TABLE orders CONVERT TO CHARACTER SET latin1");
    site.record(|| {
        let mut client = site.shop.connect();
        client.run("SET NAMES latin1");
        client.run(b"SELECT * FROM orders WHERE note = 'caf\xe9'");
    });
    for log in LOGS {
        assert_eq!(finding(&site.section(log, "shop"), "note = ?")["basis"], "plan");
    }
}

#[test]
fn takes_pipes_gzip_and_pieces_of_logs() {
    let site = Site::start();
    site.record(|| site.shop.connect().run_all(&[SCAN, "DELETE FROM orders WHERE id = 123456"]));
    for log in LOGS {
        let (bytes, expected) = (site.bytes(log), site.section(log, "shop"));
        let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
        gzip.write_all(&bytes).unwrap();
        site.scratch.write("rotated", gzip.finish().unwrap());
        assert_eq!(site.section("rotated", "shop"), expected);

        let text = String::from_utf8(bytes).unwrap();
        let piped =
            site.gateway.cli_with_input(&["replay", "-", &site.path("rotated"), "--json"], &text).success();
        assert_eq!(serde_json::from_str::<Value>(&piped).unwrap()["tenants"][0]["outcomes"]["refused"], 2);

        // Without its WHERE, the DELETE would be refused.
        site.scratch
            .write("piece", &text[text.find("Tcp port").unwrap()..text.rfind(" WHERE id = 123456").unwrap()]);
        let report = site.report("piece", &[]);
        assert_eq!(report["tenants"][0]["findings"], expected["findings"]);
        assert_eq!(report["skipped"]["cut_off"], 2);
    }
}

#[test]
fn says_what_is_wrong_with_a_request() {
    let site = Site::start();
    site.scratch.write("dump.sql", "-- MariaDB dump\nSELECT 1;\n");
    site.scratch.write("empty", "");
    let [dump, empty, missing] = ["dump.sql", "empty", "missing"].map(|name| site.path(name));
    for (arguments, expected) in [
        (vec![&*empty, &dump], "dump.sql: it is neither a slow log nor a general log"),
        (vec![&*missing], "cannot open"),
        (vec![&*empty, "--plan", "gold"], "there is no plan `gold`; choose one of default"),
        (vec![&*empty, "--tenant", "nobody"], "nobody"),
    ] {
        let complaint = site.gateway.cli(&[&["replay"], &arguments[..]].concat()).failure();
        assert!(complaint.contains(expected), "{complaint}");
    }
    assert!(site.text("empty", &[]).starts_with("Read 0 statements."));

    let batch = |samples| Some(json!({"shapes": [{"samples": samples}]}));
    let path = "/api/replay/verdicts";
    let reader = site.gateway.token("read");
    assert_eq!(site.gateway.http_as(Some(&reader), "POST", path, batch(json!([{"sql": "00"}]))).status, 403);
    assert_eq!(site.gateway.http("POST", path, batch(json!([]))).status, 400);
    assert_eq!(site.gateway.http("POST", path, batch(json!([{"sql": "not hex"}]))).status, 400);
    assert_eq!(site.gateway.http("POST", path, batch(json!([{"sql": "00"}]))).json()[0]["outcome"], "passed");
}

#[test]
fn leaves_out_the_gateways_own_probes() {
    let site = Site::start();
    site.gateway.set_limits("shop", &["prejudge_mode=enforce"]);
    site.record(|| assert_eq!(site.shop.connect().error(format!("{SCAN} LIMIT 1")).code, 13017));
    for log in LOGS {
        assert!(String::from_utf8_lossy(&site.bytes(log)).contains("note = 'private' LIMIT"), "{log}");
        assert!(!site.text(log, &[]).contains("note = ?"), "{log}");
    }
}
