//! Java's JKS and JCEKS. Their certificates are not encrypted, so they take no password.

use bytes::Buf;
use rustls::pki_types::CertificateDer;

use super::{Entry, Fault, check_count};

const MAGIC_NUMBERS: [u32; 2] = [0xfeed_feed, 0xcece_cece];
const PRIVATE_KEY: u32 = 1;
const TRUSTED_CERTIFICATE: u32 = 2;
const SECRET_KEY: u32 = 3;

/// Returns `None` if `bytes` are in neither format.
pub(super) fn read(mut bytes: &[u8]) -> Option<(Vec<Entry>, Option<Fault>)> {
    (bytes.try_get_u32().ok()).filter(|magic| MAGIC_NUMBERS.contains(magic))?;
    let mut entries = Vec::new();
    let fault = read_entries(Reader(bytes), &mut entries).err();
    Some((entries, fault))
}

fn read_entries(mut reader: Reader<'_>, entries: &mut Vec<Entry>) -> Result<(), Fault> {
    let (version, count) = (reader.number()?, reader.number()?);
    let mut certificates = 0;
    for left in (0..count).rev() {
        let (tag, alias) = (reader.number()?, reader.text()?);
        let _creation_time = reader.take(8)?;
        let length = match tag {
            PRIVATE_KEY => reader.bytes().and_then(|_key| reader.number())?,
            TRUSTED_CERTIFICATE => 1,
            SECRET_KEY if left == 0 => break,
            // A secret key is a serialized Java object with no length, so it cannot be skipped.
            SECRET_KEY => return Err(Fault::Unsupported("it holds a secret key".into())),
            _ => return Err(Fault::Damaged),
        };
        certificates += length.max(1) as usize;
        check_count(certificates)?;
        let ders = (0..length).map(|_| reader.certificate(version));
        let ders = ders.collect::<Result<Vec<_>, _>>()?;
        let alias = Some(alias);
        entries.extend((!ders.is_empty()).then_some(Entry { alias, ders }));
    }
    Ok(())
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.0.split_off(..length).ok_or(Fault::Damaged)
    }

    fn number(&mut self) -> Result<u32, Fault> {
        self.0.try_get_u32().map_err(|_| Fault::Damaged)
    }

    fn bytes(&mut self) -> Result<&'a [u8], Fault> {
        let length = self.number()?;
        self.take(length as usize)
    }

    fn text(&mut self) -> Result<String, Fault> {
        let length = self.0.try_get_u16().map_err(|_| Fault::Damaged)?;
        Ok(String::from_utf8_lossy(self.take(length.into())?).into())
    }

    fn certificate(&mut self, version: u32) -> Result<CertificateDer<'static>, Fault> {
        if version > 1 {
            let _type = self.text()?;
        }
        Ok(self.bytes()?.to_vec().into())
    }
}
