//! Carries errors through DataFusion, and says its own in the user's terms.

use std::error::Error as _;

use datafusion::common::DataFusionError;

use crate::{Error, Fault};

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(error.into())
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        if let Some(own) = std::iter::successors(error.source(), |cause| (*cause).source())
            .find_map(|cause| cause.downcast_ref::<Self>())
        {
            return own.clone();
        }
        let (root, text) = (error.find_root(), error.to_string().to_lowercase());

        match root {
            // A sort that is refused memory tries the disk.
            DataFusionError::ResourcesExhausted(_) => Fault::Memory.with("The query needs more memory than is left of max_log_memory. Narrow its time range, or add a LIMIT"),
            _ if text.contains("more than one row") => Fault::SeveralRows.with("Subquery returns more than 1 row"),
            _ if ["subquery", "correlated", "outerreferencecolumn", "exists"].iter().any(|word| text.contains(word)) => Self::unsupported(
                "this subquery. One that uses the outer query's columns may do so only in its WHERE, and must be an EXISTS, an IN or an aggregate; write a join",
            ),
            _ => Self::unsupported(format!("this query: {}", root.message().lines().next().unwrap_or_default())),
        }
    }
}
