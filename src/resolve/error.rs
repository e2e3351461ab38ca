//! The errors of compiling an expression and of evaluating it.

use std::fmt;

use super::data::truncated;
use crate::budget::Exceeded;
use crate::results::{Failure, Reason};
use crate::value::Value;

/// Why an evaluation gave no value. It never holds a sensitive value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Error {
    pub(super) kind: ErrorKind,
    message: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ErrorKind {
    Invalid,
    /// The expression reached a field that could not be read.
    Unreadable,
    Limit,
    /// A value is missing inside `default` or `is defined`, which catches this error.
    Absent,
}

impl Error {
    pub(super) const ABSENT: Error = Error {
        kind: ErrorKind::Absent,
        message: String::new(),
    };

    pub(super) fn invalid(message: impl Into<String>) -> Error {
        Error {
            kind: ErrorKind::Invalid,
            message: message.into(),
        }
    }

    pub(super) fn limit(message: impl Into<String>) -> Error {
        Error {
            kind: ErrorKind::Limit,
            message: message.into(),
        }
    }

    /// Builds the error for an expression that has reached an unreadable field.
    pub(super) fn unreadable(field: &Value) -> Error {
        Error {
            kind: if field.is_over_budget() {
                ErrorKind::Limit
            } else {
                ErrorKind::Unreadable
            },
            message: field.why_unreadable().unwrap_or_default().to_owned(),
        }
    }

    /// Whether to report this error in preference to `other`.
    pub(super) fn outranks(&self, other: &Error) -> bool {
        let is_serious =
            |error: &Error| matches!(error.kind, ErrorKind::Unreadable | ErrorKind::Limit);
        is_serious(self) && !is_serious(other)
    }

    /// Prefixes the message with the part of the expression that failed.
    pub(super) fn within(self, source: &str) -> Error {
        match self.kind {
            ErrorKind::Invalid | ErrorKind::Unreadable => Error {
                message: format!("{}: {}", truncated(source), self.message),
                ..self
            },
            ErrorKind::Limit | ErrorKind::Absent => self,
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl From<Exceeded> for Error {
    fn from(limit: Exceeded) -> Error {
        Error::limit(limit.to_string())
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Failure {
        let reason = match error.kind {
            ErrorKind::Limit => Reason::Limit,
            ErrorKind::Unreadable => Reason::Body,
            ErrorKind::Invalid | ErrorKind::Absent => Reason::Template,
        };
        Failure::new(reason, error.message)
    }
}

/// An error found at load, `offset` bytes into the text that was being compiled.
#[derive(Debug, PartialEq)]
pub(super) struct CompileError {
    pub(super) offset: usize,
    pub(super) message: String,
}

impl CompileError {
    pub(super) fn new(offset: usize, message: impl Into<String>) -> CompileError {
        CompileError {
            offset,
            message: message.into(),
        }
    }
}
