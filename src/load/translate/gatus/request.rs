//! What an endpoint sends, and to where: its `url`, `body` and the like, as a step's action.

use super::condition::Placeholder;
use super::expression::{Context, PlaceholderScope};
use super::protocol::Protocol;
use super::variables::{Piece, Text, flag, leading_placeholder, setting};
use crate::load::translate::draft::Draft;
use crate::load::translate::names::Params;
use crate::load::translate::reader::{Field, Fields};
use crate::resolve::escape_text;
use crate::spec::Address;

/// Builds the action of one endpoint's step.
pub(super) struct ActionBuilder<'a, 's> {
    pub(super) fields: &'s Fields<'a>,
    pub(super) step: Draft,
    /// The spec of the Canary.
    pub(super) spec: &'s mut Draft,
    pub(super) params: &'s mut Params,
    pub(super) context: &'s Context,
    pub(super) name: &'s str,
    pub(super) group: &'s str,
}

/// What the conditions need to know of the action.
pub(super) struct ActionInfo {
    pub(super) protocol: Protocol,
    pub(super) follows_redirects: bool,
    /// The URL without its scheme.
    pub(super) location: Text,
}

impl ActionBuilder<'_, '_> {
    /// Returns `None` if the endpoint cannot be translated.
    pub(super) fn translate(&mut self) -> Option<ActionInfo> {
        let (written, client) = (
            self.fields.required("url"),
            self.fields.get("client").fields(),
        );
        let errors = written.error_count();
        let url = self.text(&written).unwrap_or_default();
        let (scheme, location) = self.split_scheme(&url, &written);
        let (body, dns) = (self.body(&url), self.fields.get("dns").fields());
        let has_reply = body.is_some();
        let protocol = match scheme.as_str() {
            _ if dns.whole.is_set() => Protocol::Dns(
                setting(&dns.required("query-type"))
                    .unwrap_or("A".into())
                    .to_ascii_uppercase(),
            ),
            "http" | "https" => Protocol::Http,
            "tcp" => Protocol::Tcp { has_reply },
            "tls" => Protocol::Tls { has_reply },
            "starttls" => Protocol::StartTls,
            "udp" => Protocol::Udp,
            "icmp" => Protocol::Icmp,
            "grpc" | "grpcs" => Protocol::Grpc,
            "ws" | "wss" => Protocol::Websocket,
            "ssh" => Protocol::Ssh,
            other => {
                if written.is_set() {
                    written.error(match other {
                        "sctp" => "sctp:// has no translation: canaryd does not speak SCTP",
                        _ => "the URL must begin with http://, https://, tcp://, udp://, tls://, starttls://, icmp://, grpc://, grpcs://, ws://, wss:// or ssh://",
                    });
                }
                client.ignore_all_keys();
                return None;
            }
        };
        let mut action = Draft::from(&written);
        match protocol {
            Protocol::Http | Protocol::Websocket => action.set(
                "url",
                url.with_raw_query()
                    .location_template(self.params, &written, true),
                &written,
            ),
            Protocol::Ssh
                if location
                    .literal()
                    .is_some_and(|it| Address::split(it).1.is_none()) =>
            {
                action.set(
                    "address",
                    escape_text(&format!("{}:22", location.literal()?)),
                    &written,
                );
            }
            _ => action.set(
                "address",
                location.location_template(self.params, &written, false),
                &written,
            ),
        }
        // A name server's address or a secret URL does not identify the endpoint, so its name
        // becomes the target.
        let is_unnamed = matches!(protocol, Protocol::Dns(_))
            || matches!(url.0.first(), Some(Piece::Variable { .. }));
        self.step.set(
            "target",
            is_unnamed.then(|| escape_text(self.name)),
            &written,
        );
        let is_secured = ["https", "tls", "starttls", "grpcs", "wss"].contains(&scheme.as_str());
        self.protocol_fields(&protocol, body, &dns, &mut action);
        self.tls(&protocol, is_secured, &client, &mut action);
        let follows_redirects = self.client(&protocol, &location, &client, &mut action);
        *self.step.at(protocol.action()) = action;
        (written.error_count() == errors).then_some(ActionInfo {
            protocol,
            follows_redirects,
            location,
        })
    }

    /// Reads a field's text, and fills in the suite's `[CONTEXT]` values.
    fn text(&self, field: &Field<'_>) -> Option<Text> {
        let scope = PlaceholderScope {
            result: "result",
            protocol: &Protocol::Http,
            context: self.context,
        };
        Some(Text::of(field)?.fill(|rest| {
            let path = rest.strip_prefix("[CONTEXT].")?;
            let length = path
                .find(|it: char| !it.is_ascii_alphanumeric() && !"_-.".contains(it))
                .unwrap_or(path.len());
            let length = rest.len() - path.len() + path[..length].trim_end_matches('.').len();
            let stored = Placeholder::parse(&rest[..length])?.and_then(|it| scope.value(&it));
            Some((
                length,
                Piece::Expression(stored.map_err(|why| field.error(why)).ok()?.code),
            ))
        }))
    }

