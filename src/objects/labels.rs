//! Label selectors, from kubectl's text or from the map that objects hold.

use std::fmt;
use std::str::FromStr;

use crate::value::Value;

/// The default selects everything.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct LabelSelector(Vec<Requirement>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct Requirement {
    key: String,
    operator: Operator,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Operator {
    In(Vec<String>),
    NotIn(Vec<String>),
    Exists,
    Absent,
    Above(i64),
    Below(i64),
}

impl LabelSelector {
    /// Reads kubectl's text, `{matchLabels, matchExpressions}`, or a plain map as a Service has.
    pub(crate) fn from_value(selector: &Value) -> Result<LabelSelector, String> {
        const FIELDS: [&str; 2] = ["matchLabels", "matchExpressions"];
        if let Some(text) = selector.as_str() {
            return text.parse();
        }
        if selector.as_map().is_none() {
            return Err(format!("expected text or a map, found {}", selector.kind()));
        }
        if !FIELDS.iter().any(|field| selector.get(field).is_some()) {
            return LabelSelector::new(selector.entries().map(equality));
        }
        if let Some((other, _)) = selector.entries().find(|(key, _)| !FIELDS.contains(key)) {
            return Err(format!("{other:?} is not matchLabels or matchExpressions"));
        }
        let (labels, expressions) = (&selector["matchLabels"], &selector["matchExpressions"]);
        if !matches!(labels, Value::Null | Value::Map(_))
            || !matches!(expressions, Value::Null | Value::List(_))
        {
            return Err("matchLabels must be a map, and matchExpressions a list".into());
        }
        let expressions = expressions.items().iter().map(expression);
        LabelSelector::new(labels.entries().map(equality).chain(expressions))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Each label that must have one value, and that value.
    pub(crate) fn equalities(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0
            .iter()
            .filter_map(|Requirement { key, operator }| match operator {
                Operator::In(values) if values.len() == 1 => {
                    Some((key.as_str(), values[0].as_str()))
                }
                _ => None,
            })
    }

    /// `labels` is an object's `metadata.labels`.
    pub(crate) fn matches(&self, labels: &Value) -> bool {
        self.0.iter().all(|Requirement { key, operator }| {
            let label = labels[key].scalar_text();
            let is_among =
                |values: &[String]| values.iter().any(|v| Some(&**v) == label.as_deref());
            let number = || label.as_deref()?.parse::<i64>().ok();
            match operator {
                Operator::In(values) => is_among(values),
                Operator::NotIn(values) => !is_among(values),
                Operator::Exists => label.is_some(),
                Operator::Absent => label.is_none(),
                Operator::Above(bound) => number().is_some_and(|number| number > *bound),
                Operator::Below(bound) => number().is_some_and(|number| number < *bound),
            }
        })
    }

    fn new(parts: impl Iterator<Item = Result<Requirement, String>>) -> Result<Self, String> {
        let mut requirements = parts.collect::<Result<Vec<_>, _>>()?;
        requirements.iter().try_for_each(Requirement::check)?;
        // Equal selectors share a request, however they were ordered.
        requirements.sort();
        Ok(LabelSelector(requirements))
    }
}

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<LabelSelector, String> {
        if text.trim().is_empty() {
            return Ok(LabelSelector::default());
        }
        let mut in_set = false;
        let terms = text.split(|letter| {
            in_set = letter == '(' || (in_set && letter != ')');
            letter == ',' && !in_set
        });
        LabelSelector::new(terms.map(|term| {
            let term = term.trim();
            parse_term(term).ok_or_else(|| {
                format!("{term:?} is not like app=shop, app!=shop, app in (a,b), app or !app")
            })
        }))
    }
}

fn parse_term(term: &str) -> Option<Requirement> {
    let (key, operator) = if let Some(key) = term.strip_prefix('!') {
        (key.trim(), Operator::Absent)
    } else {
        let end = term.find(|letter: char| letter.is_whitespace() || "=!<>(".contains(letter));
        let (key, rest) = term.split_at(end.unwrap_or(term.len()));
        (key, parse_operator(rest.trim())?)
    };
    let key = Some(key.to_owned()).filter(|key| !key.is_empty())?;
    Some(Requirement { key, operator })
}

