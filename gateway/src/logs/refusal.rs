//! The logstores' errors as the gateway's.

use fairgate_analytics_backend::{Error, Fault};

use crate::error::{self, Refusal};

impl From<Error> for Refusal {
    fn from(cause: Error) -> Self {
        let code = match &cause {
            Error::Sql(fault, _) => match fault {
                Fault::Syntax => &error::SYNTAX,
                Fault::NotSupported => &error::NOT_SUPPORTED,
                Fault::UnknownTable => &error::UNKNOWN_TABLE,
                Fault::UnknownColumn => &error::UNKNOWN_COLUMN,
                Fault::UnknownFunction => &error::UNKNOWN_FUNCTION,
                Fault::Ambiguous => &error::AMBIGUOUS,
                Fault::Ungrouped => &error::UNGROUPED,
                Fault::WrongArgument => &error::WRONG_ARGUMENT,
                Fault::WrongValue => &error::WRONG_VALUE,
                Fault::ValueCount => &error::VALUE_COUNT,
                Fault::Overflow => &error::OVERFLOW,
                Fault::SeveralRows => &error::SEVERAL_ROWS,
                Fault::Busy => &error::LOG_QUEUE,
                Fault::Memory => &error::LOG_MEMORY,
                Fault::Incomplete => &error::LOG_INCOMPLETE,
            },
            Error::Invalid(_) => &error::WRONG_ARGUMENT,
            Error::OverLimit { .. } => &error::TOO_LONG,
            Error::Exists => &error::TABLE_EXISTS,
            Error::NoSuchLogstore => &error::UNKNOWN_TABLE,
            Error::Overloaded => &error::LOG_OVERLOAD,
            Error::OutcomeUnknown => &error::LOG_OUTCOME_UNKNOWN,
            Error::DiskFull | Error::Closed => &error::LOGS_UNAVAILABLE,
            Error::Storage(source) => {
                tracing::error!(error = %source, "{cause}");
                &error::LOGS_UNAVAILABLE
            }
        };
        let mut message = cause.to_string();
        if let Some(first) = message.get_mut(..1).filter(|_| !matches!(cause, Error::Sql(..))) {
            first.make_ascii_uppercase();
        }
        code.with(message)
    }
}
