//! The small world that `canaryd demo` checks: web servers, a name server and Kubernetes
//! manifests, all on loopback, with faults planted in them. It runs no check itself.

mod certificates;
mod manifests;
mod names;
mod stores;
mod web;

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket, UdpSocket};
use tokio::task::JoinSet;

use crate::results::{CheckResult, Reason};
use crate::spec::NameServer;
use certificates::Authority;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);
const DOMAIN: &str = "demo.test";
const PASSWORD: &str = "sesame-in-the-demo";

/// The sites behind the gateway, and the days that each one's certificate has left.
const SITES: [(&str, i64); 3] = [("blog", 3), ("pay", 80), ("shop", 80)];

/// A fault, and the failed result that it must cause.
pub(crate) struct Fault {
    pub(crate) what: &'static str,
    canary: &'static str,
    /// A part of the result's target.
    target: &'static str,
    reasons: &'static [Reason],
}

impl Fault {
    pub(crate) fn explains(&self, canary: &str, result: &CheckResult) -> bool {
        canary == self.canary
            && result.target.contains(self.target)
            && (result.reason).is_some_and(|reason| self.reasons.contains(&reason))
    }
}

pub(crate) const FAULTS: [Fault; 5] = [
    Fault {
        what: "the pay site answers 503",
        canary: "ingresses",
        target: "pay.demo.test",
        reasons: &[Reason::Status],
    },
    Fault {
        what: "the blog serves a certificate with under 3 days left",
        canary: "ingresses",
        target: "blog.demo.test",
        reasons: &[Reason::Certificate],
    },
    Fault {
        what: "the blog's Secret holds that same certificate",
        canary: "certificates",
        target: "blog-tls",
        reasons: &[Reason::Certificate],
    },
    Fault {
        what: "an SRV record still names api-3, which is down",
        canary: "api",
        target: "api-3.demo.test",
        // Linux refuses a connection to a port that is held but not listened on; BSD ignores it.
        reasons: &[Reason::Connect, Reason::Timeout],
    },
    Fault {
        what: "the store in asia is not serving, so the hub's list leaves it out",
        canary: "stores",
        target: "store.asia.demo.test",
        reasons: &[Reason::Unhealthy],
    },
];

/// Its servers stop and its files are removed when it is dropped.
pub(crate) struct World {
    pub(crate) spec: PathBuf,
    pub(crate) objects: PathBuf,
    pub(crate) ca_file: PathBuf,
    pub(crate) name_server: NameServer,
    /// Where every site is served over HTTPS.
    pub(crate) gateway: SocketAddr,
    _servers: JoinSet<()>,
    /// Held, so that no other program comes to answer on it.
    _dead_port: TcpSocket,
    _folder: TempDir,
}

impl World {
    pub(crate) async fn start() -> Fallible<World> {
        let authority = Authority::new()?;
        let issue = |(name, days_left)| authority.issue(name, days_left);
        let sites = SITES.map(issue).into_iter().collect::<Fallible<Vec<_>>>()?;

        let mut servers = JoinSet::new();
        let listener = TcpListener::bind(ANY_PORT).await?;
        let gateway = listener.local_addr()?;
        servers.spawn(web::serve(
            listener,
            Some(certificates::acceptor(&sites)?),
            web::application(),
        ));

        let mut api_ports = Vec::new();
        for _ in 0..2 {
            let listener = TcpListener::bind(ANY_PORT).await?;
            api_ports.push(listener.local_addr()?.port());
            servers.spawn(web::serve(listener, None, web::application()));
        }
        let dead_port = TcpSocket::new_v4()?;
        dead_port.bind(ANY_PORT.into())?;
        api_ports.push(dead_port.local_addr()?.port());

        let socket = UdpSocket::bind(ANY_PORT).await?;
        let name_server = NameServer {
            address: socket.local_addr()?,
            tcp_only: false,
        };
        servers.spawn(names::serve(socket, api_ports));

        let fleet = stores::start(&mut servers).await?;

        let folder = TempDir::with_prefix("canaryd-demo-")?;
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            std::fs::write(&path, text).map(|()| path)
        };
        Ok(World {
            spec: write(
                "canaries.yaml",
                &[include_str!("canaries.yaml"), &fleet].concat(),
            )?,
            objects: write("objects.yaml", &manifests::all(&sites, gateway))?,
            ca_file: write("ca.pem", &authority.pem())?,
            name_server,
            gateway,
            _servers: servers,
            _dead_port: dead_port,
            _folder: folder,
        })
    }
}
