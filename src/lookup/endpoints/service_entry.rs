//! An Istio ServiceEntry has one endpoint for each port of each host.

use super::builder::{Builder, Endpoint};
use super::hosts::Wildcard;
use super::{port, text};
use crate::value::Value;

pub(super) fn derive(builder: &mut Builder) {
    let entry = builder.subject.value;
    let ports = entry["spec"]["ports"].items().iter().filter_map(|listed| {
        let is_udp = text(&listed["protocol"]).eq_ignore_ascii_case("UDP");
        port::endpoint(&Value::map([
            ("appProtocol", listed["protocol"].clone()),
            ("name", listed["name"].clone()),
            ("port", listed["number"].clone()),
            ("protocol", is_udp.then_some("UDP").into()),
        ]))
    });
    let ports: Vec<Endpoint> = ports.collect();
    for written in entry["spec"]["hosts"].items() {
        for host in builder.hosts(written, Wildcard::Labels, &[]) {
            builder.add_all(ports.iter().map(|port| Endpoint {
                host: host.clone(),
                ..port.clone()
            }));
        }
    }
}
