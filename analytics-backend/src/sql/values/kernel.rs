//! Makes a function of one row's values into one that DataFusion can call.

use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, BooleanBuilder, PrimitiveBuilder, StringViewBuilder};
use arrow::datatypes::{ArrowPrimitiveType, DataType, Decimal128Type, Float64Type, Int64Type};
use arrow::error::ArrowError;
use datafusion::common::Result as EngineResult;
use datafusion::logical_expr::{ColumnarValue, ScalarFunctionArgs, ScalarUDFImpl, Signature, Volatility};

use super::{Datum, Type};
use crate::sql::run::spend;
use crate::{Error, Fault, limits};

/// Text is counted against the time slice so much at a time.
const COUNTED_BYTES: usize = 1 << 20;

pub type Outcome<'a> = Result<Datum<'a>, Error>;
type Body = dyn for<'a> Fn(&'a [Datum<'a>]) -> Outcome<'a> + Send + Sync;
type Shortcut = fn(&[ArrayRef]) -> Option<ArrayRef>;

#[derive(Clone)]
pub struct Function {
    /// Two of one name and type are taken to be the same, so it must hold all that `body` has captured.
    name: String,
    pub(super) returns: Type,
    body: Arc<Body>,
    /// The same for whole columns. It may decline.
    shortcut: Option<Shortcut>,
    takes_nulls: bool,
    signature: Signature,
}

impl Function {
    /// It gives NULL if an argument is.
    pub fn new(
        name: impl Into<String>,
        returns: Type,
        body: impl for<'a> Fn(&'a [Datum<'a>]) -> Outcome<'a> + Send + Sync + 'static,
    ) -> Self {
        let signature = Signature::variadic_any(Volatility::Immutable);
        Self {
            name: name.into(),
            returns,
            body: Arc::new(body),
            shortcut: None,
            takes_nulls: false,
            signature,
        }
    }

    pub fn taking_nulls(self) -> Self {
        Self { takes_nulls: true, ..self }
    }

    pub fn with_shortcut(self, shortcut: Shortcut) -> Self {
        Self { shortcut: Some(shortcut), ..self }
    }

    pub fn volatile(self) -> Self {
        Self { signature: Signature::variadic_any(Volatility::Volatile), ..self }
    }

    pub(super) fn is_volatile(&self) -> bool {
        self.signature.volatility == Volatility::Volatile
    }

    pub(super) fn run<'a>(&self, arguments: &'a [Datum<'a>]) -> Outcome<'a> {
        if !self.takes_nulls && arguments.iter().any(|argument| matches!(argument, Datum::Null)) {
            return Ok(Datum::Null);
        }
        match (self.body)(arguments)? {
            Datum::Double(double) if double.is_nan() => Ok(Datum::Null),
            Datum::Double(double) if double.is_infinite() => {
                Err(Fault::Overflow.with("DOUBLE value is out of range"))
            }
            Datum::Text(text) => limits::check_text(text.len()).map(|()| Datum::Text(text)),
            datum => Ok(datum),
        }
    }

    fn for_each(
        &self,
        arguments: &[ColumnarValue],
        rows: usize,
        mut put: impl FnMut(Option<&Datum<'_>>),
    ) -> Result<(), Error> {
        let (mut values, mut arrays) = (vec![Datum::Null; arguments.len()], Vec::new());
        for (at, argument) in arguments.iter().enumerate() {
            match argument {
                ColumnarValue::Scalar(scalar) => values[at] = Datum::of(scalar),
                ColumnarValue::Array(array) => arrays.push((at, &**array)),
            }
        }
        let (mut read, mut made) = (0, 0);
        for row in 0..rows {
            arrays.iter().for_each(|(at, array)| values[*at] = Datum::at(*array, row));
            let result = self.run(&values)?;
            read += values.iter().map(|value| value.text().len()).sum::<usize>();
            made += result.text().len();
            if read + made > COUNTED_BYTES {
                spend(std::mem::take(&mut read), std::mem::take(&mut made))?;
            }
            put(Some(&result).filter(|datum| !matches!(datum, Datum::Null)));
        }
        spend(read, made)
    }

    fn numbers<T: ArrowPrimitiveType>(
        &self,
        arguments: &[ColumnarValue],
        rows: usize,
        native: impl Fn(&Datum<'_>) -> T::Native,
    ) -> Result<ArrayRef, Error> {
        let mut column = PrimitiveBuilder::<T>::with_capacity(rows).with_data_type(self.returns.data_type());
        self.for_each(arguments, rows, |datum| column.append_option(datum.map(&native)))?;
        Ok(Arc::new(column.finish()))
    }

    fn column(&self, arguments: &[ColumnarValue], rows: usize) -> Result<ArrayRef, Error> {
        match self.returns {
            Type::Text(_) => {
                let mut column = StringViewBuilder::with_capacity(rows);
                self.for_each(arguments, rows, |datum| column.append_option(datum.map(Datum::text)))?;
                Ok(Arc::new(column.finish()))
            }
            Type::Bool => {
                let mut column = BooleanBuilder::with_capacity(rows);
                self.for_each(arguments, rows, |datum| {
                    column.append_option(datum.map(|datum| datum.int() != 0))
                })?;
                Ok(Arc::new(column.finish()))
            }
            Type::Double => self.numbers::<Float64Type>(arguments, rows, |datum| datum.double() + 0.0),
            Type::Decimal { .. } => self.numbers::<Decimal128Type>(arguments, rows, |datum| datum.digits()),
            _ => self.numbers::<Int64Type>(arguments, rows, |datum| datum.int()),
        }
    }
}

/// A shortcut for two numbers. It declines if `combine` does so for any row.
pub fn pairwise<T: ArrowPrimitiveType>(
    arrays: &[ArrayRef],
    combine: impl Fn(T::Native, T::Native) -> Option<T::Native>,
) -> Option<ArrayRef> {
    let (left, right) = (arrays[0].as_primitive::<T>(), arrays[1].as_primitive::<T>());
    let combine = |a, b| match combine(a, b) {
        Some(result) => Ok(result),
        None => Err(ArrowError::DivideByZero),
    };
    Some(Arc::new(arrow::compute::try_binary::<_, _, _, T>(left, right, combine).ok()?))
}

/// A shortcut for a text that `write` turns into one of about its length.
pub fn rewritten(arrays: &[ArrayRef], write: fn(&str, &mut String)) -> Option<ArrayRef> {
    let texts = arrays[0].as_string_view();
    let bytes = texts.total_buffer_bytes_used();
    spend(bytes, bytes).ok()?;
    let (mut column, mut scratch) = (StringViewBuilder::with_capacity(texts.len()), String::new());
    for text in texts {
        scratch.clear();
        text.inspect(|text| write(text, &mut scratch));
        column.append_option(text.map(|_| &scratch));
    }
    Some(Arc::new(column.finish()))
}

impl ScalarUDFImpl for Function {
    fn name(&self) -> &str {
        &self.name
    }

    fn signature(&self) -> &Signature {
        &self.signature
    }

    fn return_type(&self, _: &[DataType]) -> EngineResult<DataType> {
        Ok(self.returns.data_type())
    }

    fn invoke_with_args(
        &self,
        ScalarFunctionArgs { args, number_rows, .. }: ScalarFunctionArgs,
    ) -> EngineResult<ColumnarValue> {
        let scalars = args.iter().map(|argument| {
            if let ColumnarValue::Scalar(scalar) = argument { Some(Datum::of(scalar)) } else { None }
        });
        if let Some(values) = scalars.collect::<Option<Vec<_>>>().filter(|_| !self.is_volatile()) {
            return Ok(ColumnarValue::Scalar(self.run(&values)?.scalar(self.returns)));
        }
        let quick =
            self.shortcut.and_then(|shortcut| shortcut(&ColumnarValue::values_to_arrays(&args).ok()?));
        Ok(ColumnarValue::Array(quick.map_or_else(|| self.column(&args, number_rows), Ok)?))
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Function {
    fn eq(&self, other: &Self) -> bool {
        (&self.name, self.returns) == (&other.name, other.returns)
    }
}

impl Eq for Function {}

impl Hash for Function {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.name.hash(state);
    }
}
