//! What a `config` step has published. It never holds a sensitive value.

use std::sync::Arc;

use jiff::Timestamp;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use super::text;
use crate::value::Value;

#[derive(Clone)]
pub(crate) struct Output {
    /// The target of the result that published it.
    pub(crate) target: Arc<str>,
    pub(crate) value: Value,
    /// The start of its text.
    pub(crate) preview: Arc<str>,
    /// `sha256:` and the hash of its whole text.
    pub(crate) digest: Arc<str>,
    /// When the digest last changed.
    pub(crate) since: Timestamp,
    /// The step has failed or been skipped since.
    pub(crate) stale: bool,
    /// Whole objects, for the operator to write.
    pub(crate) config_maps: Vec<Value>,
    pub(crate) is_flag: bool,
    /// It was restored from a status that was too small to hold its value.
    pub(crate) is_value_lost: bool,
}

impl Output {
    /// The engine sets its target later.
    pub(crate) fn new(value: Value, written: &str) -> Output {
        Output {
            target: Arc::default(),
            value,
            preview: text::cut(written, 1024, "").into(),
            digest: format!("sha256:{}", text::sha256(written.as_bytes())).into(),
            since: Timestamp::now(),
            stale: false,
            config_maps: Vec::new(),
            is_flag: false,
            is_value_lost: false,
        }
    }

    pub(crate) fn known_value(&self) -> Option<&Value> {
        (!self.is_value_lost).then_some(&self.value)
    }
}

impl Serialize for Output {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("name", "config")?;
        map.serialize_entry("target", &self.target)?;
        map.serialize_entry("preview", &self.preview)?;
        map.serialize_entry("digest", &self.digest)?;
        map.serialize_entry("lastTransitionTime", &self.since)?;
        map.serialize_entry("stale", &self.stale)?;
        map.serialize_entry("flag", &self.is_flag)?;
        if !self.config_maps.is_empty() {
            map.serialize_entry("configMaps", &self.config_maps)?;
        }
        map.end()
    }
}
