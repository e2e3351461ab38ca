//! Writes a condition as a minijinja expression over a step's result.

use std::collections::BTreeMap;

use super::comparison::{integer, number, unanchored};
use super::condition::{Condition, Operator, Placeholder, Segment, Side};
use super::protocol::Protocol;
use super::variables::{Piece, Text};
use crate::load::translate::names::{Params, member, quoted};
use crate::load::translate::reader::Field;

/// An expression that a filter can follow without brackets, and the type of its value.
#[derive(Clone)]
pub(super) struct Term {
    pub(super) code: String,
    pub(super) kind: TermKind,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum TermKind {
    Integer,
    Boolean,
    Text,
    Json,
}

/// What `[CONTEXT].NAME` stands for in a suite.
pub(super) type Context = BTreeMap<String, Term>;

/// What placeholders are read from.
pub(super) struct PlaceholderScope<'s> {
    /// `result`, or an earlier step.
    pub(super) result: &'s str,
    pub(super) protocol: &'s Protocol,
    pub(super) context: &'s Context,
}

fn term(kind: TermKind, code: impl Into<String>) -> Term {
    Term {
        code: code.into(),
        kind,
    }
}

impl Term {
    fn text(&self) -> String {
        match self.kind {
            TermKind::Text => self.code.clone(),
            _ => format!("({} | string)", self.code),
        }
    }

    /// Returns an expression for the start of the value as JSON, for use in a message.
    pub(super) fn excerpt(&self) -> String {
        match self.kind {
            TermKind::Integer | TermKind::Boolean => self.code.clone(),
            TermKind::Text => format!("{}[:100] | tojson", self.code),
            TermKind::Json => format!("({} | tojson)[:100]", self.code),
        }
    }

    fn integer(&self) -> String {
        match self.kind {
            TermKind::Integer => self.code.clone(),
            _ => format!("({} | int)", self.code),
        }
    }

    fn at(&self, path: &[Segment]) -> Term {
        let code = path
            .iter()
            .fold(self.code.clone(), |code, segment| match segment {
                Segment::Key(key) => member(&code, key),
                Segment::Index(index) => format!("{code}[{index}]"),
            });
        term(
            if path.is_empty() {
                self.kind
            } else {
                TermKind::Json
            },
            code,
        )
    }
}

