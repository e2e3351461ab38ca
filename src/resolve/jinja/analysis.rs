//! Static analysis of a minijinja tree.

use std::slice;

use super::{Node, NodeKind};
use crate::value::Value;

/// Returns the literal start of a path, its root, and whether that is the whole path.
pub(super) fn literal_path(node: &Node) -> Option<(Vec<String>, &Node, bool)> {
    match &node.kind {
        NodeKind::Name(name) => Some((vec![name.clone()], node, true)),
        NodeKind::Get(pair) => {
            let (mut path, root, is_whole) = literal_path(&pair[0])?;
            let key = match &pair[1].kind {
                NodeKind::Constant(key) if is_whole => key.scalar_text(),
                _ => None,
            };
            let is_whole = key.is_some();
            path.extend(key.map(String::from));
            Some((path, root, is_whole))
        }
        _ => None,
    }
}

pub(super) fn literal_text(node: &Node) -> Option<&str> {
    match &node.kind {
        NodeKind::Constant(value) => value.as_str(),
        _ => None,
    }
}

/// For `==`, `!=`, `in` or `not in` with a constant, returns the other operand and the constant's
/// values.
pub(super) fn comparison(kind: &NodeKind) -> Option<(&Node, Vec<Value>)> {
    let NodeKind::Compare(left, links) = kind else {
        return None;
    };
    let [(test, right)] = &links[..] else {
        return None;
    };
    let (operand, values) = match (&left.kind, *test, &right.kind) {
        (NodeKind::Constant(value), "==" | "!=", _) => (right, slice::from_ref(value)),
        (_, "==" | "!=", NodeKind::Constant(value)) => (&**left, slice::from_ref(value)),
        (_, "in" | "not in", NodeKind::Constant(list)) => (&**left, list.items()),
        _ => return None,
    };
    Some((operand, values.to_vec()))
}
