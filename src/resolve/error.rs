//! What goes wrong with an expression: at load, and when it is evaluated.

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
    /// It reached a field that could not be read.
    Unreadable,
    Limit,
    /// Something is missing under a guard, which will catch this.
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

    /// For an expression that has reached this field.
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

    /// Of two errors in one expression, whether this is the one to report.
    pub(super) fn outranks(&self, other: &Error) -> bool {
        let is_serious =
            |error: &Error| matches!(error.kind, ErrorKind::Unreadable | ErrorKind::Limit);
        is_serious(self) && !is_serious(other)
    }

    /// Puts the part of the expression that failed in front of a fault.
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

/// A fault found at load, `offset` bytes into the text that was being read.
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
