//! Decrypts with a password: by PBES2 (RFC 8018), and by the older schemes of PKCS#12.

use std::num::NonZeroU32;

use aws_lc_rs::cipher::{self, DecryptionContext, PaddedBlockDecryptingKey, UnboundCipherKey};
use aws_lc_rs::{digest, pbkdf2};
use cbc::cipher::block_padding::Pkcs7;
use cbc::cipher::{BlockCipherDecrypt, BlockModeDecrypt, InnerIvInit, KeyInit};

use super::Fault;
use super::ber::Node;

const PBES2: &str = "1.2.840.113549.1.5.13";
const PBKDF2: &str = "1.2.840.113549.1.5.12";
const MAX_SALT_BYTES: usize = 1_024;

/// How many more rounds of hashing may be spent. A container chooses its own count, and whoever
/// wrote it may be untrusted.
pub(crate) struct Work(u64);

impl Default for Work {
    fn default() -> Work {
        Work(3_000_000)
    }
}

pub(super) struct Scheme {
    cipher: Cipher,
    key_length: usize,
    salt: Vec<u8>,
    iterations: NonZeroU32,
    /// PBKDF2's hash and the cipher's IV. `None` means PKCS#12's own derivation, which derives the
    /// IV too.
    pbkdf2: Option<(pbkdf2::Algorithm, Vec<u8>)>,
}

#[derive(Clone, Copy)]
enum Cipher {
    Aes(&'static cipher::Algorithm),
    TripleDes,
    Rc2,
}

impl Scheme {
    pub(super) fn read(algorithm: Node<'_>) -> Result<Scheme, Fault> {
        let (name, mut parameters) = algorithm_identifier(Some(algorithm))?;
        let (mut cipher_name, mut pbkdf2) = (name, None);
        if cipher_name == PBES2 {
            let (derivation, of_derivation) = algorithm_identifier(parameters.child(0))?;
            let (cipher, iv) = algorithm_identifier(parameters.child(1))?;
            if derivation != PBKDF2 {
                return Err(unsupported(&derivation));
            }
            (cipher_name, parameters) = (cipher, of_derivation);
            pbkdf2 = Some((hash_of(parameters)?, iv.bytes()));
        }
        let (cipher, key_length) = match &*cipher_name {
            "2.16.840.1.101.3.4.1.2" => (Cipher::Aes(&cipher::AES_128), 16),
            "2.16.840.1.101.3.4.1.22" => (Cipher::Aes(&cipher::AES_192), 24),
            "2.16.840.1.101.3.4.1.42" => (Cipher::Aes(&cipher::AES_256), 32),
            "1.2.840.113549.3.7" | "1.2.840.113549.1.12.1.3" => (Cipher::TripleDes, 24),
            "1.2.840.113549.1.12.1.5" => (Cipher::Rc2, 16),
            "1.2.840.113549.1.12.1.6" => (Cipher::Rc2, 5),
            other => return Err(unsupported(other)),
        };
        let salt = parameters.child(0).map(Node::bytes);
        let iterations = parameters.child(1).and_then(Node::number);
        Ok(Scheme {
            cipher,
            key_length,
            salt: (salt.filter(|it| it.len() <= MAX_SALT_BYTES)).ok_or(Fault::Damaged)?,
            iterations: iterations.and_then(NonZeroU32::new).ok_or(Fault::Damaged)?,
            pbkdf2,
        })
    }

    /// Returns the encodings of a password to try. Tools disagree on how to encode the empty one.
    pub(super) fn encodings(&self, password: &str) -> Vec<Vec<u8>> {
        let terminated = password
            .encode_utf16()
            .chain([0])
            .flat_map(u16::to_be_bytes);
        match (&self.pbkdf2, password) {
            (Some(_), "") => vec![Vec::new(), vec![0]],
            (Some(_), _) => vec![password.into()],
            (None, "") => vec![terminated.collect(), Vec::new()],
            (None, _) => vec![terminated.collect()],
        }
    }

