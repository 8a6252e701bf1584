//! Carries our errors through DataFusion, and gives DataFusion's own a class.

use datafusion::arrow::error::ArrowError;
use datafusion::error::DataFusionError;

use super::{Error, ErrorClass};

impl From<Error> for DataFusionError {
    fn from(error: Error) -> Self {
        Self::External(Box::new(error))
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        DataFusionError::from(error).into()
    }
}

impl From<DataFusionError> for Error {
    fn from(error: DataFusionError) -> Self {
        Self::from(&error)
    }
}

impl From<&DataFusionError> for Error {
    fn from(error: &DataFusionError) -> Self {
        let mut causes = std::iter::successors(Some(error as &dyn std::error::Error), |cause| cause.source());
        if let Some(ours) = causes.find_map(|cause| cause.downcast_ref::<Error>()) {
            return ours.clone();
        }
        let root = error.find_root();
        let message = root.message().into_owned();
        match root {
            DataFusionError::ResourcesExhausted(_) => Self::new(ErrorClass::OUT_OF_MEMORY, message)
                .with_hint("Raise --memory-limit, select fewer columns, or filter earlier."),
            DataFusionError::IoError(_) | DataFusionError::ObjectStore(_) => {
                Self::new(ErrorClass::STORAGE_FAILURE, message)
            }
            DataFusionError::NotImplemented(_) => Self::new(
                ErrorClass::UNSUPPORTED_FEATURE,
                format!("nunatak cannot run this query: {message}"),
            ),
            DataFusionError::Execution(_) if message.contains("more than one row") => too_many_rows(),
            DataFusionError::Execution(_) | DataFusionError::ArrowError(..) => {
                Self::new(ErrorClass::EXECUTION_FAILED, message)
            }
            _ => Self::internal(error.strip_backtrace()),
        }
    }
}

pub(crate) fn too_many_rows() -> Error {
    Error::new(
        ErrorClass::SCALAR_SUBQUERY_TOO_MANY_ROWS,
        "A subquery used as a value returned more than one row.",
    )
    .with_hint("Aggregate it, or add LIMIT 1.")
}
