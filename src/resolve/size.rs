//! Measures a value: the memory that it adds, or its length when serialized.

use std::collections::HashSet;
use std::sync::Arc;

use super::error::Error;
use super::meter::{MAX_VALUE_BYTES, MAX_VALUE_DEPTH, Meter};
use crate::value::Value;

/// No serializer makes more of one byte than `\u001f`.
const MAX_ESCAPE_BYTES: usize = 6;
/// A writer of YAML folds long text into lines of at least about this length.
const MIN_FOLD_WIDTH: usize = 32;

/// Returns the bytes of `value` that were not in memory already.
pub(super) fn new_bytes(value: &Value, meter: &mut Meter) -> Result<usize, Error> {
    let mut counter = SizeCounter::new(meter, None);
    counter
        .measure(value, 0, Origin::Built)
        .map(|()| counter.bytes)
}

/// Returns an upper bound on the length of `value` as JSON or YAML, with `indent` spaces for each
/// level.
pub(super) fn written_bytes(
    value: &Value,
    indent: usize,
    meter: &mut Meter,
) -> Result<usize, Error> {
    let mut counter = SizeCounter::new(meter, Some(indent));
    counter
        .measure(value, 0, Origin::Repeated)
        .map(|()| counter.bytes)
}

/// Where a part of a result came from.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Built,
    /// It comes from the scope and is seen for the first time, so it takes no new memory.
    Borrowed,
    Repeated,
}

struct SizeCounter<'m> {
    meter: &'m mut Meter,
    bytes: usize,
    /// Set when the value is to be written out.
    indent: Option<usize>,
    seen: HashSet<usize>,
    /// How many more borrowed values are looked at: enough to notice a value that grows from step
    /// to step, without walking every object of a cluster.
    samples_left: usize,
}

impl SizeCounter<'_> {
    fn new(meter: &mut Meter, indent: Option<usize>) -> SizeCounter<'_> {
        SizeCounter {
            meter,
            bytes: 0,
            indent,
            seen: HashSet::new(),
            samples_left: 2048,
        }
    }

    fn measure(&mut self, value: &Value, depth: usize, outer: Origin) -> Result<(), Error> {
        if depth > MAX_VALUE_DEPTH {
            let message = format!("the value is nested deeper than the limit of {MAX_VALUE_DEPTH}");
            return Err(Error::limit(message));
        }
        let origin = match shared_address(value) {
            Some(address) if outer != Origin::Repeated && self.seen.insert(address) => {
                Origin::Borrowed
            }
            Some(_) => Origin::Repeated,
            None => outer,
        };
        let value = value.exposed();
        let margin = (depth + 1) * self.indent.unwrap_or(0);
        let length = self.length(value.as_str().unwrap_or_default(), margin)?;
        self.add(origin, size_of::<Value>() + length)?;
        let items = value.items().iter().map(|inner| ("", inner));
        for (key, inner) in value.entries().chain(items) {
            if origin == Origin::Borrowed && self.samples_left == 0 {
                break;
            }
            let length = self.length(key, margin)?;
            self.add(origin, length + margin)?;
            self.measure(inner, depth + 1, origin)?;
        }
        Ok(())
    }

    fn length(&mut self, text: &str, margin: usize) -> Result<usize, Error> {
        if self.indent.is_none() {
            return Ok(text.len());
        }
        self.meter.charge(text.len() / 64)?;
        let written = |byte: u8| match byte {
            b'\n' => MAX_ESCAPE_BYTES + margin,
            ..0x20 | 0x7f | b'"' | b'\'' | b'\\' | b'<' | b'>' | b'&' => MAX_ESCAPE_BYTES,
            0x80.. => MAX_ESCAPE_BYTES / 2,
            _ => 1,
        };
        Ok(text.bytes().map(written).sum::<usize>() + text.len() / MIN_FOLD_WIDTH * margin)
    }

    fn add(&mut self, origin: Origin, bytes: usize) -> Result<(), Error> {
        if origin == Origin::Borrowed {
            self.samples_left = self.samples_left.saturating_sub(1);
            return Ok(());
        }
        self.bytes += bytes;
        if self.bytes > MAX_VALUE_BYTES {
            return Err(self.meter.too_large());
        }
        self.meter.charge(usize::from(bytes > 0))
    }
}

/// Identifies a value that has another owner and is large enough to matter.
fn shared_address(value: &Value) -> Option<usize> {
    fn address<T: ?Sized>(shared: &Arc<T>) -> Option<usize> {
        (Arc::strong_count(shared) > 1).then(|| Arc::as_ptr(shared).addr())
    }
    match value {
        Value::Text(text) if text.len() > 64 => address(text),
        Value::List(items) => address(items),
        Value::Map(map) => map.has_clones().then(|| map.address()),
        Value::Secret(secret) => address(secret).or_else(|| shared_address(value.exposed())),
        _ => None,
    }
}
