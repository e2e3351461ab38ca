//! What a destination is given to send.

use serde::{Deserialize, Serialize};

use crate::incidents::Summary;

/// What goes out in one request or one mail.
pub(crate) struct Message {
    /// Oldest first, and never empty. There is one, unless the destination takes batches.
    pub(crate) notices: Vec<Notice>,
    /// The value of `--location`, or empty.
    pub(crate) location: String,
    /// The URL of the status page, which lists what a message has no room for.
    pub(crate) page_url: String,
    /// How many earlier notices were dropped and have not yet been reported in a message.
    pub(crate) undelivered: u64,
    /// It is from `canaryd notify`, and its incident is made up.
    pub(crate) is_test: bool,
}

impl Message {
    /// Returns the single notice, for a destination that takes no batches.
    pub(super) fn only_notice(&self) -> Result<&Notice, String> {
        match &self.notices[..] {
            [only] => Ok(only),
            _ => Err("this destination takes one notice at a time".into()),
        }
    }
}

/// One event of one incident. It is stored in this form, so its field names must not change.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Notice {
    pub(crate) event: Event,
    pub(crate) incident: Summary,
    /// Why it is sent, if that is not obvious: for example, `when` could not be evaluated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) note: Option<String>,
    /// How many targets of an ended incident are in other incidents now. The note names the first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) still_failing: Option<usize>,
}

impl Notice {
    pub(crate) fn new(event: Event, incident: Summary) -> Notice {
        Notice {
            event,
            incident,
            note: None,
            still_failing: None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Event {
    Opened,
    Escalated,
    Reminder,
    Resolved,
}

impl Event {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Event::Opened => "opened",
            Event::Escalated => "escalated",
            Event::Reminder => "reminder",
            Event::Resolved => "resolved",
        }
    }
}
