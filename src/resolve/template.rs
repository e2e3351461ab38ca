//! A YAML tree with expressions in its text.

use std::sync::Arc;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::error::{CompileError, Error};
use super::meter::{self, MAX_VALUE_BYTES};
use super::program::Program;
use super::scan::{self, Language, Piece, is_template};
use super::scope::Scope;
use super::uses::{Collector, Uses};
use crate::diagnostic::{Anchor, Diagnostics, Path, Segment, Severity};
use crate::value::{HIDDEN, Map, Value};

/// All but the characters that RFC 3986 leaves unreserved.
const ESCAPED_IN_QUERY: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

#[derive(Clone, Debug)]
pub(crate) struct Template {
    pub(super) root: Node,
    uses: Uses,
}

#[derive(Clone, Debug)]
pub(super) enum Node {
    Literal(Value),
    /// One expression and nothing else, which keeps its type.
    Expression(Program),
    Text(Vec<Part>),
    List(Vec<Node>),
    Map(Vec<(Arc<str>, Node)>),
}

#[derive(Clone, Debug)]
pub(super) enum Part {
    Plain(String),
    Placeholder(Program),
    /// An expression in a URL's query, whose value is percent-encoded.
    Encoded(Program),
}

impl Template {
    pub(crate) fn compile(value: &Value, at: &Path, diagnostics: &mut Diagnostics) -> Template {
        Compiler::run(value, at, None, diagnostics)
    }

    /// Compiles an action's fields. In its URLs, values that follow a literal `?` are
    /// percent-encoded.
    pub(crate) fn compile_action(
        value: &Value,
        at: &Path,
        diagnostics: &mut Diagnostics,
    ) -> Template {
        Compiler::run(value, at, Some(at.0.len()), diagnostics)
    }

    /// Compiles one field's text. The offset of an error from `compile` counts from the start of
    /// that text.
    pub(super) fn build(
        at: &Path,
        diagnostics: &mut Diagnostics,
        compile: impl FnOnce(&mut Collector<'_>) -> Result<Node, CompileError>,
    ) -> Template {
        let mut uses = Uses::default();
        let mut collector = Collector {
            at,
            start: 0,
            uses: &mut uses,
            diagnostics,
        };
        let root = compile(&mut collector).unwrap_or_else(|error| {
            collector.start = 0;
            collector.error(error);
            Node::Literal(Value::Null)
        });
        Template { root, uses }
    }

    pub(crate) fn render(&self, scope: &Scope<'_>) -> Result<Value, Error> {
        let mut nests = false;
        let value = self.root.render(scope, &mut nests)?;
        if nests && !matches!(self.root, Node::Expression(_)) {
            meter::within_limits(scope.allowance, |meter| meter.check_result(&value))?;
        }
        Ok(value)
    }

    pub(crate) fn uses(&self) -> &Uses {
        &self.uses
    }
}

impl Node {
    pub(super) fn list(items: Vec<Node>) -> Node {
        let literals = items.iter().map(|item| item.literal().cloned());
        match literals.collect::<Option<Value>>() {
            Some(list) => Node::Literal(list),
            None => Node::List(items),
        }
    }

    pub(super) fn map(entries: Vec<(Arc<str>, Node)>) -> Node {
        let literal = |(key, node): &(Arc<str>, Node)| Some((key.clone(), node.literal()?.clone()));
        match entries.iter().map(literal).collect() {
            Some(literals) => Node::Literal(Map::new(literals).into()),
            None => Node::Map(entries),
        }
    }

    fn literal(&self) -> Option<&Value> {
        match self {
            Node::Literal(value) => Some(value),
            _ => None,
        }
    }

    /// Sets `nests` when an expression gave a list or a map, which may make the whole too large.
    fn render(&self, scope: &Scope<'_>, nests: &mut bool) -> Result<Value, Error> {
        match self {
            Node::Literal(value) => Ok(value.clone()),
            Node::Expression(program) => {
                let value = program.evaluate(scope)?;
                *nests |= matches!(value.exposed(), Value::List(_) | Value::Map(_));
                Ok(value)
            }
            Node::Text(parts) => render_text(parts, scope),
            Node::List(items) => {
                scope.pay_for(items.len() * size_of::<Value>())?;
                items.iter().map(|item| item.render(scope, nests)).collect()
            }
            Node::Map(entries) => {
                scope.pay_for(entries.len() * size_of::<(Arc<str>, Value)>())?;
                let mut rendered = Vec::with_capacity(entries.len());
                for (key, node) in entries {
                    rendered.push((key.clone(), node.render(scope, nests)?));
                }
                Ok(Map::new(rendered).into())
            }
        }
    }
}

fn render_text(parts: &[Part], scope: &Scope<'_>) -> Result<Value, Error> {
    let mut text = Joined::default();
    for part in parts {
        match part {
            Part::Plain(plain) => {
                scope.pay_for(plain.len())?;
                text.push_plain(plain);
            }
            Part::Placeholder(program) | Part::Encoded(program) => {
                let value = program.evaluate(scope)?;
                let encodes = matches!(part, Part::Encoded(_));
                // Encoding can triple a piece, and a sensitive one is then kept twice.
                let length = value.exposed().as_str().map_or(0, str::len);
                scope.pay_for(if encodes { length * 6 } else { length })?;
                text.push(value, encodes)
                    .map_err(|error| error.within(program.source()))?;
            }
        }
    }
    Ok(match text.shown {
        Some(shown) => Value::partly_secret(&text.whole, &shown, text.secrets),
        None => text.whole.into(),
    })
}

#[derive(Default)]
struct Joined {
    whole: String,
    /// The text with its sensitive pieces hidden, once it has any.
    shown: Option<String>,
    secrets: Vec<Value>,
}

impl Joined {
    fn push_plain(&mut self, plain: &str) {
        self.whole.push_str(plain);
        if let Some(shown) = &mut self.shown {
            shown.push_str(plain);
        }
    }

