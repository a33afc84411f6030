//! The SQL that scripts choose from. `#` stands for the client's number, and `$` for a random digit.
//! Many statements fail in some states, or on one of the servers; errors are compared like any answer.

pub const SCHEMA: &[&str] = &[
    "CREATE TABLE t# (id INT AUTO_INCREMENT PRIMARY KEY, v INT)",
    "CREATE TABLE watched# (id INT AUTO_INCREMENT PRIMARY KEY, v INT)",
    "CREATE TABLE trail# (id INT AUTO_INCREMENT PRIMARY KEY, v INT)",
    "CREATE TRIGGER note# AFTER INSERT ON watched# FOR EACH ROW INSERT INTO trail# (v) VALUES (NEW.v), (0)",
    "CREATE TRIGGER mark# AFTER INSERT ON trail# FOR EACH ROW SET @seen = NEW.v",
    "CREATE FUNCTION twice#(n INT) RETURNS INT DETERMINISTIC RETURN n * 2",
    "CREATE FUNCTION last#() RETURNS INT NO SQL RETURN LAST_INSERT_ID()",
    "CREATE FUNCTION found#() RETURNS INT NO SQL RETURN FOUND_ROWS()",
    "CREATE PROCEDURE list#(n INT) BEGIN SELECT n; SELECT * FROM fixed; END",
    "CREATE PROCEDURE add#(IN a INT, OUT b INT) BEGIN INSERT INTO t# (v) VALUES (a); SET b = a * 2; END",
    "CREATE PROCEDURE zone#() BEGIN SET time_zone = '+09:00'; SELECT MAX(id) INTO @a FROM fixed; END",
    "CREATE PROCEDURE fail#() BEGIN SET sql_select_limit = 1; SIGNAL SQLSTATE '45000'; END",
];

pub fn reads_found_rows(sql: &str) -> bool {
    ["FOUND_ROWS()", "SELECT found", "EXECUTE"].iter().any(|read| sql.contains(read))
}

/// Whether FOUND_ROWS() has a defined value after `sql`. Only a SELECT that succeeds gives it one, and
/// statements that run no query keep it.
pub fn defines_found_rows(sql: &str, succeeded: bool, was_defined: bool) -> bool {
    let starts = |verbs: &[&str]| !sql.contains(';') && verbs.iter().any(|verb| sql.starts_with(verb));
    if starts(&["SELECT"]) {
        return succeeded;
    }
    let keeps =
        ["SET", "USE", "INSERT", "REPLACE", "SHOW WARN", "SHOW ERR", "SIGNAL", "BEGIN", "COMMIT", "PREPARE"];
    was_defined && starts(&keeps) && !sql.contains(") SELECT")
}

pub const SETTINGS: &[&str] = &[
    "SET NAMES latin1",
    "SET NAMES utf8mb4",
    "SET NAMES utf8mb4 COLLATE utf8mb4_bin",
    "SET NAMES gbk",
    "SET CHARACTER SET latin2",
    "SET character_set_results = NULL",
    "SET collation_connection = latin1_german2_ci",
    "SET sql_mode = ''",
    "SET sql_mode = DEFAULT",
    "SET sql_mode = CONCAT(@@sql_mode, ',ANSI_QUOTES')",
    "SET sql_mode = 'NO_BACKSLASH_ESCAPES,PIPES_AS_CONCAT'",
    "SET sql_select_limit = 1, sql_mode = 'NOPE'",
    "SET time_zone = '+0$:00'",
    "SET sql_select_limit = $",
    "SET sql_select_limit = DEFAULT, div_precision_increment = $",
    "SET div_precision_increment = 99",
    "SET max_error_count = $",
    "SET sql_notes = 0",
    "SET lc_time_names = 'fr_FR'",
    "SET last_insert_id = 4$",
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
    "SET SESSION TRANSACTION READ ONLY",
    "SET SESSION TRANSACTION READ WRITE",
    "SET auto_increment_increment = 1$",
    "SET session_track_state_change = 1",
    "SET session_track_schema = 0",
    "SET session_track_system_variables = 'sql_mode,time_zone'",
    "USE shop",
    "USE annex",
    "USE absent",
];

