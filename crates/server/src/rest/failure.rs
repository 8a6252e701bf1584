//! Errors, with the statuses and types that clients branch on.

use axum::Json;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::WWW_AUTHENTICATE;
use nunatak_catalog::{CommitOutcome, ErrorKind, NamespaceIdent, Object, ObjectKind, TableIdent};
use nunatak_dialect::ErrorClass;
use serde_json::json;

pub(super) type Reply<T> = Result<T, Failure>;

const ILLEGAL_EVOLUTION: &str = "IllegalEvolutionException";
const PATH_NOT_ALLOWED: &str = "PathNotAllowedException";
/// With status 400, which clients show and don't retry. They would retry a 409, and hide a 403's message.
const REFUSED_BY_GUARD: &str = "RefusedByGuardException";

#[derive(Debug, Clone)]
pub(super) struct Failure {
    pub status: StatusCode,
    kind: &'static str,
    pub message: String,
}

impl Failure {
    pub fn new(status: StatusCode, kind: &'static str, message: impl Into<String>) -> Self {
        Self { status, kind, message: message.into() }
    }

    fn explained(status: StatusCode, kind: &'static str, message: &str, hint: Option<&str>) -> Self {
        Self::new(status, kind, hint.map_or_else(|| message.to_owned(), |hint| format!("{message} {hint}")))
    }

    pub fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, "BadRequestException", message)
    }

    pub fn no_route(status: StatusCode) -> Self {
        let message = "The server has no such endpoint. GET /v1/config lists those that it has.";
        Self::new(status, "NoSuchEndpointException", message)
    }

    pub fn no_namespace(namespace: &NamespaceIdent) -> Self {
        let message = format!("The namespace {namespace} does not exist.");
        Self::new(StatusCode::NOT_FOUND, "NoSuchNamespaceException", message)
    }

    pub fn missing(kind: ObjectKind, ident: &TableIdent) -> Self {
        let name = if kind == ObjectKind::Table { "NoSuchTableException" } else { "NoSuchViewException" };
        Self::new(StatusCode::NOT_FOUND, name, format!("The {kind} {ident} does not exist."))
    }

    pub fn exists(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, "AlreadyExistsException", message)
    }

    /// Certainly not applied: the client loads the table again, and tries anew.
    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(StatusCode::CONFLICT, "CommitFailedException", message)
    }

    pub fn state_unknown(status: StatusCode, cause: &str) -> Self {
        let message = format!("The change may or may not have landed. {cause}");
        Self::new(status, "CommitStateUnknownException", message)
    }

    /// Of an error from checking a commit against the table's files.
    pub fn illegal_evolution(error: nunatak_dialect::Error) -> Self {
        let failure = Self::from(error);
        if failure.status == StatusCode::BAD_REQUEST {
            Self { kind: ILLEGAL_EVOLUTION, ..failure }
        } else {
            failure
        }
    }

    /// Of a failure to read a file that the client named, where one of our own would be the server's fault.
    pub fn of_clients_file(error: nunatak_catalog::Error) -> Self {
        match error.kind() {
            ErrorKind::MissingFile | ErrorKind::CorruptFile | ErrorKind::Unsupported => {
                Self::explained(StatusCode::BAD_REQUEST, "BadRequestException", error.message(), error.hint())
            }
            _ => error.into(),
        }
    }

    /// For the log. The guard reports its own refusals.
    pub fn reason_for_refusal(&self) -> Option<&'static str> {
        match (self.kind, self.status) {
            (ILLEGAL_EVOLUTION, _) => Some("evolution"),
            (PATH_NOT_ALLOWED, _) => Some("path"),
            (_, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Some("token"),
            _ => None,
        }
    }
}

/// What a commit made, or `None` if another writer came first.
pub(super) fn landed(outcome: CommitOutcome) -> Reply<Option<Vec<Object>>> {
    match outcome {
        CommitOutcome::Committed(objects) => Ok(Some(objects)),
        CommitOutcome::Conflict(_) => Ok(None),
        CommitOutcome::Unknown(cause) => {
            Err(Failure::state_unknown(StatusCode::INTERNAL_SERVER_ERROR, cause.message()))
        }
    }
}

impl From<nunatak_catalog::Error> for Failure {
    fn from(error: nunatak_catalog::Error) -> Self {
        let (status, kind) = match error.kind() {
            ErrorKind::NoSuchNamespace => (StatusCode::NOT_FOUND, "NoSuchNamespaceException"),
            ErrorKind::NamespaceExists | ErrorKind::ObjectExists => {
                (StatusCode::CONFLICT, "AlreadyExistsException")
            }
            ErrorKind::NamespaceNotEmpty => (StatusCode::CONFLICT, "NamespaceNotEmptyException"),
            ErrorKind::InvalidName | ErrorKind::InvalidInput => {
                (StatusCode::BAD_REQUEST, "BadRequestException")
            }
            ErrorKind::Unsupported => (StatusCode::BAD_REQUEST, "UnsupportedOperationException"),
            ErrorKind::Refused => (StatusCode::BAD_REQUEST, REFUSED_BY_GUARD),
            ErrorKind::OutOfBounds => (StatusCode::FORBIDDEN, PATH_NOT_ALLOWED),
            ErrorKind::Database => (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailableException"),
            // A lost metadata file is among these: with a 404, a client would take the name to be free.
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "ServiceFailureException"),
        };
        Self::explained(status, kind, error.message(), error.hint())
    }
}

impl From<nunatak_dialect::Error> for Failure {
    fn from(error: nunatak_dialect::Error) -> Self {
        use ErrorClass as Class;
        let is = |classes: &[Class]| classes.contains(&error.class());
        let (status, kind) = if is(&[Class::REFUSED_BY_GUARD]) {
            (StatusCode::BAD_REQUEST, REFUSED_BY_GUARD)
        } else if is(&[Class::PATH_NOT_ALLOWED]) {
            (StatusCode::FORBIDDEN, PATH_NOT_ALLOWED)
        } else if is(&[Class::COMMIT_CONFLICT]) {
            (StatusCode::CONFLICT, "CommitFailedException")
        } else if is(&[Class::COMMIT_STATE_UNKNOWN]) {
            (StatusCode::INTERNAL_SERVER_ERROR, "CommitStateUnknownException")
        } else if is(&[Class::CATALOG_UNAVAILABLE]) {
            (StatusCode::SERVICE_UNAVAILABLE, "ServiceUnavailableException")
        } else if is(&[Class::STORAGE_FAILURE, Class::READ_ONLY_CATALOG, Class::INTERNAL_ERROR]) {
            (StatusCode::INTERNAL_SERVER_ERROR, "ServiceFailureException")
        } else {
            (StatusCode::BAD_REQUEST, "BadRequestException")
        };
        Self::explained(status, kind, error.message(), error.hint())
    }
}

impl From<iceberg::Error> for Failure {
    fn from(error: iceberg::Error) -> Self {
        let mut failure = Self::from(nunatak_catalog::Error::from(error));
        if failure.message.contains("redundant partition") {
            failure.message += " Leave one of the two out. If both are void, upgrade the table's format.";
        }
        failure
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let error = json!({"message": self.message, "type": self.kind, "code": self.status.as_u16()});
        let challenge = (self.status == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
        (self.status, challenge, axum::Extension(self), Json(json!({"error": error}))).into_response()
    }
}
