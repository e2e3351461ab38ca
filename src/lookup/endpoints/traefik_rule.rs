//! Traefik's rules, such as ``Host(`shop.test`) && !PathPrefix(`/admin`)``. No I/O.

use std::str::FromStr;

use regex::Regex;

use super::hosts::Wildcard;
use super::path::{self, Unmatched};

const MAX_DEPTH: usize = 32;
const MAX_ALTERNATIVES: usize = 256;

#[derive(Debug)]
pub(crate) enum Rule {
    All(Vec<Rule>),
    Any(Vec<Rule>),
    Not(Box<Rule>),
    Is(Matcher),
}

#[derive(Debug)]
pub(crate) enum Matcher {
    Host(String),
    HostPattern(Regex),
    Path(String),
    PathPrefix(String),
    PathPattern(Regex),
    /// The result is the same for every plain GET, as with `Method` and `Header`.
    Constant(bool),
    /// It depends on what canaryd does not know, as `ClientIP` does.
    Unknown,
}

/// The matcher of a host and that of a path, which one request could meet together.
type Alternative<'a> = (Option<&'a Matcher>, Option<&'a Matcher>);

impl Rule {
    /// Lists the hosts and paths that the rule may match. [`Rule::takes`] tells whether it does.
    pub(crate) fn alternatives(&self) -> Vec<Alternative<'_>> {
        match self {
            Rule::Is(host @ (Matcher::Host(_) | Matcher::HostPattern(_))) => {
                vec![(Some(host), None)]
            }
            Rule::Is(Matcher::Constant(_) | Matcher::Unknown) | Rule::Not(_) => vec![(None, None)],
            Rule::Is(path) => vec![(None, Some(path))],
            Rule::Any(rules) => (rules.iter().flat_map(Rule::alternatives))
                .take(MAX_ALTERNATIVES)
                .collect(),
            Rule::All(rules) => rules.iter().fold(vec![(None, None)], |so_far, rule| {
                let next = rule.alternatives();
                let pairs = so_far.iter().flat_map(|(host, path)| {
                    (next.iter()).map(|other| (host.or(other.0), other.1.or(*path)))
                });
                pairs.take(MAX_ALTERNATIVES).collect()
            }),
        }
    }

    /// Whether a plain GET surely matches.
    pub(crate) fn takes(&self, host: &str, path: &str) -> bool {
        self.evaluate(host, path) == Some(true)
    }

    /// Whether it surely takes every path that begins with this one.
    pub(super) fn takes_all_below(&self, host: &str, path: &str) -> bool {
        match self {
            Rule::All(rules) => rules.iter().all(|it| it.takes_all_below(host, path)),
            Rule::Any(rules) => rules.iter().any(|it| it.takes_all_below(host, path)),
            Rule::Not(_) | Rule::Is(Matcher::Path(_) | Matcher::PathPattern(_)) => false,
            Rule::Is(_) => self.takes(host, path),
        }
    }

    /// Returns `None` if the result is not known.
    fn evaluate(&self, host: &str, path: &str) -> Option<bool> {
        let decided_by = |rules: &[Rule], decisive: bool| {
            let verdicts = Vec::from_iter(rules.iter().map(|rule| rule.evaluate(host, path)));
            match verdicts.contains(&Some(decisive)) {
                true => Some(decisive),
                false => (!verdicts.contains(&None)).then_some(!decisive),
            }
        };
        match self {
            Rule::All(rules) => decided_by(rules, false),
            Rule::Any(rules) => decided_by(rules, true),
            Rule::Not(rule) => rule.evaluate(host, path).map(|matches| !matches),
            Rule::Is(Matcher::Host(name)) => Some(Wildcard::OneLabel.matches(name, host)),
            Rule::Is(Matcher::HostPattern(pattern)) => Some(pattern.is_match(host)),
            Rule::Is(Matcher::Path(wanted)) => Some(path == wanted),
            Rule::Is(Matcher::PathPrefix(start)) => Some(path.starts_with(start)),
            Rule::Is(Matcher::PathPattern(pattern)) => Some(pattern.is_match(path)),
            Rule::Is(Matcher::Constant(matches)) => Some(*matches),
            Rule::Is(Matcher::Unknown) => None,
        }
    }
}

