//! Translates a check's `test.expr` into an `assert`. Both are CEL, so only the variables are
//! renamed.

use super::check::Check;
use super::scope::Scope;
use super::tokens::Tokens;
use crate::diagnostic::Anchor;
use crate::load::translate::names::{member, quoted};
use crate::load::translate::reader::Field;
use crate::load::translate::text::{duration, parse_duration};
use crate::spec::RESERVED_NAMES;

pub(super) const CERTIFICATE_END: &str = "timestamp(result.certificate.notAfter)";
pub(super) const READY_IS_HEALTHY: &str =
    "ready is judged as healthy, so an object that has failed for good or is suspended fails too";

/// The exact equivalent of canary-checker's `json` variable.
const JSON_OR_EMPTY: &str = "result.headers[?\"content-type\"].orValue(\"\")\
    .contains(\"application/json\") ? (has(result.json) ? result.json : {}) : {}";
/// The texts that Go parses as true.
const TRUE: &str = r#"["true", "True", "TRUE", "t", "T", "1"]"#;
const TYPES: &str = "bool bytes double int list map null_type string type uint";
/// The namespaces of functions, which are not variables.
const NAMESPACES: [&str; 3] = ["k8s", "optional", "strings"];
/// Renaming can multiply an expression's length. An expression near this limit is rejected later as
/// too long.
const MAX_LENGTH: usize = 64 << 10;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum CheckKind<'s> {
    Http,
    Tcp,
    /// A `kubernetes` check, with the expression that gives its objects.
    Objects(&'s str),
}

pub(super) fn is_given(check: &Check<'_, '_>) -> bool {
    let mut parts = check.fields.get("test").value.entries();
    parts.any(|(_, part)| part.as_str().map_or(!part.is_null(), |it| !it.is_empty()))
}

/// Adds the assert to the step, and returns it.
pub(super) fn translate(check: &mut Check<'_, '_>, kind: CheckKind<'_>) -> Option<String> {
    let test = check.fields.get("test").fields();
    for language in ["template", "javascript", "jsonPath"] {
        (test.get(language)).refuse(" in a test: write it in CEL, as expr");
    }
    let field = test.get("expr");
    let source = field.text()?;
    let tokens = Tokens::read(&source);
    let tokens = tokens
        .map_err(|(at, why)| field.error_at(Anchor::Offset(at), why))
        .ok()?;
    let mut renamer = Renamer {
        needs_json: kind == CheckKind::Http && tokens.needs_a_key_of("json"),
        tokens: &tokens,
        field: &field,
        scope: &mut check.scope,
        kind,
        locals: Vec::new(),
        reads_json: false,
    };
    let mut expression = renamer.range(0, tokens.all().end);
    let (needs_json, reads_json) = (renamer.needs_json, renamer.reads_json);
    if !tokens.is_boolean(tokens.all()) {
        // An assert would accept any text that is not empty, including "false".
        expression = format!("string({expression}) in {TRUE}");
    }
    if reads_json && needs_json {
        (check.step).set(
            "http.expect.headers.content-type",
            "application/json",
            &field,
        );
    } else if reads_json {
        expression = format!("[{JSON_OR_EMPTY}].all(json, {expression})");
    }
    let assert = format!("${{{expression}}}");
    check.assert(&assert, &field);
    Some(assert)
}

struct Renamer<'r, 'a, 's> {
    tokens: &'r Tokens<'r>,
    field: &'r Field<'r>,
    scope: &'r mut Scope<'a, 's>,
    kind: CheckKind<'r>,
    /// The variables of macros, each with the token at which it ends.
    locals: Vec<(&'r str, usize)>,
    /// Whether the test fails for an answer that is not JSON, so that `result.json` will do.
    needs_json: bool,
    reads_json: bool,
}

/// New text, and the token after those that it replaces.
type Replacement = Result<(String, usize), String>;

