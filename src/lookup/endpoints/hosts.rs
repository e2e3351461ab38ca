//! Host names as Gateway API and Istio match them, where a wildcard stands for one label or more.

/// The narrower of two patterns, if any name fits both. `*` fits all.
pub(super) fn intersection<'a>(one: &'a str, other: &'a str) -> Option<&'a str> {
    match (covers(one, other), covers(other, one)) {
        (true, _) => Some(other),
        (_, true) => Some(one),
        _ => None,
    }
}

fn covers(pattern: &str, host: &str) -> bool {
    match pattern.strip_prefix('*') {
        Some(suffix) => (host.to_lowercase()).ends_with(&suffix.to_lowercase()),
        None => pattern.eq_ignore_ascii_case(host),
    }
}
