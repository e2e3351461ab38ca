//! The other ways in which people write a value. The loader, the typed reader and the schema for
//! editors all go by these. A number or boolean also serves as text: see [`Value::scalar_text`].

use super::Value;

/// These include YAML 1.1's words, which kubectl reads as booleans.
pub(crate) const BOOLEANS: [(&str, bool); 6] = [
    ("true", true),
    ("false", false),
    ("yes", true),
    ("no", false),
    ("on", true),
    ("off", false),
];

/// Accepts any letter case, and text too, since Helm adds quotes.
pub(crate) fn boolean(value: &Value) -> Option<bool> {
    let text = value.scalar_text()?;
    let found = BOOLEANS.iter().find(|it| it.0.eq_ignore_ascii_case(&text));
    found.map(|(_, meaning)| *meaning)
}

/// Accepts a number that is written as text too.
pub(crate) fn number(value: &Value) -> Option<f64> {
    let number: f64 = value.scalar_text()?.trim().parse().ok()?;
    number.is_finite().then_some(number)
}

/// The one of `choices` that `text` spells, in any letter case.
pub(crate) fn choice<'a>(
    text: &str,
    choices: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    (choices.into_iter()).find(|choice| choice.eq_ignore_ascii_case(text))
}

/// One value stands for a list of one. Null stands for no list at all.
pub(crate) fn list(value: &Value) -> Option<&[Value]> {
    match value {
        Value::Null => None,
        Value::List(items) => Some(items),
        one => Some(std::slice::from_ref(one)),
    }
}
