//! A replay says what the gateway then does.

use serde_json::{Value, json};

use super::*;

#[test]
fn foretells_what_the_gateway_does_once_it_enforces() {
    let site = Site::start();
    site.server.root_in("shop").run("CREATE VIEW notes AS SELECT id, LOWER(note) AS note FROM orders");
    let statements = [
        SCAN,
        "SELECT * FROM orders WHERE id = 7",
        "SELECT * FROM t ORDER BY v",
        "SELECT SUM(total) FROM orders WHERE id BETWEEN 1 AND 19000",
        "SELECT MAX(total) FROM orders WHERE id BETWEEN 1 AND 19",
        "SELECT id FROM orders WHERE id < 4000 ORDER BY total",
        "SELECT COUNT(*) FROM t JOIN orders o ON o.total = t.v",
        "SELECT id FROM notes WHERE note = 'private'",
        "UPDATE orders SET total = 0 WHERE note = 'private'",
        "DELETE FROM orders WHERE total = 1000",
    ];
    site.record(|| {
        let mut client = site.shop.connect();
        statements.iter().for_each(|sql| drop(client.run(sql)));
    });
    let sections = LOGS.map(|log| site.section(log, "shop"));

    site.gateway.cli(&["tenant", "set", "shop", "--plan", "default"]).success();
    let (mut client, mut refusals) = (site.shop.connect(), 0);
    for sql in &statements {
        let scored = client.run(format!("EXPLAIN SCORE {sql}"));
        let [first, second] = [(); 2].map(|()| client.query(sql).err().map(|error| error.server().code));
        refusals += u64::from(first.is_some());
        // Only a slow log can foretell what shows in a trial or a run.
        let by_plan = first.filter(|_| scored.field("verdict") == "refuse");
        for (section, code) in sections.iter().zip([first.or(second), by_plan]) {
            let findings = section["findings"].as_array().unwrap();
            let found = findings.iter().find(|finding| finding["fingerprint"] == scored.field("fingerprint"));
            let found = found.unwrap_or(&Value::Null);
            assert_eq!(found["code"], json!(code), "{sql}: {section:#}");
            if first.is_some() && !scored.field("reasons").contains("trial") {
                assert_eq!(
                    (found["score"].to_string(), &found["basis"]),
                    (scored.field("score"), &json!("plan"))
                );
                assert!(
                    found["advice"].as_str().is_none_or(|advice| advice == scored.field("advice")),
                    "{found}"
                );
            }
        }
    }
    assert!((5..=6).contains(&refusals), "{refusals}");
    for section in &sections {
        assert!(!section.to_string().contains("private"), "{section}");
        let scores: Vec<_> =
            section["findings"].as_array().unwrap().iter().map(|f| f["score"].as_u64()).collect();
        assert!(scores.is_sorted(), "{scores:?}");
    }
}

#[test]
fn goes_by_plans_rules_and_indexes_as_they_are_now() {
    let site = Site::start();
    site.record(|| {
        site.shop.connect().run_all(&[
            SCAN,
            SCAN,
            "SELECT v FROM t WHERE id = 1",
            "INSERT INTO t (v) VALUES (4)",
            "SELECT /*!40001 SQL_NO_CACHE */ id, total FROM `orders`",
            "SELECT /*!40001 SQL_NO_CACHE */ id FROM `orders` WHERE total > 5",
            "CREATE INDEX by_total ON orders (total)",
            &format!("INSERT INTO orders VALUES (0, LEFT('{}', 1), 0)", "x".repeat(600_000)),
        ]);
    });
    let section = site.section("general", "shop");
    for job in ["id, total FROM", "total > ?", "CREATE INDEX", "INSERT INTO orders"] {
        assert_eq!(finding(&section, job)["outcome"], "job", "{job}");
    }
    let scan = finding(&section, "note = ?");
    let (fingerprint, advice) = (scan["fingerprint"].as_str().unwrap(), scan["advice"].as_str().unwrap());
    let text = site.text("slow", &[]);
    for part in
        [fingerprint, "2 would be refused, error 13017, score", "no usable index", "20,000 rows", advice]
    {
        assert!(text.contains(part), "{part}: {text}");
    }
    let text = site.text("general", &["--plan", "hosting", "--tenant", "shop"]);
    assert!(text.contains("2 would be slowed, score") && !text.contains("13017"), "{text}");

    let now = |fragment| finding(&site.section("general", "shop"), fragment).clone();
    site.gateway.cli(&["tenant", "allow", "shop", fingerprint]).success();
    assert_eq!(now("note = ?")["outcome"], "allowed");
    site.gateway.cli(&["tenant", "forget", "shop", fingerprint]).success();
    site.server.root_in("shop").run(advice);
    assert_eq!(now("note = ?"), Value::Null);
    site.gateway.cli(&["tenant", "deny", "shop", fingerprint]).success();
    assert_eq!((&now("note = ?")["outcome"], &now("note = ?")["basis"]), (&json!("refused"), &json!("rule")));

    site.gateway.set_limits("shop", &["max_table_rows=2"]);
    assert_eq!(now("INSERT INTO t")["code"], 13008);
    site.server.root_in("shop").run("DROP TABLE t");
    assert_eq!(site.section("general", "shop")["outcomes"]["unjudged"], 1);
}

