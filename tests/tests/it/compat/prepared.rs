//! Prepared statements keep their parameters, cursors and metadata on any backend connection.

use fairgate_tests::wire::{Command, Execute, Param, Status};

use super::case::each_way;

#[test]
fn long_data_is_joined_used_once_and_dropped_by_a_reset() {
    let inline = [Param::VarString(b"x"), Param::VarString(b"y")];
    each_way(|case| {
        let mut a = case.client();
        let statement = a.prepare("SELECT CONCAT(?,?)");
        a.send_long_data(&statement, 0, b"ab").unwrap();
        a.send_long_data(&statement, 0, b"cd").unwrap();
        assert_eq!(a.execute(&statement, &[Param::LongData, Param::VarString(b"!")]).line(), "abcd!");
        assert_eq!(a.execute(&statement, &inline).line(), "xy");
        a.send_long_data(&statement, 0, b"stale").unwrap();
        a.command(Command::COM_STMT_RESET, &statement.id.to_le_bytes()).unwrap();
        assert_eq!(a.execute(&statement, &inline).line(), "xy");
    });
}

#[test]
fn a_cursor_survives_other_statements() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        let statement = a.prepare("SELECT id FROM t ORDER BY id");
        let opened =
            a.try_execute(&statement, &Execute { cursor: true, ..Execute::default() }).unwrap().remove(0);
        assert_eq!((opened.columns.len(), opened.rows.len()), (1, 0));
        assert!(opened.end.status.contains(Status::SERVER_STATUS_CURSOR_EXISTS));
        assert_eq!(a.fetch(&statement, 2).unwrap().lines(), ["1", "2"]);
        assert_eq!((a.number("SELECT 7"), b.number("SELECT 8")), (7, 8));
        let last = a.fetch(&statement, 2).unwrap();
        assert_eq!(last.lines(), ["3"]);
        assert!(last.end.status.contains(Status::SERVER_STATUS_LAST_ROW_SENT));
    });
}

#[test]
fn metadata_follows_a_table_altered_behind_the_gateway() {
    const SQL: &str = "SELECT * FROM t WHERE id=?";
    each_way(|case| {
        let mut a = case.client();
        let statement = a.prepare(SQL);
        assert_eq!(a.execute(&statement, &[Param::Long(1)]).line(), "1|10");
        case.root().run("ALTER TABLE t ADD w INT DEFAULT 9");
        assert_eq!(case.client().prepare(SQL).columns.len(), 3);
        assert_eq!(a.execute(&statement, &[Param::Long(1)]).line(), "1|10|9");
    });
}

#[test]
fn parameter_types_are_remembered_for_each_client() {
    const SQL: &str = "SELECT v FROM t WHERE id=?";
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        let (of_a, of_b) = (a.prepare(SQL), b.prepare(SQL));
        assert_eq!(a.execute(&of_a, &[Param::Long(1)]).line(), "10");
        assert_eq!(b.execute(&of_b, &[Param::VarString(b"3")]).line(), "30");
        let untyped = Execute { omit_types: true, ..Execute::with(&[Param::Long(2)]) };
        assert_eq!(a.try_execute(&of_a, &untyped).unwrap()[0].line(), "20");
    });
}

#[test]
fn a_call_returns_its_result_its_out_parameters_and_an_ok() {
    each_way(|case| {
        case.root().run("CREATE PROCEDURE q(IN a INT, OUT b INT) BEGIN SELECT a; SET b=a*2; END");
        let (mut a, mut b) = case.pair();
        let statement = a.prepare("CALL q(?,?)");
        let answers = a.try_execute(&statement, &Execute::with(&[Param::Long(21), Param::Null])).unwrap();
        let [result, out, ok] = answers.as_slice() else { panic!("{answers:?}") };
        assert_eq!([result.line(), out.line()], ["21", "42"]);
        assert!(out.after_columns.as_ref().unwrap().status.contains(Status::SERVER_PS_OUT_PARAMS));
        assert!(ok.columns.is_empty());
        assert_eq!((b.number("SELECT 8"), a.number("SELECT 7")), (8, 7));
    });
}

#[test]
fn long_data_does_not_depend_on_what_another_client_bound() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        let [own, others] =
            [&mut a, &mut b].map(|client| client.prepare("SELECT COUNT(*) FROM t WHERE id > ?"));
        b.execute(&others, &[Param::Long(5)]);
        a.send_long_data(&own, 0, b"2").unwrap();
        assert_eq!(a.execute(&own, &[Param::LongData]).line(), "1");
    });
}
