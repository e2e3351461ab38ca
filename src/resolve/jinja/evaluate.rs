//! Walks an expression's tree. A path is followed by reference, with nothing copied or allocated.

use std::borrow::Cow;

use super::{Arguments, Node, NodeKind, Operands, Operation, bridge, filters};
use crate::resolve::data::{self, is_true};
use crate::resolve::error::{Error, ErrorKind};
use crate::resolve::meter::Meter;
use crate::resolve::program::Operand;
use crate::resolve::scope::Scope;
use crate::value::{Map, Value};

type Outcome<'a> = Result<Cow<'a, Value>, Error>;

pub(in crate::resolve) fn evaluate(
    root: &Node,
    source: &str,
    scope: &Scope<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    let value = Evaluator {
        source,
        scope,
        meter,
    }
    .value(root)?;
    if let Cow::Owned(built) = &value {
        meter.check_result(built)?;
    }
    Ok(value.into_owned())
}

/// Returns the values that decided a condition.
pub(in crate::resolve) fn operands<'a>(
    root: &'a Node,
    source: &'a str,
    scope: &'a Scope<'a>,
    meter: &mut Meter,
) -> Vec<Operand<'a>> {
    let mut found = Vec::new();
    Evaluator {
        source,
        scope,
        meter,
    }
    .explain(root, &mut found);
    found
}

struct Evaluator<'a, 'm> {
    source: &'a str,
    scope: &'a Scope<'a>,
    meter: &'m mut Meter,
}

