//! Finds the parts of a file that an error must not show. They are recognized by their words and
//! indentation, because a document with a syntax error has no tree. When in doubt, a line is
//! hidden.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::redact::{NOTIFIER_FIELDS, NOTIFIER_FORMS, reference_length};
use crate::credentials::{self, USER_INFO};
use crate::destination::DESTINATIONS;
use crate::spec::Kind;

/// Sorted ranges of bytes that do not overlap.
pub(super) struct SensitiveLines(Vec<Range<usize>>);

impl SensitiveLines {
    pub(super) fn of(text: &str) -> SensitiveLines {
        static MANIFEST: LazyLock<Regex> =
            LazyLock::new(|| pattern(r#"(?i-u:\b(kind|apiVersion|metadata|spec))["'\s]*:"#));
        // A file that is not a manifest may be a `.env` file, a key or a password list, so all of
        // it is hidden.
        if !MANIFEST.is_match(text) {
            return SensitiveLines(Vec::from_iter(Some(0..text.len())));
        }
        let mut ranges = by_name(text, false);
        ranges.extend(secret_documents(text).chain(by_form(text)));
        ranges.extend(of_notifiers(text));
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|later, earlier| {
            let overlaps = later.start <= earlier.end;
            if overlaps {
                earlier.end = earlier.end.max(later.end);
            }
            overlaps
        });
        SensitiveLines(ranges)
    }

    pub(super) fn overlaps(&self, shown: Range<usize>) -> bool {
        let next = self.0.partition_point(|range| range.end < shown.start);
        (self.0.get(next)).is_some_and(|range| range.start <= shown.end)
    }
}

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a constant pattern")
}

fn documents(text: &str) -> impl Iterator<Item = Range<usize>> {
    static BOUNDARY: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?mR)^---(?:\s|\z)|\z"));
    let mut start = 0;
    (BOUNDARY.find_iter(text))
        .map(move |end| std::mem::replace(&mut start, end.start())..end.start())
}

/// The documents that may hold a Secret's data.
fn secret_documents(text: &str) -> impl Iterator<Item = Range<usize>> {
    static PATTERNS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        [
            r#"(?i-u)kind["'\s:]*secret"#,
            r#"(?i-u)\b(string)?data["' \t]*[:\r\n]"#,
        ]
        .map(pattern)
    });
    let [kind, data] = &*PATTERNS;
    documents(text)
        .filter(|range| kind.is_match(&text[range.clone()]) && data.is_match(&text[range.clone()]))
}

/// Finds the values that are credentials only in a Notifier.
fn of_notifiers(text: &str) -> impl Iterator<Item = Range<usize>> {
    let notifiers = documents(text).filter(|range| may_be_notifier(&text[range.clone()]));
    notifiers.flat_map(|Range { start, end }| {
        let document = &text[start..end];
        let forms = NOTIFIER_FORMS
            .find_iter(document)
            .map(|found| found.range());
        let ranges = by_name(document, true).into_iter().chain(forms);
        ranges.map(move |range| start + range.start..start + range.end)
    })
}

/// The kind itself may be misspelt, so a destination's name also counts, unless the document has
/// another known kind.
fn may_be_notifier(document: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        let destinations = Vec::from_iter(DESTINATIONS.iter().map(|it| it.name)).join("|");
        let kinds = Vec::from_iter(Kind::ALL.iter().map(|it| it.name())).join("|");
        [
            pattern(r#"(?i-u)kind["'\s:]*notif"#),
            pattern(&format!(r#"(?i-u)\b(?:{destinations})["' \t]*:"#)),
            pattern(&format!(r#"(?-u)kind["'\s:]*(?:{kinds})\b"#)),
        ]
    });
    let [notifier, destination, known_kind] = &*PATTERNS;
    notifier.is_match(document)
        || (destination.is_match(document) && !known_kind.is_match(document))
}

/// Finds the values that are named like credentials, and the anchors and params that those read.
fn by_name(text: &str, is_notifier: bool) -> Vec<Range<usize>> {
    let scan = Scan::run(text, HashSet::new(), is_notifier);
    match scan.referenced.is_empty() {
        true => scan.ranges,
        false => Scan::run(text, scan.referenced, is_notifier).ranges,
    }
}

/// Finds what is a credential under any name: user info, a private key, an authorization header or
/// a shell variable.
fn by_form(text: &str) -> impl Iterator<Item = Range<usize>> {
    static FORMS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?s:BEGIN [A-Z ]*PRIVATE KEY.*?(?:-----END|\z))",
            r"|(?:Bearer|Basic) +[^\s$]\S*",
            r"|(?mR:^(?:export +)?[A-Za-z_][A-Za-z0-9_]*=.*)",
        ))
    });
    let found = FORMS.find_iter(text).chain(USER_INFO.find_iter(text));
    found.map(|found| found.range())
}

