//! Whom a check tried to reach, and how far it got. Incidents find shared causes by this.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use super::CertificateId;

#[derive(Clone, Default)]
pub(crate) struct Contact {
    /// None if no address was found, or if the host is secret.
    pub(crate) peer: Option<Arc<Peer>>,
    /// A hash of the addresses that the host last had, or else of its name. 0 if nothing was dialled.
    pub(crate) host: u32,
    /// A hash of the namespace of the object that the target came from. 0 if there was none.
    pub(crate) source: u32,
    pub(crate) is_loopback: bool,
    pub(crate) is_connected: bool,
    /// Nothing that identifies the host may be shown.
    pub(crate) is_secret: bool,
    pub(crate) symptom: Symptom,
    /// The certificate at fault, for [`Symptom::Certificate`].
    pub(crate) certificate: Option<Arc<CertificateId>>,
}

/// A problem's kind, as far as it can have a shared cause.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Symptom {
    /// No name server gave an answer. A name that does not exist is an answer.
    Unresolved,
    /// No connection was made.
    Unreachable,
    /// A connection was made, and then came a timeout, a reset or a 5xx.
    Unserved,
    /// The handshake or the protocol failed.
    Garbled,
    /// It redirects without end.
    Looping,
    /// A certificate's dates or trust.
    Certificate,
    #[default]
    Other,
}

/// The addresses of a host, and a port.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Peer {
    /// Sorted, since name servers rotate them.
    ips: Arc<[IpAddr]>,
    /// 0 for a ping.
    port: u16,
}

impl Peer {
    pub(crate) fn new(mut ips: Arc<[IpAddr]>, port: u16) -> Peer {
        if !ips.is_sorted() {
            Arc::make_mut(&mut ips).sort_unstable();
        }
        Peer { ips, port }
    }

    pub(crate) fn host(&self) -> u32 {
        short_hash(&self.ips)
    }

    pub(crate) fn is_loopback(&self) -> bool {
        self.ips.iter().all(|ip| ip.to_canonical().is_loopback())
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 8;
        for (index, ip) in self.ips.iter().take(SHOWN).enumerate() {
            out.write_str(if index == 0 { "" } else { ", " })?;
            match self.port {
                0 => write!(out, "{ip}")?,
                port => write!(out, "{}", SocketAddr::new(*ip, port))?,
            }
        }
        match self.ips.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(out, " and {more} more"),
        }
    }
}

/// Never 0, which stands for none.
pub(crate) fn short_hash(value: impl Hash) -> u32 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    (hasher.finish() as u32).max(1)
}
