//! Window functions, and the windows that they and aggregates run over.

use datafusion::common::ScalarValue;
use datafusion::functions_window::{cume_dist, lead_lag, nth_value, ntile, rank, row_number};
use datafusion::logical_expr::expr::WindowFunction;
use datafusion::logical_expr::{
    Expr, WindowFrame, WindowFrameBound, WindowFrameUnits, WindowFunctionDefinition, cast,
};
use sqlparser::ast::{self, NamedWindowExpr, WindowSpec, WindowType};

use super::Binder;
use super::call::Call;
use crate::sql::functions::compare::choose;
use crate::sql::functions::wrong_count;
use crate::sql::values::{Term, Type};
use crate::{Error, Fault};

impl Binder<'_> {
    pub(super) fn window_function(&mut self, call: &Call<'_>) -> Result<Term, Error> {
        let (name, mut arguments) =
            (&*call.name, self.inside(call, |binder| binder.values(call.arguments.iter().copied()))?);
        let count_at = if name == "ntile" { 0 } else { 1 };
        if let Some(count) = call.arguments.get(count_at) {
            arguments[count_at] = Term::int(self.count(count)?.min(i32::MAX as usize) as i64);
        }
        let own = arguments.first().map_or(Type::Int, |first| first.ty);
        let (function, ty) = match (name, arguments.len()) {
            ("row_number", 0) => (row_number::row_number_udwf(), Type::Int),
            ("rank", 0) => (rank::rank_udwf(), Type::Int),
            ("dense_rank", 0) => (rank::dense_rank_udwf(), Type::Int),
            ("percent_rank", 0) => (rank::percent_rank_udwf(), Type::Double),
            ("cume_dist", 0) => (cume_dist::cume_dist_udwf(), Type::Double),
            ("ntile", 1) => (ntile::ntile_udwf(), Type::Int),
            ("first_value", 1) => (nth_value::first_value_udwf(), own),
            ("last_value", 1) => (nth_value::last_value_udwf(), own),
            ("nth_value", 2) => (nth_value::nth_value_udwf(), own),
            ("lag", 1..=3) => (lead_lag::lag_udwf(), own),
            ("lead", 1..=3) => (lead_lag::lead_udwf(), own),
            _ => {
                return Err(Fault::UnknownFunction
                    .with(format!("There is no window function {name} with so many arguments")));
            }
        };
        let fallback = (arguments.len() == 3).then(|| arguments.remove(2));
        let value = self.over(call, function.clone().into(), arguments.clone(), ty)?;
        let value = value.wrapped(ty, |value| cast(*value, ty.data_type()))?;
        let Some(fallback) = fallback else { return Ok(value) };
        // DataFusion takes only a constant for a row that is not there.
        let is_there = self.over(
            call,
            function.into(),
            vec![Term::int(1), arguments.pop().ok_or_else(|| wrong_count(name))?],
            Type::Int,
        )?;
        choose(vec![(is_there.nullness()?, fallback)], value, self.zone)
    }

    /// With all that it takes from the windows that it names.
    fn window(&mut self, window: &WindowType) -> Result<WindowSpec, Error> {
        let named = |name: &ast::Ident| WindowSpec {
            window_name: Some(name.clone()),
            partition_by: Vec::new(),
            order_by: Vec::new(),
            window_frame: None,
        };
        let mut whole = match window {
            WindowType::WindowSpec(spec) => spec.clone(),
            WindowType::NamedWindow(name) => named(name),
        };
        let mut known = &self.scope().named_windows[..];
        while let Some(name) = whole.window_name.take() {
            let at = known.iter().position(|other| other.0.value.eq_ignore_ascii_case(&name.value));
            let at = at.ok_or_else(|| {
                Fault::WrongArgument.with(format!("Window name '{}' is not defined", name.value))
            })?;
            let base = match &known[at].1 {
                NamedWindowExpr::WindowSpec(spec) => spec.clone(),
                NamedWindowExpr::NamedWindow(name) => named(name),
            };
            whole.partition_by.extend(base.partition_by);
            whole.order_by.extend(base.order_by);
            (whole.window_name, whole.window_frame, known) =
                (base.window_name, whole.window_frame.or(base.window_frame), &known[..at]);
        }
        Ok(whole)
    }

    fn frame(&mut self, spec: &WindowSpec) -> Result<WindowFrame, Error> {
        let Some(frame) = &spec.window_frame else {
            return Ok(WindowFrame::new((!spec.order_by.is_empty()).then_some(false)));
        };
        let units = match frame.units {
            ast::WindowFrameUnits::Rows => WindowFrameUnits::Rows,
            ast::WindowFrameUnits::Range => WindowFrameUnits::Range,
            ast::WindowFrameUnits::Groups => return Err(Error::unsupported("GROUPS")),
        };
        let mut distance = |distance: &Option<Box<ast::Expr>>| match (distance, &spec.order_by[..]) {
            (None, _) => Ok(ScalarValue::UInt64(None)),
            (Some(rows), _) if units == WindowFrameUnits::Rows => {
                Ok(ScalarValue::UInt64(Some(self.count(rows)? as u64)))
            }
            (Some(span), [order])
                if self.value(&order.expr)?.ty == Type::Int && self.value(span)?.ty == Type::Int =>
            {
                Ok(ScalarValue::from(self.count(span)?.to_string()))
            }
            _ => Err(Error::unsupported(
                "a RANGE of anything but integers; for a span of time, order by __time__",
            )),
        };
        let mut bound = |bound: &ast::WindowFrameBound| match bound {
            ast::WindowFrameBound::CurrentRow => Ok(WindowFrameBound::CurrentRow),
            ast::WindowFrameBound::Preceding(span) => distance(span).map(WindowFrameBound::Preceding),
            ast::WindowFrameBound::Following(span) => distance(span).map(WindowFrameBound::Following),
        };
        let (start, end) = (
            bound(&frame.start_bound)?,
            frame.end_bound.as_ref().map_or(Ok(WindowFrameBound::CurrentRow), bound)?,
        );
        Ok(WindowFrame::new_bounds(units, start, end))
    }

    pub(super) fn over(
        &mut self,
        call: &Call<'_>,
        function: WindowFunctionDefinition,
        arguments: Vec<Term>,
        ty: Type,
    ) -> Result<Term, Error> {
        let misplaced =
            || Fault::Ungrouped.with("A window function may stand only among the results, or in ORDER BY");
        let spec = self.window(call.function.over.as_ref().ok_or_else(misplaced)?)?;
        let mut window =
            WindowFunction::new(function, arguments.into_iter().map(|argument| argument.expr).collect());
        self.inside(call, |binder| {
            let parts = &mut window.params;
            parts.partition_by = binder
                .values(&spec.partition_by)?
                .into_iter()
                .map(|part| part.key().map(|key| key.expr))
                .collect::<Result<_, _>>()?;
            (parts.order_by, parts.window_frame) = (binder.sorts(&spec.order_by, &[])?, binder.frame(&spec)?);
            Ok(parts.window_frame.regularize_order_bys(&mut parts.order_by)?)
        })?;
        self.count_block()?;
        let (window, column) = (Expr::from(window), self.new_column(None, ty));
        let known = self.scope().windows.as_mut().ok_or_else(misplaced)?;
        if let Some((_, column)) = known.iter().find(|(other, _)| *other == window) {
            return Ok(column.clone());
        }
        known.push((window, column.clone()));
        Ok(column)
    }
}
