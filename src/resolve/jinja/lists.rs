//! Filters over lists. An attribute that an item lacks is an error: were it skipped, a misspelt
//! name would select nothing, and "none of them is failing" would hold.

use std::borrow::Cow;

use super::filters::{self, text_for, wrong_type};
use super::{Arguments, bridge, cost};
use crate::resolve::data::{self, is_true};
use crate::resolve::error::{Error, ErrorKind};
use crate::resolve::meter::Meter;
use crate::value::Value;

pub(super) fn map(
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    let items = members("map", subject, meter)?;
    meter.allocate_list(items.len())?;
    if let Some((name, rest)) = arguments.split_first() {
        let name = text_for("map", name, meter)?;
        let each = |item| filters::filter(&name, Some(item), rest, meter).map_err(never_absent);
        return items.iter().map(each).collect();
    }
    let [Some(attribute), default] = arguments.bind(["attribute", "default"])? else {
        return Err(Error::invalid(
            "`map` needs a filter's name, or attribute=\"…\"",
        ));
    };
    let attribute = Attribute::new(attribute, meter)?;
    attribute.of_each(&items, default, meter).map(Value::from)
}

/// `select`, `reject`, `selectattr` and `rejectattr`.
pub(super) fn select(
    name: &str,
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    let (attribute, arguments) = match arguments.split_first() {
        _ if !name.ends_with("attr") => (Attribute::default(), arguments),
        Some((attribute, rest)) => (Attribute::new(attribute, meter)?, rest),
        None => {
            return Err(Error::invalid(format!(
                "`{name}` needs an attribute's name"
            )));
        }
    };
    let test = match arguments.split_first() {
        Some((test, rest)) => Some((text_for(name, test, meter)?, rest)),
        None => None,
    };
    let (keeps, mut kept) = (name.starts_with("select"), Vec::new());
    let items = members(name, subject, meter)?;
    meter.ensure_memory(size_of_val(&*items))?;
    for (index, item) in items.iter().enumerate() {
        let passes = match &test {
            Some((test, rest)) if filters::is_presence_test(test) => {
                let is_present = attribute.is_present(index, item, meter)?;
                filters::test(test, is_present.then_some(item), *rest, meter)?
            }
            Some((test, rest)) => filters::test(
                test,
                Some(attribute.require(index, item, meter)?),
                *rest,
                meter,
            )?,
            None => {
                let value = attribute.require(index, item, meter)?;
                is_true(meter.expose(value))
            }
        };
        if passes == keeps {
            kept.push(item.clone());
        }
    }
    meter.allocate_list(kept.len())?;
    Ok(kept.into())
}

pub(super) fn join(
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    let [separator, attribute] = arguments.bind(["d", "attribute"])?;
    let separator = separator
        .map(|text| text_for("join", text, meter))
        .transpose()?;
    let mut items = members("join", subject, meter)?;
    if let Some(attribute) = attribute {
        items = Attribute::new(attribute, meter)?
            .of_each(&items, None, meter)?
            .into();
    }
    data::join(&items, &separator.unwrap_or_default(), meter)
}

/// Flattens every level, unless `levels` gives a number.
pub(super) fn flatten(
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    fn gather(
        items: &[Value],
        levels: i64,
        flat: &mut Vec<Value>,
        meter: &mut Meter,
    ) -> Result<(), Error> {
        for item in items {
            meter.charge(2)?;
            match item.exposed() {
                Value::List(_) if levels > 0 => {
                    gather(meter.expose(item).items(), levels - 1, flat, meter)?
                }
                _ => {
                    meter.ensure_memory((flat.len() + 1) * size_of::<Value>())?;
                    flat.push(item.clone());
                }
            }
        }
        Ok(())
    }
    let levels = match arguments.bind(["levels"])? {
        [Some(levels)] => meter
            .expose(levels)
            .as_i64()
            .ok_or_else(|| wrong_type("flatten", "a number of levels", levels, meter))?,
        [None] => i64::MAX,
    };
    let mut flat = Vec::new();
    gather(
        &members("flatten", subject, meter)?,
        levels,
        &mut flat,
        meter,
    )?;
    meter.allocate_list(flat.len())?;
    Ok(flat.into())
}

/// Calls one of minijinja's filters that take an attribute. It first checks that every item has the
/// attribute and, for ordering, that the keys are of one type.
pub(super) fn by_attribute(
    name: &str,
    subject: &Value,
    arguments: Arguments<'_>,
    meter: &mut Meter,
) -> Result<Value, Error> {
    let items = members(name, subject, meter)?;
    let leading = arguments
        .positional
        .first()
        .filter(|_| matches!(name, "sum" | "groupby"));
    let attributes = match arguments.get("attribute").or(leading) {
        Some(names) => Attribute::text(names, meter)?
            .split(',')
            .map(Attribute::parse)
            .collect(),
        None => vec![Attribute::default()],
    };
    let mut all_keys = Vec::new();
    for attribute in attributes {
        meter.ensure_memory((all_keys.len() + items.len()) * size_of::<Value>())?;
        let keys = attribute.of_each(&items, arguments.get("default"), meter)?;
        if matches!(name, "sort" | "min" | "max") {
            for [left, right] in keys.array_windows() {
                if left.kind() != right.kind() {
                    data::order(left, right, meter)?;
                }
            }
        }
        all_keys.extend(keys);
    }
    cost::before_ordering(name, &all_keys, arguments, meter)?;
    drop(all_keys);
    let outcome = bridge::filter(name, subject, arguments, meter)?;
    if name != "groupby" {
        return Ok(outcome);
    }
    meter.allocate_list(4 * outcome.items().len())?;
    let group = |pair: &Value| {
        Value::map(
            ["grouper", "list"]
                .into_iter()
                .zip(pair.items().iter().cloned()),
        )
    };
    Ok(outcome.items().iter().map(group).collect())
}

