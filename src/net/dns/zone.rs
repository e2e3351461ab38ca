//! Formats records as in a zone file. No I/O.
//!
//! hickory's own text differs from a zone file's for several types, and it leaves those of DNSSEC unread.

use std::net::{Ipv4Addr, Ipv6Addr};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hickory_resolver::proto::rr::{Name, RData, Record};
use hickory_resolver::proto::serialize::binary::{BinDecodable, BinDecoder, BinEncodable};
use jiff::Timestamp;

use super::name_text;
use crate::results::text::hexadecimal;
use crate::spec::RecordType;

/// One field of a record's data.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    /// An unsigned integer of this many bytes.
    Number(usize),
    Type,
    Time,
    Domain,
    /// A name in its original letter case, with its final dot.
    WholeDomain,
    /// A length-prefixed string.
    Quoted,
    Salt,
    Base32,
    // Each of the following consumes the rest of the data.
    Hex,
    Base64,
    QuotedRest,
    Joined,
    EachQuoted,
    Types,
    Parameters,
}

fn layout(type_name: &str) -> Option<&'static [Part]> {
    use Part::*;
    const U8: Part = Number(1);
    const U16: Part = Number(2);
    const U32: Part = Number(4);
    Some(match type_name {
        "NS" | "CNAME" | "PTR" | "DNAME" => &[Domain],
        "SOA" => &[Domain, Domain, U32, U32, U32, U32, U32],
        "MX" | "AFSDB" | "KX" => &[U16, Domain],
        "SRV" => &[U16, U16, U16, Domain],
        "TXT" | "SPF" => &[Joined],
        "HINFO" => &[Quoted, Quoted],
        "RP" => &[Domain, Domain],
        "NAPTR" => &[U16, U16, Quoted, Quoted, Quoted, Domain],
        "CERT" => &[U16, U16, U8, Base64],
        "DS" | "CDS" => &[U16, U8, U8, Hex],
        "DNSKEY" | "CDNSKEY" | "KEY" => &[U16, U8, U8, Base64],
        "RRSIG" => &[Type, U8, U8, U32, Time, Time, U16, Domain, Base64],
        "NSEC" => &[Domain, Types],
        "NSEC3" => &[U8, U8, U16, Salt, Base32, Types],
        "NSEC3PARAM" => &[U8, U8, U16, Salt],
        "SSHFP" => &[U8, U8, Hex],
        "TLSA" | "SMIMEA" => &[U8, U8, U8, Hex],
        "OPENPGPKEY" | "DHCID" => &[Base64],
        "CSYNC" => &[U32, U16, Types],
        "ZONEMD" => &[U32, U8, U8, Hex],
        "SVCB" | "HTTPS" => &[U16, Domain, Parameters],
        "URI" => &[U16, U16, QuotedRest],
        _ => return None,
    })
}

/// Whether letter case matters in the text of this type.
pub(crate) fn is_case_sensitive(record_type: RecordType) -> bool {
    use Part::*;
    let parts = layout(&record_type.to_string()).unwrap_or_default();
    (parts.iter()).any(|part| matches!(part, Quoted | Base64 | QuotedRest | Joined | Parameters))
}

pub(crate) fn type_of(data: &RData) -> RecordType {
    RecordType::Number(data.record_type().into())
}

/// Formats the data alone, with no final dots and no quotes around TXT.
pub(crate) fn value_text(data: &RData) -> String {
    data_text(data, |part| part)
}

/// Formats the name, TTL, class, type and data as dig prints them, separated by tabs.
pub(crate) fn line(record: &Record) -> String {
    let in_full = |part| match part {
        Part::Domain => Part::WholeDomain,
        Part::Joined => Part::EachQuoted,
        other => other,
    };
    let (kind, text) = (type_of(&record.data), data_text(&record.data, in_full));
    let (name, ttl, class) = (record.name.to_ascii(), record.ttl, record.dns_class);
    format!("{name}\t{ttl}\t{class}\t{kind}\t{text}")
}

fn data_text(data: &RData, form: fn(Part) -> Part) -> String {
    match data {
        RData::A(_) | RData::AAAA(_) | RData::CAA(_) => data.to_string(),
        _ => format_by_layout(type_of(data), &data.to_bytes().unwrap_or_default(), form),
    }
}

#[cfg(any(test, fuzzing))]
pub(crate) fn wire_text(record_type: RecordType, data: &[u8]) -> String {
    format_by_layout(record_type, data, |part| part)
}

/// Data that has no layout here, or does not fit its layout, gets the generic form of RFC 3597.
fn format_by_layout(record_type: RecordType, data: &[u8], form: fn(Part) -> Part) -> String {
    let text = layout(&record_type.to_string()).and_then(|parts| {
        let mut decoder = BinDecoder::new(data);
        let words = parts.iter().map(|part| read(form(*part), &mut decoder));
        let mut words = words.collect::<Option<Vec<_>>>()?;
        words.retain(|word| !word.is_empty());
        decoder.is_empty().then(|| words.join(" "))
    });
    text.unwrap_or_else(|| {
        format!("\\# {} {}", data.len(), hex(data))
            .trim_end()
            .into()
    })
}

