//! Runs `cases/verdicts` against each server's recorded plans, and with no plan.

use std::time::Duration;

use fairgate_scorer::{Analysis, Index, Measured, Outcome, Syntax, Verdict};
use serde::Deserialize;

use crate::record::{SERVERS, recordings};
use crate::shop::Shop;
use crate::{Failures, cases_path, read_cases};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    note: String,
    pub sql: String,
    /// `Pass`, `Job` or the limit broken.
    outcome: String,
    /// For a refusal: the index after which the statement passes.
    pub advice: Option<String>,
    /// Part of the hint.
    hint: Option<String>,
    value_dependent: Option<bool>,
    /// The outcome after a real run, for a statement that passes on trial.
    once_measured: Option<String>,
    /// The outcome cannot be told without the server's plan.
    #[serde(default)]
    needs_plan: bool,
    /// The work is in a join buffer, which the server's counters do not see.
    #[serde(default)]
    buffered: bool,
    #[serde(default)]
    mariadb_only: bool,
}

pub fn cases() -> Vec<Case> {
    let mut paths: Vec<_> =
        cases_path("verdicts").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().flat_map(|path| read_cases(path)).collect()
}

fn outcome(verdict: &Verdict) -> String {
    assert_eq!(verdict.score < 60, matches!(verdict.outcome, Outcome::Refuse(_)), "{verdict:?}");
    match &verdict.outcome {
        Outcome::Refuse(breach) => format!("{:?}", breach.limit),
        other => format!("{other:?}"),
    }
}

fn run(rows_examined: u64, rows_sorted: u64, milliseconds: u64) -> Option<Measured> {
    Some(Measured { rows_examined, rows_sorted, work: Duration::from_millis(milliseconds) })
}

impl Case {
    pub fn runs_on(&self, server: &str) -> bool {
        !self.mariadb_only || server == "mariadb"
    }

    fn check(&self, label: &str, plan: Option<&str>, advised_plan: Option<&str>, failures: &mut Failures) {
        let shop = Shop::new();
        let verdict = shop.judge(&self.sql, plan, None);
        let label = &format!("{label} {:?}", verdict.reasons);
        failures.compare(label, "outcome", &outcome(&verdict), &self.outcome);
        if let Some(expected) = self.value_dependent {
            failures.compare(label, "value_dependent", verdict.value_dependent, expected);
        }
        let Outcome::Refuse(breach) = &verdict.outcome else { return };
        failures.compare(
            label,
            "matters",
            shop.matters(&Analysis::of(self.sql.as_bytes(), Syntax::default())),
            true,
        );
        failures.compare(label, "advice", &verdict.advice, &self.advice);
        if let Some(hint) = &self.hint {
            failures.compare(
                label,
                &format!("{hint:?} in {:?}", breach.hint),
                breach.hint.contains(hint),
                true,
            );
        }
        if let Some(advice) = &self.advice {
            let after = Shop::advised(advice).judge(&self.sql, advised_plan, None);
            failures.compare(label, &format!("after advice {:?}", after.reasons), &*outcome(&after), "Pass");
        }
    }
}

#[test]
fn cases_with_recorded_plans() {
    let shop = Shop::new();
    let mut failures = Failures::default();
    for server in SERVERS {
        let recordings = recordings(server);
        for case in cases().iter().filter(|case| case.runs_on(server)) {
            let label = &format!("{server}: {}", case.note);
            let real = recordings.iter().find(|recording| recording.sql == case.sql).expect(label);
            case.check(label, Some(&real.plan), real.advised_plan.as_deref(), &mut failures);

            // The expected outcomes themselves must agree with what the server did.
            if let Some(expected) = &case.once_measured {
                let second = shop.judge(&case.sql, Some(&real.plan), run(real.rows_read, 0, 50));
                failures.compare(label, "second outcome", &outcome(&second), expected);
            } else if case.outcome != "Job" && !case.buffered {
                let sound = match &*case.outcome {
                    "Pass" => real.rows_read <= shop.limits.max_select_rows,
                    _ => real.rows_read > shop.limits.max_unindexed_rows,
                };
                failures.compare(label, &format!("fit with {} rows read", real.rows_read), sound, true);
            }
        }
    }
    failures.finish();
}

#[test]
fn cases_with_no_plan() {
    let mut failures = Failures::default();
    for case in cases().iter().filter(|case| !case.needs_plan) {
        case.check(&case.note, None, None, &mut failures);
    }
    failures.finish();
}

#[test]
fn a_measured_run_overrides_the_estimate() {
    let shop = Shop::new();
    for (sql, measured, expected) in [
        ("SELECT * FROM orders WHERE note = ?", run(50, 0, 1), "Pass"),
        ("SELECT * FROM orders WHERE id > ?", run(90_000, 0, 50), "SelectRows"),
        ("SELECT * FROM items ORDER BY sku", run(60_000, 60_000, 30), "Pass"),
        ("SELECT * FROM items ORDER BY sku", run(60_000, 60_000, 900), "SortRows"),
        ("SELECT * FROM items ORDER BY sku LIMIT 10", run(60_000, 10, 30), "Pass"),
        ("SELECT * FROM items ORDER BY sku LIMIT 10", run(60_000, 10, 900), "SortRows"),
        ("CALL report()", run(900_000, 0, 900), "SelectRows"),
        ("INSERT INTO archive VALUES (1, 2)", run(900_000, 900_000, 900), "Pass"),
    ] {
        let verdict = shop.judge(sql, None, measured);
        assert_eq!(outcome(&verdict), expected, "{sql}: {verdict:?}");
        assert_eq!(verdict.predicted, measured.unwrap().work);
    }
}

#[test]
fn big_ddl_is_a_job_unless_the_plan_forbids_it() {
    let mut shop = Shop::new();
    for (sql, if_allowed, if_forbidden) in [
        ("ALTER TABLE orders MODIFY total BIGINT", "Job", "Alter"),
        ("CREATE INDEX i ON orders (note)", "Job", "CreateIndex"),
        ("OPTIMIZE TABLE orders", "Job", "Job"),
        ("ALTER TABLE orders RENAME TO sales", "Pass", "Pass"),
        ("ALTER TABLE customers MODIFY name TEXT", "Pass", "Pass"),
    ] {
        for (allowed, expected) in [(true, if_allowed), (false, if_forbidden)] {
            shop.limits.allow_big_alters = allowed;
            assert_eq!(outcome(&shop.judge(sql, None, None)), expected, "{sql}");
        }
    }
}

#[test]
fn advice_has_a_short_unused_name() {
    let mut shop = Shop::new();
    let column = "é".repeat(64);
    let orders = shop.tables.get_mut("orders").unwrap();
    orders.columns[7].name.clone_from(&column);
    orders.indexes.push(Index { name: format!("IDX_{}", "É".repeat(60)), ..Index::default() });
    let advice = shop.judge(format!("SELECT * FROM `a``b`.orders WHERE {column} = 'x'"), None, None).advice;
    assert_eq!(
        advice.unwrap(),
        format!("CREATE INDEX `idx_{}_2` ON `a``b`.`orders` (`{column}`)", "é".repeat(58))
    );
}

#[test]
fn an_unreadable_plan_falls_back_on_the_estimate() {
    let (shop, sql) = (Shop::new(), "SELECT * FROM orders WHERE note = 'x'");
    for plan in ["", "{", "[]", r#"{"query": "", "inputs": []}"#] {
        assert_eq!(shop.judge(sql, Some(plan), None), shop.judge(sql, None, None));
    }
}
