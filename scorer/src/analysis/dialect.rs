//! sqlparser's MySQL dialect with MySQL's precedence of operators, and a bound on its work.
//!
//! The parser backtracks, so a short statement of nested CASEs or parentheses with an error at its heart takes
//! exponential time. Its only hook for stopping that is a dialect that counts the expressions begun.

use std::any::TypeId;
use std::cell::Cell;

use sqlparser::ast::{BinaryOperator, CastKind, DataType, Expr, UnaryOperator};
use sqlparser::dialect::{Dialect, MySqlDialect, Precedence};
use sqlparser::keywords::Keyword;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token;

const MYSQL: MySqlDialect = MySqlDialect {};
/// On the scale of [`Dialect::prec_value`].
const SHIFT: u8 = 25;
const PREFIX: u8 = 46;
const MAX_DIVISIONS: usize = 256;

#[derive(Debug)]
pub(super) struct BoundedMySql {
    expressions_left: Cell<usize>,
    /// Each DIV or MOD copies all that stands before it.
    divisions_left: Cell<usize>,
}

impl BoundedMySql {
    pub fn for_tokens(count: usize) -> Self {
        Self { expressions_left: (4 * count).into(), divisions_left: MAX_DIVISIONS.into() }
    }
}

fn is_word(token: &Token, keyword: Keyword) -> bool {
    matches!(token, Token::Word(word) if word.keyword == keyword)
}

macro_rules! as_mysql {
    ($($feature:ident)+) => {
        $(fn $feature(&self) -> bool {
            MYSQL.$feature()
        })+
    };
}

impl Dialect for BoundedMySql {
    fn parse_prefix(&self, parser: &mut Parser) -> Option<Result<Expr, ParserError>> {
        let Some(left) = self.expressions_left.get().checked_sub(1) else {
            // The one error that the parser does not answer by trying another way.
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.expressions_left.set(left);
        // sqlparser would apply BINARY to all that follows.
        let is_cast = is_word(&parser.peek_token_ref().token, Keyword::BINARY);
        (is_cast || parser.peek_token_ref().token == Token::ExclamationMark).then(|| {
            parser.advance_token();
            let expr = parser.parse_subexpr(PREFIX)?.into();
            Ok(match is_cast {
                true => {
                    Expr::Cast { kind: CastKind::Cast, expr, data_type: DataType::Binary(None), format: None }
                }
                false => Expr::UnaryOp { op: UnaryOperator::Not, expr },
            })
        })
    }

    /// MySQL's own dialect would read `t DIV 300 * 300` as `t DIV (300 * 300)`.
    fn parse_infix(
        &self,
        parser: &mut Parser,
        left: &Expr,
        precedence: u8,
    ) -> Option<Result<Expr, ParserError>> {
        let op = match parser.parse_one_of_keywords(&[Keyword::DIV, Keyword::MOD])? {
            Keyword::DIV => BinaryOperator::MyIntegerDivide,
            _ => BinaryOperator::Modulo,
        };
        let Some(left_over) = self.divisions_left.get().checked_sub(1) else {
            return Some(Err(ParserError::RecursionLimitExceeded));
        };
        self.divisions_left.set(left_over);
        Some(parser.parse_subexpr(precedence).map(|right| Expr::BinaryOp {
            left: left.clone().into(),
            op,
            right: right.into(),
        }))
    }

    fn get_next_precedence(&self, parser: &Parser) -> Option<Result<u8, ParserError>> {
        match &parser.peek_token_ref().token {
            // In MySQL these are part of the column; sqlparser would read `a->'$.b' = 1` as `a->('$.b' = 1)`.
            Token::Arrow | Token::LongArrow => Some(Ok(u8::MAX)),
            Token::ShiftLeft | Token::ShiftRight => Some(Ok(SHIFT)),
            token => is_word(token, Keyword::MOD).then(|| Ok(self.prec_value(Precedence::MulDivModOp))),
        }
    }

    fn prec_value(&self, precedence: Precedence) -> u8 {
        match precedence {
            Precedence::Caret => PREFIX - 1,
            Precedence::Pipe => 22,
            Precedence::Between | Precedence::Like => 21,
            Precedence::Is => MYSQL.prec_value(Precedence::Eq),
            Precedence::Xor => MYSQL.prec_value(Precedence::Or) + 1,
            other => MYSQL.prec_value(other),
        }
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
