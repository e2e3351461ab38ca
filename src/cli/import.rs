//! `canaryd import`: prints other tools' files as canaryd's own.

use std::path::PathBuf;

use clap::Args;
use serde::{Serialize, Serializer};
use serde_saphyr::FlowSeq;

use super::{Error, Outcome, stderr, validate};
use crate::load::{self, Document};
use crate::schema::MANAGED_METADATA;
use crate::spec::Kind;
use crate::value::Value;

/// The order in which a person writes fields. `*` stands for all others, in alphabetical order.
const ORDER: &str = "apiVersion kind metadata spec name namespace schedule timeZone suspend \
    forEach when needs target url address method status headers username tokenUrl clientId \
    namespaceSelector labelSelector fieldSelector type labels * params steps expect allowEmpty \
    assert timeout retries retryDelay";
/// Maps whose keys the user chose. They are not reordered.
const FREE_FORM: [&str; 8] = [
    "annotations",
    "default",
    "form",
    "headers",
    "json",
    "labels",
    "query",
    "value",
];
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Args)]
pub(super) struct Arguments {
    /// Files of canary-checker, Gatus or blackbox_exporter (with Probes or scrape configs), folders of them, or - for standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
}

pub(super) fn run(arguments: &Arguments) -> Result<Outcome, Error> {
    let input = load::read(&arguments.paths, load::Purpose::Import);
    let foreign = input.foreign;
    let (_, documents) = validate::compile(input)?;
    let wanted = documents
        .iter()
        .filter(|it| it.kind == Kind::Canary || it.is_translated());
    let printed = wanted.map(to_yaml).collect::<Result<Vec<_>, _>>()?;
    let others = foreign + documents.len() - printed.len();
    if others > 0 {
        stderr::print(format!(
            "warning: only Canaries are printed: documents of other kinds left out: {others}"
        ));
    }
    super::print(printed.join("---\n").as_bytes())
}

fn to_yaml(document: &Document) -> Result<String, String> {
    let options = serde_saphyr::ser_options! {
        compact_list_indent: false,
        folded_wrap_chars: 200,
    };
    let entries = document.value.entries().map(|(key, value)| match key {
        "metadata" => (key, written_metadata(document)),
        _ => (key, value.clone()),
    });
    let ordered = Ordered {
        key: "",
        value: &Value::map(entries),
    };
    serde_saphyr::to_string_with_options(&ordered, options).map_err(|error| {
        format!(
            "cannot write {} {}: {error}",
            document.kind.name(),
            document.key
        )
    })
}

/// Without the default namespace, and without what a cluster noted of the old object.
fn written_metadata(document: &Document) -> Value {
    let is_written = |key: &str| match key {
        "namespace" => document.has_namespace,
        _ => !MANAGED_METADATA.contains(&key),
    };
    let entries = document.value["metadata"].entries();
    let kept = entries.filter(|(key, _)| is_written(key));
    let kept = kept.map(|(key, value)| match (key, value.as_map()) {
        ("annotations", Some(map)) => (key, map.without(LAST_APPLIED).into()),
        _ => (key, value.clone()),
    });
    Value::map(kept.filter(|(_, value)| *value != Value::map::<&str>([])))
}

/// A value and the key that it stands under.
struct Ordered<'v> {
    key: &'v str,
    value: &'v Value,
}

impl Serialize for Ordered<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.value {
            Value::List(items) if items.iter().all(is_short) => {
                FlowSeq(items).serialize(serializer)
            }
            Value::List(items) => {
                serializer.collect_seq(items.iter().map(|value| Ordered { value, ..*self }))
            }
            Value::Map(map) if !FREE_FORM.contains(&self.key) => {
                let mut entries = Vec::from_iter(map.iter());
                entries.sort_by_key(|(key, _)| rank(key));
                let entries = entries.into_iter();
                serializer.collect_map(entries.map(|(key, value)| (key, Ordered { key, value })))
            }
            other => other.serialize(serializer),
        }
    }
}

fn is_short(item: &Value) -> bool {
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "-_.".contains(letter);
    (item.scalar_text()).is_some_and(|text| text.len() < 32 && text.chars().all(is_plain))
}

fn rank(key: &str) -> Option<usize> {
    let position = |key: &str| ORDER.split_whitespace().position(|known| known == key);
    position(key).or_else(|| position("*"))
}
