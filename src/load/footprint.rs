//! About how much memory a document takes once it is compiled and running, known before it is.
//!
//! A file's size says little: a byte of text stays a byte, and a byte of templates becomes a hundred.
//! The weights are in bytes, and were measured as the growth of `serve`'s resident size.

use super::shape::Shape;
use super::translate::Translator;
use super::translate::canary_checker::CanaryChecker;
use crate::spec::Kind;
use crate::value::Value;
use crate::value::yaml::Measures;

/// A Canary, with its plan, its runner and its state.
const CANARY: usize = 12_000;
const OTHER_DOCUMENT: usize = 1_000;
/// A step, with its result.
const STEP: usize = 2_500;
/// Any other map in a list, such as a param or an option.
const NAMED_VALUE: usize = 1_500;
/// A field or item that is read into one of the spec's types.
const TYPED_MEMBER: usize = 150;
/// A member of a list or map in which some member is a template.
const TEMPLATE_MEMBER: usize = 100;
/// A node of the position tree, which keeps the spelling of numbers such as `1.10`.
const POSITION_NODE: usize = 128;
/// A node of one of canary-checker's documents, which is held beside its translation.
const TRANSLATED_NODE: usize = 2_000;
/// A node of Gatus's or blackbox_exporter's file. A few of them make a Canary.
const CONFIGURATION_NODE: usize = 3_000;
pub(super) const DIAGNOSTIC: usize = 1_500;

const EXPRESSION: usize = 400;
/// A name that an expression reads. It also holds the path of its field.
const READ: usize = 320;
const PATH_SEGMENT: usize = 48;
/// An attribute or a part of a string, which an expression records among the words that it uses.
const WORD: usize = 130;
const OPERATOR: usize = 40;

/// Fields whose text is an expression with no brackets around it.
const EXPRESSION_FIELDS: [&str; 7] = [
    "assert",
    "current",
    "expression",
    "failed",
    "forEach",
    "inProgress",
    "when",
];

/// Estimates the tree that a YAML document was parsed into.
pub(super) fn of_tree(measures: &Measures) -> usize {
    measures.bytes + usize::from(measures.has_odd_spelling) * measures.nodes * POSITION_NODE
}

/// Estimates everything that is built from one of canaryd's documents.
pub(crate) fn of_document(kind: Kind, written: &Value) -> usize {
    match kind {
        Kind::Canary if CanaryChecker.detect(written).is_some() => CANARY + translated(written),
        Kind::Canary => CANARY + typed(Shape::of(kind), written, "", 0),
        _ => OTHER_DOCUMENT + typed(Shape::of(kind), written, "", 0),
    }
}

/// `path` is the weight of the path that leads to `value`, whose last key is `field`.
fn typed(shape: &Shape, value: &Value, field: &str, path: usize) -> usize {
    match (shape, value) {
        (Shape::List(item), _) => {
            let own = match &**item {
                Shape::Map(fields) if fields.known.values().any(|it| it.is_action) => STEP,
                Shape::Map(_) => NAMED_VALUE,
                _ => TYPED_MEMBER,
            };
            let items = value.items().iter().chain(value.as_map().map(|_| value));
            let each = items.map(|it| own + typed(item, it, field, path + PATH_SEGMENT));
            each.sum::<usize>() + text_field(value, field, path)
        }
        (Shape::Map(fields), Value::Map(map)) => (map.iter())
            .map(|(key, inner)| {
                let path = path + PATH_SEGMENT + key.len();
                let shape = fields.shape_of(key);
                TYPED_MEMBER + shape.map_or(0, |shape| typed(shape, inner, key, path))
            })
            .sum(),
        // Shorthand: `spec` as its list of steps.
        (Shape::Map(fields), Value::List(_)) => {
            let steps = fields.known.get("steps");
            steps.map_or(0, |steps| typed(&steps.shape, value, field, path))
        }
        (_, Value::Text(_)) => text_field(value, field, path),
        _ => data(value, path),
    }
}

fn text_field(value: &Value, field: &str, path: usize) -> usize {
    let text = value.as_str().unwrap_or_default();
    let is_expression = EXPRESSION_FIELDS.contains(&field);
    let templates = templates(text, if is_expression { "({" } else { "(" }, path);
    // The text is copied into its type, and again when it is rendered.
    2 * text.len()
        + match field {
            // This field holds YAML text, which is parsed twice.
            "expression" if templates > 0 || text.len() > 16 << 10 => {
                let members = text.matches([',', '\n', '[', '{', ':']).count();
                templates + 4 * text.len() + 2 * TEMPLATE_MEMBER * members
            }
            _ if is_expression && templates == 0 && !text.is_empty() => expression(text, path).0,
            _ => templates,
        }
}

