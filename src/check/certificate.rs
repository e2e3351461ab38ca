//! The `certificate` check: a stored bundle, judged with no connection.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::certificate::{Bundle, read_pem};
use crate::net::trust::Purpose;
use crate::results::{CERTIFICATE, Failure, Field, Findings, Reason};
use crate::spec::Duration;
use crate::value::Value;

/// Judges a stored certificate, with no connection.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Certificate {
    /// A certificate from a `secret` lookup, or PEM text.
    of: Value,
    /// PEM roots that the chain must lead to. Without it, trust is not judged.
    ca: Option<String>,
    /// What the certificate must be.
    #[serde(default)]
    expect: CertificateExpect,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CertificateExpect {
    /// The chain must stay valid this much longer.
    valid_for: Option<Duration>,
    /// Names and IP addresses that it must be valid for.
    #[serde(default)]
    hosts: Vec<String>,
}

result_fields! {
    [CERTIFICATE]
}

impl Action for Certificate {
    const NAME: &str = "certificate";
    const FAMILY: Family = Family::Check;
    const DIALS: bool = false;
    const RESULT: &[&Field] = RESULT;
    const ROLES: &[(&str, Role)] = &[("of", Role::Local), ("ca", Role::Local)];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("of", |pem| {
            let read = read_pem(pem.as_bytes()).and_then(|ders| Bundle::stored(&ders).map(drop));
            read.map_err(|why| unreadable(why).message)
        });
        fields.roots();
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::of_object(&shown["of"])
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let ders = read_pem(pem_of(&self.of)?.as_bytes()).map_err(unreadable)?;
        let bundle = Bundle::stored(&ders).map_err(unreadable)?;
        // Without `ca` trust is not judged, but a path to a known root still tells best when it ends.
        let roots = context.net.roots(self.ca.as_deref(), &mut found.phases)?;
        let path = roots.verify(&bundle, Purpose::Any);
        let summary = bundle.summary(path.clone().unwrap_or_else(|_| bundle.own_end()));
        summary.report(found);
        if self.of["keyMatches"].as_bool() == Some(false) {
            let why = self.of["keyError"].as_str();
            let why = why.unwrap_or("the private key does not match the certificate");
            return Err(Failure::new(Reason::Certificate, why));
        }
        summary.expect_valid_for(Duration::default())?;
        if self.ca.is_some() {
            path.map_err(|refusal| summary.blame(refusal))?;
        }
        for host in &self.expect.hosts {
            bundle.leaf.expect_name(host.trim())?;
        }
        summary.expect_valid_for(self.expect.valid_for.unwrap_or_default())
    }
}

fn pem_of(of: &Value) -> Result<&str, Failure> {
    if let Some(why) = of["error"].as_str() {
        return Err(unreadable(why.to_owned()));
    }
    of.as_str().or(of["pem"].as_str()).ok_or_else(|| {
        let found = of.kind();
        unusable(format!(
            "`of` must be PEM text or one of a secret lookup's certificates, found {found}"
        ))
    })
}

fn unreadable(why: String) -> Failure {
    let message = format!("the certificate cannot be read: {why}");
    Failure::new(Reason::Certificate, message)
}
