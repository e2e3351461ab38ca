//! A page for customers.

use std::collections::BTreeMap;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{parse_time, written_as_text};

/// A page for customers, served on `--public-listen`. It shows the state and history of its
/// components, and never a target, an address, a reason or a message.
#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct StatusPage {
    /// The heading, such as the company's name.
    pub(crate) title: String,
    /// Plain text under the heading.
    pub(crate) description: Option<String>,
    /// An `http://`, `https://` or `data:image/` URL.
    pub(crate) logo: Option<String>,
    /// Shown beside the heading.
    #[serde(default)]
    pub(crate) links: Vec<PageLink>,
    /// The components, under headings.
    pub(crate) groups: Vec<ComponentGroup>,
    /// Announcements. One that is over is only in the feed.
    #[serde(default)]
    pub(crate) notices: Vec<Notice>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PageLink {
    /// The link's text.
    pub(crate) name: String,
    /// An `http://` or `https://` URL.
    pub(crate) url: String,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ComponentGroup {
    /// The group's heading.
    pub(crate) name: String,
    /// Each stands for some of a Canary's targets.
    #[serde(default)]
    pub(crate) components: Vec<Component>,
    /// One component for each value of a label. Whoever sets that value writes on the page.
    pub(crate) components_from: Option<ComponentsFrom>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Component {
    /// What customers call it.
    pub(crate) name: String,
    /// `NAMESPACE/NAME`, or a name in the page's namespace.
    pub(crate) canary: String,
    /// Only this step's targets. Default: those of every check.
    pub(crate) step: Option<String>,
    /// Only the targets that have all these labels.
    #[serde(default)]
    pub(crate) labels: BTreeMap<String, String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ComponentsFrom {
    /// `NAMESPACE/NAME`, or a name in the page's namespace.
    pub(crate) canary: String,
    /// The label whose values name the components. It cannot be `target`.
    pub(crate) label: String,
    /// Only this step's targets. Default: those of every check.
    pub(crate) step: Option<String>,
    /// Only the targets that have all these labels.
    #[serde(default)]
    pub(crate) labels: BTreeMap<String, String>,
}

#[derive(PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct Notice {
    /// Its heading.
    pub(crate) title: String,
    /// Plain text. Line breaks are kept.
    pub(crate) text: Option<String>,
    /// When it begins, such as `2027-01-10T02:00:00Z`. Until then it is shown as upcoming.
    pub(crate) from: Time,
    /// When it is over. Default: never.
    pub(crate) until: Option<Time>,
}

/// An RFC 3339 time, or a date.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Time(pub(crate) jiff::Timestamp);

written_as_text!(Time, "point-in-time", "string");

impl FromStr for Time {
    type Err = String;

    fn from_str(text: &str) -> Result<Time, String> {
        parse_time(text.trim()).map(Time)
    }
}
