//! A client that breaks the protocol gets an error or a closed connection, and nobody else notices.

use std::net::Shutdown;

use fairgate_tests::wire::{Command, Execute, Greeting, Packets, Param, frame};
use fairgate_tests::{Front, Login, Protocol};

const QUERY: u8 = Command::COM_QUERY as u8;

/// Runs `misbehave` with short time limits, beside a client of the same tenant that has a transaction open.
fn beside_a_bystander(misbehave: impl FnOnce(&Login)) {
    let front = Front::with(
        &["--connect-timeout=3", "--net-read-timeout=3", "--max-allowed-packet=1M"],
        "[mysql]\nlogin_timeout = '3s'\nstall_timeout = '3s'\nmax_packet = '1MiB'",
    );
    let login = front.create_tenant("shop", &["max_backend_connections=2"]);
    front.server.create_small_table("shop");
    let mut bystander = login.connect();
    bystander.run_all(&["BEGIN", "INSERT INTO t (v) VALUES (4)"]);
    misbehave(&login);
    // With the bystander on the other connection, this needs the one that the misbehaviour may have touched.
    assert_eq!(login.connect().number("SELECT COUNT(*) FROM t"), 3);
    bystander.run("COMMIT");
    assert_eq!(bystander.number("SELECT COUNT(*) FROM t"), 4);
    assert!(front.gateway.is_none_or(|gateway| !gateway.process().log().contains("panicked")));
}

fn greeted(login: &Login) -> (Packets, Greeting) {
    let mut packets = Packets::connect(login.address).unwrap();
    let greeting = Greeting::read(&mut packets).unwrap();
    (packets, greeting)
}

#[test]
fn a_login_cut_short_at_any_byte_is_rejected() {
    beside_a_bystander(|login| {
        // The fixed fields, the user's name and the first byte of the proof.
        for length in 0..32 + login.user.len() + 3 {
            let (mut packets, greeting) = greeted(login);
            packets.write(&login.response(&greeting)[..length]).unwrap();
            packets.socket().shutdown(Shutdown::Write).unwrap();
            let rest = packets.read_until_closed();
            assert_ne!(rest.get(4), Some(&0), "a login of {length} bytes was accepted");
        }
    });
}

#[test]
fn a_login_that_is_out_of_order_oversized_or_not_mysql_is_rejected() {
    beside_a_bystander(|login| {
        let assert_rejected = |what: &str, answer: &dyn Fn(&Greeting) -> Vec<u8>| {
            let (mut packets, greeting) = greeted(login);
            assert!(packets.write_raw(&answer(&greeting)).is_err() || packets.is_rejected(), "{what}");
        };
        assert_rejected("out of order", &|greeting| frame(7, &login.response(greeting)));
        assert_rejected("oversized", &|_| frame(1, &vec![0xFF; 2 << 20]));
        assert_rejected("a query", &|_| frame(0, b"\x03SELECT 1"));
        assert_rejected("HTTP", &|_| b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n".to_vec());
    });
}

#[test]
fn clients_that_never_finish_logging_in_are_closed() {
    beside_a_bystander(|login| {
        let stall = |sent: usize| {
            let (mut packets, greeting) = greeted(login);
            packets.write_raw(&frame(1, &login.response(&greeting))[..sent]).unwrap();
            packets
        };
        let mut stalled: Vec<_> = (0..50).map(stall).collect();
        assert_eq!(login.connect().number("SELECT COUNT(*) FROM t"), 3);
        for packets in &mut stalled {
            assert!(packets.is_rejected());
            packets.read_until_closed();
        }
    });
}

#[test]
fn a_command_cut_short_never_runs() {
    beside_a_bystander(|login| {
        let whole = frame(0, b"\x03DELETE FROM t WHERE id = 1 AND FALSE");
        // A plain server waits for the rest for hours.
        for hangs_up in [true, Front::is_direct()] {
            let mut packets = login.connect().packets;
            packets.write_raw(&whole[..whole.len() - " AND FALSE".len()]).unwrap();
            if hangs_up {
                packets.socket().shutdown(Shutdown::Write).unwrap();
            }
            assert!(packets.is_rejected());
        }
    });
}

#[test]
fn malformed_commands_are_rejected() {
    beside_a_bystander(|login| {
        let oversized = [&[QUERY][..], b"SELECT '", &vec![b'x'; 2 << 20], b"'"].concat();
        for (what, bytes) in [
            ("out of order", frame(5, b"\x03SELECT 1")),
            ("oversized", frame(0, &oversized)),
            ("empty", frame(0, b"")),
            ("an empty query", frame(0, &[QUERY])),
            ("an unknown command", frame(0, b"\x7F")),
            ("an execute without an id", frame(0, &[Command::COM_STMT_EXECUTE as u8, 1])),
            ("an execute of nothing prepared", frame(0, b"\x17\x63\0\0\0\0\x01\0\0\0")),
            ("a fetch without an id", frame(0, &[Command::COM_STMT_FETCH as u8])),
            ("an unknown option", frame(0, &[Command::COM_SET_OPTION as u8, 9, 0])),
        ] {
            let mut packets = login.connect().packets;
            assert!(packets.write_raw(&bytes).is_err() || packets.is_rejected(), "{what}");
        }
    });
}

#[test]
fn an_execution_cut_short_at_any_byte_gets_an_answer() {
    beside_a_bystander(|login| {
        let params = [Param::Long(1), Param::VarString(b"text")];
        for length in 0.. {
            let mut client = login.connect();
            let statement = client.prepare("SELECT v FROM t WHERE id = ? AND ? IS NOT NULL");
            let body = client.execute_body(&statement, &Execute::with(&params));
            client.send(Command::COM_STMT_EXECUTE, &body[..length]).unwrap();
            // Servers make do with some short values, so only the whole body has a known result.
            let outcome = client.read_answers(Protocol::Prepared);
            if length == body.len() {
                assert_eq!(outcome.unwrap()[0].line(), "10");
                break;
            }
        }
    });
}
