//! SQL and parameters are bytes, whose meaning depends on the session's character set and sql_mode.

use fairgate_tests::wire::{End, Param, Status};

use super::case::each_way;

#[test]
fn a_backslash_byte_inside_a_gbk_character_escapes_nothing() {
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        a.run("SET NAMES gbk");
        assert_eq!(a.line(b"SELECT HEX('\x95\x5C') h, @g:=1"), "955C|1");
        assert_eq!(b.line("SELECT @g"), "NULL");
        assert_eq!(a.line("SELECT @g"), "1");
    });
}

#[test]
fn no_backslash_escapes_changes_the_status_and_the_strings_of_one_client() {
    let flagged = |end: End| end.status.contains(Status::SERVER_STATUS_NO_BACKSLASH_ESCAPES);
    each_way(|case| {
        let (mut a, mut b) = case.pair();
        assert!(flagged(a.run("SET sql_mode='NO_BACKSLASH_ESCAPES'").end));
        assert_eq!((flagged(b.ping()), flagged(a.ping())), (false, true));
        assert_eq!((flagged(b.run("DO 1").end), flagged(a.run("DO 1").end)), (false, true));
        assert_eq!(b.line(r"SELECT LENGTH('\n')"), "1");
        assert_eq!(a.line(r"SELECT 'a\', LENGTH('\n')"), r"a\|2");
    });
}

#[test]
fn bytes_that_are_not_utf8_pass_unchanged() {
    const BYTES: &[u8] = b"\xFF\x00\xC3\x28";
    each_way(|case| {
        case.root().run("CREATE TABLE blobs (b BLOB)");
        let mut a = case.client();
        assert_eq!(a.line([b"SELECT HEX(_binary'", BYTES, b"') h"].concat()), "FF00C328");
        let insert = a.prepare("INSERT INTO blobs VALUES (?)");
        a.execute(&insert, &[Param::VarString(BYTES)]);
        assert_eq!(a.run("SELECT b FROM blobs").rows, [[Some(BYTES.to_vec())]]);
    });
}
