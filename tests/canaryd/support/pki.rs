//! Certificates made on the spot.
//!
//! ```text
//! let root = Issued::root("Root");
//! let shop = root.issue(&["shop.test", "127.0.0.1"]);
//! let expired = root.sign(Draft::leaf(&["old.test"]).days(-1));
//! ```

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use rcgen::{
    BasicConstraints, CertificateParams, DistinguishedName, DnType, IsCa, Issuer, KeyPair,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;

/// A certificate before it is signed. It is valid since a year ago.
#[derive(Clone)]
pub struct Draft {
    pub params: CertificateParams,
    key: Arc<KeyPair>,
}

impl Draft {
    /// For these names and IP addresses, for 90 days. The first is also its subject.
    pub fn leaf(names: &[&str]) -> Draft {
        let owned: Vec<String> = names.iter().map(|name| name.to_string()).collect();
        Draft::new(names[0], CertificateParams::new(owned).unwrap()).days(90)
    }

    /// A CA, for ten years.
    pub fn authority(name: &str) -> Draft {
        (Draft::new(name, CertificateParams::default()).marked_as_ca()).days(3650)
    }

    fn new(subject: &str, mut params: CertificateParams) -> Draft {
        params.distinguished_name = DistinguishedName::new();
        params.distinguished_name.push(DnType::CommonName, subject);
        let key = Arc::new(KeyPair::generate().unwrap());
        Draft { params, key }.starting_in(-365)
    }

    /// It expires this many days from now; below 0, it has.
    pub fn days(mut self, days: i64) -> Draft {
        self.params.not_after = in_days(days);
        self
    }

    pub fn starting_in(mut self, days: i64) -> Draft {
        self.params.not_before = in_days(days);
        self
    }

    pub fn marked_as_ca(mut self) -> Draft {
        self.params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        self
    }

    pub fn self_signed(self) -> Issued {
        let pem = self.params.self_signed(&*self.key).unwrap().pem();
        Issued::new(self, pem, String::new())
    }
}

fn in_days(days: i64) -> time::OffsetDateTime {
    let time = Timestamp::now() + SignedDuration::from_hours(24 * days);
    time::OffsetDateTime::from_unix_timestamp(time.as_second()).unwrap()
}

#[derive(Clone)]
pub struct Issued {
    /// This certificate alone.
    pub pem: String,
    /// With its intermediates, as a server sends it and as `tls.crt` holds it.
    pub chain: String,
    pub key: String,
    /// As a report has it.
    pub not_after: String,
    /// Sign it again, by another CA, to cross-sign it.
    pub draft: Draft,
}

impl Issued {
    pub fn root(name: &str) -> Issued {
        Draft::authority(name).self_signed()
    }

    /// A server's or client's certificate for these names, for 90 days.
    pub fn issue(&self, names: &[&str]) -> Issued {
        self.sign(Draft::leaf(names))
    }

    pub fn sign(&self, draft: Draft) -> Issued {
        let issuer = Issuer::from_params(&self.draft.params, &*self.draft.key);
        let pem = draft.params.signed_by(&*draft.key, &issuer).unwrap().pem();
        let above = if self.is_root() { "" } else { &self.chain };
        Issued::new(draft, pem, above.to_owned())
    }

    fn new(draft: Draft, pem: String, above: String) -> Issued {
        let not_after = Timestamp::from_second(draft.params.not_after.unix_timestamp());
        Issued {
            chain: pem.clone() + &above,
            pem,
            key: draft.key.serialize_pem(),
            not_after: not_after.unwrap().to_string(),
            draft,
        }
    }

    fn is_root(&self) -> bool {
        let der = self.der();
        let (_, parsed) = x509_parser::parse_x509_certificate(&der).unwrap();
        parsed.subject() == parsed.issuer()
    }

    pub fn der(&self) -> CertificateDer<'static> {
        CertificateDer::from_pem_slice(self.pem.as_bytes()).unwrap()
    }

    /// The certificate as a quoted YAML scalar, for `ca: {}` and the like.
    pub fn yaml(&self) -> String {
        format!("{:?}", self.pem)
    }

    /// `chain` and `key`, for rustls.
    pub fn certified(&self) -> Arc<CertifiedKey> {
        let chain = CertificateDer::pem_slice_iter(self.chain.as_bytes()).map(Result::unwrap);
        let key = PrivateKeyDer::from_pem_slice(self.key.as_bytes()).unwrap();
        let key = rustls::crypto::aws_lc_rs::sign::any_supported_type(&key).unwrap();
        Arc::new(CertifiedKey::new(chain.collect(), key))
    }
}
