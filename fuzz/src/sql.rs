//! The SQL lexer, and all that reads its tokens.

use fairgate::sql::effects::Effects;
use fairgate_scorer::{
    Analysis, Charset, Flavor, Lexer, Scanner, Syntax, explain_statement, split_statements,
};

/// The first byte picks the syntax.
pub fn check(input: &[u8]) {
    let [choice, sql @ ..] = input else { return };
    let (flavor, version) =
        if choice & 1 == 0 { (Flavor::MariaDb, 101_100) } else { (Flavor::MySql, 80_400) };
    let charset =
        Charset::from_name(["utf8mb4", "gbk", "sjis", "gb18030", "big5"][usize::from(choice >> 3) % 5]);
    let syntax =
        Syntax { flavor, version, charset, backslash_escapes: choice & 2 == 0, ansi_quotes: choice & 4 != 0 };

    let mut end = 0;
    for token in Lexer::new(sql, syntax) {
        assert!(
            end <= token.start && token.start < token.end && token.end <= sql.len(),
            "tokens are in order"
        );
        end = token.end;
        let _ = (token.name(sql), token.string(sql, syntax));
    }
    let mut scanner = Scanner::new(1);
    let key = scanner.key(sql, syntax);
    assert_eq!(key, scanner.key(&[b" /* note */ ", sql].concat(), syntax), "a comment leaves the key alone");
    let parts = split_statements(sql, syntax);
    assert!(
        parts.windows(2).all(|pair| pair[0].end <= pair[1].start)
            && parts.iter().all(|part| part.end <= sql.len())
    );
    let _ = (Effects::of(sql, syntax), explain_statement(sql, syntax));
    assert!(Analysis::of(sql, syntax).text.len() <= 2048);
}
