use std::net::TcpListener;
use std::sync::Arc;

use serde_json::json;

use super::{kind, message, notice, spec};
use crate::destination::{Event, Retry};
use crate::net::{DenyList, Net, Options};

#[tokio::test]
async fn a_tenant_reaches_no_denied_address() {
    let listeners = ["127.0.0.1:0", "127.0.0.2:0"].map(|it| TcpListener::bind(it).unwrap());
    let [denied, allowed] = listeners.each_ref().map(|it| it.local_addr().unwrap());
    let (port, url) = (denied.port(), format!("http://{denied}/topic"));
    let options = Options {
        resolver: Some(format!("tcp://{allowed}").parse().unwrap()),
        ca_file: None,
    };
    let ranges = ["127.0.0.1/32", "::1/128"].map(|range| range.parse().unwrap());
    let deny = Arc::new(DenyList::new(ranges.to_vec(), Vec::new()));
    let net = Net::new(options).unwrap().denying(deny);
    let message = message([notice(1, Event::Opened, json!({}))]);
    for (name, more) in [
        ("webhook", json!({"url": url})),
        ("slack", json!({"url": format!("http://0x7f.1:{port}")})),
        (
            "discord",
            json!({"url": format!("http://[::ffff:127.0.0.1]:{port}")}),
        ),
        ("teams", json!({"url": format!("https://localhost:{port}")})),
        ("telegram", json!({"apiUrl": url})),
        (
            "ntfy",
            json!({"url": format!("http://{allowed}/topic"), "proxy": url}),
        ),
        (
            "ntfy",
            json!({"url": url, "proxy": format!("http://{allowed}")}),
        ),
        (
            "ntfy",
            json!({"url": format!("http://{allowed}/topic"), "proxy": "env"}),
        ),
        ("email", json!({"server": format!("localhost:{port}")})),
    ] {
        let rendered = spec(name, more);
        let error = kind(name)
            .send(&rendered, &message, &net)
            .await
            .unwrap_err();
        assert_eq!(error.retry, Retry::Refused, "{rendered}: {error:?}");
        assert!(
            error.message.contains("this Notifier may not "),
            "{error:?}"
        );
    }
    for listener in listeners {
        listener.set_nonblocking(true).unwrap();
        assert!(listener.accept().is_err());
    }
}
