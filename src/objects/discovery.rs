//! Asks the API server which kinds it serves, in two requests however many groups it has.

use std::sync::Arc;

use super::kinds::Catalog;
use super::{Api, Error, Kind, wire};
use crate::value::Value;

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

pub(super) async fn discover(api: &Api) -> Result<Catalog, Error> {
    let mut kinds = Vec::new();
    for path in ["/api", "/apis"] {
        let body = api.get(path, AGGREGATED).await;
        let body = body.map_err(|fault| fault.about("discover the cluster's kinds"))?;
        let groups: Value = wire::parse(&body)?;
        if groups["kind"].as_str() != Some("APIGroupDiscoveryList") {
            return Err(Error::Unavailable(
                "the API server has no aggregated discovery: Kubernetes 1.27 or later is needed"
                    .into(),
            ));
        }
        for group in groups["items"].items() {
            let name = group["metadata"]["name"].as_str().unwrap_or_default();
            for version in group["versions"].items() {
                let resources = version["resources"].items().iter();
                kinds.extend(resources.filter_map(|one| listable(name, &version["version"], one)));
            }
        }
    }
    Ok(Catalog {
        kinds,
        is_cluster: true,
    })
}

fn listable(group: &str, version: &Value, resource: &Value) -> Option<Arc<Kind>> {
    let texts = |field| resource[field].items().iter().filter_map(Value::as_str);
    let allows = |verb| texts("verbs").any(|allowed| allowed == verb);
    let version = version.as_str()?;
    let short_names = texts("shortNames").chain(resource["singularResource"].as_str());
    let kind = Kind {
        name: resource["responseKind"]["kind"].as_str()?.into(),
        group: group.to_owned(),
        api_version: match group {
            "" => version.into(),
            _ => format!("{group}/{version}").into(),
        },
        plural: resource["resource"].as_str()?.to_owned(),
        short_names: short_names.map(str::to_owned).collect(),
        is_namespaced: resource["scope"].as_str() == Some("Namespaced"),
        may_have_status: (resource["subresources"].items().iter())
            .any(|part| part["subresource"].as_str() == Some("status")),
        can_watch: allows("watch"),
    };
    allows("list").then(|| Arc::new(kind))
}
