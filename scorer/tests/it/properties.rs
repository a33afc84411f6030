//! What must hold for any input. The seed is fixed, so a failure repeats.

use fairgate_scorer::{
    Analysis, Charset, Flavor, Lexer, Outcome, Scanner, Syntax, explain_statement, split_statements,
};
use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;

use crate::shop::Shop;

#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "SELECT ", "SELECT * FROM orders ", " FROM ", " WHERE ", "orders", " JOIN ", " ON ", "id", "note", " IN ", " OR ",
    " LIKE ", " LIMIT ", " ORDER BY ", " UNION ", "WITH ", " AS ", "INSERT ", " VALUES ", "UPDATE ", "DELETE ", " SET ",
    "ALTER TABLE ", " INTO ", "(", ")", ",", ";", ".", "=", "'", "\"", "`", "\\", "/*", "*/", "/*!", "/*M!", "/*+",
    "40101", "--", "#", "\n", " ", "@", "?", "1", "e", "0x", "x", "N", "%",
];

fn soup() -> impl Strategy<Value = Vec<u8>> {
    let fragment = prop_oneof![
        9 => select(FRAGMENTS).prop_map(|text| text.as_bytes().to_vec()),
        1 => any::<u8>().prop_map(|byte| vec![byte]),
    ];
    prop::collection::vec(fragment, 0..24).prop_map(|fragments| fragments.concat())
}

fn syntax() -> impl Strategy<Value = Syntax> {
    let flavors = select(&[Flavor::MariaDb, Flavor::MySql][..]);
    let charsets = select(&[Charset::Simple, Charset::Gbk, Charset::Big5, Charset::Sjis][..]);
    (flavors, charsets, any::<(bool, bool)>()).prop_map(
        |(flavor, charset, (backslash_escapes, ansi_quotes))| Syntax {
            flavor,
            version: 80_400,
            charset,
            backslash_escapes,
            ansi_quotes,
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 3_000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn tokens_and_parts_are_ordered_spans(sql in soup(), syntax in syntax()) {
        let mut end = 0;
        for token in Lexer::new(&sql, syntax) {
            prop_assert!(end <= token.start && token.start < token.end && token.end <= sql.len());
            prop_assert!(token.string(&sql, syntax).len() <= token.text(&sql).len());
            end = token.end;
        }
        let parts = split_statements(&sql, syntax);
        prop_assert!(parts.windows(2).all(|pair| pair[0].end < pair[1].start));
        prop_assert!(parts.into_iter().all(|part| Lexer::new(&sql[part], syntax).next().is_some()));
    }

    #[test]
    fn any_bytes_get_a_verdict_and_a_single_probe(sql in soup(), syntax in syntax()) {
        let verdict = Shop::new().judge(&sql, None, None);
        prop_assert_eq!(verdict.score < 60, matches!(verdict.outcome, Outcome::Refuse(_)));
        let probe = explain_statement(&sql, syntax).unwrap_or_default();
        prop_assert!(Lexer::new(&probe, syntax).all(|token| !token.is_symbol(b';')));
    }

    #[test]
    fn a_key_does_not_depend_on_earlier_statements(first in soup(), sql in soup(), syntax in syntax()) {
        let mut used = Scanner::new(1);
        used.key(&first.repeat(100), syntax);
        let sql = sql.repeat(100);
        prop_assert_eq!(used.key(&sql, syntax), Scanner::new(1).key(&sql, syntax));
    }

    #[test]
    fn string_values_reach_neither_key_nor_text(value in soup(), number in any::<u32>()) {
        let syntax = Syntax::default();
        let escaped = value.iter().flat_map(|&byte| if b"'\\".contains(&byte) { vec![b'\\', byte] } else { vec![byte] });
        let sql = [b"SELECT '".to_vec(), escaped.collect(), format!("' FROM t WHERE a = {number}").into()].concat();
        let mut scanner = Scanner::new(1);
        prop_assert_eq!(scanner.key(&sql, syntax), scanner.key(b"SELECT '' FROM t WHERE a = 0", syntax));
        prop_assert_eq!(Analysis::of(&sql, syntax).text, "SELECT ? FROM t WHERE a = ?");
        prop_assert_eq!(Lexer::new(&sql, syntax).nth(1).unwrap().string(&sql, syntax), value);
    }
}
