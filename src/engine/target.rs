//! The default name of a result: what its action addressed. Every input here is already redacted.

use crate::value::Value;

/// None when the action addresses nothing that has a name.
pub(super) fn of_action(action: &str, shown: &Value, own_namespace: &str) -> Option<String> {
    let text = |key: &str| shown[key].scalar_text();
    let objects = |kind: &str| {
        let everywhere = text("namespaceSelector").map(|_| "*".into());
        let namespace = text("namespace").or(everywhere);
        let name = text("name").or_else(|| text("labelSelector"));
        let namespace = namespace.as_deref().unwrap_or(own_namespace);
        format!("{kind}/{namespace}/{}", name.as_deref().unwrap_or("*"))
    };
    match action {
        "http" => {
            let url = without_credentials_and_query(&text("url")?);
            Some(match text("address") {
                Some(address) => format!("{url}@{address}"),
                None => url,
            })
        }
        "config" => None,
        "dns" => text("name").map(Into::into),
        "secret" => Some(objects("Secret")),
        "kubernetesResource" | "release" => Some(objects(&text("kind")?)),
        "certificate" | "health" => of_object(&shown["of"]),
        _ => text("address").map(Into::into),
    }
}

/// For an item whose action could not be rendered.
pub(super) fn of_item(shown: &Value) -> String {
    let text = |key: &str| shown[key].scalar_text().map(String::from);
    let whole = || {
        shown
            .scalar_text()
            .map_or_else(|| shown.to_string(), Into::into)
    };
    let name = of_object(shown)
        .or_else(|| {
            ["url", "address", "key", "name", "value"]
                .into_iter()
                .find_map(text)
        })
        .unwrap_or_else(whole);
    if name.contains("://") {
        without_credentials_and_query(&name)
    } else {
        name
    }
}

/// `Kind/namespace/name` for an object, `namespace/name/key` for a stored certificate.
fn of_object(object: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    let parts = if metadata["name"].is_null() {
        object.get("namespace").and(object.get("key"))?;
        [&object["namespace"], &object["name"], &object["key"]]
    } else {
        [&object["kind"], &metadata["namespace"], &metadata["name"]]
    };
    let parts: Vec<&str> = parts.into_iter().filter_map(Value::as_str).collect();
    Some(parts.join("/"))
}

/// Works on text, since a URL that is malformed or partly hidden needs a name as well.
fn without_credentials_and_query(url: &str) -> String {
    let (scheme, rest) = split_scheme(url.trim());
    let (host, path) = split_host(rest);
    let path = path
        .split(['?', '#'])
        .next()
        .filter(|path| !path.is_empty());
    match scheme {
        Some(scheme) => format!("{scheme}://{host}{}", path.unwrap_or("/")),
        None if host == crate::value::HIDDEN => format!("{host}{}", path.unwrap_or("")),
        None if host.ends_with(":443") => format!("https://{host}{}", path.unwrap_or("/")),
        None => format!("http://{host}{}", path.unwrap_or("/")),
    }
}

/// The host and port of a URL or an address, and the path that follows.
pub(super) fn host_and_path(place: &str) -> (&str, &str) {
    split_host(split_scheme(place).1)
}

fn split_scheme(url: &str) -> (Option<&str>, &str) {
    match url.split_once("://") {
        Some((scheme, rest)) if !scheme.contains(['/', '?']) => (Some(scheme), rest),
        _ => (None, url),
    }
}

fn split_host(rest: &str) -> (&str, &str) {
    let (authority, path) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    (authority.rsplit('@').next().unwrap_or(authority), path)
}
