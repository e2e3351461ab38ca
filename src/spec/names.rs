//! Kubernetes' rules for names, so that what works from a file can also go to a cluster.

/// The rule that an object's name breaks, if any.
pub(crate) fn name_fault(name: &str) -> Option<String> {
    fault(
        name,
        name.split('.'),
        253,
        "lower-case letters, digits, - and .",
    )
}

pub(crate) fn namespace_fault(name: &str) -> Option<String> {
    fault(
        name,
        [name].into_iter(),
        63,
        "lower-case letters, digits and -",
    )
}

fn fault<'a>(
    name: &str,
    mut labels: impl Iterator<Item = &'a str>,
    longest: usize,
    allowed: &str,
) -> Option<String> {
    if name.len() > longest {
        return Some(format!("at most {longest} characters"));
    }
    (!labels.all(is_label)).then(|| format!("{allowed}, with a letter or digit at each end"))
}

fn is_label(label: &str) -> bool {
    let solid = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    label.starts_with(solid)
        && label.ends_with(solid)
        && label.chars().all(|letter| solid(letter) || letter == '-')
}
