//! Gatus's alerting providers, as a Notifier's destination.

use std::cell::RefCell;

use super::variables::{Piece, Text, display_text, flag, leading_placeholder};
use crate::load::translate::draft::Draft;
use crate::load::translate::names::{Params, quoted};
use crate::load::translate::reader::Field;
use crate::resolve::escape_text;
use crate::value::Value;

struct Provider {
    name: &'static str,
    destination: &'static str,
    /// Gatus's name and canaryd's, for the fields that are only copied.
    required: &'static [(&'static str, &'static str)],
    optional: &'static [(&'static str, &'static str)],
    /// The required fields that need more than copying.
    also_required: &'static [&'static str],
}

const fn provider(
    name: &'static str,
    destination: &'static str,
    required: &'static [(&str, &str)],
) -> Provider {
    Provider {
        name,
        destination,
        required,
        optional: &[],
        also_required: &[],
    }
}

const WEBHOOK_URL: &[(&str, &str)] = &[("webhook-url", "url")];

const PROVIDERS: [Provider; 10] = [
    provider("slack", "slack", WEBHOOK_URL),
    provider("discord", "discord", WEBHOOK_URL),
    provider("teams", "teams", WEBHOOK_URL),
    provider("teams-workflows", "teams", WEBHOOK_URL),
    provider(
        "pagerduty",
        "pagerduty",
        &[("integration-key", "routingKey")],
    ),
    Provider {
        optional: &[("topic-id", "topicId"), ("api-url", "apiUrl")],
        ..provider(
            "telegram",
            "telegram",
            &[("token", "token"), ("id", "chatId")],
        )
    },
    Provider {
        optional: &[("priority", "priority"), ("sound", "sound")],
        ..provider(
            "pushover",
            "pushover",
            &[("application-token", "token"), ("user-key", "user")],
        )
    },
    Provider {
        optional: &[("token", "token"), ("priority", "priority")],
        also_required: &["topic"],
        ..provider("ntfy", "ntfy", &[])
    },
    Provider {
        also_required: &["host", "port", "to"],
        ..provider("email", "email", &[("from", "from")])
    },
    Provider {
        also_required: &["url"],
        ..provider("custom", "webhook", &[])
    },
];

pub(super) fn exists(name: &str) -> bool {
    PROVIDERS
        .iter()
        .any(|it| it.name.eq_ignore_ascii_case(name))
}

/// A provider's fields as one alert sees them: its own override, its group's, and the provider's.
pub(super) struct ProviderSettings<'a> {
    provider: Field<'a>,
    overrides: Vec<Field<'a>>,
    asked: RefCell<Vec<&'static str>>,
}

impl<'a> ProviderSettings<'a> {
    pub(super) fn new(provider: &Field<'a>, group: &str, own: Field<'a>) -> ProviderSettings<'a> {
        let mut of_groups = provider.get("overrides").items().into_iter();
        let of_group =
            of_groups.find(|it| display_text(&it.get("group")).as_deref() == Some(group));
        ProviderSettings {
            provider: provider.clone(),
            overrides: [own]
                .into_iter()
                .chain(of_group)
                .filter(Field::is_set)
                .collect(),
            asked: RefCell::new(vec!["default-alert", "overrides", "group"]),
        }
    }

    pub(super) fn provider(&self) -> &Field<'a> {
        &self.provider
    }

    /// Returns a key that is equal for two alerts of one provider with the same overrides.
    pub(super) fn identity(&self) -> String {
        self.overrides
            .iter()
            .map(|it| it.value.to_string())
            .collect()
    }

    fn get(&self, name: &'static str) -> Field<'a> {
        self.asked.borrow_mut().push(name);
        let mut overridden = self.overrides.iter().map(|it| it.get(name));
        overridden
            .find(Field::is_set)
            .unwrap_or(self.provider.get(name))
    }

    fn text(&self, name: &'static str) -> Option<(Text, Field<'a>)> {
        let field = self.get(name);
        Some((Text::of(&field)?, field))
    }

    fn warn_of_unused(&self) {
        let asked = self.asked.borrow();
        for (name, field) in self
            .overrides
            .iter()
            .chain([&self.provider])
            .flat_map(Field::entries)
        {
            if !asked.iter().any(|it| it.eq_ignore_ascii_case(name)) {
                field.warn_dropped("this destination has no such setting in canaryd");
            }
        }
    }
}

/// Returns false if a required field is missing. Gatus then skips the provider too.
pub(super) fn translate(
    name: &str,
    settings: &ProviderSettings<'_>,
    spec: &mut Draft,
    params: &mut Params,
) -> bool {
    let Some(provider) = PROVIDERS.iter().find(|it| it.name == name) else {
        return false;
    };
    let mut required = provider
        .required
        .iter()
        .map(|it| it.0)
        .chain(provider.also_required.iter().copied());
    if let Some(missing) = required.find(|field| !settings.get(field).is_set()) {
        settings.provider.warn(format!(
            "it has no {missing:?}, so its alerts go nowhere, as in Gatus"
        ));
        return false;
    }
    let destination = spec.at(provider.destination);
    for (written, native) in provider.required.iter().chain(provider.optional) {
        if let Some((text, from)) = settings.text(written) {
            destination.set(native, text.template(params, &from), &from);
        }
    }
    match name {
        "ntfy" => ntfy(settings, destination, params),
        "email" => email(settings, destination, params),
        "custom" => custom(settings, destination, params),
        _ => {}
    }
    client(
        &settings.get("client"),
        name != "email",
        destination,
        params,
    );
    settings.warn_of_unused();
    true
}

