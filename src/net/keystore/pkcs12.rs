//! PKCS#12 (RFC 7292). Its MAC is not checked: a wrong password shows when nothing decrypts.

use rustls::pki_types::CertificateDer;

use super::ber::Node;
use super::pbe::{Scheme, Work};
use super::{Entry, Fault, check_count};
use crate::net::certificate::split_into_chains;

const DATA: &str = "1.2.840.113549.1.7.1";
const ENCRYPTED_DATA: &str = "1.2.840.113549.1.7.6";
const CERTIFICATE_BAG: &str = "1.2.840.113549.1.12.10.1.3";
const FRIENDLY_NAME: &str = "1.2.840.113549.1.9.20";

#[derive(Default)]
pub(super) struct Pfx {
    plain: Vec<Bag>,
    encrypted: Vec<(Scheme, Vec<u8>)>,
}

/// A certificate, and its friendly name.
type Bag = (CertificateDer<'static>, Option<String>);

pub(super) fn is_pfx(root: Node<'_>) -> bool {
    root.child(0).and_then(Node::number) == Some(3) && root.child(1).is_some_and(|it| is(it, DATA))
}

impl Pfx {
    pub(super) fn read(root: Node<'_>) -> Result<Pfx, Fault> {
        let safe = root.descend(&[1, 1, 0]).ok_or(Fault::Damaged)?.bytes();
        let mut pfx = Pfx::default();
        for part in Node::sequence(&safe).ok_or(Fault::Damaged)?.children() {
            let content = part.descend(&[1, 0]).ok_or(Fault::Damaged)?;
            if is(part, DATA) {
                pfx.plain
                    .extend(bags(&content.bytes()).ok_or(Fault::Damaged)?);
            } else if is(part, ENCRYPTED_DATA) {
                let [algorithm, text] = [1, 2].map(|index| content.descend(&[1, index]));
                let (algorithm, text) = algorithm.zip(text).ok_or(Fault::Damaged)?;
                pfx.encrypted.push((Scheme::read(algorithm)?, text.bytes()));
            } else {
                return Err(Fault::Unsupported("it is encrypted to a public key".into()));
            }
            check_count(pfx.plain.len() + pfx.encrypted.len())?;
        }
        Ok(pfx)
    }

    pub(super) fn is_encrypted(&self) -> bool {
        !self.encrypted.is_empty()
    }

    pub(super) fn open(&self, passwords: &[&str], work: &mut Work) -> (Vec<Entry>, Option<Fault>) {
        let mut all = self.plain.clone();
        let fault = (self.encrypted.iter()).try_for_each(|(scheme, text)| {
            let found = decrypt(scheme, text, passwords, work)?;
            check_count(all.len() + found.len()).map(|()| all.extend(found))
        });
        let (ders, names): (Vec<_>, Vec<_>) = all.into_iter().unzip();
        let chains = match split_into_chains(&ders) {
            Ok(chains) => chains,
            Err(_) => return (Vec::new(), Some(Fault::Damaged)),
        };
        let is_alone = chains.len() == 1;
        let entry = |(first, subject, ders): (usize, String, _)| Entry {
            alias: names[first].clone().or((!is_alone).then_some(subject)),
            ders,
        };
        (chains.into_iter().map(entry).collect(), fault.err())
    }
}

fn decrypt(
    scheme: &Scheme,
    text: &[u8],
    passwords: &[&str],
    work: &mut Work,
) -> Result<Vec<Bag>, Fault> {
    for password in passwords.iter().flat_map(|it| scheme.encodings(it)) {
        if let Some(found) = scheme
            .decrypt(&password, text, work)?
            .and_then(|it| bags(&it))
        {
            return Ok(found);
        }
    }
    Err(Fault::Locked)
}

/// Returns the certificates, or `None` unless all of `contents` is one SafeContents.
fn bags(contents: &[u8]) -> Option<Vec<Bag>> {
    let all = Node::sequence(contents).filter(|it| it.whole.len() == contents.len())?;
    let certificate = |bag: Node<'_>| {
        let mut attributes = bag.child(2).into_iter().flat_map(Node::children);
        let name = attributes.find(|attribute| is(*attribute, FRIENDLY_NAME));
        let name = name.and_then(|name| name.descend(&[1, 0])).map(Node::bytes);
        let name = name.map(|name| encoding_rs::UTF_16BE.decode(&name).0.into_owned());
        Some((bag.descend(&[1, 0, 1, 0])?.bytes().into(), name))
    };
    let certificates = all.children().filter(|bag| is(*bag, CERTIFICATE_BAG));
    certificates.map(certificate).collect()
}

/// Whether a sequence begins with this identifier.
fn is(node: Node<'_>, oid: &str) -> bool {
    node.child(0).and_then(Node::oid).as_deref() == Some(oid)
}
