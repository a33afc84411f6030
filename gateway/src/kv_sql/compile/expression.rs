//! Expressions: names are resolved, and operators and functions become a few [`Function`]s.

use std::cmp::Ordering::{Equal, Greater, Less};

use sqlparser::ast::{self, BinaryOperator as Operator, FunctionArg, FunctionArgExpr, UnaryOperator};

use super::{Compiler, Scope, forbid, parts};
use crate::error::{self, Refusal};
use crate::kv_sql::expr::{Expr, Extraction, Function};
use crate::kv_sql::program::Subquery;
use crate::kv_sql::table::Table;
use crate::kv_sql::unsupported;
use crate::kv_sql::value::{Arithmetic, Value};

/// Expressions are bound and evaluated recursively. Chains of AND and of OR are flat.
const MAX_DEPTH: usize = 32;
const MAX_NODES: usize = 16_384;
const MAX_SUBQUERIES: usize = 16;
const EXAMPLE: &str = "comparisons, IN, BETWEEN, LIKE, AND, OR, NOT, +, -, *, ->, ->>, JSON_EXTRACT, JSON_UNQUOTE, \
    JSON_VALUE, CONCAT, LENGTH, HEX, UNHEX, GREATEST, LEAST, IF, IFNULL and COALESCE; and COUNT, SUM, MIN, MAX or \
    SELECT kv.incr('views', 1) as a whole column";

/// The number in `?3`.
pub(super) fn slot_in(text: &str) -> Option<usize> {
    text.strip_prefix('?')?.parse().ok()
}

/// `None` unless they are a plain list of expressions.
pub(super) fn arguments(call: &ast::Function) -> Option<Vec<&ast::Expr>> {
    let ast::FunctionArguments::List(list) = &call.args else { return None };
    let is_plain = call.over.is_none() && call.filter.is_none() && call.within_group.is_empty();
    (is_plain && list.duplicate_treatment.is_none() && list.clauses.is_empty()).then_some(())?;
    let plain = |argument| match argument {
        &FunctionArg::Unnamed(FunctionArgExpr::Expr(ref expr)) => Some(expr),
        _ => None,
    };
    list.args.iter().map(plain).collect()
}

/// Whether sqlparser groups its operators otherwise than MySQL does.
fn is_misread(expr: &ast::Expr) -> bool {
    use Operator::{Arrow, LongArrow, Minus, Multiply, Plus};
    use ast::Expr::{Between, BinaryOp, Cast, In, IsNotNull, IsNull, Like};
    let is_test = |operand: &ast::Expr| match operand {
        BinaryOp { op, .. } => !matches!(op, Plus | Minus | Multiply | Arrow | LongArrow),
        operand => matches!(operand, Like { .. } | In { .. } | Between { .. } | IsNull(_) | IsNotNull(_)),
    };
    match expr {
        Like { expr, pattern, .. } => is_test(expr) || is_test(pattern),
        In { expr, .. } | Between { expr, .. } => is_test(expr),
        Cast { expr, .. } => is_test(expr) || matches!(**expr, BinaryOp { op: Plus | Minus | Multiply, .. }),
        BinaryOp { left, op, .. } => {
            matches!(**left, Between { .. }) && !matches!(op, Operator::And | Operator::Or)
        }
        _ => false,
    }
}

fn negated_if(is_negated: bool, expr: Expr) -> Expr {
    if is_negated { Expr::Apply(Function::Not, vec![expr]) } else { expr }
}

/// MySQL orders JSON by type and value, and MariaDB as text, so the statement has to say which it means.
pub(super) fn check_has_order(expr: &Expr) -> Result<(), Refusal> {
    let example = "v->>'$.name' to order texts, or v->>'$.age' + 0 to order numbers";
    super::forbid(
        &[(matches!(expr, Expr::Apply(Function::Json(Extraction::Json), _)), "ordering JSON")],
        example,
    )
}

fn apply(function: Function, mut parts: Vec<Expr>) -> Expr {
    // JSON compares with a string as the string that it holds.
    if matches!(function, Function::Compare(..) | Function::In | Function::Unquote) {
        for part in &mut parts {
            if let Expr::Apply(Function::Json(extraction @ Extraction::Json), _) = part {
                *extraction = Extraction::Text;
                if function == Function::Unquote {
                    return part.clone();
                }
            }
        }
    }
    Expr::Apply(function, parts)
}