impl<'a> Evaluator<'a, '_> {
    /// Evaluates a node. The result is marked as secret if a secret was read on the way.
    fn value(&mut self, node: &'a Node) -> Outcome<'a> {
        self.meter.charge(1)?;
        let outer = std::mem::take(&mut self.meter.saw_secret);
        let outcome = self.unmarked(node);
        let saw_secret = self.meter.saw_secret;
        self.meter.saw_secret |= outer;
        match outcome {
            Ok(value) if saw_secret => Ok(Cow::Owned(value.into_owned().into_secret())),
            outcome => outcome,
        }
    }

    fn unmarked(&mut self, node: &'a Node) -> Outcome<'a> {
        match &node.kind {
            NodeKind::Constant(value) => Ok(Cow::Borrowed(value)),
            NodeKind::Name(name) => match self.scope.get(name) {
                Some(value) => Ok(Cow::Borrowed(value)),
                None if node.guarded => Err(Error::ABSENT),
                None => Err(data::unknown_name(name, self.scope)),
            },
            NodeKind::Get(pair) => self.get(node, pair),
            NodeKind::Not(inner) => self.holds(inner).map(|holds| Cow::Owned((!holds).into())),
            NodeKind::And(pair) => self.short_circuit(false, pair),
            NodeKind::Or(pair) => self.short_circuit(true, pair),
            NodeKind::If(parts) => {
                let [condition, yes, no] = &**parts;
                let chosen = if self.holds(condition)? { yes } else { no };
                self.value(chosen)
            }
            NodeKind::Compare(first, links) => self.compare(node, first, links),
            NodeKind::Apply(operation, operands) => self.apply(node, operation, operands),
        }
    }

    fn text(&self, node: &Node) -> &'a str {
        self.source.get(node.span.clone()).unwrap_or(self.source)
    }

    fn holds(&mut self, node: &'a Node) -> Result<bool, Error> {
        let value = self.value(node)?;
        Ok(is_true(self.meter.expose(&value)))
    }

    fn short_circuit(&mut self, wanted: bool, [left, right]: &'a [Node; 2]) -> Outcome<'a> {
        let value = self.value(left)?;
        if is_true(self.meter.expose(&value)) == wanted {
            return Ok(value);
        }
        self.value(right)
    }

    fn get(&mut self, node: &'a Node, [parent_node, key]: &'a [Node; 2]) -> Outcome<'a> {
        let (parent, key) = (self.value(parent_node)?, self.value(key)?);
        let key = self.meter.expose(&key);
        self.meter
            .charge(key.as_str().map_or(0, data::steps_to_compare))?;
        let found = match (&parent, key) {
            (_, Value::Int(index)) if let Some(text) = self.meter.expose(&parent).as_str() => {
                self.meter.charge_bytes(text.len())?;
                character_at(text, *index).map(Cow::Owned)
            }
            (Cow::Borrowed(parent), _) => {
                data::child(self.meter.expose(parent), key).map(Cow::Borrowed)
            }
            (Cow::Owned(parent), _) => data::child(self.meter.expose(parent), key)
                .cloned()
                .map(Cow::Owned),
        };
        match found {
            Some(found) if found.is_unreadable() && node.is_tested => Err(Error::ABSENT),
            Some(found) => data::ensure_readable(&found, self.text(node)).map(|()| found),
            None if node.guarded => Err(Error::ABSENT),
            None => {
                let parent = (self.text(parent_node), parent.exposed());
                Err(data::missing_key(self.text(node), parent, key, self.meter))
            }
        }
    }

    fn compare(
        &mut self,
        node: &'a Node,
        first: &'a Node,
        links: &'a [(&'static str, Node)],
    ) -> Outcome<'a> {
        let mut left = self.value(first)?;
        for (test, right) in links {
            let right = self.value(right)?;
            let passes = filters::compare(test, &left, &right, self.meter);
            if !passes.map_err(|error| error.within(self.text(node)))? {
                return Ok(Cow::Owned(false.into()));
            }
            left = right;
        }
        Ok(Cow::Owned(true.into()))
    }

    fn apply(
        &mut self,
        node: &'a Node,
        operation: &Operation,
        operands: &'a Operands<Node>,
    ) -> Outcome<'a> {
        let mut values = Operands::from(Vec::with_capacity(operands.positional.len()));
        let mut is_absent = false;
        for operand in &operands.positional {
            match self.value(operand) {
                Ok(value) => values.positional.push(value.into_owned()),
                // Only a subject is ever guarded, so the rest are still in their order.
                Err(error) if error.kind == ErrorKind::Absent && operation.is_guard() => {
                    is_absent = true
                }
                Err(error) => return Err(error),
            }
        }
        for (name, operand) in &operands.named {
            values
                .named
                .push((name.clone(), self.value(operand)?.into_owned()));
        }
        self.perform(node, operation, &values, is_absent)
            .map(Cow::Owned)
    }

    fn perform(
        &mut self,
        node: &Node,
        operation: &Operation,
        values: &Operands<Value>,
        is_absent: bool,
    ) -> Result<Value, Error> {
        let all = Arguments {
            positional: &values.positional,
            named: &values.named,
        };
        let (subject, rest) = match all.split_first() {
            Some((subject, rest)) if !is_absent => (Some(subject), rest),
            _ => (None, all),
        };
        let meter = &mut *self.meter;
        let outcome = match operation {
            Operation::List => Ok(values.positional.clone().into()),
            Operation::Map => build_map(all.positional, meter),
            Operation::Concatenate => data::join(all.positional, "", meter),
            Operation::Operator(operator) => bridge::operate(operator, all.positional, meter),
            Operation::Function(name) => bridge::call(name, all, meter),
            Operation::Filter(name) => filters::filter(name, subject, rest, meter),
            Operation::Test(name) => filters::test(name, subject, rest, meter).map(Value::from),
        };
        outcome.map_err(|error| {
            let error = match error.kind {
                ErrorKind::Absent if !node.guarded => Error::invalid(filters::NOTHING_TO_PICK),
                _ => error,
            };
            error.within(self.text(node))
        })
    }

    fn explain(&mut self, node: &'a Node, found: &mut Vec<Operand<'a>>) {
        match &node.kind {
            NodeKind::Not(inner) => self.explain(inner, found),
            NodeKind::And(pair) | NodeKind::Or(pair) => {
                let decisive = matches!(node.kind, NodeKind::Or(_));
                // Which side decided would tell something of a sensitive value, so both are shown.
                self.meter.saw_secret = false;
                let decider = pair.iter().find(|side| self.holds(side) == Ok(decisive));
                match decider.filter(|_| !self.meter.saw_secret) {
                    Some(side) => self.explain(side, found),
                    None => pair.iter().for_each(|side| self.explain(side, found)),
                }
            }
            NodeKind::Compare(first, links) => {
                self.report(first, found);
                links
                    .iter()
                    .for_each(|(_, operand)| self.report(operand, found));
            }
            NodeKind::Apply(operation, operands) if operation.is_predicate() => {
                operands
                    .positional
                    .iter()
                    .for_each(|operand| self.report(operand, found));
            }
            _ => self.report(node, found),
        }
    }

    fn report(&mut self, node: &'a Node, found: &mut Vec<Operand<'a>>) {
        if !matches!(node.kind, NodeKind::Constant(_))
            && let Ok(value) = self.value(node)
        {
            found.push((self.text(node), value.into_owned()));
        }
    }
}

impl Operation {
    fn is_guard(&self) -> bool {
        match self {
            Operation::Filter(name) => filters::is_default(name),
            Operation::Test(name) => filters::is_presence_test(name),
            _ => false,
        }
    }

    /// Whether the operation returns a boolean. An explanation then shows its operands.
    fn is_predicate(&self) -> bool {
        matches!(self, Operation::Test(_))
            || matches!(self, Operation::Filter(name) if name == "matches")
    }
}

fn character_at(text: &str, index: i64) -> Option<Value> {
    let position = data::position(index, text.chars().count())?;
    text.chars()
        .nth(position)
        .map(|character| character.to_string().into())
}

fn build_map(keys_and_values: &[Value], meter: &mut Meter) -> Result<Value, Error> {
    let mut entries = Vec::new();
    for [key, value] in keys_and_values.as_chunks().0 {
        let refusal = || Error::invalid(format!("{} cannot be a key", key.kind()));
        let key = meter.expose(key).scalar_text().ok_or_else(refusal)?;
        meter.allocate(key.len())?;
        entries.push((key.into(), value.clone()));
    }
    Ok(Map::new(entries).into())
}
