//! Only one backend can answer at a URL. If several objects claim one URL, the losers' checks would
//! pass on the winner's answer, so they get a problem instead of an endpoint.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use super::text;
use crate::lookup::subject::{Claim, Fault, Routing, name_of};
use crate::lookup::survey::Derived;
use crate::objects::Object;
use crate::value::Value;

/// A URL, a Gateway and a class. Routes of different Gateways or classes do not conflict, because
/// DNS chooses between them.
type Place<'a> = [&'a str; 3];

#[derive(Clone, Copy)]
struct Candidate<'a> {
    object: &'a Object,
    endpoint: &'a Value,
    claim: &'a Claim,
}

#[derive(Default)]
struct Conflicts<'a> {
    winners: HashMap<Place<'a>, Candidate<'a>>,
    /// A candidate with another backend that ties with the winner.
    ties: HashMap<Place<'a>, Candidate<'a>>,
    /// The highest-ranking candidate that also matches longer paths.
    prefixes: HashMap<Place<'a>, Candidate<'a>>,
    is_any_shared: bool,
}

/// Returns the endpoints that can be reached, and a fault for each of the others.
pub(super) fn settle(entries: &[(Arc<Object>, Arc<Derived>)]) -> (Value, Vec<Fault>) {
    let candidates = entries.iter().flat_map(|(object, derived)| {
        (derived.items.iter()).map(move |(endpoint, claim)| Candidate {
            object,
            endpoint,
            claim,
        })
    });
    let mut conflicts = Conflicts::default();
    candidates.clone().for_each(|it| conflicts.enter(it));
    let (mut list, mut faults) = (Vec::new(), Vec::new());
    for candidate in candidates {
        match conflicts.conflict_of(candidate) {
            Some(fault) => faults.push(fault),
            None => list.push(candidate.endpoint.clone()),
        }
    }
    (list.into(), faults)
}

impl<'a> Conflicts<'a> {
    fn enter(&mut self, candidate: Candidate<'a>) {
        let Some(place) = candidate.place() else {
            return;
        };
        let claim = candidate.claim;
        if let Routing::ByRank {
            takes_longer_paths: true,
        } = claim.routing
        {
            let highest = self.prefixes.entry(place).or_insert(candidate);
            if claim.rank > highest.claim.rank {
                *highest = candidate;
            }
        }
        let winner = match self.winners.entry(place) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(free) => {
                free.insert(candidate);
                return;
            }
        };
        self.is_any_shared = true;
        let is_tied =
            matches!(claim.routing, Routing::ByRank { .. }) && claim.rank == winner.claim.rank;
        if is_tied && claim.backend != winner.claim.backend {
            self.ties.insert(place, candidate);
        } else if !is_tied && candidate.precedence() < winner.precedence() {
            self.ties.remove(&place);
            *winner = candidate;
        }
    }

    fn conflict_of(&self, candidate: Candidate<'a>) -> Option<Fault> {
        let place @ [url, ..] = candidate.place()?;
        let is_other = |it: &&Candidate| it.claim.backend != candidate.claim.backend;
        let at_place = [&self.winners, &self.ties]
            .into_iter()
            .filter(|_| self.is_any_shared);
        let text = match at_place.filter_map(|it| it.get(&place)).find(is_other) {
            Some(other) => format!(
                "shares {url} with {}, which may answer in its place: name a path of its own with \
                 the annotation canaryd.dev/path",
                other.name()?
            ),
            None => format!(
                "cannot be reached at {url}, since a route of {} takes that first",
                self.shadow_of(candidate, place).filter(is_other)?.name()?
            ),
        };
        Some(Fault {
            object: candidate.endpoint["object"].as_map()?.clone(),
            text,
            is_broken: false,
            is_unserved: false,
        })
    }

    /// Finds a route at a shorter path that gets the request instead. It either outranks the
    /// candidate, or matches more of an annotated path than the candidate's own rule.
    fn shadow_of(
        &self,
        candidate: Candidate,
        [url, gateway, class]: Place<'a>,
    ) -> Option<&Candidate<'a>> {
        const MAX_PREFIX_LENGTH: usize = 256;
        let root = url.len() - text(&candidate.endpoint["path"]).len();
        let shorter = |from: usize| {
            let ends = (root + from..url.len()).take(MAX_PREFIX_LENGTH);
            ends.filter_map(|end| url.split_at_checked(end))
        };
        match candidate.claim.routing {
            Routing::ByPath => None,
            Routing::Below(own) => {
                let at_segment = shorter(usize::from(own) + 1)
                    .filter(|(start, rest)| start.ends_with('/') || rest.starts_with('/'));
                let others =
                    at_segment.filter_map(|(start, _)| self.winners.get(&[start, gateway, class]));
                let is_prefix =
                    |it: &&Candidate| it.claim.routing == Routing::ByPath && it.claim.rank == 0;
                others.rev().find(is_prefix)
            }
            Routing::ByRank { .. } => {
                let others =
                    shorter(1).filter_map(|(start, _)| self.prefixes.get(&[start, gateway, class]));
                others
                    .max_by_key(|it| it.claim.rank)
                    .filter(|it| it.claim.rank >= candidate.claim.rank)
            }
        }
    }
}

impl<'a> Candidate<'a> {
    fn place(self) -> Option<Place<'a>> {
        let endpoint = self.endpoint;
        let url = endpoint["url"]
            .as_str()
            .filter(|_| self.claim.backend != 0)?;
        Some([
            url,
            text(&endpoint["gateway"]),
            text(&endpoint["object"]["class"]),
        ])
    }

    /// The smallest value wins: the highest rank and then the oldest, as in Gateway API and
    /// ingress-nginx.
    fn precedence(self) -> (Reverse<i32>, &'a str) {
        let created = text(&self.object.value["metadata"]["creationTimestamp"]);
        (Reverse(self.claim.rank), created)
    }

    fn name(self) -> Option<String> {
        self.endpoint["object"].as_map().map(name_of)
    }
}
