//! Calls into minijinja. Lists and maps are passed through an adapter, so one that comes back is
//! the same shared value and keeps its secret marks.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, LazyLock, OnceLock};

use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, ValueKind};
use minijinja::{Environment, ErrorKind, State, UndefinedBehavior, Value as JinjaValue};

use super::{Arguments, cost};
use crate::resolve::data;
use crate::resolve::error::Error;
use crate::resolve::meter::{BYTES_IN_A_STEP, Meter};
use crate::value::{Map, Value};

pub(super) const SLICE: &str = "a[b:c:d]";
const OPERATORS: [&str; 9] = [
    "-a", "a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a ** b", SLICE,
];
const STEPS_FOR_A_CALL: usize = 4;

/// The fuel of one call: quick, full, and ample. A unit buys 64 bytes, one comparison or four
/// bytes of JSON, so the filters that sort or serialize need the most.
const FUEL: [u64; 3] = [10_000, 1 << 20, 8 << 20];

static ENVIRONMENTS: LazyLock<[Environment<'static>; 3]> = LazyLock::new(|| {
    FUEL.map(|fuel| {
        let mut environment = Environment::new();
        environment.set_undefined_behavior(UndefinedBehavior::Strict);
        environment.set_debug(false);
        environment.set_fuel(Some(fuel));
        environment
    })
});

