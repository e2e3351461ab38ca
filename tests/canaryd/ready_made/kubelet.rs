//! Stands in for a kubelet: each Pod becomes a web server on a loopback address of its own.

use std::net::Ipv4Addr;

use reqwest::Method;
use serde_json::{Value, json};

use crate::support::binary::list;
use crate::support::cluster::Cluster;
use crate::support::lab::free_port;
use crate::support::web::{Web, answering};

/// It never stops a Pod, so those of earlier versions stay Terminating and go on answering.
pub struct Kubelet {
    /// Every Pod listens on this one.
    pub port: u16,
    pods_path: String,
    servers: Vec<(String, Web)>,
}

impl Kubelet {
    pub fn new(namespace: &str) -> Kubelet {
        Kubelet {
            port: free_port(),
            pods_path: format!("/api/v1/namespaces/{namespace}/pods"),
            servers: Vec::new(),
        }
    }

    /// Makes each new Pod ready. One whose image has the tag `broken` answers 503.
    pub fn start_pods(&mut self, cluster: &Cluster) {
        let path = format!("{}?fieldSelector=status.phase=Pending", self.pods_path);
        let pending = cluster.request(Method::GET, &path, None).unwrap();
        for pod in list(&pending["items"]) {
            match self.start_pod(cluster, pod) {
                // A controller may delete a Pod at any moment.
                Err(error) if error.starts_with("404") => {}
                outcome => outcome.unwrap(),
            }
        }
    }

    fn start_pod(&mut self, cluster: &Cluster, pod: &Value) -> Result<(), String> {
        let name = pod["metadata"]["name"].as_str().unwrap();
        let image = pod["spec"]["containers"][0]["image"].as_str().unwrap();
        let version = image.rsplit(':').next().unwrap();
        let routes = answering(if version == "broken" { 503 } else { 200 }, "");
        let ip = Ipv4Addr::new(127, 0, 1, u8::try_from(self.servers.len() + 1).unwrap());
        let server = Web::at(&format!("{ip}:{}", self.port), routes, None);
        self.servers.push((version.to_owned(), server));

        // A Pod with no node would be removed as soon as it was deleted.
        let path = format!("{}/{name}", self.pods_path);
        let binding = json!({"metadata": {"name": name}, "target": {"name": "node"}});
        cluster.request(Method::POST, &format!("{path}/binding"), Some(&binding))?;
        let running = json!({"status": {
            "phase": "Running", "podIP": ip, "podIPs": [{"ip": ip}],
            "conditions": [{"type": "Ready", "status": "True"}],
        }});
        cluster.request(Method::PATCH, &format!("{path}/status"), Some(&running))?;
        Ok(())
    }

    /// How many Pods of a version have had a request.
    pub fn pods_asked(&self, version: &str) -> usize {
        let servers = self.servers.iter();
        servers
            .filter(|(its, server)| its == version && !server.requests().is_empty())
            .count()
    }
}
