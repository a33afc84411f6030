//! What the DBA does to the whole server is nobody's fault.

use std::thread::sleep;
use std::time::{Duration, Instant};

use fairgate_tests::{Login, run, sized};

use super::crowd::{Contest, Crowd};

/// One slow statement would ban, and two seconds of work would be stopped.
const TOUCHY: &[&str] = &["max_slow_statements=0", "runaway_time=2s"];

fn readers_and_writers(contest: &Contest) -> [Crowd; 2] {
    contest.gateway.set_limits("neighbour", TOUCHY);
    ["UPDATE t SET v = v + 1 WHERE id = 1", "SELECT SUM(v) FROM t"]
        .map(|sql| Crowd::repeating(8, &contest.noisy, sql))
}

fn assert_all_go_on(contest: &Contest, crowds: &[Crowd]) {
    crowds.iter().chain([&contest.neighbour]).for_each(|crowd| crowd.finishes(50));
    assert!(!contest.counts("fairgate_bans_total") && !contest.counts("fairgate_refusals_total"));
}

#[test]
fn nobody_is_banned_or_refused_during_a_global_read_lock_at_scale() {
    let contest = Contest::with(&[TOUCHY, &["max_wait=10s"]].concat());
    let (crowds, mut root) = (readers_and_writers(&contest), contest.server.root());
    assert_all_go_on(&contest, &crowds);
    root.run("FLUSH TABLES WITH READ LOCK");
    sleep(Duration::from_secs(sized(4, 60)));
    crowds[1].finishes(50);
    root.run("UNLOCK TABLES");
    assert_all_go_on(&contest, &crowds);
}

#[test]
fn nobody_is_banned_or_refused_during_a_direct_dump_of_the_server_at_scale() {
    let contest = Contest::with(&[TOUCHY, &["max_wait=10s"]].concat());
    contest.server.create_orders("noisy", sized(100_000, 3_000_000));
    let backup: Login = contest.server.create_account("backup").database(None);
    contest.server.root().run("GRANT ALL ON *.* TO backup");
    let (crowds, started) = (readers_and_writers(&contest), Instant::now());
    while started.elapsed() < Duration::from_secs(sized(3, 30)) {
        let options = ["--all-databases", "--lock-all-tables", "--result-file=/dev/null"];
        run(backup.mariadb_tool("mariadb-dump").args(options), "").success();
    }
    assert_all_go_on(&contest, &crowds);
}
