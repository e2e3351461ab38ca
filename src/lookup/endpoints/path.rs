//! The path of an endpoint.

/// With a leading slash, so that it can never be read as part of the host.
pub(super) fn rooted(path: &str) -> String {
    format!("/{}", path.strip_prefix('/').unwrap_or(path))
}

/// What every path that matches a regular expression or a glob begins with.
pub(super) fn literal_prefix(pattern: &str) -> String {
    let pattern = pattern.strip_prefix("(?i)").unwrap_or(pattern);
    let mut letters = pattern.trim_start_matches('^').chars().peekable();
    let mut prefix = String::new();
    while let Some(letter) = letters.next() {
        match letter {
            '\\' => match letters.next().filter(char::is_ascii_punctuation) {
                Some(escaped) => prefix.push(escaped),
                None => break,
            },
            // Alone, a dot is nearly always meant as itself, and it matches itself either way.
            '.' if letters.peek().is_some_and(|next| "*+?{".contains(*next)) => break,
            '(' | ')' | '[' | '{' | '|' | '$' | '*' | '+' | '?' => break,
            literal => prefix.push(literal),
        }
    }
    prefix
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_is_cut_to_a_path_that_it_routes() {
        for (pattern, expected) in [
            ("/api(/|$)(.*)", "/api"),
            ("^/v1.2/.*", "/v1.2/"),
            ("/static/*", "/static/"),
            ("/docs/?", "/docs/"),
            (r"/robots\.txt$", "/robots.txt"),
            (r"/user/\d+", "/user/"),
            ("/item/[0-9]{4}", "/item/"),
            ("(?i)/Shop.+", "/Shop"),
            ("/(a|b)", "/"),
            (".*", "/"),
        ] {
            assert_eq!(rooted(&literal_prefix(pattern)), expected, "{pattern}");
        }
    }
}
