//! The CustomResourceDefinitions, made from the types of specs and statuses.

use serde_json::{Value as Json, json};

use super::client::Resource;
use super::{canaries, notifiers, presets, status_pages};
use crate::schema::{choices, of_spec, types, without_null};
use crate::spec::{GROUP, Kind, inlined_schema};

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

pub(crate) struct Definition {
    kind: Kind,
    resource: Resource,
    short_names: &'static [&'static str],
    status: Option<fn() -> Json>,
    columns: &'static [Column],
}

/// A column of `kubectl get`: its name, type and JSONPath, and whether it takes `-o wide`.
struct Column(&'static str, &'static str, &'static str, bool);

const READY: Column = Column(
    "Ready",
    "string",
    r#".status.conditions[?(@.type=="Ready")].status"#,
    false,
);
const AGE: Column = Column("Age", "date", ".metadata.creationTimestamp", false);
const MESSAGE: Column = Column("Message", "string", ".status.conditions[0].message", false);

pub(crate) const DEFINITIONS: &[Definition] = &[
    Definition {
        kind: Kind::Canary,
        resource: Resource::CANARY,
        short_names: &["cny"],
        status: Some(inlined_schema::<canaries::Status>),
        columns: &[
            READY,
            Column("State", "string", ".status.state", false),
            Column("Since", "date", ".status.verdict.since", false),
            Column("Passed", "integer", ".status.passed", false),
            Column("Failed", "integer", ".status.failed", false),
            Column("Schedule", "string", ".spec.schedule", true),
            AGE,
            MESSAGE,
        ],
    },
    Definition {
        kind: Kind::PluginPreset,
        resource: Resource::PRESET,
        short_names: &[],
        status: Some(inlined_schema::<presets::PresetStatus>),
        columns: &[
            READY,
            Column("Plugins", "integer", ".status.plugins", false),
            Column("Failed", "integer", ".status.failed", false),
            AGE,
            MESSAGE,
        ],
    },
    Definition {
        kind: Kind::Plugin,
        resource: Resource::PLUGIN,
        short_names: &[],
        status: Some(inlined_schema::<presets::PluginStatus>),
        columns: &[
            READY,
            Column("Cluster", "string", ".spec.clusterName", false),
            AGE,
            MESSAGE,
        ],
    },
    Definition {
        kind: Kind::TargetCluster,
        resource: Resource::CLUSTER,
        short_names: &[],
        status: None,
        columns: &[AGE, Column("Labels", "string", ".metadata.labels", true)],
    },
    Definition {
        kind: Kind::ClusterConfigTemplate,
        resource: Resource::TEMPLATE,
        short_names: &[],
        status: None,
        columns: &[Column("Path", "string", ".spec.configPath", false), AGE],
    },
    Definition {
        kind: Kind::FeatureFlagInProcessConfiguration,
        resource: Resource::FLAG_CONFIGURATION,
        short_names: &[],
        status: None,
        columns: &[
            Column("Host", "string", ".spec.host", false),
            Column("Selector", "string", ".spec.selector", false),
            AGE,
        ],
    },
    Definition {
        kind: Kind::StatusPage,
        resource: Resource::STATUS_PAGE,
        short_names: &[],
        status: Some(inlined_schema::<status_pages::PageStatus>),
        columns: &[
            READY,
            Column("Title", "string", ".spec.title", false),
            AGE,
            MESSAGE,
        ],
    },
    Definition {
        kind: Kind::Notifier,
        resource: Resource::NOTIFIER,
        short_names: &[],
        status: Some(inlined_schema::<notifiers::NotifierStatus>),
        columns: &[
            READY,
            Column("Destination", "string", ".status.destination", false),
            AGE,
            MESSAGE,
        ],
    },
];

impl Definition {
    /// The CRD's name, such as `canaries.canaryd.dev`.
    pub(crate) fn name(&self) -> String {
        format!("{}.{GROUP}", self.resource.plural)
    }

    pub(crate) fn is_called(&self, word: &str) -> bool {
        let names = [self.resource.kind, self.resource.plural, &self.name()];
        (names.iter().chain(self.short_names)).any(|name| name.eq_ignore_ascii_case(word))
    }

    pub(crate) fn to_yaml(&self) -> std::io::Result<String> {
        let Resource {
            kind,
            plural,
            is_namespaced,
            ..
        } = self.resource;
        let mut names = json!({"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "categories": ["canaryd"]});
        if !self.short_names.is_empty() {
            names["shortNames"] = self.short_names.into();
        }
        let definition = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": self.name()},
            "spec": {
                "group": GROUP,
                "names": names,
                "scope": if is_namespaced { "Namespaced" } else { "Cluster" },
                "versions": [self.version()],
            },
        });
        let text = serde_yaml::to_string(&definition).map_err(std::io::Error::other)?;
        Ok(format!("---\n# Generated by `canaryd crds`.\n{text}"))
    }

    fn version(&self) -> Json {
        let columns = self.columns.iter().map(|Column(name, r#type, path, is_wide)| {
            json!({"name": name, "type": r#type, "jsonPath": path, "priority": u8::from(*is_wide)})
        });
        let spec = of_spec(self.kind);
        let convert = match self.kind {
            Kind::FeatureFlagInProcessConfiguration => strict,
            _ => lenient,
        };
        let mut root = json!({"type": "object", "description": description(&spec), "properties": {"spec": convert(&spec)}});
        let mut version = json!({"name": "v1", "served": true, "storage": true, "additionalPrinterColumns": Vec::from_iter(columns)});
        if let Some(status) = self.status {
            root["properties"]["status"] = typed(&status());
            // Without a status, kstatus would count an object as ready before the operator had seen
            // it.
            root["properties"]["status"]["default"] = json!({"observedGeneration": -1});
            version["subresources"] = json!({"status": {}});
        }
        version["schema"] = json!({"openAPIV3Schema": root});
        version
    }
}

/// Names and describes the fields, and constrains none. A file may hold a template, a number or a
/// lone item where the type says otherwise, and a typo must reach the loader, which explains it.
fn lenient(exact: &Json) -> Json {
    let mut schema = with_children(exact, lenient);
    schema[PRESERVE] = true.into();
    schema["nullable"] = true.into();
    schema
}

/// For a spec whose mistakes no status would show: the API server refuses them.
fn strict(exact: &Json) -> Json {
    let (inner, mut schema) = (without_null(exact), with_children(exact, strict));
    for keyword in ["required", "pattern", "minimum", "maximum"] {
        if let Some(rule) = inner.get(keyword) {
            schema[keyword] = rule.clone();
        }
    }
    schema["type"] = types(inner).first().copied().unwrap_or("object").into();
    if let Some(words) = choices(inner) {
        (schema["type"], schema["enum"]) = ("string".into(), words.into());
    } else if let Some(variants) = inner["oneOf"].as_array() {
        (schema["minProperties"], schema["maxProperties"]) = (1.into(), 1.into());
        for variant in variants {
            for (name, field) in variant["properties"].as_object().into_iter().flatten() {
                schema["properties"][name] = strict(field);
                schema["properties"][name]["description"] = description(variant).into();
            }
        }
    }
    schema
}

/// Unknown fields are kept here too: an operator that is newer than its CRDs would otherwise
/// never find the status that it wrote.
fn typed(exact: &Json) -> Json {
    let mut schema = with_children(exact, typed);
    match types(without_null(exact))[..] {
        ["object"] => (schema["type"], schema[PRESERVE]) = ("object".into(), true.into()),
        [only] => schema["type"] = only.into(),
        _ => (schema["nullable"], schema[PRESERVE]) = (true.into(), true.into()),
    }
    schema
}

fn with_children(exact: &Json, convert: fn(&Json) -> Json) -> Json {
    let (inner, mut schema) = (without_null(exact), json!({}));
    if let Some(text) = description(exact) {
        schema["description"] = text.into();
    }
    for (name, field) in inner["properties"].as_object().into_iter().flatten() {
        schema["properties"][name] = convert(field);
    }
    if let Some(item) = inner.get("items") {
        schema["items"] = convert(item);
    }
    schema
}

fn description(exact: &Json) -> Option<String> {
    let inner = without_null(exact);
    let text = (exact["description"]
        .as_str()
        .or(inner["description"].as_str()))?
    .replace('\n', " ");
    Some(match choices(inner) {
        Some(words) if !words.iter().all(|word| text.contains(word)) => {
            format!("{text} One of: {}.", words.join(", "))
        }
        _ => text,
    })
}
