//! Tells canaryd's documents from others. A document that was meant for canaryd is never skipped,
//! because its checks would silently not run.

use crate::diagnostic::{Anchor, Diagnostic, Path, Severity, nearest, suggestion};
use crate::resolve::Dialect;
use crate::spec::{API_VERSION, GREENHOUSE_API_VERSION, GROUP, Kind};
use crate::value::Value;

pub(super) const NO_KIND: &str = "this document has no kind, such as \"kind: Canary\"";
pub(super) const MODULES: &str = "these are blackbox_exporter's modules, which have no targets: give the file to \
    `serve --blackbox-config`, or to `import` with its Probes";
const UNTRANSLATED: &str = "this kind has no translation: of canary-checker's, only Canary is read";

pub(super) enum DocumentClass {
    Ours(Kind),
    /// The document belongs to another API group.
    Foreign,
    /// Nothing in it suggests a Kubernetes-style document.
    Unlabelled,
    Malformed(Diagnostic),
}

pub(super) fn identify(document: &Value) -> DocumentClass {
    let version = document["apiVersion"].scalar_text().unwrap_or_default();
    let version = version.trim().to_ascii_lowercase();
    let written = document["kind"].scalar_text();
    let kind = written.as_deref().and_then(kind_named);
    if version == GREENHOUSE_API_VERSION {
        return match kind {
            Some(kind @ (Kind::PluginPreset | Kind::Plugin)) => DocumentClass::Ours(kind),
            _ if written.as_deref() == Some("Cluster") => DocumentClass::Ours(Kind::TargetCluster),
            _ => DocumentClass::Foreign,
        };
    }
    if super::translate::canary_checker::is_in_group(document) && written.is_some() {
        return match kind {
            Some(Kind::Canary) => DocumentClass::Ours(Kind::Canary),
            _ => malformed("kind", Anchor::Value, UNTRANSLATED.into()),
        };
    }
    if !version.is_empty() && version != API_VERSION {
        if !was_meant_as_ours(&version, kind) {
            return DocumentClass::Foreign;
        }
        let message = format!("unknown apiVersion {version:?}, expected {API_VERSION:?}");
        return malformed("apiVersion", Anchor::Value, message);
    }
    match (kind, written) {
        (Some(kind), _) => DocumentClass::Ours(kind),
        (None, Some(written)) => unknown_kind(&written, !version.is_empty()),
        (None, None) => without_kind(document),
    }
}

pub(super) fn dialect(document: &Value) -> Dialect {
    let version = document["apiVersion"].as_str().unwrap_or_default();
    match version.trim().eq_ignore_ascii_case(GREENHOUSE_API_VERSION) {
        true => Dialect::Greenhouse,
        false => Dialect::Canaryd,
    }
}

/// Whether it is a `kind: List`, or the API server's list of one of our kinds.
pub(super) fn is_list(document: &Value) -> bool {
    let kind = document["kind"].as_str().unwrap_or_default();
    let lower = kind.to_ascii_lowercase();
    let of = lower.strip_suffix("list");
    of.is_some_and(|of| of.is_empty() || kind_named(of).is_some())
        && matches!(document.get("items"), Some(Value::List(_) | Value::Null))
}

/// Whether a file may hold one of our documents, however garbled.
pub(super) fn mentions_our_kinds(text: &str) -> bool {
    let names_one = |line: &str| Kind::ALL.iter().any(|kind| line.contains(kind.name()));
    text.lines()
        .any(|line| line.contains("kind") && names_one(line))
}

fn kind_named(name: &str) -> Option<Kind> {
    let mut kinds = Kind::ALL.iter().copied();
    kinds.find(|kind| kind.name().eq_ignore_ascii_case(name.trim()))
}

fn was_meant_as_ours(version: &str, kind: Option<Kind>) -> bool {
    let group = version.split('/').next().unwrap_or_default();
    // Kubernetes' own groups have no dot, and have none of our kinds.
    let in_no_group = kind.is_some() && !group.contains('.');
    // A file may have been cut off in the middle of this very line.
    let is_cut = API_VERSION.starts_with(version);
    in_no_group || is_cut || group.starts_with("canaryd") || nearest(group, [GROUP]).is_some()
}

fn unknown_kind(written: &str, in_our_group: bool) -> DocumentClass {
    let known = Kind::ALL.iter().map(|kind| kind.name());
    let mut advice = suggestion(written, known.clone());
    if advice.is_empty() {
        advice = format!(", expected {}", Vec::from_iter(known).join(" or "));
        if !in_our_group {
            advice += ": a document of another API group needs its apiVersion";
        }
    }
    let message = format!("unknown kind {written:?}{advice}");
    malformed("kind", Anchor::Value, message)
}

fn without_kind(document: &Value) -> DocumentClass {
    let keys = || document.entries().map(|(key, _)| key);
    let is_near = |key: &&str| *key != "kind" && nearest(key.trim(), ["kind"]).is_some();
    if let Some(near) = keys().find(is_near) {
        let message = format!("unknown field {near:?}, did you mean \"kind\"?");
        return malformed(near, Anchor::Key, message);
    }
    if keys().any(|key| matches!(key, "apiVersion" | "kind" | "metadata" | "spec" | "steps")) {
        return malformed("kind", Anchor::Value, NO_KIND.into());
    }
    DocumentClass::Unlabelled
}

fn malformed(field: &str, anchor: Anchor, message: String) -> DocumentClass {
    DocumentClass::Malformed(Diagnostic {
        severity: Severity::Error,
        at: Path::default().key(field),
        anchor,
        message,
    })
}