impl Matcher {
    fn new(name: &str, argument: String) -> Matcher {
        let pattern =
            |make: fn(Regex) -> Matcher| path::compile(&argument).map_or(Matcher::Unknown, make);
        match &*name.to_ascii_lowercase() {
            "host" | "hostheader" => Matcher::Host(argument),
            "hostregexp" => {
                let compiled =
                    path::compile(&argument).or_else(|| path::compile(&of_template(&argument)));
                compiled.map_or(Matcher::Unknown, Matcher::HostPattern)
            }
            "path" => Matcher::Path(argument),
            "pathprefix" => Matcher::PathPrefix(argument),
            "pathregexp" => pattern(Matcher::PathPattern),
            "method" => Matcher::Constant(argument.eq_ignore_ascii_case("GET")),
            "header" | "headers" | "headerregexp" | "headersregexp" | "query" | "queryregexp" => {
                Matcher::Constant(false)
            }
            _ => Matcher::Unknown,
        }
    }

    pub(super) fn path(&self) -> Result<String, Unmatched> {
        match self {
            // Version 2 had patterns in braces.
            Matcher::Path(path) | Matcher::PathPrefix(path) if path.contains('{') => {
                Err(Unmatched::Pattern(path.clone()))
            }
            Matcher::Path(path) | Matcher::PathPrefix(path) => Ok(path.clone()),
            Matcher::PathPattern(pattern) => {
                let start = path::rooted(&path::literal_prefix(pattern.as_str()));
                let unmatched = || Unmatched::Pattern(pattern.to_string());
                pattern
                    .is_match(&start)
                    .then_some(start)
                    .ok_or_else(unmatched)
            }
            _ => Ok("/".into()),
        }
    }
}

/// The regular expression for a host of version 2, such as `{sub:[a-z]+}.shop.test`.
fn of_template(template: &str) -> String {
    let mut parts = template.split('{');
    let mut pattern = regex::escape(parts.next().unwrap_or_default());
    for (variable, rest) in parts.filter_map(|part| part.split_once('}')) {
        let own = variable.split_once(':').map_or("[^.]+", |(_, own)| own);
        pattern += &format!("(?:{own}){}", regex::escape(rest));
    }
    format!("^{pattern}$")
}

impl FromStr for Rule {
    type Err = String;

    fn from_str(text: &str) -> Result<Rule, String> {
        let mut parser = Parser(text);
        let rule = parser.any(0)?;
        match parser.0.trim() {
            "" => Ok(rule),
            _ => Err(parser.expected("&& or ||")),
        }
    }
}

/// The text that is left.
struct Parser<'a>(&'a str);