#[test]
fn rows_examined_tell_what_no_plan_does() {
    let site = Site::start();
    site.record(|| {
        let mut client = site.shop.connect();
        client.run("CREATE PROCEDURE sums() SELECT SUM(total) FROM orders");
        client.run("CALL sums()");
        for last in (10..200).chain([19_000]) {
            client.run(format!("SELECT SUM(total) FROM orders WHERE id BETWEEN 1 AND {last}"));
        }
    });
    let section = site.section("slow", "shop");
    let (call, range) = (finding(&section, "CALL"), finding(&section, "BETWEEN"));
    assert_eq!((&call["outcome"], &call["basis"]), (&json!("refused"), &json!("log")), "{section:#}");
    assert_eq!((&range["code"], &range["depends_on_values"]), (&json!(13001), &json!(true)));
    assert_eq!(range["rows_examined"], 19_000);
}

#[test]
fn tells_tenants_and_other_accounts_apart() {
    let site = Site::start();
    let [blog, legacy] = ["blog", "legacy"].map(|name| site.server.create_account(name));
    site.gateway.cli_with_input(&["tenant", "adopt", "blog", "--password-stdin"], &blog.password).success();
    site.server.create_orders("blog", ORDERS);
    site.server.create_orders("legacy", ORDERS);
    let mut older_than_the_log = blog.connect();
    if Server::is_mariadb() {
        older_than_the_log.run("SET SESSION slow_query_log = 1");
    }
    site.record(|| {
        site.shop.connect().run(SCAN);
        blog.connect().run_all(&[SCAN, SCAN]);
        legacy.connect().run(SCAN);
        site.server.root_in("shop").run(SCAN);
        older_than_the_log.run_all(&["USE blog", SCAN]);
    });
    for log in LOGS {
        let report = site.report(log, &[]);
        let refused = |list: &str| -> Vec<_> {
            let sections =
                report[list].as_array().unwrap().iter().filter(|s| s["outcomes"]["refused"].is_u64());
            sections.map(|s| json!([s["name"], s["outcomes"]["refused"], s["findings"][0]["code"]])).collect()
        };
        assert_eq!(refused("tenants"), [json!(["blog", 3, 13017]), json!(["shop", 1, 13017])], "{log}");
        assert_eq!(refused("accounts"), [json!(["harness", 1, 13017]), json!(["legacy", 1, 13017])], "{log}");
        assert!(site.text(log, &[]).contains("Account legacy, which belongs to no tenant"));
        let only = site.report(log, &["--tenant", "blog"]);
        assert_eq!((only["tenants"].as_array().unwrap().len(), &only["accounts"]), (1, &json!([])));
    }
}

#[test]
fn an_account_adopted_from_its_hash_gets_plans_once_it_has_logged_in() {
    let site = Site::start();
    let blog = site.server.create_account("blog");
    site.server.create_orders("blog", ORDERS);
    site.record(|| drop(blog.connect().run(SCAN)));
    site.gateway.cli(&["tenant", "adopt", "--all"]).success();
    let section = site.section("general", "blog");
    assert_eq!(
        (&section["no_plan"], &section["findings"][0]["code"]),
        (&json!({"no_login": 1}), &json!(13017))
    );
    site.gateway.login("blog").connect();
    assert_eq!(site.section("general", "blog")["findings"][0]["basis"], "plan");
}
