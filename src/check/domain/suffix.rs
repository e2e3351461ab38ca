//! Finds the registered domain of a name, by the Public Suffix List.

use crate::net::Host;

/// Returns the name just below a registry's suffix. Private suffixes such as github.io are skipped,
/// since no registry knows the names below them.
pub(super) fn registered_domain(text: &str) -> Result<String, String> {
    let text = text.trim();
    let Ok(Host::Name(name)) = Host::parse(text.strip_prefix("*.").unwrap_or(text)) else {
        return Err("the name must be a domain such as example.com, with no scheme or port".into());
    };
    let mut rest = name.trim_end_matches('.');
    while let Some(suffix) = psl::suffix(rest.as_bytes())
        && suffix.typ() == Some(psl::Type::Private)
    {
        rest = &rest[rest.len() - suffix.as_bytes().len()..];
        match psl::domain_str(rest) {
            None => match rest.split_once('.') {
                Some((_, parent)) if is_registry_suffix(parent) => return Ok(rest.to_owned()),
                Some((_, parent)) => rest = parent,
                None => break,
            },
            Some(_) => break,
        }
    }
    let domain = psl::domain_str(rest).map(String::from);
    domain.ok_or_else(|| "the name is a suffix such as co.uk, and no registered domain".into())
}

fn is_registry_suffix(name: &str) -> bool {
    psl::suffix(name.as_bytes())
        .is_some_and(|it| it == name && it.typ() != Some(psl::Type::Private))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_registered_domain_is_the_one_below_a_registrys_suffix() {
        for (name, domain) in [
            ("WWW.Example.com.", Some("example.com")),
            ("*.shop.example.co.uk", Some("example.co.uk")),
            ("team.github.io", Some("github.io")),
            ("github.io", Some("github.io")),
            ("files.s3.eu-west-1.amazonaws.com", Some("amazonaws.com")),
            ("a.b.compute.amazonaws.com", Some("amazonaws.com")),
            ("www.bücher.example", Some("xn--bcher-kva.example")),
            ("co.uk", None),
            ("localhost", None),
            ("192.0.2.1", None),
            ("https://example.com", None),
        ] {
            assert_eq!(registered_domain(name).ok().as_deref(), domain, "{name}");
        }
    }
}
