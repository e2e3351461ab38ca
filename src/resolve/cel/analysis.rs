//! Static analysis of a CEL tree.

use ::cel::common::ast::operators;

use super::{Access, Datum, Element, Node, NodeKind};
use crate::value::Value;

impl Node {
    pub(super) fn is_constant(&self) -> bool {
        match &self.kind {
            NodeKind::Constant(_) => true,
            NodeKind::List(elements) => elements.iter().all(|element| element.value.is_constant()),
            NodeKind::Call(_, operands) => operands.iter().all(Node::is_constant),
            _ => false,
        }
    }

    /// For a macro's condition, returns the only values of `variable.name` for which it can hold.
    pub(super) fn allowed_names(&self, variable: usize) -> Option<Vec<String>> {
        let is_name = |node: &Node| {
            matches!(&node.kind, NodeKind::Get(Access::Required, pair)
                if matches!(pair[0].kind, NodeKind::Local(depth) if depth == variable)
                    && pair[1].text().is_some_and(|key| key == "name"))
        };
        match &self.kind {
            NodeKind::Logic(is_or, pair) => {
                let [left, right] = pair.each_ref().map(|side| side.allowed_names(variable));
                if *is_or {
                    Some([left?, right?].concat())
                } else {
                    left.or(right)
                }
            }
            NodeKind::Call(callee, operands) => match (callee.name.as_str(), operands.as_slice()) {
                (operators::EQUALS, [name, text]) if is_name(name) => Some(vec![text.text()?]),
                (operators::EQUALS, [text, name]) if is_name(name) => Some(vec![text.text()?]),
                (operators::IN, [name, list]) if is_name(name) => list.texts(),
                _ => None,
            },
            _ => None,
        }
    }

    pub(super) fn text(&self) -> Option<String> {
        match &self.kind {
            NodeKind::Constant(datum) => datum.as_text().map(String::from),
            _ => None,
        }
    }

    pub(super) fn literal(&self) -> Option<Value> {
        match &self.kind {
            NodeKind::Constant(Datum::Plain(value)) => Some(value.clone()),
            _ => None,
        }
    }

    pub(super) fn literals(&self) -> Option<Vec<Value>> {
        match &self.kind {
            NodeKind::List(elements) => elements.iter().map(|it| it.value.literal()).collect(),
            _ => None,
        }
    }

    fn texts(&self) -> Option<Vec<String>> {
        let text = |literal: &Value| literal.as_str().map(String::from);
        self.literals()?.iter().map(text).collect()
    }

    /// Returns the most levels of nesting that this node can add to a value. It needs a limit,
    /// since each `map` of a chain can add some and every walk over a value recurses.
    pub(super) fn nesting(&self) -> usize {
        let mut deepest = 0;
        self.kind
            .visit_parts(&mut |part| deepest = deepest.max(part.nesting()));
        let inner = |element: &Element| element.value.nesting();
        deepest
            + match &self.kind {
                NodeKind::List(elements) => 1 + elements.iter().map(inner).max().unwrap_or(0),
                NodeKind::Map(entries) => {
                    1 + entries
                        .iter()
                        .map(|(key, value)| key.nesting().max(inner(value)))
                        .max()
                        .unwrap_or(0)
                }
                NodeKind::Macro(_, _, condition, body) => {
                    1 + body
                        .nesting()
                        .max(condition.as_deref().map_or(0, Node::nesting))
                }
                NodeKind::Call(callee, _) => usize::from(callee.name.starts_with("optional.")),
                _ => 0,
            }
    }
}

impl NodeKind {
    /// Visits the children that can lie outside this node's own brackets.
    pub(super) fn visit_parts(&self, visit: &mut dyn FnMut(&Node)) {
        match self {
            NodeKind::Get(_, pair) | NodeKind::Logic(_, pair) => pair.iter().for_each(visit),
            NodeKind::Not(first) | NodeKind::Macro(_, first, ..) => visit(first),
            NodeKind::If(parts) => parts.iter().for_each(visit),
            NodeKind::Call(_, operands) => operands.iter().for_each(visit),
            _ => {}
        }
    }
}

/// The start of a path, as far as its keys are literal.
pub(super) struct LiteralPath {
    pub(super) keys: Vec<String>,
    pub(super) offset: usize,
    pub(super) guarded: bool,
    pub(super) is_whole: bool,
}

impl LiteralPath {
    pub(super) fn of(node: &Node) -> Option<LiteralPath> {
        match &node.kind {
            NodeKind::Name(name) => Some(LiteralPath {
                keys: vec![name.clone()],
                offset: node.span.start,
                guarded: false,
                is_whole: true,
            }),
            NodeKind::Get(access, pair) => {
                let mut path = LiteralPath::of(&pair[0])?;
                let key = match &pair[1].kind {
                    NodeKind::Constant(Datum::Plain(key)) if path.is_whole => key.scalar_text(),
                    _ => None,
                };
                path.is_whole = key.is_some();
                path.guarded |= path.is_whole && *access != Access::Required;
                path.keys.extend(key.map(String::from));
                Some(path)
            }
            _ => None,
        }
    }
}
