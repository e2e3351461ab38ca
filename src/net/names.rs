//! From a host to the addresses to dial: the hosts file, then DNS, kept for the records' TTL.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use hickory_resolver::Hosts;
use hickory_resolver::proto::op::Query;
use hickory_resolver::proto::rr::{Name, Record, RecordType};
use hickory_resolver::system_conf::parse_resolv_conf;
use parking_lot::Mutex;

use super::dns::{self, Question, Resolver};
use super::serve_stale::{CachedAddresses, STALE_FOR};
use super::{Cache, Host, Net, errors};
use crate::results::{Failure, Reason};
use crate::spec::{Addresses, IpFamily, NameServer};

/// However long a TTL is, a record that was changed or removed is noticed within this time.
const MAX_TTL: Duration = Duration::from_secs(300);
const CACHE_CAPACITY: usize = 200_000;
const SYSTEM_FILES_TTL: Duration = Duration::from_secs(10);

pub(super) struct Names {
    known: Cache<CacheKey, CachedAddresses>,
    system: Mutex<Option<Arc<SystemConfig>>>,
}

#[derive(PartialEq, Eq, Hash)]
struct CacheKey {
    name: Box<str>,
    family: Option<IpFamily>,
    addresses: Addresses,
    resolver: Option<NameServer>,
}

/// What /etc/resolv.conf and /etc/hosts say.
struct SystemConfig {
    resolver: Resolver,
    hosts: Hosts,
    read_at: Instant,
}

impl Net {
    /// Returns at least one address: for `Any` in the order to try them, and for `All` sorted.
    pub(crate) async fn resolve(
        &self,
        host: &Host,
        family: Option<IpFamily>,
        addresses: Addresses,
    ) -> Result<Arc<[IpAddr]>, Failure> {
        Ok(self
            .resolve_with_staleness(host, family, addresses)
            .await?
            .0)
    }

    /// Like `resolve`, and also returns whether the addresses are stale.
    pub(super) async fn resolve_with_staleness(
        &self,
        host: &Host,
        family: Option<IpFamily>,
        addresses: Addresses,
    ) -> Result<(Arc<[IpAddr]>, bool), Failure> {
        let name = match host {
            Host::Name(name) => name,
            Host::Ip(ip) => return literal(*ip, family),
            Host::Scoped(ip, _) => return literal((*ip).into(), family),
        };
        self.permit_resolver()?;
        let key = CacheKey {
            name: name.as_str().into(),
            family,
            addresses,
            resolver: self.resolver,
        };
        let fetch = |earlier| self.answer_or_stale(self.find(name, family, addresses), earlier);
        let CachedAddresses { ips, is_stale, .. } = self.shared.names.known.get(key, fetch).await?;
        if is_stale {
            self.used_stale.store(true, Ordering::Relaxed);
        }
        Ok((ips, is_stale))
    }

    /// The Canary's name server, or else the system's, with the system's search list.
    pub(crate) fn resolver(&self) -> Result<Resolver, Failure> {
        self.permit_resolver()?;
        let mut resolver = self.shared.names.system()?.resolver.clone();
        if let Some(server) = self.resolver {
            resolver.servers = Arc::new([server]);
        }
        Ok(resolver)
    }

    /// As [`Net::permit`], but the name servers that canaryd itself was given are always allowed.
    pub(crate) fn permit_name_server(&self, address: SocketAddr) -> Result<(), Failure> {
        let Err(denied) = self.permit(address) else {
            return Ok(());
        };
        let system = self.shared.names.system()?;
        let mut own = system.resolver.servers.iter().chain(&self.shared.resolver);
        match own.any(|server| server.address == address) {
            true => Ok(()),
            false => Err(denied),
        }
    }

    fn permit_resolver(&self) -> Result<(), Failure> {
        (self.resolver).map_or(Ok(()), |server| self.permit_name_server(server.address))
    }

    async fn find(
        &self,
        text: &str,
        family: Option<IpFamily>,
        addresses: Addresses,
    ) -> Result<(Arc<[IpAddr]>, Duration), Failure> {
        let failed = |why: String| Failure::new(Reason::Dns, why).quoting(format!(": {text}"));
        let name = dns::parse_name(text).map_err(failed)?;
        let listed = self.shared.names.system()?.listed(&name, family);
        if !listed.is_empty() {
            return Ok((ordered(listed, addresses), SYSTEM_FILES_TTL));
        }
        let question = match (family, addresses) {
            (Some(IpFamily::Ipv4), _) => Question::Of(RecordType::A),
            (Some(IpFamily::Ipv6), _) => Question::Of(RecordType::AAAA),
            (None, Addresses::Any) => Question::AnyAddresses,
            (None, Addresses::All) => Question::AllAddresses,
        };
        let answer = self.resolver()?.lookup(&name, question).await?;
        let ips = ips_of(&answer.records);
        if ips.is_empty() {
            let target = answer.canonical_name.as_ref().map(dns::name_text);
            let target = target.map(|name| format!(", an alias for {name}"));
            let failure = Failure::new(Reason::Dns, answer.why_empty(kind_of_address(family)));
            return Err(failure.quoting(format!(": {text}{}", target.unwrap_or_default())));
        }
        let lifetime = Duration::from_secs(answer.ttl.into()).min(MAX_TTL);
        Ok((ordered(ips, addresses), lifetime))
    }
}

