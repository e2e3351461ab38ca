//! The `certificate` check: a stored bundle, judged with no connection.

use super::{Literal, unusable};
use crate::context::Context;
use crate::net::certificate::{Bundle, read_pem};
use crate::net::trust::Purpose;
use crate::results::{Failure, Findings, Reason};
use crate::spec;
use crate::value::Value;

pub(super) fn run(
    spec: &spec::Certificate,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let ders = read_pem(pem_of(&spec.of)?.as_bytes()).map_err(unreadable)?;
    let bundle = Bundle::stored(&ders).map_err(unreadable)?;
    // Without `ca` trust is not judged, but a path to a known root still tells best when it ends.
    let roots = context.net.roots(spec.ca.as_deref(), &mut found.phases)?;
    let path = roots.verify(&bundle, Purpose::Any);
    let summary = bundle.summary(path.clone().unwrap_or_else(|_| bundle.own_end()));
    summary.report(found);
    if spec.of["keyMatches"].as_bool() == Some(false) {
        let why = spec.of["keyError"].as_str();
        let why = why.unwrap_or("the private key does not match the certificate");
        return Err(Failure::new(Reason::Certificate, why));
    }
    summary.expect_valid_for(spec::Duration::default())?;
    if spec.ca.is_some() {
        path?;
    }
    for host in &spec.expect.hosts {
        bundle.leaf.expect_name(host.trim())?;
    }
    summary.expect_valid_for(spec.expect.valid_for.unwrap_or_default())
}

pub(super) fn validate(fields: &mut Literal<'_>) {
    fields.parse("of", |pem| {
        let read = read_pem(pem.as_bytes()).and_then(|ders| Bundle::stored(&ders).map(drop));
        read.map_err(|why| unreadable(why).message)
    });
    fields.roots();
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
