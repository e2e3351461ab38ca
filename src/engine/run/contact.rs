//! Builds a result's `Contact` from an attempt's findings, so that incidents can find shared
//! causes.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;
use std::sync::Arc;

use parking_lot::Mutex;

use super::redact::Redactor;
use crate::results::{
    CertificateId, CheckResult, Contact, Dialled, Expiry, Failure, Findings, Peer, Reason, Symptom,
    short_hash,
};
use crate::value::{Map, Value};

/// `problem` is the result's failure or its warning.
pub(super) fn of(
    found: &mut Findings,
    problem: Option<&Failure>,
    item: &Value,
    redactor: &Redactor<'_>,
) -> Contact {
    let mut contact = Contact {
        source: namespace_of(item).map_or(0, short_hash),
        symptom: problem.map_or(Symptom::Other, |it| symptom(it, found.dialled.as_ref())),
        ..secrecy_only(found, redactor)
    };
    if let Some(dialled) = found.dialled.take() {
        contact.host = dialled.peer.as_ref().map_or(dialled.name, Peer::host);
        contact.is_loopback = dialled.peer.as_ref().is_some_and(Peer::is_loopback);
        contact.is_connected = dialled.is_connected;
        contact.peer = dialled.peer.filter(|_| !contact.is_secret).map(Arc::new);
    }
    let certificate = problem.and_then(|problem| problem.certificate.clone());
    contact.certificate =
        certificate.filter(|it| !contact.is_secret && !redactor.hides(|| it.subject.clone()));
    contact
}

/// A contact that records only whether the host is secret.
pub(super) fn secrecy_only(found: &Findings, redactor: &Redactor<'_>) -> Contact {
    let of_host = || {
        let peer = found.dialled.as_ref().and_then(|it| it.peer.as_ref());
        let subject = found.expiry.as_ref().map_or("", |it| &it.chain_end.subject);
        format!(
            "{} {subject}",
            peer.map(Peer::to_string).unwrap_or_default()
        )
    };
    Contact {
        is_secret: redactor.hides(of_host),
        ..Contact::default()
    }
}

/// An item is an endpoint, an object, or a part of one.
fn namespace_of(item: &Value) -> Option<&str> {
    let mut holders = [&item["object"], &item["metadata"], item].into_iter();
    holders.find_map(|holder| holder["namespace"].as_str())
}

fn symptom(problem: &Failure, dialled: Option<&Dialled>) -> Symptom {
    if problem.certificate.is_some() {
        return Symptom::Certificate;
    }
    if problem.reason == Reason::Limit && problem.is_server_error {
        return Symptom::Looping;
    }
    let Some(dialled) = dialled else {
        return Symptom::Other;
    };
    match problem.reason {
        _ if dialled.peer.is_none() && (problem.is_unanswered || problem.is_server_error) => {
            Symptom::Unresolved
        }
        _ if dialled.peer.is_none() => Symptom::Other,
        Reason::Connect | Reason::Timeout if !dialled.is_connected => Symptom::Unreachable,
        Reason::Connect | Reason::Timeout => Symptom::Unserved,
        Reason::Status if problem.is_server_error => Symptom::Unserved,
        Reason::Tls | Reason::Protocol => Symptom::Garbled,
        _ => Symptom::Other,
    }
}

/// Interns the addresses, certificates, labels and details of a step's results, to save memory.
#[derive(Default)]
pub(super) struct SharedParts {
    peers: Interner<Peer>,
    expiries: Interner<Expiry>,
    certificates: Interner<CertificateId>,
    labels: RecentMaps,
    details: RecentMaps,
}

impl SharedParts {
    /// `earlier` is the target's previous result.
    pub(super) fn share(&self, result: &mut CheckResult, earlier: Option<&CheckResult>) {
        let (contact, known) = (&mut result.contact, earlier.map(|it| &it.contact));
        (self.peers).share(&mut contact.peer, known.map(|it| &it.peer));
        (self.certificates).share(&mut contact.certificate, known.map(|it| &it.certificate));
        (self.expiries).share(&mut result.expiry, earlier.map(|it| &it.expiry));
        (self.labels).share(&mut result.labels, earlier.map(|it| &it.labels));
        (self.details).share(&mut result.details, earlier.map(|it| &it.details));
        // A name that does not resolve keeps its last host, so that many names for one host are
        // still counted as one.
        if let Some(known) = known.filter(|it| it.host != 0)
            && contact.symptom == Symptom::Unresolved
        {
            (contact.host, contact.is_loopback) = (known.host, known.is_loopback);
        }
    }
}

struct Interner<T>(Mutex<HashSet<Arc<T>>>);

impl<T> Default for Interner<T> {
    fn default() -> Self {
        Interner(Mutex::default())
    }
}

impl<T: Eq + Hash> Interner<T> {
    fn share(&self, part: &mut Option<Arc<T>>, earlier: Option<&Option<Arc<T>>>) {
        let Some(own) = part else { return };
        if let Some(Some(earlier)) = earlier
            && earlier == own
        {
            return own.clone_from(earlier);
        }
        let mut known = self.0.lock();
        match known.get(own) {
            Some(known) => own.clone_from(known),
            None => drop(known.insert(own.clone())),
        }
    }
}

/// A table of fixed size, since a step may give each target a map that no other has.
#[derive(Default)]
struct RecentMaps(Mutex<HashMap<u8, Map>>);

impl RecentMaps {
    fn share(&self, map: &mut Map, earlier: Option<&Map>) {
        if let Some(earlier) = earlier.filter(|it| *it == map) {
            return map.clone_from(earlier);
        }
        let texts = Vec::from_iter(map.iter().map(|(_, it)| (it.as_str(), it.as_i64())));
        let mut recent = self.0.lock();
        match recent.entry(short_hash(texts) as u8).or_default() {
            same if same == map => map.clone_from(same),
            other => other.clone_from(map),
        }
    }
}
