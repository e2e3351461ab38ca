//! The `k8s` functions: the health of Kubernetes objects.

use super::Datum;
use crate::health::{self, Health, State};
use crate::resolve::error::Error;
use crate::resolve::meter::{BYTES_IN_A_STEP, Meter};
use crate::value::Value;

const STEPS_FOR_AN_OBJECT: usize = 16;
/// Health rules read no deeper into a status than this.
const MAX_STATUS_DEPTH: usize = 6;

/// Returns `None` for an operand that the function does not take.
pub(super) fn call(name: &str, operand: &Datum, meter: &mut Meter) -> Result<Option<Datum>, Error> {
    let answer = match (name, operand.as_plain()) {
        ("k8s.isHealthy", Some(object @ Value::Map(_))) => {
            (health_of(object, meter)?.state == State::Healthy).into()
        }
        ("k8s.getHealth", Some(object @ Value::Map(_))) => {
            meter.allocate_list(12)?;
            describe(health_of(object, meter)?)
        }
        ("k8s.unhealthy", Some(Value::List(objects))) => unhealthy(objects, meter)?,
        _ => return Ok(None),
    };
    Ok(Some(Datum::Plain(answer)))
}

fn health_of(object: &Value, meter: &mut Meter) -> Result<Health, Error> {
    // Otherwise any map would count as a core kind without a status, and so as Healthy.
    if object["apiVersion"].as_str().is_none() || object["kind"].as_str().is_none() {
        let found = object.kind();
        return Err(Error::invalid(format!(
            "expected a Kubernetes object with apiVersion and kind, found {found} without them"
        )));
    }
    let most = meter.steps * BYTES_IN_A_STEP;
    meter.charge(STEPS_FOR_AN_OBJECT)?;
    let mut bytes = 0;
    measure(&object["status"], MAX_STATUS_DEPTH, most, &mut bytes);
    measure(&object["metadata"]["annotations"], 1, most, &mut bytes);
    meter.charge_bytes(bytes)?;
    let health = health::of(object);
    meter.allocate(health.message.len()).map(|()| health)
}

/// Adds the cost of reading `value` to `bytes`, and stops once that is over `most`.
fn measure(value: &Value, levels: usize, most: usize, bytes: &mut usize) {
    *bytes += 4 + value.as_str().map_or(0, str::len) / 16;
    let items = value.items().iter().map(|item| ("", item));
    for (key, inner) in value.entries().chain(items) {
        if levels == 0 || *bytes > most {
            return;
        }
        *bytes += key.len() / 16;
        measure(inner, levels - 1, most, bytes);
    }
}

/// `health`, `ok` and `ready` are what canary-checker's tests read.
fn describe(Health { state, message }: Health) -> Value {
    let word = match state {
        State::Healthy => "healthy",
        State::Unknown => "unknown",
        _ => "unhealthy",
    };
    Value::map([
        ("state", format!("{state:?}").into()),
        ("message", message.into()),
        ("health", word.into()),
        ("ok", (state == State::Healthy).into()),
        ("ready", (state == State::Healthy).into()),
    ])
}

/// Returns a line for each object that is not Healthy.
fn unhealthy(objects: &[Value], meter: &mut Meter) -> Result<Value, Error> {
    let mut lines = Vec::new();
    for object in objects {
        let object = meter.expose(object);
        let Health { state, message } = health_of(object, meter)?;
        if state != State::Healthy {
            let name = name_of(object);
            meter.allocate(size_of::<Value>() + name.len() + message.len())?;
            lines.push(format!("{name} is {state:?}: {message}"));
        }
    }
    Ok(Value::from_iter(lines))
}

/// Summarizes an object for the message of an `assert`.
pub(super) fn summary(object: &Value) -> Value {
    if object.is_sensitive() {
        return object.clone().into_secret();
    }
    let Health { state, message } = health::of(object);
    format!("{}, {state:?}: {message}", name_of(object)).into()
}

fn name_of(object: &Value) -> String {
    let parts = ["namespace", "name"].map(|key| object["metadata"][key].as_str());
    Vec::from_iter(parts.into_iter().flatten()).join("/")
}
