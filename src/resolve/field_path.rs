//! A path to a field in kubectl's JSONPath, with its braces and leading dot optional.

use serde_json_path::JsonPath;

use super::error::Error;
use super::meter::{self, Meter};
use crate::value::Value;

const MAX_PATH_BYTES: usize = 1024;
/// The library's parser takes time that doubles with each level.
const MAX_DEPTH: usize = 6;
/// A union or a descent can match one field many times over, and each multiplies the one before.
const MAX_COMMAS: u32 = 8;
const MAX_DESCENTS: u32 = 2;
/// What a field of an object takes in the library's own tree.
const FIELD_BYTES: usize = 128;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct FieldPath {
    path: JsonPath,
    shape: Shape,
}

/// What a path's answer and its cost depend on.
#[derive(Clone, Debug, Default, PartialEq)]
struct Shape {
    /// Whether it has a wildcard, a slice or the like, and so gives a list however many fields
    /// match.
    gives_list: bool,
    commas: u32,
    descents: u32,
    /// Whether a filter refers to the root, and so may walk the whole object for each field.
    restarts: bool,
}

impl FieldPath {
    pub(crate) fn parse(text: &str) -> Result<FieldPath, String> {
        if text.len() > MAX_PATH_BYTES {
            return Err(format!("a field path is at most {MAX_PATH_BYTES} bytes"));
        }
        let invalid = |why: &str| {
            format!("{text:?} is not a field path such as status.conditions[0].type: {why}")
        };
        let trimmed = text.trim();
        let bare = trimmed
            .strip_prefix('{')
            .and_then(|rest| rest.strip_suffix('}'))
            .unwrap_or(trimmed);
        let bare = bare.trim().trim_start_matches('$');
        let (standard, shape) = standardize(bare).map_err(invalid)?;
        let path = JsonPath::parse(&standard).map_err(|error| invalid(error.message()))?;
        Ok(FieldPath { path, shape })
    }

    /// Returns `None` if nothing matches, or only null does. Several matches give a list.
    pub(crate) fn find(&self, object: &Value) -> Result<Option<Value>, Error> {
        let mut found = meter::within_limits(None, |meter| self.matches(object, meter))?;
        Ok(match found.len() {
            0 => None,
            1 if !self.shape.gives_list => found.pop(),
            _ => Some(found.into()),
        })
    }

    fn matches(&self, object: &Value, meter: &mut Meter) -> Result<Vec<Value>, Error> {
        let visits = self.visits(object, 1, meter)? << self.shape.commas;
        let walks = if self.shape.restarts { visits / 16 } else { 0 };
        meter.charge(visits.saturating_mul(1 + walks))?;
        let json = serde_json::to_value(object).unwrap_or_default();
        let mut found = Vec::new();
        for field in self.path.query(&json) {
            let field: Value = serde::Deserialize::deserialize(field).unwrap_or_default();
            // Each match is a copy and may contain other matches, so each is charged in full.
            let bytes = meter.charge_for_serializing(&field, 0)?;
            meter.allocate(bytes)?;
            found.extend(Some(field).filter(|field| !field.is_null()));
        }
        Ok(found)
    }

    /// Returns how often a query may visit the fields of `value`, and charges for copying them.
    fn visits(&self, value: &Value, depth: usize, meter: &mut Meter) -> Result<usize, Error> {
        meter.charge_bytes(FIELD_BYTES + value.as_str().map_or(0, str::len))?;
        // A second descent starts again from each field above this one.
        let mut visits = if self.shape.descents > 1 { depth } else { 1 };
        let items = value.items().iter().map(|item| ("", item));
        for (key, inner) in value.entries().chain(items) {
            meter.charge(key.len() / meter::BYTES_IN_A_STEP)?;
            visits += self.visits(inner, depth + 1, meter)?;
        }
        Ok(visits)
    }
}