fn parse_operator(text: &str) -> Option<Operator> {
    let after = |operator: &str| text.strip_prefix(operator).map(str::trim);
    let set = |operator: &str| {
        let members = after(operator)?.strip_prefix('(')?.strip_suffix(')')?;
        Some(members.split(',').map(|one| one.trim().into()).collect())
    };
    if text.is_empty() {
        Some(Operator::Exists)
    } else if let Some(value) = after("==").or_else(|| after("=")) {
        Some(Operator::In(vec![value.into()]))
    } else if let Some(value) = after("!=") {
        Some(Operator::NotIn(vec![value.into()]))
    } else if let Some(bound) = after(">") {
        bound.parse().ok().map(Operator::Above)
    } else if let Some(bound) = after("<") {
        bound.parse().ok().map(Operator::Below)
    } else {
        (set("in").map(Operator::In)).or_else(|| set("notin").map(Operator::NotIn))
    }
}

fn equality((key, value): (&str, &Value)) -> Result<Requirement, String> {
    Ok(Requirement {
        key: key.to_owned(),
        operator: Operator::In(vec![label_text(key, value)?]),
    })
}

fn expression(expression: &Value) -> Result<Requirement, String> {
    let key = expression["key"].as_str();
    let key = key.ok_or("each of matchExpressions needs a key")?;
    let values = expression["values"].items().iter();
    let values: Vec<_> = (values.map(|value| label_text(key, value))).collect::<Result<_, _>>()?;
    let operator = match (expression["operator"].as_str(), values.is_empty()) {
        (Some("In"), false) => Operator::In(values),
        (Some("NotIn"), false) => Operator::NotIn(values),
        (Some("Exists"), true) => Operator::Exists,
        (Some("DoesNotExist"), true) => Operator::Absent,
        _ => {
            return Err(format!(
                "the operator for {key:?} must be In or NotIn with a list of values, \
                 or Exists or DoesNotExist with none"
            ));
        }
    };
    let key = key.to_owned();
    Ok(Requirement { key, operator })
}

fn label_text(key: &str, value: &Value) -> Result<String, String> {
    let text = value.scalar_text().map(String::from);
    text.ok_or_else(|| format!("the label {key:?} must be text, not {}", value.kind()))
}

impl Requirement {
    /// No object can have a label outside Kubernetes' syntax, so `!=` on one would select all.
    fn check(&self) -> Result<(), String> {
        let is_word = |text: &str| {
            let is_letter = |letter: char| letter.is_ascii_alphanumeric();
            text.chars()
                .all(|one| is_letter(one) || "-_.".contains(one))
                && text.starts_with(is_letter)
                && text.ends_with(is_letter)
        };
        let is_name = |text: &str| text.len() <= 63 && is_word(text);
        let is_key = match self.key.split_once('/') {
            Some((prefix, name)) => is_word(prefix) && is_name(name),
            None => is_name(&self.key),
        };
        if !is_key {
            return Err(format!("{:?} cannot be a label's key", self.key));
        }
        let (Operator::In(values) | Operator::NotIn(values)) = &self.operator else {
            return Ok(());
        };
        match values.iter().find(|one| !one.is_empty() && !is_name(one)) {
            Some(value) => Err(format!("{value:?} cannot be a label's value")),
            None => Ok(()),
        }
    }
}

/// kubectl's text.
impl fmt::Display for LabelSelector {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms = self
            .0
            .iter()
            .map(|Requirement { key, operator }| match operator {
                Operator::In(values) if values.len() == 1 => format!("{key}={}", values.concat()),
                Operator::NotIn(values) if values.len() == 1 => {
                    format!("{key}!={}", values.concat())
                }
                Operator::In(values) => format!("{key} in ({})", values.join(",")),
                Operator::NotIn(values) => format!("{key} notin ({})", values.join(",")),
                Operator::Exists => key.clone(),
                Operator::Absent => format!("!{key}"),
                Operator::Above(bound) => format!("{key}>{bound}"),
                Operator::Below(bound) => format!("{key}<{bound}"),
            });
        formatter.write_str(&terms.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_is_refused_or_reads_back_the_same() {
        let pieces = [
            "app", "a.io/b", "=", "==", "!=", "!", " in ", " notin ", "(", ")", ",", " ", "7", ">",
            "<", "é",
        ];
        let mut random = fastrand::Rng::with_seed(1);
        let mut accepted = 0;
        for _ in 0..20_000 {
            let text: String = (0..random.usize(1..8))
                .map(|_| pieces[random.usize(..pieces.len())])
                .collect();
            if let Ok(selector) = text.parse::<LabelSelector>() {
                assert_eq!(selector.to_string().parse(), Ok(selector), "{text:?}");
                accepted += 1;
            }
        }
        assert!(accepted > 500, "{accepted}");
    }
}