impl PlaceholderScope<'_> {
    pub(super) fn condition(
        &self,
        condition: &Condition,
        params: &mut Params,
        from: &Field<'_>,
    ) -> Result<String, String> {
        let Condition {
            left,
            operator,
            right,
        } = condition;
        let (left, symbol) = (self.side(left, params, from)?, operator.symbol());
        let is_equal = *operator == Operator::Equal;
        let (not, among) = if is_equal {
            ("", "in")
        } else {
            ("not ", "not in")
        };
        let literal = |side: &Side| match side {
            Side::Literal(text) => text.literal().map(String::from),
            _ => None,
        };
        Ok(match (right, literal(right)) {
            (_, Some(text)) if operator.orders() => {
                format!("{} {symbol} {}", left.integer(), number(&text).unwrap_or(0))
            }
            (_, Some(text)) => equality(&left, &text, is_equal),
            (Side::Pattern(glob), _) => match pattern(glob, params, from) {
                Some(regex) => format!(
                    "{not}({} | replace(\"/\", \"\") | matches({regex}))",
                    left.text()
                ),
                None => (!is_equal).to_string(),
            },
            (Side::Any(texts), _) => {
                let items = Vec::from_iter(texts.iter().map(|it| it.expression(params, from)));
                let mut list = format!("[{}]", items.join(", "));
                // One variable may hold several comma-separated values.
                if texts.iter().any(|it| it.literal().is_none()) {
                    list = format!("({list} | join(\",\") | split(\",\") | map(\"trim\") | list)");
                }
                format!("{} {among} {list}", left.text())
            }
            (Side::Literal(text), _) if operator.orders() => {
                let text = text.expression(params, from);
                let limit = format!(
                    "({text} | int if {text} is matches(\"^[-0-9.]+$\") else ({text} | duration) * 1000)"
                );
                format!("{} {symbol} {limit}", left.integer())
            }
            _ if operator.orders() => format!(
                "{} {symbol} {}",
                left.integer(),
                self.side(right, params, from)?.integer()
            ),
            _ => format!(
                "{} {symbol} {}",
                left.text(),
                self.side(right, params, from)?.text()
            ),
        })
    }

    pub(super) fn side(
        &self,
        side: &Side,
        params: &mut Params,
        from: &Field<'_>,
    ) -> Result<Term, String> {
        Ok(match side {
            Side::Value(placeholder) => self.value(placeholder)?,
            Side::Length(placeholder) => self.length(placeholder)?,
            Side::Has(placeholder) => match self.value(placeholder)? {
                Term {
                    code,
                    kind: TermKind::Json,
                } => term(
                    TermKind::Boolean,
                    format!("({code} is defined and {code} is not none)"),
                ),
                other => term(TermKind::Boolean, format!("({} != \"\")", other.text())),
            },
            Side::Literal(text) | Side::Pattern(text) => {
                term(TermKind::Text, text.expression(params, from))
            }
            Side::Any(_) => return Err("any(…) can stand on only one side".into()),
        })
    }

    pub(super) fn value(&self, placeholder: &Placeholder) -> Result<Term, String> {
        let result = self.result;
        if let Some(text) = self.protocol.constant(placeholder) {
            return Ok(term(TermKind::Text, quoted(text)));
        }
        Ok(match placeholder {
            Placeholder::Status => term(TermKind::Integer, format!("{result}.status")),
            // A step that has no connection fails before its asserts.
            Placeholder::Connected => term(TermKind::Boolean, "true"),
            Placeholder::Rcode => term(TermKind::Text, format!("{result}.rcode")),
            Placeholder::ResponseTime => term(
                TermKind::Integer,
                format!("(({result}.duration * 1000) | int)"),
            ),
            Placeholder::CertificateExpiration => {
                time_left(&format!("{result}.certificate.notAfter"))
            }
            Placeholder::DomainExpiration => time_left(&format!("{result}.expiresAt")),
            Placeholder::Ip if *self.protocol == Protocol::Icmp => {
                term(TermKind::Text, format!("{result}.address"))
            }
            Placeholder::Ip => term(
                TermKind::Text,
                format!(
                    "(({result}.address | split(\":\") | list)[:-1] | join(\":\") | trim(\"[]\"))"
                ),
            ),
            Placeholder::Body(path) if path.is_empty() => {
                term(TermKind::Text, format!("({} | trim)", self.body()))
            }
            Placeholder::Body(path) => self.json().at(path),
            Placeholder::Context(path) => self.stored(path)?,
        })
    }

    fn stored(&self, path: &[Segment]) -> Result<Term, String> {
        let Some((Segment::Key(name), rest)) = path.split_first() else {
            return Err("[CONTEXT] needs a name, as in [CONTEXT].id".into());
        };
        match self.context.get(name) {
            // A stored value repeats the expressions of those that it reads, so the length must be
            // limited.
            Some(stored) if stored.code.len() > 1_000 => {
                Err(format!("the value of {name:?} is too complex"))
            }
            Some(stored) => Ok(stored.at(rest)),
            None => Err(format!(
                "neither the suite's context nor an earlier store has {name:?}"
            )),
        }
    }

    fn body(&self) -> String {
        let result = self.result;
        let words = format!("({result}.answer[-1].line | split | list)");
        match self.protocol {
            Protocol::Http => format!("{result}.body"),
            Protocol::Grpc => format!("({{\"status\": {result}.status}} | string)"),
            Protocol::Dns(kind) if kind == "TXT" => {
                format!(
                    "({result}.answer | selectattr(\"type\", \"eq\", \"TXT\") | map(attribute=\"value\") | join(\"\\n\"))"
                )
            }
            Protocol::Dns(kind) if kind == "SRV" => {
                format!("({words}[-1] ~ \":\" ~ {words}[-2] if {result}.answer else \"\")")
            }
            Protocol::Dns(_) => format!("({words}[-1] if {result}.answer else \"\")"),
            _ => format!("{result}.reply"),
        }
    }

    fn json(&self) -> Term {
        match self.protocol {
            Protocol::Http => term(TermKind::Json, format!("{}.json", self.result)),
            _ => term(TermKind::Json, format!("({} | fromjson)", self.body())),
        }
    }

    fn length(&self, placeholder: &Placeholder) -> Result<Term, String> {
        let is_whole = *placeholder == Placeholder::Body(Vec::new())
            && self.protocol.constant(placeholder).is_none();
        let code = match self.value(placeholder)? {
            _ if is_whole && matches!(self.protocol, Protocol::Dns(_)) => {
                format!("({} | length)", self.body())
            }
            _ if is_whole => {
                let (body, json) = (self.body(), self.json().code);
                format!(
                    "({json} | length if {body} is startingwith(\"[\") and {body} is endingwith(\"]\") else {body} | length)"
                )
            }
            Term {
                code,
                kind: TermKind::Json,
            } => format!("({code} | length if {code} is sequence else {code} | string | length)"),
            other => format!("({} | length)", other.text()),
        };
        Ok(term(TermKind::Integer, code))
    }
}