    fn push(&mut self, value: Value, encodes: bool) -> Result<(), Error> {
        let mut piece = value.exposed().scalar_text().ok_or_else(|| {
            let remedy = match value.exposed() {
                Value::Null => "give a value to use in its place",
                _ => "pick one value from it, or join it",
            };
            Error::invalid(format!("{} cannot go inside text: {remedy}", value.kind()))
        })?;
        if encodes {
            piece = utf8_percent_encode(&piece, ESCAPED_IN_QUERY)
                .to_string()
                .into();
        }
        if self.whole.len() + piece.len() > MAX_VALUE_BYTES {
            return Err(Error::limit("the text is larger than the limit of 64 MiB"));
        }
        if let Value::Secret(_) = value {
            let shown = self.shown.get_or_insert_with(|| self.whole.clone());
            shown.push_str(HIDDEN);
            self.whole.push_str(&piece);
            // A server may echo it in either spelling.
            self.secrets.extend(encodes.then(|| Value::from(&*piece)));
            self.secrets.push(value);
        } else {
            self.push_plain(&piece);
        }
        Ok(())
    }
}

struct Compiler<'a> {
    at: Path,
    /// For an action, how much of `at` leads up to it.
    action_depth: Option<usize>,
    uses: Uses,
    diagnostics: &'a mut Diagnostics,
}

impl Compiler<'_> {
    fn run(
        value: &Value,
        at: &Path,
        action_depth: Option<usize>,
        diagnostics: &mut Diagnostics,
    ) -> Template {
        let mut compiler = Compiler {
            at: at.clone(),
            action_depth,
            uses: Uses::default(),
            diagnostics,
        };
        Template {
            root: compiler.node(value),
            uses: compiler.uses,
        }
    }

    fn node(&mut self, value: &Value) -> Node {
        match value {
            Value::Text(text) if is_template(text) => self.text(text),
            Value::List(items) if has_opening(value) => {
                let items = items.iter().enumerate();
                Node::list(
                    items
                        .map(|(index, item)| self.inner(Segment::Index(index), item))
                        .collect(),
                )
            }
            Value::Map(map) if has_opening(value) => Node::map(
                map.as_slice()
                    .iter()
                    .map(|(key, value)| self.entry(key, value))
                    .collect(),
            ),
            _ => Node::Literal(value.clone()),
        }
    }

    fn entry(&mut self, key: &Arc<str>, value: &Value) -> (Arc<str>, Node) {
        if is_template(key) {
            let message = "a key takes no template, so this one is used as it is written";
            self.diagnostics
                .add(Severity::Warning, &self.at.key(key), Anchor::Key, message);
        }
        (
            key.clone(),
            self.inner(Segment::Key(key.to_string()), value),
        )
    }

    fn inner(&mut self, segment: Segment, value: &Value) -> Node {
        self.at.0.push(segment);
        let node = self.node(value);
        self.at.0.pop();
        node
    }

    fn text(&mut self, text: &str) -> Node {
        let is_url = self.is_at_url();
        let mut collector = Collector {
            at: &self.at,
            start: 0,
            uses: &mut self.uses,
            diagnostics: self.diagnostics,
        };
        let pieces = scan::scan(text, &[Language::Jinja]).unwrap_or_else(|error| {
            collector.error(error);
            vec![Piece::Text(text.to_owned())]
        });
        let mut in_query = false;
        let parts = pieces.into_iter().map(|piece| match piece {
            Piece::Text(plain) => {
                in_query |= is_url && plain.contains('?');
                Part::Plain(plain)
            }
            Piece::Placeholder(language, range) => {
                collector.start = range.start;
                let program = Program::compile(&text[range], language, &mut collector);
                if in_query {
                    Part::Encoded(program)
                } else {
                    Part::Placeholder(program)
                }
            }
        });
        let parts: Vec<Part> = parts.collect();
        match parts.as_slice() {
            [Part::Plain(plain)] => Node::Literal(plain.as_str().into()),
            [Part::Placeholder(program)] => Node::Expression(program.clone()),
            _ => Node::Text(parts),
        }
    }

    fn is_at_url(&self) -> bool {
        match self.action_depth.and_then(|depth| self.at.0.get(depth..)) {
            Some([Segment::Key(field)]) => field == "url",
            Some([Segment::Key(group), Segment::Key(field)]) => {
                group == "oauth2" && field == "tokenUrl"
            }
            _ => false,
        }
    }
}

fn has_opening(value: &Value) -> bool {
    value.as_str().is_some_and(is_template)
        || value.items().iter().any(has_opening)
        || value
            .entries()
            .any(|(key, inner)| is_template(key) || has_opening(inner))
}