/// Returns a list's items or a map's keys.
fn members<'v>(
    callee: &str,
    subject: &'v Value,
    meter: &mut Meter,
) -> Result<Cow<'v, [Value]>, Error> {
    match subject {
        Value::List(items) => Ok(Cow::Borrowed(items)),
        Value::Map(map) => {
            meter.allocate_list(map.as_slice().len())?;
            Ok(map
                .as_slice()
                .iter()
                .map(|(key, _)| key.clone().into())
                .collect())
        }
        other => Err(wrong_type(callee, "a list", other, meter)),
    }
}

/// A guard further out covers the list, not each of its items.
fn never_absent(error: Error) -> Error {
    match error.kind {
        ErrorKind::Absent => Error::invalid("one of the items has nothing to pick"),
        _ => error,
    }
}

/// A dotted path into each item. With no keys, the item itself.
#[derive(Default)]
struct Attribute(Vec<Value>);

impl Attribute {
    fn new(path: &Value, meter: &mut Meter) -> Result<Attribute, Error> {
        Ok(Attribute::parse(&Attribute::text(path, meter)?))
    }

    /// Returns the path's text, and charges as if each byte were a key.
    fn text<'v>(path: &'v Value, meter: &mut Meter) -> Result<Cow<'v, str>, Error> {
        let path = text_for("attribute", path, meter)?;
        meter.ensure_memory(path.len() * 4 * size_of::<Value>())?;
        meter.charge(path.len()).map(|()| path)
    }

    fn parse(path: &str) -> Attribute {
        let key = |part: &str| part.parse().map_or_else(|_| part.into(), Value::Int);
        Attribute(path.trim().split('.').map(key).collect())
    }

    /// Returns how many of the keys exist, and the value that they lead to.
    fn follow<'v>(&self, item: &'v Value, meter: &mut Meter) -> Result<(usize, &'v Value), Error> {
        meter.charge(1 + self.0.len())?;
        let mut reached = item;
        for (depth, key) in self.0.iter().enumerate() {
            meter.charge(key.as_str().map_or(0, data::steps_to_compare))?;
            match data::child(meter.expose(reached), key) {
                Some(child) => reached = child,
                None => return Ok((depth, reached)),
            }
        }
        Ok((self.0.len(), reached))
    }

    fn is_present(&self, index: usize, item: &Value, meter: &mut Meter) -> Result<bool, Error> {
        let (depth, reached) = self.follow(item, meter)?;
        if depth == self.0.len() {
            return Ok(data::is_present(Some(reached)));
        }
        self.readable(index, depth, reached, meter).map(|()| false)
    }

    fn find<'v>(
        &self,
        index: usize,
        item: &'v Value,
        meter: &mut Meter,
    ) -> Result<Option<&'v Value>, Error> {
        let (depth, reached) = self.follow(item, meter)?;
        self.readable(index, depth, reached, meter)?;
        Ok((depth == self.0.len()).then_some(reached))
    }

    fn require<'v>(
        &self,
        index: usize,
        item: &'v Value,
        meter: &mut Meter,
    ) -> Result<&'v Value, Error> {
        let (depth, reached) = self.follow(item, meter)?;
        self.readable(index, depth, reached, meter)?;
        let Some(key) = self.0.get(depth) else {
            return Ok(reached);
        };
        if meter.saw_secret {
            return Err(Error::invalid(
                "an item lacks the attribute (the value is sensitive, so no more is shown)",
            ));
        }
        let (path, parent_path) = (self.path(index, depth + 1), self.path(index, depth));
        Err(data::missing_key(
            &path,
            (&parent_path, reached),
            key,
            meter,
        ))
    }

    fn readable(
        &self,
        index: usize,
        depth: usize,
        reached: &Value,
        meter: &Meter,
    ) -> Result<(), Error> {
        if reached.why_unreadable().is_none() {
            return Ok(());
        }
        // The attribute's own text may be the sensitive value.
        let shown = if meter.saw_secret { 0 } else { depth };
        data::ensure_readable(reached, &self.path(index, shown))
    }

    /// Formats the path of the first `depth` keys, starting at the item at `index`.
    fn path(&self, index: usize, depth: usize) -> String {
        let keys = self.0.iter().take(depth).filter_map(Value::scalar_text);
        keys.fold(format!("[{index}]"), |path, key| path + "." + &key)
    }

    fn of_each(
        &self,
        items: &[Value],
        default: Option<&Value>,
        meter: &mut Meter,
    ) -> Result<Vec<Value>, Error> {
        meter.ensure_memory(size_of_val(items))?;
        let each = |(index, item)| match default {
            Some(default) => Ok(self.find(index, item, meter)?.unwrap_or(default).clone()),
            None => self.require(index, item, meter).cloned(),
        };
        items.iter().enumerate().map(each).collect()
    }
}
