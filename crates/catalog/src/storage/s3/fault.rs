//! Says why a request failed, and what to do.
//!
//! A server's answer is never passed on, since it can repeat the session token and the key's id.

use object_store::client::{HttpError, HttpErrorKind};

use crate::error::{Error, ErrorKind, causes};
use crate::storage::{Cause, own_error};

pub(super) const CHECK_KEYS: &str = "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN.";
const CHECK_ENDPOINT: &str = "Check AWS_ENDPOINT_URL and AWS_REGION, and that the server is running.";

/// Where requests go.
#[derive(Debug)]
pub(super) struct Site {
    pub bucket: String,
    pub endpoint: String,
}

impl Site {
    /// An error whose source is our own, with a message that can follow "Cannot read …: ".
    pub fn explain(&self, error: object_store::Error) -> object_store::Error {
        if own_error(&error).is_some() {
            return error;
        }
        // `object_store` offers the status and the body only as text.
        let text = innermost(&error);
        let code = between(&text, "<Code>", "</Code>").filter(|code| code.chars().all(char::is_alphanumeric));
        let source = Box::new(match causes(&error).find_map(|cause| cause.downcast_ref::<HttpError>()) {
            Some(http) => self.unanswered(http, &text),
            None => self.refused(between(&text, "status code: ", ":"), code, &text),
        });
        match error {
            object_store::Error::NotFound { path, .. } if matches!(code, None | Some("NoSuchKey")) => {
                object_store::Error::NotFound { path, source }
            }
            _ => object_store::Error::Generic { store: "S3", source },
        }
    }

    fn unanswered(&self, error: &HttpError, text: &str) -> Error {
        let endpoint = &self.endpoint;
        let reason = match error.kind() {
            HttpErrorKind::Connect => format!("{endpoint} cannot be reached: {text}"),
            HttpErrorKind::Timeout => format!("{endpoint} did not answer in time"),
            _ => format!("the connection to {endpoint} failed: {text}"),
        };
        failure(reason, CHECK_ENDPOINT)
    }

    fn refused(&self, status: Option<&str>, code: Option<&str>, text: &str) -> Error {
        let Self { bucket, endpoint } = self;
        let has_status = |number: &str| status.is_some_and(|status| status.starts_with(number));
        let denied = |kind| {
            Error::new(kind, format!("{endpoint} denied access to the bucket {bucket}"))
                .with_hint(format!("{CHECK_KEYS} If they are right, check what the bucket allows them."))
        };
        let misplaced = || {
            let reason = format!("the bucket {bucket} is in another region");
            failure(reason, "Set AWS_REGION to the bucket's region.")
        };
        match code {
            Some("NoSuchBucket") => failure(
                format!("the bucket {bucket} does not exist at {endpoint}"),
                "Create the bucket, or check its name and AWS_ENDPOINT_URL.",
            ),
            Some(
                code @ ("InvalidAccessKeyId" | "SignatureDoesNotMatch" | "InvalidToken" | "ExpiredToken"),
            ) => failure(format!("{endpoint} refused the keys ({code})"), CHECK_KEYS),
            Some("RequestTimeTooSkewed") => {
                failure(format!("the clock of {endpoint} differs from ours"), "Set this machine's clock.")
            }
            Some("AuthorizationHeaderMalformed" | "PermanentRedirect") => misplaced(),
            Some("AccessDenied") => denied(ErrorKind::ReadOnly),
            None if has_status("401") || has_status("403") => denied(ErrorKind::Storage),
            None if text.starts_with("Received redirect") => misplaced(),
            _ if has_status("412") => {
                failure("it was replaced while it was being read".into(), "Run the statement again.")
            }
            _ => Error::new(
                ErrorKind::Storage,
                match (status, code) {
                    (Some(status), Some(code)) => format!("{endpoint} answered {status} ({code})"),
                    (Some(answer), None) | (None, Some(answer)) => format!("{endpoint} answered {answer}"),
                    (None, None) => text.split('<').next().unwrap_or_default().to_owned(),
                },
            ),
        }
    }
}

pub(super) fn failure(reason: String, hint: &str) -> Error {
    Error::new(ErrorKind::Storage, reason).with_hint(hint)
}

fn innermost(error: &Cause) -> String {
    causes(error).last().map(ToString::to_string).unwrap_or_default()
}

fn between<'a>(text: &'a str, start: &str, end: &str) -> Option<&'a str> {
    Some(text.split_once(start)?.1.split_once(end)?.0)
}
