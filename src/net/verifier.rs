//! Verifies the server of one handshake, and records what it sent. rustls keeps nothing of a
//! handshake that failed.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::sign::CertifiedKey;
use rustls::{DigitallySignedStruct, SignatureScheme};

use super::certificate::{Bundle, Certificate};
use super::trust::algorithms;
use super::trust::{ExaminedChain, Roots};
use crate::results::{Failure, Reason};
use crate::spec::{self, KeyType};

pub(super) struct RecordingVerifier {
    pub(super) roots: Arc<Roots>,
    pub(super) insecure: bool,
    pub(super) key_type: Option<KeyType>,
    pub(super) identity: Option<Arc<CertifiedKey>>,
    pub(super) checks_revocation: bool,
    pub(super) is_traced: bool,
    pub(super) recorded: Mutex<Recorded>,
}

#[derive(Default)]
pub(super) struct Recorded {
    pub(super) chain: Option<Arc<ExaminedChain>>,
    pub(super) refusal: Option<Failure>,
    pub(super) asked_for_certificate: bool,
    /// For revocation: the chain in DER, and the stapled OCSP answer.
    pub(super) signed_chain: Vec<Vec<u8>>,
    pub(super) staple: Vec<u8>,
    /// For the trace: each certificate that the server sent.
    pub(super) described: Vec<String>,
}

impl RecordingVerifier {
    fn judge(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
    ) -> Result<(), Failure> {
        let chain = self.roots.examine(leaf, others)?;
        self.recorded.lock().chain = Some(chain.clone());
        if self.is_traced {
            let bundle = Bundle::served(leaf, others)?;
            let all = std::iter::once(&bundle.leaf).chain(&bundle.others);
            self.recorded.lock().described = all.map(Certificate::trace_text).collect();
        }
        if self.checks_revocation {
            self.recorded.lock().signed_chain =
                self.roots.signed_chain(&Bundle::served(leaf, others)?);
        }
        if self.insecure {
            return Ok(());
        }
        (chain.path.clone()).map_err(|refusal| chain.summary.blame(refusal))?;
        chain.summary.expect_valid_for(spec::Duration::default())?;
        if chain.key.is_valid_for(name) {
            return Ok(());
        }
        // The certificate is parsed only to say which names it has.
        Bundle::served(leaf, &[])?
            .leaf
            .expect_plain_name(&name.to_str())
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
            self.recorded.lock().refusal = Some(Failure::new(Reason::Tls, message));
            return Err(rustls::CertificateError::BadSignature.into());
        }
        match &self.recorded.lock().chain {
            // With `insecure` a signature proves nothing, and checking it would refuse X.509 v1.
            _ if self.insecure => Ok(HandshakeSignatureValid::assertion()),
            Some(chain) => chain.key.verify(message, signed, is_tls13),
            None => Err(rustls::Error::NoCertificatesPresented),
        }
    }
}

impl ServerCertVerifier for RecordingVerifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer<'_>,
        others: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        staple: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.checks_revocation {
            self.recorded.lock().staple = staple.to_vec();
        }
        let Err(refusal) = self.judge(leaf, others, name) else {
            return Ok(ServerCertVerified::assertion());
        };
        self.recorded.lock().refusal = Some(refusal);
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

impl rustls::client::ResolvesClientCert for RecordingVerifier {
    fn resolve(&self, _issuers: &[&[u8]], _: &[SignatureScheme]) -> Option<Arc<CertifiedKey>> {
        self.recorded.lock().asked_for_certificate = true;
        self.identity.clone()
    }

    fn has_certs(&self) -> bool {
        self.identity.is_some()
    }
}

impl fmt::Debug for RecordingVerifier {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("RecordingVerifier")
    }
}
