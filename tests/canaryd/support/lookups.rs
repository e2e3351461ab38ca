//! Steps that state what a lookup must find.

/// A step whose lookup must give exactly `expected`, a list in an expression's syntax, as the
/// `field` of each member of its result `list`.
pub fn finds(name: &str, action: &str, list: &str, field: &str, expected: &str) -> String {
    let assertion = format!("result.{list} | map(attribute={field:?}) | list == {expected}");
    let assertion = serde_json::Value::from(assertion.replace('\n', " "));
    format!("- name: {name}\n  {action}\n  assert: [{assertion}]\n")
}

/// The same for the names of the objects that a `kubernetesResource` with these fields finds.
pub fn finds_names(name: &str, fields: &str, expected: &[&str]) -> String {
    let action = format!("kubernetesResource: {{{fields}}}");
    finds(
        name,
        &action,
        "resources",
        "metadata.name",
        &format!("{expected:?}"),
    )
}

/// A `kubernetesResource` step with these fields, and nothing else.
pub fn resource(name: &str, fields: &str) -> String {
    format!("- name: {name}\n  kubernetesResource: {{{fields}}}\n")
}