pub const WORK: &[&str] = &[
    "INSERT INTO t# (v) VALUES ($)",
    "INSERT INTO t# (v) VALUES ($), (7)",
    "INSERT INTO t# VALUES ($, 0)",
    "INSERT INTO t# (v) VALUES ('$x')",
    "INSERT IGNORE INTO t# VALUES (1, 0), (2, 0)",
    "INSERT INTO t# VALUES ($, 0) ON DUPLICATE KEY UPDATE v = v + 1",
    "INSERT INTO t# (v) SELECT id FROM fixed ORDER BY id",
    "INSERT INTO t# VALUES (NULL, 1), (1, 1)",
    "REPLACE INTO t# VALUES (2, $)",
    "UPDATE t# SET v = v WHERE id < $",
    "UPDATE t# SET v = LAST_INSERT_ID(v + 1) WHERE id = 2",
    "DELETE FROM t# WHERE id > 3 + $",
    "DROP TABLE IF EXISTS absent#",
    "SELECT * FROM t# ORDER BY id",
    "SELECT * FROM fixed WHERE id > $",
    "SELECT SQL_CALC_FOUND_ROWS * FROM fixed LIMIT 1",
    "SELECT * FROM fixed LIMIT 1, 2",
    "SELECT id FROM fixed UNION SELECT 9 LIMIT $",
    "SELECT CAST(word AS SIGNED) FROM fixed",
    "SELECT CAST('7up' AS SIGNED), 1 / 0, 1 / 3",
    "SELECT \"word\", 'a' || 'b', LENGTH('\\n'), 'é' FROM fixed WHERE id = 1",
    "SELECT COUNT (*) FROM fixed",
    "SELECT * FROM absent",
    "SELECT (SELECT id FROM fixed)",
    "SELECT twice#($), last#()",
    "SELECT LAST_INSERT_ID(2$)",
    "SELEKT",
    "DO 1",
    "DO (SELECT COUNT(*) FROM fixed)",
    "SIGNAL SQLSTATE '01000' SET MESSAGE_TEXT = 'careful'",
    "SIGNAL SQLSTATE '45000' SET MYSQL_ERRNO = 3100",
    "SHOW TABLES LIKE 't#'",
    "SHOW COLUMNS FROM fixed",
    "SHOW CREATE TABLE fixed",
    "CHECKSUM TABLE fixed",
    "COMMIT",
    "ROLLBACK",
    "SELECT 1; SELECT * FROM fixed",
    "INSERT INTO t# (v) VALUES (1); SELECT ROW_COUNT(), LAST_INSERT_ID()",
    "DO 1; SELECT * FROM absent; DO 2",
    "SELECT CAST(word AS SIGNED) FROM fixed; SHOW WARNINGS",
];

pub const READS: &[&str] = &[
    "SELECT LAST_INSERT_ID(), @@identity",
    "SELECT FOUND_ROWS()",
    "SELECT ROW_COUNT()",
    "SELECT ROW_COUNT(), FOUND_ROWS(), @@warning_count, @@error_count",
    "SELECT found#()",
    "SELECT @@warning_count, @@error_count",
    "SHOW WARNINGS",
    "SHOW WARNINGS",
    "SHOW WARNINGS LIMIT 1, 1",
    "SHOW ERRORS",
    "SHOW COUNT(*) WARNINGS",
    "SELECT DATABASE(), @@character_set_database",
    "SELECT USER(), SESSION_USER(), CONNECTION_ID() > 0",
    "SELECT @@sql_mode, @@time_zone, @@autocommit, @@sql_select_limit, @@wait_timeout",
    "SELECT @@character_set_client, @@character_set_results, @@collation_connection",
    "SELECT @@session_track_state_change = 1",
    "SELECT FROM_UNIXTIME(0), MONTHNAME('2000-02-01')",
    "SELECT @a, @b, @seen",
    "SELECT IS_FREE_LOCK('job')",
    "SELECT * FROM scratch",
];

pub const WITH_PARAMETERS: &[&str] = &[
    "SELECT * FROM fixed WHERE id >= ? ORDER BY id",
    "SELECT CAST(CONCAT(?, 'é') AS CHAR(9)), \"word\" FROM fixed",
    "SELECT id, DATABASE(), LAST_INSERT_ID() FROM t# WHERE id > ? ORDER BY id",
    "INSERT INTO t# (v) VALUES (?)",
    "UPDATE t# SET v = ? WHERE id = ?",
];

pub const PINNING: &[&str] = &[
    "BEGIN",
    "BEGIN",
    "START TRANSACTION READ ONLY",
    "COMMIT AND CHAIN",
    "SET autocommit = 0",
    "SET autocommit = 1",
    "SET TRANSACTION READ ONLY",
    "SAVEPOINT s",
    "ROLLBACK TO s",
    "SET @a = $",
    "SELECT @b := id FROM fixed WHERE id = 2",
    "SELECT id INTO @a FROM fixed WHERE id = $",
    "GET DIAGNOSTICS @a = NUMBER, @b = ROW_COUNT",
    "GET DIAGNOSTICS CONDITION 1 @a = MYSQL_ERRNO, @b = MESSAGE_TEXT",
    "CREATE TEMPORARY TABLE scratch (i INT)",
    "INSERT INTO scratch VALUES ($)",
    "DROP TEMPORARY TABLE scratch",
    "LOCK TABLES t# WRITE, fixed READ",
    "UNLOCK TABLES",
    "SELECT GET_LOCK('job', 0)",
    "SELECT RELEASE_LOCK('job')",
    "INSERT INTO watched# (v) VALUES ($)",
    "CALL list#($)",
    "CALL add#($, @b)",
    "CALL zone#()",
    "CALL fail#()",
    "PREPARE named FROM 'SELECT FOUND_ROWS(), USER() FROM fixed'",
    "EXECUTE named",
    "SET sql_auto_is_null = 1",
    "SELECT id FROM t# WHERE id IS NULL",
    "SET time_zone = '+07:00'; USE annex; SELECT * FROM absent",
    "XA START 'x#'",
    "XA END 'x#'",
    "XA COMMIT 'x#' ONE PHASE",
];
