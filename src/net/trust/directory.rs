//! Name constraints on distinguished names (`directoryName`), which webpki does not judge.

use x509_parser::prelude::{
    AttributeTypeAndValue, GeneralName, GeneralSubtree, NameConstraints, RelativeDistinguishedName,
    X509Name,
};

use crate::net::certificate::Certificate;

/// A name's parts, each a sorted set of attribute types and values.
type Canonical = Vec<Vec<(Vec<u8>, Vec<u8>)>>;

#[derive(Default)]
pub(super) struct DirectoryConstraints {
    permitted: Vec<Canonical>,
    excluded: Vec<Canonical>,
}

impl From<&NameConstraints<'_>> for DirectoryConstraints {
    fn from(all: &NameConstraints<'_>) -> DirectoryConstraints {
        DirectoryConstraints {
            permitted: bases(&all.permitted_subtrees).map(canonical).collect(),
            excluded: bases(&all.excluded_subtrees).map(canonical).collect(),
        }
    }
}

impl DirectoryConstraints {
    /// The first of the certificate's names that they forbid.
    pub(super) fn violation(&self, certificate: &Certificate<'_>) -> Option<String> {
        if self.permitted.is_empty() && self.excluded.is_empty() {
            return None;
        }
        let subject = Some(certificate.x509.subject()).filter(|name| name.iter().next().is_some());
        let mut names = (subject.into_iter()).chain(certificate.names().filter_map(as_directory));
        let forbidden = names.find(|name| !self.allows(&canonical(name)));
        forbidden.map(ToString::to_string)
    }

    fn allows(&self, name: &Canonical) -> bool {
        let is_within = |bases: &[Canonical]| bases.iter().any(|base| name.starts_with(base));
        (self.permitted.is_empty() || is_within(&self.permitted)) && !is_within(&self.excluded)
    }
}

/// The distinguished names among the subtrees of a constraint.
pub(super) fn bases<'a>(
    subtrees: &'a Option<Vec<GeneralSubtree<'a>>>,
) -> impl Iterator<Item = &'a X509Name<'a>> {
    let subtrees = subtrees.iter().flatten();
    subtrees.filter_map(|subtree| as_directory(&subtree.base))
}

fn as_directory<'a>(name: &'a GeneralName<'a>) -> Option<&'a X509Name<'a>> {
    match name {
        GeneralName::DirectoryName(name) => Some(name),
        _ => None,
    }
}

/// The form in which names are compared. It ignores the string type, ASCII case and runs of spaces.
fn canonical(name: &X509Name<'_>) -> Canonical {
    let attribute = |attribute: &AttributeTypeAndValue<'_>| {
        // Without their zeros, the wide string types read as ASCII.
        let mut value = attribute.as_slice().to_ascii_lowercase();
        value.retain(|byte| *byte != 0);
        let words = value.split(u8::is_ascii_whitespace);
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        (attribute.attr_type().as_bytes().to_vec(), words.join(&b' '))
    };
    let part = |part: &RelativeDistinguishedName<'_>| {
        let mut attributes: Vec<_> = part.iter().map(attribute).collect();
        attributes.sort();
        attributes
    };
    name.iter().map(part).collect()
}
