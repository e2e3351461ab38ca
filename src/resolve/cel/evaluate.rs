//! Evaluates a CEL tree. Once a secret has been read, the result is secret too, and no message
//! quotes a value.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Access, Datum, Element, Macro, Node, NodeKind, division, functions};
use crate::resolve::data;
use crate::resolve::error::{Error, ErrorKind};
use crate::resolve::meter::Meter;
use crate::resolve::program::Operand;
use crate::resolve::scope::Scope;
use crate::value::Value;

type Outcome = Result<Datum, Error>;

pub(in crate::resolve) fn evaluate(
    root: &Node,
    source: &str,
    scope: &Scope<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    Evaluator::new(source, scope, meter).result(root)
}

/// Returns the values that decided a condition.
pub(in crate::resolve) fn operands<'a>(
    root: &Node,
    source: &'a str,
    scope: &'a Scope<'a>,
    meter: &mut Meter,
) -> Vec<Operand<'a>> {
    let mut found = Vec::new();
    Evaluator::new(source, scope, meter).explain(root, &mut found);
    found
}

struct Evaluator<'a, 'm> {
    source: &'a str,
    scope: &'a Scope<'a>,
    meter: &'m mut Meter,
    locals: Vec<Datum>,
}

/// The identity of a map's key. `1` and `1u` are the same key.
#[derive(PartialEq, Eq, Hash)]
enum Key {
    Text(Arc<str>),
    Number(i128),
    Bool(bool),
}

impl<'a, 'm> Evaluator<'a, 'm> {
    fn new(source: &'a str, scope: &'a Scope<'a>, meter: &'m mut Meter) -> Self {
        Evaluator {
            source,
            scope,
            meter,
            locals: Vec::new(),
        }
    }

    fn result(&mut self, node: &Node) -> Result<Value, Error> {
        let value = self.datum(node)?.to_value(self.meter)?;
        if !matches!(node.kind, NodeKind::Name(_)) {
            self.meter.check_result(&value)?;
        }
        Ok(if self.meter.saw_secret {
            value.into_secret()
        } else {
            value
        })
    }

    fn datum(&mut self, node: &Node) -> Outcome {
        self.meter.charge(1)?;
        match &node.kind {
            NodeKind::Constant(datum) => Ok(datum.clone()),
            NodeKind::Name(name) => self.name(name),
            NodeKind::Local(depth) => Ok(self.locals[*depth].clone()),
            NodeKind::Get(access, pair) => self.get(node, *access, pair),
            NodeKind::Not(inner) => self.holds(inner).map(|holds| (!holds).into()),
            NodeKind::Logic(decisive, pair) => {
                self.short_circuit(*decisive, pair.iter(), Evaluator::holds)
            }
            NodeKind::If(parts) => self.choose(parts),
            NodeKind::List(elements) => self.list(elements),
            NodeKind::Map(entries) => self.map(entries),
            NodeKind::Macro(kind, range, condition, body) => {
                self.comprehension(*kind, range, condition.as_deref(), body)
            }
            NodeKind::Call(callee, operands) => self.call(node, callee, operands),
        }
    }