/// Data is shared with the tree, and costs more only where it holds templates.
fn data(value: &Value, path: usize) -> usize {
    let items = value.items().iter().map(|item| ("", item));
    let (count, weight) = (items.chain(value.entries())).fold((0, 0), |sum, (key, inner)| {
        let weight = data(inner, path + PATH_SEGMENT + key.len());
        (sum.0 + 1, sum.1 + weight)
    });
    match value {
        Value::Text(text) => templates(text, "(", path),
        _ if weight > 0 => weight + count * TEMPLATE_MEMBER,
        _ => 0,
    }
}

/// Estimates another tool's configuration, with all the documents that it is translated into.
pub(super) fn of_configuration(written: &Value) -> usize {
    let members = (written.items().iter()).chain(written.entries().map(|(_, inner)| inner));
    let text = written.as_str().unwrap_or_default();
    CONFIGURATION_NODE
        + 8 * text.len()
        + text.matches(['$', '[']).count() * READ
        + members.map(of_configuration).sum::<usize>()
}

fn translated(value: &Value) -> usize {
    let members = (value.items().iter()).chain(value.entries().map(|(_, inner)| inner));
    let text = value.as_str().unwrap_or_default();
    TRANSLATED_NODE
        + 4 * text.len()
        + templates(text, "(", 0)
        + text.matches("{{").count() * (EXPRESSION + 2 * READ)
        + members.map(translated).sum::<usize>()
}

/// Estimates the expressions in `text` that open with `$` and one of `brackets`.
fn templates(mut text: &str, brackets: &str, path: usize) -> usize {
    let mut total = 0;
    while let Some((_, after)) = text.split_once('$') {
        text = after;
        if let Some(source) = after.strip_prefix(|letter| brackets.contains(letter)) {
            let (weight, length) = expression(source, path);
            (total, text) = (total + weight, &source[length..]);
        }
    }
    total
}

/// The weight and length of the expression that `text` starts with, up to an unmatched bracket.
fn expression(text: &str, path: usize) -> (usize, usize) {
    let (mut weight, mut depth, mut quote, mut last) = (EXPRESSION, 0, None, b' ');
    let is_in_word = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii();
    for (offset, byte) in text.bytes().enumerate() {
        weight += 2 + match (quote, byte) {
            (Some(open), _) if byte == open && last != b'\\' => {
                quote = None;
                WORD
            }
            (Some(_), b'.' | b',') => WORD,
            (Some(_), _) => 2,
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                0
            }
            (None, b')' | b'}') if depth == 0 => return (weight, offset),
            (None, b'(' | b'{' | b')' | b'}') => {
                depth += if matches!(byte, b'(' | b'{') { 1 } else { -1 };
                OPERATOR
            }
            (None, b' ' | b'\n' | b'0'..=b'9') => 0,
            _ if !is_in_word(byte) => OPERATOR,
            _ if is_in_word(last) => 0,
            _ if last == b'.' => WORD,
            _ => READ + path,
        };
        // An escaped backslash escapes nothing.
        last = if last == b'\\' { b' ' } else { byte };
    }
    (weight, text.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::yaml;

    /// What one more `piece` adds, where it stands for `X` in a Canary's spec.
    fn growth(spec: &str, piece: &str) -> usize {
        let weigh = |count| {
            let text = format!("spec: {}", spec.replace('X', &piece.repeat(count)));
            of_document(Kind::Canary, &yaml::parse(&text).unwrap())
        };
        weigh(3) - weigh(2)
    }

    #[test]
    fn plain_data_is_free_and_whatever_is_compiled_is_not() {
        assert_eq!(
            growth("{params: [{value: [X]}]}", "1, text, $5, {a: b}, "),
            0
        );
        assert!(growth("[{http: {body: '$(a) X'}}]", "a, b. ") < 20);
        for (spec, piece, least) in [
            ("[X]", "{name: a}, ", STEP),
            ("{steps: [X]}", "{name: a}, ", STEP),
            ("{params: [X]}", "{name: a}, ", NAMED_VALUE),
            ("{http: [X]}", "{name: a}, ", STEP),
            ("[{needs: [X]}]", "a, ", TYPED_MEMBER),
            ("[{assert: [X]}]", "a, ", EXPRESSION + READ),
            ("[{assert: '[X]'}]", "a, ", READ),
            ("[{when: '${[X]}'}]", "a, ", READ),
            ("[{http: {url: X}}]", "$(a)", EXPRESSION + READ),
            (r#"[{http: {url: '$("\\" ~ ")" ~ [X])'}}]"#, "a, ", READ),
            ("[{config: {value: [$(a), X]}}]", "1, ", TEMPLATE_MEMBER),
            (
                "{params: [{expression: '[${a}, X]'}]}",
                "1, ",
                TEMPLATE_MEMBER,
            ),
        ] {
            assert!(growth(spec, piece) >= least, "{spec}");
        }
    }
}
