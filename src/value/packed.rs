//! A map that is kept as deflated JSON until somebody reads it.
//!
//! It is deflated with a similar map as the dictionary, so it takes little more than their differences.

use std::io::{Read, Write};
use std::sync::{Arc, OnceLock};

use flate2::read::ZlibDecoder;
use flate2::write::ZlibEncoder;
use flate2::{Compress, Compression, Decompress};

use super::{Map, Value};

/// Below this length of JSON nothing is saved. Above the other, the dictionary is out of deflate's reach.
const WORTH_PACKING: std::ops::Range<usize> = 128..32 << 10;
/// Well within what serde_json reads.
const DEEPEST: usize = 32;

pub(super) struct Packed {
    deflated: Box<[u8]>,
    dictionary: Arc<[u8]>,
    /// Set by the first read, since a reader borrows from it.
    opened: OnceLock<Map>,
}

impl Packed {
    /// None if `map` is not worth it, or would not come back from JSON as it is.
    pub(super) fn new(map: &Map, like: Option<&Packed>) -> Option<Packed> {
        let value = Value::Map(map.clone());
        let json = survives_json(&value, DEEPEST).then(|| value.to_string())?;
        if !WORTH_PACKING.contains(&json.len()) {
            return None;
        }
        let dictionary = like.map_or_else(|| json.as_bytes().into(), |it| it.dictionary.clone());
        let mut state = Compress::new(Compression::default(), false);
        state.set_dictionary(&dictionary).ok()?;
        let mut encoder = ZlibEncoder::new_with_compress(Vec::new(), state);
        encoder.write_all(json.as_bytes()).ok()?;
        Some(Packed {
            deflated: encoder.finish().ok()?.as_slice().into(),
            dictionary,
            opened: OnceLock::new(),
        })
    }

    /// From now on it takes the memory of both forms.
    pub(super) fn open(&self) -> &Map {
        self.opened.get_or_init(|| self.unpack())
    }

    /// A copy that is not kept.
    pub(super) fn unpack(&self) -> Map {
        let inflate = || {
            let (mut state, mut json) = (Decompress::new(false), Vec::new());
            state.set_dictionary(&self.dictionary).ok()?;
            let mut decoder = ZlibDecoder::new_with_decompress(&*self.deflated, state);
            decoder.read_to_end(&mut json).ok()?;
            serde_json::from_slice::<Value>(&json)
                .ok()?
                .as_map()
                .cloned()
        };
        (self.opened.get().cloned().or_else(inflate)).expect("`new` has deflated a JSON object")
    }

    #[cfg(test)]
    pub(super) fn is_open(&self) -> bool {
        self.opened.get().is_some()
    }
}

impl PartialEq for Packed {
    fn eq(&self, other: &Packed) -> bool {
        match Arc::ptr_eq(&self.dictionary, &other.dictionary) {
            true => self.deflated == other.deflated,
            false => self.unpack() == other.unpack(),
        }
    }
}

fn survives_json(value: &Value, depth: usize) -> bool {
    let survives = |inner| depth > 0 && survives_json(inner, depth - 1);
    match value {
        Value::Null | Value::Bool(_) | Value::Int(_) | Value::Text(_) => true,
        Value::List(items) => items.iter().all(survives),
        Value::Map(map) => map.absences().is_empty() && map.iter().all(|(_, it)| survives(it)),
        Value::Float(_) | Value::Secret(_) | Value::Absent(_) => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn map(last: Value) -> Map {
        let text = "a \"long\" line, with é and \u{0}\n".repeat(8);
        Map::from_iter([
            ("list", vec![1.into(), Value::Null].into()),
            ("text", text.into()),
            ("z", last),
        ])
    }

    fn is_open(map: &Map) -> bool {
        map.as_packed().unwrap().is_open()
    }

    #[test]
    fn a_packed_map_reads_as_the_plain_one() {
        let first = map(1.into()).packed(None);
        let (plain, packed) = (
            map(i64::MIN.into()),
            map(i64::MIN.into()).packed(Some(&first)),
        );
        assert!(packed.as_packed().unwrap().deflated.len() < 40);
        assert_eq!(packed.get("z"), Some(&i64::MIN.into()));
        assert_eq!(packed.as_slice(), plain.as_slice());
        assert_eq!(packed.without("z"), plain.without("z"));
        assert_eq!(packed.with("a", 1.into()), plain.with("a", 1.into()));
    }

    #[test]
    fn comparing_copying_and_redacting_leave_it_packed() {
        let first = map(1.into()).packed(None);
        for (last, is_equal) in [(1, true), (2, false)] {
            let plain = map(last.into());
            for other in [plain.packed(Some(&first)), plain.packed(None), plain] {
                assert_eq!((first == other, other == first), (is_equal, is_equal));
            }
        }
        let outer = Value::map([("spec", first.clone().into())]);
        assert_eq!(outer.redacted().unpacked()["spec"]["z"], 1.into());
        assert!(outer.to_string().ends_with(r#""z":1}}"#));
        assert!(!is_open(&first));
    }

    #[test]
    fn what_json_would_change_is_not_packed() {
        let deep = (0..200).fold(Value::Null, |inner, _| vec![inner].into());
        for last in [f64::INFINITY.into(), Value::from("a").into_secret(), deep] {
            assert!(!map(last).packed(None).is_packed());
        }
    }
}