impl Names {
    pub(super) fn new() -> Names {
        Names {
            known: Cache::new(CACHE_CAPACITY, STALE_FOR),
            system: Mutex::new(None),
        }
    }

    fn system(&self) -> Result<Arc<SystemConfig>, Failure> {
        let mut kept = self.system.lock();
        match &*kept {
            Some(system) if system.read_at.elapsed() < SYSTEM_FILES_TTL => Ok(system.clone()),
            _ => Ok(kept.insert(Arc::new(SystemConfig::read()?)).clone()),
        }
    }
}

impl SystemConfig {
    fn read() -> Result<SystemConfig, Failure> {
        let mut text = or_empty(std::fs::read("/etc/resolv.conf"))?;
        // As resolv.conf(5) has it: these variables override the file, and with no name server
        // listed, the one on this machine is asked.
        for (variable, keyword) in [("LOCALDOMAIN", "search"), ("RES_OPTIONS", "options")] {
            if let Ok(value) = std::env::var(variable) {
                text.extend(format!("\n{keyword} {value}").bytes());
            }
        }
        let (config, options) = parse_resolv_conf(&text)
            .or_else(|_| parse_resolv_conf([&text, &b"\nnameserver 127.0.0.1"[..]].concat()))
            .map_err(|error| {
                Failure::new(Reason::Dns, format!("cannot use /etc/resolv.conf: {error}"))
            })?;
        let servers = config.name_servers().iter().map(|server| NameServer {
            address: SocketAddr::new(server.ip, 53),
            tcp_only: false,
        });
        let search = config.search().iter().filter(|domain| !domain.is_root());
        Ok(SystemConfig {
            resolver: Resolver {
                source: None,
                servers: servers.collect(),
                search: search.cloned().collect(),
                ndots: options.ndots,
            },
            hosts: or_empty(Hosts::from_system())?,
            read_at: Instant::now(),
        })
    }

    fn listed(&self, name: &Name, family: Option<IpFamily>) -> Vec<IpAddr> {
        [RecordType::A, RecordType::AAAA]
            .into_iter()
            .map(|record_type| Query::query(name.clone(), record_type))
            .filter_map(|query| self.hosts.lookup_static_host(&query))
            .flat_map(|lookup| ips_of(lookup.answers()))
            .filter(|ip| is_of(family, ip))
            .collect()
    }
}

fn literal(ip: IpAddr, family: Option<IpFamily>) -> Result<(Arc<[IpAddr]>, bool), Failure> {
    // An IPv4 address that is written as IPv6 counts as either.
    if is_of(family, &ip) || is_of(family, &ip.to_canonical()) {
        return Ok((Arc::new([ip]), false));
    }
    let message = format!("{ip} is not an {}", kind_of_address(family));
    Err(Failure::new(Reason::Connect, message))
}

/// A missing system file counts as empty, but a shortage of descriptors is an error.
fn or_empty<T: Default>(read: io::Result<T>) -> Result<T, Failure> {
    read.or_else(|error| errors::shortage(&error).map_or_else(|| Ok(T::default()), Err))
}

fn ips_of(records: &[Record]) -> Vec<IpAddr> {
    let ips = records.iter().filter_map(|record| record.data.ip_addr());
    ips.collect()
}

/// For `Any` the families alternate, so that an unreachable one costs a single head start. IPv4
/// goes first, because many clusters have no route for IPv6.
fn ordered(mut ips: Vec<IpAddr>, addresses: Addresses) -> Arc<[IpAddr]> {
    if addresses == Addresses::All {
        ips.sort_unstable();
        ips.dedup();
        return ips.into();
    }
    let (ipv4, ipv6): (Vec<_>, Vec<_>) = ips.into_iter().partition(IpAddr::is_ipv4);
    (0..ipv4.len().max(ipv6.len()))
        .flat_map(|turn| [ipv4.get(turn), ipv6.get(turn)])
        .flatten()
        .copied()
        .collect()
}

fn is_of(family: Option<IpFamily>, ip: &IpAddr) -> bool {
    family.is_none_or(|family| ip.is_ipv4() == (family == IpFamily::Ipv4))
}

fn kind_of_address(family: Option<IpFamily>) -> &'static str {
    match family {
        None => "address",
        Some(IpFamily::Ipv4) => "IPv4 address",
        Some(IpFamily::Ipv6) => "IPv6 address",
    }
}
