//! Filters and tests: which there are, canaryd's own, and those that are stricter than minijinja's.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use jiff::Timestamp;

use super::{Arguments, bridge, cost, lists};
use crate::resolve::data::{self, describe, is_true};
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::resolve::pattern::{self, Syntax};
use crate::spec;
use crate::value::{Value, yaml};

pub(in crate::resolve) const FILTERS: &str = "abs attr b64decode b64encode batch bool capitalize chain count d \
    default dictsort duration e escape first flatten float format fromjson fromyaml groupby indent \
    int items join last length lines list lower map matches max min pprint reject rejectattr \
    replace reverse rfc3339 round safe select selectattr slice sort split string sum timestamp \
    title tojson toyaml trim unique upper urlencode zip";

pub(in crate::resolve) const TESTS: &str = "!= < <= == > >= boolean defined divisibleby endingwith eq equalto \
    escaped even false filter float ge greaterthan gt in int integer iterable le lessthan lower lt \
    mapping matches ne none number odd safe sameas sequence startingwith string test true \
    undefined upper";

pub(super) const NOTHING_TO_PICK: &str = "there is no such item, so give a default(…)";

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub(super) fn is_default(filter: &str) -> bool {
    matches!(filter, "default" | "d")
}

pub(super) fn is_presence_test(test: &str) -> bool {
    matches!(test, "defined" | "undefined")
}

/// `subject` is `None` when it is missing. A filter that finds nothing gives [`Error::ABSENT`].
pub(super) fn filter(
    name: &str,
    subject: Option<&Value>,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    if is_default(name) {
        return default(subject, arguments, meter);
    }
    let subject = meter.expose(subject.ok_or(Error::ABSENT)?);
    match name {
        "map" => lists::map(subject, arguments, meter),
        "select" | "reject" | "selectattr" | "rejectattr" => {
            lists::select(name, subject, arguments, meter)
        }
        "join" => lists::join(subject, arguments, meter),
        "flatten" => lists::flatten(subject, arguments, meter),
        "sort" | "min" | "max" | "sum" | "unique" | "groupby" => {
            lists::by_attribute(name, subject, arguments, meter)
        }
        "list" if matches!(subject, Value::List(_)) => Ok(subject.clone()),
        "matches" => test(name, Some(subject), arguments, meter).map(Value::from),
        "b64encode" | "b64decode" | "fromjson" | "fromyaml" | "toyaml" | "string" | "duration"
        | "timestamp" | "rfc3339" => {
            arguments.bind([])?;
            convert(name, subject, meter)
        }
        "int" | "float" if let Some(text) = subject.as_str() => {
            meter.charge_bytes(text.len())?;
            match (is_number(text, arguments), default_number(arguments)) {
                (true, _) => bridge::filter(name, subject, arguments, meter),
                (false, Some(default)) => Ok(default.clone()),
                (false, None) => Err(wrong_type(name, "a number", subject, meter)),
            }
        }
        // minijinja would make it 0, or the text "None".
        _ if subject.is_null() && !takes_null(name, arguments) => {
            Err(Error::invalid("the filter needs a value, found null"))
        }
        _ => bridge::filter(name, subject, arguments, meter),
    }
}

/// Whether `int` or `float` can read `text`. minijinja would make "NaN" the integer 0, and its
/// message for other text does not say what it found.
fn is_number(text: &str, arguments: Arguments<'_>) -> bool {
    let base = arguments.positional.get(1).or(arguments.get("base"));
    let is_in_base = |base: i64| {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let digits = match (base, unsigned.as_bytes()) {
            (2, [b'0', b'b' | b'B', ..])
            | (8, [b'0', b'o' | b'O', ..])
            | (16, [b'0', b'x' | b'X', ..]) => &unsigned[2..],
            _ => unsigned,
        };
        (2..=36).contains(&base) && u128::from_str_radix(digits, base as u32).is_ok()
    };
    text.parse().is_ok_and(f64::is_finite)
        || base
            .and_then(|it| it.exposed().as_i64())
            .is_some_and(is_in_base)
}

/// The default of `int` or `float`. minijinja takes null for no default.
fn default_number<'a>(arguments: Arguments<'a>) -> Option<&'a Value> {
    let given = arguments.positional.first().into_iter();
    given
        .chain(arguments.get("default"))
        .find(|it| !it.is_null())
}

