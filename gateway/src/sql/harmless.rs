//! Whether the server can explain or run a query without any effect.
//!
//! To plan a query, the server evaluates its constant expressions: stored and loadable functions, sequences,
//! SLEEP, locks and files included. So a query may call only the built-in functions that are listed here.

use fairgate_scorer::{Lexer, Syntax, Token, TokenKind};

/// The keywords, types and functions that may stand before a parenthesis.
const MAY_OPEN: &str = "\
    against all and any as between binary by case char decimal distinct div double else escape except exists float \
    from having in index intersect interval join json key lateral like match mod not on or over partition regexp \
    rlike row select some sql_calc_found_rows sql_no_cache straight_join then union using values when where xor \
    avg bit_and bit_or bit_xor count group_concat json_arrayagg json_objectagg max min std stddev stddev_pop \
    stddev_samp sum var_pop var_samp variance any_value grouping \
    cume_dist dense_rank first_value lag last_value lead nth_value ntile percent_rank rank row_number \
    cast coalesce convert greatest if ifnull isnull least nullif \
    abs acos asin atan atan2 bit_count ceil ceiling conv cos crc32 degrees exp floor ln log log10 log2 pi pow power \
    radians rand round sign sin sqrt tan truncate \
    ascii bin char_length character_length concat concat_ws elt field find_in_set format from_base64 hex insert \
    instr lcase left length locate lower lpad ltrim md5 mid octet_length ord position quote regexp_instr \
    regexp_like regexp_replace regexp_substr replace reverse right rpad rtrim sha sha1 sha2 soundex strcmp substr \
    substring substring_index to_base64 trim ucase unhex upper \
    adddate addtime convert_tz curdate current_date current_time current_timestamp curtime date date_add \
    date_format date_sub datediff datetime day dayname dayofmonth dayofweek dayofyear extract from_days \
    from_unixtime hour last_day makedate maketime minute month monthname now quarter sec_to_time second \
    str_to_date subdate subtime sysdate time time_format time_to_sec timediff timestamp timestampadd timestampdiff \
    to_days to_seconds unix_timestamp utc_date utc_time utc_timestamp week weekday weekofyear year yearweek \
    json_array json_contains json_contains_path json_extract json_insert json_keys json_length json_object \
    json_overlaps json_quote json_remove json_replace json_search json_set json_type json_unquote json_valid \
    json_value bin_to_uuid uuid uuid_to_bin inet_aton inet_ntoa inet6_aton inet6_ntoa database \
    point mbrcontains st_astext st_contains st_distance st_distance_sphere st_geomfromtext st_intersects \
    st_within st_x st_y";

/// Takes a query, or an EXPLAIN of one. The caller checks the views that it names, and that no stored function has
/// the name of a built-in one.
pub fn is_harmless(sql: &[u8], syntax: Syntax) -> bool {
    let mut lexer = Lexer::new(sql, syntax);
    if lexer.eat("EXPLAIN") && !(lexer.eat("FORMAT") && lexer.eat_symbol(b'=') && lexer.eat("JSON")) {
        return false;
    }
    let is_query = |first: Token| first.is_symbol(b'(') || first.is_any(sql, &["SELECT", "WITH", "TABLE"]);
    let Some(mut previous) = lexer.next().filter(|first| is_query(*first)) else { return false };
    let (mut is_qualified, is_utf8) = (false, str::from_utf8(sql).is_ok());
    for token in lexer {
        let is_safe = match token.kind {
            // Such text is sent as latin1, which has a second space that the lexer does not know.
            kind if !is_utf8 && kind != TokenKind::String && !token.text(sql).is_ascii() => false,
            // The value of a variable or a parameter is not in the log.
            TokenKind::UserVariable | TokenKind::Assign | TokenKind::Placeholder => false,
            TokenKind::Symbol(b';' | b'{') => false,
            TokenKind::Symbol(b'(') => match previous.kind {
                TokenKind::Symbol(_) => true,
                TokenKind::Word => !is_qualified && MAY_OPEN.split(' ').any(|word| previous.is(sql, word)),
                _ => false,
            },
            _ => !(token.is(sql, "INTO") || token.is(sql, "FOR") && previous.is(sql, "VALUE")),
        };
        // MySQL reads quotes inside an optimizer hint, and could end it elsewhere than the lexer did.
        if !is_safe || sql[previous.end..token.start].iter().any(|byte| b"'\"`".contains(byte)) {
            return false;
        }
        is_qualified = std::mem::replace(&mut previous, token).is_symbol(b'.');
    }
    true
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::TEST_SYNTAX;

    #[test]
    fn passes_plain_queries() {
        for sql in [
            "EXPLAIN FORMAT=JSON SELECT COUNT(*), 'sleep(1); x' FROM a.t USE INDEX (i) WHERE v IN (1, 2)",
            "WITH c AS (SELECT 1) SELECT /*+ NO_ICP(t) */ * FROM c WHERE NOT (lower(x) = (SELECT max(y) FROM u))",
        ] {
            assert!(is_harmless(sql.as_bytes(), TEST_SYNTAX), "{sql}");
        }
    }

    #[test]
    fn stops_whatever_could_run() {
        for sql in [
            "SELECT sleep (1)",
            "SELECT /*!50000 get_lock*/('a', 0)",
            "SELECT other.abs(1)",
            "SELECT `abs`(1)",
            "SELECT 1 FROM t WHERE id = f/**/()",
            "SELECT NEXT VALUE FOR s",
            "SELECT DEFAULT(id) FROM t",
            "SELECT @a := 1",
            "SELECT 1 INTO OUTFILE 'x'",
            "SELECT 1; SELECT 2",
            "SELECT /*+ BKA(`*/ 1",
            "EXPLAIN ANALYZE SELECT 1",
            "EXPLAIN FORMAT=JSON DELETE FROM t",
            "",
        ] {
            assert!(!is_harmless(sql.as_bytes(), TEST_SYNTAX), "{sql}");
        }
        assert!(!is_harmless(b"SELECT NEXT\xa0VALUE\xa0FOR s", TEST_SYNTAX));
    }
}
