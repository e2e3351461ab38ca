//! Compares two texts as Gatus does. The translator uses this to evaluate a condition at load, for
//! each status code or for a host that is down.

use regex::Regex;

use super::condition::{Operator, Side};
use crate::load::translate::text::parse_duration;

/// A condition's operator and right side, ready to judge many values.
pub(super) enum Comparison<'a> {
    Order(Operator, i64),
    Equality { is_wanted: bool, with: Expected<'a> },
}

pub(super) enum Expected<'a> {
    Text(&'a str),
    Any(Vec<&'a str>),
    /// None for a bad pattern, which matches nothing.
    Pattern(Option<Regex>),
}

impl<'a> Comparison<'a> {
    /// None if the right side is not known at load.
    pub(super) fn new(operator: Operator, right: &'a Side) -> Option<Comparison<'a>> {
        let with = match right {
            Side::Literal(text) if operator.orders() => {
                return Some(Comparison::Order(
                    operator,
                    number(text.literal()?).unwrap_or(0),
                ));
            }
            Side::Literal(text) => Expected::Text(text.literal()?),
            Side::Any(texts) => {
                Expected::Any(texts.iter().map(|it| it.literal()).collect::<Option<_>>()?)
            }
            Side::Pattern(glob) => {
                Expected::Pattern(regex_of(glob.literal()?).and_then(|it| Regex::new(&it).ok()))
            }
            _ => return None,
        };
        Some(Comparison::Equality {
            is_wanted: operator == Operator::Equal,
            with,
        })
    }

    pub(super) fn holds(&self, left: &str) -> bool {
        match self {
            Comparison::Order(operator, right) => {
                let order = number(left).unwrap_or(0).cmp(right);
                match operator {
                    Operator::AtMost => order.is_le(),
                    Operator::AtLeast => order.is_ge(),
                    Operator::Above => order.is_gt(),
                    _ => order.is_lt(),
                }
            }
            Comparison::Equality { is_wanted, with } => {
                *is_wanted
                    == match with {
                        Expected::Text(text) => {
                            left == *text
                                || integer(left).is_some_and(|it| integer(text) == Some(it))
                        }
                        Expected::Any(texts) => texts.contains(&left),
                        Expected::Pattern(regex) => regex
                            .as_ref()
                            .is_some_and(|it| it.is_match(&left.replace('/', ""))),
                    }
            }
        }
    }
}

/// Parses an integer as Go does: `0x` is hexadecimal, and a leading 0 is octal.
pub(super) fn integer(text: &str) -> Option<i64> {
    let digits = text
        .strip_prefix(['-', '+'])
        .unwrap_or(text)
        .to_ascii_lowercase();
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', _, ..] => (&digits[1..], 8),
        _ => (&digits[..], 10),
    };
    let size = i64::from_str_radix(digits, radix)
        .ok()
        .filter(|_| !digits.starts_with(['-', '+']))?;
    Some(if text.starts_with('-') { -size } else { size })
}

/// Parses an operand of `<` or `>`: a duration in milliseconds, or a number without its fraction.
pub(super) fn number(text: &str) -> Option<i64> {
    let is_go = |letter: char| letter.is_ascii_digit() || ".hms".contains(letter);
    let duration = || {
        let millis = parse_duration(text)
            .ok()
            .filter(|_| text.chars().all(is_go))?;
        i64::try_from(millis).ok()
    };
    let fraction = || {
        text.parse::<f64>()
            .ok()
            .filter(|it| it.is_finite())
            .map(|it| it as i64)
    };
    integer(text).or_else(duration).or_else(fraction)
}

/// The regular expression for a glob, over text with no `/`. None if the glob is not valid.
pub(super) fn regex_of(glob: &str) -> Option<String> {
    Some(format!("(?s)^{}$", unanchored(glob)?))
}

pub(super) fn unanchored(glob: &str) -> Option<String> {
    let (mut regex, mut class) = (String::new(), None);
    let mut letters = glob.chars().filter(|letter| *letter != '/');
    while let Some(letter) = letters.next() {
        match (letter, class) {
            ('*', None) => regex += ".*",
            ('?', None) => regex.push('.'),
            ('[', None) | ('^', Some(0)) | ('-', Some(1..)) | (']', Some(1..)) => {
                regex.push(letter)
            }
            (']' | '-', Some(_)) => return None,
            ('\\', _) => regex += &regex::escape(&letters.next()?.to_string()),
            _ => regex += &regex::escape(&letter.to_string()),
        }
        // How many members the open class has so far.
        class = match (letter, class) {
            ('[', None) | ('^', Some(0)) => Some(0),
            (']', _) | (_, None) => None,
            (_, Some(members)) => Some(members + 1),
        };
    }
    class.is_none().then_some(regex)
}

#[cfg(test)]
mod tests {
    use super::super::condition::Condition;
    use super::*;

    #[test]
    fn texts_are_compared_as_gatus_compares_them() {
        for (value, condition, holds) in [
            ("200", "== 0xc8", true),
            ("8", "== 010", true),
            ("1", "== 1.0", false),
            ("UP", "== \"UP\"", false),
            ("0.9", "< 0.5", false),
            ("0.9", "<= 0.5", true),
            ("soon", "< 5", true),
            ("1500", "< 2s", true),
            ("1", "> 7d", true),
            ("204", "== any(200, 204)", true),
            ("204", "!= any(200,204)", false),
            ("a/b\nc", "== pat(ab*)", true),
            ("ab", "== pat(b*)", false),
            ("a1", "== pat(?[^a-z])", true),
            ("a*", "== pat(a\\*)", true),
            ("a[", "== pat(a[)", false),
            ("a[", "!= pat(a[)", true),
            ("a", "== a == b", true),
        ] {
            let parsed = Condition::parse(&format!("[BODY] {condition}")).unwrap();
            let comparison = Comparison::new(parsed.operator, &parsed.right).unwrap();
            assert_eq!(comparison.holds(value), holds, "{value} {condition}");
        }
    }
}