impl Compiler<'_> {
    fn any_slot(&self, value: &ast::Value) -> Option<(usize, bool)> {
        let ast::Value::Placeholder(text) = value else { return None };
        slot_in(text).and_then(|slot| Some((slot, *self.is_list.get(slot)?)))
    }

    pub(super) fn slot(&self, expr: &ast::Expr) -> Option<usize> {
        let ast::Expr::Value(value) = expr else { return None };
        self.any_slot(&value.value).filter(|(_, is_list)| !is_list).map(|(slot, _)| slot)
    }

    pub(super) fn list_slot(&self, list: &[ast::Expr]) -> Option<usize> {
        let [ast::Expr::Value(value)] = list else { return None };
        self.any_slot(&value.value).filter(|(_, is_list)| *is_list).map(|(slot, _)| slot)
    }

    pub(super) fn column(&self, name: &[&str], scope: Scope<'_>) -> Result<(Table, usize), Refusal> {
        let column = match *name {
            [column] => Some(column),
            [table, column] if table.eq_ignore_ascii_case(scope.alias) => Some(column),
            [schema, table, column] if schema == self.schema && table.eq_ignore_ascii_case(scope.alias) => {
                Some(column)
            }
            _ => None,
        };
        scope.table.zip(column).and_then(|(table, name)| Some((table, table.column(name)?))).ok_or_else(
            || {
                let known = scope.table.map(|table| table.fields().map(|field| field.name).join(", "));
                let known = known.map_or(String::new(), |known| format!("; there are {known}"));
                error::UNKNOWN_COLUMN.with(format!("Unknown column '{}'{known}", name.join(".")))
            },
        )
    }

    pub(super) fn exprs<'e>(
        &mut self,
        all: impl IntoIterator<Item = &'e ast::Expr>,
        scope: Scope<'_>,
    ) -> Result<Vec<Expr>, Refusal> {
        all.into_iter().map(|expr| self.expr(expr, scope)).collect()
    }

    pub(super) fn expr(&mut self, expr: &ast::Expr, scope: Scope<'_>) -> Result<Expr, Refusal> {
        (self.depth, self.nodes) = (self.depth + 1, self.nodes + 1);
        if self.depth > MAX_DEPTH || self.nodes > MAX_NODES {
            let what = format!("expressions over {MAX_DEPTH} deep or of over {MAX_NODES} parts");
            return Err(unsupported(&what, "k IN ('a', 'b'), with a list of any length"));
        }
        let compiled = self.node(expr, scope);
        self.depth -= 1;
        self.reads_json |= matches!(compiled, Ok(Expr::Apply(Function::Json(_), _)));
        compiled
    }

    fn node(&mut self, expr: &ast::Expr, scope: Scope<'_>) -> Result<Expr, Refusal> {
        use ast::Expr as Ast;
        let mut of = |function, parts: &[&Ast]| {
            self.exprs(parts.iter().copied(), scope).map(|parts| apply(function, parts))
        };
        match expr {
            _ if is_misread(expr) => {
                Err(unsupported("this order of operators", "the same with parentheses, or without BINARY"))
            }
            Ast::UnaryOp { op: UnaryOperator::Not, expr } => of(Function::Not, &[expr]),
            Ast::UnaryOp { op: UnaryOperator::Minus, expr } => of(Function::Negate, &[expr]),
            Ast::IsNull(subject) | Ast::IsNotNull(subject) => {
                let test = of(Function::Same, &[subject, &Ast::value(ast::Value::Null)])?;
                Ok(negated_if(matches!(expr, Ast::IsNotNull(_)), test))
            }
            Ast::Between { expr, negated, low, high } => {
                let from = of(Function::Compare(Less, false), &[expr, low])?;
                let to = of(Function::Compare(Greater, false), &[expr, high])?;
                Ok(negated_if(*negated, Expr::Apply(Function::And, vec![from, to])))
            }
            Ast::Like { negated, any: false, expr, pattern, escape_char } => {
                let parts: Vec<_> = [&**expr, pattern].into_iter().chain(escape_char.as_deref()).collect();
                Ok(negated_if(*negated, of(Function::Like, &parts)?))
            }
            Ast::Cast { expr, data_type: ast::DataType::Binary(None), .. } => of(Function::Concat, &[expr]),
            Ast::Nested(expr) | Ast::UnaryOp { op: UnaryOperator::Plus, expr } => self.expr(expr, scope),
            Ast::In { expr, target: ast::InTarget::List(list), negated, .. } => {
                let mut parts = vec![self.expr(expr, scope)?];
                match self.list_slot(list) {
                    Some(slot) => parts.push(Expr::List(slot)),
                    None => parts.extend(self.exprs(list, scope)?),
                }
                Ok(negated_if(*negated, apply(Function::In, parts)))
            }
            Ast::BinaryOp { left, op, right } => self.operator(left, op, right, scope),
            Ast::Function(call) => self.call(call, scope),
            Ast::Identifier(name) => self.named(std::slice::from_ref(name), scope),
            Ast::CompoundIdentifier(names) => self.named(names, scope),
            Ast::Subquery(query) => self.subquery(query, false),
            Ast::Exists { subquery, negated } => Ok(negated_if(*negated, self.subquery(subquery, true)?)),
            Ast::Value(value) => match &value.value {
                ast::Value::Null => Ok(Expr::Value(Value::Null)),
                ast::Value::Boolean(truth) => Ok(Expr::Value(Some(*truth).into())),
                ast::Value::Number(digits, _) => Value::of_digits(digits.as_bytes()).map(Expr::Value),
                _ => self.slot(expr).map(Expr::Slot).ok_or_else(|| unsupported("this value", EXAMPLE)),
            },
            _ => Err(unsupported("this kind of expression", EXAMPLE)),
        }
    }

    fn named(&self, names: &[ast::Ident], scope: Scope<'_>) -> Result<Expr, Refusal> {
        let is_keyword = |name: &ast::Ident| {
            name.quote_style.is_none()
                && (name.value.starts_with('@') || name.value.eq_ignore_ascii_case("default"))
        };
        forbid(
            &[(names.first().is_some_and(is_keyword), "variables and DEFAULT")],
            "a literal, or a ? parameter",
        )?;
        match names.iter().map(|name| &*name.value).collect::<Vec<_>>()[..] {
            [row, name] if scope.fresh == Some(row) => Ok(Expr::Fresh(self.column(&[name], scope)?.1)),
            ref names => self.column(names, scope).map(|(table, column)| Expr::column(table, column)),
        }
    }

    fn operator(
        &mut self,
        left: &ast::Expr,
        op: &Operator,
        right: &ast::Expr,
        scope: Scope<'_>,
    ) -> Result<Expr, Refusal> {
        let function = match op {
            Operator::And => Function::And,
            Operator::Or => Function::Or,
            Operator::Eq => Function::Compare(Equal, true),
            Operator::NotEq => Function::Compare(Equal, false),
            Operator::Lt => Function::Compare(Less, true),
            Operator::GtEq => Function::Compare(Less, false),
            Operator::Gt => Function::Compare(Greater, true),
            Operator::LtEq => Function::Compare(Greater, false),
            Operator::Spaceship => Function::Same,
            Operator::Plus => Function::Arithmetic(Arithmetic::Add),
            Operator::Minus => Function::Arithmetic(Arithmetic::Subtract),
            Operator::Multiply => Function::Arithmetic(Arithmetic::Multiply),
            Operator::Arrow => Function::Json(Extraction::Json),
            Operator::LongArrow => Function::Json(Extraction::Text),
            other => return Err(unsupported(&format!("the operator {other}"), EXAMPLE)),
        };
        let (mut operands, mut first) = (vec![right], left);
        while let (Function::And | Function::Or, ast::Expr::BinaryOp { left, op: same, right }) =
            (function, first)
            && same == op
        {
            operands.push(right);
            first = left;
        }
        operands.push(first);
        Ok(apply(function, self.exprs(operands.into_iter().rev(), scope)?))
    }

    fn call(&mut self, call: &ast::Function, scope: Scope<'_>) -> Result<Expr, Refusal> {
        let name = parts(&call.name).join(".").to_ascii_uppercase();
        let unknown = || unsupported(&format!("{name}() here"), EXAMPLE);
        let given = arguments(call).ok_or_else(unknown)?;
        let function = match (&*name, &given[..]) {
            ("VALUES" | "VALUE", [column]) if scope.fresh.is_some() => {
                let Expr::Column(column, _) = self.expr(column, scope)? else { return Err(unknown()) };
                return Ok(Expr::Fresh(column));
            }
            ("JSON_EXTRACT", [_, _]) => Function::Json(Extraction::Json),
            ("JSON_VALUE", [_, _]) => Function::Json(Extraction::Scalar),
            ("JSON_UNQUOTE", [_]) => Function::Unquote,
            ("CONCAT", [_, ..]) => Function::Concat,
            ("LENGTH" | "OCTET_LENGTH", [_]) => Function::Length,
            ("HEX", [_]) => Function::Hex,
            ("UNHEX", [_]) => Function::Unhex,
            ("GREATEST", [_, _, ..]) => Function::Extreme(Greater),
            ("LEAST", [_, _, ..]) => Function::Extreme(Less),
            ("IF", [_, _, _]) => Function::If,
            ("IFNULL", [_, _]) | ("COALESCE", [_, ..]) => Function::Coalesce,
            _ => return Err(unknown()),
        };
        let parts = self.exprs(given, scope)?;
        if matches!(function, Function::Extreme(_)) {
            parts.iter().try_for_each(check_has_order)?;
        }
        Ok(apply(function, parts))
    }

    /// It cannot see the outer table, so its value is the same for every row.
    fn subquery(&mut self, query: &ast::Query, is_exists: bool) -> Result<Expr, Refusal> {
        let select = self.select(query)?;
        let features = [
            (!is_exists && select.outputs.len() != 1, "a subquery of several columns"),
            (self.subqueries.len() == MAX_SUBQUERIES, &format!("more than {MAX_SUBQUERIES} subqueries")),
        ];
        forbid(&features, crate::kv_sql::run::SUBQUERY)?;
        self.subqueries.push(Subquery { select, is_exists });
        Ok(Expr::Subquery(self.subqueries.len() - 1))
    }
}
