//! A client is itself wherever the server names a connection or its user.

use fairgate_tests::{Front, Server};

use super::case::{each_way, each_way_and_protocol};

#[test]
fn user_is_the_clients_login_and_host() {
    each_way_and_protocol(|case| {
        let (mut a, user) = (case.client(), format!("{}@127.0.0.1", case.login.user));
        for function in ["USER()", "session_user()", "SYSTEM_USER()"] {
            assert_eq!(a.run(format!("SELECT {function}")).field(function), user);
        }
    });
}

#[test]
fn process_list_tables_show_clients_and_ids_that_kill_takes() {
    each_way_and_protocol(|case| {
        let (mut a, mut b) = case.pair();
        let (sleeper, own) = (a.greeting.connection_id, b.greeting.connection_id);
        a.start("SELECT SLEEP(3600)");
        case.server().wait_until_running("SLEEP");
        let schemas = ["information_schema", "`performance_schema`"];
        for schema in &schemas[..if Server::is_mariadb() { 1 } else { 2 }] {
            let sql =
                format!("SELECT id, user, db FROM {schema}.processlist WHERE info LIKE 'SELECT SLEEP%'");
            assert_eq!(b.line(sql), format!("{sleeper}|{0}|{0}", case.database()));
        }
        let sql = "SELECT p.* FROM INFORMATION_SCHEMA.PROCESSLIST p WHERE p.id = CONNECTION_ID()";
        let row = b.run(sql);
        assert_eq!((row.field("ID"), row.field("INFO")), (own.to_string(), sql.to_owned()));
        let mut listed: Vec<_> = b.lines("SHOW PROCESSLIST");
        listed.iter_mut().for_each(|line| line.truncate(line.find('|').unwrap()));
        let mut selected = b.lines("SELECT processlist.id FROM information_schema.processlist");
        listed.sort();
        selected.sort();
        assert_eq!(selected, listed);
        b.run(format!("KILL QUERY {sleeper}"));
        assert!(a.finish().map_or_else(|error| error.code() == Some(1317), |answer| answer.line() == "1"));
    });
}

#[test]
fn sql_level_prepare_sees_the_clients_own_values() {
    each_way(|case| {
        let mut a = case.client();
        let id = a.greeting.connection_id.to_string();
        a.run("SELECT SQL_CALC_FOUND_ROWS * FROM t LIMIT 1");
        a.run("PREPARE s FROM 'SELECT CONNECTION_ID(), FOUND_ROWS()'");
        let answer = a.run("EXECUTE s");
        assert_eq!((answer.field("CONNECTION_ID()"), answer.field("FOUND_ROWS()")), (id.clone(), "3".into()));
        a.run_all(&["SET @q = 'SELECT 0 + connection_id()'", "PREPARE s FROM @q"]);
        assert_eq!(a.run("EXECUTE s").field("0 + connection_id()"), id);
    });
}

#[test]
fn each_client_gets_what_init_connect_sets() {
    let init = "--init-connect=SET NAMES latin2; SET sql_mode = 'ANSI_QUOTES'; SELECT REPEAT('x', 1000000)";
    let front = Front::with(&[init], "");
    let login = front.create_tenant("shop", &["max_backend_connections=1"]);
    let (mut a, mut b) = (login.connect(), login.connect());
    b.run("SET sql_mode = ''");
    let settings = "SELECT @@character_set_client, @@sql_mode LIKE '%ANSI_QUOTES%'";
    for _ in 0..2 {
        assert_eq!((a.line(settings), b.line(settings)), ("latin2|1".into(), "latin2|0".into()));
    }
    a.change_user(&login).unwrap();
    assert_eq!(a.line(settings), "utf8mb4|0");
}
