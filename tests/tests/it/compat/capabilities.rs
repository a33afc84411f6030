//! Clients that agreed on different capabilities share one pool.

use fairgate_tests::wire::{Capability, Command, Execute, Param, Status};
use fairgate_tests::{Client, Protocol};

use super::case::{each_way, each_way_and_protocol};

#[test]
fn found_rows_and_ignore_space_apply_to_the_client_that_asked() {
    each_way(|case| {
        let flags = Capability::CLIENT_FOUND_ROWS | Capability::CLIENT_IGNORE_SPACE;
        let (mut a, mut b) = (case.connect(&case.login.with(flags)), case.client());
        for _ in 0..2 {
            assert_eq!(a.run("UPDATE t SET v=v").end.affected_rows, 3);
            assert_eq!(b.run("UPDATE t SET v=v").end.affected_rows, 0);
            assert_eq!(a.line("SELECT COUNT (*) FROM t"), "3");
            assert_eq!(b.error("SELECT COUNT (*) FROM t").code, 1064);
        }
    });
}

#[test]
fn each_client_gets_the_end_markers_that_it_agreed_on() {
    each_way_and_protocol(|case| {
        let (mut a, mut b) =
            (case.connect(&case.login.with(Capability::CLIENT_DEPRECATE_EOF)), case.client());
        assert!(a.capabilities.contains(Capability::CLIENT_DEPRECATE_EOF));
        for (sql, rows) in [("SELECT * FROM t", 3), ("SELECT * FROM t WHERE 0", 0)] {
            for (client, gets_eof) in [(&mut a, false), (&mut b, true)] {
                let answer = client.run(sql);
                assert_eq!(answer.after_columns.is_some_and(|end| end.is_eof), gets_eof);
                assert_eq!((answer.rows.len(), answer.end.header, answer.end.is_eof), (rows, 0xFE, gets_eof));
            }
        }
    });
}

#[test]
fn set_option_switches_multi_statements_for_one_client() {
    const ON: u8 = 0;
    const OFF: u8 = 1;
    #[track_caller]
    fn assert_two_results(client: &mut Client) {
        let answers = client.query("SELECT 1; SELECT 2").unwrap();
        assert_eq!(answers.iter().map(|answer| answer.line()).collect::<Vec<_>>(), ["1", "2"]);
        assert!(answers[0].end.status.contains(Status::SERVER_MORE_RESULTS_EXISTS));
    }
    each_way(|case| {
        let (mut a, mut never) = case.pair();
        let mut b = case.connect(&case.login.with(Capability::CLIENT_MULTI_STATEMENTS));
        for option in [None, Some(ON), Some(OFF)] {
            if let Some(option) = option {
                assert_eq!(a.command(Command::COM_SET_OPTION, &[option, 0]).unwrap().header, 0xFE);
            }
            assert_two_results(&mut b);
            if option == Some(ON) {
                assert_two_results(&mut a);
            } else {
                assert_eq!(a.error("SELECT 1; SELECT 2").code, 1064);
            }
            assert_eq!(never.error("SELECT 1; SELECT 2").code, 1064);
        }
    });
}

#[test]
fn query_attributes_are_never_read_as_sql() {
    each_way(|case| {
        let mut a = case.connect(&case.login.with(Capability::CLIENT_QUERY_ATTRIBUTES));
        let (five, echo) = (a.prepare("SELECT 5"), a.prepare("SELECT 0 + ?"));
        for attributes in [&[][..], &[("trace", "abc")], &[("trace", "'; DROP TABLE t; /*")]] {
            a.send_query_with("SELECT 5", attributes).unwrap();
            assert_eq!(a.read_answers(Protocol::Text).unwrap()[0].line(), "5");
            for (statement, params) in [(&five, &[][..]), (&echo, &[Param::Long(5)])] {
                let answers = a.try_execute(statement, &Execute { params, attributes, ..Execute::default() });
                assert_eq!(answers.unwrap()[0].line(), "5");
            }
        }
    });
}
