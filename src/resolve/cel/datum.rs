//! CEL's values: plain data, shared as it is, and the types that plain data lacks.

use std::sync::Arc;

use ::cel::Value as CelValue;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::division;
use crate::resolve::data;
use crate::resolve::error::Error;
use crate::resolve::meter::Meter;
use crate::value::{Map, Value};

pub(super) const TYPES: [&str; 11] = [
    "bool",
    "bytes",
    "double",
    "int",
    "list",
    "map",
    "null_type",
    "optional_type",
    "string",
    "type",
    "uint",
];

pub(super) const TIMESTAMP: &str = "google.protobuf.Timestamp";
pub(super) const DURATION: &str = "google.protobuf.Duration";

#[derive(Clone, Debug)]
pub(super) enum Datum {
    Plain(Value),
    /// A uint, bytes, a timestamp or a duration.
    Scalar(CelValue),
    /// An int or a uint from a division that lost a remainder. See [`division`].
    Truncated(CelValue),
    Optional(Option<Arc<Datum>>),
    Type(&'static str),
    /// A list with a member that is not plain.
    List(Arc<[Datum]>),
    /// A map with a key that is not text, or with a value that is not plain.
    Map(Arc<[(Datum, Datum)]>),
}

impl From<Value> for Datum {
    fn from(value: Value) -> Datum {
        Datum::Plain(value)
    }
}

impl From<bool> for Datum {
    fn from(flag: bool) -> Datum {
        Datum::Plain(flag.into())
    }
}

/// Converts a literal, or the result of a library function.
impl From<CelValue> for Datum {
    fn from(foreign: CelValue) -> Datum {
        Datum::Plain(match foreign {
            CelValue::Null => Value::Null,
            CelValue::Bool(flag) => flag.into(),
            CelValue::Int(number) => number.into(),
            CelValue::Float(number) => number.into(),
            CelValue::String(text) => text.as_str().into(),
            // A timestamp is an instant. The crate would keep its offset, and tell that zone's hours.
            CelValue::Timestamp(time) => {
                return Datum::Scalar(CelValue::Timestamp(time.to_utc().fixed_offset()));
            }
            other => return Datum::Scalar(other),
        })
    }
}

impl Datum {
    pub(super) fn allocate_list(length: usize, meter: &mut Meter) -> Result<(), Error> {
        meter.allocate(length.saturating_mul(size_of::<Datum>()).max(1))
    }

    pub(super) fn list(items: Vec<Datum>) -> Datum {
        match items
            .iter()
            .map(|item| item.as_plain().cloned())
            .collect::<Option<Value>>()
        {
            Some(plain) => plain.into(),
            None => Datum::List(items.into()),
        }
    }

    pub(super) fn map(entries: Vec<(Datum, Datum)>) -> Datum {
        let plain = |entry: &(Datum, Datum)| match entry {
            (Datum::Plain(Value::Text(key)), Datum::Plain(value)) => {
                Some((key.clone(), value.clone()))
            }
            _ => None,
        };
        match entries.iter().map(plain).collect() {
            Some(plain) => Value::Map(Map::new(plain)).into(),
            None => Datum::Map(entries.into()),
        }
    }

    pub(super) fn optional(inner: Option<Datum>, meter: &mut Meter) -> Result<Datum, Error> {
        meter.allocate(size_of_val(inner.as_slice()))?;
        Ok(Datum::Optional(inner.map(Arc::new)))
    }

    /// Strips the mark of a secret and records that on the meter. The other methods expect this to
    /// have been done.
    pub(super) fn expose(&self, meter: &mut Meter) -> Datum {
        match self {
            Datum::Plain(value) => meter.expose(value).clone().into(),
            other => other.clone(),
        }
    }

    pub(super) fn as_plain(&self) -> Option<&Value> {
        match self {
            Datum::Plain(value) => Some(value),
            _ => None,
        }
    }

    pub(super) fn as_text(&self) -> Option<&str> {
        self.as_plain()?.as_str()
    }

    /// Returns the value of an int or a uint.
    pub(super) fn as_integer(&self) -> Option<i128> {
        match self {
            Datum::Plain(Value::Int(number)) | Datum::Truncated(CelValue::Int(number)) => {
                Some((*number).into())
            }
            Datum::Scalar(CelValue::UInt(number)) | Datum::Truncated(CelValue::UInt(number)) => {
                Some((*number).into())
            }
            _ => None,
        }
    }

