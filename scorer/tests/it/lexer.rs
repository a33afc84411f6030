//! Where tokens, comments and statements end.

use fairgate_scorer::{Charset, Flavor, Lexer, Syntax, TokenKind, split_statements};

const MARIADB: Syntax = Syntax::new(Flavor::MariaDb, 101_119);
const MYSQL: Syntax = Syntax::new(Flavor::MySql, 80_400);

/// The tokens' texts, with a bar between them.
fn cut(sql: impl AsRef<[u8]>, syntax: Syntax) -> String {
    let sql = sql.as_ref();
    Lexer::new(sql, syntax)
        .map(|token| String::from_utf8_lossy(token.text(sql)))
        .collect::<Vec<_>>()
        .join("|")
}

#[test]
fn tokens() {
    for (sql, expected) in [
        ("1 1.5e-3 .5 1. 1e 1a 0x1F 0xZ 1.5a", "1|1.5e-3|.5|1.|1e|1a|0x1F|0xZ|1.5|a"),
        ("t.1e3 t.x'a'", "t|.|1e3|t|.|x|'a'"),
        (r#"'a''b' 'a\'b' "a" N'a' X'1F' `a``b\`"#, r#"'a''b'|'a\'b'|"a"|N'a'|X'1F'|`a``b\`"#),
        ("@a.b:=@`c d`+@'e'+@@session.`x`", "@a.b|:=|@`c d`|+|@'e'|+|@@session.`x`"),
        ("1--2 -- x\n3#y\n4/* ' */*/5--", "1|-|-|2|3|4|*|/|5"),
        ("a 'open", "a|'open"),
    ] {
        assert_eq!(cut(sql, MARIADB), expected);
    }
}

#[test]
fn version_comments_open_where_the_server_runs_them() {
    for (sql, mariadb, mysql) in [
        ("/*!40101 a */ b", "a|b", "a|b"),
        ("/*! a /* c */ b*/*", "a|b|*", "a|b|*"),
        ("/*!123*/", "123", "123"),
        ("/*!999999 a /* c */ b */ d", "d", "d"),
        ("/*!50700 a */ /*!80401 b */", "", "a"),
        ("/*M!100100 a */ /*M!50700 b */ /*M!110000 c */", "a|b", ""),
        ("/*!100100a*/", "a", "0a"),
    ] {
        assert_eq!((&*cut(sql, MARIADB), &*cut(sql, MYSQL)), (mariadb, mysql), "{sql}");
    }
}

#[test]
fn modes_and_character_sets_move_the_end_of_a_string() {
    let sql = b"'\x95\x5C', @g";
    assert_eq!(Lexer::new(sql, MARIADB).count(), 1);
    for name in ["gbk", "GB18030", "cp932", "sjis_bin"] {
        let syntax = Syntax { charset: Charset::from_name(name), ..MARIADB };
        let tokens: Vec<_> = Lexer::new(sql, syntax).collect();
        assert_eq!((tokens.len(), tokens[0].string(sql, syntax)), (3, b"\x95\x5C".to_vec()), "{name}");
    }
    assert_eq!(cut(r"'a\', b", Syntax { backslash_escapes: false, ..MARIADB }), r"'a\'|,|b");
    let first = Lexer::new(br#""a\" b"#, Syntax { ansi_quotes: true, ..MARIADB }).next().unwrap();
    assert_eq!((first.kind, first.end), (TokenKind::QuotedName, 4));
}

#[test]
fn values_are_decoded() {
    let sql = br"'a''\n\%\q' `a``b` @'c' @@session.`d`";
    let values: Vec<_> = Lexer::new(sql, MARIADB).map(|token| token.string(sql, MARIADB)).collect();
    assert_eq!(values, [&b"a'\n\\%q"[..], b"a`b", b"c", b"session.d"]);
}

#[test]
fn multi_statements_split_outside_programs() {
    for (sql, expected) in [
        (" ;SELECT ';' ; /* ; */ ; /*!40101 SET a=1 */;-- x", &["SELECT ';'", "/*!40101 SET a=1 */"][..]),
        (
            "BEGIN; BEGIN WORK; CREATE TABLE event (i INT); COMMIT",
            &["BEGIN", "BEGIN WORK", "CREATE TABLE event (i INT)", "COMMIT"],
        ),
        ("DO 1; BEGIN NOT ATOMIC DO 2; END; DO 3", &["DO 1", "BEGIN NOT ATOMIC DO 2; END; DO 3"]),
        ("l: LOOP LEAVE l; END LOOP", &["l: LOOP LEAVE l; END LOOP"]),
        (
            "CREATE DEFINER=`u`@`%` PROCEDURE p() BEGIN DO 1; END",
            &["CREATE DEFINER=`u`@`%` PROCEDURE p() BEGIN DO 1; END"],
        ),
    ] {
        let parts: Vec<_> =
            split_statements(sql.as_bytes(), MARIADB).into_iter().map(|part| &sql[part]).collect();
        assert_eq!(parts, expected);
    }
}
