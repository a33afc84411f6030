use proptest::prelude::*;

use super::*;
use crate::sql::TEST_SYNTAX;

fn effects(sql: &str) -> Effects {
    Effects::of(sql.as_bytes(), TEST_SYNTAX)
}

#[test]
fn what_applications_send_at_every_connect_does_not_pin() {
    for (sql, variables) in [
        (
            "SET NAMES 'utf8mb4' COLLATE 'utf8mb4_bin'",
            "character_set_client character_set_results collation_connection",
        ),
        ("SET SESSION sql_mode='NO_ZERO_DATE';", "sql_mode"),
        ("set autocommit=1, sql_mode = concat(@@sql_mode,',STRICT_TRANS_TABLES')", "autocommit sql_mode"),
        (
            "SET /* Database::open */ group_concat_max_len = 262144, `sql_mode` = ''",
            "group_concat_max_len sql_mode",
        ),
        ("/*!40103 SET @@session.time_zone='+00:00' */", "time_zone"),
        ("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY", "tx_isolation tx_read_only"),
    ] {
        let effects = effects(sql);
        assert_eq!(effects.pins, Pins::empty(), "{sql}");
        assert!(effects.is_only_settings() && !effects.has(Traits::VOLATILE), "{sql}");
        assert_eq!(effects.variables.join(" "), variables, "{sql}");
    }
}

#[test]
fn state_that_cannot_be_replayed_pins() {
    for (sql, pins) in [
        ("SELECT @a:=v FROM t", Pins::USER_VARIABLE),
        ("SELECT v INTO @b FROM t", Pins::USER_VARIABLE),
        ("SELECT @a, '@b:=1' /* @c:=1 */", Pins::empty()),
        ("SET sql_mode='', @a=1", Pins::USER_VARIABLE),
        ("CALL p(@out)", Pins::USER_VARIABLE),
        ("LOAD DATA LOCAL INFILE 'f' INTO TABLE t (@x) SET v=@x", Pins::USER_VARIABLE),
        ("DO 1; create or replace temporary table t (i int)", Pins::TEMPORARY_TABLE),
        ("SET TRANSACTION READ ONLY", Pins::NEXT_TRANSACTION),
        ("SET @@tx_isolation='SERIALIZABLE'", Pins::NEXT_TRANSACTION),
        ("SET timestamp=1", Pins::VARIABLE),
        ("SET time_zone=zone_of(1)", Pins::VARIABLE),
        ("SET ROLE admin", Pins::ROLE),
        ("SET STATEMENT max_statement_time=1 FOR SELECT 1", Pins::empty()),
        ("SET STATEMENT max_statement_time=1 FOR LOCK TABLE t READ", Pins::TABLE_LOCK),
        ("SELECT NEXT VALUE FOR s", Pins::SEQUENCE),
        ("BEGIN", Pins::empty()),
        ("BEGIN NOT ATOMIC DO 1; END", Pins::STORED_PROGRAM),
        ("CREATE PROCEDURE p() BEGIN SELECT @a:=1; END", Pins::empty()),
        ("/*!999999 SET @a=1 */", Pins::empty()),
    ] {
        assert_eq!(effects(sql).pins, pins, "{sql}");
    }
}

#[test]
fn a_table_called_score_can_still_be_described() {
    assert_eq!(effects("EXPLAIN score").action, Action::Run);
    assert_eq!(effects("explain score (SELECT 1)").action, Action::ExplainScore);
}

#[test]
fn a_body_that_leaves_state_is_found() {
    let variables = HashSet::from(["time_zone".to_owned()]);
    let pins = |body: &str| Effects::of_body(body.as_bytes(), TEST_SYNTAX, &variables).pins;
    assert!(pins("BEGIN DECLARE n INT; SET n = 1, NEW.v = @@time_zone; END").is_empty());
    assert!(!pins("BEGIN SET time_zone = '+01:00'; RETURN 1; END").is_empty());
    assert!(!pins("SELECT 1 INTO @seen").is_empty());
}

proptest! {
    #![proptest_config(crate::seeded_cases())]

    #[test]
    fn a_later_statement_cannot_hide_an_assignment(rest in "[ -~]{0,60}") {
        let sql = format!("SELECT @a:=1; {rest}");
        prop_assert!(effects(&sql).pins.contains(Pins::USER_VARIABLE));
    }
}
