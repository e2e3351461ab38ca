//! `canaryd run cny/NAME`: Canaries as a cluster stores them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use clap::Args;

use super::options::{ObjectSource, parse_namespace};
use super::{Error, output, stderr};
use crate::budget::Limits;
use crate::engine::Catalog;
use crate::load::{Document, Problem};
use crate::net::DenyList;
use crate::objects::{self, Objects, Query, Reader};
use crate::operator::Client;
use crate::spec::{API_VERSION, Key};
use crate::tenancy::Tenancy;
use crate::value::Value;

#[derive(Args, Default)]
pub(super) struct ClusterCanaryOptions {
    /// The namespace of cny/NAME [default: the kubeconfig's]
    #[arg(short, long, value_name = "NAMESPACE", value_parser = parse_namespace)]
    namespace: Option<String>,
    /// Let cny/NAME read other namespaces, and this machine's files and environment
    #[arg(long)]
    trust: bool,
}

pub(super) struct Fetched {
    pub(super) catalog: Catalog,
    pub(super) tenancy: Tenancy,
    /// Those that were asked for. The catalog also has the ones that they read.
    pub(super) named: Vec<Key>,
}

impl ClusterCanaryOptions {
    /// None when the paths are those of files.
    pub(super) async fn fetch(
        &self,
        paths: &[PathBuf],
        source: &ObjectSource,
        limits: Limits,
    ) -> Result<Option<Fetched>, Error> {
        let names = Vec::from_iter(paths.iter().filter_map(|path| canary_name(path)));
        let usage = |why: &str| Err(Error::Usage(why.to_owned()));
        match names.len() {
            0 if self.namespace.is_some() || self.trust => {
                return usage(
                    "--namespace and --trust are for a Canary in a cluster, named as cny/NAME",
                );
            }
            0 => return Ok(None),
            count if count < paths.len() => {
                return usage("give either files or cny/NAME, not both");
            }
            _ => {}
        }
        let namespace = match &self.namespace {
            Some(namespace) => namespace.clone(),
            None => {
                Client::new(source.cluster.connection())
                    .own_namespace()
                    .await?
            }
        };
        let named = Vec::from_iter(names.iter().map(|name| Key::new(&namespace, name)));
        let tenancy = self.tenancy(&namespace, limits);
        let cluster: Arc<dyn Objects> = objects::listed(source.cluster.connection());
        let catalog = compile(&named, &Reader::new(cluster, &namespace, true), &tenancy).await?;
        Ok(Some(Fetched {
            catalog,
            tenancy,
            named,
        }))
    }

    /// Whoever may edit the Canary must not get the rights of whoever runs it here. Loopback stays
    /// open, since that is where a port-forward is.
    fn tenancy(&self, namespace: &str, limits: Limits) -> Tenancy {
        let trusted = BTreeSet::from_iter(self.trust.then(|| namespace.to_owned()));
        let mut ranges = DenyList::default_ranges();
        ranges.retain(|range| !range.addr().is_loopback());
        Tenancy::new(trusted, Arc::new(DenyList::new(ranges, Vec::new())), limits)
    }

    pub(super) fn suggest_trust(&self) {
        if !self.trust {
            stderr::print(
                "canaryd: a Canary from a cluster runs untrusted here. If you trust whoever can edit it, add --trust",
            );
        }
    }
}

/// Reads `cny/NAME` as kubectl does. An existing file of that name takes precedence.
fn canary_name(path: &Path) -> Option<&str> {
    let (kind, name) = path.to_str()?.split_once('/')?;
    let kinds = ["cny", "canary", "canary.canaryd.dev"];
    let is_name = crate::spec::name_fault(name).is_none()
        && !name.ends_with(".yaml")
        && !name.ends_with(".yml");
    (kinds.contains(&kind.to_ascii_lowercase().as_str()) && is_name && !path.exists())
        .then_some(name)
}

/// Fetches and compiles `named`, the Canaries that they read, and the templates that they stamp.
async fn compile(named: &[Key], cluster: &Reader, tenancy: &Tenancy) -> Result<Catalog, Error> {
    let mut objects: Vec<Value> = Vec::new();
    let (mut wanted, mut asked) = (named.to_vec(), BTreeSet::new());
    let mut uses_templates = false;
    while !wanted.is_empty() {
        for key in wanted.into_iter().filter(|key| asked.insert(key.clone())) {
            let query = Query::named(API_VERSION, "Canary", &key.namespace, &key.name);
            let found = cluster
                .list(&query)
                .await
                .map_err(|error| format!("cannot read Canary {key}: {error}"))?;
            if found.is_empty() && named.contains(&key) {
                return Err(format!("there is no Canary {key} in the cluster").into());
            }
            objects.extend(found);
        }
        let (catalog, _) = Catalog::compile(&documents(&objects));
        uses_templates = catalog.uses_config_templates();
        wanted = catalog.canaries_read(tenancy);
        wanted.retain(|key| !asked.contains(key));
    }
    if uses_templates {
        let query = Query {
            kind: "ClusterConfigTemplate".into(),
            api_version: Some(API_VERSION.into()),
            ..Query::default()
        };
        objects.extend(
            cluster
                .list(&query)
                .await
                .map_err(|error| format!("cannot read the ClusterConfigTemplates: {error}"))?,
        );
    }
    let (catalog, mut problems) = Catalog::compile(&documents(&objects));
    // As in the operator, an error in another object fails only the step that reads it.
    if named
        .iter()
        .any(|key| !catalog.canaries().any(|own| own == key))
    {
        problems.retain(Problem::is_error);
        return Err(Error::Spec(problems));
    }
    output::log_problems(&problems);
    Ok(catalog)
}

fn documents(objects: &[Value]) -> Vec<Document> {
    objects
        .iter()
        .cloned()
        .filter_map(Document::from_object)
        .collect()
}
