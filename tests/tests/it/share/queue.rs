//! Waiting for a share: its bounds, its modes, and who never waits.

use fairgate_tests::wire::Error;
use fairgate_tests::{eventually, run, wait_for};

use super::crowd::{Contest, Crowd};
use crate::limits::shop::assert_refusal;

fn hogs(contest: &Contest) -> Crowd {
    Crowd::repeating(16, &contest.noisy, &format!("SELECT {}", contest.work))
}

#[test]
fn a_heavy_tenant_queues_only_while_its_layer_enforces_and_its_cheap_statements_go_by() {
    let contest = Contest::with(&[]);
    let hogs = hogs(&contest);
    eventually("the costly statements queue", || contest.queued() >= 12);
    let (mut client, before) = (contest.noisy.connect(), hogs.rounds());
    (0..20).for_each(|_| assert_eq!(client.line("SELECT v FROM t WHERE id = 2"), "20"));
    // In the hogs' queue, each of those would have waited for a dozen of theirs.
    assert!(hogs.rounds() - before < 100);

    for mode in ["share_mode=observe", "share_mode=off"] {
        contest.gateway.set_limits("noisy", &[mode]);
        hogs.finishes(32);
        assert_eq!(contest.queued(), 0, "{mode}");
    }
    assert!(contest.counts("fairgate_observed_total{code=\"13016\",tenant=\"noisy\"}"));
    assert_eq!(contest.neighbour.errors(), []);
}

#[test]
fn the_queue_is_bounded_in_length_and_in_time() {
    for (limit, cause) in [("max_queued=2", "already wait"), ("max_wait=30ms", "waited 30ms")] {
        let contest = Contest::with(&[limit]);
        let hogs = hogs(&contest);
        let error = wait_for("a refusal", || hogs.errors().into_iter().map(Error::server).next());
        assert_refusal(&error, 13016);
        assert!(error.message.contains(cause), "{error:?}");
    }
}

#[test]
fn transactions_that_contend_for_a_row_keep_committing() {
    let contest = Contest::with(&["max_wait=10s"]);
    contest.server.root_in("noisy").run("UPDATE t SET v = 0");
    for middle in ["1".to_owned(), contest.work.clone()] {
        let writers = Crowd::of(16, &contest.noisy, move |client, _| {
            let steps = ["BEGIN", "UPDATE t SET v = v + 1 WHERE id = 1", &format!("SELECT {middle}")];
            let rest = ["UPDATE t SET v = v + 1 WHERE id = 2", "COMMIT"];
            steps.iter().chain(&rest).try_for_each(|sql| client.query(sql).map(drop))
        });
        writers.finishes(50);
    }
    let counts = contest.server.root_in("noisy").lines("SELECT v FROM t WHERE id < 3");
    assert!(counts[0] == counts[1] && counts[0].parse::<u64>().unwrap() >= 100, "{counts:?}");
}

#[test]
fn statements_that_only_wait_take_no_room() {
    let contest = Contest::with(&[]);
    let mut root = contest.server.root_in("noisy");
    root.run_all(&["BEGIN", "SELECT * FROM t WHERE id = 3 FOR UPDATE"]);
    let waits = ["SELECT SLEEP(3600)", "SELECT SLEEP(3600) FROM t", "UPDATE t SET v = 0 WHERE id = 3"];
    let _waiters = waits.map(|sql| Crowd::repeating(12, &contest.noisy, sql));
    eventually("the server has them all", || {
        contest.server.running("SLEEP").len() + contest.server.running("UPDATE").len() == 36
    });
    hogs(&contest).finishes(3);
    contest.neighbour.finishes(100);
}

#[test]
fn a_dump_on_a_busy_server_is_whole() {
    let contest = Contest::with(&["max_select_rows=1000", "max_unindexed_rows=1000"]);
    contest.server.create_orders("noisy", 300_000);
    let _hog = Crowd::repeating(1, &contest.noisy, &format!("SELECT {}", contest.work));
    let options = ["--compact", "--single-transaction", "orders"];
    let dump = run(contest.noisy.mariadb_tool("mariadb-dump").args(options), "").success();
    assert_eq!(dump.matches("'note ").count(), 300_000);
    assert!(contest.counts("fairgate_jobs_total{tenant=\"noisy\"}"));
}
