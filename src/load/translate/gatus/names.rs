//! The key by which Gatus knows an endpoint, and the Canary name that comes of it.

use aws_lc_rs::digest;

use crate::load::translate::names::{MAX_NAME_LENGTH, object_name};
use crate::results::text::hexadecimal;

/// Returns the key by which Gatus knows an endpoint, such as `core_my-api`.
pub(super) fn key(group: &str, name: &str) -> String {
    let part = |text: &str| {
        text.trim()
            .to_lowercase()
            .replace(['/', '_', '.', ',', '#', '+', '&', ' '], "-")
    };
    format!("{}_{}", part(group), part(name))
}

/// Returns the name of the Canary for a key, such as `core.my-api`. If the key does not fit in a
/// name, a hash is added, so that two keys never share a name.
pub(crate) fn canary_name(key: &str) -> String {
    let exact = key.strip_prefix('_').unwrap_or(key).replace('_', ".");
    let tidy = |part: &str| object_name(part, "");
    let parts = Vec::from_iter(
        exact
            .split('.')
            .take(2)
            .map(tidy)
            .filter(|it| !it.is_empty()),
    );
    if crate::spec::name_fault(&exact).is_none() && exact.len() <= 2 * MAX_NAME_LENGTH {
        return exact;
    }
    let hash = hexadecimal(&digest::digest(&digest::SHA256, key.as_bytes()).as_ref()[..3]);
    match parts.is_empty() {
        true => format!("endpoint-{hash}"),
        false => format!("{}-{hash}", parts.join(".")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_has_a_valid_name_of_its_own() {
        assert_eq!(
            canary_name(&key(" Core ", "My API_v1.2")),
            "core.my-api-v1-2"
        );
        assert_eq!(canary_name(&key("", "web")), "web");
        let long = "a".repeat(300);
        let names = [
            "web (eu)",
            "web [eu]",
            "web-eu",
            "网站",
            "博客",
            "-",
            &long,
            &long[1..],
        ];
        let names = names.map(|name| canary_name(&key("", name)));
        assert!(
            names
                .iter()
                .all(|name| crate::spec::name_fault(name).is_none())
        );
        assert_eq!(
            std::collections::BTreeSet::from_iter(&names).len(),
            names.len()
        );
    }
}
