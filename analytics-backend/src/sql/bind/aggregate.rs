//! MySQL's aggregates, made of DataFusion's. Each can also be a window function.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringViewArray};
use arrow::datatypes::DataType;
use datafusion::functions_aggregate as engine;
use datafusion::logical_expr::expr::AggregateFunction;
use datafusion::logical_expr::{AggregateUDF, ColumnarValue, Expr, SortExpr, Volatility, create_udf};
use sqlparser::ast::{FunctionArgumentClause, OrderBySort};

use super::Binder;
use super::call::Call;
use super::query::sort;
use crate::collation::push_key;
use crate::sql::functions::arithmetic::Arithmetic;
use crate::sql::functions::{self, exactly, wrong_count};
use crate::sql::values::{Collation, Constant, Datum, Function, Term, Type};
use crate::{Error, Fault, limits};

#[rustfmt::skip]
const NAMES: &[&str] = &[
    "count", "sum", "avg", "min", "max", "any_value", "group_concat", "std", "stddev", "stddev_pop", "stddev_samp", "variance",
    "var_pop", "var_samp", "median", "percentile", "percentile_cont", "approx_percentile", "approx_count_distinct",
    "approx_distinct",
];
const EXACT: Type = Type::Text(Collation::Exact);
/// The digits in which a text's length follows it.
const LENGTH_DIGITS: usize = 8;

/// Joins the texts of each group, without NULLs and, if `is_distinct`, without those whose key came before.
fn concatenated(
    lists: &ArrayRef,
    separator: &str,
    is_distinct: bool,
    is_folded: bool,
) -> Result<StringViewArray, Error> {
    let join = |list: Option<ArrayRef>| {
        let (Some(list), mut seen) = (list, ahash::AHashSet::new()) else { return Ok(None) };
        let is_new = |text: &&str| {
            let mut key = String::new();
            if is_folded {
                push_key(text, &mut key)
            } else {
                key += text
            }
            seen.insert(key)
        };
        let all = list.as_string_view().iter().flatten();
        let texts: Vec<_> = if is_distinct { all.filter(is_new).collect() } else { all.collect() };
        limits::check_text(texts.iter().map(|text| text.len() + separator.len()).sum())?;
        Ok((!texts.is_empty()).then(|| texts.join(separator)))
    };
    lists.as_list::<i32>().iter().map(join).collect()
}