    fn text(&self, node: &Node) -> &'a str {
        self.source.get(node.span.clone()).unwrap_or(self.source)
    }

    fn exposed(&mut self, node: &Node) -> Outcome {
        self.datum(node).map(|datum| datum.expose(self.meter))
    }

    fn mismatch(&self, node: &Node, wanted: &str, found: &Datum) -> Error {
        Error::invalid(format!("expected {wanted}, found {}", found.type_name()))
            .within(self.text(node))
    }

    fn name(&mut self, name: &str) -> Outcome {
        if let Some(value) = self.scope.get(name) {
            return Ok(value.clone().into());
        }
        let names = self.scope.names().len();
        self.meter
            .charge(4 * names + data::steps_to_suggest(name, names))?;
        Err(data::unknown_name(name, self.scope))
    }

    fn holds(&mut self, node: &Node) -> Result<bool, Error> {
        match self.exposed(node)? {
            Datum::Plain(Value::Bool(flag)) => Ok(flag),
            other => Err(self.mismatch(node, "bool", &other)),
        }
    }

    fn choose(&mut self, [condition, yes, no]: &[Node; 3]) -> Outcome {
        let chosen = if self.holds(condition)? { yes } else { no };
        self.datum(chosen)
    }

    /// Implements CEL's logic, in which one `decisive` outcome wins even if another case fails.
    fn short_circuit<T>(
        &mut self,
        decisive: bool,
        cases: impl Iterator<Item = T>,
        predicate: impl Fn(&mut Self, T) -> Result<bool, Error>,
    ) -> Outcome {
        let mut fault = None::<Error>;
        for case in cases {
            match predicate(self, case) {
                Ok(outcome) if outcome == decisive => return Ok(decisive.into()),
                Ok(_) => {}
                Err(error) if error.kind == ErrorKind::Limit => return Err(error),
                Err(error) => {
                    // Formatting the error was work too, even if it is discarded.
                    self.meter.charge(32)?;
                    if fault.as_ref().is_none_or(|known| error.outranks(known)) {
                        fault = Some(error);
                    }
                }
            }
        }
        fault.map_or(Ok((!decisive).into()), Err)
    }

    fn get(&mut self, node: &Node, mut access: Access, [parent_node, key]: &[Node; 2]) -> Outcome {
        let (mut parent, key) = (self.exposed(parent_node)?, self.exposed(key)?);
        if let Datum::Optional(inner) = &parent {
            parent = inner
                .as_ref()
                .map_or(Value::Null.into(), |inner| inner.expose(self.meter));
            if access == Access::Required {
                access = Access::Optional;
            }
        }
        match (access, parent.child(&key, self.meter)?) {
            (Access::Presence, found) => {
                Ok(found.is_some_and(|found| !found.is_unreadable()).into())
            }
            (_, Some(Datum::Plain(ref found))) if found.why_unreadable().is_some() => {
                Err(Error::unreadable(found).within(self.text(node)))
            }
            (Access::Optional, found) => Datum::optional(found, self.meter),
            (Access::Required, Some(found)) => Ok(found),
            (Access::Required, None) => {
                let (word, keys) = (key.as_text(), parent.length().unwrap_or(0));
                self.meter
                    .charge(data::steps_to_suggest(word.unwrap_or_default(), keys))?;
                let (parent, key) = (parent.to_value(self.meter)?, key.to_value(self.meter)?);
                let parent = (self.text(parent_node), &parent);
                Err(data::missing_key(self.text(node), parent, &key, self.meter))
            }
        }
    }

    fn element(&mut self, element: &Element) -> Result<Option<Datum>, Error> {
        match self.datum(&element.value)? {
            datum if !element.is_optional => Ok(Some(datum)),
            Datum::Optional(inner) => Ok(inner.as_deref().cloned()),
            other => Err(self.mismatch(&element.value, "an optional", &other)),
        }
    }

    fn list(&mut self, elements: &[Element]) -> Outcome {
        Datum::allocate_list(elements.len(), self.meter)?;
        let items = elements
            .iter()
            .filter_map(|element| self.element(element).transpose());
        items.collect::<Result<_, _>>().map(Datum::list)
    }

    fn map(&mut self, entries: &[(Node, Element)]) -> Outcome {
        Datum::allocate_list(2 * entries.len(), self.meter)?;
        let (mut built, mut keys) = (Vec::new(), HashSet::new());
        for (key_node, element) in entries {
            let key = self.exposed(key_node)?.unmarked();
            let identity = match &key {
                Datum::Plain(Value::Text(text)) => Key::Text(text.clone()),
                Datum::Plain(Value::Bool(flag)) => Key::Bool(*flag),
                _ if let Some(number) = key.as_integer() => Key::Number(number),
                _ => return Err(self.mismatch(key_node, "a key", &key)),
            };
            self.meter.charge_bytes(key.as_text().map_or(0, str::len))?;
            let Some(value) = self.element(element)? else {
                continue;
            };
            if !keys.insert(identity) {
                return Err(
                    Error::invalid("the map has this key twice").within(self.text(key_node))
                );
            }
            built.push((key, value));
        }
        Ok(Datum::map(built))
    }

    fn comprehension(
        &mut self,
        kind: Macro,
        range_node: &Node,
        condition: Option<&Node>,
        body: &Node,
    ) -> Outcome {
        let range = self.exposed(range_node)?;
        let predicate = |evaluator: &mut Self, member| {
            evaluator.with(member, |evaluator| evaluator.holds(body))
        };
        match kind {
            Macro::OptMap | Macro::OptFlatMap => self.map_optional(kind, (range_node, range), body),
            _ if range.length().is_none() => {
                Err(self.mismatch(range_node, "a list or a map", &range))
            }
            Macro::All | Macro::Exists => {
                self.short_circuit(kind == Macro::Exists, range.members(), predicate)
            }
            Macro::Map => self
                .filter_map(&range, condition, Some(body))
                .map(Datum::list),
            Macro::Filter => self.filter_map(&range, Some(body), None).map(Datum::list),
            Macro::ExistsOne => self
                .filter_map(&range, Some(body), None)
                .map(|kept| (kept.len() == 1).into()),
        }
    }

    fn with<T>(&mut self, variable: Datum, work: impl FnOnce(&mut Self) -> T) -> T {
        self.locals.push(variable);
        let outcome = work(self);
        self.locals.pop();
        outcome
    }

    fn filter_map(
        &mut self,
        range: &Datum,
        condition: Option<&Node>,
        body: Option<&Node>,
    ) -> Result<Vec<Datum>, Error> {
        let most = range.length().unwrap_or(0);
        self.meter.ensure_memory(most * size_of::<Datum>())?;
        let mut kept = Vec::new();
        for member in range.members() {
            let pick = |evaluator: &mut Self| match (condition, body) {
                (Some(condition), _) if !evaluator.holds(condition)? => Ok(None),
                (_, Some(body)) => evaluator.datum(body).map(Some),
                (_, None) => Ok(Some(member.clone())),
            };
            kept.extend(self.with(member.clone(), pick)?);
        }
        Datum::allocate_list(kept.len(), self.meter)?;
        Ok(kept)
    }

    fn map_optional(
        &mut self,
        kind: Macro,
        (node, optional): (&Node, Datum),
        body: &Node,
    ) -> Outcome {
        let inner = match optional {
            Datum::Optional(Some(inner)) => Datum::clone(&inner),
            Datum::Optional(None) => return Ok(optional),
            other => return Err(self.mismatch(node, "an optional", &other)),
        };
        match self.with(inner, |evaluator| evaluator.datum(body))? {
            mapped if kind == Macro::OptMap => Datum::optional(Some(mapped), self.meter),
            mapped @ Datum::Optional(_) => Ok(mapped),
            other => Err(self.mismatch(body, "an optional", &other)),
        }
    }

    fn call(&mut self, node: &Node, callee: &super::library::Callee, operands: &[Node]) -> Outcome {
        let mut values = Vec::with_capacity(operands.len());
        for operand in operands {
            // The alternative to an optional is evaluated only when it is needed.
            match (callee.name.as_str(), values.as_slice()) {
                ("or", [present @ Datum::Optional(Some(_))]) => return Ok(present.clone()),
                ("orValue", [Datum::Optional(Some(inner))]) => return Ok(Datum::clone(inner)),
                _ => values.push(self.datum(operand)?),
            }
        }
        division::check_scaling(&callee.name, operands, &values)
            .and_then(|()| functions::call(callee, &values, self.meter))
            .map_err(|error| error.within(self.text(node)))
    }

    fn explain(&mut self, node: &Node, found: &mut Vec<Operand<'a>>) {
        self.meter.saw_secret = false;
        match &node.kind {
            NodeKind::Not(inner) => self.explain(inner, found),
            NodeKind::Logic(decisive, pair) => {
                let decider = pair.iter().find(|side| self.holds(side) == Ok(*decisive));
                match decider.filter(|_| !self.meter.saw_secret) {
                    Some(side) => self.explain(side, found),
                    None => pair.iter().for_each(|side| self.explain(side, found)),
                }
            }
            NodeKind::Call(callee, operands) if functions::is_predicate(&callee.name) => {
                operands
                    .iter()
                    .for_each(|operand| self.report(operand, found));
            }
            NodeKind::Call(callee, operands) if callee.name == "k8s.isHealthy" => {
                let objects = operands
                    .iter()
                    .filter_map(|one| Some((one, self.result(one).ok()?)));
                for (operand, object) in objects.collect::<Vec<_>>() {
                    found.push((self.text(operand), super::objects::summary(&object)));
                }
            }
            NodeKind::Macro(Macro::All, range, _, body) => self.explain_all(range, body, found),
            NodeKind::Macro(Macro::Exists | Macro::ExistsOne, range, ..) => {
                self.report(range, found)
            }
            _ => self.report(node, found),
        }
    }

    /// Explains the first member that fails.
    fn explain_all(&mut self, range_node: &Node, body: &Node, found: &mut Vec<Operand<'a>>) {
        let range = self.exposed(range_node).unwrap_or(Value::Null.into());
        let fails = |member: &Datum| {
            self.with(member.clone(), |evaluator| evaluator.holds(body)) == Ok(false)
        };
        match range.members().find(fails) {
            Some(member) if !self.meter.saw_secret => {
                self.with(member, |evaluator| evaluator.explain(body, found));
            }
            _ => self.report(range_node, found),
        }
    }

    fn report(&mut self, node: &Node, found: &mut Vec<Operand<'a>>) {
        self.meter.saw_secret = false;
        if !node.is_constant()
            && let Ok(value) = self.result(node)
        {
            found.push((self.text(node), value));
        }
    }
}
