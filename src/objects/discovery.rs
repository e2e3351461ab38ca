//! Asks the API server which kinds it serves, in two requests however many groups it has.

use std::sync::Arc;

use kube::core::TypeMeta;
use kube::core::discovery::v2::{APIGroupDiscoveryList, APIResourceDiscovery};
use kube::core::discovery::verbs;
use kube::core::request::Error::BuildRequest;

use super::kinds::KindCatalog;
use super::{Api, Error, Kind, wire};

const AGGREGATED: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
    application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList,application/json";

pub(super) async fn discover(api: &Api) -> Result<KindCatalog, Error> {
    let (mut kinds, mut stale_groups) = (Vec::new(), Vec::new());
    for path in ["/api", "/apis"] {
        let request = http::Request::get(path).header(http::header::ACCEPT, AGGREGATED);
        let body = api
            .get(request.body(Vec::new()).map_err(BuildRequest))
            .await;
        let body = body.map_err(|error| error.into_error("discover the cluster's kinds"))?;
        let answer = wire::parse::<TypeMeta>(&body);
        if !answer.is_ok_and(|answer| answer.kind == "APIGroupDiscoveryList") {
            // An answer that is not JSON at all is not from an old API server.
            wire::parse::<serde::de::IgnoredAny>(&body)?;
            return Err(Error::Unavailable(
                "the API server has no aggregated discovery: Kubernetes 1.27 or later is needed"
                    .into(),
            ));
        }
        for group in wire::parse::<APIGroupDiscoveryList>(&body)?.items {
            let name = group.metadata.and_then(|metadata| metadata.name);
            for version in group.versions {
                if version.freshness.as_deref() == Some("Stale") {
                    stale_groups.extend(name.clone());
                }
                let api_version = match (name.as_deref(), version.version) {
                    (_, None) => continue,
                    (None | Some(""), Some(version)) => version,
                    (Some(group), Some(version)) => format!("{group}/{version}"),
                };
                let resources = version.resources.into_iter();
                kinds.extend(resources.filter_map(|resource| listable(&api_version, resource)));
            }
        }
    }
    Ok(KindCatalog {
        kinds,
        stale_groups,
        is_cluster: true,
    })
}

fn listable(api_version: &str, resource: APIResourceDiscovery) -> Option<Arc<Kind>> {
    let allows = |verb| resource.verbs.iter().any(|allowed| allowed == verb);
    let short_names = resource.short_names.into_iter();
    let is_namespaced = resource.scope.as_deref() == Some("Namespaced");
    let kind = Kind {
        plural: resource.resource?,
        short_names: short_names.chain(resource.singular_resource).collect(),
        may_have_status: (resource.subresources.iter())
            .any(|part| part.subresource.as_deref() == Some("status")),
        can_watch: allows(verbs::WATCH),
        ..Kind::assumed(api_version, &resource.response_kind?.kind?, is_namespaced)
    };
    allows(verbs::LIST).then(|| Arc::new(kind))
}