fn takes_null(filter: &str, arguments: Arguments<'_>) -> bool {
    let has_default = default_number(arguments).is_some();
    matches!(filter, "bool" | "tojson" | "pprint")
        || (has_default && matches!(filter, "int" | "float"))
}

fn default(
    subject: Option<&Value>,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    let [fallback, also_empty] = arguments.bind(["default_value", "boolean"])?;
    let also_empty = also_empty.is_some_and(|flag| is_true(meter.expose(flag)));
    let kept = subject.filter(|value| !also_empty || is_true(meter.expose(value)));
    Ok(kept.or(fallback).cloned().unwrap_or_else(|| "".into()))
}

fn convert(name: &str, subject: &Value, meter: &mut Meter) -> Result<Value, Error> {
    match (name, subject) {
        ("toyaml", _) => written(
            subject,
            |whole| yaml::to_string(whole).trim_end_matches('\n').to_owned(),
            meter,
        ),
        ("string", Value::List(_) | Value::Map(_)) => written(subject, Value::to_string, meter),
        ("string", _) => data::join(std::slice::from_ref(subject), "", meter),
        ("timestamp", Value::Int(_) | Value::Float(_)) => Ok(subject.clone()),
        ("rfc3339", _) => {
            rfc3339(subject).ok_or_else(|| wrong_type(name, "seconds since 1970", subject, meter))
        }
        (_, Value::Text(text)) => from_text(name, text, meter),
        _ => Err(wrong_type(name, "text", subject, meter)),
    }
}

fn written(
    subject: &Value,
    write: fn(&Value) -> String,
    meter: &mut Meter,
) -> Result<Value, Error> {
    meter.charge_for_serializing(subject, 2)?;
    let text = write(&subject.revealed());
    meter.allocate(text.len())?;
    Ok(text.into())
}

fn from_text(name: &str, text: &str, meter: &mut Meter) -> Result<Value, Error> {
    pay_for_reading(name, text, meter)?;
    let (wanted, outcome) = match name {
        "b64encode" => return Ok(BASE64.encode(text).into()),
        "b64decode" => ("base64 of UTF-8 text", decode_base64(text)),
        "fromjson" => (
            "JSON",
            serde_json::from_str(text).map_err(|error| error.to_string()),
        ),
        "fromyaml" => ("YAML", yaml::parse(text).map_err(|error| error.to_string())),
        "duration" => {
            let parsed = text
                .parse::<spec::Duration>()
                .map(|duration| seconds(duration.0.as_secs_f64()));
            return parsed.map_err(|why| {
                meter.redacted_error("not a duration", || data::truncated(&why).into())
            });
        }
        _ => ("a time such as 2030-01-31T12:00:00Z", timestamp(text)),
    };
    let refusal = || format!("not {wanted}");
    outcome.map_err(|why| {
        meter.redacted_error(&refusal(), || {
            format!("{}: {}", refusal(), data::truncated(&why))
        })
    })
}

fn pay_for_reading(filter: &str, text: &str, meter: &mut Meter) -> Result<(), Error> {
    const YAML_NODE: usize = 64;
    match filter {
        "fromjson" => {
            meter.charge_bytes(text.len() * 2)?;
            meter.allocate(cost::of_json(text))
        }
        "fromyaml" => {
            meter.charge_bytes(text.len() * 20)?;
            let bytes = cost::yaml_nodes(text) * YAML_NODE;
            // While it is read, each node may also have its position, an anchor and an error.
            meter.ensure_memory(3 * bytes)?;
            meter.allocate(text.len() + bytes)
        }
        "b64encode" => meter.allocate(text.len().div_ceil(3) * 4),
        "b64decode" => {
            meter.charge_bytes(text.len())?;
            meter.allocate(text.len())
        }
        _ => {
            // The message of a failure may quote it, with escapes.
            meter.ensure_memory(text.len() * 6)?;
            meter.charge_bytes(text.len() * 2)
        }
    }
}

/// Takes either alphabet, with or without padding and line breaks.
fn decode_base64(text: &str) -> Result<Value, String> {
    let characters = text.chars().filter(|character| !character.is_whitespace());
    let standard = String::from_iter(characters.map(|character| match character {
        '-' => '+',
        '_' => '/',
        other => other,
    }));
    let bytes = BASE64.decode(standard).map_err(|error| error.to_string())?;
    String::from_utf8(bytes)
        .map(Value::from)
        .map_err(|error| error.to_string())
}