/// Goes through a text line by line, and finds the values whose names are those of credentials.
#[derive(Default)]
struct Scan<'a> {
    ranges: Vec<Range<usize>>,
    /// The anchors and params that credentials are read from.
    referenced: HashSet<&'a str>,
    /// The `referenced` names of an earlier scan.
    known: HashSet<&'a str>,
    /// The indentation of the line on which a credential began. Deeper lines continue it.
    credential: Option<usize>,
    /// The indentation of the current `value`. Its ranges wait in `item_values`, because the item's
    /// `name` may come after it.
    value: Option<usize>,
    item_values: Vec<Range<usize>>,
    item_is_sensitive: bool,
    /// A `key` here names an entry of a Secret, a ConfigMap or a selector.
    is_in_reference: bool,
    is_notifier: bool,
}

impl<'a> Scan<'a> {
    fn run(text: &'a str, known: HashSet<&'a str>, is_notifier: bool) -> Scan<'a> {
        let mut scan = Scan {
            known,
            is_notifier,
            ..Scan::default()
        };
        let mut start = 0;
        for line in text.split(['\n', '\r']) {
            if !line.trim().is_empty() {
                scan.line(line, start);
            }
            start += line.len() + 1;
        }
        scan.end_item();
        scan
    }

    fn line(&mut self, line: &'a str, start: usize) {
        let (content, end) = (line.trim_start(), start + line.len());
        let indent = line.len() - content.len();
        self.credential = self.credential.filter(|above| indent > *above);
        self.value = self.value.filter(|above| indent > *above);
        if self.value.is_some() {
            self.item_values.push(start..end);
        } else if content.starts_with(['-', '{']) {
            self.end_item();
        }
        let mut from = self.credential.map(|_| 0);
        // A key's depth includes the `- ` before it, so that its sibling fields do not count as
        // deeper.
        let depth = line.len() - line.trim_start_matches([' ', '\t', '-']).len();
        for (name, after) in credentials::assignments(line) {
            let rest = line[after..].trim_start_matches([' ', '\t', '"', '\'']);
            if self.is_credential(name, rest) {
                self.note_source(rest);
                if !is_reference(rest) {
                    from.get_or_insert(after);
                    self.credential.get_or_insert(depth);
                }
            }
            match name {
                "value" | "default" | "expression" if self.value.is_none() => {
                    self.value = Some(depth);
                    self.item_values.push(start + after..end);
                }
                "name" => {
                    let name = first_name(rest);
                    self.item_is_sensitive |=
                        credentials::is_name(name) || self.known.contains(name);
                }
                "sensitive" => self.item_is_sensitive |= !rest.starts_with("false"),
                _ => {}
            }
        }
        self.ranges.extend(from.map(|from| start + from..end));
    }

    fn is_credential(&mut self, name: &str, rest: &str) -> bool {
        let opens_map = rest.is_empty() || rest.starts_with('{');
        let opens_reference = name.ends_with("Ref")
            || (opens_map && matches!(name, "secret" | "configMap"))
            || name == "matchExpressions";
        self.is_in_reference = opens_reference
            || (self.is_in_reference && matches!(name, "key" | "name" | "operator" | "values"));
        let anchor = rest.strip_prefix('&').map(first_name);
        anchor.is_some_and(|name| self.known.contains(name) || credentials::is_name(name))
            || (credentials::is_name(name) && !self.is_in_reference)
            || (self.is_notifier && NOTIFIER_FIELDS.contains(&name))
            // Text in place of a destination's map is most likely its URL or key.
            || (self.is_notifier && !opens_map && DESTINATIONS.iter().any(|it| it.name == name))
    }

    fn note_source(&mut self, value: &'a str) {
        let hole = value
            .trim_start_matches("Bearer ")
            .trim_start_matches("Basic ");
        let source = (value.strip_prefix('*')).or_else(|| hole.strip_prefix("$(params."));
        self.referenced.extend(source.map(first_name));
    }

    fn end_item(&mut self) {
        if std::mem::take(&mut self.item_is_sensitive) {
            self.ranges.append(&mut self.item_values);
        }
        self.item_values.clear();
    }
}

