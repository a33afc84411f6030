//! sqlparser's MySQL dialect with a bound on its work.
//!
//! The parser backtracks, so a short statement of nested CASEs or parentheses with an error at its heart takes
//! exponential time. Its only hook for stopping that is a dialect that counts the expressions begun.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::Expr;
use sqlparser::dialect::{Dialect, MySqlDialect};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

const MYSQL: MySqlDialect = MySqlDialect {};

#[derive(Debug)]
pub(super) struct BoundedMySql {
    pub expressions_left: Cell<usize>,
}

macro_rules! as_mysql {
    ($($feature:ident)+) => {
        $(fn $feature(&self) -> bool {
            MYSQL.$feature()
        })+
    };
}

impl Dialect for BoundedMySql {
    fn parse_prefix(&self, _: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let Some(left) = self.expressions_left.get().checked_sub(1) else {
            // The one error that the parser does not answer by trying another way.
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.expressions_left.set(left);
        None
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        // In MySQL these are part of the column; sqlparser would read `a->'$.b' = 1` as `a->('$.b' = 1)`.
        matches!(parser.peek_token_ref().token, Token::Arrow | Token::LongArrow).then_some(Ok(u8::MAX))
    }

    fn dialect(&self) -> TypeId {
        MYSQL.dialect()
    }

    fn is_identifier_start(&self, ch: char) -> bool {
        MYSQL.is_identifier_start(ch)
    }

    fn is_identifier_part(&self, ch: char) -> bool {
        MYSQL.is_identifier_part(ch)
    }

    fn is_delimited_identifier_start(&self, ch: char) -> bool {
        MYSQL.is_delimited_identifier_start(ch)
    }

    fn is_table_factor_alias(&self, explicit: bool, keyword: &Keyword, parser: &mut Parser) -> bool {
        MYSQL.is_table_factor_alias(explicit, keyword, parser)
    }

    as_mysql! {
        supports_string_literal_backslash_escape supports_string_literal_concatenation
        ignores_wildcard_escapes supports_numeric_prefix supports_bitwise_shift_operators
        supports_multiline_comment_hints require_interval_qualifier supports_limit_comma
        supports_create_table_select supports_insert_set supports_user_host_grantee supports_table_hints
        requires_single_line_comment_whitespace supports_match_against supports_select_modifiers
        supports_set_names supports_comma_separated_set_assignments supports_update_order_by
        supports_data_type_signed_suffix supports_cross_join_constraint
        supports_double_ampersand_operator supports_binary_kw_as_cast supports_comment_optimizer_hint
        supports_constraint_keyword_without_name supports_key_column_option
    }
}
