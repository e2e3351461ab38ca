//! What `canaryd demo` checks: web servers, a name server and Kubernetes
//! manifests, all on loopback, with faults planted in them. It runs no check itself.

mod certificates;
mod manifests;
mod name_server;
mod stores;
mod web;

use std::error::Error;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use tempfile::TempDir;
use tokio::net::{TcpListener, TcpSocket, UdpSocket};
use tokio::task::JoinSet;

use crate::results::{CheckResult, Reason, TargetState};
use crate::spec::NameServer;
use certificates::Authority;

type Fallible<T> = Result<T, Box<dyn Error + Send + Sync>>;

const ANY_PORT: (Ipv4Addr, u16) = (Ipv4Addr::LOCALHOST, 0);
const DOMAIN: &str = "demo.test";
const PASSWORD: &str = "sesame-in-the-demo";

/// The sites behind the gateway, and the days that each one's certificate has left.
const SITES: [(&str, i64); 3] = [("blog", 3), ("pay", 80), ("shop", 80)];

/// The jobs that wait at each instance of the API that is running.
const API_QUEUES: [u32; 2] = [12, 4200];

/// A fault, and the results that it must cause.
pub(crate) struct Fault {
    pub(crate) what: &'static str,
    /// For each result, its Canary and a part of its target.
    targets: &'static [(&'static str, &'static str)],
    state: TargetState,
    reasons: &'static [Reason],
}

impl Fault {
    /// Takes the results that this fault causes out of `problems`, and tells whether all were there.
    pub(crate) fn take_from(&self, problems: &mut Vec<(&str, &CheckResult)>) -> bool {
        let mut take = |(canary, target): &(&str, &str)| {
            let index = problems.iter().position(|(name, result)| {
                name == canary
                    && result.target.contains(target)
                    && result.state == self.state
                    && (result.problem()).is_some_and(|reason| self.reasons.contains(&reason))
            })?;
            Some(problems.swap_remove(index).1)
        };
        let found: Vec<_> = self.targets.iter().filter_map(&mut take).collect();
        // Results are one incident if they blame the same certificate.
        let is_shared = |pair: &[&CheckResult]| {
            let [one, other] = [0, 1].map(|index| &pair[index].contact.certificate);
            one.is_some() && one == other
        };
        found.len() == self.targets.len() && found.windows(2).all(is_shared)
    }
}

pub(crate) const FAULTS: [Fault; 5] = [
    Fault {
        what: "one shared cause: the blog's site and its Secret have a certificate with under 3 days left",
        targets: &[
            ("ingresses", "blog.demo.test"),
            ("certificates", "blog-tls"),
        ],
        state: TargetState::Down,
        reasons: &[Reason::Certificate],
    },
    Fault {
        what: "the pay site answers 503",
        targets: &[("ingresses", "pay.demo.test")],
        state: TargetState::Down,
        reasons: &[Reason::Status],
    },
    Fault {
        what: "an SRV record still names api-3, which is down",
        targets: &[("api", "api-3.demo.test")],
        state: TargetState::Down,
        // Linux refuses a connection to a port that is held but not listened on; BSD ignores it.
        reasons: &[Reason::Connect, Reason::Timeout],
    },
    Fault {
        what: "api-2 is degraded: it answers, but its queue is long",
        targets: &[("api", "api-2.demo.test")],
        state: TargetState::Degraded,
        reasons: &[Reason::Assert],
    },
    Fault {
        what: "the store in asia is not serving, so the hub's list leaves it out",
        targets: &[("stores", "store.asia.demo.test")],
        state: TargetState::Down,
        reasons: &[Reason::Unhealthy],
    },
];

/// The demo's StatusPage, whose notice is always dated next week.
fn status_page() -> String {
    let next_week = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(7 * 24);
    include_str!("page.yaml").replace("NEXT-WEEK", &next_week.strftime("%F").to_string())
}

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
            web::application(0),
        ));

        let mut api_ports = Vec::new();
        for queue in API_QUEUES {
            let listener = TcpListener::bind(ANY_PORT).await?;
            api_ports.push(listener.local_addr()?.port());
            servers.spawn(web::serve(listener, None, web::application(queue)));
        }
        let dead_port = TcpSocket::new_v4()?;
        dead_port.bind(ANY_PORT.into())?;
        api_ports.push(dead_port.local_addr()?.port());

        let socket = UdpSocket::bind(ANY_PORT).await?;
        let name_server = NameServer {
            address: socket.local_addr()?,
            tcp_only: false,
        };
        servers.spawn(name_server::serve(socket, api_ports));

        let fleet = stores::start(&mut servers).await?;

        let folder = TempDir::with_prefix("canaryd-demo-")?;
        let write = |name: &str, text: &str| {
            let path = folder.path().join(name);
            std::fs::write(&path, text).map(|()| path)
        };
        Ok(World {
            spec: write(
                "canaries.yaml",
                &[include_str!("canaries.yaml"), &fleet, &status_page()].concat(),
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