    /// Splits a URL at its scheme. A scheme in a variable is read at load, and defaults to HTTP if
    /// the variable is not set.
    fn split_scheme(&mut self, url: &Text, from: &Field<'_>) -> (String, Text) {
        let (mut location, mut scheme) = (url.clone(), String::new());
        match location.0.first_mut() {
            Some(Piece::Text(start)) => {
                if let Some((before, after)) = start.trim_start().split_once("://") {
                    (scheme, *start) = (before.to_ascii_lowercase(), after.to_owned());
                }
            }
            Some(first) if !self.fields.get("dns").is_set() => {
                let value = url
                    .expand_env()
                    .ok()
                    .or(Text(vec![first.clone()]).expand_env().ok())
                    .unwrap_or_default();
                scheme = value
                    .split_once("://")
                    .map_or("http", |(before, _)| before)
                    .to_ascii_lowercase();
                if !scheme.starts_with("http") && !scheme.starts_with("ws") {
                    location = Text(vec![Piece::Expression(format!(
                        "{} | split(\"://\") | last",
                        url.expression(self.params, from)
                    ))]);
                }
            }
            _ => {}
        }
        location
            .0
            .retain(|piece| *piece != Piece::Text(String::new()));
        (scheme, location)
    }

    fn body(&mut self, url: &Text) -> Option<String> {
        let field = self.fields.get("body");
        let text = self.text(&field)?.fill(|rest| {
            let name = leading_placeholder(rest)?;
            let piece = match name {
                "[ENDPOINT_NAME]" => Piece::Text(self.name.into()),
                "[ENDPOINT_GROUP]" => Piece::Text(self.group.into()),
                "[ENDPOINT_URL]" => Piece::Expression(url.expression(self.params, &field)),
                _ if name.starts_with("[RANDOM_STRING_") || name == "[LOCAL_ADDRESS]" => {
                    field.error(format!(
                        "{name} has no translation: write a fixed text in its place"
                    ));
                    return None;
                }
                _ => return None,
            };
            Some((name.len(), piece))
        });
        Some(text.template(self.params, &field))
    }

    fn protocol_fields(
        &mut self,
        protocol: &Protocol,
        body: Option<String>,
        dns: &Fields<'_>,
        action: &mut Draft,
    ) {
        let (fields, url) = (self.fields, self.fields.get("url"));
        let (written, method, graphql) = (
            fields.get("body"),
            fields.get("method"),
            fields.get("graphql"),
        );
        match protocol {
            Protocol::Http => {
                self.headers(("User-Agent", "Gatus/1.0"), action);
                // canaryd would default to POST when there is a body, and Gatus does not.
                action.set("method", body.is_some().then_some("GET"), &written);
                action.set(
                    "method",
                    Text::of(&method).map(|it| it.template(self.params, &method)),
                    &method,
                );
                action.set(
                    if flag(&graphql, false) {
                        "json.query"
                    } else {
                        "body"
                    },
                    body,
                    &written,
                );
            }
            Protocol::Websocket => {
                self.headers(("Origin", "http://localhost/"), action);
                action.set("send", body.unwrap_or_default(), &written);
                action.set("expect.contains", "", &url);
            }
            Protocol::Udp if body.is_none() => {
                url.error("udp:// with no body has no translation: Gatus sends nothing, and passes a dead host. Give a body that the server answers");
            }
            Protocol::Udp => action.set("send", body, &written),
            Protocol::Tcp { has_reply: true } | Protocol::Tls { has_reply: true } => {
                action.set("send", body, &written);
                self.step.assert(
                    "result.reply != \"\"",
                    Some("the server closed the connection, with no reply"),
                    &written,
                );
            }
            Protocol::Dns(kind) => {
                let name = dns.required("query-name");
                action.set(
                    "name",
                    Text::of(&name).map(|it| it.location_template(self.params, &name, false)),
                    &name,
                );
                action.set("type", escape_text(kind), &dns.get("query-type"));
            }
            Protocol::StartTls => action.set("startTls", "smtp", &url),
            Protocol::Ssh => action.set("expect.contains", "SSH-", &url),
            _ => {}
        }
        fields.ignore_keys(&["headers"]);
        let ssh = fields.get("ssh");
        if *protocol == Protocol::Ssh && ssh.entries().iter().any(|(_, it)| it.is_set()) {
            ssh.refuse(": canaryd does not log in over SSH. Without credentials it checks the server's greeting");
        }
    }

    fn headers(&mut self, (default_name, value): (&str, &str), action: &mut Draft) {
        let written = self.fields.get("headers");
        let headers = written.entries();
        if !headers
            .iter()
            .any(|(name, _)| name.eq_ignore_ascii_case(default_name))
        {
            action.set_key("headers", default_name, value, &written);
        }
        for (name, header) in headers {
            let text = self.text(&header).unwrap_or_default();
            action.set_key(
                "headers",
                name,
                text.template(self.params, &header),
                &header,
            );
        }
    }
}
