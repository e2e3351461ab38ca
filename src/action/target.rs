//! The default name of a result: what its action addressed. Every input here is already redacted.

use crate::value::{HIDDEN, Value};

pub(crate) fn text(shown: &Value) -> Option<String> {
    shown.scalar_text().map(String::from)
}

/// The name for an item whose action could not be rendered.
pub(crate) fn of_item(shown: &Value) -> String {
    let whole = || text(shown).unwrap_or_else(|| shown.to_string());
    let name = of_object(shown)
        .or_else(|| {
            ["url", "address", "key", "name", "value"]
                .into_iter()
                .find_map(|key| text(&shown[key]))
        })
        .or_else(|| of_parts(&shown["object"], ["kind", "namespace", "name"]))
        .unwrap_or_else(whole);
    if name.contains("://") {
        of_url(&name)
    } else {
        name
    }
}

/// `Kind/namespace/name` for an object. For a stored certificate, `namespace/name/key`, and then its
/// alias in a keystore.
pub(crate) fn of_object(object: &Value) -> Option<String> {
    let metadata = &object["metadata"];
    if metadata["name"].is_null() {
        object.get("namespace").and(object.get("key"))?;
        return of_parts(object, ["namespace", "name", "key", "alias"]);
    }
    let parts = [&object["kind"], &metadata["namespace"], &metadata["name"]];
    let parts: Vec<&str> = parts.into_iter().filter_map(Value::as_str).collect();
    Some(parts.join("/"))
}

fn of_parts<const N: usize>(map: &Value, keys: [&str; N]) -> Option<String> {
    let parts: Vec<&str> = keys.iter().filter_map(|key| map[key].as_str()).collect();
    (!parts.is_empty()).then(|| parts.join("/"))
}

/// The name for an action with a `url`, and perhaps an `address` to dial in its place.
pub(crate) fn of_request(shown: &Value) -> Option<String> {
    let url = of_url(&shown["url"].scalar_text()?);
    Some(match shown["address"].scalar_text() {
        Some(address) => format!("{url}@{address}"),
        None => url,
    })
}

/// The URL without credentials and query. It works on text, since a URL that is malformed or partly
/// hidden needs a name as well.
pub(crate) fn of_url(url: &str) -> String {
    let (scheme, rest) = split_scheme(url.trim());
    // A password with an unescaped `/`, `?` or `#` reads as a port that is no number.
    let port = split_host(rest)
        .0
        .rsplit(']')
        .next()
        .and_then(|host| host.split_once(':'));
    let is_port = |port: &str| port == HIDDEN || port.parse::<u16>().is_ok();
    let (host, path) = match rest.rsplit_once('@') {
        Some((_, after)) if port.is_some_and(|(_, port)| !is_port(port)) => split_host(after),
        _ => split_host(rest),
    };
    let path = path
        .split(['?', '#'])
        .next()
        .filter(|path| !path.is_empty());
    match scheme {
        Some(scheme) => format!("{scheme}://{host}{}", path.unwrap_or("/")),
        None if host == HIDDEN => format!("{host}{}", path.unwrap_or("")),
        None if host.ends_with(":443") => format!("https://{host}{}", path.unwrap_or("/")),
        None => format!("http://{host}{}", path.unwrap_or("/")),
    }
}

/// The host and port of a URL or an address, and the path that follows.
pub(crate) fn host_and_path(place: &str) -> (&str, &str) {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_named_without_its_credentials() {
        for (url, name) in [
            ("https://me:pw@shop.test/a?b", "https://shop.test/a"),
            ("http://me:p/w@shop.test:81/a", "http://shop.test:81/a"),
            ("http://me:p#w@shop.test", "http://shop.test/"),
            ("http://shop.test:81/@me", "http://shop.test:81/@me"),
            ("http://[::1]/@me", "http://[::1]/@me"),
        ] {
            assert_eq!(of_url(url), name);
        }
    }
}