impl<'r> Renamer<'r, '_, '_> {
    fn range(&mut self, start: usize, end: usize) -> String {
        let (mut text, mut at) = (String::new(), start);
        while at < end && text.len() < MAX_LENGTH {
            self.locals.retain(|(_, end)| at < *end);
            let (piece, next) = self.replace(at).unwrap_or_else(|why| {
                let message = format!("{:?} has no translation: {why}", self.tokens.at(at));
                (self.field).error_at(Anchor::Offset(self.tokens.offset(at)), message);
                (String::new(), at + 1)
            });
            let is_tight = text.is_empty() || text.ends_with('(') || piece.starts_with(')');
            if self.tokens.follows_space(at) && !is_tight {
                text.push(' ');
            }
            text += &piece;
            at = next;
        }
        text
    }

    fn replace(&mut self, at: usize) -> Replacement {
        let (tokens, word) = (self.tokens, self.tokens.at(at));
        if let Some(end) = tokens.binding(at) {
            self.locals.push((word, end));
        }
        if tokens.is_variable(at) {
            return match self.locals.iter().any(|(name, _)| *name == word) {
                true => self.local(at),
                false => self.variable(at),
            };
        }
        match (self.kind, word, tokens.key(at)) {
            (_, "Duration", _) if let Some(length) = self.duration_at(at) => {
                Ok((format!("duration({})", quoted(&duration(length?))), at + 4))
            }
            (_, "last_result", _) => Err("it reads canary-checker's database".into()),
            (CheckKind::Objects(objects), "dyn", _)
                if tokens.are(at + 1, &["(", "results", ")"]) =>
            {
                Ok((objects.to_owned(), at + 4))
            }
            // canary-checker wraps each object in `.Object`. Only the dotted form is dropped here,
            // because `["Object"]` may be a list.
            (CheckKind::Objects(_), ".", Some(("Object", next))) => Ok((String::new(), next)),
            (CheckKind::Objects(_), _, Some(("healthStatus", _))) => {
                Err("write k8s.getHealth(OBJECT) for healthStatus".into())
            }
            (CheckKind::Http, ..) if tokens.are(at + 1, &["in", "headers"]) => {
                match tokens.literal(at) {
                    Some(name) => Ok((
                        format!("{} in result.headers", quoted(&self.header(name))),
                        at + 3,
                    )),
                    None => Ok((word.to_owned(), at + 1)),
                }
            }
            _ => Ok((word.to_owned(), at + 1)),
        }
    }

    fn local(&self, at: usize) -> Replacement {
        let mut name = self.tokens.at(at).to_owned();
        // The local variable would shadow a name that the translation introduces.
        if (RESERVED_NAMES.contains(&name.as_str()) && name != "item") || self.scope.has_step(&name)
        {
            name.push('_');
        }
        Ok(match (self.kind, &self.tokens.path(at)[1..]) {
            (CheckKind::Objects(_), [("Object", _), ("healthStatus", next), ..]) => {
                self.health_fields(*next)?;
                (format!("k8s.getHealth({name})"), *next)
            }
            (CheckKind::Objects(_), [("Object", next), ..]) => (name, *next),
            _ => (name, at + 1),
        })
    }

    fn variable(&mut self, at: usize) -> Replacement {
        let (tokens, word) = (self.tokens, self.tokens.at(at));
        let renamed = match (self.kind, word) {
            (CheckKind::Http, "code") => "result.status",
            (CheckKind::Http, "content") => "result.body",
            (CheckKind::Http, "json") => return Ok(self.json(at)),
            (CheckKind::Http, "headers") => return self.headers(at),
            (CheckKind::Http, "elapsed") => return self.elapsed(at),
            (CheckKind::Http, "sslAge") => &format!("({CERTIFICATE_END} - timestamp(now))"),
            (CheckKind::Http | CheckKind::Tcp, "duration") => "int(result.duration * 1000.0)",
            (CheckKind::Objects(objects), "results") => objects,
            // An assert is tried only once its action has passed.
            (_, "pass") => "true",
            (_, "k8s") if tokens.are(at + 1, &[".", "isReady", "("]) => {
                self.field.warn(READY_IS_HEALTHY);
                return Ok(("k8s.isHealthy".into(), at + 3));
            }
            (_, "k8s") if tokens.are(at + 1, &[".", "getHealth", "("]) => {
                self.health_fields(tokens.closing(at + 3) + 1)?;
                word
            }
            _ if NAMESPACES.contains(&word) && tokens.at(at + 3) == "(" => word,
            _ => return self.shared_variable(at),
        };
        Ok((renamed.to_owned(), at + 1))
    }

