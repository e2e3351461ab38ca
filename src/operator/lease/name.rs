//! Which Lease the replicas of a shard contend for.

use std::collections::BTreeSet;

use crate::objects::LabelSelector;
use crate::results::text;

#[derive(Clone)]
pub(crate) struct LeaseName {
    pub(super) primary: String,
    /// A name that no other shard has, for when another turns out to have the same `primary`.
    pub(super) unique: Option<String>,
}

impl LeaseName {
    pub(crate) fn given(name: &str) -> LeaseName {
        LeaseName {
            primary: name.to_owned(),
            unique: None,
        }
    }

    /// The name that keys the history. It is the same whichever of the two Leases is held.
    pub(crate) fn history_key(&self) -> &str {
        self.unique.as_ref().unwrap_or(&self.primary)
    }

    /// The primary name hashes the namespaces and the selector with nothing between them, so two
    /// shards can share it. It cannot change, because replicas of version 0.1 contend for it.
    pub(crate) fn of_shard(namespaces: &[String], selector: &LabelSelector) -> LeaseName {
        if namespaces.is_empty() && selector.is_empty() {
            return LeaseName::given("canaryd");
        }
        let namespaces = BTreeSet::from_iter(namespaces.iter().map(String::as_str));
        let namespaces = Vec::from_iter(namespaces).join(",");
        let hashed = |text: String, digits: usize| {
            format!("canaryd-{}", &text::sha256(text.as_bytes())[..digits])
        };
        LeaseName {
            primary: hashed(format!("{namespaces}{selector}"), 8),
            unique: Some(hashed(format!("{namespaces} {selector}"), 16)),
        }
    }
}
