//! The hosts that a certificate is valid for.

use std::net::IpAddr;

use rustls::pki_types::ServerName;
use webpki::EndEntityCert;
use x509_parser::prelude::GeneralName;

use super::mask;
use crate::net::Host;
use crate::net::certificate::Certificate;
use crate::results::{Failure, Reason, text};

impl Certificate<'_> {
    /// Fails unless it is valid for `host`. A wildcard is covered only by the same wildcard.
    pub(crate) fn expect_name(&self, host: &str) -> Result<(), Failure> {
        let plain = match Host::parse(host) {
            Ok(Host::Name(name)) => name.trim_end_matches('.').to_owned(),
            other => {
                (other.ok().and_then(|host| host.ip())).map_or(host.into(), |ip| ip.to_string())
            }
        };
        self.expect_plain_name(&plain)
    }

    /// Like `expect_name`, for a host that is already normalized.
    pub(in crate::net) fn expect_plain_name(&self, host: &str) -> Result<(), Failure> {
        let masked = mask::leaf(self);
        let is_covered = match (ServerName::try_from(host), EndEntityCert::try_from(&masked)) {
            (Ok(name), Ok(leaf)) => leaf.verify_is_valid_for_subject_name(&name).is_ok(),
            _ => self.dns_names().any(|name| name.eq_ignore_ascii_case(host)),
        };
        if is_covered {
            return Ok(());
        }
        let names: Vec<String> = self.names().filter_map(name_text).collect();
        let (why, quote) = match &names[..names.len().min(5)] {
            [] => (
                "it has no subject alternative name, and the CN does not count".to_owned(),
                format!("; the name is {host}"),
            ),
            first => (
                format!("it is for {}", text::listed(first, names.len())),
                format!(", not for {host}"),
            ),
        };
        let message = format!("the certificate is not valid for the name: {why}");
        Err(Failure::new(Reason::Certificate, message).quoting(quote))
    }
}

fn name_text(name: &GeneralName<'_>) -> Option<String> {
    match name {
        GeneralName::DNSName(name) => Some(name.escape_debug().to_string()),
        GeneralName::IPAddress(bytes) => <[u8; 4]>::try_from(*bytes)
            .map(IpAddr::from)
            .or_else(|_| <[u8; 16]>::try_from(*bytes).map(IpAddr::from))
            .map(|ip| ip.to_string())
            .ok(),
        _ => None,
    }
}