/// RFC 3339, or the date of an HTTP header.
fn timestamp(text: &str) -> Result<Value, String> {
    let in_header = |_| jiff::fmt::rfc2822::parse(text.trim()).map(|zoned| zoned.timestamp());
    let time = text.trim().parse::<Timestamp>().or_else(in_header);
    time.map(|time| seconds(time.as_duration().as_secs_f64()))
        .map_err(|_| format!("found {text:?}"))
}

/// Returns an integer where possible, so that it reads `90` and not `90.0` in text.
fn seconds(count: f64) -> Value {
    if count.fract() == 0.0 {
        Value::Int(count as i64)
    } else {
        Value::Float(count)
    }
}

fn rfc3339(seconds: &Value) -> Option<Value> {
    let whole = match seconds {
        Value::Float(seconds) if seconds.is_finite() => seconds.floor() as i64,
        other => other.as_i64()?,
    };
    Timestamp::from_second(whole).ok().map(Value::from)
}

/// `subject` is `None` when it is missing.
pub(super) fn test(
    name: &str,
    subject: Option<&Value>,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<bool, Error> {
    if is_presence_test(name) {
        arguments.bind([])?;
        return Ok(subject.is_some() == (name == "defined"));
    }
    let subject = subject.ok_or(Error::ABSENT)?;
    let operator = match name {
        "eq" | "equalto" => "==",
        "ne" => "!=",
        "lt" | "lessthan" => "<",
        "le" => "<=",
        "gt" | "greaterthan" => ">",
        "ge" => ">=",
        "==" | "!=" | "<" | "<=" | ">" | ">=" | "in" | "matches" | "startingwith"
        | "endingwith" => name,
        _ => return bridge::test(name, subject, arguments, meter),
    };
    let [other] = arguments.bind(["other"])?;
    let other = other.ok_or_else(|| Error::invalid(format!("{name} needs an argument")))?;
    compare(operator, subject, other, meter)
}

pub(super) fn compare(
    operator: &str,
    left: &Value,
    right: &Value,
    meter: &mut Meter,
) -> Result<bool, Error> {
    Ok(match operator {
        "==" => data::equal(left, right, meter)?,
        "!=" => !data::equal(left, right, meter)?,
        "<" => data::order(left, right, meter)?.is_lt(),
        "<=" => data::order(left, right, meter)?.is_le(),
        ">" => data::order(left, right, meter)?.is_gt(),
        ">=" => data::order(left, right, meter)?.is_ge(),
        "in" => contains(right, left, meter)?,
        "not in" => !contains(right, left, meter)?,
        _ => {
            let (text, other) = (
                text_for(operator, left, meter)?,
                text_for(operator, right, meter)?,
            );
            meter.charge_bytes(other.len())?;
            match operator {
                "startingwith" => text.starts_with(&*other),
                "endingwith" => text.ends_with(&*other),
                _ => pattern::is_match(&text, &other, Syntax::Rust, meter)?,
            }
        }
    })
}

fn contains(container: &Value, wanted: &Value, meter: &mut Meter) -> Result<bool, Error> {
    match meter.expose(container) {
        Value::List(items) => {
            for item in items.iter() {
                if data::equal(item, wanted, meter)? {
                    return Ok(true);
                }
            }
            Ok(false)
        }
        map @ Value::Map(_) => {
            let key = meter.expose(wanted);
            meter.charge(key.as_str().map_or(0, data::steps_to_compare))?;
            Ok(data::is_present(data::child(map, key)))
        }
        Value::Text(text) => {
            meter.charge_bytes(text.len() / 4)?;
            Ok(text.contains(&*text_for("in", wanted, meter)?))
        }
        other => Err(wrong_type("in", "a list, a map or text", other, meter)),
    }
}

pub(super) fn text_for<'v>(
    callee: &str,
    value: &'v Value,
    meter: &mut Meter,
) -> Result<std::borrow::Cow<'v, str>, Error> {
    let value = meter.expose(value);
    value
        .scalar_text()
        .ok_or_else(|| wrong_type(callee, "text", value, meter))
}

pub(super) fn wrong_type(callee: &str, wanted: &str, found: &Value, meter: &Meter) -> Error {
    Error::invalid(format!(
        "`{callee}` needs {wanted}, found {}",
        describe(found, meter)
    ))
}
