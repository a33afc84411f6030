//! Operators, and the functions that have a syntax of their own.

use datafusion::logical_expr::{Expr, Operator};
use sqlparser::ast::{self, BinaryOperator, DataType, ExactNumberInfo, TrimWhereField, UnaryOperator};

use super::Binder;
use crate::sql::functions::arithmetic::{Arithmetic, bitwise};
use crate::sql::functions::compare::{choose, compare, is_in};
use crate::sql::functions::dates::Unit;
use crate::sql::functions::{call, json, patterns};
use crate::sql::lexed::Literal;
use crate::sql::values::{Collation, Constant, Datum, Function, Term, Type, decimal};
use crate::{Error, Fault, limits};

/// The operands of a run of one operator, however long that is.
pub(super) fn chain<'q>(expr: &'q ast::Expr, operator: &BinaryOperator) -> Vec<&'q ast::Expr> {
    let (mut pending, mut operands) = (vec![expr], Vec::new());
    while let Some(next) = pending.pop() {
        match next {
            ast::Expr::BinaryOp { left, op, right } if op == operator => pending.extend([&**right, left]),
            ast::Expr::Nested(inner) => pending.push(inner),
            operand => operands.push(operand),
        }
    }
    operands
}

fn negated(truth: Term, is_negated: bool) -> Result<Term, Error> {
    if is_negated { truth.not() } else { Ok(truth) }
}