    /// Returns `None` if the padding shows that the password is wrong.
    pub(super) fn decrypt(
        &self,
        password: &[u8],
        text: &[u8],
        work: &mut Work,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let cost = u64::from(self.iterations.get()) + text.len() as u64 / 4;
        let too_much = || Fault::Unsupported("trying its passwords takes too much work".into());
        work.0 = work.0.checked_sub(cost).ok_or_else(too_much)?;
        let mut key = vec![0; self.key_length];
        let iv = match &self.pbkdf2 {
            Some((hash, iv)) => {
                pbkdf2::derive(*hash, self.iterations, &self.salt, password, &mut key);
                iv.clone()
            }
            None => {
                key = self.derive(password, KEY_MATERIAL, self.key_length);
                self.derive(password, IV_MATERIAL, 8)
            }
        };
        Ok(match self.cipher {
            Cipher::Aes(algorithm) => aes(algorithm, &key, &iv, text),
            Cipher::TripleDes => {
                (des::TdesEde3::new_from_slice(&key).ok()).and_then(|it| cbc(it, &iv, text))
            }
            Cipher::Rc2 => cbc(
                rc2::Rc2::new_with_eff_key_len(&key, key.len() * 8),
                &iv,
                text,
            ),
        })
    }

    /// Derives key material with SHA-1 (RFC 7292, appendix B.2).
    fn derive(&self, password: &[u8], purpose: u8, length: usize) -> Vec<u8> {
        const BLOCK: usize = 64;
        let sha1 = |bytes: &[u8]| digest::digest(&digest::SHA1_FOR_LEGACY_USE_ONLY, bytes);
        let padded = |bytes: &[u8]| {
            let repeated = bytes.iter().copied().cycle();
            Vec::from_iter(repeated.take(bytes.len().next_multiple_of(BLOCK)))
        };
        let mut input = [vec![purpose; BLOCK], padded(&self.salt), padded(password)].concat();
        let mut output = Vec::new();
        while output.len() < length {
            let hash = (1..self.iterations.get()).fold(sha1(&input), |hash, _| sha1(hash.as_ref()));
            output.extend_from_slice(hash.as_ref());
            let addend = padded(hash.as_ref());
            for block in input.chunks_mut(BLOCK).skip(1) {
                let mut carry = 1;
                for (byte, added) in block.iter_mut().zip(&addend).rev() {
                    let sum = u16::from(*byte) + u16::from(*added) + carry;
                    (*byte, carry) = (sum as u8, sum >> 8);
                }
            }
        }
        output.truncate(length);
        output
    }
}

const KEY_MATERIAL: u8 = 1;
const IV_MATERIAL: u8 = 2;

/// Splits an AlgorithmIdentifier into its OID and its parameters.
fn algorithm_identifier(algorithm: Option<Node<'_>>) -> Result<(String, Node<'_>), Fault> {
    let both = algorithm.and_then(|it| it.child(0)?.oid().zip(it.child(1)));
    both.ok_or(Fault::Damaged)
}

fn hash_of(parameters: Node<'_>) -> Result<pbkdf2::Algorithm, Fault> {
    let named = (parameters.children().skip(2)).find_map(|it| it.child(0)?.oid());
    match named.as_deref() {
        None | Some("1.2.840.113549.2.7") => Ok(pbkdf2::PBKDF2_HMAC_SHA1),
        Some("1.2.840.113549.2.9") => Ok(pbkdf2::PBKDF2_HMAC_SHA256),
        Some("1.2.840.113549.2.10") => Ok(pbkdf2::PBKDF2_HMAC_SHA384),
        Some("1.2.840.113549.2.11") => Ok(pbkdf2::PBKDF2_HMAC_SHA512),
        Some(other) => Err(unsupported(other)),
    }
}

fn unsupported(algorithm: &str) -> Fault {
    Fault::Unsupported(format!("it uses the algorithm {algorithm}"))
}

fn aes(
    algorithm: &'static cipher::Algorithm,
    key: &[u8],
    iv: &[u8],
    text: &[u8],
) -> Option<Vec<u8>> {
    let key =
        PaddedBlockDecryptingKey::cbc_pkcs7(UnboundCipherKey::new(algorithm, key).ok()?).ok()?;
    let context = DecryptionContext::Iv128(iv.try_into().ok()?);
    let mut text = Some(text.to_vec()).filter(|it| !it.is_empty())?;
    Some(key.decrypt(&mut text, context).ok()?.to_vec())
}

fn cbc<C: BlockCipherDecrypt>(cipher: C, iv: &[u8], text: &[u8]) -> Option<Vec<u8>> {
    let decryptor = cbc::Decryptor::inner_iv_slice_init(cipher, iv).ok()?;
    decryptor.decrypt_padded_vec::<Pkcs7>(text).ok()
}
