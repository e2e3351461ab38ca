//! The chart's roles in a real cluster, and operators that run on its ServiceAccount's token.

use std::collections::BTreeSet;
use std::process::Command;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use reqwest::Method;
use serde_json::Value;

use super::binary::{Folder, Output, list};
use super::cluster::Cluster;
use super::daemon::Daemon;
use super::eventually;

/// A release of the chart, with two namespaces of its own. `name` is the operator's, and trusted.
pub struct Release {
    pub cluster: Arc<Cluster>,
    pub name: String,
    /// `NAME-tenant`, which is not trusted.
    pub tenant: String,
    pub folder: Folder,
    kubeconfig: String,
    is_alone: bool,
}

impl Release {
    /// On an API server that has every CRD, and that the tests running at the time share. Its
    /// operators watch only its two namespaces. `values` are for `helm --set`.
    pub fn shared(name: &str, values: &[&str]) -> Option<Release> {
        static SHARED: Mutex<Weak<Cluster>> = Mutex::new(Weak::new());
        static NAMES: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
        let is_new = NAMES.lock().unwrap().insert(name.into());
        assert!(is_new, "another test has the namespace {name}");
        let mut shared = SHARED.lock().unwrap_or_else(PoisonError::into_inner);
        let cluster = shared.upgrade().or_else(|| with_definitions(&[]))?;
        *shared = Arc::downgrade(&cluster);
        drop(shared);
        Release::install(cluster, name, values, false)
    }

    /// On an API server of its own, with the CRDs of `kinds`, or all. Its operators watch all of it.
    pub fn alone(name: &str, kinds: &[&str], values: &[&str]) -> Option<Release> {
        Release::install(with_definitions(kinds)?, name, values, true)
    }

    fn install(
        cluster: Arc<Cluster>,
        name: &str,
        values: &[&str],
        is_alone: bool,
    ) -> Option<Release> {
        let (mut helm, tenant) = (cluster.tool("helm")?, format!("{name}-tenant"));
        helm.args([
            "template",
            "canaryd",
            concat!(env!("CARGO_MANIFEST_DIR"), "/chart"),
            "--namespace",
            name,
        ]);
        for value in ["crds.install=false"].iter().chain(values) {
            helm.args(["--set", value]);
        }
        let chart = Output::of(&mut helm);
        assert_eq!(chart.code, 0, "{}", chart.stderr);
        let namespaces = [name, &tenant].map(|name| {
            format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}\n---\n")
        });
        cluster.apply(&(namespaces.concat() + &chart.stdout));

        // As in a Pod, its own namespace is that of its ServiceAccount.
        let kubeconfig = cluster.kubeconfig_of(name, "canaryd");
        let mut config: Value =
            serde_json::from_slice(&std::fs::read(&kubeconfig).unwrap()).unwrap();
        config["contexts"][0]["context"]["namespace"] = name.into();
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        Some(Release {
            cluster,
            name: name.into(),
            tenant,
            folder: Folder::new(),
            kubeconfig,
            is_alone,
        })
    }

    /// For one that is `alone`.
    pub fn cluster_mut(&mut self) -> &mut Cluster {
        Arc::get_mut(&mut self.cluster).unwrap()
    }

    /// `canaryd operator`, with further arguments, once it is ready.
    pub fn operator(&self, arguments: &[&str]) -> Daemon {
        Daemon::start(self.command(arguments))
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self
            .folder
            .command(&["operator", "--kubeconfig", &self.kubeconfig]);
        if !self.is_alone {
            command.args(["--namespace", &self.name, "--namespace", &self.tenant]);
        }
        if !arguments.contains(&"--lease-name") {
            command.args(["--lease-name", "canaryd"]);
        }
        command.args(arguments);
        command
    }

    /// Makes or changes a Canary. `spec` is YAML: a map, or a list of steps.
    #[track_caller]
    pub fn apply_canary(&self, namespace: &str, name: &str, spec: &str) {
        self.cluster.apply(&canary_in(namespace, name, spec));
    }

    /// Waits until a Canary's status is about its present generation, and is in `state`.
    #[track_caller]
    pub fn await_state(&self, namespace: &str, name: &str, state: &str) -> Value {
        let canary = self.await_object(&path("canaries", namespace, name), state, |canary| {
            let status = &canary["status"];
            status["observedGeneration"] == canary["metadata"]["generation"]
                && status["state"] == state
        });
        canary["status"].clone()
    }

    /// What is not there is null.
    #[track_caller]
    pub fn await_object(
        &self,
        path: &str,
        what: &str,
        condition: impl Fn(&Value) -> bool,
    ) -> Value {
        eventually(&format!("{path}: {what}"), || match self.get(path) {
            object if condition(&object) => Ok(object),
            object => Err(format!("{object:#}")),
        })
    }

    /// The object or list at an API path, or null.
    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        match self.cluster.request(Method::GET, path, None) {
            Err(error) if error.starts_with("404") => Value::Null,
            answer => answer.unwrap(),
        }
    }

    #[track_caller]
    pub fn patch(&self, path: &str, patch: Value) -> Value {
        self.cluster
            .request(Method::PATCH, path, Some(&patch))
            .unwrap()
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.cluster.request(Method::DELETE, path, None).unwrap();
    }

    /// The reasons of the Events about an object, sorted.
    pub fn events(&self, namespace: &str, name: &str) -> Vec<String> {
        let events = self.get(&format!(
            "/api/v1/namespaces/{namespace}/events?fieldSelector=involvedObject.name={name}"
        ));
        let reasons = list(&events["items"])
            .iter()
            .map(|event| event["reason"].as_str().unwrap().to_owned());
        let mut reasons = Vec::from_iter(reasons);
        reasons.sort();
        reasons
    }
}

fn with_definitions(kinds: &[&str]) -> Option<Arc<Cluster>> {
    let cluster = Cluster::start()?;
    cluster.apply(&Folder::new().canaryd(&[&["crds"], kinds].concat()).stdout);
    Some(Arc::new(cluster))
}

/// A Canary's manifest, around the YAML of its `spec`.
pub fn canary_in(namespace: &str, name: &str, spec: &str) -> String {
    let identity = format!("name: {name}, namespace: {namespace}");
    format!(
        "---\napiVersion: canaryd.dev/v1\n{}",
        super::binary::canary(spec).replacen("name: test", &identity, 1)
    )
}

/// The API path of a ConfigMap, or of an object of canaryd's group. With no name, that of the list.
pub fn path(plural: &str, namespace: &str, name: &str) -> String {
    let root = if plural == "configmaps" {
        "api"
    } else {
        "apis/canaryd.dev"
    };
    format!("/{root}/v1/namespaces/{namespace}/{plural}/{name}")
}

/// The condition of this type, or null.
pub fn condition<'a>(status: &'a Value, r#type: &str) -> &'a Value {
    let found = list(&status["conditions"])
        .iter()
        .find(|condition| condition["type"] == r#type);
    found.unwrap_or(&Value::Null)
}
