//! When a domain's registration ends.

use jiff::Timestamp;

use super::{Failure, Reason};
use crate::spec::Duration;
use crate::value::Value;

#[derive(Clone, Copy)]
pub(crate) struct Registration {
    pub(crate) end: Timestamp,
}

impl Registration {
    /// From the result field [`super::EXPIRES_AT`].
    pub(crate) fn of(expires_at: &Value) -> Option<Registration> {
        let end = expires_at.as_str()?.parse().ok()?;
        Some(Registration { end })
    }

    pub(crate) fn expect_valid_for(self, needed: Duration) -> Result<(), Failure> {
        match super::certificate::describe_expiry(self.end, needed) {
            Some(what) => Err(Failure::new(
                Reason::Expiry,
                format!("the registration {what}"),
            )),
            None => Ok(()),
        }
    }
}
