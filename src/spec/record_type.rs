//! The types of DNS records, by name and by number.

use std::fmt;
use std::str::FromStr;

use super::written_as_text;
use crate::diagnostic::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RecordType {
    /// Both A and AAAA.
    Ip,
    Number(u16),
}

written_as_text!(RecordType, "record-type", "string");

#[rustfmt::skip]
const NAMES: &[(&str, u16)] = &[
    ("A", 1), ("NS", 2), ("CNAME", 5), ("SOA", 6), ("PTR", 12), ("HINFO", 13), ("MX", 15),
    ("TXT", 16), ("RP", 17), ("AFSDB", 18), ("KEY", 25), ("AAAA", 28), ("LOC", 29), ("SRV", 33),
    ("NAPTR", 35), ("KX", 36), ("CERT", 37), ("DNAME", 39), ("APL", 42), ("DS", 43), ("SSHFP", 44),
    ("IPSECKEY", 45), ("RRSIG", 46), ("NSEC", 47), ("DNSKEY", 48), ("DHCID", 49), ("NSEC3", 50),
    ("NSEC3PARAM", 51), ("TLSA", 52), ("SMIMEA", 53), ("HIP", 55), ("CDS", 59), ("CDNSKEY", 60),
    ("OPENPGPKEY", 61), ("CSYNC", 62), ("ZONEMD", 63), ("SVCB", 64), ("HTTPS", 65), ("SPF", 99),
    ("EUI48", 108), ("EUI64", 109), ("URI", 256), ("CAA", 257),
];

impl RecordType {
    pub(crate) const A: RecordType = RecordType::Number(1);
    pub(crate) const PTR: RecordType = RecordType::Number(12);
    pub(crate) const TXT: RecordType = RecordType::Number(16);
    pub(crate) const AAAA: RecordType = RecordType::Number(28);
    pub(crate) const SPF: RecordType = RecordType::Number(99);
    pub(crate) const CAA: RecordType = RecordType::Number(257);

    /// The names, and a pattern for a type that is written by its number.
    pub(crate) fn choices() -> (Vec<&'static str>, &'static str) {
        let names = NAMES.iter().map(|(name, _)| *name).chain(["IP"]);
        (names.collect(), "^[Tt][Yy][Pp][Ee][0-9]+$")
    }
}

impl Default for RecordType {
    fn default() -> RecordType {
        RecordType::A
    }
}

impl FromStr for RecordType {
    type Err = String;

    fn from_str(text: &str) -> Result<RecordType, String> {
        let name = text.trim().to_ascii_uppercase();
        let known = NAMES.iter().find(|(known, _)| *known == name);
        let numbered = || name.strip_prefix("TYPE")?.parse().ok();
        let no_record = || format!("{text:?} is no type of record: ask for one type at a time");
        match known.map(|(_, number)| *number).or_else(numbered) {
            Some(0 | 41 | 128..=255) => Err(no_record()),
            Some(number) => Ok(RecordType::Number(number)),
            None if name == "IP" => Ok(RecordType::Ip),
            None if ["ANY", "AXFR", "IXFR"].contains(&name.as_str()) => Err(no_record()),
            None => Err(format!(
                "{text:?} is not a type of DNS record, such as A, MX or TYPE65{}",
                suggestion(&name, NAMES.iter().map(|(name, _)| *name))
            )),
        }
    }
}

impl fmt::Display for RecordType {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let RecordType::Number(number) = self else {
            return out.write_str("IP");
        };
        match NAMES.iter().find(|(_, known)| known == number) {
            Some((name, _)) => out.write_str(name),
            None => write!(out, "TYPE{number}"),
        }
    }
}
