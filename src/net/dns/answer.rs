//! What a reply says about the name that was asked for. No I/O.

use hickory_resolver::proto::op::{Message, Query, ResponseCode};
use hickory_resolver::proto::rr::{Name, RData, Record, RecordType};
use hickory_resolver::proto::serialize::binary::BinDecodable;

/// No resolver follows a longer chain.
const MAX_ALIASES: usize = 32;

/// A definite answer from a name server, which may be that there are no records.
#[derive(Default)]
pub(crate) struct Answer {
    /// False for NXDOMAIN.
    pub(crate) exists: bool,
    /// The records of the requested types, for the name or for the target of its aliases.
    pub(crate) records: Vec<Record>,
    /// The other two sections of the reply.
    pub(crate) authority: Vec<Record>,
    pub(crate) additional: Vec<Record>,
    /// Where the name's aliases end, if it has any.
    pub(crate) canonical_name: Option<Name>,
    /// The lowest TTL of the records and of the aliases that led to them, in seconds.
    pub(in crate::net) ttl: u32,
}

impl Answer {
    /// The error completes a sentence that begins with the name server.
    pub(super) fn read(mut reply: Message, query: &Query) -> Result<Answer, String> {
        let is_own_server = |record: &Record| is_wanted(record, &query.name, query);
        // A parent zone answers a question for its child's servers with a referral to them.
        if is_referral(&reply) && reply.authorities.iter().any(is_own_server) {
            reply.answers.clone_from(&reply.authorities);
        }
        let exists = match reply.response_code {
            ResponseCode::NoError if is_referral(&reply) => {
                return Err("does not recurse, and referred to other servers".into());
            }
            ResponseCode::NoError => true,
            ResponseCode::NXDomain => false,
            code => return Err(format!("answered {}", describe(code))),
        };
        let mut records = reply.answers;
        let (canonical_name, ttl) = follow_aliases(&records, query)?;
        let owner = canonical_name.as_ref().unwrap_or(&query.name);
        let looks_like_answer = |record: &Record| {
            record.record_type() == query.query_type
                || record.record_type() == RecordType::CNAME && canonical_name.is_none()
        };
        let has_strays = records.iter().any(looks_like_answer);
        records.retain(|record| exists && is_wanted(record, owner, query));
        // Unrelated records do not prove that the name has none.
        if exists && has_strays && records.is_empty() {
            return Err("answered with records of another name or class".into());
        }
        Ok(Answer {
            exists,
            ttl: records.iter().map(|record| record.ttl).fold(ttl, u32::min),
            records,
            authority: reply.authorities,
            additional: reply.additionals,
            canonical_name,
        })
    }

    pub(super) fn joined(mut self, other: Answer) -> Answer {
        self.exists |= other.exists;
        self.ttl = self.ttl.min(other.ttl);
        self.records.extend(other.records);
        if self.authority.is_empty() && self.additional.is_empty() {
            (self.authority, self.additional) = (other.authority, other.additional);
        }
        self.canonical_name = self.canonical_name.or(other.canonical_name);
        self
    }

    /// Explains why there are no records. `wanted` names one of them: "MX record", "address".
    pub(crate) fn why_empty(&self, wanted: &str) -> String {
        match (&self.canonical_name, self.exists) {
            (None, true) => format!("the name has no {wanted}"),
            (None, false) => "the name does not exist (NXDOMAIN)".into(),
            (Some(_), true) => {
                format!(
                    "the name is an alias (CNAME), and the server gave no {wanted} for its target"
                )
            }
            (Some(_), false) => {
                "the name is an alias (CNAME), and its target does not exist (NXDOMAIN)".into()
            }
        }
    }
}

/// Returns the name that the aliases lead to, if there are any, and their lowest TTL.
fn follow_aliases(records: &[Record], query: &Query) -> Result<(Option<Name>, u32), String> {
    let (mut reached, mut ttl) = (None, u32::MAX);
    for _ in 0..MAX_ALIASES {
        let name = reached.as_ref().unwrap_or(&query.name);
        if records.iter().any(|record| is_wanted(record, name, query)) {
            return Ok((reached, ttl));
        }
        let of_class = records
            .iter()
            .filter(|it| it.dns_class == query.query_class);
        let mut aliases = of_class.filter_map(|it| Some((alias_target(it, name)?, it.ttl)));
        let Some((target, alias_ttl)) = aliases.next() else {
            return Ok((reached, ttl));
        };
        (reached, ttl) = (Some(target), ttl.min(alias_ttl));
    }
    Err("answered with aliases (CNAME) that form a loop".into())
}

fn is_wanted(record: &Record, owner: &Name, query: &Query) -> bool {
    let has_data = !matches!(record.data, RData::Update0(_));
    record.record_type() == query.query_type
        && record.dns_class == query.query_class
        && record.name == *owner
        && has_data
}

/// Returns the name that `record` redirects `name` to. A DNAME redirects every name below its own.
fn alias_target(record: &Record, name: &Name) -> Option<Name> {
    match &record.data {
        RData::CNAME(target) if record.name == *name => Some(target.0.clone()),
        RData::Unknown {
            code: RecordType::DNAME,
            rdata,
        } if record.name.zone_of(name) && record.name != *name => {
            let below = name
                .iter()
                .take(name.iter().len() - record.name.iter().len());
            let target = Name::from_bytes(&rdata.anything).ok()?;
            Name::from_labels(below.chain(target.iter())).ok()
        }
        _ => None,
    }
}

/// A referral differs from an empty answer only in its authority section.
fn is_referral(reply: &Message) -> bool {
    let names_servers = |record: &Record| matches!(record.data, RData::NS(_));
    reply.answers.is_empty()
        && !reply.authoritative
        && !reply.authorities.is_empty()
        && reply.authorities.iter().all(names_servers)
}

fn describe(code: ResponseCode) -> String {
    let name = super::code_name(code);
    let meaning = match code {
        // These two codes are well known and need no explanation.
        ResponseCode::ServFail | ResponseCode::Refused => return name,
        ResponseCode::FormErr => "it could not read the question",
        ResponseCode::NotImp => "it does not support such a question",
        ResponseCode::YXDomain => "an alias (DNAME) makes the name too long",
        ResponseCode::NotAuth | ResponseCode::NotZone => "the name is in no zone of its own",
        ResponseCode::BADCOOKIE => "it wants a DNS cookie, which canaryd does not send",
        _ => return format!("with the error code {}", u16::from(code)),
    };
    format!("{name}: {meaning}")
}