impl Binder<'_> {
    pub(super) fn value(&mut self, expr: &ast::Expr) -> Result<Term, Error> {
        self.depth += 1;
        limits::check("the depth of an expression", self.depth, limits::EXPRESSION_DEPTH)?;
        let before = self.nodes;
        let term = self.read(expr)?;
        (self.depth, self.nodes) = (self.depth - 1, self.nodes.max(before + term.nodes()));
        limits::check("the size of a query's expressions", self.nodes, 2 * limits::EXPRESSION_NODES)
            .map(|()| term)
    }

    pub(super) fn condition(&mut self, expr: &ast::Expr) -> Result<Term, Error> {
        self.value(expr)?.to(Type::Bool)
    }

    pub(super) fn values<'q>(
        &mut self,
        exprs: impl IntoIterator<Item = &'q ast::Expr>,
    ) -> Result<Vec<Term>, Error> {
        exprs.into_iter().map(|expr| self.value(expr)).collect()
    }

    fn call<'q>(
        &mut self,
        name: &str,
        arguments: impl IntoIterator<Item = &'q Box<ast::Expr>>,
    ) -> Result<Term, Error> {
        call(name, self.values(arguments.into_iter().map(|argument| &**argument))?, self.zone)
    }

    fn read(&mut self, expr: &ast::Expr) -> Result<Term, Error> {
        use ast::Expr as E;
        let zone = self.zone;
        match expr {
            E::Identifier(name)
                if name.quote_style.is_none() && super::call::is_bare_function(&name.value) =>
            {
                self.scalar(&name.value.to_lowercase(), &[])
            }
            E::Identifier(name) => self.column(std::slice::from_ref(name)),
            E::CompoundIdentifier(parts) => self.column(parts),
            E::Value(value) => self.literal(value),
            E::TypedString(typed) => {
                self.literal(&typed.value).and_then(|text| self.cast(text, &typed.data_type))
            }
            E::Nested(inner) => self.value(inner),
            E::BinaryOp { op: op @ (BinaryOperator::And | BinaryOperator::Or), .. } => {
                let truths = chain(expr, op)
                    .into_iter()
                    .map(|operand| self.condition(operand))
                    .collect::<Result<_, _>>()?;
                Term::joined(truths, if *op == BinaryOperator::And { Operator::And } else { Operator::Or })
            }
            E::BinaryOp { left, op, right } => self.binary(left, op, right),
            E::UnaryOp { op, expr } => match (op, self.value(expr)?) {
                (UnaryOperator::Not | UnaryOperator::BangNot, truth) => truth.not(),
                (UnaryOperator::Plus, number) => Ok(number),
                (UnaryOperator::Minus, number) => Arithmetic::Subtract.of(Term::int(0), number),
                (UnaryOperator::BitwiseNot, number) => bitwise("~", [number, Term::int(0)], |bits, _| !bits),
                _ => Err(Error::unsupported(op)),
            },
            E::IsNull(inner) | E::IsUnknown(inner) => self.value(inner)?.nullness(),
            E::IsNotNull(inner) | E::IsNotUnknown(inner) => {
                self.value(inner)?.wrapped(Type::Bool, Expr::IsNotNull)
            }
            E::IsTrue(inner) => self.condition(inner)?.wrapped(Type::Bool, Expr::IsTrue),
            E::IsNotTrue(inner) => self.condition(inner)?.wrapped(Type::Bool, Expr::IsNotTrue),
            E::IsFalse(inner) => self.condition(inner)?.wrapped(Type::Bool, Expr::IsFalse),
            E::IsNotFalse(inner) => self.condition(inner)?.wrapped(Type::Bool, Expr::IsNotFalse),
            E::Between { expr, negated: is_negated, low, high } => {
                let value = self.value(expr)?;
                let from = compare(value.clone(), Operator::GtEq, self.value(low)?, zone)?;
                negated(
                    from.test(Operator::And, compare(value, Operator::LtEq, self.value(high)?, zone)?)?,
                    *is_negated,
                )
            }
            E::In { expr, target: ast::InTarget::List(list), negated: is_negated, .. } => {
                negated(is_in(self.value(expr)?, self.values(list)?, zone)?, *is_negated)
            }
            E::In { expr, target: ast::InTarget::Subquery(subquery), negated: is_negated, .. } => {
                negated(self.is_in_subquery(expr, subquery)?, *is_negated)
            }
            E::Exists { subquery, negated: is_negated } => negated(self.exists(subquery)?, *is_negated),
            E::Subquery(query) => self.scalar_subquery(query),
            E::Like { negated: is_negated, any: false, expr, pattern, escape_char } => {
                let escape = match escape_char
                    .as_ref()
                    .map(|escape| self.value(escape))
                    .transpose()?
                    .as_ref()
                    .map(Term::constant)
                {
                    None => Some('\\'),
                    Some(Some(Datum::Text(escape))) if escape.chars().count() <= 1 => escape.chars().next(),
                    _ => return Err(Fault::WrongArgument.with("Incorrect arguments to ESCAPE")),
                };
                negated(patterns::like(self.value(expr)?, self.value(pattern)?, escape, zone)?, *is_negated)
            }
            E::RLike { negated: is_negated, expr, pattern, .. } => {
                negated(self.call("regexp_like", [expr, pattern])?, *is_negated)
            }
            E::Case { operand, conditions, else_result, .. } => {
                let (operand, mut cases) =
                    (operand.as_ref().map(|operand| self.value(operand)).transpose()?, Vec::new());
                for ast::CaseWhen { condition, result } in conditions {
                    let when = self.value(condition)?;
                    self.nodes += operand.as_ref().map_or(0, Term::nodes);
                    let when = operand
                        .clone()
                        .map_or(Ok(when.clone()), |operand| compare(operand, Operator::Eq, when, zone))?;
                    cases.push((when, self.value(result)?));
                }
                choose(
                    cases,
                    else_result.as_ref().map_or(Ok(Term::null()), |result| self.value(result))?,
                    zone,
                )
            }
            E::Cast { expr, data_type, .. } | E::Convert { expr, data_type: Some(data_type), .. } => {
                self.value(expr).and_then(|value| self.cast(value, data_type))
            }
            E::Convert { expr, charset: Some(charset), .. }
                if charset.to_string().to_lowercase().starts_with("utf8") =>
            {
                self.value(expr)?.to(Type::TEXT)
            }
            E::Collate { expr, collation } => {
                self.value(expr)?.to(Type::Text(match &*collation.to_string().to_lowercase() {
                    "utf8mb4_general_ci" => Collation::Folded,
                    "utf8mb4_bin" => Collation::Padded,
                    "utf8mb4_nopad_bin" | "utf8mb4_0900_bin" | "binary" => Collation::Exact,
                    other => {
                        return Err(Error::unsupported(format!(
                            "the collation {other}; there are utf8mb4_general_ci and utf8mb4_bin"
                        )));
                    }
                }))
            }
            E::Extract { field, expr, .. } => self.call(&field.to_string().to_lowercase(), [expr]),
            E::Floor { expr, .. } => self.call("floor", [expr]),
            E::Ceil { expr, .. } => self.call("ceil", [expr]),
            E::Position { expr, r#in } => self.call("locate", [expr, r#in]),
            E::Substring { expr, substring_from, substring_for, .. } => {
                self.call("substring", [expr].into_iter().chain(substring_from).chain(substring_for))
            }
            E::Trim { trim_where, trim_what, expr, trim_characters: None } => {
                let name = match trim_where {
                    Some(TrimWhereField::Leading) => "ltrim",
                    Some(TrimWhereField::Trailing) => "rtrim",
                    _ => "trim",
                };
                self.call(name, [expr].into_iter().chain(trim_what))
            }
            E::Function(function) => self.function(function),
            E::MatchAgainst { .. } => Err(Error::unsupported("MATCH ... AGAINST; use search('field:word')")),
            E::Tuple(_) => Err(Error::unsupported("comparing rows; compare their columns one by one")),
            E::AnyOp { .. } | E::AllOp { .. } => Err(Error::unsupported("ANY and ALL; use IN, MIN or MAX")),
            E::Interval(_) => Err(Error::unsupported("an INTERVAL that is not added to a time")),
            _ => Err(Error::unsupported("an expression of this kind")),
        }
    }

    fn literal(&mut self, value: &ast::ValueWithSpan) -> Result<Term, Error> {
        match (&value.value, self.lexed.literal(value.span)) {
            (ast::Value::Null, _) => Ok(Term::null()),
            (ast::Value::Boolean(truth), _) => Ok(Constant(Type::Bool, (*truth).into()).into()),
            (_, Some(Literal::Fixed(constant))) => Ok(constant.clone().into()),
            (_, Some(Literal::Slot(slot))) => Ok(self.slot(*slot)),
            _ => Err(Error::unsupported(format!("the value {value}"))),
        }
    }

    /// `count` is an INTERVAL, or else a number of days.
    pub(super) fn shift(
        &mut self,
        moment: &ast::Expr,
        count: &ast::Expr,
        is_subtracted: bool,
    ) -> Result<Term, Error> {
        let (count, unit) = match count {
            ast::Expr::Interval(ast::Interval {
                value, leading_field: Some(unit), last_field: None, ..
            }) => (&**value, unit.to_string()),
            days => (days, "day".to_owned()),
        };
        Unit::named(&unit)?.add(self.value(moment)?, self.value(count)?, is_subtracted, self.zone)
    }

    fn binary(
        &mut self,
        left: &ast::Expr,
        operator: &BinaryOperator,
        right: &ast::Expr,
    ) -> Result<Term, Error> {
        use BinaryOperator::*;
        match (left, operator, right) {
            (moment, Plus | Minus, count @ ast::Expr::Interval(_))
            | (count @ ast::Expr::Interval(_), Plus, moment) => {
                return self.shift(moment, count, *operator == Minus);
            }
            _ => {}
        }
        let (left, right, zone) = (self.value(left)?, self.value(right)?, self.zone);
        match operator {
            Plus => Arithmetic::Add.of(left, right),
            Minus => Arithmetic::Subtract.of(left, right),
            Multiply => Arithmetic::Multiply.of(left, right),
            Divide => Arithmetic::Divide.of(left, right),
            MyIntegerDivide => Arithmetic::Div.of(left, right),
            Modulo => Arithmetic::Modulo.of(left, right),
            Eq => compare(left, Operator::Eq, right, zone),
            NotEq => compare(left, Operator::NotEq, right, zone),
            Lt => compare(left, Operator::Lt, right, zone),
            LtEq => compare(left, Operator::LtEq, right, zone),
            Gt => compare(left, Operator::Gt, right, zone),
            GtEq => compare(left, Operator::GtEq, right, zone),
            Spaceship => compare(left, Operator::IsNotDistinctFrom, right, zone),
            Xor => left.to(Type::Bool)?.test(Operator::NotEq, right.to(Type::Bool)?),
            BitwiseAnd => bitwise("&", [left, right], |a, b| a & b),
            BitwiseOr => bitwise("|", [left, right], |a, b| a | b),
            BitwiseXor => bitwise("^", [left, right], |a, b| a ^ b),
            PGBitwiseShiftLeft => bitwise("<<", [left, right], |a, b| a.unbounded_shl(b.min(64) as u32)),
            PGBitwiseShiftRight => bitwise(">>", [left, right], |a, b| a.unbounded_shr(b.min(64) as u32)),
            StringConcat => call("concat", vec![left, right], zone),
            Arrow => call("json_extract", vec![left, right], zone),
            LongArrow => json::unquoted(call("json_extract", vec![left, right], zone)?),
            _ => Err(Error::unsupported(format!("the operator {operator}"))),
        }
    }

    fn cast(&mut self, value: Term, to: &DataType) -> Result<Term, Error> {
        let fraction = |places: &Option<u64>| Some(places.unwrap_or(0).min(6) as u8);
        let ty = match to {
            DataType::Signed
            | DataType::SignedInteger
            | DataType::Int(_)
            | DataType::Integer(_)
            | DataType::BigInt(_) => Type::Int,
            DataType::Unsigned | DataType::UnsignedInteger => {
                return bitwise("unsigned", [value, Term::int(0)], |bits, _| bits);
            }
            DataType::Double(_) => Type::Double,
            DataType::Decimal(size) | DataType::Dec(size) => {
                let (digits, places) = match *size {
                    ExactNumberInfo::None => (10, 0),
                    ExactNumberInfo::Precision(digits) => (digits, 0),
                    ExactNumberInfo::PrecisionAndScale(digits, places) => (digits, places.unsigned_abs()),
                };
                limits::check("the number of a DECIMAL's places", places as usize, decimal::PLACES.into())?;
                let (ty, most) = (
                    Type::decimal(places as u8),
                    decimal::unit(digits.min(decimal::DIGITS.into()) as u8) - 1,
                );
                let clamp = Function::new(format!("clamp {most}"), ty, move |a| {
                    Ok(Datum::Decimal(a[0].digits().clamp(-most, most)))
                });
                return Term::call(clamp, vec![value.to(ty)?]);
            }
            DataType::Char(Some(ast::CharacterLength::IntegerLength { length, .. })) => {
                return call("left", vec![value.to(Type::TEXT)?, Term::int(*length as i64)], self.zone);
            }
            DataType::Char(None) => Type::TEXT,
            DataType::Binary(None) => Type::Text(Collation::Exact),
            DataType::Date => Type::Date,
            DataType::Datetime(places) => Type::DateTime(fraction(places)),
            DataType::Timestamp(None, _) => Type::MOMENT,
            DataType::Time(places, _) => Type::Time(fraction(places)),
            _ => return Err(Error::unsupported(format!("a cast to {to}"))),
        };
        value.into_any(ty, self.zone)
    }
}