    pub(super) fn is_double(&self) -> bool {
        matches!(self, Datum::Plain(Value::Float(_)))
    }

    pub(super) fn is_truncated(&self) -> bool {
        matches!(self, Datum::Truncated(_))
    }

    /// Converts a truncated number to an ordinary one.
    pub(super) fn unmarked(self) -> Datum {
        match self {
            Datum::Truncated(number) => number.into(),
            other => other,
        }
    }

    pub(super) fn is_unreadable(&self) -> bool {
        self.as_plain().is_some_and(Value::is_unreadable)
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self, Datum::List(_) | Datum::Plain(Value::List(_)))
    }

    /// Returns the length of a list or a map.
    pub(super) fn length(&self) -> Option<usize> {
        match self {
            Datum::Plain(Value::List(items)) => Some(items.len()),
            Datum::Plain(Value::Map(map)) => Some(map.as_slice().len()),
            Datum::List(items) => Some(items.len()),
            Datum::Map(entries) => Some(entries.len()),
            _ => None,
        }
    }

    /// Iterates over a list's members or a map's keys.
    pub(super) fn members(&self) -> impl Iterator<Item = Datum> {
        (0..).map_while(|index| self.member(index))
    }

    pub(super) fn member(&self, index: usize) -> Option<Datum> {
        match self {
            Datum::Plain(Value::List(items)) => items.get(index).cloned().map(Datum::Plain),
            Datum::Plain(Value::Map(map)) => {
                Some(Value::Text(map.as_slice().get(index)?.0.clone()).into())
            }
            Datum::List(items) => items.get(index).cloned(),
            Datum::Map(entries) => Some(entries.get(index)?.0.clone()),
            _ => None,
        }
    }

    pub(super) fn child(&self, key: &Datum, meter: &mut Meter) -> Result<Option<Datum>, Error> {
        let key = key.expose(meter).signed();
        meter.charge(key.as_text().map_or(0, data::steps_to_compare))?;
        Ok(match (self, &key) {
            (Datum::Plain(Value::Map(map)), _) => key
                .as_text()
                .and_then(|key| map.get(key))
                .cloned()
                .map(Datum::Plain),
            (Datum::Map(entries), _) => {
                for (known, value) in entries.iter() {
                    if known.equals(&key, meter)? {
                        return Ok(Some(value.clone()));
                    }
                }
                None
            }
            (_, Datum::Plain(Value::Int(index))) => usize::try_from(*index)
                .ok()
                .and_then(|index| self.member(index)),
            (_, Datum::Plain(Value::Float(index))) if *index >= 0.0 && index.fract() == 0.0 => {
                self.member(*index as usize)
            }
            _ => None,
        })
    }

