//! Kinds, and finding one by any spelling that kubectl takes.

use std::sync::Arc;

use super::{Error, builtin};
use crate::diagnostic::suggestion;

/// A kind at one version.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind {
    /// `Ingress`
    pub(crate) name: Arc<str>,
    /// Empty for the core group.
    pub(crate) group: String,
    /// `networking.k8s.io/v1`
    pub(crate) api_version: Arc<str>,
    /// `ingresses`, as in URLs and RBAC rules.
    pub(crate) plural: String,
    pub(super) short_names: Vec<String>,
    pub(crate) is_namespaced: bool,
    /// False when the source says that it has no `status`.
    pub(crate) may_have_status: bool,
    pub(super) can_watch: bool,
}

impl Kind {
    /// A kind that no API server described. Its plural is the usual English one.
    pub(super) fn assumed(api_version: &str, name: &str, is_namespaced: bool) -> Kind {
        Kind {
            name: name.into(),
            group: split_api_version(api_version).0.to_owned(),
            api_version: api_version.into(),
            plural: plural_of(name),
            short_names: Vec::new(),
            is_namespaced,
            may_have_status: true,
            can_watch: true,
        }
    }

    pub(super) fn is_secret(&self) -> bool {
        self.group.is_empty() && &*self.name == "Secret"
    }

    /// Judged by its name alone, since only the way that its objects are stored depends on it.
    pub(super) fn is_route(&self) -> bool {
        self.name.ends_with("Route")
            || matches!(&*self.name, "Ingress" | "HTTPProxy" | "VirtualService")
    }

    /// `ingresses.networking.k8s.io`
    pub(super) fn full_name(&self) -> String {
        match self.group.as_str() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }
}

/// The group and the version.
pub(super) fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}

fn plural_of(name: &str) -> String {
    let name = name.to_lowercase();
    match name.strip_suffix('y') {
        Some(stem) if !stem.ends_with(['a', 'e', 'o', 'u']) => format!("{stem}ies"),
        _ if name == "endpoints" => name,
        _ if name.ends_with(['s', 'x']) || name.ends_with("ch") => format!("{name}es"),
        _ => format!("{name}s"),
    }
}

/// A kind as a spec names it.
pub(crate) struct KindRef {
    written: String,
    word: String,
    /// What follows the word: the group or its first labels.
    qualifier: Option<String>,
    /// The group of `apiVersion`.
    group: Option<String>,
    version: Option<String>,
}

impl KindRef {
    /// Reads `WORD[[.VERSION].GROUP]`.
    pub(super) fn new(kind: &str, api_version: Option<&str>) -> KindRef {
        let lower = kind.trim().to_lowercase();
        let (word, rest) = lower.split_once('.').unzip();
        let (version, qualifier) = match rest.and_then(|rest| rest.split_once('.')) {
            Some((version, group)) if is_version(version) => (Some(version), Some(group)),
            _ => (None, rest),
        };
        let given = api_version.map(|text| text.trim().to_lowercase());
        let (group, given_version) = match given.as_deref() {
            None => (None, None),
            Some(group) if !group.contains('/') && !is_version(group) => (Some(group), None),
            Some(both) => Some(split_api_version(both)).unzip(),
        };
        KindRef {
            written: match api_version {
                Some(api_version) => format!("{kind:?} of {api_version}"),
                None => format!("{kind:?}"),
            },
            word: word.unwrap_or(&lower).to_owned(),
            qualifier: qualifier.map(str::to_owned),
            group: group.map(str::to_owned),
            version: given_version.or(version).map(str::to_owned),
        }
    }

    fn is_name_of(&self, kind: &Kind) -> bool {
        self.word == kind.plural || self.word.eq_ignore_ascii_case(&kind.name)
    }

    fn is_short_for(&self, kind: &Kind) -> bool {
        kind.short_names.contains(&self.word)
    }

    fn allows_group(&self, group: &str) -> bool {
        let is_prefix = |qualifier: &String| {
            let rest = group.strip_prefix(qualifier.as_str());
            rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        self.qualifier.as_ref().is_none_or(is_prefix)
            && self.group.as_ref().is_none_or(|wanted| wanted == group)
    }
}

fn is_version(text: &str) -> bool {
    let rest = text.strip_prefix('v').unwrap_or_default();
    rest.starts_with(|first: char| first.is_ascii_digit()) && !rest.contains('.')
}

/// Every kind of a source. Within a group, the preferred version comes first.
pub(super) struct KindCatalog {
    pub(super) kinds: Vec<Arc<Kind>>,
    /// The groups of aggregated APIs that do not answer, whose kinds may be lacking.
    pub(super) stale_groups: Vec<String>,
    /// Manifests cannot be converted between versions, so there any version stands for another.
    pub(super) is_cluster: bool,
}

impl KindCatalog {
    pub(super) fn find(&self, kind_ref: &KindRef) -> Result<Arc<Kind>, Error> {
        let mut choices = self.choices(kind_ref, KindRef::is_name_of);
        if choices.is_empty() {
            choices = self.choices(kind_ref, KindRef::is_short_for);
        }
        let exact = kind_ref.qualifier.as_ref();
        let winner = (choices.iter().find(|kind| kind.group.is_empty()))
            .or_else(|| choices.iter().find(|kind| Some(&kind.group) == exact))
            .or_else(|| choices.iter().find(|kind| builtin::has_group(&kind.group)));
        match (winner, choices.as_slice()) {
            (Some(kind), _) | (None, [kind]) => Ok(Arc::clone(kind)),
            (None, []) => Err(self.unknown(kind_ref)),
            (None, several) => {
                let mut names: Vec<_> = several.iter().map(|kind| kind.full_name()).collect();
                names.sort();
                Err(Error::Invalid(format!(
                    "the kind {} is ambiguous: write {}",
                    kind_ref.written,
                    names.join(" or ")
                )))
            }
        }
    }

    /// The kinds that fit, each at its best version.
    fn choices(&self, kind_ref: &KindRef, fits: fn(&KindRef, &Kind) -> bool) -> Vec<&Arc<Kind>> {
        let version = kind_ref.version.as_deref().filter(|_| self.is_cluster);
        let mut choices: Vec<&Arc<Kind>> = Vec::new();
        for kind in &self.kinds {
            if fits(kind_ref, kind)
                && kind_ref.allows_group(&kind.group)
                && version.is_none_or(|version| version == kind.version())
                && !(choices.iter())
                    .any(|other| other.group == kind.group && other.name == kind.name)
            {
                choices.push(kind);
            }
        }
        choices
    }

    fn unknown(&self, kind_ref: &KindRef) -> Error {
        let other_versions: Vec<_> = (self.kinds.iter())
            .filter(|kind| kind_ref.is_name_of(kind) || kind_ref.is_short_for(kind))
            .map(|kind| &*kind.api_version)
            .collect();
        let hint = if other_versions.is_empty() {
            let names = self
                .kinds
                .iter()
                .flat_map(|kind| [&*kind.name, &kind.plural]);
            suggestion(&kind_ref.word, names)
        } else {
            format!(", only of {}", other_versions.join(" and "))
        };
        if let Some(group) = (self.stale_groups.iter()).find(|it| kind_ref.allows_group(it)) {
            return Error::Unavailable(format!(
                "the API {group} is down, and no other serves the kind {}{hint}",
                kind_ref.written
            ));
        }
        let lack = if self.is_cluster {
            "the cluster serves"
        } else {
            "the manifests hold"
        };
        Error::UnknownKind(format!("{lack} no kind {}{hint}", kind_ref.written))
    }
}
