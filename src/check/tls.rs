//! The `tls` check: a handshake, and the certificate that it shows.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::tls::{Settings, server_name};
use crate::net::{Address, Closer, Dial, start_tls};
use crate::results::{
    ADDRESS, CERTIFICATE, DURATION, Failure, Field, Findings, Phase, Reason, Type,
};
use crate::spec::{self, Addresses, IpFamily, KeyType, SourceAddress, StartTls, TlsVersion};
use crate::value::Value;

/// Makes a TLS handshake and judges the certificate.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Tls {
    /// `host[:port]`. The port is 443 by default, or the usual one of the `startTls` protocol.
    address: String,
    /// `any`: one address that connects is enough. `all`: one result for each address.
    #[serde(default)]
    addresses: Addresses,
    /// Use only addresses of this family.
    ip_family: Option<IpFamily>,
    /// The address of this machine to connect from.
    source_address: Option<SourceAddress>,
    /// PEM roots to trust, in place of the system's and `--ca-file`.
    ca: Option<String>,
    /// A PEM client certificate, followed by its intermediates.
    cert: Option<String>,
    /// The PEM private key of `cert`.
    key: Option<String>,
    /// The name to ask for and to verify. Default: the host.
    server_name: Option<String>,
    /// Accept any certificate. Its dates are still reported, and `validFor` still judges them.
    #[serde(default)]
    insecure: bool,
    /// Ask for the certificate with this type of key, from a server that has several.
    key_type: Option<KeyType>,
    /// Offer only this version of TLS. Default: both.
    version: Option<TlsVersion>,
    /// Fail if a certificate of the chain is revoked, and warn if that cannot be found out.
    #[serde(default)]
    revocation: bool,
    /// The protocol that begins in plain text and is then upgraded.
    start_tls: Option<StartTls>,
    /// The name to give in SMTP's EHLO and LMTP's LHLO. Default: the connection's own address.
    client_name: Option<String>,
    /// What the handshake must give.
    #[serde(default)]
    expect: TlsExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct TlsExpect {
    /// The certificate chain must stay valid this much longer.
    valid_for: Option<spec::Duration>,
    /// The server must agree on this version or a later one.
    min_version: Option<TlsVersion>,
    /// A slower handshake fails with `slow`.
    max_duration: Option<spec::Duration>,
}

result_fields! {
    [DURATION, ADDRESS, CERTIFICATE]
    VERSION = Field::new("version", Type::Text).public().reported();
    CIPHER = Field::new("cipher", Type::Text).public().reported();
}

impl Action for Tls {
    const NAME: &str = "tls";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = true;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[
        ("address", Role::Host),
        ("serverName", Role::Location),
        ("ca", Role::Local),
        ("cert", Role::Local),
        ("key", Role::Local),
    ];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("address", |address| Address::parse(address, Some(443)));
        fields.tls_options();
        fields.parse("clientName", check_client_name);
        if fields.value.get("clientName").is_some() && fields.value.get("startTls").is_none() {
            fields.refuse(
                "clientName",
                "it is said in EHLO, so it needs `startTls: smtp`",
            );
        }
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::text(&shown["address"])
    }

    fn policy(&self) -> Policy {
        Policy::of_network_check(self.expect.max_duration, self.addresses, || dial(self))
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let dial = dial(self)?;
        let host = dial.to.host.clone();
        let mut stream = context.connect(dial, found).await?;
        if let Some(protocol) = self.start_tls {
            found.phases.enter(Phase::Wait);
            let client = self.client_name.as_deref().map(str::trim);
            client
                .map(check_client_name)
                .transpose()
                .map_err(unusable)?;
            let server = server_name(&host, self.server_name.as_deref())?;
            let names = start_tls::Names {
                client,
                server: &server.to_str(),
            };
            start_tls::negotiate(protocol, &mut stream, names, &mut found.trace).await?;
        }
        let settings = settings(self);
        let secured = (context.net).secure(Box::new(stream), &host, &settings, found);
        let mut secured = secured.await?;
        found.set(VERSION, secured.version.name());
        found.set(CIPHER, secured.cipher.replace("TLS13_", "TLS_"));
        crate::net::tls::await_refusal(&mut secured.stream, secured.refusal_wait).await?;
        context.hang_up(secured.stream, Closer::Server, found).await;
        if let Some(least) = self
            .expect
            .min_version
            .filter(|least| secured.version < *least)
        {
            let (agreed, least) = (secured.version.name(), least.name());
            let message = format!("the server chose TLS {agreed}, expected at least {least}");
            return Err(Failure::new(Reason::Tls, message));
        }
        secured.lasting
    }
}

fn dial(spec: &Tls) -> Result<Dial, Failure> {
    let port = spec.start_tls.map_or(443, start_tls::usual_port);
    let to = Address::parse(&spec.address, Some(port)).map_err(unusable)?;
    Ok(Dial::new(to, spec.ip_family, spec.source_address))
}

fn check_client_name(name: &str) -> Result<(), String> {
    match !name.trim().is_empty() && name.trim().bytes().all(|byte| byte.is_ascii_graphic()) {
        true => Ok(()),
        false => Err("the client's name is one word, such as probe.example.com".into()),
    }
}

fn settings(spec: &Tls) -> Settings<'_> {
    Settings {
        ca: spec.ca.as_deref(),
        cert: spec.cert.as_deref(),
        key: spec.key.as_deref(),
        server_name: spec.server_name.as_deref(),
        insecure: spec.insecure,
        key_type: spec.key_type,
        version: spec.version,
        revocation: spec.revocation,
        valid_for: spec.expect.valid_for,
        ..Settings::default()
    }
}
