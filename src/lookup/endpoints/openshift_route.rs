//! An OpenShift Route has one endpoint for each host that a router serves it at.

use super::builder::{Builder, Endpoint, Scheme};
use super::text;
use crate::value::Value;

pub(super) fn derive(route: &Value, builder: &mut Builder) {
    let (spec, tls) = (&route["spec"], &route["spec"]["tls"]);
    let routers = route["status"]["ingress"].items().iter();
    let mut hosts: Vec<&Value> = (routers.filter(|router| is_admitted(router)))
        .map(|router| &router["host"])
        .collect();
    // One that no router has taken is still meant to answer, and its check should say that it does not.
    if hosts.is_empty() {
        hosts.push(&spec["host"]);
    }
    let schemes = match (tls, text(&tls["insecureEdgeTerminationPolicy"])) {
        (Value::Null, _) => &[Scheme::Http][..],
        (_, "Allow") => &[Scheme::Https, Scheme::Http],
        _ => &[Scheme::Https],
    };
    for host in hosts {
        for scheme in schemes {
            builder.add(Endpoint {
                scheme: Some(*scheme),
                host: host.clone(),
                port: scheme.usual_port(),
                path: text(&spec["path"]).to_owned(),
                ..Endpoint::default()
            });
        }
    }
}

fn is_admitted(router: &Value) -> bool {
    let refuses = |one: &Value| text(&one["type"]) == "Admitted" && text(&one["status"]) == "False";
    !router["conditions"].items().iter().any(refuses)
}
