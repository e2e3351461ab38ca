//! The extensions that Flux enables besides strings: cel-go's sets, encoders and optionals.

use std::sync::Arc;

use ::cel::Value as CelValue;
use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};

use super::Datum;
use crate::resolve::data;
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::value::Value;

/// Like Go's decoder, this accepts missing padding and trailing bits.
const BASE64: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true),
);

/// Go's zero time, the start of the year 1, in seconds since 1970.
const ZERO_TIME: i64 = -62_135_596_800;

/// Returns `None` for an unknown function, or for operands that it does not take.
pub(super) fn call(
    name: &str,
    operands: &[Datum],
    meter: &mut Meter,
) -> Result<Option<Datum>, Error> {
    Ok(Some(match (name, operands) {
        (_, [left, right]) if left.is_list() && right.is_list() => {
            return sets(name, left, right, meter).map(|holds| holds.map(Datum::from));
        }
        ("base64.encode", [Datum::Scalar(CelValue::Bytes(bytes))]) => {
            meter.allocate(bytes.len().div_ceil(3) * 4)?;
            Value::from(BASE64.encode(&**bytes)).into()
        }
        ("base64.decode", [Datum::Plain(Value::Text(text))]) => {
            meter.allocate(text.len())?;
            let bytes = BASE64.decode(text.replace(['\r', '\n'], ""));
            let refusal = |why| meter.redacted_error("not base64", || format!("not base64: {why}"));
            Datum::Scalar(CelValue::Bytes(Arc::new(bytes.map_err(refusal)?)))
        }
        ("json.encode", [datum]) => {
            let value = datum.to_value(meter)?;
            let bytes = meter.charge_for_serializing(&value, 0)?;
            meter.allocate(bytes)?;
            Value::from(value.revealed().to_string()).into()
        }
        ("json.doubles", [datum]) => {
            let value = datum.to_value(meter)?;
            let bytes = meter.charge_for_serializing(&value, 0)?;
            meter.allocate(bytes.saturating_mul(size_of::<Value>()) / 2)?;
            with_doubles(&value.revealed()).into()
        }
        ("hasValue", [Datum::Optional(inner)]) => inner.is_some().into(),
        ("value", [Datum::Optional(inner)]) => {
            (inner.as_deref().cloned()).ok_or_else(|| Error::invalid("the optional is empty"))?
        }
        ("optional.none", []) => Datum::Optional(None),
        ("optional.ofNonZeroValue", [datum]) => {
            Datum::optional((!is_zero(datum)).then(|| datum.clone()), meter)?
        }
        ("first", [list]) if list.is_list() => Datum::optional(list.member(0), meter)?,
        ("last", [list]) if list.is_list() => {
            let last = list.length().and_then(|length| length.checked_sub(1));
            Datum::optional(last.and_then(|index| list.member(index)), meter)?
        }
        ("optional.unwrap" | "unwrapOpt", [list]) if list.is_list() => unwrap(list, meter)?,
        _ => return Ok(None),
    }))
}

/// Turns every number into a double, as Go does when it reads JSON.
fn with_doubles(value: &Value) -> Value {
    match value {
        Value::Int(number) => Value::Float(*number as f64),
        Value::List(items) => items.iter().map(with_doubles).collect(),
        Value::Map(map) => map.map_values(with_doubles).into(),
        other => other.clone(),
    }
}

fn sets(name: &str, left: &Datum, right: &Datum, meter: &mut Meter) -> Result<Option<bool>, Error> {
    // Tests whether some member of `sought` is in `list`, or is missing from it if `is_in` is
    // false.
    let mut any = |sought: &Datum, is_in: bool, list: &Datum| {
        for member in sought.members() {
            meter.charge(1)?;
            if list.contains(&member, meter)? == is_in {
                return Ok::<_, Error>(true);
            }
        }
        Ok(false)
    };
    Ok(Some(match name {
        "sets.contains" => !any(right, false, left)?,
        "sets.equivalent" => !any(right, false, left)? && !any(left, false, right)?,
        "sets.intersects" => any(right, true, left)?,
        _ => return Ok(None),
    }))
}

fn is_zero(datum: &Datum) -> bool {
    match datum.clone().signed() {
        Datum::Plain(value) => !data::is_true(&value),
        Datum::Scalar(CelValue::Bytes(bytes)) => bytes.is_empty(),
        Datum::Scalar(CelValue::Duration(length)) => length.is_zero(),
        Datum::Scalar(CelValue::Timestamp(time)) => {
            (time.timestamp(), time.timestamp_subsec_nanos()) == (ZERO_TIME, 0)
        }
        _ => false,
    }
}

fn unwrap(list: &Datum, meter: &mut Meter) -> Result<Datum, Error> {
    Datum::allocate_list(list.length().unwrap_or(0), meter)?;
    let mut present = Vec::new();
    for member in list.members() {
        let Datum::Optional(inner) = member else {
            let found = member.type_name();
            let message = format!("expected a list of optionals, found {found} in it");
            return Err(Error::invalid(message));
        };
        present.extend(inner.as_deref().cloned());
    }
    Ok(Datum::list(present))
}
