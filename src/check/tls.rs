//! The `tls` check: a handshake, and the certificate that it shows.

use std::time::{Duration, Instant};

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Literal, unusable};
use crate::context::Context;
use crate::net::tls::{Secured, Settings};
use crate::net::{self, Address, Dial, start_tls};
use crate::results::{Failure, Findings, Phase, Reason};
use crate::spec::{self, TlsVersion};

pub(super) async fn run(
    spec: &spec::Tls,
    context: &Context<'_>,
    found: &mut Findings,
) -> Result<(), Failure> {
    let dial = dial(spec)?;
    let host = dial.to.host.clone();
    let dial = dial.pinned(context.pinned);
    let (mut stream, address) = context.net.connect(&dial, &mut found.phases).await?;
    found.set("address", address.to_string());
    if let Some(protocol) = spec.start_tls {
        found.phases.enter(Phase::Wait);
        start_tls::negotiate(protocol, &mut stream).await?;
    }
    let (settings, started) = (settings(spec), Instant::now());
    let secured = (context.net).secure(Box::new(stream), &host, &settings, found);
    let mut secured = secured.await?;
    found.set("version", secured.version.name());
    found.set("cipher", secured.cipher.replace("TLS13_", "TLS_"));
    close(&mut secured, started.elapsed()).await?;
    if let Some(least) = spec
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

pub(super) fn dial(spec: &spec::Tls) -> Result<Dial, Failure> {
    let port = spec.start_tls.map_or(443, start_tls::usual_port);
    Ok(Dial {
        to: Address::parse(&spec.address, Some(port)).map_err(unusable)?,
        family: spec.ip_family,
    })
}

pub(super) fn validate(fields: &mut Literal<'_>) {
    fields.parse("address", |address| Address::parse(address, Some(443)));
    fields.tls_options();
}

fn settings(spec: &spec::Tls) -> Settings<'_> {
    Settings {
        ca: spec.ca.as_deref(),
        cert: spec.cert.as_deref(),
        key: spec.key.as_deref(),
        server_name: spec.server_name.as_deref(),
        insecure: spec.insecure,
        valid_for: spec.expect.valid_for,
        ..Settings::default()
    }
}

/// In TLS 1.3 a server turns down a client's certificate, or the lack of one, only after the
/// handshake looks done. Saying goodbye draws out either its own goodbye or that refusal.
async fn close(secured: &mut Secured, handshake_took: Duration) -> Result<(), Failure> {
    secured.stream.shutdown().await.ok();
    if !secured.asked_for_certificate || secured.version < TlsVersion::Tls13 {
        return Ok(());
    }
    let patience = handshake_took + Duration::from_secs(1);
    match tokio::time::timeout(patience, secured.stream.read_u8()).await {
        Ok(Err(error)) => match net::broken(&error) {
            refusal if refusal.reason == Reason::Tls => Err(refusal),
            _ => Ok(()),
        },
        _ => Ok(()),
    }
}