impl Binder<'_> {
    /// `None` if the function is no aggregate.
    pub(super) fn aggregate(&mut self, call: &Call<'_>) -> Result<Option<Term>, Error> {
        let (name, zone) = (&*call.name, self.zone);
        if !NAMES.contains(&name) {
            return Ok(None);
        }
        let mut arguments = self.inside(call, |binder| {
            binder.values(
                call.function
                    .within_group
                    .iter()
                    .map(|order| &order.expr)
                    .chain(call.arguments.iter().copied()),
            )
        })?;
        if !call.function.within_group.is_empty() && name != "percentile_cont" {
            return Err(Error::unsupported(format!("WITHIN GROUP for {name}()")));
        }
        match name {
            "count" if call.has_star => {
                self.fold(call, engine::count::count_udaf(), vec![Term::int(1)], Type::Int)
            }
            "count" if arguments.len() > 1 && call.is_distinct => {
                let part = |value: Term| {
                    functions::call("hex", vec![value.key()?.to(Type::TEXT)?], zone)
                        .map(|hex| [hex, Term::text(",")])
                };
                let parts = arguments.into_iter().map(part).collect::<Result<Vec<_>, _>>()?.concat();
                self.fold(
                    call,
                    engine::count::count_udaf(),
                    vec![functions::call("concat", parts, zone)?],
                    Type::Int,
                )
            }
            "count" => {
                let [value] = exactly(name, arguments)?;
                self.fold(
                    call,
                    engine::count::count_udaf(),
                    vec![if call.is_distinct { value.key()? } else { value }],
                    Type::Int,
                )
            }
            "sum" | "avg" => {
                let [value] = exactly(name, arguments)?;
                let value = value.numeric()?;
                let value = if value.ty == Type::Int { value.to(Type::decimal(0))? } else { value };
                let sum = self.fold(call, engine::sum::sum_udaf(), vec![value.clone()], value.ty)?;
                if name == "sum" {
                    Ok(sum)
                } else {
                    Arithmetic::Divide
                        .of(sum, self.fold(call, engine::count::count_udaf(), vec![value], Type::Int)?)
                }
            }
            "min" | "max" | "any_value" => {
                exactly(name, arguments).and_then(|[value]| self.extreme(call, value))
            }
            "approx_count_distinct" | "approx_distinct" => {
                let [value] = exactly(name, arguments)?;
                let value = if value.ty.data_type() == DataType::Int64 || value.ty.is_text() {
                    value.key()?
                } else {
                    value.to(EXACT)?
                };
                let count =
                    self.fold(call, engine::approx_distinct::approx_distinct_udaf(), vec![value], Type::Int)?;
                count.wrapped(Type::Int, |count| datafusion::logical_expr::cast(*count, DataType::Int64))
            }
            "group_concat" => self.group_concat(call, arguments),
            "median" | "percentile" | "percentile_cont" | "approx_percentile" => {
                arguments.extend((name == "median").then(|| Constant(Type::Double, 0.5.into()).into()));
                let [value, share] = exactly(name, arguments)?;
                let share = match share.to(Type::Double)?.constant() {
                    Some(Datum::Double(share @ 0.0..=1.0)) => share,
                    Some(Datum::Null) => 0.5,
                    _ => return Err(Fault::WrongArgument.with("A percentile is a constant from 0 to 1")),
                };
                let is_reversed = call
                    .function
                    .within_group
                    .first()
                    .is_some_and(|order| order.options.sort == Some(OrderBySort::Desc));
                let (share, value) = (if is_reversed { 1.0 - share } else { share }, value.to(Type::Double)?);
                if name == "approx_percentile" {
                    let function = engine::approx_percentile_cont::approx_percentile_cont_udaf();
                    self.fold(
                        call,
                        function,
                        vec![value, Constant(Type::Double, share.into()).into()],
                        Type::Double,
                    )
                } else {
                    self.fold(call, functions::percentile::function(share), vec![value], Type::Double)
                }
            }
            _ => {
                let [value] = exactly(name, arguments)?;
                let function = if name.ends_with("samp") {
                    engine::variance::var_samp_udaf()
                } else {
                    engine::variance::var_pop_udaf()
                };
                let variance = self.fold(call, function, vec![value.to(Type::Double)?], Type::Double)?;
                if name.starts_with("std") {
                    functions::call("sqrt", vec![variance], zone)
                } else {
                    Ok(variance)
                }
            }
        }
        .map(Some)
    }

    /// Reads what stands in a call, where no other of its kind may.
    pub(super) fn inside<T>(
        &mut self,
        call: &Call<'_>,
        read: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let (scope, is_window) = (self.scope(), call.function.over.is_some());
        let (windows, prefers_aliases) = (scope.windows.take(), std::mem::take(&mut scope.prefers_aliases));
        let aggregates = (!is_window).then(|| scope.aggregates.take());
        let outcome = read(self)?;
        let scope = self.scope();
        (scope.windows, scope.prefers_aliases) = (windows, prefers_aliases);
        scope.aggregates = aggregates.unwrap_or(scope.aggregates.take());
        Ok(outcome)
    }

    fn fold(
        &mut self,
        call: &Call<'_>,
        function: Arc<AggregateUDF>,
        arguments: Vec<Term>,
        ty: Type,
    ) -> Result<Term, Error> {
        if call.is_distinct
            && (call.function.over.is_some() || !["count", "sum", "avg", "min", "max"].contains(&&*call.name))
        {
            return Err(Error::unsupported(format!("DISTINCT in this {}()", call.name)));
        }
        if call.function.over.is_some() {
            return self.over(call, function.into(), arguments, ty);
        }
        let is_distinct = call.is_distinct && !call.name.starts_with('m');
        self.register(function, arguments, is_distinct, Vec::new(), ty)
    }

    fn register(
        &mut self,
        function: Arc<AggregateUDF>,
        arguments: Vec<Term>,
        is_distinct: bool,
        order: Vec<SortExpr>,
        ty: Type,
    ) -> Result<Term, Error> {
        let arguments = arguments.into_iter().map(|argument| argument.expr).collect();
        let call = Expr::AggregateFunction(AggregateFunction::new_udf(
            function,
            arguments,
            is_distinct,
            None,
            order,
            None,
        ));
        let (column, misplaced) =
            (self.new_column(None, ty), || Fault::Ungrouped.with("Invalid use of group function"));
        let known = self.scope().aggregates.as_mut().ok_or_else(misplaced)?;
        if let Some((_, column)) = known.iter().find(|(other, _)| *other == call) {
            return Ok(column.clone().typed(ty));
        }
        if known
            .iter()
            .any(|(_, other)| other.expr.try_as_col().is_some_and(|other| call.column_refs().contains(other)))
        {
            return Err(misplaced());
        }
        known.push((call, column.clone()));
        Ok(column)
    }

    /// Collated text is compared by its key, and carried along behind that.
    fn extreme(&mut self, call: &Call<'_>, value: Term) -> Result<Term, Error> {
        let function =
            if call.name == "max" { engine::min_max::max_udaf() } else { engine::min_max::min_udaf() };
        let (value, ty) = (value.clone().settled()?, value.settled()?.ty);
        if !value.is_collated() || call.name == "any_value" {
            return self.fold(call, function, vec![value], ty);
        }
        let pack = Function::new("pack", EXACT, |a| {
            Ok(format!("{}\0{}{:0LENGTH_DIGITS$x}", a[0].text(), a[1].text(), a[1].text().len()).into())
        });
        let unpack = Function::new("unpack", ty, |a| {
            let (rest, length) = a[0].text().split_at(a[0].text().len() - LENGTH_DIGITS);
            Ok(usize::from_str_radix(length, 16).ok().map(|length| &rest[rest.len() - length..]).into())
        });
        let packed = Term::call(pack, vec![value.clone().key()?, value])?;
        Term::call(unpack, vec![self.fold(call, function, vec![packed], EXACT)?])
    }

    fn group_concat(&mut self, call: &Call<'_>, arguments: Vec<Term>) -> Result<Term, Error> {
        let (mut separator, mut order) = (",".to_owned(), Vec::new());
        for clause in call.clauses {
            match clause {
                FunctionArgumentClause::Separator(text)
                    if let sqlparser::ast::Value::SingleQuotedString(text) = &text.value =>
                {
                    separator.clone_from(text)
                }
                FunctionArgumentClause::OrderBy(terms) => {
                    order = self.inside(call, |binder| binder.sorts(terms, &arguments))?
                }
                _ => return Err(Error::unsupported("this clause of GROUP_CONCAT()")),
            }
        }
        if call.function.over.is_some() || arguments.is_empty() {
            return Err(if arguments.is_empty() {
                wrong_count(&call.name)
            } else {
                Error::unsupported("GROUP_CONCAT() over a window")
            });
        }
        if order.is_empty() && call.is_distinct {
            order =
                arguments.iter().map(|argument| sort(argument.clone(), true)).collect::<Result<_, _>>()?;
        }
        let text = functions::call("concat", arguments, self.zone)?;
        let (ty, is_distinct) = (text.ty, call.is_distinct);
        let lists = self.register(engine::array_agg::array_agg_udaf(), vec![text], false, order, ty)?;
        let name = format!("group_concat {ty:?} {is_distinct} {separator}");
        let join = move |arguments: &[ColumnarValue]| {
            let joined = concatenated(
                &ColumnarValue::values_to_arrays(arguments)?[0],
                &separator,
                is_distinct,
                ty == Type::TEXT,
            )?;
            Ok(ColumnarValue::Array(Arc::new(joined)))
        };
        let join = create_udf(
            &name,
            vec![DataType::new_list(DataType::Utf8View, true)],
            DataType::Utf8View,
            Volatility::Immutable,
            Arc::new(join),
        );
        lists.wrapped(ty, |lists| join.call(vec![*lists]))
    }

    /// For an ORDER BY within a call, where a number stands for one of its `arguments`.
    pub(super) fn sorts(
        &mut self,
        order: &[sqlparser::ast::OrderByExpr],
        arguments: &[Term],
    ) -> Result<Vec<SortExpr>, Error> {
        let one = |order: &sqlparser::ast::OrderByExpr| {
            let term = self.value(&order.expr)?;
            let argument = term
                .constant()
                .and_then(|place| arguments.get((place.int() as usize).checked_sub(1)?))
                .cloned();
            sort(argument.unwrap_or(term), order.options.sort != Some(OrderBySort::Desc))
        };
        order.iter().map(one).collect()
    }
}
