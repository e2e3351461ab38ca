//! A Plugin's options as Helm values: dotted names become nested maps.

use std::collections::BTreeMap;

use crate::value::Value;

const MAX_KEYS: usize = 32;

/// Splits an option's name into the keys of its path.
pub(super) fn path(name: &str) -> Result<Vec<String>, String> {
    let mut keys: Vec<String> = Vec::new();
    for part in name.split('.') {
        match keys.last_mut().filter(|key| key.ends_with('\\')) {
            Some(key) => {
                key.pop();
                key.extend([".", part]);
            }
            None => keys.push(part.to_owned()),
        }
    }
    if keys.iter().any(String::is_empty) {
        return Err(format!(
            "{name:?} has an empty key: write \\. for a dot inside one"
        ));
    }
    if keys.len() > MAX_KEYS {
        return Err(format!(
            "the name has more than the limit of {MAX_KEYS} keys"
        ));
    }
    Ok(keys)
}

/// Builds Helm values from resolved options. A longer name overrides a key of the map that it leads
/// into, whatever their order. The error holds an option's name and why it cannot be placed.
pub(super) fn values(options: &[Value]) -> Result<Value, (&str, String)> {
    let mut placed = Vec::new();
    for option in options {
        if let (Some(name), Some(value)) = (option["name"].as_str(), option.get("value")) {
            placed.push((path(name).map_err(|why| (name, why))?, name, value));
        }
    }
    placed.sort_by_key(|(keys, ..)| keys.len());
    let mut root = Tree::Branch(BTreeMap::new());
    for (keys, name, value) in &placed {
        let mut reached = &mut root;
        for (depth, key) in keys.iter().enumerate() {
            reached = reached.child(key).map_err(|kind| {
                let outer = keys[..depth].join(".");
                (
                    *name,
                    format!("in Helm values it belongs inside {outer}, which is {kind}"),
                )
            })?;
        }
        *reached = Tree::Leaf(value);
    }
    Ok(root.finish())
}

enum Tree<'a> {
    Leaf(&'a Value),
    Branch(BTreeMap<&'a str, Tree<'a>>),
}

impl<'a> Tree<'a> {
    /// Fails with the kind of the value if that is not a map.
    fn child(&mut self, key: &'a str) -> Result<&mut Tree<'a>, &'static str> {
        if let Tree::Leaf(value @ (Value::Map(_) | Value::Null)) = *self {
            let entries = value.entries().map(|(key, inner)| (key, Tree::Leaf(inner)));
            *self = Tree::Branch(entries.collect());
        }
        match self {
            Tree::Leaf(value) => Err(value.kind()),
            Tree::Branch(children) => Ok(children.entry(key).or_insert(Tree::Leaf(&Value::Null))),
        }
    }

    fn finish(self) -> Value {
        match self {
            Tree::Leaf(value) => value.clone(),
            Tree::Branch(children) => {
                Value::map(children.into_iter().map(|(key, tree)| (key, tree.finish())))
            }
        }
    }
}
