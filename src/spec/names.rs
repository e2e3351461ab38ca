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
    max_length: usize,
    allowed: &str,
) -> Option<String> {
    if name.len() > max_length {
        return Some(format!("at most {max_length} characters"));
    }
    (!labels.all(is_label)).then(|| format!("{allowed}, with a letter or digit at each end"))
}

fn is_label(label: &str) -> bool {
    let is_alphanumeric = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    label.starts_with(is_alphanumeric)
        && label.ends_with(is_alphanumeric)
        && label
            .chars()
            .all(|letter| is_alphanumeric(letter) || letter == '-')
}
