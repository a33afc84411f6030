//! The commands that few clients send.

use fairgate_tests::wire::{Capability, Command, Execute, Param, Protocol, frame};
use fairgate_tests::{Front, Server};

use super::case::each_way;

#[test]
fn field_list_describes_a_table_of_the_clients_database() {
    each_way(|case| {
        let mut a = case.client();
        a.send(Command::COM_FIELD_LIST, b"t\0").unwrap();
        for name in ["\x02id\x02id", "\x01v\x01v"] {
            assert!(String::from_utf8_lossy(&a.packets.read().unwrap()).contains(name));
        }
        assert!(a.read_end().unwrap().is_eof);
        assert_eq!(a.command(Command::COM_FIELD_LIST, b"absent\0").unwrap_err().code(), Some(1146));
    });
}

#[test]
fn statistics_are_the_servers() {
    each_way(|case| {
        let mut a = case.client();
        a.send(Command::COM_STATISTICS, &[]).unwrap();
        assert!(a.packets.read().unwrap().starts_with(b"Uptime: "));
        assert_eq!(a.line("SELECT 1"), "1");
    });
}

#[test]
fn replication_and_shutdown_are_refused_and_the_client_goes_on() {
    use Command::*;
    let front = Front::start();
    if front.gateway.is_none() {
        return;
    }
    let mut client = front.create_tenant("shop", &[]).connect();
    // COM_SHUTDOWN goes by the first name in mysql_common.
    for command in
        [COM_DEPRECATED_1, COM_BINLOG_DUMP, COM_BINLOG_DUMP_GTID, COM_TABLE_DUMP, COM_REGISTER_SLAVE]
    {
        let error = client.command(command, &[0; 16]).unwrap_err().server();
        assert_eq!(error.code, 1235);
        assert!(error.message.contains("replication or shutdown"), "{error:?}");
    }
    assert_eq!(client.line("SELECT 1"), "1");
}

#[test]
fn query_attributes_reach_mysql() {
    if Server::is_mariadb() {
        return;
    }
    each_way(|case| {
        // The component is already there on the second run.
        let _ = case.root().query("INSTALL COMPONENT 'file://component_query_attributes'");
        let mut a = case.connect(&case.login.with(Capability::CLIENT_QUERY_ATTRIBUTES));
        let attributes = &[("trace", "abc")];
        a.send_query_with("SELECT mysql_query_attribute_string('trace')", attributes).unwrap();
        assert_eq!(a.finish().unwrap().line(), "abc");
        let statement = a.prepare("SELECT ?, mysql_query_attribute_string('trace')");
        let execute = Execute { attributes, ..Execute::with(&[Param::Long(5)]) };
        assert_eq!(a.try_execute(&statement, &execute).unwrap()[0].line(), "5|abc");
    });
}

#[test]
fn mariadb_executes_in_bulk_and_remembers_the_types() {
    const BULK_EXECUTE: u8 = 0xFA;
    const SENDS_TYPES: u8 = 128;
    const LONG: u8 = 3;
    if !Server::is_mariadb() {
        return;
    }
    each_way(|case| {
        let mut a = case.connect(&case.login.with_bulk_operations());
        let statement = a.prepare("INSERT INTO t (v) VALUES (?)");
        // Each value follows an indicator: 0 for a value, 1 for NULL.
        let rows = [0, 7, 0, 0, 0, 1, 0, 9, 0, 0, 0];
        for (head, first_id) in [(&[SENDS_TYPES, 0, LONG, 0][..], 4), (&[0, 0], 7)] {
            a.ping();
            let payload = [&[BULK_EXECUTE][..], &statement.id.to_le_bytes(), head, &rows].concat();
            a.packets.write_raw(&frame(0, &payload)).unwrap();
            a.packets.sequence = 1;
            let end = a.read_answers(Protocol::Prepared).unwrap().remove(0).end;
            assert_eq!((end.affected_rows, end.insert_id), (3, first_id));
        }
        assert_eq!(a.lines("SELECT v FROM t WHERE id > 3 ORDER BY id"), ["7", "NULL", "9"].repeat(2));
    });
}
