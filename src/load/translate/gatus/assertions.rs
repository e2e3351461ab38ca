//! An endpoint's conditions as its step's `expect` and `assert`.
//!
//! `expect` is used where it says the same, since a failure then has its own reason. In Gatus only
//! the conditions decide, so a status or an rcode that none of them rules out is accepted.

use super::comparison::{Comparison, number, regex_of};
use super::condition::{Condition, Operator, Placeholder, Side};
use super::expression::PlaceholderScope;
use super::protocol::Protocol;
use super::variables::{Piece, Text};
use crate::load::translate::draft::Draft;
use crate::load::translate::names::Params;
use crate::load::translate::reader::Field;
use crate::load::translate::text::duration;
use crate::resolve::escape_text;
use crate::value::Value;

const MAX_CONDITIONS: usize = 100;
const RCODES: [&str; 6] = [
    "NOERROR", "FORMERR", "SERVFAIL", "NXDOMAIN", "NOTIMP", "REFUSED",
];
const STATUS_CLASSES: [&str; 9] = [
    "1xx", "2xx", "3xx", "4xx", "5xx", "6xx", "7xx", "8xx", "9xx",
];
/// The reasons for which Gatus reports `[CONNECTED] == false`.
const NOT_CONNECTED: [&str; 6] = [
    "dns",
    "connect",
    "timeout",
    "tls",
    "certificate",
    "protocol",
];

pub(super) struct ParsedCondition<'a> {
    pub(super) condition: Condition,
    from: Field<'a>,
}

pub(super) fn parse<'a>(list: &Field<'a>) -> Vec<ParsedCondition<'a>> {
    let items = list.items();
    if let Some(excess) = items.get(MAX_CONDITIONS) {
        excess.error("an endpoint can have at most 100 conditions");
        return Vec::new();
    }
    let parse = |from: Field<'a>| {
        let condition = Condition::parse(&from.text().unwrap_or_default());
        Some(ParsedCondition {
            condition: condition.map_err(|why| from.error(why)).ok()?,
            from,
        })
    };
    items.into_iter().filter_map(parse).collect()
}

/// One step, and what its conditions are about.
pub(super) struct ConditionContext<'s> {
    pub(super) step: &'s mut Draft,
    pub(super) params: &'s mut Params,
    pub(super) scope: PlaceholderScope<'s>,
}

