//! The least that a client can do for a check: blocking sockets, one fixed request, and no parsing.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::Arc;

use rustls::client::Resumption;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::{self, cipher_suite, kx_group};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, ClientConnection, DigitallySignedStruct, SignatureScheme, StreamOwned};
use url::Url;

pub struct BareClient {
    port: u16,
    request: String,
    tls: Option<Arc<ClientConfig>>,
}

trait Stream: Read + Write {}

impl<T: Read + Write> Stream for T {}

impl BareClient {
    /// `url` is on 127.0.0.1.
    pub fn new(url: &str) -> BareClient {
        let url = Url::parse(url).unwrap();
        let path = url.path();
        BareClient {
            port: url.port().unwrap(),
            request: format!("GET {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n"),
            tls: (url.scheme() == "https").then(tls_config),
        }
    }

    /// Makes `count` checks together. Each stage is done for all of them before the next, so the
    /// thread seldom has to wait.
    pub fn check(&self, count: usize) {
        let mut streams: Vec<_> = (0..count).map(|_| self.connect()).collect();
        for stream in &mut streams {
            stream.write_all(self.request.as_bytes()).unwrap();
        }
        let mut answer = Vec::with_capacity(1024);
        for mut stream in streams {
            answer.clear();
            stream.read_to_end(&mut answer).unwrap();
            assert!(answer.starts_with(b"HTTP/1.1 200"));
        }
    }

    fn connect(&self) -> Box<dyn Stream> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port)).unwrap();
        let Some(config) = &self.tls else {
            return Box::new(socket);
        };
        socket.set_nodelay(true).unwrap();
        let name = ServerName::try_from("127.0.0.1").unwrap();
        let mut session = ClientConnection::new(config.clone(), name).unwrap();
        session.write_tls(&mut socket).unwrap();
        Box::new(StreamOwned::new(session, socket))
    }
}

fn tls_config() -> Arc<ClientConfig> {
    let provider = CryptoProvider {
        kx_groups: vec![kx_group::X25519],
        cipher_suites: vec![cipher_suite::TLS13_AES_128_GCM_SHA256],
        ..aws_lc_rs::default_provider()
    };
    let verifier = HandshakeOnly(provider.signature_verification_algorithms);
    let mut config = ClientConfig::builder_with_provider(Arc::new(provider))
        .with_protocol_versions(&[&rustls::version::TLS13])
        .unwrap()
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    config.resumption = Resumption::disabled();
    Arc::new(config)
}

/// Verifies the handshake's signature, which no client can remember, and not the chain, which one can.
#[derive(Debug)]
struct HandshakeOnly(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for HandshakeOnly {
    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        rustls::crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