type Compiled = HashMap<(&'static str, usize), minijinja::Expression<'static, 'static>>;

/// Each operator, compiled for the quick environment and for the full one.
static COMPILED: LazyLock<Compiled> = LazyLock::new(|| {
    let pairs = OPERATORS
        .into_iter()
        .flat_map(|operator| [(operator, 0), (operator, 1)]);
    let compile = |key: (&'static str, usize)| {
        Some((key, ENVIRONMENTS[key.1].compile_expression(key.0).ok()?))
    };
    pairs.filter_map(compile).collect()
});

pub(super) fn operate(
    operator: &'static str,
    operands: &[Value],
    meter: &mut Meter,
) -> Result<Value, Error> {
    let compiled = COMPILED.get(&(operator, usize::from(!meter.is_quick)));
    let compiled = compiled.ok_or_else(|| Error::invalid("unknown operator"))?;
    if operator == SLICE
        && operands
            .first()
            .is_some_and(|subject| meter.expose(subject).is_null())
    {
        return Err(Error::invalid("null cannot be sliced"));
    }
    cost::before_operator(operator, operands, meter)?;
    let usage = Usage::new(meter);
    let converted = operands.iter().map(|operand| usage.convert(operand));
    let outcome = compiled.eval(JinjaValue::from_object(NamedOperands(converted.collect())));
    usage.finish(outcome, meter)
}

pub(super) fn filter(
    name: &str,
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    cost::before_filter(name, subject, arguments, meter)?;
    with_state(name, Some(subject), arguments, meter, |state, converted| {
        state.apply_filter(name, converted)
    })
}

pub(super) fn test(
    name: &str,
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<bool, Error> {
    let perform = |state: &mut State<'_, '_>, converted: &[JinjaValue]| {
        state.perform_test(name, converted).map(JinjaValue::from)
    };
    with_state(name, Some(subject), arguments, meter, perform).map(|passes| data::is_true(&passes))
}

pub(super) fn call(
    name: &str,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    cost::before_function(arguments, meter)?;
    with_state(name, None, arguments, meter, |state, converted| {
        state
            .lookup(name)
            .unwrap_or_default()
            .call(state, converted)
    })
}

fn with_state(
    name: &str,
    subject: Option<&Value>,
    arguments: Arguments<'_>,
    meter: &mut Meter,
    perform: impl FnOnce(&mut State<'_, '_>, &[JinjaValue]) -> Result<JinjaValue, minijinja::Error>,
) -> Result<Value, Error> {
    let [quick, full, ample] = &*ENVIRONMENTS;
    let environment = match name {
        _ if meter.is_quick => quick,
        "sort" | "dictsort" | "unique" | "groupby" | "tojson" | "pprint" => ample,
        _ => full,
    };
    let usage = Usage::new(meter);
    let mut converted: Vec<JinjaValue> = subject
        .into_iter()
        .chain(arguments.positional)
        .map(|value| usage.convert(value))
        .collect();
    if !arguments.named.is_empty() {
        let named = arguments
            .named
            .iter()
            .map(|(name, value)| (name.as_str(), usage.convert(value)));
        converted.push(Kwargs::from_iter(named).into());
    }
    let mut state = environment.empty_state();
    let outcome = perform(&mut state, &converted);
    let (fuel_used, _) = state.fuel_levels().unwrap_or_default();
    usage.spend(fuel_used as usize / 2);
    usage.finish(outcome, meter)
}

/// What minijinja did with the values of one call.
#[derive(Debug)]
struct Usage {
    allowed: usize,
    spent: AtomicUsize,
    saw_secret: AtomicBool,
    /// Set when it asked for a field that could not be read.
    unreadable: OnceLock<Error>,
}

impl Usage {
    fn new(meter: &Meter) -> Arc<Usage> {
        Arc::new(Usage {
            allowed: meter.steps,
            spent: AtomicUsize::new(STEPS_FOR_A_CALL),
            saw_secret: AtomicBool::new(false),
            unreadable: OnceLock::new(),
        })
    }

    /// Spends `steps`, and returns whether there were enough left.
    fn spend(&self, steps: usize) -> bool {
        self.spent.fetch_add(steps, Relaxed) + steps < self.allowed
    }

    fn convert(self: &Arc<Usage>, value: &Value) -> JinjaValue {
        // Past the limit every value reads as null, which ends any walk quickly. `finish` then
        // fails.
        if !self.spend(1 + value.as_str().map_or(0, str::len) / BYTES_IN_A_STEP) {
            return ().into();
        }
        match value {
            Value::Null => ().into(),
            Value::Bool(flag) => (*flag).into(),
            Value::Int(number) => (*number).into(),
            Value::Float(number) => (*number).into(),
            Value::Text(text) => text.clone().into(),
            Value::List(_) | Value::Map(_) => JinjaValue::from_object(Adapter {
                value: value.clone(),
                usage: self.clone(),
            }),
            Value::Secret(_) => {
                self.saw_secret.store(true, Relaxed);
                self.convert(value.exposed())
            }
            Value::Absent(_) => {
                self.unreadable.get_or_init(|| Error::unreadable(value));
                ().into()
            }
        }
    }

    fn finish(
        &self,
        outcome: Result<JinjaValue, minijinja::Error>,
        meter: &mut Meter,
    ) -> Result<Value, Error> {
        meter.saw_secret |= self.saw_secret.load(Relaxed);
        let value = match outcome {
            Ok(foreign) if foreign.is_undefined() => Err(Error::ABSENT),
            Ok(foreign) => self.convert_back(&foreign, meter),
            Err(error) => Err(convert_error(&error, meter)),
        };
        // This is checked again, since a lazy list is read only while it is converted.
        meter.saw_secret |= self.saw_secret.load(Relaxed);
        // If a limit has already stopped the evaluation, keep that error.
        if !meter.is_exhausted() {
            meter.charge(self.spent.load(Relaxed))?;
        }
        self.unreadable.get().cloned().map_or(value, Err)
    }

    fn convert_back(&self, foreign: &JinjaValue, meter: &mut Meter) -> Result<Value, Error> {
        if let Some(adapter) = foreign.downcast_object_ref::<Adapter>() {
            return Ok(adapter.value.clone());
        }
        match foreign.kind() {
            ValueKind::Seq | ValueKind::Iterable => {
                let items =
                    self.convert_each(foreign, meter, |item, meter| self.convert_back(item, meter));
                items.map(Value::from)
            }
            ValueKind::Map => {
                let entries = self.convert_each(foreign, meter, |key, meter| {
                    let value = foreign
                        .get_item(key)
                        .map_err(|why| convert_error(&why, meter))?;
                    let key = key.to_str().unwrap_or_else(|| key.to_string().into());
                    meter.allocate(key.len())?;
                    Ok((key, self.convert_back(&value, meter)?))
                });
                Ok(Map::new(entries?).into())
            }
            _ => {
                meter.allocate(foreign.as_str().map_or(0, |text| text.len().max(1)))?;
                scalar(foreign)
            }
        }
    }

    /// Converts each of a list's items or a map's keys.
    fn convert_each<T>(
        &self,
        foreign: &JinjaValue,
        meter: &mut Meter,
        take: impl Fn(&JinjaValue, &mut Meter) -> Result<T, Error>,
    ) -> Result<Vec<T>, Error> {
        let mut paid_for = foreign.len().unwrap_or(0);
        meter.allocate(paid_for.saturating_mul(size_of::<T>()).max(1))?;
        let mut taken = Vec::with_capacity(paid_for);
        let members = foreign
            .try_iter()
            .map_err(|why| convert_error(&why, meter))?;
        for member in members.checked() {
            meter.charge(1)?;
            if !self.spend(0) {
                return Err(meter.out_of_steps());
            }
            // A lazy list may not know its length.
            if taken.len() == paid_for {
                let more = paid_for.max(4);
                meter.allocate(more * size_of::<T>())?;
                paid_for += more;
            }
            let member = member.map_err(|why| convert_error(&why, meter))?;
            taken.push(take(&member, meter)?);
        }
        Ok(taken)
    }
}

fn convert_error(error: &minijinja::Error, meter: &mut Meter) -> Error {
    match error.detail().unwrap_or_default() {
        // Fuel pays for both memory and work, and does not say which used it up.
        _ if error.kind() == ErrorKind::OutOfFuel => {
            return meter.abort(
                "the expression is over its limit: it may build 64 MiB and run for about 1s",
            );
        }
        // minijinja gives its size limits no kind of their own, so only their text tells them
        // apart. `tests/limits.rs` pins it.
        "repeated string is too large" | "repeated sequence is too large" => {
            return meter.too_large();
        }
        "range has too many elements" => {
            return meter.abort("a range is over the limit of 100,000 items");
        }
        _ => {}
    }
    let kind = error.kind().to_string();
    meter.redacted_error(&kind, || {
        data::truncated(error.detail().unwrap_or(&kind)).into()
    })
}

pub(super) fn scalar(foreign: &JinjaValue) -> Result<Value, Error> {
    let value = match foreign.kind() {
        ValueKind::None => Some(Value::Null),
        ValueKind::Bool => Some(foreign.is_true().into()),
        ValueKind::String => foreign.to_str().map(Value::Text),
        ValueKind::Number if foreign.is_integer() => foreign.as_i64().map(Value::Int),
        ValueKind::Number => f64::try_from(foreign.clone())
            .ok()
            .filter(|number| number.is_finite())
            .map(Value::Float),
        _ => return Err(Error::invalid("a part of the result is undefined")),
    };
    value.ok_or_else(|| Error::invalid("the number is out of range"))
}

#[derive(Debug)]
struct Adapter {
    value: Value,
    usage: Arc<Usage>,
}

impl Object for Adapter {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        match self.value {
            Value::Map(_) => ObjectRepr::Map,
            _ => ObjectRepr::Seq,
        }
    }

    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        if let Some(key) = key.as_str() {
            return self.get_value_by_str(key);
        }
        data::child(&self.value, &scalar(key).ok()?).map(|child| self.usage.convert(child))
    }

    fn get_value_by_str(self: &Arc<Self>, key: &str) -> Option<JinjaValue> {
        self.usage.spend(1 + data::steps_to_compare(key));
        self.value.get(key).map(|child| self.usage.convert(child))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        match &self.value {
            _ if !self.usage.spend(0) => Enumerator::Empty,
            Value::Map(map) => {
                let key =
                    |(key, _): &(Arc<str>, Value)| self.usage.convert(&Value::Text(key.clone()));
                Enumerator::Values(map.as_slice().iter().map(key).collect())
            }
            list => Enumerator::Seq(list.items().len()),
        }
    }

    fn enumerator_len(self: &Arc<Self>) -> Option<usize> {
        let entries = self.value.as_map().map(|map| map.as_slice().len());
        Some(entries.unwrap_or(self.value.items().len()))
    }
}

/// An operator's operands, under the names `a` to `d`.
#[derive(Debug)]
struct NamedOperands(Vec<JinjaValue>);

impl Object for NamedOperands {
    fn get_value(self: &Arc<Self>, key: &JinjaValue) -> Option<JinjaValue> {
        self.0.get("abcd".find(key.as_str()?)?).cloned()
    }
}