    /// Whether a list has this member, or a map this key.
    pub(super) fn contains(&self, wanted: &Datum, meter: &mut Meter) -> Result<bool, Error> {
        if !self.is_list() {
            let found = self.child(wanted, meter)?;
            return Ok(found.is_some_and(|found| !found.is_unreadable()));
        }
        for member in self.members() {
            if member.equals(wanted, meter)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Converts a uint to the equal int if there is one, since numbers compare across their types.
    pub(super) fn signed(self) -> Datum {
        match self.as_integer().map(i64::try_from) {
            Some(Ok(number)) => Value::Int(number).into(),
            _ => self.unmarked(),
        }
    }

    pub(super) fn equals(&self, other: &Datum, meter: &mut Meter) -> Result<bool, Error> {
        if let (Datum::Plain(left), Datum::Plain(right)) = (self, other) {
            return data::equal(left, right, meter);
        }
        meter.charge(1)?;
        let pair = [self.expose(meter), other.expose(meter)];
        if pair.iter().any(Datum::is_truncated) && pair.iter().any(Datum::is_double) {
            return Err(division::lost_fraction());
        }
        let [left, right] = pair.map(Datum::signed);
        match (left, right) {
            (Datum::Scalar(CelValue::UInt(large)), Datum::Plain(Value::Float(other)))
            | (Datum::Plain(Value::Float(other)), Datum::Scalar(CelValue::UInt(large))) => {
                Ok(large as f64 == other)
            }
            (Datum::Plain(left), Datum::Plain(right)) => data::equal(&left, &right, meter),
            (Datum::Scalar(left), Datum::Scalar(right)) => {
                meter.charge_bytes(scalar_size(&left))?;
                Ok(left == right)
            }
            (Datum::Type(left), Datum::Type(right)) => Ok(left == right),
            (Datum::Optional(Some(left)), Datum::Optional(Some(right))) => {
                left.equals(&right, meter)
            }
            (Datum::Optional(None), Datum::Optional(None)) => Ok(true),
            (left, right) => left.has_members_of(&right, meter),
        }
    }

    fn has_members_of(&self, other: &Datum, meter: &mut Meter) -> Result<bool, Error> {
        if self.length().is_none()
            || self.length() != other.length()
            || self.is_list() != other.is_list()
        {
            return Ok(false);
        }
        for (index, member) in self.members().enumerate() {
            let key = if self.is_list() {
                Value::from(index).into()
            } else {
                member
            };
            match (self.child(&key, meter)?, other.child(&key, meter)?) {
                (Some(left), Some(right)) if left.equals(&right, meter)? => {}
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self {
            Datum::Plain(value) => match value.exposed() {
                Value::Bool(_) => "bool",
                Value::Int(_) => "int",
                Value::Float(_) => "double",
                Value::Text(_) => "string",
                Value::List(_) => "list",
                Value::Map(_) => "map",
                Value::Null | Value::Secret(_) | Value::Absent(_) => "null_type",
            },
            Datum::Scalar(CelValue::UInt(_)) | Datum::Truncated(CelValue::UInt(_)) => "uint",
            Datum::Truncated(_) => "int",
            Datum::Scalar(CelValue::Timestamp(_)) => TIMESTAMP,
            Datum::Scalar(CelValue::Duration(_)) => DURATION,
            Datum::Scalar(_) => "bytes",
            Datum::Optional(_) => "optional_type",
            Datum::Type(_) => "type",
            Datum::List(_) => "list",
            Datum::Map(_) => "map",
        }
    }

    /// Converts to plain data, as CEL does for JSON. An optional becomes its value, or null.
    pub(super) fn to_value(&self, meter: &mut Meter) -> Result<Value, Error> {
        meter.charge(1)?;
        match self {
            Datum::Plain(value) => Ok(value.clone()),
            Datum::Scalar(scalar) => {
                // This covers bytes in base64, and a formatted time.
                meter.allocate(scalar_size(scalar).div_ceil(3) * 4 + 32)?;
                plain_scalar(scalar).ok_or_else(|| Error::invalid("the number is out of range"))
            }
            Datum::Truncated(_) => self.clone().unmarked().to_value(meter),
            Datum::Optional(None) => Ok(Value::Null),
            Datum::Optional(Some(inner)) => inner.to_value(meter),
            Datum::Type(name) => meter.allocate(name.len()).map(|()| (*name).into()),
            Datum::List(items) => {
                meter.allocate_list(items.len())?;
                items.iter().map(|item| item.to_value(meter)).collect()
            }
            Datum::Map(entries) => {
                let mut plain = Vec::new();
                for (key, value) in entries.iter() {
                    let key = key.to_value(meter)?;
                    let key = key.scalar_text().unwrap_or_default();
                    meter.allocate(key.len() + size_of::<Value>())?;
                    plain.push((key.into(), value.to_value(meter)?));
                }
                Ok(Map::new(plain).into())
            }
        }
    }
}

pub(super) fn scalar_size(scalar: &CelValue) -> usize {
    match scalar {
        CelValue::Bytes(bytes) => bytes.len(),
        CelValue::String(text) => text.len(),
        _ => 0,
    }
}

fn plain_scalar(scalar: &CelValue) -> Option<Value> {
    Some(match scalar {
        CelValue::UInt(number) => Value::Int(i64::try_from(*number).ok()?),
        CelValue::Bytes(bytes) => STANDARD.encode(&**bytes).into(),
        CelValue::Timestamp(time) => time
            .to_utc()
            .to_rfc3339_opts(chrono::SecondsFormat::AutoSi, true)
            .into(),
        CelValue::Duration(length) => format!("{}s", length.as_seconds_f64()).into(),
        _ => return None,
    })
}
