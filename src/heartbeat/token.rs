//! Who may report to a step.

use aws_lc_rs::constant_time::verify_slices_are_equal;
use aws_lc_rs::digest::{Digest, SHA256, digest};

/// Only its hash is held, so a comparison does not show its length either.
#[derive(Clone, Copy)]
pub(crate) struct Token(Digest);

impl Token {
    pub(crate) fn new(text: &str) -> Result<Token, String> {
        match text.trim() {
            "" => Err("the token is empty, so no report could be accepted".into()),
            text if text.contains(char::is_control) => Err(
                "the token has a line break or a control character, so no client could send it"
                    .into(),
            ),
            text => Ok(Token(digest(&SHA256, text.as_bytes()))),
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Access {
    /// The step is new or edited, and its token is being read.
    Reading,
    /// The token could not be read, because its source does not answer.
    Unreachable,
    Open(Token),
    /// The token is missing, forbidden or empty.
    Closed,
}

impl Access {
    pub(super) fn admits(&self, offered: &[u8]) -> bool {
        let offered = digest(&SHA256, offered);
        match self {
            Access::Open(Token(own)) => {
                verify_slices_are_equal(own.as_ref(), offered.as_ref()).is_ok()
            }
            Access::Reading | Access::Unreachable | Access::Closed => false,
        }
    }

    pub(super) fn is_unread(&self) -> bool {
        matches!(self, Access::Reading | Access::Unreachable)
    }

    /// An outage of a token's source must not turn good reports away.
    pub(super) fn followed_by(self, next: Access) -> Access {
        match (self, next) {
            (Access::Open(_), Access::Unreachable) => self,
            _ => next,
        }
    }
}