fn time_left(end: &str) -> Term {
    term(
        TermKind::Integer,
        format!("((({end} | timestamp) - (now | timestamp)) * 1000)"),
    )
}

/// Gatus compares texts, so a JSON number, boolean or list equals the text that it prints as.
fn equality(left: &Term, text: &str, is_equal: bool) -> String {
    let (symbol, among) = if is_equal {
        ("==", "in")
    } else {
        ("!=", "not in")
    };
    let code = &left.code;
    let is_fraction = text
        .parse::<f64>()
        .is_ok_and(|it| it.is_finite() && it.to_string() == text);
    match (left.kind, integer(text), text) {
        (TermKind::Integer, Some(number), _) => format!("{code} {symbol} {number}"),
        (TermKind::Boolean, _, "true" | "false") if is_equal == (text == "true") => code.clone(),
        (TermKind::Boolean, _, "true" | "false") => format!("not {code}"),
        (TermKind::Json, Some(number), _) => format!("{code} {among} [{number}, {}]", quoted(text)),
        (TermKind::Json, _, "true" | "false" | "[]") => {
            format!("{code} {among} [{text}, {}]", quoted(text))
        }
        (TermKind::Json, ..) if is_fraction => format!("{code} {among} [{text}, {}]", quoted(text)),
        (TermKind::Json, ..) if text.starts_with('[') => {
            format!(
                "(\"[\" ~ ({code} | join(\" \")) ~ \"]\" if {code} is sequence else {code}) {symbol} {}",
                quoted(text)
            )
        }
        (TermKind::Json, ..) if !text.starts_with('{') => {
            format!("{code} {symbol} {}", quoted(text))
        }
        _ => format!("{} {symbol} {}", left.text(), quoted(text)),
    }
}

/// The expression for a glob's regular expression. In a variable's value, only `*` and `?` are special.
fn pattern(glob: &Text, params: &mut Params, from: &Field<'_>) -> Option<String> {
    let mut regex = Text::default();
    regex.push_text("(?s)^");
    for piece in &glob.0 {
        match piece {
            Piece::Text(text) => regex.push_text(&unanchored(text)?),
            other => {
                let value = format!(
                    "{} | replace(\"/\", \"\")",
                    other.expression(params, from, false)
                );
                let escape = |code: String, letter: char| {
                    format!(
                        "{code} | replace({}, {})",
                        quoted(&letter.to_string()),
                        quoted(&format!("\\{letter}"))
                    )
                };
                let escaped = "\\.+()|[]{}^$".chars().fold(value, escape);
                regex.0.push(Piece::Expression(format!(
                    "({escaped} | replace(\"*\", \".*\") | replace(\"?\", \".\"))"
                )));
            }
        }
    }
    regex.push_text("$");
    Some(regex.expression(params, from))
}
