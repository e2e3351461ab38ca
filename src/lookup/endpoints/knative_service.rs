//! A Knative Service has an endpoint at its URL, and one at the URL of each tag.

use super::builder::{Builder, Call, Endpoint};
use super::port::AppProtocol;
use super::text;

pub(super) fn derive(builder: &mut Builder) {
    let status = &builder.subject.value["status"];
    let main = status.get("url").unwrap_or(&status["address"]["url"]);
    let tagged = status["traffic"]
        .items()
        .iter()
        .filter_map(|one| one.get("url"));
    for url in std::iter::once(main).chain(tagged) {
        match endpoint(text(url)) {
            Some(endpoint) => builder.add(endpoint),
            None => drop(builder.subject.uncallable("has no URL in its status")),
        }
    }
}

fn endpoint(url: &str) -> Option<Endpoint> {
    let url = url::Url::parse(url).ok()?;
    Some(Endpoint {
        app_protocol: match url.scheme() {
            "http" => AppProtocol::Http,
            "https" => AppProtocol::Https,
            _ => return None,
        },
        host: url.host_str()?.trim_matches(['[', ']']).into(),
        port: url.port_or_known_default()?,
        call: Call {
            path: url.path().to_owned(),
            ..Call::default()
        },
        ..Endpoint::default()
    })
}