/// RFC 9535 refuses kubectl's `.my-key` and `.app\.io/name`, so every name becomes `["…"]`.
fn standardize(path: &str) -> Result<(String, Shape), &'static str> {
    let dot = if path.starts_with(['.', '[']) {
        ""
    } else {
        "."
    };
    let path = format!("{dot}{path}");
    let mut characters = path.chars().peekable();
    let (mut standard, mut depth, mut gives_list) = (String::from("$"), 0_usize, false);
    let (mut in_filter, mut commas, mut descents, mut restarts) = (false, 0, 0, false);
    while let Some(character) = characters.next() {
        let in_number = depth > 0 && standard.ends_with(|last: char| last.is_ascii_digit());
        match character {
            '\'' | '"' => {
                standard.push(character);
                loop {
                    // The library panics if the text ends inside an escape.
                    let inside = characters.next().ok_or("a quote is not closed")?;
                    standard.push(inside);
                    match inside {
                        '\\' => standard.extend(characters.next()),
                        _ if inside == character => break,
                        _ => {}
                    }
                }
            }
            '.' if !in_number => {
                if characters.next_if_eq(&'.').is_some() {
                    standard.push_str("..");
                    descents += 1;
                    gives_list = true;
                }
                let mut name = String::new();
                while let Some(next) = characters.next_if(|next| !".[]()=!<>&|, ".contains(*next)) {
                    name.extend(if next == '\\' {
                        characters.next()
                    } else {
                        Some(next)
                    });
                }
                gives_list |= name == "*" && !in_filter;
                match name.as_str() {
                    "" => {}
                    "*" => standard.push_str("[*]"),
                    _ => standard.push_str(&format!("[{}]", Value::from(name))),
                }
            }
            _ => {
                match character {
                    '(' if standard.ends_with("match") || standard.ends_with("search") => {
                        return Err("a filter takes no regular expression");
                    }
                    '$' => restarts = true,
                    '[' | '(' => depth += 1,
                    ']' | ')' => depth = depth.saturating_sub(1),
                    ',' => commas += 1,
                    '?' if in_filter => return Err("a filter cannot hold another"),
                    _ => {}
                }
                in_filter = depth > 0 && (in_filter || character == '?');
                gives_list |= !in_filter && matches!(character, '*' | ':' | ',');
                standard.push(character);
            }
        }
        if depth > MAX_DEPTH {
            return Err("its brackets are nested too deeply");
        }
        if commas > MAX_COMMAS || descents > MAX_DESCENTS {
            return Err("it has more than the limit of 8 commas, or of 2 `..`");
        }
    }
    let shape = Shape {
        gives_list,
        commas,
        descents,
        restarts,
    };
    Ok((standard, shape))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::yaml;

    #[test]
    fn kubectls_spellings_find_the_field() {
        let object = yaml::parse(
            "{labels: {app.io/name: shop, my-key: x}, none: null, ports: [{n: a, v: 1.5}, {n: b.c, v: 2}], one: [{n: z}]}",
        )
        .unwrap();
        for (path, expected) in [
            ("labels.my-key", r#""x""#),
            (r"{.labels.app\.io/name}", r#""shop""#),
            ("$.labels['app.io/name']", r#""shop""#),
            (".ports[-1].v", "2"),
            (r#"ports[?(@.n=="b.c")].v"#, "2"),
            ("ports[?(@.v == 1.5)].n", r#""a""#),
            ("ports[*].n", r#"["a","b.c"]"#),
            ("one[*].n", r#"["z"]"#),
            ("ports[1,0].n", r#"["b.c","a"]"#),
            ("one..n", r#"["z"]"#),
            ("none", "nothing"),
            ("labels.absent.deeper", "nothing"),
        ] {
            let found = FieldPath::parse(path).unwrap().find(&object).unwrap();
            assert_eq!(
                found.map_or("nothing".into(), |found| found.to_string()),
                expected,
                "{path}"
            );
        }
    }

    #[test]
    fn a_path_whose_matches_could_multiply_is_refused() {
        for (path, cause) in [
            ("[*,*,*,*]".repeat(4), "limit of 8 commas"),
            ("..*".repeat(3), "or of 2 `..`"),
            ("a[?$.a[?$.a[?@.b]]]".into(), "cannot hold another"),
        ] {
            let message = FieldPath::parse(&path).unwrap_err();
            assert!(message.contains(cause), "{message}");
        }
    }

    #[test]
    fn matches_that_hold_each_other_are_within_the_limits() {
        let wide = Value::from_iter(0..10_000);
        let deep = (0..100).fold(wide, |inner, _| Value::map([("a", inner)]));
        let find = |path| FieldPath::parse(path).unwrap().find(&deep);
        assert!(find("a.a").unwrap().is_some());
        let error = find("..*..*").unwrap_err().to_string();
        assert!(error.contains("limit"), "{error}");
    }

    #[test]
    fn a_bad_path_is_refused() {
        for path in [
            "ports[",
            "a b",
            "a[?match(@.b, 'c')]",
            "a[?((((((((@.b))))))))]",
        ] {
            assert!(
                FieldPath::parse(path)
                    .unwrap_err()
                    .contains("is not a field path"),
                "{path}"
            );
        }
    }
}
