//! Payloads that span packets, commands that share a segment, and the file transfer of LOAD DATA LOCAL.

use fairgate_tests::wire::{Capability, Command, Execute, MAX_PAYLOAD, Param, frame};
use fairgate_tests::{Protocol, Scratch};

use super::case::{each_way, each_way_and_protocol};

/// The second and the fourth end with an empty packet.
const PAYLOAD_SIZES: [usize; 4] = [MAX_PAYLOAD - 1, MAX_PAYLOAD, MAX_PAYLOAD + 1, 2 * MAX_PAYLOAD];

/// Its length divides no packet size, so a shifted byte shows.
const PATTERN: &str = "abcdefghijklmnopqrstuvw";

fn pattern(length: usize) -> Vec<u8> {
    let mut bytes = PATTERN.as_bytes().repeat(length.div_ceil(PATTERN.len()));
    bytes.truncate(length);
    bytes
}

fn crc32(bytes: &[u8]) -> String {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum().to_string()
}

#[test]
fn queries_around_the_packet_size_arrive_intact() {
    each_way(|case| {
        let mut a = case.client();
        for size in PAYLOAD_SIZES {
            let (before, after) = (&b"SELECT CRC32('"[..], &b"') c"[..]);
            let value = pattern(size - 1 - before.len() - after.len());
            assert_eq!(a.line([before, &value, after].concat()), crc32(&value), "{size} bytes");
        }
    });
}

#[test]
fn executions_around_the_packet_size_arrive_intact() {
    each_way(|case| {
        let mut a = case.client();
        let statement = a.prepare("SELECT CRC32(?)");
        for size in PAYLOAD_SIZES {
            let nearly = pattern(size - 100);
            let body = a.execute_body(&statement, &Execute::with(&[Param::VarString(&nearly)]));
            let value = pattern(size - 1 - (body.len() - nearly.len()));
            assert_eq!(
                a.execute(&statement, &[Param::VarString(&value)]).line(),
                crc32(&value),
                "{size} bytes"
            );
        }
    });
}

#[test]
fn rows_around_the_packet_size_arrive_intact() {
    each_way_and_protocol(|case| {
        let mut a = case.client();
        let row_header = if a.protocol == Protocol::Prepared { 2 } else { 0 };
        let length_prefix = |size| if size > MAX_PAYLOAD + 1 { 9 } else { 4 };
        let lengths = PAYLOAD_SIZES.map(|size| size - row_header - length_prefix(size));
        // The last row's length prefix starts with 0xFE, as the end of a result does.
        for length in lengths.into_iter().chain([1 << 24]) {
            let repeats = length.div_ceil(PATTERN.len());
            let answer = a.run(format!("SELECT LEFT(REPEAT(_binary'{PATTERN}', {repeats}), {length}) v"));
            assert!(answer.rows == [[Some(pattern(length))]], "the value of {length} bytes differs");
        }
        assert_eq!(a.line("SELECT 1"), "1");
    });
}

#[test]
fn commands_in_one_segment_are_answered_in_order() {
    each_way(|case| {
        let mut a = case.client();
        let commands = [
            "SET autocommit=1, sql_mode=CONCAT(@@sql_mode,',NO_ZERO_DATE')",
            "SELECT @@sql_mode",
            "SELECT 2",
        ];
        let frames = commands.map(|sql| frame(0, &[&[Command::COM_QUERY as u8], sql.as_bytes()].concat()));
        a.packets.write_raw(&frames.concat()).unwrap();
        let [set, mode, two] = commands.map(|_| {
            a.packets.sequence = 1;
            a.finish().unwrap()
        });
        assert!(set.columns.is_empty());
        assert!(mode.line().contains("NO_ZERO_DATE"));
        assert_eq!(two.line(), "2");
    });
}

#[test]
fn load_data_local_takes_the_file_from_the_client() {
    let content: String = (1..=100_000).map(|n| format!("{n}\n")).collect();
    // The gateway can read a file of the name given, but that is not the file that the client sends.
    let scratch = Scratch::create();
    let decoy = scratch.write("rows.txt", "-1\n").display().to_string();
    each_way(|case| {
        let mut a = case.connect(&case.login.with(Capability::CLIENT_LOCAL_FILES));
        assert_eq!(a.load_local("rows.txt", &content, 1 << 20), 100_000);
        assert_eq!(a.load_local(&decoy, "", 1), 0);
        // More than 256 packets, so the sequence number wraps.
        assert_eq!(a.load_local(&decoy, &content, 1_000), 100_000);
        assert_eq!(a.line("SELECT v FROM t WHERE id=1"), "10");
        assert_eq!(case.root().line("SELECT COUNT(*), SUM(v) FROM t WHERE id>3"), "200000|10000100000");
    });
}
