//! The IngressClass of an Ingress, an IngressRoute or an HTTPProxy.

use super::builder::Builder;
use super::controllers::{CLASS_ANNOTATIONS, Controller};
use super::text;
use crate::lookup::related::{Reference, Relation};
use crate::value::Value;

const DEFAULT: &str = "ingressclass.kubernetes.io/is-default-class";

pub(super) struct Class<'a> {
    pub(super) name: &'a str,
    /// Null where there is none, or it cannot be read.
    pub(super) object: &'a Value,
    /// The cluster has classes, and none is of this name.
    pub(super) is_missing: bool,
}

/// Makes the class of `route` the builder's parent. If `controller` is given, only its own default
/// class applies.
pub(super) fn enter<'a>(
    route: &'a Value,
    controller: Option<&Controller>,
    builder: &mut Builder<'_, 'a>,
) -> Class<'a> {
    let classes = (builder.subject.related).fetched(&Reference::all(Relation::IngressClass));
    let annotations = &route["metadata"]["annotations"];
    let field = route["spec"]
        .get("ingressClassName")
        .filter(|it| !text(it).is_empty());
    let written = field.or_else(|| CLASS_ANNOTATIONS.iter().find_map(|it| annotations.get(it)));
    let is_default = |class: &&Value| {
        text(&class["metadata"]["annotations"][DEFAULT]) == "true"
            && controller.is_none_or(|it| it.is_identified_by(class))
    };
    let object = match written {
        Some(name) => classes.named(text(name)).map(|class| &class.value),
        None => classes.values().find(is_default),
    };
    let is_missing = field.is_some() && object.is_none() && !classes.objects.is_empty();
    let object = object.unwrap_or(&Value::Null);
    let name = written.unwrap_or(&object["metadata"]["name"]);
    builder.set_parent(object, name);
    Class {
        name: text(name),
        object,
        is_missing,
    }
}
