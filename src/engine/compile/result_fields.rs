//! Checks each path that is read of a result against what its action declares.

use super::names::Names;
use super::plan::{Input, Step};
use crate::action::ActionKind;
use crate::diagnostic::{Anchor, Diagnostics, Severity, nearest};
use crate::resolve::Read;
use crate::results::Type;
use crate::value::Value;

/// Canaries that loaded in earlier releases must keep running. So a guarded read only warns, and
/// under a daemon any other bad read fails just its own step.
pub(super) fn check(steps: &[Option<Step>], names: &Names, diagnostics: &mut Diagnostics) {
    for (index, step) in steps.iter().enumerate() {
        let Some(step) = step else { continue };
        for (uses, position) in step.uses() {
            for read in &uses.reads {
                let Ok((inputs, path)) = names.inputs(read, Some((step, index, position))) else {
                    continue;
                };
                let shape = match (read.path.first().map(String::as_str), inputs.as_slice()) {
                    (Some("result"), _) => Shape::Result(step.kind, &[]),
                    (_, [Input::Step(source)]) => match steps.get(*source) {
                        Some(Some(source)) => Shape::Step(source),
                        _ => continue,
                    },
                    _ => continue,
                };
                let start = read.path.len() - path.len();
                let (severity, message) = match follow(shape, &read.path, start) {
                    Ok(shape) => match type_mismatch(shape, read) {
                        Some(message) => (Severity::Warning, message),
                        None => continue,
                    },
                    Err(message) if read.guarded => (Severity::Warning, message),
                    Err(message) => (Severity::Strict, message),
                };
                diagnostics.add(severity, &read.at, Anchor::Offset(read.offset), message);
            }
        }
    }
}

