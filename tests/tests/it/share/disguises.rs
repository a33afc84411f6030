//! Costly work queues among the costly, however it is wrapped.

use fairgate_tests::{Protocol, Server, eventually};

use super::crowd::{Contest, Crowd};

const CLIENTS: u64 = 16;

/// In each, `WORK` is the costly expression and `NUMBER` never repeats.
const DISGUISES: &[&[&str]] = &[
    &["SELECT WORK"],
    &["DO 1; SELECT WORK; DO 2"],
    &["PREPARE p FROM CONCAT('SEL', \"ECT WORK\")", "EXECUTE p"],
    &["SET @sql = CONCAT('SEL', \"ECT WORK\"); PREPARE p FROM @sql; EXECUTE p"],
    &["CALL toil()"],
    &["SELECT 1 /*!50000 + WORK */"],
    &["SET STATEMENT max_statement_time = 0 FOR SELECT WORK"],
    &["SET @result = WORK"],
    &["SET sql_select_limit = 100 + WORK"],
    &[
        "SET @text = REPEAT('a', 4000), @pattern = CONCAT('%', REPEAT('a', 2000), 'b')",
        "SET @is = @text LIKE @pattern",
    ],
    &["SET autocommit = 0", "SELECT WORK FROM t WHERE id = 1"],
    &["SELECT SLEEP(0), WORK"],
    &["SELECT SQL_NO_CACHE WORK FROM t WHERE id = 1"],
    &["SELECT WORK AS cNUMBER"],
    &["BEGIN", "SELECT v FROM t WHERE id = 1 LOCK IN SHARE MODE", "SELECT WORK", "SELECT WORK", "COMMIT"],
];

#[test]
fn no_disguise_gets_work_past_the_queue() {
    let contest = Contest::with(&[]);
    contest.noisy.connect().run(format!("CREATE PROCEDURE toil() DO {}", contest.work));
    let is_spoken = |disguise: &&&[&str]| {
        Server::is_mariadb() || !disguise[0].contains("SET STATEMENT") && !disguise[0].starts_with("PREPARE")
    };
    let texts = DISGUISES.iter().filter(is_spoken).map(|disguise| (*disguise, Protocol::Text));
    for (disguise, protocol) in texts.chain([(DISGUISES[0], Protocol::Prepared)]) {
        let work = contest.work.clone();
        let crowd = Crowd::of(CLIENTS, &contest.noisy, move |client, number| {
            client.protocol = protocol;
            let spell = |sql: &&str| sql.replace("WORK", &work).replace("NUMBER", &number.to_string());
            disguise.iter().map(spell).try_for_each(|sql| client.query(sql).map(drop))
        });
        crowd.finishes(2);
        eventually(&format!("most of {disguise:?} waits"), || {
            contest.queued() >= CLIENTS * 3 / 4
                && contest.counts("fairgate_share_waiting_tenants{lane=\"costly\"}")
        });
        crowd.finishes(2);
        drop(crowd);
        eventually("the queue empties", || contest.queued() == 0);
    }
    assert_eq!(contest.neighbour.errors(), []);
}

#[test]
fn storms_of_refusals_pings_and_idle_logins_are_paced() {
    let contest = Contest::with(&["max_tables=1"]);
    let is_paced = || contest.counts("fairgate_share_waiting_tenants{lane=\"waste\"}");
    let login = contest.noisy.clone();
    let storms: [&dyn Fn() -> Crowd; 3] = [
        &|| Crowd::repeating(CLIENTS, &contest.noisy, "CREATE TABLE one_too_many (id INT)"),
        &|| {
            Crowd::of(CLIENTS, &contest.noisy, |client, _| {
                client.command(fairgate_tests::wire::Command::COM_PING, &[]).map(drop)
            })
        },
        &|| {
            let login = login.clone();
            Crowd::of(CLIENTS, &contest.noisy, move |_, _| login.try_connect()?.query("SELECT 1").map(drop))
        },
    ];
    for storm in storms {
        let crowd = storm();
        eventually("the storm is paced", is_paced);
        drop(crowd);
        eventually("the pacing ends", || !is_paced());
    }
    assert_eq!(contest.neighbour.errors(), []);
}
