//! An OpenShift Route has one endpoint for each host that a router serves it at.

use super::builder::{Builder, Call, Endpoint};
use super::hosts::Wildcard;
use super::{explanation, false_condition, text};
use crate::owner::Scheme;
use crate::value::Value;

pub(super) fn derive(builder: &mut Builder) {
    let route = builder.subject.value;
    let (spec, tls) = (&route["spec"], &route["spec"]["tls"]);
    let routers = route["status"]["ingress"].items().iter();
    let admitting = routers
        .clone()
        .filter(|it| false_condition(it, "Admitted").is_none());
    let mut hosts = Vec::from_iter(admitting.map(|router| &router["host"]));
    match routers
        .filter_map(|router| false_condition(router, "Admitted"))
        .next()
    {
        _ if !hosts.is_empty() => {}
        Some(refusal) => {
            let fault = format!("is refused by every router: {}", explanation(refusal));
            return builder.subject.unserved(fault);
        }
        // A Route that no router has seen should still answer, so it gets a check, which fails.
        None => hosts.push(&spec["host"]),
    }
    let schemes = match (tls, text(&tls["insecureEdgeTerminationPolicy"])) {
        (Value::Null, _) => &[Scheme::Http][..],
        (_, "Allow") => &[Scheme::Https, Scheme::Http],
        _ => &[Scheme::Https],
    };
    let call = Call {
        path: text(&spec["path"]).to_owned(),
        ..Call::default()
    };
    for written in hosts {
        for host in builder.hosts(written, Wildcard::OneLabel, &[]) {
            builder.add_all(schemes.iter().map(|scheme| Endpoint {
                app_protocol: (*scheme).into(),
                host: host.clone(),
                port: scheme.default_port(),
                call: call.clone(),
                ..Endpoint::default()
            }));
        }
    }
}
