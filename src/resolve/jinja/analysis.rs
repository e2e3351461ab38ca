//! What a minijinja tree tells without being evaluated.

use std::slice;

use super::{Form, Node};
use crate::value::Value;

/// The literal start of a path, its root, and whether that is all of the path.
pub(super) fn literal_path(node: &Node) -> Option<(Vec<String>, &Node, bool)> {
    match &node.form {
        Form::Name(name) => Some((vec![name.clone()], node, true)),
        Form::Get(pair) => {
            let (mut path, root, is_whole) = literal_path(&pair[0])?;
            let key = match &pair[1].form {
                Form::Constant(key) if is_whole => key.scalar_text(),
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
    match &node.form {
        Form::Constant(value) => value.as_str(),
        _ => None,
    }
}

/// For `==`, `!=`, `in` or `not in` with a constant: the other operand, and the constant's texts.
pub(super) fn comparison(form: &Form) -> Option<(&Node, Vec<String>)> {
    let Form::Compare(left, links) = form else {
        return None;
    };
    let [(test, right)] = &links[..] else {
        return None;
    };
    let (operand, values) = match (&left.form, *test, &right.form) {
        (Form::Constant(value), "==" | "!=", _) => (right, slice::from_ref(value)),
        (_, "==" | "!=", Form::Constant(value)) => (&**left, slice::from_ref(value)),
        (_, "in" | "not in", Form::Constant(list)) => (&**left, list.items()),
        _ => return None,
    };
    let texts = values.iter().filter_map(Value::as_str).map(String::from);
    Some((operand, texts.collect()))
}
