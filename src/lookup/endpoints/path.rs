//! The path of an endpoint.

use std::fmt;

use regex::{Regex, RegexBuilder};

/// The path that satisfies one match, and the match's rank among others of that path.
pub(super) type Match = Result<(String, i32), Unmatched>;

/// Why no plain GET is known to satisfy a match.
pub(super) enum Unmatched {
    /// The match needs a header, a query parameter or another method.
    Conditions,
    Pattern(String),
    /// The path looks like a pattern, but the named controller takes it literally.
    TakenLiterally(String, &'static str),
    /// An earlier rule gets the requests. The fields are this rule's path and the earlier rule's
    /// prefix.
    Hidden(String, String),
}

/// Ends a sentence about the route.
impl fmt::Display for Unmatched {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Unmatched::Conditions => {
                return out.write_str(
                    "has no rule that a plain GET matches: name a request that one takes with the \
                     annotations canaryd.dev/path and canaryd.dev/headers, or leave it out with \
                     canaryd.dev/skip",
                );
            }
            Unmatched::Hidden(path, prefix) => {
                return write!(
                    out,
                    "has a rule for {path} after one for {prefix}, which takes its requests: put it first"
                );
            }
            Unmatched::Pattern(pattern) => {
                write!(out, "has the pattern {pattern}, which names no single path")
            }
            Unmatched::TakenLiterally(path, controller) => {
                write!(
                    out,
                    "has the path {path}, which {controller} does not take for a pattern"
                )
            }
        }?;
        out.write_str(
            ": name a path to call with the annotation canaryd.dev/path, or leave it out with \
             canaryd.dev/skip",
        )
    }
}

/// Returns how many bytes of the annotated path a match covers, or `None` if it cannot match.
/// `has_extras` says that the request has headers or a query, which may satisfy the match's
/// conditions.
pub(super) fn taken_of(one: &Match, path: &str, has_extras: bool) -> Option<usize> {
    let path = rooted(path).to_lowercase();
    let as_prefix = |start: &str| {
        let start = start.trim_end_matches('/');
        path.starts_with(&start.to_lowercase())
            .then_some(start.len().max(1))
    };
    match one {
        Ok((start, _)) | Err(Unmatched::TakenLiterally(start, _)) => as_prefix(start),
        Err(Unmatched::Conditions) => has_extras.then_some(path.len()),
        Err(Unmatched::Pattern(pattern)) => path
            .contains(&literal_prefix(pattern).to_lowercase())
            .then_some(path.len()),
        Err(Unmatched::Hidden(..)) => None,
    }
}

/// Returns the literal prefix of a regular expression or a glob, if the pattern matches that
/// prefix. Any other path would be invented, and a 404 for it would say nothing about the backend.
/// With `is_whole` the pattern must match the whole path, and otherwise only its start.
pub(super) fn matching(pattern: &str, is_whole: bool) -> Result<String, Unmatched> {
    if !is_pattern(pattern) {
        return Ok(pattern.to_owned());
    }
    let start = rooted(&literal_prefix(pattern));
    let anchored = format!("^(?:{pattern}){}", if is_whole { "$" } else { "" });
    match pattern == "*" || compile(&anchored).is_some_and(|it| it.is_match(&start)) {
        true => Ok(start),
        false => Err(Unmatched::Pattern(pattern.to_owned())),
    }
}

/// Whether a path has regular expression syntax. A dot alone does not count.
pub(super) fn is_pattern(path: &str) -> bool {
    path.contains(|letter| "\\^$*+?()[{|".contains(letter))
}

/// Returns `None` if the pattern is malformed, or would take much memory.
pub(super) fn compile(pattern: &str) -> Option<Regex> {
    let mut builder = RegexBuilder::new(pattern);
    builder
        .size_limit(1 << 20)
        .dfa_size_limit(64 << 10)
        .build()
        .ok()
}

/// Ensures a leading slash, so that the path can never be read as part of the host.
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
    fn a_pattern_gives_a_path_only_if_it_matches_that_path() {
        for (pattern, expected) in [
            ("/api(/|$)(.*)", "/api"),
            ("^/v1.2/.*", "/v1.2/"),
            ("/static/*", "/static/"),
            ("/docs/?", "/docs/"),
            (r"/robots\.txt$", "/robots.txt"),
            ("(?i)/Shop.*", "/Shop"),
            (".*", "/"),
            ("/api/v[0-9]+/orders", ""),
            (r"/user/\d+", ""),
            ("/files/*/raw", ""),
            ("/shop.+", ""),
            ("/(a|b)", ""),
            ("/(?!admin).*", ""),
        ] {
            let found = matching(pattern, true).unwrap_or_default();
            assert_eq!(found, expected, "{pattern}");
        }
    }
}
