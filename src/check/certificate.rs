//! The `certificate` check: a stored bundle, judged with no connection.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::Path;

use rustls::pki_types::CertificateDer;
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use crate::action::{
    Action, Context, Family, Literal, Policy, Role, result_fields, target, unusable,
};
use crate::net::certificate::{Bundle, read_pem};
use crate::net::keystore::{Entry, Keystore, Work};
use crate::net::trust::Purpose;
use crate::results::{CERTIFICATE, Failure, Field, Findings, Reason};
use crate::spec::{Duration, Size};
use crate::tenancy::require_trust;
use crate::value::Value;

/// Judges a stored certificate, with no connection.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Certificate {
    /// A certificate from a `secret` lookup, or PEM text.
    of: Option<Value>,
    /// In place of `of`, a file: PEM, DER, PKCS#7, PKCS#12, JKS or JCEKS. Each of its entries is judged.
    file: Option<String>,
    /// Passwords to try on a PKCS#12 file.
    #[serde(default)]
    password: Vec<String>,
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
    const ROLES: &[(&str, Role)] = &[
        ("of", Role::Local),
        ("ca", Role::Local),
        ("password", Role::Local),
    ];

    fn validate(fields: &mut Literal<'_>) {
        fields.parse("of", |pem| {
            let read = read_pem(pem.as_bytes()).and_then(|ders| Bundle::stored(&ders).map(drop));
            read.map_err(|why| unreadable(why).message)
        });
        fields.at_most_one(&["of", "file"]);
        if ["of", "file"]
            .iter()
            .all(|it| fields.value.get(it).is_none())
        {
            fields.refuse_whole("missing field \"of\" or \"file\"");
        }
        fields.roots();
    }

    fn target(shown: &Value, _: &str) -> Option<String> {
        target::of_object(&shown["of"]).or_else(|| target::text(&shown["file"]))
    }

    fn policy(&self) -> Policy {
        Policy::default()
    }

    async fn run(&self, context: &Context<'_>, found: &mut Findings) -> Result<(), Failure> {
        let of = self.of.as_ref().unwrap_or(&Value::Null);
        let Some(file) = &self.file else {
            let ders = read_pem(pem_of(of)?.as_bytes()).map_err(unreadable)?;
            return self.judge(&ders, of, context, found);
        };
        require_trust(context.objects, "read canaryd's files")?;
        let (path, passwords) = (context.folder.join(file), self.password.clone());
        let entries = spawn_blocking(move || read_file(&path, &passwords)).await;
        let mut verdict = Ok(());
        for Entry { alias, ders } in entries.map_err(|error| unreadable(error.to_string()))?? {
            let own = self.judge(&ders, of, context, found);
            verdict = verdict.and(own.map_err(|failure| match alias {
                Some(alias) => failure.within(&format!("the entry {alias:?}")),
                None => failure,
            }));
        }
        verdict
    }
}

impl Certificate {
    fn judge(
        &self,
        ders: &[CertificateDer<'_>],
        item: &Value,
        context: &Context<'_>,
        found: &mut Findings,
    ) -> Result<(), Failure> {
        let bundle = Bundle::stored(ders).map_err(unreadable)?;
        // Without `ca`, trust is not checked. A path to a known root still gives the best expiry
        // date.
        let roots = context.net.roots(self.ca.as_deref(), &mut found.phases)?;
        let path = roots.verify(&bundle, Purpose::Any);
        let summary = bundle.summary(path.clone().unwrap_or_else(|_| bundle.own_end()));
        summary.report(found);
        if item["keyMatches"].as_bool() == Some(false) {
            let why = item["keyError"].as_str();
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

fn read_file(path: &Path, passwords: &[String]) -> Result<Vec<Entry>, Failure> {
    const MAX_FILE_SIZE: Size = Size(8 << 20);
    let mut bytes = Vec::new();
    // Opening a pipe could block this thread for ever.
    let read = std::fs::metadata(path).and_then(|found| match found.is_file() {
        true => (File::open(path)?.take(MAX_FILE_SIZE.0 as u64 + 1)).read_to_end(&mut bytes),
        false => Err(std::io::Error::other("it is not a regular file")),
    });
    let length = read.map_err(|error| match error.kind() {
        ErrorKind::NotFound => Failure::new(Reason::Missing, "there is no such file"),
        _ => Failure::new(
            Reason::Unavailable,
            format!("cannot read the file: {error}"),
        ),
    })?;
    if length > MAX_FILE_SIZE.0 {
        return Err(Failure::new(
            Reason::Limit,
            format!("the file is over the limit of {MAX_FILE_SIZE}"),
        ));
    }
    let keystore = match (
        read_pem(&bytes),
        Keystore::read(&path.to_string_lossy(), &bytes),
    ) {
        (Ok(ders), _) => return Ok(vec![Entry { alias: None, ders }]),
        (Err(why), None) => return Err(unreadable(why)),
        (Err(_), Some(keystore)) => keystore,
    };
    let passwords = Vec::from_iter(passwords.iter().map(String::as_str));
    match keystore.open(&passwords, &mut Work::default()) {
        (_, Some(fault)) => Err(unreadable(format!("the file {fault}"))),
        (entries, None) if entries.is_empty() => Err(unreadable("the file holds none".into())),
        (entries, None) => Ok(entries),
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