fn read(part: Part, data: &mut BinDecoder<'_>) -> Option<String> {
    Some(match part {
        Part::Number(bytes) => number(data, bytes)?.to_string(),
        Part::Type => RecordType::Number(number(data, 2)?.try_into().ok()?).to_string(),
        Part::Time => {
            let time = Timestamp::from_second(number(data, 4)?.into()).ok()?;
            time.strftime("%Y%m%d%H%M%S").to_string()
        }
        Part::Domain => name_text(&Name::read(data).ok()?),
        Part::WholeDomain => Name::read(data).ok()?.to_ascii(),
        Part::EachQuoted => repeated(data, |it| counted(it, 1).map(quoted))?.join(" "),
        Part::Quoted => quoted(counted(data, 1)?),
        Part::Salt => match counted(data, 1)? {
            [] => "-".into(),
            salt => hex(salt),
        },
        Part::Base32 => data_encoding::BASE32HEX_NOPAD.encode(counted(data, 1)?),
        Part::Hex => hex(rest(data)?),
        Part::Base64 => BASE64_STANDARD.encode(rest(data)?),
        Part::QuotedRest => quoted(rest(data)?),
        Part::Joined => {
            String::from_utf8_lossy(&repeated(data, |it| counted(it, 1))?.concat()).into_owned()
        }
        Part::Types => repeated(data, type_window)?.concat().join(" "),
        Part::Parameters => repeated(data, service_parameter)?.join(" "),
    })
}

/// Reads one block of a bitmap of types (RFC 4034, section 4.1.2).
fn type_window(data: &mut BinDecoder<'_>) -> Option<Vec<String>> {
    let first = u16::try_from(number(data, 1)?).ok()? << 8;
    let bitmap = counted(data, 1)?;
    let is_set = |bit: &u16| {
        let byte = bitmap.get(usize::from(bit / 8));
        byte.is_some_and(|byte| byte & (0x80 >> (bit % 8)) != 0)
    };
    let types = (0..256).filter(is_set);
    Some(
        types
            .map(|bit| RecordType::Number(first + bit).to_string())
            .collect(),
    )
}

/// Reads one SVCB parameter (RFC 9460), and formats it as dig does.
fn service_parameter(data: &mut BinDecoder<'_>) -> Option<String> {
    const KEYS: [&str; 8] = [
        "mandatory",
        "alpn",
        "no-default-alpn",
        "port",
        "ipv4hint",
        "ech",
        "ipv6hint",
        "dohpath",
    ];
    let name = |key: u32| {
        KEYS.get(key as usize)
            .map_or(format!("key{key}"), |it| (*it).into())
    };
    let key = name(number(data, 2)?);
    let value = &mut BinDecoder::new(counted(data, 2)?);
    let list = |words: Vec<String>| words.join(",");
    let text = match key.as_str() {
        _ if value.is_empty() => return Some(key),
        "mandatory" => list(repeated(value, |it| number(it, 2).map(name))?),
        "alpn" => quoted(&repeated(value, |it| counted(it, 1))?.join(&b',')),
        "port" => number(value, 2)?.to_string(),
        "ipv4hint" => list(repeated(value, |it| {
            Some(Ipv4Addr::from(array(it)?).to_string())
        })?),
        "ipv6hint" => list(repeated(value, |it| {
            Some(Ipv6Addr::from(array::<16>(it)?).to_string())
        })?),
        "ech" => BASE64_STANDARD.encode(rest(value)?),
        _ => quoted(rest(value)?),
    };
    Some(format!("{key}={text}"))
}

fn repeated<'a, T>(
    data: &mut BinDecoder<'a>,
    read_one: impl Fn(&mut BinDecoder<'a>) -> Option<T>,
) -> Option<Vec<T>> {
    std::iter::from_fn(|| (!data.is_empty()).then(|| read_one(data))).collect()
}

fn take<'a>(data: &mut BinDecoder<'a>, length: usize) -> Option<&'a [u8]> {
    Some(data.read_slice(length).ok()?.unverified())
}

fn array<const N: usize>(data: &mut BinDecoder<'_>) -> Option<[u8; N]> {
    take(data, N)?.try_into().ok()
}

fn rest<'a>(data: &mut BinDecoder<'a>) -> Option<&'a [u8]> {
    take(data, data.len())
}

fn number(data: &mut BinDecoder<'_>, bytes: usize) -> Option<u32> {
    Some((take(data, bytes)?.iter()).fold(0, |number, byte| number << 8 | u32::from(*byte)))
}

/// Reads bytes that follow a length prefix of `width` bytes.
fn counted<'a>(data: &mut BinDecoder<'a>, width: usize) -> Option<&'a [u8]> {
    let length = number(data, width)?;
    take(data, length as usize)
}

fn hex(bytes: &[u8]) -> String {
    hexadecimal(bytes).to_ascii_uppercase()
}

fn quoted(bytes: &[u8]) -> String {
    let escaped = bytes.iter().map(|byte| match byte {
        b'"' | b'\\' => format!("\\{}", char::from(*byte)),
        b' '..=b'~' => char::from(*byte).to_string(),
        _ => format!("\\{byte:03}"),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_written_by_its_layout_or_else_in_the_generic_form() {
        for (record_type, data, text) in [
            (
                "NSEC",
                &b"\x01b\x04test\0\0\x06\x40\x01\0\0\0\x03"[..],
                "b.test A MX RRSIG NSEC",
            ),
            (
                "NSEC3",
                b"\x01\0\0\x0c\0\x05hello\0\x01\x40",
                "1 0 12 - D1IMOR3F A",
            ),
            ("HINFO", b"\x03a\"\n\0", r#""a\"\010" """#),
            ("TXT", b"\0", ""),
            ("DS", b"\x01", r"\# 1 01"),
            ("MX", b"\0\x01\0\xff", r"\# 4 000100FF"),
            ("TYPE999", b"", r"\# 0"),
        ] {
            assert_eq!(wire_text(record_type.parse().unwrap(), data), text);
        }
    }
}
