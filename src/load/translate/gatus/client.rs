//! An endpoint's `client`: TLS, its timeout, its name server, a proxy and OAuth2.

use super::protocol::Protocol;
use super::request::ActionBuilder;
use super::variables::{self, Piece, Text, flag, millis, setting};
use crate::load::translate::draft::Draft;
use crate::load::translate::reader::{Field, Fields};
use crate::load::translate::text::duration;
use crate::spec::{Address, Host};
use crate::value::Map;

impl ActionBuilder<'_, '_> {
    pub(super) fn tls(
        &mut self,
        protocol: &Protocol,
        is_secured: bool,
        client: &Fields<'_>,
        action: &mut Draft,
    ) {
        let (insecure, files) = (client.get("insecure"), client.get("tls").fields());
        files
            .get("renegotiation")
            .warn_dropped("canaryd never renegotiates");
        let pair = [
            ("cert", files.get("certificate-file")),
            ("key", files.get("private-key-file")),
        ];
        let options = match protocol.action() {
            "tls" => "",
            "tcp" | "grpc" if is_secured => {
                action.set("tls", Map::default(), &client.whole);
                "tls."
            }
            "http" | "websocket" => "tls.",
            _ => return,
        };
        action.set(
            &format!("{options}insecure"),
            flag(&insecure, false).then_some(true),
            &insecure,
        );
        for (name, file) in pair
            .iter()
            .filter(|_| !matches!(protocol, Protocol::Tls { .. } | Protocol::StartTls))
        {
            let pem = variables::display_text(file)
                .map(|path| format!("$({})", self.params.file(&path, file)));
            action.set(&format!("tls.{name}"), pem, file);
        }
    }

    /// Translates the client's settings, and returns whether it follows redirects.
    pub(super) fn client(
        &mut self,
        protocol: &Protocol,
        location: &Text,
        client: &Fields<'_>,
        action: &mut Draft,
    ) -> bool {
        let timeout = client.get("timeout");
        self.step
            .set("timeout", millis(&timeout).map(duration), &timeout);
        client
            .get("tunnel")
            .refuse(": canaryd opens no SSH tunnels");
        client
            .get("identity-aware-proxy")
            .refuse(": canaryd gets no Google identity tokens");
        let network = client.get("network");
        let family = setting(&network).filter(|_| *protocol == Protocol::Icmp);
        action.set(
            "ipFamily",
            family
                .filter(|it| it != "ip")
                .map(|it| it.replace("ip", "ipv")),
            &network,
        );
        let resolver = client.get("dns-resolver");
        if matches!(protocol, Protocol::Http | Protocol::StartTls) {
            self.resolver(&resolver);
        }
        let [redirects, cookies, proxy, oauth2] =
            ["ignore-redirect", "store-cookies", "proxy-url", "oauth2"].map(|it| client.get(it));
        if *protocol != Protocol::Http {
            return false;
        }
        self.spec
            .set("cookies", flag(&cookies, false).then_some(true), &cookies);
        action.set("proxy", uses_env_proxy(location).then_some("env"), &proxy);
        action.set(
            "proxy",
            Text::of(&proxy).map(|it| it.location_template(self.params, &proxy, true)),
            &proxy,
        );
        if oauth2.is_set() {
            self.oauth2(&oauth2.fields(), action);
        }
        !flag(&redirects, false)
    }

    fn resolver(&mut self, field: &Field<'_>) {
        let Some(server) = setting(field) else {
            return;
        };
        let server = server.strip_prefix("udp://").unwrap_or(&server);
        match self.spec.at("resolver").to_value().as_str() {
            Some(other) if other != server => {
                field.error("the endpoints of a suite can have only one dns-resolver")
            }
            _ => self.spec.set("resolver", server, field),
        }
    }

    fn oauth2(&mut self, fields: &Fields<'_>, action: &mut Draft) {
        for (name, path) in [
            ("token-url", "tokenUrl"),
            ("client-id", "clientId"),
            ("client-secret", "clientSecret"),
        ] {
            let field = fields.required(name);
            action.at("oauth2").set(
                path,
                Text::of(&field).map(|it| it.template(self.params, &field)),
                &field,
            );
        }
        for item in fields.get("scopes").items() {
            let text = Text::of(&item)
                .unwrap_or_default()
                .template(self.params, &item);
            action.at("oauth2.scopes").push(Draft::of(text, &item));
        }
    }
}

/// Go's HTTP client uses the proxy from the environment, except for loopback hosts.
fn uses_env_proxy(location: &Text) -> bool {
    let is_set = |name: &&str| std::env::var_os(name).is_some_and(|it| !it.is_empty());
    let start = match location.0.first() {
        Some(Piece::Text(text)) => text.split(['/', '?']).next().unwrap_or_default(),
        _ => "",
    };
    let host = Address::split(start).0;
    let is_local = host == "localhost"
        || Host::parse(host)
            .ok()
            .and_then(|it| it.ip())
            .is_some_and(|ip| ip.is_loopback());
    !is_local
        && ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"]
            .iter()
            .any(is_set)
}
