//! `${VAR}` and `[PLACEHOLDER]` in text. A variable becomes a param where the native field takes a
//! template, and is read at load where it does not.

use std::sync::LazyLock;

use regex::Regex;

use crate::credentials;
use crate::load::translate::names::{Params, quoted};
use crate::load::translate::reader::Field;
use crate::load::translate::text::{parse_duration, push_escaped};
use crate::value::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Piece {
    Text(String),
    Variable {
        name: String,
        default: Option<String>,
    },
    /// A minijinja expression.
    Expression(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Text(pub(super) Vec<Piece>);

impl Text {
    pub(super) fn of(field: &Field<'_>) -> Option<Text> {
        Some(Text::parse(&field.text()?))
    }

    /// Also accepts Flux's forms: `$${VAR}` for a variable that is meant for Gatus, and
    /// `${VAR:=default}`.
    pub(super) fn parse(text: &str) -> Text {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
            let pattern =
                r"\$?\$\{([[:word:]]+)(?::?[=-]([^}]*))?\}|\$\$|\$([[:alpha:]_][[:word:]]*|[0-9])";
            Regex::new(pattern).expect("a constant pattern")
        });
        let (mut parsed, mut done) = (Text::default(), 0);
        for found in VARIABLE.captures_iter(text) {
            let whole = found.get_match();
            parsed.push_text(&text[done..whole.start()]);
            done = whole.end();
            let (name, default) = match (found.get(1), found.get(3)) {
                (Some(name), _) => (name.as_str(), found.get(2).map(|it| it.as_str())),
                // A name such as `$filter` or `$5` is seldom meant as a variable. Gatus replaces it
                // with nothing, so it defaults to empty.
                (_, Some(name)) => (
                    name.as_str(),
                    (name.as_str().contains(char::is_lowercase)
                        || name.as_str().starts_with(char::is_numeric))
                    .then_some(""),
                ),
                _ => {
                    parsed.push_text("$");
                    continue;
                }
            };
            let (name, default) = (name.to_owned(), default.map(String::from));
            parsed.0.push(Piece::Variable { name, default });
        }
        parsed.push_text(&text[done..]);
        parsed
    }

    pub(super) fn push_text(&mut self, text: &str) {
        match self.0.last_mut() {
            _ if text.is_empty() => {}
            Some(Piece::Text(last)) => last.push_str(text),
            _ => self.0.push(Piece::Text(text.to_owned())),
        }
    }

    pub(super) fn then(mut self, text: &str, more: Text) -> Text {
        self.push_text(text);
        self.0.extend(more.0);
        self
    }

    /// Returns the text if it is known at load.
    pub(super) fn literal(&self) -> Option<&str> {
        match self.0.as_slice() {
            [] => Some(""),
            [Piece::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// Replaces placeholders. `placeholder` is called with the text from each `[` on. If it
    /// recognizes one, it returns its length and its replacement.
    pub(super) fn fill(self, mut placeholder: impl FnMut(&str) -> Option<(usize, Piece)>) -> Text {
        let mut filled = Text::default();
        for piece in self.0 {
            let Piece::Text(text) = &piece else {
                filled.0.push(piece);
                continue;
            };
            let mut rest = text.as_str();
            while let Some(start) = rest.find('[') {
                filled.push_text(&rest[..start]);
                let (length, piece) =
                    placeholder(&rest[start..]).unwrap_or((1, Piece::Text("[".into())));
                match piece {
                    Piece::Text(text) => filled.push_text(&text),
                    other => filled.0.push(other),
                }
                rest = &rest[start + length..];
            }
            filled.push_text(rest);
        }
        filled
    }

    /// Keeps the variables in a URL's query from being encoded. Gatus pastes them as they are, and
    /// a template would encode them after a literal `?`. A suite's values come from the target, so
    /// a query that holds one is still encoded.
    pub(super) fn with_raw_query(&self) -> Text {
        let has_mark = |piece: &Piece| matches!(piece, Piece::Text(text) if text.contains('?'));
        let query = Vec::from_iter(self.0.iter().skip_while(|it| !has_mark(it)));
        let has_variable = query.iter().any(|it| matches!(it, Piece::Variable { .. }));
        if !has_variable || query.iter().any(|it| matches!(it, Piece::Expression(_))) {
            return self.clone();
        }
        let mut raw = Text::default();
        for piece in &self.0 {
            let Piece::Text(text) = piece else {
                raw.0.push(piece.clone());
                continue;
            };
            for (index, part) in text.split('?').enumerate() {
                raw.0
                    .extend((index > 0).then(|| Piece::Expression(quoted("?"))));
                raw.push_text(part);
            }
        }
        raw
    }

    pub(super) fn template(&self, params: &mut Params, from: &Field<'_>) -> String {
        self.template_with(params, from, |_| false)
    }

    /// Builds the template for a URL or an address. A variable in the host is not secret unless its
    /// name says so, because hiding it would hide which target failed.
    pub(super) fn location_template(
        &self,
        params: &mut Params,
        from: &Field<'_>,
        is_url: bool,
    ) -> String {
        let has_user = self
            .0
            .iter()
            .any(|it| matches!(it, Piece::Text(text) if text.contains('@')));
        self.template_with(params, from, |before| {
            let host = before
                .split_once("://")
                .map(|(_, host)| host)
                .or((!is_url).then_some(before));
            !has_user && host.is_some_and(|host| !host.contains(['/', '?', '#']))
        })
    }

    /// `is_public` is called for each variable, with the template up to that variable.
    fn template_with(
        &self,
        params: &mut Params,
        from: &Field<'_>,
        is_public: impl Fn(&str) -> bool,
    ) -> String {
        let mut template = String::new();
        for (index, piece) in self.0.iter().enumerate() {
            match piece {
                Piece::Text(text) => push_escaped(&mut template, text, index + 1 < self.0.len()),
                other => {
                    let is_public = index < 16 && is_public(&template);
                    template += &format!("$({})", other.expression(params, from, is_public));
                }
            }
        }
        template
    }

    pub(super) fn expression(&self, params: &mut Params, from: &Field<'_>) -> String {
        let parts = Vec::from_iter(self.0.iter().map(|it| it.expression(params, from, false)));
        match parts.as_slice() {
            [] => quoted(""),
            [only] => only.clone(),
            _ => format!("({})", parts.join(" ~ ")),
        }
    }

    /// Expands variables from the current environment. The error names a variable that is not set.
    pub(super) fn expand_env(&self) -> Result<String, &str> {
        let value = |piece| match piece {
            &Piece::Text(ref text) | &Piece::Expression(ref text) => Ok(text.clone()),
            Piece::Variable { name, default } => std::env::var(name)
                .ok()
                .filter(|value| !value.is_empty() || default.is_none())
                .or(default.clone())
                .ok_or(name.as_str()),
        };
        self.0.iter().map(value).collect()
    }
}

/// Gives the `[NAME]` that `text` begins with. No placeholder is longer than 32 bytes.
pub(super) fn leading_placeholder(text: &str) -> Option<&str> {
    let end = text.bytes().take(32).position(|byte| byte == b']')?;
    text.get(..=end)
}

impl Piece {
    pub(super) fn expression(
        &self,
        params: &mut Params,
        from: &Field<'_>,
        is_public: bool,
    ) -> String {
        match self {
            Piece::Text(text) => quoted(text),
            Piece::Expression(expression) => expression.clone(),
            Piece::Variable { name, default } => {
                let is_public = is_public && !credentials::is_name(name);
                let fields = [
                    ("valueFrom", Value::map([("env", name.as_str().into())])),
                    ("default", default.clone().into()),
                    ("sensitive", is_public.then_some(false).into()),
                ];
                let read = params.read(name, &fields, from);
                // A default also stands in for a value that is empty.
                match default.as_deref().filter(|it| !it.is_empty()) {
                    Some(default) => format!("({read} or {})", quoted(default)),
                    None => read,
                }
            }
        }
    }
}

/// Reads a field that takes no template. Warns and returns `None` if it has a variable that is not
/// set.
pub(super) fn setting(field: &Field<'_>) -> Option<String> {
    let unset = |name: &str| {
        field.warn(format!(
            "${{{name}}} is not set, and {:?} is read at load: its default is used",
            field.name()
        ))
    };
    Text::of(field)?
        .expand_env()
        .map_err(unset)
        .ok()
        .filter(|it| !it.is_empty())
}

/// Reads a name or a heading. The text is shown to users, so a variable that looks like a
/// credential is not expanded. Neither is one that is not set.
pub(super) fn display_text(field: &Field<'_>) -> Option<String> {
    let piece = |piece: Piece| match &piece {
        Piece::Variable { name, .. } => {
            let is_hidden =
                credentials::is_name(name) && !name.to_ascii_uppercase().contains("DOMAIN");
            let value = Text(vec![piece.clone()])
                .expand_env()
                .ok()
                .filter(|_| !is_hidden);
            value.unwrap_or_else(|| format!("${{{name}}}"))
        }
        Piece::Text(text) | Piece::Expression(text) => text.clone(),
    };
    Some(String::from_iter(Text::of(field)?.0.into_iter().map(piece)))
        .filter(|it| !it.trim().is_empty())
}

pub(super) fn flag(field: &Field<'_>, default: bool) -> bool {
    parsed(field, "true or false", |text| {
        crate::value::lenient::boolean(&text.into())
    })
    .unwrap_or(default)
}

/// Reads a positive number. Zero counts as not set.
pub(super) fn count(field: &Field<'_>) -> Option<u32> {
    parsed(field, "a whole number", |text| text.parse::<i32>().ok())
        .and_then(|it| it.try_into().ok())
        .filter(|it| *it > 0)
}

/// Reads a duration in milliseconds. Zero counts as not set.
pub(super) fn millis(field: &Field<'_>) -> Option<u64> {
    parsed(field, "a duration such as 30s or 5m", |text| {
        parse_duration(text).ok()
    })
    .filter(|it| *it > 0)
}

fn parsed<T>(field: &Field<'_>, wanted: &str, parse: impl Fn(&str) -> Option<T>) -> Option<T> {
    let value = parse(setting(field)?.trim());
    if value.is_none() {
        field.error(format!("{} must be {wanted}", field.name()));
    }
    value
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn variables_are_read_as_gatus_and_flux_write_them() {
        let variable = |name: &str, default: Option<&str>| Piece::Variable {
            name: name.into(),
            default: default.map(String::from),
        };
        let text = |text: &str| Piece::Text(text.into());
        for (written, pieces) in [
            ("a$$b$", vec![text("a$b$")]),
            (
                "${A}.$B_C/$${D}",
                vec![
                    variable("A", None),
                    text("."),
                    variable("B_C", None),
                    text("/"),
                    variable("D", None),
                ],
            ),
            (
                "${A:=x y}$top$S3_PATH$5",
                vec![
                    variable("A", Some("x y")),
                    variable("top", Some("")),
                    variable("S3_PATH", None),
                    variable("5", Some("")),
                ],
            ),
        ] {
            assert_eq!(Text::parse(written).0, pieces, "{written}");
        }
    }
}