#[derive(Clone, Copy)]
enum Shape<'a> {
    /// What later steps read under a step's name.
    Step(&'a Step),
    /// The `results` of a step with `forEach`.
    Results(&'static ActionKind),
    /// An action's fields, and those that the engine adds.
    Result(&'static ActionKind, &'static [(&'static str, Type)]),
    Typed(&'static Type),
}

const OF_A_STEP: &[(&str, Type)] = &[("ok", Type::Boolean)];
const OF_A_LISTED_RESULT: &[(&str, Type)] = &[
    ("item", Type::Any),
    ("target", Type::Text),
    ("ok", Type::Boolean),
];
const OF_A_STEP_WITH_ITEMS: &[(&str, Type)] = &[
    ("ok", Type::Boolean),
    ("passed", Type::List(&Type::Any)),
    ("failed", Type::List(&Type::Any)),
    ("up", Type::List(&Type::Any)),
    ("down", Type::List(&Type::Any)),
];

/// Follows `path` from its key number `start`, where the value has this shape.
fn follow<'a>(mut shape: Shape<'a>, path: &[String], start: usize) -> Result<Shape<'a>, String> {
    for (depth, key) in path.iter().enumerate().skip(start) {
        shape = (shape.child(key)).map_err(|why| format!("{} {why}", path[..depth].join(".")))?;
    }
    Ok(shape)
}

/// `result.status != "500"` is true whatever the status is. It only warns, since such a spec may
/// have passed under an earlier release.
fn type_mismatch(shape: Shape, read: &Read) -> Option<String> {
    let (kind, is_text) = match shape {
        Shape::Typed(Type::Text) => ("text", true),
        Shape::Typed(Type::Number) => ("a number", false),
        Shape::Typed(Type::Boolean) => ("a boolean", false),
        _ => return None,
    };
    let (literal, hint) = read
        .compared_with
        .iter()
        .find_map(|literal| match literal {
            Value::Text(text) if !is_text => {
                Some((format!("the text {text:?}"), "remove the quotes"))
            }
            Value::Bool(_) | Value::Int(_) | Value::Float(_) if is_text => {
                Some((literal.to_string(), "compare it with text"))
            }
            _ => None,
        })?;
    let name = read.path.join(".");
    Some(format!(
        "{name} is {kind}, so it never equals {literal}: {hint}"
    ))
}

impl<'a> Shape<'a> {
    fn child(self, key: &str) -> Result<Shape<'a>, String> {
        let is_index = key.parse::<i64>().is_ok();
        let lacks = |what: &str| Err(format!("is {what}, so it has no field {key:?}"));
        let fields: Vec<_> = match self {
            Shape::Step(step) if step.for_each.is_none() => {
                return Shape::Result(step.kind, OF_A_STEP).child(key);
            }
            Shape::Step(step) if step.kind.field(key).is_some() && !is_joined(step, key) => {
                return Err(format!("has forEach, so {key} is in each of its results"));
            }
            Shape::Step(step) => (declared(step.kind).filter(|(name, _)| is_joined(step, name)))
                .chain(typed(OF_A_STEP_WITH_ITEMS))
                .chain([("results", Shape::Results(step.kind))])
                .collect(),
            Shape::Result(kind, added) => declared(kind).chain(typed(added)).collect(),
            Shape::Typed(Type::Record(fields)) => typed(fields).collect(),
            Shape::Results(kind) if is_index => return Ok(Shape::Result(kind, OF_A_LISTED_RESULT)),
            Shape::Typed(Type::List(member)) if is_index => return Ok(Shape::Typed(member)),
            Shape::Typed(Type::Map(member)) => return Ok(Shape::Typed(member)),
            Shape::Typed(Type::Headers) if key.contains(char::is_uppercase) => {
                return Err(format!(
                    "has its names in lower case: write {:?}",
                    key.to_lowercase()
                ));
            }
            Shape::Typed(Type::Headers) => return Ok(Shape::Typed(&Type::Text)),
            Shape::Typed(Type::Any) => return Ok(self),
            Shape::Typed(Type::Text) if is_index => return Ok(self),
            Shape::Results(_) | Shape::Typed(Type::List(_)) => return lacks("a list"),
            Shape::Typed(Type::Text) => return lacks("text"),
            Shape::Typed(Type::Number) => return lacks("a number"),
            Shape::Typed(Type::Boolean) => return lacks("a boolean"),
        };
        if let Some((_, child)) = fields.iter().find(|(name, _)| *name == key) {
            return Ok(*child);
        }
        let mut names: Vec<&str> = fields.into_iter().map(|(name, _)| name).collect();
        names.sort_unstable();
        Err(match nearest(key, names.iter().copied()) {
            Some(near) => format!("has no field {key:?}, did you mean {near:?}?"),
            None if names.is_empty() => format!("has no field {key:?}, nor any other"),
            None => format!("has no field {key:?}, only {}", names.join(", ")),
        })
    }
}

fn is_joined(step: &Step, name: &str) -> bool {
    step.kind.lists().any(|list| list == name)
}

fn declared<'a>(kind: &'static ActionKind) -> impl Iterator<Item = (&'static str, Shape<'a>)> {
    (kind.result.iter()).map(|field| (field.name, Shape::Typed(&field.r#type)))
}

fn typed<'a>(
    fields: &'static [(&'static str, Type)],
) -> impl Iterator<Item = (&'static str, Shape<'a>)> {
    (fields.iter()).map(|(name, r#type)| (*name, Shape::Typed(r#type)))
}

#[cfg(test)]
mod tests {
    use crate::diagnostic::Severity;
    use crate::engine::compile::canary::tests::compile;

    fn faults(assert: &str) -> Vec<(Severity, String)> {
        let (_, faults) = compile(&format!(
            "[{{name: one, tcp: {{address: 'h:1'}}}},
              {{name: many, forEach: [h], dns: {{name: $(item)}}}},
              {{name: last, http: {{url: h}}, assert: ['{assert}']}}]"
        ));
        let faults = faults.into_iter();
        faults.map(|it| (it.severity, it.message)).collect()
    }

    #[test]
    fn declared_paths_are_taken() {
        for assert in [
            "result.json.any.thing[3] and result.headers.etag and result.body[0]",
            "result.certificate.dnsNames[-1] and result[now]",
            "one.ok and one.reply and steps[\"one\"].duration and steps[now].other",
            "many.records[0].port and many.passed[0].x and many.results[0].item.x",
            "${many.results[0].rcode.startsWith(result.url)}",
        ] {
            assert_eq!(faults(assert), [], "{assert}");
        }
    }

    #[test]
    fn any_other_path_is_named() {
        for (assert, message) in [
            (
                "result.stauts",
                r#"result has no field "stauts", did you mean "status"?"#,
            ),
            (
                "${result.Body}",
                r#"result has no field "Body", did you mean "body"?"#,
            ),
            (
                "one.json",
                r#"one has no field "json", only address, certificate, closed, duration, groups, ok, reply, rounds"#,
            ),
            (
                "result.status.code",
                r#"result.status is a number, so it has no field "code""#,
            ),
            (
                "result.body.error",
                r#"result.body is text, so it has no field "error""#,
            ),
            (
                "many.records.value",
                r#"many.records is a list, so it has no field "value""#,
            ),
            (
                "result.headers.ETag",
                r#"result.headers has its names in lower case: write "etag""#,
            ),
            (
                "many.rcode",
                "many has forEach, so rcode is in each of its results",
            ),
            (
                "many.results[0].records[0].prot",
                r#"many.results.0.records.0 has no field "prot", did you mean "port"?"#,
            ),
        ] {
            assert_eq!(faults(assert), [(Severity::Strict, message.to_owned())]);
        }
    }

    #[test]
    fn a_comparison_with_another_type_warns() {
        let status =
            r#"result.status is a number, so it never equals the text "500": remove the quotes"#;
        let version = "result.httpVersion is text, so it never equals 1.1: compare it with text";
        for (assert, message) in [
            (r#"result.status != "500""#, status),
            (r#"result.status not in [503, "500"]"#, status),
            (r#"${"500" != result.status}"#, status),
            ("result.httpVersion != 1.1", version),
            ("${!(result.httpVersion in [1.1])}", version),
            (
                r#"one.ok != "false""#,
                r#"one.ok is a boolean, so it never equals the text "false": remove the quotes"#,
            ),
        ] {
            assert_eq!(faults(assert), [(Severity::Warning, message.to_owned())]);
        }
        for assert in [
            r#"result.status in [200, 204.0] and result.httpVersion != "1.1""#,
            r#"result.json.code != "500" and result.status | string != "500""#,
            r#"result.headers.age | int != 0 and result.url != null"#,
            r#"${int(result.body) != 0 && string(result.status) != "500"}"#,
        ] {
            assert_eq!(faults(assert), [], "{assert}");
        }
    }

    #[test]
    fn a_guarded_read_only_warns() {
        for assert in [
            "result.stauts is defined",
            "one.x | default(1)",
            "${has(result.x)}",
        ] {
            let severities: Vec<_> = faults(assert).into_iter().map(|it| it.0).collect();
            assert_eq!(severities, [Severity::Warning], "{assert}");
        }
    }
}