impl Parser<'_> {
    fn any(&mut self, depth: usize) -> Result<Rule, String> {
        let all = |parser: &mut Self| Ok(Rule::All(parser.joined("&&", |it| it.one(depth))?));
        Ok(Rule::Any(self.joined("||", all)?))
    }

    fn one(&mut self, depth: usize) -> Result<Rule, String> {
        if depth > MAX_DEPTH {
            return Err(format!("it is nested more than {MAX_DEPTH} deep"));
        }
        if self.take("!") {
            return Ok(Rule::Not(Box::new(self.one(depth + 1)?)));
        }
        let length = self.0.find(|letter: char| !letter.is_ascii_alphabetic());
        let (name, rest) = self.0.split_at(length.unwrap_or(self.0.len()));
        self.0 = rest;
        self.require("(")?;
        let rule = match name {
            "" => self.any(depth + 1)?,
            _ => Rule::Any(self.joined(",", |it| Ok(Rule::Is(Matcher::new(name, it.text()?))))?),
        };
        self.require(")")?;
        Ok(rule)
    }

    fn joined(
        &mut self,
        separator: &str,
        read: impl Fn(&mut Self) -> Result<Rule, String>,
    ) -> Result<Vec<Rule>, String> {
        let mut rules = vec![read(self)?];
        while self.take(separator) {
            rules.push(read(self)?);
        }
        Ok(rules)
    }

    /// Parses a string in backticks, or in double quotes with escapes.
    fn text(&mut self) -> Result<String, String> {
        let (text, length) = if self.take("`") {
            let (text, _) = self.0.split_once('`').ok_or("a backtick is not closed")?;
            (text.to_owned(), text.len() + 1)
        } else {
            let mut texts = serde_json::Deserializer::from_str(self.0).into_iter::<String>();
            let text = texts.next().and_then(Result::ok);
            (
                text.ok_or_else(|| self.expected("text in backticks"))?,
                texts.byte_offset(),
            )
        };
        self.0 = &self.0[length..];
        Ok(text)
    }

    fn take(&mut self, token: &str) -> bool {
        self.0 = self.0.trim_start();
        self.0
            .strip_prefix(token)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn require(&mut self, token: &str) -> Result<(), String> {
        self.take(token)
            .then_some(())
            .ok_or_else(|| self.expected(token))
    }

    fn expected(&self, what: &str) -> String {
        match self.0.trim() {
            "" => format!("expected {what} at its end"),
            rest => format!(
                "expected {what} at {:?}",
                crate::results::text::cut(rest, 20, "…")
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn requests(rule: &str) -> String {
        let rule: Rule = rule.parse().unwrap();
        let found = rule.alternatives().into_iter().filter_map(|(host, path)| {
            let Some(Matcher::Host(host)) = host else {
                return None;
            };
            let path = path.map_or(Ok("/".into()), Matcher::path).ok()?;
            rule.takes(host, &path).then(|| format!("{host}{path}"))
        });
        let mut found = Vec::from_iter(found);
        found.dedup();
        found.join(" ")
    }

    #[test]
    fn only_requests_that_a_rule_surely_takes_are_found() {
        for (rule, expected) in [
            ("Host(`a`)", "a/"),
            ("Host(`a`, \"b\") && Path(`/x`)", "a/x b/x"),
            ("Host(`a`) || Host(`b`) && PathPrefix(`/x`)", "a/ b/x"),
            ("Host(`a`)&&(Path(`/x`)\n||Path(`/y`))", "a/x a/y"),
            ("Host(`a`) && !PathPrefix(`/admin`)", "a/"),
            ("Host(`a`) && !Path(`/`)", ""),
            ("Host(`a`) && Method(`POST`, `GET`)", "a/"),
            ("Host(`a`) && Method(`POST`)", ""),
            ("Host(`a`) && Header(`X`, `y`)", ""),
            ("Host(`a`) && !Header(`X`, `y`)", "a/"),
            ("Host(`a`) && !ClientIP(`10.0.0.0/8`)", ""),
            ("Host(`a`) && PathRegexp(`^/x(/|$)`)", "a/x"),
            ("Host(`a`) && PathRegexp(`^/v[0-9]+`)", ""),
            ("Host(`a`) && Path(`/{id:[0-9]+}`)", ""),
        ] {
            assert_eq!(requests(rule), expected, "{rule}");
        }
    }

    #[test]
    fn a_host_template_of_version_2_is_a_pattern() {
        let rule: Rule = "HostRegexp(`{sub:[a-z]+}.{any}.test`)".parse().unwrap();
        assert!(
            rule.takes("a.b1.test", "/")
                && !rule.takes("1.b.test", "/")
                && !rule.takes("a.b.c.test", "/")
        );
    }

    #[test]
    fn a_bad_rule_names_the_place() {
        for (rule, cause) in [
            ("", "expected ( at its end"),
            ("Host('a')", "expected text in backticks at \"'a')\""),
            ("Host(`a)", "not closed"),
            ("Host(`a`) & Path(`/`)", "expected && or ||"),
            (&"(".repeat(100), "nested"),
        ] {
            let message = rule.parse::<Rule>().unwrap_err();
            assert!(message.contains(cause), "{rule}: {message}");
        }
    }
}
