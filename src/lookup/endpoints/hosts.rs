//! Host names, and the wildcards that stand for them.

/// What `*` stands for.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Wildcard {
    /// As in an Ingress.
    OneLabel,
    /// One or more, as in Gateway API and Istio.
    Labels,
}

impl Wildcard {
    /// `*` alone matches all.
    pub(super) fn matches(self, pattern: &str, host: &str) -> bool {
        let Some(suffix) = pattern.strip_prefix('*') else {
            return pattern.eq_ignore_ascii_case(host);
        };
        let host = host.to_lowercase();
        let fits = |start: &str| self == Wildcard::Labels || !start.contains('.');
        suffix.is_empty() || host.strip_suffix(&suffix.to_lowercase()).is_some_and(fits)
    }
}

/// The narrower of two patterns, if any name fits both.
pub(super) fn intersection<'a>(one: &'a str, other: &'a str) -> Option<&'a str> {
    match [(one, other), (other, one)].map(|(wide, narrow)| Wildcard::Labels.matches(wide, narrow))
    {
        [true, _] => Some(other),
        [_, true] => Some(one),
        _ => None,
    }
}