/// Translates the conditions, and returns whether the step accepts a redirect's status.
pub(super) fn translate(
    conditions: &[ParsedCondition<'_>],
    list: &Field<'_>,
    target: &mut ConditionContext<'_>,
) -> bool {
    let protocol = target.scope.protocol;
    let passes_dead = conditions
        .iter()
        .all(|it| it.of_dead_host(protocol) == Some(true));
    if let Some(asking) = conditions.iter().find(|it| it.asks_for_failure(protocol)) {
        if !passes_dead {
            asking.from.error(
                "this asks for a failed connection, of which the other conditions cannot hold",
            );
        }
        target.step.set(
            "expectFailure",
            Value::from_iter(NOT_CONNECTED),
            &asking.from,
        );
        return false;
    }
    if passes_dead && *protocol != Protocol::Domain {
        list.warn("these conditions hold of a dead host too, which Gatus passes and canaryd fails");
    }
    let (of_code, mut others): (Vec<_>, Vec<_>) =
        conditions.iter().partition(|it| it.limits_code(protocol));
    let (is_exact, accepts_redirect) = codes(&of_code, list, target);
    others.extend(of_code.iter().filter(|_| !is_exact));
    for written in others {
        written.warn_of_surprises(protocol);
        written.require_tls(target);
        if !written.expect(target) {
            written.assert(target);
        }
    }
    accepts_redirect
}

/// Sets the statuses or rcodes that pass. Returns whether they express the conditions exactly, and
/// whether a 3xx is among them.
fn codes(
    conditions: &[&ParsedCondition<'_>],
    list: &Field<'_>,
    target: &mut ConditionContext<'_>,
) -> (bool, bool) {
    let comparisons = Vec::from_iter(conditions.iter().filter_map(|it| it.comparison()));
    let passes = |code: &str| comparisons.iter().all(|it| it.holds(code));
    let from = conditions.first().map_or(list, |it| &it.from);
    let (mut accepted, mut is_exact) = (Vec::<String>::new(), true);
    let (field, all): (_, &[&str]) = match target.scope.protocol {
        Protocol::Dns(_) => {
            accepted.extend(RCODES.into_iter().filter(|it| passes(it)).map(String::from));
            ("nameServer.expect.rcode", &RCODES)
        }
        Protocol::Http => {
            for class in 1..=5 {
                let codes = (class * 100..class * 100 + 100).map(|code| code.to_string());
                match Vec::from_iter(codes.filter(|code| passes(code))) {
                    few if few.len() <= 10 => accepted.extend(few),
                    many => {
                        is_exact &= many.len() == 100;
                        accepted.push(format!("{class}xx"));
                    }
                }
            }
            ("http.expect.status", &STATUS_CLASSES)
        }
        _ => return (true, false),
    };
    if accepted.is_empty() {
        from.warn("no usual code meets these conditions, so this endpoint may never pass");

        (accepted, is_exact) = (all.iter().map(|it| (*it).to_owned()).collect(), false);
    }
    let accepts_redirect = accepted.iter().any(|code| code.starts_with('3'));
    let as_written = |code: String| code.parse::<i64>().map_or(code.into(), Value::Int);
    target.step.set(
        field,
        Value::from_iter(accepted.into_iter().map(as_written)),
        from,
    );
    (is_exact, accepts_redirect)
}

impl ParsedCondition<'_> {
    fn comparison(&self) -> Option<Comparison<'_>> {
        Comparison::new(self.condition.operator, &self.condition.right)
    }

    fn is_about(&self, placeholder: Placeholder) -> bool {
        self.condition.left == Side::Value(placeholder)
    }

    fn limits_code(&self, protocol: &Protocol) -> bool {
        let is_code = match protocol {
            Protocol::Http => self.is_about(Placeholder::Status),
            Protocol::Dns(_) => self.is_about(Placeholder::Rcode),
            _ => false,
        };
        is_code && self.comparison().is_some()
    }

    fn asks_for_failure(&self, protocol: &Protocol) -> bool {
        let only = |dead: &str, alive: &mut dyn Iterator<Item = String>| {
            self.comparison().is_some_and(|it| {
                it.holds(dead) && alive.filter(|value| it.holds(value)).count() == 0
            })
        };
        let is_status = *protocol == Protocol::Http && self.is_about(Placeholder::Status);
        (self.is_about(Placeholder::Connected)
            && only("false", &mut ["true".to_owned()].into_iter()))
            || (is_status && only("0", &mut (100..1000).map(|code: u16| code.to_string())))
    }

    /// Returns Gatus's verdict when the host is down, or `None` if that is not known at load.
    fn of_dead_host(&self, protocol: &Protocol) -> Option<bool> {
        let value = match &self.condition.left {
            Side::Literal(text) => text.literal()?,
            Side::Value(Placeholder::Connected) | Side::Has(Placeholder::Body(_)) => "false",
            Side::Value(Placeholder::Status) if *protocol == Protocol::Ssh => "1",
            Side::Value(
                Placeholder::Status
                | Placeholder::ResponseTime
                | Placeholder::CertificateExpiration,
            ) => "0",
            Side::Value(Placeholder::Body(path)) | Side::Length(Placeholder::Body(path))
                if !path.is_empty() =>
            {
                "(INVALID)"
            }
            Side::Length(Placeholder::Body(_)) => "0",
            Side::Value(Placeholder::Body(_) | Placeholder::Rcode) => "",
            _ => return None,
        };
        Some(self.comparison()?.holds(value))
    }

    /// Returns the verdict if it is the same for every response.
    fn constant(&self, protocol: &Protocol) -> Option<bool> {
        let value = match &self.condition.left {
            Side::Literal(text) => text.literal()?,
            Side::Value(Placeholder::Connected) => "true",
            Side::Value(placeholder) => protocol.constant(placeholder)?,
            _ => return None,
        };
        Some(self.comparison()?.holds(value))
    }

    fn warn_of_surprises(&self, protocol: &Protocol) {
        let Condition {
            left,
            operator,
            right,
        } = &self.condition;
        let reads_field = matches!(left, Side::Value(Placeholder::Body(path)) | Side::Length(Placeholder::Body(path)) if !path.is_empty());
        if reads_field && self.of_dead_host(protocol) == Some(true) {
            self.from.warn(
                "where this field is missing, Gatus passes the condition and canaryd fails it",
            );
        }
        let is_plain = self.is_about(Placeholder::Connected)
            || (*protocol == Protocol::Ssh && self.is_about(Placeholder::Status));
        match self.constant(protocol) {
            Some(true) if is_plain => {}
            Some(holds) => self.from.warn(format!(
                "this is always {holds} for this endpoint, as it is in Gatus"
            )),
            None => {}
        }
        match right {
            Side::Literal(text) if operator.orders() => match text.literal().map(|it| (it, number(it))) {
                Some((_, None)) => self.from.warn("the limit is neither a number nor a duration such as 48h, so it counts as 0, as in Gatus"),
                Some((text, Some(cut))) if text.parse::<f64>().is_ok_and(|it| it.fract() != 0.0) => {
                    self.from.warn(format!("both sides lose their fractions, as in Gatus, so the limit is {cut}"));
                }
                _ => {}
            },
            Side::Pattern(glob) if glob.literal().is_some_and(|it| regex_of(it).is_none()) => {
                self.from.warn("this pattern is not valid, so it matches nothing, as in Gatus");
            }
            _ => {}
        }
    }

    /// Gatus reads the last hop's certificate. A redirect decides whether there is one, and `validFor`
    /// passes without.
    fn require_tls(&self, target: &mut ConditionContext<'_>) {
        let is_http = *target.scope.protocol == Protocol::Http;
        if is_http && self.is_about(Placeholder::CertificateExpiration) {
            let written = escape_text(&self.from.text().unwrap_or_default());
            let message = format!("{written} needs a certificate, but the answer came without TLS");
            let that = r#"result.url is startingwith("https://")"#;
            target.step.assert(that, Some(&message), &self.from);
        }
    }

    /// Sets an `expect` field if one fits. Returns true if the condition then needs no assert.
    fn expect(&self, target: &mut ConditionContext<'_>) -> bool {
        let (protocol, from) = (target.scope.protocol, &self.from);
        let expect = format!("{}.expect", protocol.action());
        let mut set_once = |field: &str, millis: i64| {
            let is_free = target.step.at(&expect).to_value().get(field).is_none();
            if is_free {
                target
                    .step
                    .at(&expect)
                    .set(field, duration(millis.unsigned_abs()), from);
            }
            is_free
        };
        let (is_time, is_certificate) = (
            self.is_about(Placeholder::ResponseTime),
            self.is_about(Placeholder::CertificateExpiration),
        );
        match (self.comparison(), &self.condition.right) {
            _ if self.constant(protocol).is_some() => self.constant(protocol) == Some(true),
            (Some(Comparison::Order(Operator::Below | Operator::AtMost, millis @ 1..)), _)
                if is_time =>
            {
                set_once("maxDuration", millis)
            }
            (Some(Comparison::Order(Operator::Above | Operator::AtLeast, millis @ 1..)), _)
                if is_certificate =>
            {
                set_once("validFor", millis)
            }
            (Some(Comparison::Order(Operator::Above | Operator::AtLeast, millis @ 1..)), _)
                if self.is_about(Placeholder::DomainExpiration) =>
            {
                set_once("validFor", millis)
            }
            (_, Side::Pattern(glob))
                if *protocol == Protocol::Http
                    && self.condition.operator == Operator::Equal
                    && self.is_about(Placeholder::Body(Vec::new())) =>
            {
                let inner = glob
                    .literal()
                    .and_then(|it| it.strip_prefix('*')?.strip_suffix('*'));
                let text = inner.filter(|it| !it.is_empty() && !it.contains(['*', '?', '[', '\\']));
                text.map(|text| {
                    target
                        .step
                        .at("http.expect.bodyContains")
                        .push(Draft::of(escape_text(text), from))
                })
                .is_some()
            }
            _ => false,
        }
    }

    fn assert(&self, target: &mut ConditionContext<'_>) {
        let (written, from) = (self.from.text().unwrap_or_default(), &self.from);
        if self.constant(target.scope.protocol) == Some(false) {
            let message = escape_text(&format!("{written} can never hold for this endpoint"));
            return target.step.assert("1 == 0", Some(&message), from);
        }
        let Condition { left, right, .. } = &self.condition;
        // Gatus expands variables before it parses a condition, so a variable could hold a
        // function. That is not supported, and must fail.
        if let Side::Literal(text) = right
            && text.literal().is_none()
        {
            let value = text.expression(target.params, from);
            let message = escape_text(&format!(
                "in {written}, a variable holds pat(…) or any(…): write that in the condition itself"
            ));
            target.step.assert(
                &format!("{value} is not matches(\"^(pat|any)[(]\")"),
                Some(&message),
                from,
            );
        }
        let mut message = Text::default();
        message.push_text(&format!("{written} is false"));
        // Showing a value that is compared with a variable could reveal the variable.
        if !written.contains('$')
            && let Ok(found) = target.scope.side(left, target.params, from)
        {
            message.push_text(&format!(": {} is ", Condition::placeholder_side(&written)));
            message.0.push(Piece::Expression(found.excerpt()));
        }
        match target.scope.condition(&self.condition, target.params, from) {
            Ok(that) => {
                target
                    .step
                    .assert(&that, Some(&message.template(target.params, from)), from)
            }
            Err(why) => from.error(why),
        }
    }
}
