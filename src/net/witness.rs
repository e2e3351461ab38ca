//! Takes part in one handshake and remembers it: rustls keeps nothing of one that failed.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, SignatureScheme};

use super::certificate::{Bundle, Certificate, Summary};
use super::trust::algorithms::{self, ServerKey};
use super::trust::{Purpose, Roots};
use crate::results::{Failure, Reason};
use crate::spec::{self, KeyType};

pub(super) struct Witness {
    pub(super) roots: Arc<Roots>,
    pub(super) insecure: bool,
    pub(super) key_type: Option<KeyType>,
    pub(super) identity: Option<Arc<CertifiedKey>>,
    pub(super) checks_revocation: bool,
    pub(super) is_traced: bool,
    pub(super) seen: Mutex<Seen>,
}

#[derive(Default)]
pub(super) struct Seen {
    pub(super) summary: Option<Summary>,
    pub(super) key: Option<ServerKey>,
    pub(super) refusal: Option<Failure>,
    pub(super) asked_for_certificate: bool,
    /// For revocation: the chain in DER, and the stapled OCSP answer.
    pub(super) chain: Vec<Vec<u8>>,
    pub(super) staple: Vec<u8>,
    /// For the trace: each certificate that the server sent.
    pub(super) described: Vec<String>,
}

impl Witness {
    fn judge(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
    ) -> Result<(), Failure> {
        let bundle = Bundle::served(leaf, others).map_err(|why| {
            let message = format!("the server's certificate cannot be read: {why}");
            Failure::new(Reason::Certificate, message)
        })?;
        let path = self.roots.verify(&bundle, Purpose::Server);
        let summary = bundle.summary(path.clone().unwrap_or_else(|_| bundle.own_end()));
        let dates = summary.expect_valid_for(spec::Duration::default());
        let path = path.map_err(|refusal| summary.blame(refusal));
        self.seen.lock().summary = Some(summary);
        self.seen.lock().key = Some(ServerKey::of(&bundle.leaf));
        if self.is_traced {
            let all = std::iter::once(&bundle.leaf).chain(&bundle.others);
            self.seen.lock().described = all.map(Certificate::in_brief).collect();
        }
        if self.checks_revocation {
            self.seen.lock().chain = self.roots.signed_chain(&bundle);
        }
        if self.insecure {
            return Ok(());
        }
        path?;
        dates?;
        bundle.leaf.expect_plain_name(&name.to_str())
    }

    fn verify_signature(
        &self,
        message: &[u8],
        signed: &DigitallySignedStruct,
        is_tls13: bool,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        // A server with one certificate may use it whatever was offered.
        if self.key_type.is_some() && algorithms::key_type_of(signed.scheme) != self.key_type {
            let message = "the server's certificate has another type of key than `keyType`";
            self.seen.lock().refusal = Some(Failure::new(Reason::Tls, message));
            return Err(rustls::CertificateError::BadSignature.into());
        }
        match &self.seen.lock().key {
            // With `insecure` a signature proves nothing, and checking it would refuse X.509 v1.
            _ if self.insecure => Ok(HandshakeSignatureValid::assertion()),
            Some(key) => key.verify(message, signed, is_tls13),
            None => Err(rustls::Error::NoCertificatesPresented),
        }
    }
}

impl ServerCertVerifier for Witness {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        staple: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.checks_revocation {
            self.seen.lock().staple = staple.to_vec();
        }
        let Err(refusal) = self.judge(leaf, others, name) else {
            return Ok(ServerCertVerified::assertion());
        };
        self.seen.lock().refusal = Some(refusal);
        Err(rustls::CertificateError::ApplicationVerificationFailure.into())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_signature(message, signed, false)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        _: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_signature(message, signed, true)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        algorithms::schemes(self.key_type)
    }
}

impl rustls::client::ResolvesClientCert for Witness {
    fn resolve(&self, _issuers: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.seen.lock().asked_for_certificate = true;
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}

impl fmt::Debug for Witness {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Witness")
    }
}
