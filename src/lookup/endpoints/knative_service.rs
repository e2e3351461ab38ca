//! A Knative Service has an endpoint at its URL, and one at the URL of each tag.

use super::builder::{Builder, Endpoint, Scheme};
use super::text;
use crate::value::Value;

pub(super) fn derive(service: &Value, builder: &mut Builder) {
    let status = &service["status"];
    let main = status.get("url").unwrap_or(&status["address"]["url"]);
    let tagged = status["traffic"]
        .items()
        .iter()
        .filter_map(|one| one.get("url"));
    for url in std::iter::once(main).chain(tagged) {
        match endpoint(text(url)) {
            Some(endpoint) => builder.add(endpoint),
            None => builder.leave_out(),
        }
    }
}

fn endpoint(url: &str) -> Option<Endpoint> {
    let url = url::Url::parse(url).ok()?;
    Some(Endpoint {
        scheme: Some(match url.scheme() {
            "http" => Scheme::Http,
            "https" => Scheme::Https,
            _ => return None,
        }),
        host: url.host_str()?.trim_matches(['[', ']']).into(),
        port: url.port_or_known_default()?,
        path: url.path().to_owned(),
        ..Endpoint::default()
    })
}