fn client(client: &Field<'_>, takes_proxy: bool, destination: &mut Draft, params: &mut Params) {
    for (name, field) in client.entries() {
        match name {
            "proxy-url" if takes_proxy => destination.set(
                "proxy",
                Text::of(&field).map(|it| it.template(params, &field)),
                &field,
            ),
            "insecure" if flag(&field, false) => field
                .warn("a destination's certificate is always verified: give its CA with --ca-file"),
            "oauth2" | "identity-aware-proxy" | "tls" | "tunnel" => {
                field.refuse(": a Notifier cannot connect so, and its alerts would be lost")
            }
            _ => field.warn_dropped("a Notifier has no such setting"),
        }
    }
}

fn ntfy(settings: &ProviderSettings<'_>, destination: &mut Draft, params: &mut Params) {
    let mut server = settings
        .text("url")
        .map_or(Text::parse("https://ntfy.sh"), |(text, _)| text);
    if let Some(Piece::Text(end)) = server.0.last_mut() {
        end.truncate(end.trim_end_matches('/').len());
    }
    if let Some((topic, from)) = settings.text("topic") {
        destination.set(
            "url",
            server.then("/", topic).template(params, &from),
            &from,
        );
    }
}

fn email(settings: &ProviderSettings<'_>, destination: &mut Draft, params: &mut Params) {
    if let Some(((host, from), (port, _))) = settings.text("host").zip(settings.text("port")) {
        destination.set(
            "server",
            host.then(":", port).location_template(params, &from, false),
            &from,
        );
    }
    if let Some((to, from)) = settings.text("to") {
        let list = match to.literal() {
            Some(text) => text.split(',').map(|it| escape_text(it.trim())).collect(),
            None => Value::from(format!(
                "$({} | split(\",\") | map(\"trim\") | list)",
                to.expression(params, &from)
            )),
        };
        destination.set("to", list, &from);
    }
    // With no user name, Gatus logs in as the sender.
    let user = settings.text("username").or(settings.text("from"));
    match settings.text("password").zip(user) {
        Some(((password, from), (user, _))) => {
            destination.set("username", user.template(params, &from), &from);
            destination.set("password", password.template(params, &from), &from);
        }
        None if settings.text("port").is_some_and(|(port, _)| {
            ["25", "1025"].contains(&port.literal().unwrap_or_default())
        }) =>
        {
            destination.set("tls", "none", &settings.provider);
        }
        None => {}
    }
}

fn custom(settings: &ProviderSettings<'_>, destination: &mut Draft, params: &mut Params) {
    let words = settings
        .get("placeholders")
        .get("ALERT_TRIGGERED_OR_RESOLVED");
    let word = |name: &str| quoted(&display_text(&words.get(name)).unwrap_or(name.into()));
    let state = format!(
        "({} if event == \"resolved\" else {})",
        word("RESOLVED"),
        word("TRIGGERED")
    );
    let fill = |text: Text, escape: &dyn Fn(&str) -> String| {
        text.fill(|rest| {
            let name = leading_placeholder(rest)?;
            let value = match name {
                "[ALERT_TRIGGERED_OR_RESOLVED]" => {
                    return Some((name.len(), Piece::Expression(state.clone())));
                }
                "[ALERT_DESCRIPTION]" => "(incident.labels.description | default(\"\"))",
                "[ENDPOINT_NAME]" => "(incident.labels.name | default(incident.subject))",
                "[ENDPOINT_GROUP]" => "(incident.labels.group | default(\"\"))",
                "[ENDPOINT_URL]" => "incident.subject",
                "[RESULT_ERRORS]" | "[RESULT_CONDITIONS]" => "incident.message",
                _ => return None,
            };
            Some((name.len(), Piece::Expression(escape(value))))
        })
    };
    if let Some((url, from)) = settings.text("url") {
        if fill(url.clone(), &str::to_owned)
            .0
            .iter()
            .any(|it| matches!(it, Piece::Expression(_)))
        {
            from.error("a placeholder in the URL has no translation, since a webhook's URL cannot read the incident: move it to the body or a header");
        }
        destination.set("url", url.with_raw_query().template(params, &from), &from);
    }
    let method = settings.get("method");
    destination.set(
        "method",
        Text::of(&method).map_or("GET".into(), |it| it.template(params, &method)),
        &method,
    );
    let mut is_form = false;
    for (name, header) in settings.get("headers").entries() {
        is_form |= header
            .text()
            .is_some_and(|it| it.contains("x-www-form-urlencoded"));
        let text = fill(Text::of(&header).unwrap_or_default(), &str::to_owned);
        destination.set_key("headers", name, text.template(params, &header), &header);
    }
    let from = settings.get("body");
    // Values are escaped, so that a target's text cannot end the JSON string or form field that
    // holds it.
    let is_json = from.text().is_some_and(|it| {
        it.trim_start().starts_with('{') || it.replace(char::is_whitespace, "").starts_with("[{")
    });
    let escape = |value: &str| match (is_json, is_form) {
        (true, _) => format!("({value} | tojson)[1:-1]"),
        (_, true) => format!("{value} | urlencode"),
        _ => value.to_owned(),
    };
    destination.set(
        "body",
        fill(Text::of(&from).unwrap_or_default(), &escape).template(params, &from),
        &from,
    );
}
