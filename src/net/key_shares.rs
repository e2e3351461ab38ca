//! Remembers which servers have declined ML-KEM, whose key share is costly to make. It keeps no
//! session, so every handshake is still a full one.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustls::NamedGroup;
use rustls::client::{ClientSessionStore, Tls12ClientSessionValue, Tls13ClientSessionValue};
use rustls::pki_types::ServerName;

const CAPACITY: usize = 16_384;
/// After this long every server is offered the share again, as browsers offer it.
const TTL: Duration = Duration::from_secs(600);

#[derive(Debug)]
pub(super) struct KeyShares {
    hasher: RandomState,
    /// When it was last emptied, and a hash of each name.
    classical: Mutex<(Instant, HashSet<u64>)>,
}

impl KeyShares {
    pub(super) fn new() -> KeyShares {
        KeyShares {
            hasher: RandomState::new(),
            classical: Mutex::new((Instant::now(), HashSet::new())),
        }
    }
}

impl ClientSessionStore for KeyShares {
    /// X25519 is a part of the hybrid share, so a server that took it will need no second hello.
    fn set_kx_hint(&self, name: ServerName<'static>, group: NamedGroup) {
        let (name, names) = (self.hasher.hash_one(name), &mut self.classical.lock().1);
        match group {
            NamedGroup::X25519 if names.len() < CAPACITY => names.insert(name),
            NamedGroup::X25519 => false,
            _ => names.remove(&name),
        };
    }

    fn kx_hint(&self, name: &ServerName<'_>) -> Option<NamedGroup> {
        let mut classical = self.classical.lock();
        if classical.0.elapsed() > TTL {
            *classical = (Instant::now(), HashSet::new());
        }
        classical
            .1
            .contains(&self.hasher.hash_one(name))
            .then_some(NamedGroup::X25519)
    }

    fn set_tls12_session(&self, _: ServerName<'static>, _: Tls12ClientSessionValue) {}

    fn tls12_session(&self, _: &ServerName<'_>) -> Option<Tls12ClientSessionValue> {
        None
    }

    fn remove_tls12_session(&self, _: &ServerName<'static>) {}

    fn insert_tls13_ticket(&self, _: ServerName<'static>, _: Tls13ClientSessionValue) {}

    fn take_tls13_ticket(&self, _: &ServerName<'static>) -> Option<Tls13ClientSessionValue> {
        None
    }
}
