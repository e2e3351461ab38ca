//! The only place that opens a socket to a target.
//!
//! Every check connects through [`Net::connect`], so name resolution, the deny list and shortages
//! are handled in one place. It spawns no task, so dropping a check's future closes all that it
//! opened. HTTP requests that are not checks go through [`Net::fetch`]. Errors are [`Failure`]s,
//! worded for the person on call. A host's name goes only in their quotes, since it may have come
//! from a redirect or a secret.

mod cache;
pub(crate) mod certificate;
pub(crate) mod cookies;
mod cork;
mod deny;
mod dial;
pub(crate) mod dns;
mod errors;
pub(crate) mod fetch;
pub(crate) mod http;
pub(crate) mod icmp;
mod key_shares;
pub(crate) mod keystore;
mod names;
pub(crate) mod no_proxy;
mod p521;
mod ports;
pub(crate) mod proxy;
mod race;
pub(crate) mod revocation;
mod serve_stale;
mod socket;
pub(crate) mod start_tls;
pub(crate) mod tls;
pub(crate) mod trust;
pub(crate) mod udp;
mod verifier;
pub(crate) mod wire;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite};

pub(crate) use cache::Cache;
pub(crate) use deny::DenyList;
pub(crate) use dial::{Dial, no_address};
pub(crate) use errors::{broken, excerpt, shortage};
pub(crate) use socket::{Closer, Socket, hang_up};

use crate::results::{Failure, Reason};
use crate::spec::NameServer;
pub(crate) use crate::spec::{Address, Host};

#[derive(Clone)]
pub(crate) struct Net {
    shared: Arc<Shared>,
    /// Replaces the system's name servers.
    resolver: Option<NameServer>,
    deny: Option<Arc<DenyList>>,
    /// The kind of document that a refusal names.
    user: &'static str,
    used_stale: Arc<AtomicBool>,
    probe_wait: Duration,
}

struct Shared {
    /// `--resolver`
    resolver: Option<NameServer>,
    names: names::Names,
    /// Whether each name server replies at all, within a time.
    server_probes: Cache<(Option<NameServer>, Duration), bool>,
    tls: tls::ConfigCache,
    /// The revocation lists of trusted Canaries, and those of the others.
    lists: [revocation::Lists; 2],
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) resolver: Option<NameServer>,
    /// Roots to trust beside the system's.
    pub(crate) ca_file: Option<PathBuf>,
}

/// A connection, with or without TLS.
pub(crate) type Stream = Box<dyn Duplex>;

pub(crate) trait Duplex: AsyncRead + AsyncWrite + Send + Unpin {
    fn socket(&mut self) -> &mut Socket;

    /// Makes the next flush end the TLS session, if there is one. The socket stays open.
    fn end_session(&mut self) {}
}

impl Duplex for Socket {
    fn socket(&mut self) -> &mut Socket {
        self
    }
}

impl Duplex for tokio_rustls::client::TlsStream<Stream> {
    fn socket(&mut self) -> &mut Socket {
        self.get_mut().0.socket()
    }

    fn end_session(&mut self) {
        self.get_mut().1.send_close_notify();
    }
}

impl Net {
    pub(crate) fn new(options: Options) -> Result<Net, String> {
        let extra_roots = match &options.ca_file {
            None => Vec::new(),
            Some(path) => std::fs::read(path)
                .map_err(|error| error.to_string())
                .and_then(|pem| certificate::read_pem(&pem))
                .map_err(|why| format!("cannot use the CA file {}: {why}", path.display()))?,
        };
        let shared = Shared {
            resolver: options.resolver,
            names: names::Names::new(),
            server_probes: Cache::new(1024, Duration::ZERO),
            tls: tls::ConfigCache::new(extra_roots),
            lists: [true, false].map(revocation::Lists::new),
        };
        Ok(Net {
            shared: Arc::new(shared),
            resolver: options.resolver,
            deny: None,
            user: "Canary",
            used_stale: Arc::default(),
            probe_wait: serve_stale::PROBE_WAIT,
        })
    }

    /// For a Canary that names its own name server.
    pub(crate) fn with_resolver(&self, resolver: NameServer) -> Net {
        Net {
            resolver: Some(resolver),
            ..self.clone()
        }
    }

    /// For a Canary that is not trusted.
    pub(crate) fn denying(&self, deny: Arc<DenyList>) -> Net {
        Net {
            deny: Some(deny),
            ..self.clone()
        }
    }

    pub(crate) fn used_by(&self, user: &'static str) -> Net {
        Net {
            user,
            ..self.clone()
        }
    }

    pub(crate) fn is_restricted(&self) -> bool {
        self.deny.is_some()
    }

    /// A cache key that is equal for two `Net`s which reach the same servers by the same names.
    pub(crate) fn cache_key(&self) -> (Option<NameServer>, bool) {
        (self.resolver, self.is_restricted())
    }

    /// Applies the deny list. Call it before any packet goes to `address`.
    pub(crate) fn permit(&self, address: SocketAddr) -> Result<(), Failure> {
        match self
            .deny
            .as_ref()
            .and_then(|deny| deny.denial_reason(address))
        {
            None => Ok(()),
            Some(why) => Err(Failure::new(
                Reason::Forbidden,
                format!("this {} may not dial {address}: {why}", self.user),
            )),
        }
    }
}
