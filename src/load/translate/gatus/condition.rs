//! Parses one of Gatus's conditions, such as `len([BODY].items) > 0`.

use super::variables::Text;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Equal,
    Unequal,
    AtMost,
    AtLeast,
    Above,
    Below,
}

/// The operators, in the order in which Gatus looks for them.
const OPERATORS: [(&str, Operator); 6] = [
    ("==", Operator::Equal),
    ("!=", Operator::Unequal),
    ("<=", Operator::AtMost),
    (">=", Operator::AtLeast),
    (">", Operator::Above),
    ("<", Operator::Below),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Placeholder {
    Status,
    Connected,
    Rcode,
    ResponseTime,
    CertificateExpiration,
    DomainExpiration,
    Ip,
    /// A path into the JSON body. An empty path is the body's text.
    Body(Vec<Segment>),
    Context(Vec<Segment>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Segment {
    Key(String),
    Index(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Side {
    Value(Placeholder),
    Length(Placeholder),
    Has(Placeholder),
    Pattern(Text),
    Any(Vec<Text>),
    Literal(Text),
}

/// If only one side has a placeholder, that is the left.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Condition {
    pub(super) left: Side,
    pub(super) operator: Operator,
    pub(super) right: Side,
}

impl Operator {
    pub(super) fn symbol(self) -> &'static str {
        OPERATORS[self as usize].0
    }

    pub(super) fn orders(self) -> bool {
        !matches!(self, Operator::Equal | Operator::Unequal)
    }

    fn mirrored(self) -> Operator {
        match self {
            Operator::AtMost => Operator::AtLeast,
            Operator::AtLeast => Operator::AtMost,
            Operator::Above => Operator::Below,
            Operator::Below => Operator::Above,
            same => same,
        }
    }
}

impl Condition {
    pub(super) fn parse(text: &str) -> Result<Condition, String> {
        let spaced = OPERATORS.map(|(symbol, operator)| (format!(" {symbol} "), operator));
        let (symbol, operator) = (spaced.iter().find(|(symbol, _)| text.contains(symbol)))
            .ok_or("a condition is LEFT OP RIGHT, where OP is ==, !=, <, <=, > or >= with a space on each side")?;
        let mut sides = text
            .split(symbol.as_str())
            .map(|side| Side::parse(side.trim(), *operator));
        let mut next = || sides.next().unwrap_or(Ok(Side::Literal(Text::default())));
        let (left, right, operator) = (next()?, next()?, *operator);
        let is_function = |side: &Side| matches!(side, Side::Pattern(_) | Side::Any(_));
        Ok(
            match left.placeholder().is_none()
                && (right.placeholder().is_some() || is_function(&left))
            {
                true => Condition {
                    left: right,
                    operator: operator.mirrored(),
                    right: left,
                },
                false => Condition {
                    left,
                    operator,
                    right,
                },
            },
        )
    }

    /// The text of the side that [`Condition::parse`] makes the left.
    pub(super) fn placeholder_side(text: &str) -> &str {
        let spaced = OPERATORS.map(|(symbol, _)| format!(" {symbol} "));
        let symbol = spaced
            .iter()
            .find(|it| text.contains(*it))
            .map_or(" ", String::as_str);
        let reads = |side: &&str| Side::of_text(side).is_ok_and(|it| it.placeholder().is_some());
        text.split(symbol)
            .take(2)
            .find(reads)
            .map_or("it", str::trim)
    }

    pub(super) fn reads(&self, test: impl Fn(&Placeholder) -> bool) -> bool {
        [&self.left, &self.right]
            .into_iter()
            .filter_map(Side::placeholder)
            .any(test)
    }
}

impl Side {
    /// Parses a value in a suite's `store`.
    pub(super) fn of_text(text: &str) -> Result<Side, String> {
        Side::parse(text.trim(), Operator::Below)
    }

    fn parse(text: &str, operator: Operator) -> Result<Side, String> {
        let inside = |function: &str| {
            text.strip_prefix(function)?
                .strip_prefix('(')?
                .strip_suffix(')')
        };
        let of = |function: &str| inside(function).and_then(Placeholder::parse);
        Ok(match (of("len"), of("has"), Placeholder::parse(text)) {
            (Some(placeholder), ..) => Side::Length(placeholder?),
            (_, Some(placeholder), _) => Side::Has(placeholder?),
            (.., Some(placeholder)) => Side::Value(placeholder?),
            _ => match (inside("pat"), inside("any")) {
                (Some(glob), _) if !operator.orders() => Side::Pattern(Text::parse(glob)),
                (_, Some(list)) if !operator.orders() => {
                    Side::Any(list.split(',').map(|it| Text::parse(it.trim())).collect())
                }
                _ => Side::Literal(Text::parse(text)),
            },
        })
    }

    pub(super) fn placeholder(&self) -> Option<&Placeholder> {
        match self {
            Side::Value(it) | Side::Length(it) | Side::Has(it) => Some(it),
            _ => None,
        }
    }
}

impl Placeholder {
    /// None for plain text.
    pub(super) fn parse(text: &str) -> Option<Result<Placeholder, String>> {
        let (name, rest) = text.strip_prefix('[')?.split_once(']')?;
        Some(Ok(match (name.to_ascii_uppercase().as_str(), rest) {
            ("BODY", _) => return Some(path(rest).map(Placeholder::Body)),
            ("CONTEXT", _) => return Some(path(rest).map(Placeholder::Context)),
            ("STATUS", "") => Placeholder::Status,
            ("CONNECTED", "") => Placeholder::Connected,
            ("DNS_RCODE", "") => Placeholder::Rcode,
            ("RESPONSE_TIME", "") => Placeholder::ResponseTime,
            ("CERTIFICATE_EXPIRATION", "") => Placeholder::CertificateExpiration,
            ("DOMAIN_EXPIRATION", "") => Placeholder::DomainExpiration,
            ("IP", "") => Placeholder::Ip,
            _ => return None,
        }))
    }
}

/// Parses a path such as `.a.b[0]` or `[0].a`.
fn path(text: &str) -> Result<Vec<Segment>, String> {
    if text.contains('$') {
        return Err("a variable in a JSON path has no translation".into());
    }
    let mut segments = Vec::new();
    for part in text.split('.') {
        let mut pieces = part.split('[');
        segments.extend(
            pieces
                .next()
                .filter(|key| !key.is_empty())
                .map(|key| Segment::Key(key.into())),
        );
        for index in pieces {
            let number = index.strip_suffix(']').and_then(|it| it.parse().ok());
            segments.push(Segment::Index(number.ok_or(
                "a JSON path has only keys and indexes, as in [BODY].items[0].name",
            )?));
        }
    }
    Ok(segments)
}
