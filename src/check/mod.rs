//! One file a check. Each takes its rendered spec, writes what it learns into `Findings`, and
//! returns its verdict. Timeouts, retries, `assert` and redaction are the engine's.

mod certificate;
mod grpc;
mod health;
mod http;
mod icmp;
mod tcp;
mod tls;
mod validate;

use std::net::IpAddr;

pub(crate) use validate::{Literal, validate};

use crate::context::Context;
use crate::results::{Failure, Findings, Reason};
use crate::spec::{Addresses, Check};

pub(crate) async fn run(
    check: &Check,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    match check {
        Check::Http(spec) => http::run(spec, context, found).await,
        Check::Tls(spec) => Box::pin(tls::run(spec, context, found)).await,
        Check::Certificate(spec) => certificate::run(spec, context, found),
        Check::Grpc(spec) => Box::pin(grpc::run(spec, context, found)).await,
        Check::Icmp(spec) => Box::pin(icmp::run(spec, context, found)).await,
        Check::Health(spec) => Box::pin(health::run(spec, context, found)).await,
        Check::Tcp(spec) => Box::pin(tcp::run(spec, context, found)).await,
    }
}

/// The addresses that each get a result of their own. None unless the check has `addresses: all`.
pub(crate) async fn addresses(
    check: &Check,
    context: &Context<'_>,
) -> Option<Result<Vec<IpAddr>, Failure>> {
    let dial = match check {
        Check::Http(spec) if spec.addresses == Addresses::All => http::dial(spec),
        Check::Tls(spec) if spec.addresses == Addresses::All => tls::dial(spec),
        Check::Grpc(spec) if spec.addresses == Addresses::All => grpc::dial(spec),
        Check::Tcp(spec) if spec.addresses == Addresses::All => tcp::dial(spec),
        Check::Icmp(spec) if spec.addresses == Addresses::All => icmp::dial(spec),
        _ => return None,
    };
    let resolve = async {
        let dial = dial?;
        let ips = (context.net).resolve(&dial.to.host, dial.family, Addresses::All);
        Ok(ips.await?.to_vec())
    };
    Some(Box::pin(resolve).await)
}

/// A field's value cannot be used. Literal values were judged at load, so a template gave it.
fn unusable(why: impl Into<String>) -> Failure {
    Failure::new(Reason::Template, why)
}
