//! Reads the certificates out of binary containers: DER, PKCS#7, PKCS#12, JKS and JCEKS. No I/O.
//!
//! Private keys are skipped, and are never decrypted or kept.

mod ber;
mod java;
mod pbe;
mod pkcs12;

use base64::prelude::{BASE64_STANDARD, Engine};
use rustls::pki_types::CertificateDer;

use self::ber::Node;
pub(crate) use self::pbe::Work;
use super::certificate::{Certificate, outlived_authorities};

const MAX_CERTIFICATES: usize = 1_000;
const SIGNED_DATA: &str = "1.2.840.113549.1.7.2";
/// The empty password and Java's default are always tried.
const USUAL_PASSWORDS: [&str; 2] = ["", "changeit"];

/// A certificate and the chain that was stored with it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub(crate) alias: Option<String>,
    pub(crate) ders: Vec<CertificateDer<'static>>,
}

/// Each message completes a sentence that begins with the container.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(crate) enum Fault {
    #[error("is damaged or cut short")]
    Damaged,
    #[error("cannot be opened with any password that canaryd has")]
    Locked,
    #[error("cannot be read in full, since {0}")]
    Unsupported(String),
}

pub(crate) struct Keystore(Contents);

enum Contents {
    /// The entries that were read, and the fault that stopped the reading.
    Plain(Vec<Entry>, Option<Fault>),
    Pkcs12(pkcs12::Pfx),
}

impl Keystore {
    /// Returns `None` if `bytes` are in no known format, unless the extension of `name` says that
    /// they should be.
    pub(crate) fn read(name: &str, bytes: &[u8]) -> Option<Keystore> {
        let ending = name.rsplit_once('.').map(|(_, it)| it.to_ascii_lowercase());
        let contents = by_content(bytes).or_else(|| by_content(&armoured_pkcs7(bytes)?));
        let fault = |fault| Some(Contents::Plain(Vec::new(), Some(fault)));
        let contents = contents.or_else(|| match ending.as_deref()? {
            // Some programs take their keystore in base64.
            "jks" | "jceks" | "p12" | "pfx" | "p7b" => (decoded(bytes).as_deref())
                .and_then(by_content)
                .or_else(|| fault(Fault::Damaged)),
            "bks" | "bcfks" => fault(Fault::Unsupported("it is in Bouncy Castle's format".into())),
            _ => None,
        });
        contents.map(Keystore)
    }

    /// Whether opening it needs a password, which makes it slow.
    pub(crate) fn is_encrypted(&self) -> bool {
        matches!(&self.0, Contents::Pkcs12(pfx) if pfx.is_encrypted())
    }

    /// Returns the entries that could be read, and the fault that kept the others from being read.
    pub(crate) fn open(&self, passwords: &[&str], work: &mut Work) -> (Vec<Entry>, Option<Fault>) {
        let (entries, fault) = match &self.0 {
            Contents::Plain(entries, fault) => (entries.clone(), fault.clone()),
            Contents::Pkcs12(pfx) => pfx.open(&[passwords, &USUAL_PASSWORDS].concat(), work),
        };
        (without_outlived(entries), fault)
    }
}

/// Drops old or cross-signed copies of a CA. A client uses the copy that lasts longest, so the
/// others do no harm.
fn without_outlived(entries: Vec<Entry>) -> Vec<Entry> {
    let firsts = entries.iter().filter_map(|entry| entry.ders.first());
    let firsts = Vec::from_iter(firsts.flat_map(Certificate::parse));
    let outlived = outlived_authorities(&firsts);
    let is_kept = |entry: &&Entry| {
        entry
            .ders
            .first()
            .is_none_or(|it| !outlived.contains(&**it))
    };
    entries.iter().filter(is_kept).cloned().collect()
}

fn by_content(bytes: &[u8]) -> Option<Contents> {
    if let Some((entries, fault)) = java::read(bytes) {
        return Some(Contents::Plain(entries, fault));
    }
    let root = Node::sequence(bytes)?;
    let ders = match root.child(0)?.oid().as_deref() {
        Some(SIGNED_DATA) => signed_data(root),
        _ if pkcs12::is_pfx(root) => {
            let read = pkcs12::Pfx::read(root).map(Contents::Pkcs12);
            return Some(read.unwrap_or_else(|fault| Contents::Plain(Vec::new(), Some(fault))));
        }
        _ => {
            let (mut ders, mut rest) = (Vec::new(), bytes);
            while let Some(node) = Node::sequence(rest).filter(|_| ders.len() <= MAX_CERTIFICATES) {
                ders.push(CertificateDer::from(node.whole.to_vec()));
                rest = rest.get(node.whole.len()..)?;
            }
            Certificate::parse(ders.first()?).ok()?;
            check_count(ders.len()).map(|()| ders)
        }
    };
    Some(match ders {
        Ok(ders) if ders.is_empty() => Contents::Plain(Vec::new(), None),
        Ok(ders) => Contents::Plain(vec![Entry { alias: None, ders }], None),
        Err(fault) => Contents::Plain(Vec::new(), Some(fault)),
    })
}

/// RFC 5652: the certificates are the member of SignedData that is tagged `[0]`.
fn signed_data(root: Node<'_>) -> Result<Vec<CertificateDer<'static>>, Fault> {
    let signed = root.descend(&[1, 0]).ok_or(Fault::Damaged)?;
    let set = signed.children().find(|member| member.is_tagged(0));
    let certificates = set.iter().flat_map(|set| set.children());
    let ders = certificates
        .take(MAX_CERTIFICATES + 1)
        .map(|it| it.whole.to_vec().into());
    let ders = Vec::from_iter(ders);
    check_count(ders.len()).map(|()| ders)
}

fn armoured_pkcs7(text: &[u8]) -> Option<Vec<u8>> {
    let markers = ["-----BEGIN PKCS7-----", "-----BEGIN CMS-----"];
    let rest =
        (markers.iter()).find_map(|it| text.trim_ascii_start().strip_prefix(it.as_bytes()))?;
    decoded(rest.split(|byte| *byte == b'-').next()?)
}

fn decoded(base64: &[u8]) -> Option<Vec<u8>> {
    let mut encoded = base64.to_vec();
    encoded.retain(|byte| !byte.is_ascii_whitespace());
    BASE64_STANDARD.decode(encoded).ok()
}

fn check_count(certificates: usize) -> Result<(), Fault> {
    match certificates > MAX_CERTIFICATES {
        true => Err(Fault::Unsupported(
            "it is over the limit of 1,000 certificates".into(),
        )),
        false => Ok(()),
    }
}