    fn shared_variable(&mut self, at: usize) -> Replacement {
        let (keys, ends): (Vec<&str>, Vec<usize>) = self.tokens.path(at).into_iter().unzip();
        match self.scope.resolve(&keys) {
            Ok((expression, used)) => Ok((expression, ends[used - 1])),
            Err(_) if TYPES.split(' ').any(|name| name == keys[0]) => Ok((keys[0].into(), at + 1)),
            Err(why) => Err(why),
        }
    }

    fn health_fields(&self, after: usize) -> Result<(), String> {
        match self.tokens.key(after) {
            Some(("status", _)) => Err("the words of a health's status are is-healthy's own: \
                 read its health, ok or message"
                .into()),
            _ => Ok(()),
        }
    }

    /// In canary-checker all JSON numbers are doubles, so an operand of arithmetic is converted.
    fn json(&mut self, at: usize) -> (String, usize) {
        self.reads_json = true;
        let (tokens, end) = (self.tokens, self.tokens.end_of_path(at));
        let root = if self.needs_json {
            "result.json"
        } else {
            "json"
        };
        let is_double = |text: &str| text.contains('.') && text.parse::<f64>().is_ok();
        let computes = |operator: &str, other: &str| {
            matches!(operator, "*" | "/" | "-") || (operator == "+" && is_double(other))
        };
        let is_operand = computes(tokens.before(at, 1), tokens.before(at, 2))
            || computes(tokens.at(end), tokens.at(end + 1));
        if !is_operand || tokens.at(end).starts_with('.') {
            return (root.to_owned(), at + 1);
        }
        (format!("double({root}{})", self.range(at + 1, end)), end)
    }

    fn headers(&self, at: usize) -> Replacement {
        let tokens = self.tokens;
        let optional = match (tokens.at(at + 1), tokens.at(at + 2)) {
            (".?", name) => Some((name, at + 3)),
            ("[", "?") if tokens.at(at + 4) == "]" => tokens.literal(at + 3).zip(Some(at + 5)),
            _ => None,
        };
        match (tokens.key(at + 1), optional) {
            (Some((name, next)), _) => Ok((member("result.headers", &self.header(name)), next)),
            (_, Some((name, next))) => Ok((
                format!("result.headers[?{}]", quoted(&self.header(name))),
                next,
            )),
            _ => Err("its names are in lower case here, so each must be written out".into()),
        }
    }

    fn header(&self, name: &str) -> String {
        let is_canonical = name.split('-').all(|part| {
            let mut letters = part.chars();
            !letters.next().is_some_and(char::is_lowercase) && !letters.any(char::is_uppercase)
        });
        if !is_canonical {
            (self.field).warn(format!(
                "the header {name:?} is found here: canary-checker knows it only as in Content-Type"
            ));
        }
        name.to_lowercase()
    }

    fn elapsed(&self, at: usize) -> Replacement {
        let tokens = self.tokens;
        let stands_apart = |neighbour: &str| matches!(neighbour, "" | "&&" | "||" | "(" | ")");
        let is_limit = stands_apart(tokens.before(at, 1))
            && tokens.is_comparison(at + 1)
            && stands_apart(tokens.at(at + 6));
        Ok(match self.duration_at(at + 2).filter(|_| is_limit) {
            Some(Ok(millis)) => {
                let (operator, seconds) = (tokens.at(at + 1), millis as f64 / 1e3);
                (format!("result.duration {operator} {seconds:?}"), at + 6)
            }
            _ => ("duration(string(result.duration) + \"s\")".into(), at + 1),
        })
    }

    /// The milliseconds of a `duration("…")` or `Duration("…")` that starts here.
    fn duration_at(&self, at: usize) -> Option<Result<u64, String>> {
        let tokens = self.tokens;
        let is_call = matches!(tokens.at(at), "duration" | "Duration")
            && tokens.at(at + 1) == "("
            && tokens.at(at + 3) == ")";
        tokens
            .literal(at + 2)
            .filter(|_| is_call)
            .map(parse_duration)
    }
}