fn is_reference(value: &str) -> bool {
    reference_length(value).is_some_and(|length| {
        let rest = value[length..].trim_start_matches([' ', '"', '\'']);
        rest.is_empty() || rest.starts_with([',', '}'])
    })
}

fn first_name(text: &str) -> &str {
    &text[..text.len() - text.trim_start_matches(credentials::is_in_name).len()]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every line with `XX` in it is left out, and every line with `OK` is shown.
    #[track_caller]
    fn check(text: &str) {
        let text = format!("kind: Canary\n{text}");
        let (sensitive, mut start) = (SensitiveLines::of(&text), 0);
        for line in text.split('\n') {
            let is_hidden = sensitive.overlaps(start..start + line.len());
            assert!(!line.contains("XX") || is_hidden, "shows {line}");
            assert!(!line.contains("OK") || !is_hidden, "hides {line}");
            start += line.len() + 1;
        }
    }

    #[test]
    fn a_credential_is_hidden_however_it_is_laid_out() {
        check("basicAuth:\n  pasword: XX\n\n  other: XX\ntimeout: OK");
        check("- clientSecret: >\n    XX\n  scopes: OK");
        check("headers: {\"X-Api-Key\" : XX}\nurl: http://OK/a:b");
        check(
            "proxy: me:XX@host\nurl: https://XX@host\nurl: http://host?token=XX\nschedule: '@every OK'",
        );
        check("tls:\n  key: |\n-----BEGIN PRIVATE KEY-----\nXX\n-----END PRIVATE KEY-----\nOK");
        check("X-Custom: Bearer XX\nexport A=XX\nB=XX");
    }

    #[test]
    fn a_value_is_hidden_by_the_name_beside_it_or_by_what_reads_it() {
        check("- name: db.password\n  value: |\n    XX\n- name: host\n  value: OK");
        check("- value: XX\n  name: Authorization\n- {default: XX, sensitive: true}");
        check("- {name: p, value: XX}\n- {name: q, value: OK}\n- password: $(params.p)");
        check("a: &b XX\nc: &d OK\npassword: *b");
    }

    #[test]
    fn a_notifier_s_urls_and_keys_are_hidden() {
        check("json: {email: a}\nurl: https://OK/path");
        let check = |document: &str| check(&format!("---\n{document}"));
        check("slack:\n  url: XX\n  ulr: https://host/XX\n  uri: a.test/XXX\nwait: OK");
        check("pushover:\n  user: XX\n  usr: XX3456789012345678901\n  priority: OK");
        check("webhook:\n  headers:\n    X-Hook: XX\n  method: OK\n---\nurl: https://OK/path");
        check("- {name: a, value: XX}\n- {name: b, value: OK}\nntfy: {url: $(params.a), OK: 1}");
        check("ntfy: XX\napiVersion: canaryd.dev/v1 # OK");
        check("kind: Notifier\ntelegran: {tokn: 123456:XX}");
    }

    #[test]
    fn what_only_says_where_a_credential_is_stays_visible() {
        check("Authorization: Bearer $(login.OK)\ntokenUrl: OK\npassword: $(params.a)XX");
        check("secretKeyRef:\n  name: OK\n  key: OK\ntls: {key: XX}");
        check("- name: token\n  secret: {name: OK}\n  timeout: OK");
    }
}
